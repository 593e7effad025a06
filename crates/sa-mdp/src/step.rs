//! One transition that was observed.

use serde::{Deserialize, Serialize};

/// An action that was taken, and what came of it: one row of a log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The state in which the action was taken.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// The reward, or the cost.
    pub reward: f64,
    /// The next state, or `None` if the episode ended. A time limit is not an end: it has a next
    /// state, which is [`Step::UNKNOWN_STATE`] if the log does not show it.
    pub next: Option<u32>,
    /// What came before.
    pub origin: Origin,
}

impl Step {
    /// The next state of a step that was cut off: the episode was not seen to end, and the log does not
    /// show where it went. Two such steps may have gone to different states.
    pub const UNKNOWN_STATE: u32 = u32::MAX - 2;
}

/// How a [`Step`] came to be in its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// An episode began there.
    Start,
    /// The episode's previous step was taken in this state.
    After(u32),
    /// It is not known, as in a shuffled log or a call to a simulator.
    #[default]
    Unknown,
}
