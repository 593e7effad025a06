//! Saving a comparison and its report.

use std::path::{Path, PathBuf};

use sa_report::Answer;

use super::CompareAnswer;
use crate::{
    AnswerError,
    folder::{Folder, REPORT},
};

const TABLE: &str = "comparison.csv";

/// A folder for `comparison.csv` and `report.html`, checked before the work is done.
///
/// Without `force` it replaces only what it saved itself and nobody has edited. An input is never replaced.
#[derive(Clone, Debug)]
pub struct CompareFolder(Folder);

impl CompareFolder {
    /// Checks `path`, for a run that reads `inputs`. It changes nothing.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, is an input, or holds something that only `force` replaces.
    pub fn check(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self, AnswerError> {
        Folder::check(path, force, inputs, ".sa-compare", &[TABLE, REPORT]).map(Self)
    }

    /// Saves an answer with its report, and returns where that is.
    ///
    /// # Errors
    ///
    /// As [`check`](Self::check).
    pub fn save(&self, answer: &CompareAnswer) -> Result<PathBuf, AnswerError> {
        let table = answer
            .table()
            .to_csv()
            .map_err(AnswerError::io(&self.0.path))?;
        self.0.save(vec![(TABLE, table)], &answer.report())
    }
}
