//! Self-contained HTML files: the [`Report`] of a validation, with its plots also saved as SVG, and a
//! [`Page`] of tables and plots for any other answer. A page has sections of text, tables and plots: curves on
//! linear or logarithmic axes, intervals by category, and bars. [`Block::svg`] gives one plot as a file.

mod charts;
mod curves;
mod names;
mod page;
mod standings;

pub use curves::bounds_svg;
pub(crate) use curves::sweep;
pub use sa_report::{Axis, Bar, Block, Figure, Heading as Column, Interval, Page, Series};

use crate::{Case, Check, Race, Verdict};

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
    /// If the cases ran on equal numbers of samples. They then share the plot `race`.
    pub race: Option<Race>,
}

impl From<Vec<Check>> for Section {
    fn from(checks: Vec<Check>) -> Self {
        Self {
            checks,
            ..Self::default()
        }
    }
}

impl Section {
    /// The checks of the cases, then the others.
    pub fn all_checks(&self) -> impl Iterator<Item = &Check> + Clone {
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

    /// The most probability with which any check fails, if every claim is true.
    pub fn false_alarm(&self) -> f64 {
        self.checks()
            .fold(0.0, |sum, check| sum + check.false_alarm)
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
