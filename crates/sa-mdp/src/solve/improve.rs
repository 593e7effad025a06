//! One pass over every pair: the greedy step of policy iteration, and the Bellman residual.

use std::hint::select_unpredictable;

use super::{
    afterstates::Lookahead,
    blocks::{BLOCK, larger, map_blocks, pair_blocks},
    decisions::{Advantage, Decisions},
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
    model: &Decisions,
    values: &[f64],
    threshold: f64,
    policy: &mut [u32],
    advantages: &mut [f64],
) -> Residuals {
    let improve_block = if values.iter().all(|&value| value == 0.0) {
        improve_block::<true>
    } else {
        improve_block::<false>
    };
    let ahead = Lookahead::new(model, values);
    let blocks = policy
        .chunks_mut(BLOCK)
        .zip(pair_blocks(&model.first_pair, advantages));
    let found = map_blocks(ahead.work(), blocks, |first, (policy, advantages)| {
        improve_block(model, &ahead, threshold, first, policy, advantages)
    });
    found
        .into_iter()
        .fold(Residuals::default(), Residuals::merge)
}

/// [`improve`] for the block that starts at `first`. If the values are all 0, no outcome is read.
#[inline(never)]
fn improve_block<const ALL_ZERO: bool>(
    model: &Decisions,
    ahead: &Lookahead,
    threshold: f64,
    first: usize,
    policy: &mut [u32],
    advantages: &mut [f64],
) -> Residuals {
    let offset = model.pairs(first).start;
    let mut found = Residuals::default();
    let mut slacks = Vec::new();
    for (state, choice) in (first..).zip(policy) {
        let pairs = model.pairs(state);
        if pairs.is_empty() {
            continue;
        }
        let advantages = &mut advantages[pairs.start - offset..pairs.end - offset];
        let (mut best, mut best_action) = (f64::NEG_INFINITY, 0);
        if slacks.len() < pairs.len() {
            slacks.resize(pairs.len(), 0.0);
        }
        let action = *choice as usize - pairs.start;
        for (index, (value, slack)) in advantages.iter_mut().zip(&mut slacks).enumerate() {
            let pair = pairs.start + index;
            let advantage = if ALL_ZERO {
                Advantage {
                    value: model.reward[pair],
                    slack: model.reward_slack(pair),
                }
            } else {
                ahead.advantage(state, pair)
            };
            (*value, *slack) = (advantage.value, advantage.slack);
            found.above = larger(found.above, advantage.value + advantage.slack);
            found.slack = larger(found.slack, advantage.slack);
            best_action = select_unpredictable(advantage.value > best, index, best_action);
            best = larger(best, advantage.value);
        }
        let switches = best > advantages[action] + threshold;
        let action = select_unpredictable(switches, best_action, action);
        *choice = (pairs.start + action) as u32;
        let chosen_slack = slacks[action];
        found.computed = larger(found.computed, best.abs());
        found.below = larger(found.below, chosen_slack - advantages[action]);
        found.policy_slack = larger(found.policy_slack, chosen_slack);
        found.switches += usize::from(switches);
    }
    found
}
