//! Why numbers are not an MDP.

use super::{Layout, MAX_REWARD, MAX_SIZE};

/// Why a list of transitions, a pair of arrays or a policy does not make an MDP.
///
/// States and actions are named as their source spelt them.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum MdpError {
    #[error("the model has no transition with a positive probability")]
    Empty,
    #[error("the model has at least {count} {what}, and the limit is {MAX_SIZE}")]
    TooLarge { what: &'static str, count: usize },
    #[error(
        "state {state}, action {action} has the probability {probability:?}, which is {}",
        if *probability < 0.0 { "negative" } else { "not a finite number" }
    )]
    BadProbability {
        state: String,
        action: String,
        probability: f64,
    },
    #[error(
        "state {state}, action {action} has the reward or cost {reward:?}; \
         it must be finite, and at most {MAX_REWARD:e} in size"
    )]
    BadReward {
        state: String,
        action: String,
        reward: f64,
    },
    #[error(
        "the probabilities of state {state}, action {action} sum to {}, not 1",
        rounded(*sum)
    )]
    BadSum {
        state: String,
        action: String,
        sum: f64,
    },
    #[error("state {state} has no available action: every one has the reward or cost {marker}")]
    NoAction { state: String, marker: f64 },
    #[error(
        "the transitions have the shape {shape:?}, but the {layout} layout needs {}",
        layout.axes()
    )]
    TransitionShape { shape: Vec<usize>, layout: Layout },
    #[error(
        "the rewards have the shape {shape:?}, but with {states} states and {actions} actions \
         they need [{states}], [{states}, {actions}] or the shape of the transitions"
    )]
    RewardShape {
        shape: Vec<usize>,
        states: usize,
        actions: usize,
    },
    #[error(
        "the policy's probabilities in state {state} must be at least 0 and sum to 1; they sum to {}",
        rounded(*sum)
    )]
    BadPolicy { state: String, sum: f64 },
    #[error("the policy has {given} probabilities, but the model has {pairs} pairs")]
    PolicyLength { given: usize, pairs: usize },
}

/// A sum without the digits that only rounding put there: 0.3, not 0.30000000000000004.
pub fn rounded(sum: f64) -> String {
    let sum = format!("{sum:.11e}").parse().unwrap_or(sum);
    if sum == 0.0 || (1e-6..1e12).contains(&sum.abs()) {
        sum.to_string()
    } else {
        format!("{sum:e}")
    }
}
