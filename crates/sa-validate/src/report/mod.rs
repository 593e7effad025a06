//! Self-contained HTML files: the [`Report`] of a validation, with its plots also saved as SVG, and a
//! [`Page`] of tables and plots for any other answer.

mod certificate;
mod charts;
mod curves;
mod document;
mod names;
mod page;
mod plot;

pub use curves::bounds_svg;
pub(crate) use curves::sweep;
pub use document::{Bar, Block, Column, Interval, Page};

use crate::{Case, Check, Verdict};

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

/// An axis of a plot.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// Whether it is logarithmic.
    pub log: bool,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            log: false,
        }
    }

    /// A logarithmic axis.
    pub fn logarithmic(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            log: true,
        }
    }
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

/// One suite or study.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    /// Its name.
    pub name: String,
    /// What it tests.
    pub description: String,
    /// Experiments, each of which gets its plots and tables.
    pub cases: Vec<Case>,
    /// Checks that belong to no case.
    pub checks: Vec<Check>,
    /// Plots that belong to no case.
    pub figures: Vec<Figure>,
}

impl Section {
    /// The checks of the cases, then the others.
    pub fn all_checks(&self) -> impl Iterator<Item = &Check> {
        self.cases
            .iter()
            .flat_map(|case| &case.checks)
            .chain(&self.checks)
    }
}

/// Everything that a report shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// Its heading.
    pub title: String,
    /// The command that reproduces it all, if there is one.
    pub command: Option<String>,
    /// Its suites or studies.
    pub sections: Vec<Section>,
}

impl Report {
    /// Every check.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.sections.iter().flat_map(Section::all_checks)
    }

    /// Whether no check failed.
    pub fn passed(&self) -> bool {
        self.checks().all(|check| check.verdict != Verdict::Fail)
    }

    /// The files of the report, each as a relative path and its text: `report.html`, then `plots/*.svg`.
    ///
    /// Case `n` of a section, from 1, has `plots/<section>-<n>-error.svg` and, if a bound applies,
    /// `plots/<section>-<n>-slack.svg`. A figure has `plots/<name>.svg`. Names are cut down to
    /// lower-case letters, digits and hyphens, and one that is taken gets a number.
    pub fn files(&self) -> Vec<(String, String)> {
        page::files(self)
    }
}
