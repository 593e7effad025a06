//! What some counts prove.

use serde::{Deserialize, Serialize};

use crate::{FromEpisodes, Interval, Policy, StartFrom};

/// Bounds that all hold together, except with probability `δ`. They are in rewards or in costs, as
/// was declared.
///
/// If the subject is a policy, the values are that policy's. Otherwise they are the best. Unless the
/// actions were declared, "best" and "optimal" are among those that were tried. For the average reward,
/// every value is the gain, and its interval holds from every state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conclusions {
    /// By state.
    pub states: Vec<StateBounds>,
    /// For each pair that was tried, by state and then action.
    pub pairs: Vec<PairBounds>,
    /// The Q-value of any action that was never tried.
    pub untried: Interval,
    /// What the start is.
    pub start_from: StartFrom,
    /// The best guess at the value from the start, if the data support one: see [`StateBounds::estimate`].
    pub start_estimate: Option<f64>,
    /// For a fixed policy or the logged behaviour: that estimate's usual standard error. It is no guarantee.
    #[serde(default)]
    pub standard_error: Option<f64>,
    /// The share of the policy's discounted visits from the start that are to pairs and states which no step shows.
    pub uncovered: f64,
    /// The true value from the start.
    pub start: Interval,
    /// The most that any policy earns from the start or, with costs, the least that it pays.
    pub best_bound: f64,
    /// The least that the policy earns from the start or, with costs, the most that it pays.
    pub policy_bound: f64,
    /// The most by which the policy does worse than the best, from the start.
    pub policy_loss: f64,
    /// For a table: the largest error among its entries.
    pub table_error: Option<TableError>,
    /// The range of returns that was declared or implied. An interval as wide as this is vacuous.
    pub returns: Interval,
    /// Whether the steps were in time order, had a range, and were not too sparse, so that their errors could be pooled.
    pub pooled: bool,
    /// What whole episodes added to the interval for the start.
    pub from_episodes: FromEpisodes,
    /// With a horizon: the policy's action, or its likeliest, by step and then state. All else is about the first step.
    #[serde(default)]
    pub schedule: Vec<Vec<Option<u32>>>,
    /// The same for the counted model's best policy.
    #[serde(default)]
    pub counted_schedule: Vec<Vec<Option<u32>>>,
}

impl Conclusions {
    /// The counted model's best policy. It is the best guess, where the answer's own has the best guarantee.
    pub fn counted_policy(&self) -> Policy {
        if !self.counted_schedule.is_empty() {
            return Policy::of_schedule(&self.counted_schedule);
        }
        let states = (0..).zip(&self.states);
        Policy::deterministic(states.filter_map(|(state, it)| Some((state, it.counted_action?))))
    }

    /// These values, with the policy of an `other` answer that holds together with this one.
    #[must_use]
    pub fn with_policy_of(mut self, other: &Self) -> Self {
        for (own, other) in self.states.iter_mut().zip(&other.states) {
            (own.action, own.policy_bound) = (other.action, other.policy_bound);
            own.policy_loss = other.policy_loss;
        }
        (self.policy_bound, self.policy_loss) = (other.policy_bound, other.policy_loss);
        self.uncovered = other.uncovered;
        self.schedule.clone_from(&other.schedule);
        self
    }
}

/// What is proved of one state.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StateBounds {
    /// How many steps were taken there.
    pub samples: u64,
    /// The best guess at its value, which is `counted`. There is none if that rests much on what no step shows,
    /// on a single step, or on a choice between actions that may have been luck.
    pub estimate: Option<f64>,
    /// Its value in the counted model, or the nearest that its interval allows. What no step shows is worth as
    /// much there as a typical state.
    pub counted: f64,
    /// The counted model's best action there, if any was tried.
    pub counted_action: Option<u32>,
    /// Its true value.
    pub value: Interval,
    /// The most that any policy earns from there or, with costs, the least that it pays.
    pub best_bound: f64,
    /// The policy's action there, or its likeliest, if it has one.
    pub action: Option<u32>,
    /// The least that the policy earns from there or, with costs, the most that it pays.
    pub policy_bound: f64,
    /// The most by which the policy does worse than the best, from there.
    pub policy_loss: f64,
    /// Its weight in the start, as that was given or counted.
    pub start_share: f64,
    /// About how much of the start's interval is owed to what was never tried there, as a share.
    pub untried_share: f64,
}

/// What is proved of one pair.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PairBounds {
    /// The state.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// How many times it was tried.
    pub samples: u64,
    /// The best guess at its Q-value, if the data support one.
    pub estimate: Option<f64>,
    /// Its Q-value in the counted model, or the nearest that its interval allows.
    pub counted: f64,
    /// Its true Q-value.
    pub value: Interval,
    /// Whether no other action of its state can be better.
    pub proved_optimal: bool,
    /// About how much of the start's interval is owed to it, as a share.
    pub width_share: f64,
}

/// How wrong a table is, over the states in which an action was taken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableError {
    /// Some entry is off by at least this.
    pub at_least: f64,
    /// No entry is off by more than this.
    pub at_most: f64,
    /// The state and action of the entry that is surely the furthest off, if any surely is.
    pub worst: Option<(u32, u32)>,
    /// How many states of the table are left out, as no action was taken there.
    pub states_left_out: usize,
    /// How many pairs were tried but have no entry, so that nothing is said of them.
    pub pairs_missing: usize,
}
