//! Lines, markers and text as SVG, with positions in points from the top left.

use std::f64::consts::TAU;

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};

use super::pen::{Colour, INK, Marker, PAPER, Pen};
use super::text::SIZE;

pub(super) type Point = (f64, f64);

/// Units of the SVG to a point. Whole units are short to write, and have the same digits everywhere.
const FINE: f64 = 10.0;
const FONT: &str = "Helvetica, Arial, sans-serif";
/// The hole of a hollow marker, as a share of its radius.
const HOLE: f64 = 0.56;

/// Which part of a text is at its position.
#[derive(Clone, Copy, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// The elements drawn so far, one to a line.
#[derive(Default)]
pub(super) struct Canvas(String);

impl Canvas {
    fn push(&mut self, element: Markup) {
        self.0 += &element.0;
        self.0.push('\n');
    }

    /// An open line, without markers.
    pub fn line(&mut self, points: &[Point], pen: Pen) {
        let dashes = pen.dashes.iter().map(|&dash| fine(dash.into())).join(" ");
        let dashes = (!dashes.is_empty()).then_some(dashes);
        self.push(html! {
            polyline fill="none" stroke=(pen.colour.code()) stroke-width=(fine(pen.width))
                stroke-dasharray=[dashes] points=(list(points)) {}
        });
    }

    /// A filled polygon.
    pub fn area(&mut self, corners: &[Point], colour: Colour, opacity: f64) {
        let opacity = (opacity < 1.0).then_some(opacity);
        self.push(
            html! { polygon fill=(colour.code()) opacity=[opacity] points=(list(corners)) {} },
        );
    }

    /// A filled rectangle, given two opposite corners.
    pub fn rectangle(
        &mut self,
        (left, top): Point,
        (right, bottom): Point,
        colour: Colour,
        opacity: f64,
    ) {
        self.area(
            &[(left, top), (right, top), (right, bottom), (left, bottom)],
            colour,
            opacity,
        );
    }

    /// The pen's marker, if it has one.
    pub fn marker(&mut self, centre: Point, pen: Pen) {
        let Some(marker) = pen.marker else { return };
        self.shape(centre, marker, pen.colour);
        if pen.hollow {
            let radius = HOLE * marker.radius;
            self.shape(centre, Marker { radius, ..marker }, PAPER);
        }
    }

    fn shape(&mut self, (x, y): Point, marker: Marker, colour: Colour) {
        let Marker {
            corners,
            turn,
            radius,
        } = marker;
        if corners == 0 {
            self.push(
                html! { circle cx=(fine(x)) cy=(fine(y)) r=(fine(radius)) fill=(colour.code()) {} },
            );
        } else {
            let angles = (0..corners).map(|i| TAU * (turn + f64::from(i) / f64::from(corners)));
            let outline = angles.map(|a| (x + radius * a.sin(), y - radius * a.cos()));
            self.area(&outline.collect::<Vec<_>>(), colour, 1.0);
        }
    }

    /// One line of text, centred on `at` vertically.
    pub fn text(&mut self, text: &str, at: Point, anchor: Anchor) {
        self.write(text, at, SIZE, anchor, false);
    }

    /// The same in any size, and perhaps reading upwards.
    pub fn write(&mut self, text: &str, (x, y): Point, size: f64, anchor: Anchor, upwards: bool) {
        let turn = upwards.then(|| format!("rotate(270 {} {})", fine(x), fine(y)));
        self.push(html! {
            text x=(fine(x)) y=(fine(y)) dy="0.5ex" text-anchor=(anchor) font-size=(fine(size))
                fill=(INK.code()) transform=[turn] { (printable(text)) }
        });
    }

    /// The whole picture on white, with `title` for those who cannot see it.
    pub fn finish(self, title: &str, (width, height): Point) -> Markup {
        let (right, bottom) = (fine(width), fine(height));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" width=(width) height=(height)
                viewBox={ "0 0 " (right) " " (bottom) } stroke-linejoin="round" font-family=(FONT) {
                title { (printable(title)) }
                rect width=(right) height=(bottom) fill=(PAPER.code()) {}
                (PreEscaped(self.0))
            }
        }
    }
}

/// Blanks the characters that XML forbids even when they are escaped.
fn printable(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'),
        " ",
    )
}

fn fine(length: f64) -> i32 {
    (length * FINE).round() as i32
}

fn list(points: &[Point]) -> String {
    let pair = |&(x, y): &Point| format!("{},{}", fine(x), fine(y));
    points.iter().map(pair).join(" ")
}
