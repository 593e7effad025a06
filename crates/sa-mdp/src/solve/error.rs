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
pub enum SolveError {
    /// A choice for each state at each step would not fit.
    #[error("a horizon of {horizon} steps is too long for so many states, which allow {most}")]
    HorizonTooLong {
        /// The horizon.
        horizon: u32,
        /// The longest that would fit.
        most: usize,
    },
    /// The discount is not in `[0, 1]`.
    #[error("the discount must be between 0 and 1, not {discount}")]
    BadDiscount {
        /// The discount given.
        discount: f64,
    },
    /// The tolerance is negative or not finite.
    #[error("the tolerance must be finite and at least 0, not {tolerance}")]
    BadTolerance {
        /// The tolerance given.
        tolerance: f64,
    },
    /// At discount 1, the best loop through some states mixes gains and losses that cancel, or
    /// come too close to cancelling for the arithmetic to tell.
    #[error(
        "at discount 1 the total has no limit that can be established in {states}: a policy can \
         stay there for ever, with gains and losses that cancel; use a discount below 1, or give {}",
        crate::OptionKey("average")
    )]
    NoLimit {
        /// The states among which a policy can stay.
        states: StateList,
    },
    /// At discount 1, one action may lead both to endless gains and to endless losses.
    #[error(
        "at discount 1 the total has no limit in {states}: an action there may lead to endless \
         gains or to endless losses; use a discount below 1, or give {}",
        crate::OptionKey("average")
    )]
    OpposedInfinities {
        /// The states with such an action.
        states: StateList,
    },
    /// Some policy never ends.
    #[error("a policy can avoid the end for ever by staying in {states}")]
    CanAvoidEnd {
        /// The states among which a policy can stay.
        states: StateList,
    },
    /// A value or an expected time does not fit in a double.
    #[error("the values or the expected times are too large for double precision")]
    Overflow,
    /// Rounding leaves too little of the answer.
    #[error(
        "the model ends or mixes too slowly for double precision: the relative error may be \
         {relative_error:.1e}"
    )]
    IllConditioned {
        /// The error left, as a share of the largest number in the answer.
        relative_error: f64,
    },
    /// A chain was needed, but a state has a choice.
    #[error("a chain has one action in each state, but state {state} has {actions}")]
    NotAChain {
        /// The first such state.
        state: String,
        /// How many actions it has.
        actions: usize,
    },
    /// The start distribution has the wrong length.
    #[error("the start distribution has {given} entries, but the model has {states} states")]
    StartLength {
        /// Its length.
        given: usize,
        /// The number of states.
        states: usize,
    },
    /// A start probability is negative or not finite.
    #[error("the start probability of state {state} must be finite and at least 0, not {value}")]
    BadStart {
        /// The first such state.
        state: String,
        /// Its entry.
        value: f64,
    },
    /// The caller asked to stop.
    #[error("the solver was stopped before it finished")]
    Cancelled,
    /// No episode takes a step.
    #[error("the start distribution gives no weight to any state but the end")]
    EmptyStart,
}
