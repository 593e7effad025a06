//! The settings that apply to every table.

use std::path::Path;

use crate::ColumnChoice;

/// Reads models, side files and logs, under the settings that apply to all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reader {
    /// Whether ids are taken letter for letter, however like another id or a missing value they look.
    pub exact_names: bool,
    /// The columns that have a role, where their headings do not tell.
    ///
    /// A side file that lacks a chosen heading is read by its usual ones.
    pub columns: Vec<ColumnChoice>,
}

/// What was read, with what its user should be told about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Noted<T> {
    /// What was read.
    pub value: T,
    /// Sentences that begin with the input's name, such as that a column was ignored.
    pub notes: Vec<String>,
}

impl<T> Noted<T> {
    pub(crate) fn about(name: &Path, value: T, notes: Vec<String>) -> Self {
        let notes = notes
            .iter()
            .map(|note| format!("{}: {note}", name.display()))
            .collect();
        Self { value, notes }
    }
}
