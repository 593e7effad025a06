//! Saving the curves of bounds as a table and a plot.
//!
//! The rows are the steps of `--at`, and 1, 2, 5, 10, … up to the last. There is a column for `best`, given a model,
//! and for each bound that applies, with `plain` after its name for plain values, and `planned` before it for the
//! planned stepsize.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sa_report::{SaveError, check_output, is_stream, write_atomically};
use sa_theory::BoundName;

use crate::{BestFrom, Table};

/// Where curves go, checked before the work is done.
///
/// Without `force` it replaces only earlier curves that nobody has added to. An input is never replaced.
#[derive(Clone, Debug)]
pub struct CurveFiles {
    table: PathBuf,
    plot: Option<PathBuf>,
}

impl CurveFiles {
    /// The title of the plot, by which an earlier one is known.
    pub const PLOT_TITLE: &str = "Bounds on the error, by step";

    /// Checks `path`, for a run that reads `inputs`. `NAME.csv` or `NAME.svg` stands for both, `-` is
    /// standard output for the table alone, and any other is a folder for `bounds.csv` and `bounds.svg`.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, is an input, or holds something that only `force` replaces.
    pub fn check(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self, SaveError> {
        let has = |wanted| (path.extension()).is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let (table, plot) = if is_stream(path) {
            (path.into(), None)
        } else if has("csv") {
            (path.into(), Some(path.with_extension("svg")))
        } else if has("svg") {
            (path.with_extension("csv"), Some(path.into()))
        } else {
            (path.join("bounds.csv"), Some(path.join("bounds.svg")))
        };
        let check = |path: &Path, is_earlier: fn(&[u8]) -> bool| {
            check_output(path, inputs)?;
            if force || is_stream(path) || !path.is_file() {
                return Ok(());
            }
            let content = fs::read(path).map_err(SaveError::io(path))?;
            if content.is_empty() || is_earlier(&content) {
                return Ok(());
            }
            Err(SaveError::Occupied {
                path: path.into(),
                what: "something else",
            })
        };
        check(&table, is_table_of_curves)?;
        if let Some(plot) = &plot {
            check(plot, is_plot_of_curves)?;
        }
        Ok(Self { table, plot })
    }

    /// Saves both.
    ///
    /// # Errors
    ///
    /// If a file cannot be written.
    pub fn save(&self, table: &Table, svg: &str) -> Result<(), SaveError> {
        let csv = table.to_csv().map_err(SaveError::io(&self.table))?;
        write_atomically(&self.table, csv)?;
        match &self.plot {
            Some(plot) => write_atomically(plot, svg),
            None => Ok(()),
        }
    }
}

fn is_table_of_curves(content: &[u8]) -> bool {
    let is_bound = |heading: &str| {
        let name = heading.trim_start_matches("planned ");
        let endings = [" plain", " averaged noise", " auxiliary"];
        let name = endings.into_iter().fold(name, str::trim_end_matches);
        let from_constants = BoundName::all(true).chain([BoundName::MomentEnvelope]);
        let from_a_model = [BestFrom::MeasuredBand, BestFrom::ModelEnvelope];
        name == "best"
            || from_constants.map(|it| it.to_string()).any(|it| it == name)
            || from_a_model.iter().any(|it| it.to_string() == name)
    };
    let are_numbers = |row: csv::StringRecord| row.iter().all(|cell| cell.parse::<f64>().is_ok());
    let mut csv = csv::Reader::from_reader(content);
    let has_our_headings = (csv.headers())
        .is_ok_and(|found| found.get(0) == Some("step") && found.iter().skip(1).all(is_bound));
    has_our_headings && csv.records().all(|row| row.is_ok_and(are_numbers))
}

fn is_plot_of_curves(content: &[u8]) -> bool {
    content.starts_with(b"<svg xmlns=")
        && String::from_utf8_lossy(content).contains(CurveFiles::PLOT_TITLE)
}
