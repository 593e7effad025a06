//! How `δ` is shared between the claims. The parts depend on the question, and never on the outcomes.

use super::Question;
use crate::{
    ActionSets, Declaration,
    counted::Counted,
    levels::{Levels, divisor},
};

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
    /// Every pair's mean at a fixed policy's values, and their pooled sum.
    pub policy: f64,
    pub policy_pool: f64,
    /// What an event's probability is divided by, to give each pair's share.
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
    /// The best values are fixed before the data only if the actions were declared, and there are
    /// pools only if the order is known. A claim that cannot be made leaves its part to the others.
    pub fn new(
        question: &Question,
        focus: Focus,
        declared: &Declaration,
        model: &Counted,
        is_ordered: bool,
    ) -> Self {
        // A simulator tries every pair from its first round on. It may give up its order on the way, which
        // must not change the parts.
        let is_simulator = matches!(focus, Focus::Values | Focus::Gain);
        let can_pool = (is_ordered || is_simulator) && declared.moment.is_none();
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
                uniform: 2.3,
                ..none
            },
            Focus::Fixed => Self {
                best: 0.02,
                uniform: 0.02,
                policy: 0.5,
                policy_pool: 9.46,
                ..none
            },
        };
        if declared.actions == ActionSets::Tried {
            (parts.best, parts.best_pool) = (0.0, 0.0);
        }
        if !can_pool {
            (parts.best_pool, parts.state_pools) = (0.0, 0.0);
            (parts.frozen_pools, parts.policy_pool) = (0.0, 0.0);
        }
        let Self {
            best,
            best_pool,
            state_pools,
            uniform,
            frozen_pools,
            policy,
            policy_pool,
            ..
        } = parts;
        let unit = question.delta.get()
            / (best + best_pool + state_pools + uniform + frozen_pools + policy + policy_pool);
        Self {
            best: unit * best,
            best_pool: unit * best_pool,
            state_pools: unit * state_pools,
            uniform: unit * uniform,
            frozen_pools: unit * frozen_pools,
            policy: unit * policy,
            policy_pool: unit * policy_pool,
            divisor: if is_simulator {
                model.pairs.len() as f64
            } else {
                divisor(declared.pair_count(), model.pairs.len())
            },
        }
    }

    /// The event on the best values, where the actions were declared.
    pub fn best_levels(&self, model: &Counted) -> Levels {
        Levels::fixed(model, |_| self.best / self.divisor)
    }
}
