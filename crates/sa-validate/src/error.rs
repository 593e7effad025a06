use std::path::PathBuf;

use sa_answers::{AnswerError, ErrorKind, OptionKey};
use sa_core::{CoreError, norms::NormError};
use sa_operators::{
    MdpError, OperatorError, problems::ProblemError, read::ReadError, solve::SolveError,
};
use sa_theory::TheoryError;

/// Why a study could not be read, run, saved or merged. Its messages name settings as
/// [`AnswerError`]'s do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum ValidateError {
    #[error(transparent)]
    Answer(#[from] AnswerError),
    #[error("{}, line {line}: {message}", path.display())]
    Study {
        path: PathBuf,
        line: usize,
        message: String,
    },
    #[error("the study has {cases} cases, more than the limit of {most}")]
    TooManyCases { cases: u128, most: usize },
    #[error("{} is larger than the limit of {most} bytes", path.display())]
    TooLarge { path: PathBuf, most: u64 },
    #[error("{} has changed since the study began", path.display())]
    Changed { path: PathBuf },
    #[error("stopped after {finished} replicates")]
    Cancelled { finished: u64 },

    #[error("{} is not from this study: choose another folder, or give {} to replace it", path.display(), OptionKey("force"))]
    Occupied { path: PathBuf },
    #[error("{} is in the way, and is kept as no study wrote it: move it, or choose another folder", path.display())]
    NotAResult { path: PathBuf },
    #[error("another study is running in {}: wait for it, or choose another folder", path.display())]
    Busy { path: PathBuf },
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} has format {format}, which is newer than this program reads", path.display())]
    NewerFormat { path: PathBuf, format: u64 },
    #[error("{} holds no shard", path.display())]
    NoShards { path: PathBuf },
    #[error("{} is from another study, or another split of it, than {}", path.display(), first.display())]
    ForeignShard { path: PathBuf, first: PathBuf },
    #[error("shard {shard} is repeated: {} and {}", first.display(), path.display())]
    RepeatedShard {
        shard: crate::Shard,
        path: PathBuf,
        first: PathBuf,
    },
    #[error("missing {count} of the shards: {}{}", itertools::join(shards, ", "), if *count > shards.len() as u64 { ", …" } else { "" })]
    MissingShards {
        shards: Vec<crate::Shard>,
        count: u64,
    },
    #[error("shard {shard} in {} is unfinished: run its command again", path.display())]
    UnfinishedShard { shard: crate::Shard, path: PathBuf },
}

/// Lets `?` pass on the errors of the layers below.
macro_rules! from_below {
    ($($error:ty),*) => {$(
        impl From<$error> for ValidateError {
            fn from(error: $error) -> Self {
                Self::Answer(error.into())
            }
        }
    )*};
}
from_below!(CoreError, NormError, TheoryError, OperatorError, MdpError);
from_below!(SolveError, ReadError, ProblemError, sa_report::SaveError);

impl ValidateError {
    /// Turns an I/O error into one that names `path`.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |source| AnswerError::io(path)(source).into()
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Answer(error) => error.kind(),
            Self::Study { .. } | Self::TooManyCases { .. } => ErrorKind::Setting,
            Self::Cancelled { .. } => ErrorKind::Cancelled,
            Self::Occupied { .. } | Self::NotAResult { .. } | Self::Busy { .. } => {
                ErrorKind::Occupied
            }
            _ => ErrorKind::Data,
        }
    }
}
