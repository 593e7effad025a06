use std::path::PathBuf;

use sa_core::{CoreError, norms::NormError};
use sa_operators::{
    MdpError, OperatorError, problems::ProblemError, read::ReadError, solve::SolveError,
};
use sa_theory::TheoryError;

/// Why a study could not be read, run, saved or merged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum ValidateError {
    #[error(transparent)]
    Core(#[from] CoreError),
    #[error(transparent)]
    Norm(#[from] NormError),
    #[error(transparent)]
    Theory(#[from] TheoryError),
    #[error(transparent)]
    Operator(#[from] OperatorError),
    #[error(transparent)]
    Mdp(#[from] MdpError),
    #[error(transparent)]
    Solve(#[from] SolveError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}{hint}", hint = if matches!(.0, ProblemError::Unknown { .. }) { " (nor is there a file of that name; `sa problems` lists the built-in ones)" } else { "" })]
    Problem(#[from] ProblemError),
    #[error("{}: {source}", path.display())]
    Io {
        path: PathBuf,
        source: std::io::Error,
    },

    #[error("`{key}` is needed {why}")]
    Missing {
        key: &'static str,
        why: &'static str,
    },
    #[error("`{key}` has no use {why}")]
    Unused {
        key: &'static str,
        why: &'static str,
    },
    #[error("`{key}` must be {expected}, not {value}")]
    Value {
        key: &'static str,
        expected: &'static str,
        value: String,
    },
    #[error("{}, line {line}: {message}", path.display())]
    Study {
        path: PathBuf,
        line: usize,
        message: String,
    },
    #[error("{message}")]
    Settings { message: String },
    #[error("the study has {cases} cases, more than the limit of {most}")]
    TooManyCases { cases: u128, most: usize },
    #[error("no bound covers this problem: {reason}")]
    NoBound { reason: String },
    #[error("stopped after {finished} replicates")]
    Cancelled { finished: u64 },

    #[error("{} is not from this study: give another folder, or --force to replace it", path.display())]
    Occupied { path: PathBuf },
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
    #[error("missing {count} of the shards: {}{}", shards.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "), if *count > shards.len() as u64 { ", …" } else { "" })]
    MissingShards {
        shards: Vec<crate::Shard>,
        count: u64,
    },
    #[error("shard {shard} in {} is unfinished: run its command again", path.display())]
    UnfinishedShard { shard: crate::Shard, path: PathBuf },
}

impl ValidateError {
    /// Turns an I/O error into one that names `path`.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io {
            path: path.into(),
            source,
        }
    }
}
