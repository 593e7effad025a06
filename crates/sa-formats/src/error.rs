//! Why a file cannot be read.

use std::path::{Path, PathBuf};

use crate::{MAX_ARRAY_ENTRIES, MAX_TEXT_BYTES};
use sa_mdp::{MdpError, build::rounded};

/// Why a file cannot be read, and where.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|n| format!(", line {n}")).unwrap_or_default())]
#[non_exhaustive]
pub struct ReadError {
    /// The file.
    pub path: PathBuf,
    /// The line, counted from 1, if one is at fault.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: Box<Cause>,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cause {
    /// The system cannot read it.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Its numbers are not an MDP.
    #[error(transparent)]
    Mdp(#[from] MdpError),
    /// It holds nothing but white space.
    #[error("the file is empty")]
    Empty,
    /// It is in a format that is not read.
    #[error("unknown format: this is {found}, and {expected}")]
    UnknownFormat {
        found: &'static str,
        expected: &'static str,
    },
    /// It is longer than [`MAX_TEXT_BYTES`].
    #[error("the file is longer than the limit of {MAX_TEXT_BYTES} bytes")]
    TextTooLarge,
    /// An option was given that is for another format.
    #[error("{option} applies only to {format}")]
    UnusedOption {
        option: &'static str,
        format: &'static str,
    },

    /// No row near the top names a column.
    #[error("unknown format, or a table without a header: no row names the columns {expected}")]
    NoHeader { expected: String },
    /// The header lacks a column.
    #[error("the column `{column}` is missing; the header has {}", list(found))]
    MissingColumn {
        column: &'static str,
        found: Vec<String>,
    },
    /// Two columns have the same meaning.
    #[error("the columns `{first}` and `{second}` could both be `{column}`: rename or remove one")]
    RepeatedColumn {
        column: &'static str,
        first: String,
        second: String,
    },
    /// A quoted field runs to the end of the file.
    #[error("a quotation mark in this row is never closed")]
    UnclosedQuote,
    /// A row has a value beyond the header's last column.
    #[error(
        "the row has {fields} fields, but the header has {columns}; \
         a value that holds the separator must be in quotes"
    )]
    ExtraField { fields: usize, columns: usize },
    /// A cell is empty, or the row ends before it.
    #[error("the value of `{column}` is missing")]
    MissingValue { column: String },
    /// A cell does not hold what its column needs.
    #[error("`{column}` is `{}`, which {problem}", shorten(text))]
    BadValue {
        column: String,
        text: String,
        problem: &'static str,
    },
    /// Among ids that are numbers, one is a marker such as `NA`.
    #[error("`{id}` stands for a missing value, where the other {what} are numbers")]
    MissingId { what: &'static str, id: String },
    /// The table stacks several models, and none was chosen.
    #[error(
        "the column `idoutcome` stacks {} models ({}): choose one with --outcome",
        found.len(), list(found)
    )]
    SeveralOutcomes { found: Vec<String> },
    /// The chosen model is not in the table.
    #[error(
        "no row has the outcome `{wanted}`; the column `idoutcome` holds {}",
        list(found)
    )]
    UnknownOutcome { wanted: String, found: Vec<String> },

    /// The JSON is malformed, or is not Gymnasium's table.
    #[error("not Gymnasium's P[state][action] = [[probability, next, reward, terminated], …]: {0}")]
    Json(serde_json::Error),
    /// Python wrote a number that JSON does not have.
    #[error("column {column} holds {text}, but probabilities and rewards must be finite")]
    JsonNotFinite { column: usize, text: &'static str },

    /// The archive's directory cannot be read.
    #[error("the archive is truncated or damaged: {0}")]
    Archive(std::io::Error),
    /// An array cannot be read.
    #[error("the array `{key}` is truncated or damaged: {error}")]
    Array { key: String, error: std::io::Error },
    /// No array has the given key.
    #[error("there is no array `{key}`; the archive holds {}", list(found))]
    MissingArray { key: String, found: Vec<String> },
    /// No key, or more than one, is a usual name for an array that is needed.
    #[error(
        "name the array of {what} with --{what}; the archive holds {}",
        list(found)
    )]
    UnclearArray {
        what: &'static str,
        found: Vec<String>,
    },
    /// An array holds Python objects.
    #[error("the array `{key}` holds pickled objects, which are never loaded: save dense numbers")]
    Pickled { key: String },
    /// An array does not hold real numbers of at most 64 bits.
    #[error("the array `{key}` has the type {dtype}: save it with .astype(float)")]
    ArrayType { key: String, dtype: String },
    /// An array declares more than [`MAX_ARRAY_ENTRIES`] entries, or more than memory holds.
    #[error(
        "the array `{key}` declares the shape ({}), which is too large: \
         the limit is {MAX_ARRAY_ENTRIES} entries, memory permitting",
        shorten(shape)
    )]
    ArrayTooLarge { key: String, shape: String },
    /// An array's shape does not suit its role.
    #[error("the array `{key}` has the shape {shape:?}, but needs {expected}")]
    ArrayShape {
        key: String,
        shape: Vec<usize>,
        expected: &'static str,
    },
    /// An array of indices holds something else.
    #[error("`{key}[{index}]` is {value}, which is not a whole number below {bound}")]
    BadIndex {
        key: String,
        index: usize,
        value: f64,
        bound: usize,
    },
    /// Neither the shape nor the keys tell the order of the axes.
    #[error(
        "`{key}` has {size} states and {size} actions, so its shape cannot tell the order of its \
         axes: give --layout pymdptoolbox for [action, state, next], \
         or --layout quantecon for [state, action, next]"
    )]
    UnclearLayout { key: String, size: usize },

    /// A side file names a state that the model lacks.
    #[error("the model has no state `{state}`")]
    UnknownState { state: String },
    /// A side file names an action that the state lacks.
    #[error("state {state} has no action `{action}`; it has {}", list(available))]
    UnknownAction {
        state: String,
        action: String,
        available: Vec<String>,
    },
    /// A side file has two rows where one is allowed.
    #[error(
        "a second row for state {state}{}",
        action.as_ref().map(|action| format!(", action {action}")).unwrap_or_default()
    )]
    RepeatedRow {
        state: String,
        action: Option<String>,
    },
    /// A side file leaves out a state that is not the end.
    #[error("there is no row for state {state}")]
    MissingState { state: String },
    /// A table of features has no column but the state.
    #[error("there is no column of features beside `state`")]
    NoFeatures,
    /// A table of features has more than [`MAX_ARRAY_ENTRIES`] entries.
    #[error(
        "{states} states with {features} features pass the limit of {MAX_ARRAY_ENTRIES} entries"
    )]
    TooManyFeatures { states: usize, features: usize },
    /// A distribution does not sum to 1.
    #[error("the probabilities sum to {}, not 1", rounded(*sum))]
    BadTotal { sum: f64 },
}

fn list(items: &[String]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> = items
        .iter()
        .take(SHOWN)
        .map(|item| format!("`{}`", shorten(item)))
        .collect();
    match items.len() {
        0 => "none".into(),
        1..=SHOWN => shown.join(", "),
        all => format!("{} and {} more", shown.join(", "), all - SHOWN),
    }
}

fn shorten(text: &str) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut short: String = characters.by_ref().take(60).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}

/// A [`ReadError`] that does not know its file yet.
#[derive(Debug)]
pub(crate) struct Failure {
    line: Option<usize>,
    cause: Box<Cause>,
}

impl Failure {
    /// A failure on the given line.
    pub fn on_line(line: usize, cause: impl Into<Cause>) -> Self {
        Self {
            line: Some(line),
            cause: Box::new(cause.into()),
        }
    }

    /// The same failure, where lines were counted from 0 at the given line.
    pub fn moved_down(self, first_line: usize) -> Self {
        Self {
            line: self.line.map(|line| first_line + line),
            ..self
        }
    }

    pub fn in_file(self, path: &Path) -> ReadError {
        ReadError {
            path: path.into(),
            line: self.line,
            cause: self.cause,
        }
    }
}

impl<C: Into<Cause>> From<C> for Failure {
    fn from(cause: C) -> Self {
        Self {
            line: None,
            cause: Box::new(cause.into()),
        }
    }
}
