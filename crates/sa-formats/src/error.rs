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
#[allow(missing_docs)]
pub enum Cause {
    /// The system cannot read it.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Its numbers are not an MDP.
    #[error(transparent)]
    Mdp(#[from] MdpError),
    /// It cannot be taken as a log.
    #[error(transparent)]
    Log(#[from] LogFault),
    /// It holds nothing but white space.
    #[error("the file is empty")]
    Empty,
    /// It is in a format that is not read.
    #[error("unknown format: this is {found}, and {expected}")]
    UnknownFormat {
        found: &'static str,
        expected: &'static str,
    },
    /// Its format needs a cargo feature that is off.
    #[error(
        "this build cannot read the format: save it as CSV, or build with the feature \"{feature}\""
    )]
    NotBuiltIn { feature: &'static str },
    /// A workbook or a Parquet file cannot be decoded.
    #[error("the {format} cannot be read: {reason}")]
    Damaged {
        format: &'static str,
        reason: String,
    },
    /// More than one sheet of a workbook could be the table.
    #[error(
        "the sheets {} could each be the table: save the right one by itself",
        list(found)
    )]
    SeveralSheets { found: Vec<String> },
    /// It is longer than [`MAX_TEXT_BYTES`].
    #[error("the file is longer than the limit of {MAX_TEXT_BYTES} bytes")]
    TextTooLarge,
    /// An option was given that is for another format.
    #[error("give {} only with {format}", OptionKey(option))]
    UnusedOption {
        option: &'static str,
        format: &'static str,
    },

    /// No row near the top names a column.
    #[error(
        "unknown format, or a table without a header: no row names the columns {expected}. If they have other headings, give {COLUMN} ROLE=HEADING"
    )]
    NoHeader { expected: String },
    /// The header lacks a column.
    #[error(
        "the column `{column}` is missing; the header has {}. If it is among them, give {COLUMN} {column}=HEADING",
        list(found)
    )]
    MissingColumn {
        column: &'static str,
        found: Vec<String>,
    },
    /// Two columns have the same meaning.
    #[error(
        "the columns `{first}` and `{second}` could both be `{column}`: give {COLUMN} {column}=HEADING to choose one"
    )]
    RepeatedColumn {
        column: &'static str,
        first: String,
        second: String,
    },
    /// A heading that the user chose is not in the header.
    #[error("there is no column `{heading}`; the header has {}", list(found))]
    NoSuchColumn { heading: String, found: Vec<String> },
    /// The user chose columns for one role twice.
    #[error("give {COLUMN} {role}=… only once, with + between several headings")]
    RepeatedChoice { role: Role },
    /// A heading is nearly that of a column that would change the result.
    #[error(
        "the column `{heading}` looks like `{role}`: give {COLUMN} {role}={heading} if it is, or else ignore={heading}"
    )]
    NearColumn { heading: String, role: Role },
    /// A column that would be ignored looks like the opposite of a flag.
    #[error(
        "the column `{heading}` looks like the opposite of `{role}`: if it is, add a column `{role}` that is true where it is false. \
         If not, give {COLUMN} ignore={heading}"
    )]
    NegatedFlag { heading: String, role: Role },
    /// Two columns that would be ignored look like a part of the state and of the next state.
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
    /// The state and the next state are in different numbers of columns, so no next state is a state.
    #[error(
        "the state is `{state}` and the next state `{next}`: give {COLUMN} as many headings for one as for the other"
    )]
    UnequalParts { state: String, next: String },
    /// A column in memory is shorter than another.
    #[error("the column `{column}` has {rows} rows, where another has {longest}")]
    ShortColumn {
        column: String,
        rows: usize,
        longest: usize,
    },
    /// A log was given in place of a model.
    #[error(
        "the column `probability` is missing; the header has {}. If this is a log of transitions, \
         use certify. If it is a model, give {COLUMN} probability=HEADING",
        list(found)
    )]
    LogForModel { found: Vec<String> },
    /// Quotation marks join lines that each look like a row.
    #[error(
        "a quotation mark joins {lines} lines that look like rows of their own: write out a ditto mark, \
         or remove the line break from the quoted text"
    )]
    SwallowedRow { lines: usize },
    /// A quoted field runs to the end of the file.
    #[error("a quotation mark in this row is never closed")]
    UnclosedQuote,
    /// A row has a value beyond the header's last column.
    #[error(
        "the row has {fields} fields, but the header has {columns}; \
         a value that holds the separator must be in quotes, and row numbers need a heading"
    )]
    ExtraField { fields: usize, columns: usize },
    /// A cell is empty, or the row ends before it.
    #[error("the value of `{column}` is missing")]
    MissingValue { column: String },
    /// A flag is empty, in a column that has false ones too.
    #[error(
        "the value of `{column}` is missing. Other rows say false, so an empty cell is not taken for that: fill it in"
    )]
    MissingFlag { column: String },
    /// Dates fall in one order if the day comes first, and in another if the month does.
    #[error(
        "the dates of `{column}` may have the day or the month first: write them as 2024-01-31, \
         or to do without them give {COLUMN} ignore={column}"
    )]
    UnclearDates { column: String },
    /// Some dates can only have the day first, and others the month.
    #[error(
        "`{column}` has both dates with the day first and dates with the month first: write them as 2024-01-31"
    )]
    MixedDates { column: String },
    /// A folder holds something other than Parquet files.
    #[error("a folder is read only if it holds Parquet files alone, but this one holds {holds}")]
    Folder { holds: String },
    /// A column of a table that is not Parquet is only in the name of its folder.
    #[error(
        "`{column}` is only in the name of the file's folder, which is read only for Parquet: \
         add it as a column, or give {COLUMN} ignore={column}"
    )]
    PartitionedText { column: String },
    /// A file has only some rows of each episode, and nothing shows which.
    #[error(
        "the rows are split among folders, so the next row is not the next step: add a column `next_state`, \
         or join the files into one table in time order"
    )]
    SplitEpisodes,
    /// An id is a float that several whole numbers round to.
    #[error(
        "the id `{id}` among the {what} is a float too large to keep every digit, so several ids may have become one: \
         write them as whole numbers or as text, or give {EXACT_NAMES}"
    )]
    RoundedId { what: &'static str, id: String },
    /// The rows of an array may follow a list of the log's states, and not be numbered by their ids.
    #[error(
        "a row's number is taken as its state's id, but the log has the state `{outside}`, and no state {absent}: \
         write the values as a table with the columns `state`, `action` and `value`"
    )]
    ShiftedRows { outside: String, absent: usize },
    /// A cell does not hold what its column needs.
    #[error("`{column}` is `{}`, which {}", shorten(text), keyed(problem))]
    BadValue {
        column: String,
        text: String,
        problem: &'static str,
    },
    /// An id is a marker such as `NA`.
    #[error(
        "`{id}` stands for a missing value among the {what}; if it is a name, give {EXACT_NAMES}"
    )]
    MissingId { what: &'static str, id: String },
    /// Two ids differ only in letter case, in spacing, or in how they write one number.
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
    /// A state without rows is a typo away from one with rows.
    #[error(
        "the next state `{id}` has no rows, so it would end the episode, but it looks like a typo for `{other}`{}: \
         correct it, or give {EXACT_NAMES}", on_line(*other_line)
    )]
    Typo {
        id: String,
        other: String,
        other_line: Option<usize>,
    },
    /// A state that no other leads to is a typo away from one that lacks its actions.
    #[error(
        "no other state leads to `{id}`, and it looks like a typo for `{other}`{}, which lacks its actions: \
         correct it, or give {EXACT_NAMES}", on_line(*other_line)
    )]
    SplitState {
        id: String,
        other: String,
        other_line: Option<usize>,
    },
    /// Probabilities miss 1 by what rounding them would explain.
    #[error(
        "{0}. If they are rounded, write more digits; in a table, a fraction such as 1/3 is read too"
    )]
    Rounded(Box<Cause>),
    /// Without a column of actions, a state's probabilities do not sum to 1.
    #[error(
        "the probabilities of state {state} sum to {}, not 1. The column `action` is missing: if it has another heading, \
         give {COLUMN} action=HEADING", rounded(*sum)
    )]
    NoChain { state: String, sum: f64 },
    /// The chosen one of several stacked models lacks a pair that another has.
    #[error(
        "state {state}, action {action} has rows for another outcome, but none for the outcome `{wanted}`"
    )]
    RaggedOutcomes {
        state: String,
        action: String,
        wanted: String,
    },
    /// The table stacks several models, and none was chosen.
    #[error(
        "the column `idoutcome` stacks {} models ({}): give {OUTCOME} to choose one",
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
    #[error("column {column} holds {text}, which is not a number")]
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
        "give {} to name the array of {what}; the archive holds {}",
        OptionKey(what),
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
    /// An array marks endings that the transitions do not show.
    #[error(
        "the array `{key}` may mark endings, which are not read from an archive: set the probabilities of a state \
         that ends the episode to 0, and give {COLUMN} ignore={key}"
    )]
    EndingsArray { key: String },
    /// Neither the shape nor the keys tell the order of the axes.
    #[error(
        "`{key}` has {size} states and {size} actions, so its shape cannot tell the order of its \
         axes: give {LAYOUT} pymdptoolbox for [action, state, next], \
         or quantecon for [state, action, next]"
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
    /// A Q-value is `+∞`, which may be a mask or a value that has diverged.
    #[error(
        "state {state}, action {action} has the Q-value inf: if the action is not available, leave it out"
    )]
    InfiniteValue { state: String, action: String },
    /// A table of Q-values has none.
    #[error("there is no finite Q-value")]
    NoValues,
    /// A side file leaves out a state that is not the end.
    #[error("there is no row for state {state}")]
    MissingState { state: String },
    /// A policy by step leaves one out at some step.
    #[error("there is no row for state {state} at step {step}, counted from 0")]
    MissingStep { state: String, step: u32 },
    /// A table of features has no column but the state.
    #[error("there is no column of features beside `state`")]
    NoFeatures,
    /// A column of a table of features may hold row numbers.
    #[error(
        "the column `{heading}` looks like row numbers: give {COLUMN} ignore={heading}, or name every feature with feature=HEADING+HEADING"
    )]
    RowNumbers { heading: String },
    /// A table of features has more than [`MAX_ARRAY_ENTRIES`] entries.
    #[error(
        "{states} states with {features} features pass the limit of {MAX_ARRAY_ENTRIES} entries"
    )]
    TooManyFeatures { states: usize, features: usize },
    /// A distribution does not sum to 1.
    #[error("the probabilities sum to {}, not 1", rounded(*sum))]
    BadTotal { sum: f64 },
}

impl Cause {
    pub(crate) fn unknown_format(found: &'static str, expected: &'static str) -> Self {
        Self::UnknownFormat { found, expected }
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
