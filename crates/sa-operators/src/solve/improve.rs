//! One pass over every pair: the greedy step of policy iteration, and the Bellman residual.

use std::hint::select_unpredictable;

use super::{
    blocks::{BLOCK, larger, map_blocks, pair_blocks},
    model::{Advantage, Model},
};

/// What a pass found. Each figure is the largest over the model.
#[derive(Clone, Copy, Default)]
pub(super) struct Residuals {
    /// The magnitude of a state's best advantage, as computed.
    pub computed: f64,
    /// No exact advantage is above this.
    pub above: f64,
    /// No exact advantage of the new policy is below minus this.
    pub below: f64,
    /// The slack of the new policy's advantages.
    pub policy_slack: f64,
    /// The slack of any advantage.
    pub slack: f64,
    /// The number of states that changed their pair, in all.
    pub switches: usize,
}

impl Residuals {
    fn merge(self, other: Self) -> Self {
        Self {
            computed: larger(self.computed, other.computed),
            above: larger(self.above, other.above),
            below: larger(self.below, other.below),
            policy_slack: larger(self.policy_slack, other.policy_slack),
            slack: larger(self.slack, other.slack),
            switches: self.switches + other.switches,
        }
    }
}

/// Computes every advantage, and moves each state to its best pair if that gains over `threshold`.
pub(super) fn improve(
    model: &Model,
    values: &[f64],
    threshold: f64,
    policy: &mut [u32],
    advantages: &mut [f64],
) -> Residuals {
    if values.iter().all(|&value| value == 0.0) {
        let reward =
            |pair, _| Advantage { value: model.reward[pair], slack: model.reward_slack(pair) };
        pass(model, values, reward, threshold, policy, advantages)
    } else {
        let advantage = |pair, here| model.advantage(pair, here, values);
        pass(model, values, advantage, threshold, policy, advantages)
    }
}

/// [`improve`], where `advantage(pair, here)` is a pair's advantage in a state worth `here`.
fn pass(
    model: &Model,
    values: &[f64],
    advantage: impl Fn(usize, f64) -> Advantage + Sync,
    threshold: f64,
    policy: &mut [u32],
    advantages: &mut [f64],
) -> Residuals {
    let blocks = policy.chunks_mut(BLOCK).zip(pair_blocks(&model.first_pair, advantages));
    let found = map_blocks(model.outcome_count(), blocks, |first, (policy, advantages)| {
        let offset = model.pairs(first).start;
        let (mut found, mut slacks) = (Residuals::default(), vec![]);
        for (state, choice) in (first..).zip(policy) {
            let (pairs, here) = (model.pairs(state), values[state]);
            if pairs.is_empty() {
                continue;
            }
            let (mut best, mut best_pair) = (f64::NEG_INFINITY, pairs.start);
            if slacks.len() < pairs.len() {
                slacks.resize(pairs.len(), 0.0);
            }
            for (pair, slack) in pairs.clone().zip(&mut slacks) {
                let advantage = advantage(pair, here);
                (advantages[pair - offset], *slack) = (advantage.value, advantage.slack);
                found.above = larger(found.above, advantage.value + advantage.slack);
                found.slack = larger(found.slack, advantage.slack);
                best_pair = select_unpredictable(advantage.value > best, pair, best_pair);
                best = larger(best, advantage.value);
            }
            let switches = best > advantages[*choice as usize - offset] + threshold;
            *choice = select_unpredictable(switches, best_pair as u32, *choice);
            let slack = slacks[*choice as usize - pairs.start];
            found.computed = larger(found.computed, best.abs());
            found.below = larger(found.below, slack - advantages[*choice as usize - offset]);
            found.policy_slack = larger(found.policy_slack, slack);
            found.switches += usize::from(switches);
        }
        found
    });
    found.into_iter().fold(Residuals::default(), Residuals::merge)
}
