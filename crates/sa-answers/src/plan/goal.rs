//! What a plan is for.

use sa_core::Requirement::Positive;
use sa_theory::Target;

use crate::AnswerError;

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// The fewest steps that guarantee this error in every value and Q-value. With constants alone, and
    /// for RVI Q-learning, it is in the problem's norm.
    Error(f64),
    /// The same for this share of the largest value or, for RVI Q-learning, of half the values' span.
    Relative(f64),
    /// The least error that this many steps guarantee.
    Budget(u64),
    /// The fewest steps after which Q-learning's greedy policy loses at most this much from the start.
    Loss(f64),
}

impl From<sa_experience::Goal> for Goal {
    fn from(epsilon: sa_experience::Goal) -> Self {
        match epsilon {
            sa_experience::Goal::Absolute(error) => Self::Error(error),
            sa_experience::Goal::Relative(share) => Self::Relative(share),
        }
    }
}

impl Goal {
    pub(super) fn check(self) -> Result<(), AnswerError> {
        match self {
            Self::Error(error) | Self::Relative(error) => Positive.check("the error ε", error)?,
            Self::Loss(loss) => Positive.check("the loss", loss)?,
            Self::Budget(steps) => Positive.check("the number of steps", steps as f64)?,
        };
        Ok(())
    }

    pub(super) fn loss(self) -> Option<f64> {
        match self {
            Self::Loss(loss) => Some(loss),
            _ => None,
        }
    }

    /// `size` is that of the values, if there is a model.
    pub(super) fn target(self, size: Option<f64>) -> Result<Target, AnswerError> {
        let no_percentage = |why| {
            let key = crate::OptionKey("epsilon");
            AnswerError::setting(format!(
                "ε cannot be a percentage {why}: give {key} a number"
            ))
        };
        match (self, size) {
            (Self::Error(error), _) => Ok(Target::Error(error)),
            (Self::Loss(_), _) => Err(AnswerError::unused("loss", "without a model")),
            (Self::Budget(steps), _) => Ok(Target::Budget(steps)),
            (Self::Relative(share), Some(size)) if size > 0.0 => Ok(Target::Error(share * size)),
            (Self::Relative(_), Some(_)) => Err(no_percentage("where the values have the size 0")),
            (Self::Relative(_), None) => Err(no_percentage("with constants, which tell no value")),
        }
    }
}
