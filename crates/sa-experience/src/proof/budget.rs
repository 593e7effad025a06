//! How `δ` is shared between the claims. The parts depend on the question, and never on the outcomes.

use super::{
    counted::Counted,
    episodes::scoring::Scoring,
    levels::{Levels, divisor},
    start::may_be_drawn,
};
use crate::{ActionSets, Declaration, Question};

/// Where the start is not given, it has this share of each event on the pairs.
const START: f64 = 0.1;

/// Where states may have masks, this share of the parts on the best values is for those without the masks.
const WITHOUT_MASKS: f64 = 0.1;

/// The probability with which each event may fail. Together they come to `δ`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    /// Every pair's mean at the best values, and their pooled sum.
    pub best: f64,
    pub best_pool: f64,
    /// A pooled sum for each single state's best value.
    pub state_pools: f64,
    /// Every pair's mean at all values at once, both sides together.
    pub uniform: f64,
    /// The pooled sums of all frozen policies.
    pub frozen_pools: f64,
    /// The replays of all frozen policies.
    pub frozen_replays: f64,
    /// Every pair's mean at a fixed policy's values, and their pooled sum.
    pub policy: f64,
    pub policy_pool: f64,
    /// The start's share of `best`, `uniform` and `policy`.
    pub start: f64,
    /// What the rest of an event's probability is divided by, to give each pair's share.
    pub divisor: f64,
}

/// Which bounds matter most.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Focus {
    /// The best values, and the safest policy.
    Safest,
    /// The best values alone.
    Values,
    /// The best gain, and the floor under the safest policy's, from a simulator.
    Gain,
    /// A policy that may depend on the data.
    Learnt,
    /// A policy that was fixed before it.
    Fixed,
}

impl Budget {
    /// Claim B14. The best values are fixed before the data only if the actions were declared, and there are pools
    /// only if the rewards have a range. A claim that the declaration rules out leaves its part to the others.
    /// Whether the order is known can depend on the outcomes, so the pools keep their parts without it.
    pub fn new(question: &Question, focus: Focus, declared: &Declaration, model: &Counted) -> Self {
        // A simulator tries every pair from its first round on.
        let is_simulator = matches!(focus, Focus::Values | Focus::Gain);
        let tried = model.one_step().pairs.len();
        let none = Self::default();
        let mut parts = match focus {
            Focus::Safest | Focus::Gain => Self {
                best: 7.5,
                best_pool: 0.7,
                uniform: 0.9,
                frozen_pools: 0.9,
                ..none
            },
            Focus::Values => Self {
                best: 7.0,
                best_pool: 1.0,
                state_pools: 1.8,
                uniform: 0.2,
                ..none
            },
            Focus::Learnt => Self {
                best: 7.0,
                best_pool: 0.7,
                uniform: 1.8,
                frozen_pools: 0.5,
                ..none
            },
            Focus::Fixed => Self {
                best: 0.02,
                uniform: 0.02,
                policy: 2.5,
                policy_pool: 7.46,
                ..none
            },
        };
        if focus == Focus::Safest && Scoring::new(declared).is_some() {
            parts.frozen_replays = 1.0;
        }
        if declared.actions == ActionSets::Tried {
            (parts.best, parts.best_pool) = (0.0, 0.0);
        }
        if declared.moment.is_some() {
            (parts.best_pool, parts.state_pools) = (0.0, 0.0);
            (parts.frozen_pools, parts.policy_pool) = (0.0, 0.0);
        }
        let Self {
            best,
            best_pool,
            state_pools,
            uniform,
            frozen_pools,
            frozen_replays,
            policy,
            policy_pool,
            ..
        } = parts;
        let frozen = frozen_pools + frozen_replays;
        let unit = question.delta.get()
            / (best + best_pool + state_pools + uniform + frozen + policy + policy_pool);
        let of_best = match declared.actions {
            _ if declared.masks_lapsed => WITHOUT_MASKS,
            ActionSets::Each(2..) if !is_simulator => 1.0 - WITHOUT_MASKS,
            _ => 1.0,
        };
        Self {
            best: unit * of_best * best,
            best_pool: unit * of_best * best_pool,
            start: if may_be_drawn(question, declared) {
                START
            } else {
                0.0
            },
            state_pools: unit * state_pools,
            uniform: unit * uniform,
            frozen_pools: unit * frozen_pools,
            frozen_replays: unit * frozen_replays,
            policy: unit * policy,
            policy_pool: unit * policy_pool,
            divisor: if is_simulator {
                tried as f64
            } else {
                divisor(declared.pair_count(), tried)
            },
        }
    }

    /// Claim B9. What the start leaves of an event's probability.
    pub fn of_pairs(&self, event: f64) -> f64 {
        event * (1.0 - self.start)
    }

    /// Claim B1. The event on the best values, where the actions were declared.
    pub fn best_levels(&self, model: &Counted) -> Levels {
        Levels::fixed(model, |_| self.of_pairs(self.best) / self.divisor)
    }
}

/// The events of [`pooled_difference`](crate::pooled_difference).
pub(crate) struct DifferenceBudget {
    /// Every pair's mean at the baseline's values, the same at the difference, and the start's. Each event is paid
    /// twice, as a floor and a ceiling complete the policies in opposite ways.
    pub baseline: f64,
    pub difference: f64,
    pub start: f64,
    /// The joint sum, both sides together.
    pub pool: f64,
}

impl DifferenceBudget {
    /// Claim P18.
    pub fn new(question: &Question, declared: &Declaration) -> Self {
        let event = question.delta.get() / 16.0;
        let start = if may_be_drawn(question, declared) {
            START * event
        } else {
            0.0
        };
        Self {
            baseline: event,
            difference: event - start,
            start,
            pool: 12.0 * event,
        }
    }
}
