//! Why a question has no answer.

use std::{io, path::PathBuf};

use sa_core::{CoreError, norms::NormError};
use sa_experience::ExperienceError;
use sa_formats::{Cause, ReadError};
use sa_mdp::{MdpError, problems::ProblemError, solve::SolveError};
use sa_report::SaveError;
use sa_theory::TheoryError;

/// Why a question has no answer.
///
/// A message names a setting by its key in backticks, as in "give `discount`". A front end turns that
/// into its own spelling with [`respell`] and [`settings`](Self::settings).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum AnswerError {
    #[error(transparent)]
    Core(#[from] CoreError),
    #[error(transparent)]
    Norm(#[from] NormError),
    #[error(transparent)]
    Theory(#[from] TheoryError),
    #[cfg(feature = "operators")]
    #[error(transparent)]
    Operator(#[from] sa_operators::OperatorError),
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error(transparent)]
    Mdp(#[from] MdpError),
    #[error(transparent)]
    Solve(#[from] SolveError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}{hint}", hint = unknown_hint(.0))]
    Problem(#[from] ProblemError),
    /// The message has the user's names, and `cause` the numbers.
    #[error("{message}")]
    Experience {
        message: String,
        cause: Box<ExperienceError>,
    },
    /// Logs, counts and side files that do not go together.
    #[error("{message}")]
    Inputs { message: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },

    #[error("`{key}` is needed {why}")]
    Missing {
        key: &'static str,
        why: &'static str,
    },
    #[error("`{key}` has no use {why}")]
    Unused { key: String, why: String },
    #[error("`{key}` must be {expected}, not {value}")]
    Value {
        key: &'static str,
        expected: &'static str,
        value: String,
    },
    #[error("{message}")]
    Settings { message: String },
    #[error("no bound covers this problem: {reason}")]
    NoBound { reason: String },
    #[error("the call was cancelled")]
    Cancelled,
}

fn unknown_hint(error: &ProblemError) -> &'static str {
    match error {
        ProblemError::Unknown { .. } => {
            " (nor is there a file of that name; `sa problems` lists the built-in ones)"
        }
        _ => "",
    }
}

/// What sort of thing went wrong, for a caller that handles sorts differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A setting is missing, has no use, or has a bad value.
    Setting,
    /// A model, a log or another input is malformed or ambiguous.
    Data,
    /// The system could not read or write a file.
    Io(io::ErrorKind),
    /// Saving would replace something that should be kept.
    Occupied,
    /// The input is sound, but no answer or guarantee can be given for it.
    NoGuarantee,
    /// The caller stopped the call.
    Cancelled,
}

impl AnswerError {
    /// Turns an I/O error into one that names `path`.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io {
            path: path.into(),
            source,
        }
    }

    /// A fault in the settings.
    pub fn setting(message: impl ToString) -> Self {
        let message = message.to_string();
        Self::Settings { message }
    }

    /// An option that would have no effect.
    pub fn unused(key: &str, why: &str) -> Self {
        let (key, why) = (key.into(), why.into());
        Self::Unused { key, why }
    }

    /// An option whose value is not what was `expected`.
    pub fn value(key: &'static str, expected: &'static str, value: impl Into<String>) -> Self {
        let value = value.into();
        Self::Value {
            key,
            expected,
            value,
        }
    }

    /// A fault in the data.
    pub fn inputs(message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Inputs { message }
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Core(error) | Self::Theory(TheoryError::Input(error)) => kind_of_core(error),
            Self::Solve(error) => kind_of_solve(error),
            #[cfg(feature = "operators")]
            Self::Operator(error) => kind_of_operator(error),
            Self::Theory(_) | Self::NoBound { .. } => ErrorKind::NoGuarantee,
            Self::Mdp(_) | Self::Inputs { .. } => ErrorKind::Data,
            Self::Experience { cause, .. } => kind_of_experience(cause),
            Self::Read(error) => match &*error.cause {
                Cause::Io(error) => ErrorKind::Io(error.kind()),
                _ => ErrorKind::Data,
            },
            Self::Io { source, .. } | Self::Save(SaveError::Io { source, .. }) => {
                ErrorKind::Io(source.kind())
            }
            Self::Norm(_)
            | Self::Problem(_)
            | Self::Missing { .. }
            | Self::Unused { .. }
            | Self::Value { .. }
            | Self::Settings { .. } => ErrorKind::Setting,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::Save(_) => ErrorKind::Occupied,
        }
    }

    /// The keys that stand for settings where this message has them in backticks. Unless it follows
    /// "give", any other word in backticks is the user's own, such as a state that is called `start`.
    pub fn settings(&self) -> Vec<String> {
        let named = |key: &str, why: &str| {
            let quoted = why.split('`').skip(1).step_by(2);
            quoted.chain([key]).map(String::from).collect()
        };
        match self {
            Self::Missing { key, why } => named(key, why),
            Self::Unused { key, why } => named(key, why),
            Self::Value { key, .. } => vec![(*key).into()],
            Self::Save(_) => vec!["force".into()],
            _ => Vec::new(),
        }
    }
}

fn kind_of_core(error: &CoreError) -> ErrorKind {
    match error {
        CoreError::Parameter { .. } | CoreError::Length { .. } => ErrorKind::Setting,
        _ => ErrorKind::NoGuarantee,
    }
}

fn kind_of_solve(error: &SolveError) -> ErrorKind {
    use SolveError as E;
    match error {
        E::Cancelled => ErrorKind::Cancelled,
        E::BadDiscount { .. } => ErrorKind::Setting,
        E::StartLength { .. } | E::BadStart { .. } | E::EmptyStart => ErrorKind::Data,
        _ => ErrorKind::NoGuarantee,
    }
}

#[cfg(feature = "operators")]
fn kind_of_operator(error: &sa_operators::OperatorError) -> ErrorKind {
    use sa_operators::OperatorError as E;
    match error {
        E::Input(error) => kind_of_core(error),
        E::Solve(error) => kind_of_solve(error),
        E::NoTermination(_)
        | E::EndsUnderAverage { .. }
        | E::SeveralGains { .. }
        | E::NoReturn { .. }
        | E::Unstable { .. }
        | E::NotContracting { .. } => ErrorKind::NoGuarantee,
        _ => ErrorKind::Data,
    }
}

fn kind_of_experience(error: &ExperienceError) -> ErrorKind {
    use ExperienceError as E;
    match error {
        E::Input(_)
        | E::BadRange { .. }
        | E::NoReturnRange
        | E::EndlessTotal
        | E::ReturnsOfAverage
        | E::TableOfAverage
        | E::NoBehaviour
        | E::NoEpisodes
        | E::ImpossibleReturns { .. }
        | E::UndeclaredPairs => ErrorKind::Setting,
        E::Solve(error) => kind_of_solve(error),
        E::Theory(_) | E::Contradiction { .. } => ErrorKind::NoGuarantee,
        E::Cancelled => ErrorKind::Cancelled,
        _ => ErrorKind::Data,
    }
}

/// An error's or a note's message, with each setting that it names spelt by `spell(key, value)`.
///
/// A setting is in backticks, perhaps with a value after a space. It follows "give", or is among
/// `settings`.
///
/// ```
/// let flag = |key: &str, _: Option<&str>| format!("--{key}");
/// let message = sa_certify::respell("state `start` is odd: give `exact-names`", &[], flag);
/// assert_eq!(message, "state `start` is odd: give --exact-names");
/// ```
pub fn respell(
    message: &str,
    settings: &[String],
    spell: impl Fn(&str, Option<&str>) -> String,
) -> String {
    let mut spelt = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once('`') {
        spelt.push_str(before);
        let setting = after.split_once('`').and_then(|(quoted, after)| {
            let (key, value) = match quoted.split_once(' ') {
                Some((key, value)) => (key, Some(value)),
                None => (quoted, None),
            };
            let is_setting =
                before.ends_with("give ") || settings.iter().any(|setting| setting == key);
            is_setting.then(|| (spell(key, value), after))
        });
        let (text, after) = setting.unwrap_or(("`".into(), after));
        spelt.push_str(&text);
        rest = after;
    }
    spelt + rest
}
