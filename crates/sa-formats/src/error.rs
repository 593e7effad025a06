//! Why a file cannot be read.

use std::path::{Path, PathBuf};

use crate::{MAX_ARRAY_ENTRIES, MAX_TEXT_BYTES, Role, log_fault::LogFault};
use itertools::Itertools;
use sa_mdp::{MdpError, OptionKey, build::rounded, keyed};

pub(crate) const COLUMN: OptionKey = OptionKey("column");
const EXACT_NAMES: OptionKey = OptionKey("exact-names");
const LAYOUT: OptionKey = OptionKey("layout");
const OUTCOME: OptionKey = OptionKey("outcome");

/// Why a file cannot be read, and where.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), self.place())]
#[non_exhaustive]
pub struct ReadError {
    /// The file.
    pub path: PathBuf,
    /// The line at fault, counted from 1, or the row in a format that has no lines.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: Box<Cause>,
    pub(crate) has_lines: bool,
}

impl ReadError {
    fn place(&self) -> String {
        let unit = if self.has_lines { "line" } else { "row" };
        self.line
            .map(|number| format!(", {unit} {number}"))
            .unwrap_or_default()
    }
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum Cause {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Mdp(#[from] MdpError),
    #[error(transparent)]
    Log(#[from] LogFault),
    #[error("the file is empty")]
    Empty,
    #[error("unknown format: this is {found}, and {expected}")]
    UnknownFormat {
        found: &'static str,
        expected: &'static str,
    },
    #[error(
        "this build cannot read the format: save it as CSV, or build with the feature \"{feature}\""
    )]
    NotBuiltIn { feature: &'static str },
    #[error("the {format} cannot be read: {reason}")]
    Damaged {
        format: &'static str,
        reason: String,
    },
    #[error(
        "the sheets {} could each be the table: save the right one by itself",
        list(found)
    )]
    SeveralSheets { found: Vec<String> },
    #[error("the file is longer than the limit of {MAX_TEXT_BYTES} bytes")]
    TextTooLarge,
    #[error("give {} only with {format}", OptionKey(option))]
    UnusedOption {
        option: &'static str,
        format: &'static str,
    },
    #[error(
        "unknown format, or a table without a header: no row names the columns {expected}, and it begins {first:?}. If they have other headings, give {COLUMN} ROLE=HEADING"
    )]
    NoHeader { expected: String, first: String },
    #[error(
        "the column `{column}` is missing; the header has {}. If it is among them, give {COLUMN} {column}=HEADING",
        list(found)
    )]
    MissingColumn {
        column: &'static str,
        found: Vec<String>,
    },
    #[error(
        "the columns `{first}` and `{second}` could both be `{column}`: give {COLUMN} {column}=HEADING to choose one"
    )]
    RepeatedColumn {
        column: &'static str,
        first: String,
        second: String,
    },
    #[error("there is no column `{heading}`; the header has {}", list(found))]
    NoSuchColumn { heading: String, found: Vec<String> },
    #[error("give {COLUMN} {role}=… only once, with + between several headings")]
    RepeatedChoice { role: Role },
    #[error(
        "the column `{heading}` looks like `{role}`: give {COLUMN} {role}={heading} if it is, or else ignore={heading}"
    )]
    NearColumn { heading: String, role: Role },
    #[error(
        "the column `{heading}` looks like the opposite of `{role}`: if it is, add a column `{role}` that is true where it is false. \
         If not, give {COLUMN} ignore={heading}"
    )]
    NegatedFlag { heading: String, role: Role },
    #[error(
        "the columns `{now}` and `{then}` look like a part of the state, as state {state} comes with more than one value of them: \
         give {COLUMN} state={from}+{now} and give {COLUMN} next_state={to}+{then}, or else ignore={now}+{then}",
        now = columns[0], then = columns[1], from = state_columns[0], to = state_columns[1]
    )]
    PartOfState {
        state: String,
        columns: [String; 2],
        state_columns: [String; 2],
    },
    #[error(
        "the state is `{state}` and the next state `{next}`: give {COLUMN} as many headings for one as for the other"
    )]
    UnequalParts { state: String, next: String },
    #[error("the column `{column}` has {rows} rows, where another has {longest}")]
    ShortColumn {
        column: String,
        rows: usize,
        longest: usize,
    },
    #[error(
        "the column `probability` is missing; the header has {}. If this is a log of transitions, \
         use certify. If it is a model, give {COLUMN} probability=HEADING",
        list(found)
    )]
    LogForModel { found: Vec<String> },
    #[error(
        "a quotation mark joins {lines} lines that look like rows of their own: write out a ditto mark, \
         or remove the line break from the quoted text"
    )]
    SwallowedRow { lines: usize },
    #[error("a quotation mark in this row is never closed")]
    UnclosedQuote,
    #[error(
        "the row has {fields} fields, but the header has {columns}; \
         a value that holds the separator must be in quotes, and row numbers need a heading"
    )]
    ExtraField { fields: usize, columns: usize },
    #[error("the value of `{column}` is missing")]
    MissingValue { column: String },
    #[error(
        "the value of `{column}` is missing. Other rows say false, so an empty cell is not taken for that: fill it in"
    )]
    MissingFlag { column: String },
    #[error(
        "the dates of `{column}` may have the day or the month first: write them as 2024-01-31, \
         or to do without them give {COLUMN} ignore={column}"
    )]
    UnclearDates { column: String },
    #[error(
        "`{column}` has both dates with the day first and dates with the month first: write them as 2024-01-31"
    )]
    MixedDates { column: String },
    #[error("a folder is read only if it holds Parquet files alone, but this one holds {holds}")]
    Folder { holds: String },
    #[error(
        "`{column}` is only in the name of the file's folder, which is read only for Parquet: \
         add it as a column, or give {COLUMN} ignore={column}"
    )]
    PartitionedText { column: String },
    #[error(
        "the rows are split among folders, so the next row is not the next step: add a column `next_state`, \
         or join the files into one table in time order"
    )]
    SplitEpisodes,
    #[error(
        "the id `{id}` among the {what} is a float too large to keep every digit, so several ids may have become one: \
         write them as whole numbers or as text, or give {EXACT_NAMES}"
    )]
    RoundedId { what: &'static str, id: String },
    #[error(
        "a row's number is taken as its state's id, but the log has the state `{outside}`, and no state {absent}: \
         write the values as a table with the columns `state`, `action` and `value`"
    )]
    ShiftedRows { outside: String, absent: usize },
    #[error("`{column}` is `{}`, which {}", shorten(text), keyed(problem))]
    BadValue {
        column: String,
        text: String,
        problem: &'static str,
    },
    #[error(
        "`{id}` stands for a missing value among the {what}; if it is a name, give {EXACT_NAMES}"
    )]
    MissingId { what: &'static str, id: String },
    #[error(
        "the {what} `{id}` and `{other}`{} may be one or two: spell them alike, or give {EXACT_NAMES} to keep them apart",
        on_line(*other_line)
    )]
    SimilarIds {
        what: &'static str,
        id: String,
        other: String,
        other_line: Option<usize>,
    },
    #[error(
        "the next state `{id}` has no rows, so it would end the episode, but it looks like a typo for `{other}`{}: \
         correct it, or give {EXACT_NAMES}", on_line(*other_line)
    )]
    Typo {
        id: String,
        other: String,
        other_line: Option<usize>,
    },
    #[error(
        "no other state leads to `{id}`, and it looks like a typo for `{other}`{}, which lacks its actions: \
         correct it, or give {EXACT_NAMES}", on_line(*other_line)
    )]
    SplitState {
        id: String,
        other: String,
        other_line: Option<usize>,
    },
    #[error(
        "{0}. If they are rounded, write more digits; in a table, a fraction such as 1/3 is read too"
    )]
    Rounded(Box<Cause>),
    #[error(
        "the probabilities of state {state} sum to {}, not 1. The column `action` is missing: if it has another heading, \
         give {COLUMN} action=HEADING", rounded(*sum)
    )]
    NoChain { state: String, sum: f64 },
    #[error(
        "state {state}, action {action} has rows for another outcome, but none for the outcome `{wanted}`"
    )]
    RaggedOutcomes {
        state: String,
        action: String,
        wanted: String,
    },
    #[error(
        "the column `idoutcome` stacks {} models ({}): give {OUTCOME} to choose one",
        found.len(), list(found)
    )]
    SeveralOutcomes { found: Vec<String> },
    #[error(
        "no row has the outcome `{wanted}`; the column `idoutcome` holds {}",
        list(found)
    )]
    UnknownOutcome { wanted: String, found: Vec<String> },
    #[error("not Gymnasium's P[state][action] = [[probability, next, reward, terminated], …]: {0}")]
    Json(serde_json::Error),
    #[error("column {column} holds {text}, which is not a number")]
    JsonNotFinite { column: usize, text: &'static str },
    #[error("the archive is truncated or damaged: {0}")]
    Archive(std::io::Error),
    #[error("the array `{key}` is truncated or damaged: {error}")]
    Array { key: String, error: std::io::Error },
    #[error("there is no array `{key}`; the archive holds {}", list(found))]
    MissingArray { key: String, found: Vec<String> },
    #[error(
        "give {} to name the array of {what}; the archive holds {}",
        OptionKey(what),
        list(found)
    )]
    UnclearArray {
        what: &'static str,
        found: Vec<String>,
    },
    #[error("the array `{key}` holds pickled objects, which are never loaded: save dense numbers")]
    Pickled { key: String },
    #[error("the array `{key}` has the type {dtype}: save it with .astype(float)")]
    ArrayType { key: String, dtype: String },
    #[error(
        "the array `{key}` declares the shape ({}), which is too large: \
         the limit is {MAX_ARRAY_ENTRIES} entries, memory permitting",
        shorten(shape)
    )]
    ArrayTooLarge { key: String, shape: String },
    #[error("the array `{key}` has the shape {shape:?}, but needs {expected}")]
    ArrayShape {
        key: String,
        shape: Vec<usize>,
        expected: &'static str,
    },
    #[error("`{key}[{index}]` is {value}, which is not a whole number below {bound}")]
    BadIndex {
        key: String,
        index: usize,
        value: f64,
        bound: usize,
    },
    #[error(
        "the array `{key}` may mark endings, which are not read from an archive: set the probabilities of a state \
         that ends the episode to 0, and give {COLUMN} ignore={key}"
    )]
    EndingsArray { key: String },
    #[error(
        "`{key}` has {size} states and {size} actions, so its shape cannot tell the order of its \
         axes: give {LAYOUT} pymdptoolbox for [action, state, next], \
         or quantecon for [state, action, next]"
    )]
    UnclearLayout { key: String, size: usize },
    #[error("the model has no state `{state}`")]
    UnknownState { state: String },
    #[error("state {state} has no action `{action}`; it has {}", list(available))]
    UnknownAction {
        state: String,
        action: String,
        available: Vec<String>,
    },
    #[error(
        "a second row for state {state}{}",
        action.as_ref().map(|action| format!(", action {action}")).unwrap_or_default()
    )]
    RepeatedRow {
        state: String,
        action: Option<String>,
    },
    #[error(
        "state {state}, action {action} has the Q-value inf: if the action is not available, leave it out"
    )]
    InfiniteValue { state: String, action: String },
    #[error("there is no finite Q-value")]
    NoValues,
    #[error("there is no row for state {state}")]
    MissingState { state: String },
    #[error("there is no row for state {state} at step {step}, counted from 0")]
    MissingStep { state: String, step: u32 },
    #[error("there is no column of features beside `state`")]
    NoFeatures,
    #[error(
        "the column `{heading}` looks like row numbers: give {COLUMN} ignore={heading}, or name every feature with feature=HEADING+HEADING"
    )]
    RowNumbers { heading: String },
    #[error(
        "{states} states with {features} features pass the limit of {MAX_ARRAY_ENTRIES} entries"
    )]
    TooManyFeatures { states: usize, features: usize },
    #[error("the probabilities sum to {}, not 1", rounded(*sum))]
    BadTotal { sum: f64 },
}

impl Cause {
    pub(crate) fn unknown_format(found: &'static str, expected: &'static str) -> Self {
        Self::UnknownFormat { found, expected }
    }

    pub(crate) fn damaged_array(key: &str, error: impl Into<std::io::Error>) -> Self {
        let (key, error) = (key.into(), error.into());
        Self::Array { key, error }
    }

    pub(crate) fn bad_shape(key: &str, shape: &[usize], expected: &'static str) -> Self {
        Self::ArrayShape {
            key: key.into(),
            shape: shape.into(),
            expected,
        }
    }

    /// Adds a hint to a sum that misses 1 by no more than rounding to two digits could.
    pub(crate) fn with_rounding_hint(self) -> Self {
        const ROUNDING: f64 = 0.03;
        match self {
            Self::BadTotal { sum }
            | Self::Mdp(MdpError::BadSum { sum, .. } | MdpError::BadPolicy { sum, .. })
                if (sum - 1.0).abs() < ROUNDING =>
            {
                Self::Rounded(Box::new(self))
            }
            _ => self,
        }
    }
}

fn on_line(line: Option<usize>) -> String {
    line.map(|line| format!(" (line {line})"))
        .unwrap_or_default()
}

pub(crate) fn list(items: &[String]) -> String {
    const SHOWN: usize = 12;
    let quoted = items.iter().map(|item| format!("`{}`", shorten(item)));
    let shown = quoted.take(SHOWN).join(", ");
    match items.len() {
        0 => "none".into(),
        1..=SHOWN => shown,
        all => format!("{shown} and {} more", all - SHOWN),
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
    /// A failure on the given line, if there is one.
    pub fn on_line(line: impl Into<Option<usize>>, cause: impl Into<Cause>) -> Self {
        Self {
            line: line.into(),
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

    pub fn without_line(self) -> Self {
        Self { line: None, ..self }
    }

    pub fn in_file(self, path: &Path) -> ReadError {
        ReadError {
            path: path.into(),
            line: self.line,
            cause: self.cause,
            has_lines: true,
        }
    }
}

impl<C: Into<Cause>> From<C> for Failure {
    fn from(cause: C) -> Self {
        Self::on_line(None, cause)
    }
}
