//! How wrong a user's Q-table is.

use std::fmt;

use sa_core::Real;
use sa_experience::{Interval, TableError};
use sa_report::short_up;
use serde::Serialize;

use crate::{Naming, present::Outward};

/// The largest error among a table's entries, over the states in which an action was taken.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NamedTableError {
    /// Some entry is off by at least this.
    pub at_least: Real,
    /// No entry is off by more than this.
    pub at_most: Real,
    /// How many states of the table are left out, as no action was taken there.
    pub states_left_out: usize,
    /// How many pairs were tried but have no entry, so that nothing is said of them.
    pub pairs_missing: usize,
    /// The entry that is surely the furthest off, if any surely is.
    pub worst: Option<NamedPair>,
}

/// The ids of a state and of one of its actions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NamedPair {
    /// The state.
    pub state: String,
    /// The action.
    pub action: String,
}

impl NamedTableError {
    pub(crate) fn new(error: &TableError, names: &dyn Naming) -> Self {
        Self {
            at_least: Real(error.at_least),
            at_most: Real(error.at_most),
            states_left_out: error.states_left_out,
            pairs_missing: error.pairs_missing,
            worst: error.worst.map(|(state, action)| NamedPair {
                state: names.state(state),
                action: names.action(state, action),
            }),
        }
    }
}

impl fmt::Display for NamedTableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = Outward::of(Interval::new(0.0, self.at_least.0));
        write!(f, "at least {}", digits.down(self.at_least.0))?;
        if let Some(NamedPair { state, action }) = &self.worst {
            write!(f, " (in state `{state}`, action `{action}`)")?;
        }
        write!(f, " and at most {}", short_up(self.at_most.0))?;
        if self.pairs_missing > 0 {
            write!(
                f,
                "; it has NO entry for {} of the pairs that were tried",
                self.pairs_missing
            )?;
        }
        match self.states_left_out {
            0 => Ok(()),
            states => write!(
                f,
                "; its states in which no action was taken are left out ({states})"
            ),
        }
    }
}
