//! A plot of a few curves, as plain data.

use crate::plot::{Axis, Curve, Pen, Plot, Role};

/// A curve of a [`Figure`].
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Its entry in the legend.
    pub label: String,
    /// Whether it was measured, and gets markers, or is a bound or a reference line.
    pub measured: bool,
    /// Its points. Those that an axis cannot show are left out.
    pub points: Vec<(f64, f64)>,
}

/// A plot of a few curves.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// The stem of its file name: lower-case letters, digits and hyphens.
    pub name: String,
    /// What it shows, in a sentence or two.
    pub caption: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The curves.
    pub series: Vec<Series>,
}

impl Figure {
    /// Measured series are solid with markers, and the others dashed.
    pub fn plot(&self) -> Plot {
        let curves = self.series.iter().enumerate().map(|(i, series)| {
            let rank = self.series[..i]
                .iter()
                .filter(|s| s.measured == series.measured)
                .count();
            let pen = if series.measured {
                Pen::marked(rank)
            } else {
                Pen::dashed(rank)
            };
            Curve::new(&series.label, pen, Role::Subject, series.points.clone())
        });
        Plot {
            x: self.x.clone(),
            y: self.y.clone(),
            bands: vec![],
            curves: curves.collect(),
        }
    }
}
