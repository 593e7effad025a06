//! Plots of curves and bands, as SVG.

mod axis;
mod canvas;
pub(super) mod categories;
mod frame;
mod legend;
mod pen;
mod scale;
mod text;

pub use axis::Axis;
use itertools::Itertools;
use maud::Markup;
pub use pen::Pen;
pub(crate) use pen::dark_rules;

use self::{
    canvas::{Canvas, Point},
    frame::Frame,
    legend::Sample,
    pen::{Colour, GREY},
    scale::{Scale, extent, level},
};

/// The width of every plot, in points.
const WIDTH: f64 = 560.0;
/// How many decades [`Role::Context`] may add to each end of the vertical axis.
const REACH: f64 = 9.0;
/// How many decades a band may add.
const BAND_REACH: f64 = 2.0;
/// Faint enough for the spreads of several curves to overlap.
const SPREAD_OPACITY: f64 = 0.14;

/// A curve's claim on the vertical axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Always shown whole.
    Subject,
    /// Always shown, but not worth a plot of its own.
    Baseline,
    /// Shown as far as it does not flatten the rest, as a bound of `1e150` would.
    Context,
}

/// A line through points.
pub struct Curve {
    label: String,
    pen: Pen,
    role: Role,
    points: Vec<Point>,
    spread: Option<Band>,
}

impl Curve {
    /// A curve with its entry in the legend.
    pub fn new(label: &str, pen: Pen, role: Role, points: Vec<Point>) -> Self {
        Self {
            label: label.into(),
            pen,
            role,
            points,
            spread: None,
        }
    }

    /// Shades from `low` to `high` in its own colour. Consecutive spreads with one label share an entry in the legend.
    #[must_use]
    pub fn with_spread(self, label: &str, low: Vec<Point>, high: Vec<Point>) -> Self {
        let spread = Some(Band {
            label: label.into(),
            low,
            high,
            opacity: SPREAD_OPACITY,
        });
        Self { spread, ..self }
    }
}

/// The shaded space between two curves.
pub struct Band {
    /// Its entry in the legend.
    pub label: String,
    /// The lower edge.
    pub low: Vec<Point>,
    /// The upper edge.
    pub high: Vec<Point>,
    /// From 0 to 1.
    pub opacity: f64,
}

/// Curves and bands on one pair of axes.
pub struct Plot {
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// They are drawn first.
    pub bands: Vec<Band>,
    /// In the order of the legend.
    pub curves: Vec<Curve>,
}

impl Plot {
    /// Curves on logarithmic axes with these labels.
    pub fn log_log(x: &str, y: &str, curves: Vec<Curve>) -> Self {
        Self {
            x: Axis::logarithmic(x),
            y: Axis::logarithmic(y),
            bands: Vec::new(),
            curves,
        }
    }

    /// The picture as the text of an SVG file.
    pub fn file(&self, title: &str) -> String {
        self.svg(title).0 + "\n"
    }

    /// The picture, which is both a file of its own and an element of a page.
    pub fn svg(&self, title: &str) -> Markup {
        let steps = self
            .curves
            .iter()
            .flat_map(|curve| self.levels(&curve.points))
            .map(|p| p.0);
        let x = Scale::new(extent(steps), self.x.log);
        let y = Scale::new(self.vertical_extent(), self.y.log);
        let frame = Frame::new(x, y);
        let mut canvas = Canvas::default();
        frame.axes(&mut canvas, &self.x.label, &self.y.label);
        let grey = self.bands.iter().map(|band| (band, GREY));
        for (band, colour) in grey.chain(self.spreads()) {
            let edges = [&band.low, &band.high].map(|edge| self.levels(edge));
            frame.band(&mut canvas, edges, colour, band.opacity);
        }
        // Dashes go on top, so that a line which coincides with them still shows in the gaps.
        let mut curves: Vec<_> = self.curves.iter().rev().collect();
        curves.sort_by_key(|curve| !curve.pen.dashes.is_empty());
        for curve in curves {
            frame.curve(&mut canvas, &self.levels(&curve.points), curve.pen);
        }
        if extent(self.heights(&[Role::Subject, Role::Context])).is_none() {
            frame.notice(&mut canvas, "No value lies on these axes.");
        }

        let shade = |band: &Band| (Sample::Shade(band.opacity), band.label.clone());
        let shades = self.bands.iter().map(shade);
        let spreads = self
            .spreads()
            .map(|it| it.0)
            .dedup_by(|a, b| a.label == b.label);
        let lines = self
            .curves
            .iter()
            .map(|c| (Sample::Line(c.pen), self.entry(c, y)));
        let bottom = legend::draw(
            &mut canvas,
            &shades.chain(lines).chain(spreads.map(shade)).collect_vec(),
            frame::FOOT,
        );
        canvas.finish(title, (WIDTH, bottom))
    }

    fn spreads(&self) -> impl Iterator<Item = (&Band, Colour)> {
        (self.curves.iter()).filter_map(|curve| Some((curve.spread.as_ref()?, curve.pen.colour)))
    }

    /// The points that have a place on the horizontal axis.
    fn placed(&self, points: &[Point]) -> impl Iterator<Item = Point> {
        points
            .iter()
            .copied()
            .filter(|point| level(point.0, self.x.log).is_finite())
    }

    fn levels(&self, points: &[Point]) -> Vec<Point> {
        self.placed(points)
            .map(|(x, y)| (level(x, self.x.log), level(y, self.y.log)))
            .collect()
    }

    /// The vertical levels of the curves that have one of `roles`.
    fn heights(&self, roles: &[Role]) -> Vec<f64> {
        let curves = self
            .curves
            .iter()
            .filter(|curve| roles.contains(&curve.role));
        curves
            .flat_map(|curve| self.levels(&curve.points))
            .map(|point| point.1)
            .collect()
    }

    fn vertical_extent(&self) -> Option<(f64, f64)> {
        let context = self.heights(&[Role::Context]);
        let mut core = self.heights(&[Role::Subject, Role::Baseline]);
        if extent(self.heights(&[Role::Subject])).is_none() {
            // With no subject, the lowest of the context takes its place.
            core.extend(extent(context.iter().copied()).map(|(low, _)| low));
        }
        let (low, high) = extent(core)?;
        let within = |reach: f64| move |level: &f64| (low - reach..=high + reach).contains(level);
        let shaded = self.bands.iter().chain(self.spreads().map(|it| it.0));
        let bands = shaded
            .flat_map(|band| [&band.low, &band.high])
            .flat_map(|edge| self.levels(edge))
            .map(|point| point.1);
        let near = bands
            .filter(within(BAND_REACH))
            .chain(context.into_iter().filter(within(REACH)));
        extent(near.chain([low, high]))
    }

    /// A curve's label, with where the curve is if it cannot be seen.
    fn entry(&self, curve: &Curve, y: Scale) -> String {
        let values: Vec<_> = self.placed(&curve.points).map(|point| point.1).collect();
        let seen = values
            .iter()
            .any(|&value| y.contains(level(value, self.y.log)));
        match values.last() {
            _ if seen => curve.label.clone(),
            Some(last) if *last == 0.0 || last.is_infinite() => {
                format!("{} (off the plot, ends at {last})", curve.label)
            }
            Some(last) if last.is_finite() => {
                format!("{} (off the plot, ends near {last:.0e})", curve.label)
            }
            _ => format!("{} (no value)", curve.label),
        }
    }
}
