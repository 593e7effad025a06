//! Why a file was not saved.

use std::{io, path::PathBuf};

/// Why a file was not saved.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum SaveError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} holds {what}: give another name", path.display())]
    Occupied { path: PathBuf, what: &'static str },
    #[error("{} is an input of this run: give another name", path.display())]
    IsInput { path: PathBuf },
}

impl SaveError {
    /// Turns an I/O error into one that names `path`.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io {
            path: path.into(),
            source,
        }
    }
}
