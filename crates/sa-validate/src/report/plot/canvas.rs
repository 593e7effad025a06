//! Lines, markers and text as SVG, with positions in points from the top left.

use std::f64::consts::TAU;

use maud::{Markup, PreEscaped, html};
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::pen::{Colour, INK, Marker, PAPER, Pen};

pub(super) type Point = (f64, f64);

/// Units of the SVG to a point. plotters rounds to whole units, which would make curves jagged.
const FINE: f64 = 10.0;
/// plotters divides every font size by this.
const FONT_SHRINK: f64 = 1.24;
const FONT: &str = "Helvetica, Arial, sans-serif";

/// The elements drawn so far.
#[derive(Default)]
pub(super) struct Canvas(String);

impl Canvas {
    /// An open line, without markers.
    pub fn line(&mut self, points: &[Point], pen: Pen) {
        let style = rgb(pen.colour).stroke_width(fine(pen.width) as u32);
        let path = PathElement::new(all_units(points), style);
        let path = PreEscaped(elements(|area| area.draw(&path)));
        // plotters would write each dash as an element of its own.
        let dashes: Vec<_> = pen
            .dashes
            .iter()
            .map(|&d| fine(d.into()).to_string())
            .collect();
        let dashed = html! { g stroke-dasharray=(dashes.join(" ")) { (path) } };
        self.0 += &if dashes.is_empty() { path.0 } else { dashed.0 };
    }

    /// A filled polygon.
    pub fn area(&mut self, corners: &[Point], colour: Colour, opacity: f64) {
        let polygon = Polygon::new(all_units(corners), rgb(colour).mix(opacity));
        self.0 += &elements(|area| area.draw(&polygon));
    }

    /// The pen's marker, if it has one.
    pub fn marker(&mut self, centre: Point, pen: Pen) {
        let Some(marker) = pen.marker else { return };
        self.shape(centre, marker, pen.colour);
        if pen.hollow {
            self.shape(
                centre,
                Marker {
                    radius: 0.56 * marker.radius,
                    ..marker
                },
                PAPER,
            );
        }
    }

    fn shape(
        &mut self,
        (x, y): Point,
        Marker {
            corners,
            turn,
            radius,
        }: Marker,
        colour: Colour,
    ) {
        if corners == 0 {
            let circle = Circle::new(units((x, y)), fine(radius), rgb(colour).filled());
            self.0 += &elements(|area| area.draw(&circle));
        } else {
            let angles = (0..corners).map(|i| TAU * (turn + f64::from(i) / f64::from(corners)));
            let outline = angles.map(|a| (x + radius * a.sin(), y - radius * a.cos()));
            self.area(&outline.collect::<Vec<_>>(), colour, 1.0);
        }
    }

    /// One line of text, centred on `at` vertically.
    pub fn text(&mut self, text: &str, at: Point, size: f64, align: HPos) {
        self.write(text, at, size, align, FontTransform::None);
    }

    /// One line of text that reads upwards, centred on `at`.
    pub fn upright_text(&mut self, text: &str, at: Point, size: f64) {
        self.write(text, at, size, HPos::Center, FontTransform::Rotate270);
    }

    fn write(&mut self, text: &str, at: Point, size: f64, align: HPos, turn: FontTransform) {
        let font = (FONT, size * FINE * FONT_SHRINK)
            .into_font()
            .transform(turn);
        let style = font.color(&rgb(INK)).pos(Pos::new(align, VPos::Center));
        self.0 += &elements(|area| area.draw_text(&printable(text), &style, units(at)));
    }

    /// The whole picture on white, with `title` for those who cannot see it.
    pub fn finish(self, title: &str, (width, height): Point) -> Markup {
        let (right, bottom) = units((width, height));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" width=(width) height=(height)
                viewBox={ "0 0 " (right) " " (bottom) } stroke-linejoin="round" {
                title { (printable(title)) }
                rect width=(right) height=(bottom) fill={ "#" (format!("{:06X}", PAPER.light)) } {}
                (PreEscaped(self.0))
            }
        }
    }
}

/// What plotters writes for a drawing, without the `svg` element around it.
fn elements<E>(draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<(), E>) -> String {
    let mut svg = String::new();
    let unbounded = (1 << 30, 1 << 30);
    // Drawing into a string has no way to fail.
    let _ = draw(&SVGBackend::with_string(&mut svg, unbounded).into_drawing_area());
    let inside = svg
        .split_once('\n')
        .and_then(|(_, rest)| rest.strip_suffix("</svg>\n"));
    inside.unwrap_or_default().into()
}

/// Blanks the characters that XML forbids even when they are escaped.
fn printable(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'),
        " ",
    )
}

fn rgb(colour: Colour) -> RGBColor {
    let [_, red, green, blue] = colour.light.to_be_bytes();
    RGBColor(red, green, blue)
}

fn fine(length: f64) -> i32 {
    (length * FINE).round() as i32
}

fn units((x, y): Point) -> (i32, i32) {
    (fine(x), fine(y))
}

fn all_units(points: &[Point]) -> Vec<(i32, i32)> {
    points.iter().copied().map(units).collect()
}
