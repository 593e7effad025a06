//! Why a model has no solution.

use std::fmt;

use crate::Mdp;

/// Some states, named as their source spelt them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateList {
    /// The first [`StateList::MOST_NAMES`] of them.
    pub names: Vec<String>,
    /// How many there are in all.
    pub count: usize,
}

impl StateList {
    /// The most names that a list keeps.
    pub const MOST_NAMES: usize = 10;

    /// Lists states of `mdp`, given by index.
    pub fn new(mdp: &Mdp, states: impl IntoIterator<Item = usize>) -> Self {
        let mut states = states.into_iter().fuse();
        let named = states.by_ref().take(Self::MOST_NAMES);
        let names: Vec<_> = named
            .map(|state| mdp.state_name(state).into_owned())
            .collect();
        Self {
            count: names.len() + states.count(),
            names,
        }
    }
}

impl fmt::Display for StateList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.count == 1 { "state" } else { "states" };
        write!(f, "{noun} {}", self.names.join(", "))?;
        match self.count.saturating_sub(self.names.len()) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// Why a solver gave no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum SolveError {
    #[error("a horizon of {horizon} steps is too long for so many states, which allow {most}")]
    HorizonTooLong { horizon: u32, most: usize },
    #[error("the discount must be between 0 and 1, not {discount}")]
    BadDiscount { discount: f64 },
    #[error("the tolerance must be finite and at least 0, not {tolerance}")]
    BadTolerance { tolerance: f64 },
    #[error(
        "at discount 1 the total has no limit that can be established in {states}: a policy can \
         stay there for ever, with gains and losses that cancel; use a discount below 1, or give {}",
        crate::OptionKey("average")
    )]
    NoLimit { states: StateList },
    #[error(
        "at discount 1 the total has no limit in {states}: an action there may lead to endless \
         gains or to endless losses; use a discount below 1, or give {}",
        crate::OptionKey("average")
    )]
    OpposedInfinities { states: StateList },
    #[error("a policy can avoid the end for ever by staying in {states}")]
    CanAvoidEnd { states: StateList },
    #[error("the values or the expected times are too large for double precision")]
    Overflow,
    #[error(
        "the model ends or mixes too slowly for double precision: the relative error may be \
         {relative_error:.1e}"
    )]
    IllConditioned { relative_error: f64 },
    #[error("a chain has one action in each state, but state {state} has {actions}")]
    NotAChain { state: String, actions: usize },
    #[error("the start distribution has {given} entries, but the model has {states} states")]
    StartLength { given: usize, states: usize },
    #[error("the start probability of state {state} must be finite and at least 0, not {value}")]
    BadStart { state: String, value: f64 },
    #[error("the solver was stopped before it finished")]
    Cancelled,
    #[error("the start distribution gives no weight to any state but the end")]
    EmptyStart,
}
