//! What some counts have seen, for a caller that keeps the names.

use super::{Counts, NO_STATE};

/// A state, an action and a next state that were seen together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    /// The state.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// The next state, or `None` if the episode ended. It is `Step::UNKNOWN_STATE` for steps that were cut off.
    pub next: Option<u32>,
    /// How many steps had them.
    pub times: u64,
}

impl Counts {
    /// Each different transition, in the order in which they were first seen.
    pub fn transitions(&self) -> impl Iterator<Item = Seen> + '_ {
        self.outcomes.iter().map(|outcome| Seen {
            state: outcome.state,
            action: outcome.action,
            next: (outcome.next != NO_STATE).then_some(outcome.next),
            times: outcome.rewards.sums.count as u64,
        })
    }
}
