//! Why a question has no answer.

use std::{io, path::PathBuf};

use sa_core::{CoreError, norms::NormError};
use sa_experience::ExperienceError;
use sa_formats::{Cause, ReadError};
use sa_mdp::{MdpError, OptionKey, keyed, problems::ProblemError, solve::SolveError};
use sa_report::SaveError;
use sa_theory::TheoryError;

/// Why a question has no answer.
///
/// A message names an option as an [`OptionKey`], which each front end spells in its own way.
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
    #[error("{0}{hint}", hint = keyed(force_hint(.0)))]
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

    #[error("{} is needed {}", OptionKey(key), keyed(why))]
    Missing {
        key: &'static str,
        why: &'static str,
    },
    #[error("{} has no use {}", OptionKey(key), keyed(why))]
    Unused { key: String, why: String },
    #[error("{} must be {expected}, not {value}", OptionKey(key))]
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

fn force_hint(error: &SaveError) -> &'static str {
    match error {
        SaveError::Io { .. } => "",
        SaveError::Occupied { .. } => ", or `force` to replace it",
        SaveError::IsInput { .. } => ", as not even `force` replaces it",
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
        |source| SaveError::io(path)(source).into()
    }

    /// A fault in the settings.
    pub fn setting(message: impl ToString) -> Self {
        let message = message.to_string();
        Self::Settings { message }
    }

    /// An option that would have no effect. Any word of `why` in backticks is another option.
    pub fn unused(key: &str, why: &str) -> Self {
        let (key, why) = (key.into(), why.into());
        Self::Unused { key, why }
    }

    /// An option whose value is not what was `expected`.
    pub fn value(key: &'static str, expected: &'static str, value: impl ToString) -> Self {
        let value = value.to_string();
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
            Self::Save(SaveError::Io { source, .. }) => ErrorKind::Io(source.kind()),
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

    /// The keys of the options that its fields name, for [`respell`].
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
    use sa_operators::{OperatorError as E, RegressionError};
    match error {
        E::Input(error) => kind_of_core(error),
        E::Solve(error) => kind_of_solve(error),
        E::Regression(RegressionError::NoRidge) => ErrorKind::Setting,
        E::Regression(RegressionError::Singular { .. })
        | E::NoTermination(_)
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

/// A finished message, with each of some `settings` that it has in backticks spelt by `spell(key, None)`.
///
/// To spell every option in every error and note, and nothing else, use [`OptionKey::spell_with`].
///
/// ```
/// let flag = |key: &str, _: Option<&str>| format!("--{key}");
/// let message = sa_certify::respell("`q` has no use in `shop`", &["q".into()], flag);
/// assert_eq!(message, "--q has no use in `shop`");
/// ```
pub fn respell(
    message: &str,
    settings: &[String],
    spell: impl Fn(&str, Option<&str>) -> String,
) -> String {
    let replace = |text: String, key: &String| text.replace(&format!("`{key}`"), &spell(key, None));
    settings.iter().fold(message.into(), replace)
}
