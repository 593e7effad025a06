//! What a column is for, and the user's own choice of columns.

use std::str::FromStr;
use strum::{EnumString, IntoStaticStr, VariantNames};

/// What a column is for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, EnumString, IntoStaticStr, VariantNames,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The state in which an action is taken.
    State,
    /// The action.
    Action,
    /// The state that it leads to.
    #[strum(to_string = "next_state", serialize = "next")]
    NextState,
    /// The probability of an outcome, an action or a state.
    Probability,
    /// A reward.
    Reward,
    /// A cost.
    Cost,
    /// Whether nothing is earned after this row.
    Terminated,
    /// Whether the episode was cut short after this row, as by a time limit.
    Truncated,
    /// Whether the episode stopped after this row, for either reason.
    Done,
    /// Which of several stacked models a row belongs to.
    #[strum(to_string = "idoutcome", serialize = "outcome")]
    Outcome,
    /// The episode, or the unit that is followed through time.
    Episode,
    /// Which of several environments that ran side by side gave the row.
    Worker,
    /// A time.
    Time,
    /// A count of steps.
    Step,
    /// Whether the row is its episode's first.
    First,
    /// The discount of one step, which is 0 where the episode ended.
    Discount,
    /// The action that led to the row's state.
    PreviousAction,
    /// The true next state in a row whose next state is that of the following episode.
    FinalState,
    /// The probability with which the row's action was taken.
    Propensity,
    /// The return of a whole episode.
    Return,
    /// A Q-value.
    Value,
    /// The lower end of a range.
    Low,
    /// The upper end of a range.
    High,
    /// A feature.
    Feature,
    /// Nothing: the column is passed over in silence.
    Ignore,
}

impl Role {
    /// Its name in a [`ColumnChoice`].
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether several columns can share it.
    fn takes_several(self) -> bool {
        use Role::{Action, Episode, Feature, FinalState, Ignore, NextState, State, Worker};
        [
            State, Action, NextState, FinalState, Episode, Worker, Feature, Ignore,
        ]
        .contains(&self)
    }
}

/// The columns that have a role, written `ROLE=HEADING` or `ROLE=HEADING+HEADING`.
///
/// An id in several columns is named as a tuple is: `(2, sun)`.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{role}={}", headings.join("+"))]
pub struct ColumnChoice {
    pub(crate) role: Role,
    pub(crate) headings: Vec<String>,
}

/// Why a text is not a [`ColumnChoice`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadColumnChoice {
    /// It lacks the `=` or a heading.
    #[error("\"{0}\" is not of the form ROLE=HEADING or ROLE=HEADING+HEADING")]
    Form(String),
    /// There is no such role.
    #[error("there is no role \"{0}\": choose from {roles}", roles = Role::VARIANTS.join(", "))]
    UnknownRole(String),
    /// The role is that of one column.
    #[error("the role {0} takes one column")]
    Several(Role),
    /// It has a comma, and then another role.
    #[error("give the option once for each role")]
    List,
}

impl ColumnChoice {
    /// Gives `role` to the columns with these headings.
    ///
    /// # Errors
    /// If there is no heading or an empty one, or there are several for a role that takes one.
    pub fn new(role: Role, headings: Vec<String>) -> Result<Self, BadColumnChoice> {
        let choice = Self { role, headings };
        if choice.headings.is_empty() || choice.headings.iter().any(String::is_empty) {
            Err(BadColumnChoice::Form(choice.to_string()))
        } else if choice.headings.len() > 1 && !role.takes_several() {
            Err(BadColumnChoice::Several(role))
        } else {
            Ok(choice)
        }
    }
}

impl FromStr for ColumnChoice {
    type Err = BadColumnChoice;

    fn from_str(text: &str) -> Result<Self, BadColumnChoice> {
        let Some((name, headings)) = text.split_once('=') else {
            return Err(BadColumnChoice::Form(text.into()));
        };
        let role = |name: &str| name.trim().to_lowercase().replace('-', "_").parse::<Role>();
        let mut later = headings
            .split(',')
            .skip(1)
            .filter_map(|it| it.split_once('='));
        if later.any(|(name, _)| role(name).is_ok()) {
            return Err(BadColumnChoice::List);
        }
        let role = role(name).map_err(|_| BadColumnChoice::UnknownRole(name.into()))?;
        if role.takes_several() {
            Self::new(role, headings.split('+').map(|h| h.trim().into()).collect())
        } else {
            Self::new(role, vec![headings.trim().into()])
        }
    }
}
