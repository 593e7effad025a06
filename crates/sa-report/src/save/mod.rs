//! Saving an answer's table without losing anything.

mod earlier;
mod error;
mod file;
mod hash;

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::Table;
use earlier::Standing;
pub use error::SaveError;
pub use file::{check_output, is_same_file, is_stream, write_atomically};
pub use hash::StableHash;

/// A file that a table may be saved to, checked before the work is done.
///
/// Without `force` it replaces only an earlier table of the same kind that nobody has added to, and
/// never a certified one with one that is not. An input is never replaced.
#[derive(Clone, Debug)]
pub struct Destination {
    path: PathBuf,
    force: bool,
}

impl Destination {
    /// Checks `path`, for a run that reads `inputs`. `-` is standard output.
    ///
    /// # Errors
    ///
    /// If it cannot be written, is an input, or holds something that only `force` replaces.
    pub fn check(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self, SaveError> {
        check_output(path, inputs)?;
        let destination = Self {
            path: path.into(),
            force,
        };
        destination.earlier()?;
        Ok(destination)
    }

    /// Saves a table as CSV.
    ///
    /// # Errors
    ///
    /// If it cannot be written, or the file now holds something that only `force` replaces.
    pub fn save(&self, table: &Table) -> Result<(), SaveError> {
        if let Some(earlier) = self.earlier()?
            && earlier.outranks(&Standing::of_table(table))
        {
            return Err(self.occupied("a result that is certified, or better than this one"));
        }
        let csv = table.to_csv().map_err(SaveError::io(&self.path))?;
        write_atomically(&self.path, csv)
    }

    /// The result that saving would replace, if it is to be weighed.
    fn earlier(&self) -> Result<Option<Standing>, SaveError> {
        let has_content = fs::metadata(&self.path).is_ok_and(|m| m.is_file() && m.len() > 0);
        if self.force || !has_content || file::is_stream(&self.path) {
            return Ok(None);
        }
        let file = fs::File::open(&self.path).map_err(SaveError::io(&self.path))?;
        match Standing::of_file(file) {
            Some(standing) => Ok(Some(standing)),
            None => Err(self.occupied("something else")),
        }
    }

    fn occupied(&self, what: &'static str) -> SaveError {
        let path = self.path.clone();
        SaveError::Occupied { path, what }
    }
}
