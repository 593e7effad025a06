//! Sorting the counts by state and pair, and checking them against the declaration.

use rayon::prelude::*;
use sa_mdp::{Origin, Step};
use sa_theory::Moment;

use super::{Counted, Edge, Known, Pair};
use crate::{
    ActionSets, Counts, DEFAULT_STATES, Declaration, ExperienceError, Interval, LIGHT_ITEMS,
    counts::{NO_STATE, Rewards, is_state},
};

/// An outcome of the counts, and its place among them.
#[derive(Clone, Copy)]
struct Key {
    state: u32,
    action: u32,
    next: u32,
    outcome: u32,
}

impl Key {
    fn pair(&self) -> u64 {
        u64::from(self.state) << 32 | u64::from(self.action)
    }
}

impl Counted {
    /// Lays out at least so many `states`, and checks the counts against the declaration.
    pub fn new(
        counts: &Counts,
        declared: &Declaration,
        states: usize,
    ) -> Result<Self, ExperienceError> {
        let sign = declared.objective.sign();
        let returns = declared.working_returns()? * sign;
        let keys = sorted_keys(counts);
        let rewards = |key: &Key| &counts.outcomes[key.outcome as usize].rewards;

        let mut first_edge = Vec::new();
        let mut edge_of = vec![0; keys.len()];
        let states = states.max(counts.first_states().last().map_or(0, |it| it as usize + 1));
        let mut states = states.max(keys.last().map_or(0, |key| key.state as usize + 1));
        for (edge, key) in keys.iter().enumerate() {
            if edge == 0 || key.pair() != keys[edge - 1].pair() {
                first_edge.push(edge as u32);
            }
            edge_of[key.outcome as usize] = edge as u32;
            if is_state(key.next) {
                states = states.max(key.next as usize + 1);
            }
        }
        first_edge.push(keys.len() as u32);

        let mut edges: Vec<_> = (keys.par_iter().with_min_len(LIGHT_ITEMS))
            .map(|key| Edge::unshared(key.next, states as u32, rewards(key), sign))
            .collect();
        let range = |ends: &[u32]| ends[0] as usize..ends[1] as usize;
        let groups = first_edge.par_windows(2).with_min_len(LIGHT_ITEMS);
        let mut pairs = Vec::new();
        let mut is_allowed = Vec::new();
        let pair_of = |ends: &[u32]| {
            let (keys, edges) = (&keys[range(ends)], &edges[range(ends)]);
            let Key { state, action, .. } = keys[0];
            let mut pair = Pair {
                state,
                action,
                samples: edges.iter().map(|edge| edge.share).sum(),
                rewards: declared.reward_range(state, action) * sign,
                rounding: 0.0,
                bias: 0.0,
            };
            for (key, edge) in keys.iter().zip(edges) {
                if edge.seen.width() > 0.0 {
                    pair.rounding = pair.rounding.max(rewards(key).rounding());
                }
            }
            (pair, check(declared, keys, edges).is_ok())
        };
        groups
            .map(pair_of)
            .unzip_into_vecs(&mut pairs, &mut is_allowed);
        if let Some(pair) = is_allowed.iter().position(|&is_allowed| !is_allowed) {
            let range = range(&first_edge[pair..]);
            check(declared, &keys[range.clone()], &edges[range])?;
        }

        let mut first_pair = vec![0; states + 1];
        let mut seen = vec![false; states + 1];
        for (pair, ends) in pairs.iter_mut().zip(first_edge.windows(2)) {
            first_pair[pair.state as usize + 1] += 1;
            seen[pair.state as usize] = true;
            let mut overshoot: f64 = 0.0;
            for edge in &mut edges[range(ends)] {
                overshoot = overshoot.max(edge.confine(pair.rewards));
                edge.share /= pair.samples;
                seen[edge.next as usize] = true;
            }
            pair.rounding += overshoot;
        }
        for state in counts.first_states() {
            seen[state as usize] = true;
        }
        seen.truncate(states);
        let has_untried = untried_states(declared, &first_pair[1..])?;
        for state in 0..states {
            first_pair[state + 1] += first_pair[state];
        }

        let mut untried_rewards = Vec::new();
        for (&state, ranges) in declared.pair_rewards.range(..states as u32) {
            let tried = &pairs[range(&first_pair[state as usize..])];
            let is_untried = |action: &&u32| tried.iter().all(|pair| pair.action != **action);
            let own = |&action| (state as usize, declared.reward_range(state, action) * sign);
            untried_rewards.extend(ranges.keys().filter(is_untried).map(own));
        }

        let model = Self {
            untried_rewards,
            known: Known::new(counts, declared, returns, &seen)?,
            has_cut_offs: counts.cut_offs() > 0,
            pairs,
            edges,
            first_pair,
            first_edge,
            seen,
            has_untried,
            edge_of,
            scale: 1.0,
            unrolled: None,
        };
        Ok(model.scaled(1.0))
    }
}

/// By state, action and next state, with the cut-offs and then the end last.
fn sorted_keys(counts: &Counts) -> Vec<Key> {
    let outcomes = counts.outcomes.par_iter().with_min_len(LIGHT_ITEMS);
    let mut keys: Vec<_> = outcomes
        .enumerate()
        .map(|(place, outcome)| Key {
            state: outcome.state,
            action: outcome.action,
            next: outcome.next,
            outcome: place as u32,
        })
        .collect();
    let rank = |key: &Key| u128::from(key.pair()) << 32 | u128::from(key.next);
    if keys.len() < 2 * LIGHT_ITEMS {
        keys.sort_unstable_by_key(rank);
    } else {
        keys.par_sort_unstable_by_key(rank);
    }
    keys
}

/// Checks one pair's least and greatest reward, and whether it ended.
fn check(declared: &Declaration, keys: &[Key], edges: &[Edge]) -> Result<(), ExperienceError> {
    let last = keys[keys.len() - 1];
    let seen = Interval::hull_of(edges.iter().map(|edge| edge.seen));
    let seen = seen * declared.objective.sign();
    for reward in [seen.low, seen.high] {
        declared.check(&Step {
            state: last.state,
            action: last.action,
            reward,
            next: (last.next != NO_STATE).then_some(last.next),
            origin: Origin::Unknown,
        })?;
    }
    Ok(())
}

/// By state: whether it has more actions than the number `tried`.
fn untried_states(declared: &Declaration, tried: &[u32]) -> Result<Vec<bool>, ExperienceError> {
    let has_untried = |(state, &tried): (usize, &u32)| {
        let tried = tried as usize;
        let count = declared.action_count(state).unwrap_or(tried);
        if tried > count {
            return Err(ExperienceError::TooManyActions {
                state: state as u32,
                seen: tried,
                declared: count as u32,
            });
        }
        Ok(tried < count)
    };
    tried.iter().enumerate().map(has_untried).collect()
}

impl Edge {
    /// With its number of samples in place of its share.
    fn unshared(next: u32, end: u32, rewards: &Rewards, sign: f64) -> Self {
        Self {
            next: next.min(end),
            is_cut_off: next == Step::UNKNOWN_STATE,
            share: rewards.sums.count,
            mean: sign * rewards.seen.nearest(rewards.base + rewards.sums.mean()),
            variance: rewards.sums.variance() + 4.0 * rewards.rounding() * rewards.seen.width(),
            seen: rewards.seen * sign,
            base: sign * rewards.base,
        }
    }

    /// Moves rewards that were rounded out of their `range` to its ends, which cannot raise their variance.
    /// It returns the most by which any has moved.
    fn confine(&mut self, range: Interval) -> f64 {
        let Interval { low, high } = self.seen;
        self.seen = Interval::new(range.nearest(low), range.nearest(high));
        self.mean = self.seen.nearest(self.mean);
        (self.seen.low - low).max(high - self.seen.high).max(0.0)
    }
}

impl Known {
    /// `returns` are those of rewards to be maximised, and `seen` says which states came up.
    fn new(
        counts: &Counts,
        declared: &Declaration,
        returns: Interval,
        seen: &[bool],
    ) -> Result<Self, ExperienceError> {
        let most = declared.states.unwrap_or(DEFAULT_STATES);
        let seen = seen.iter().filter(|&&seen| seen).count();
        if seen > most {
            return Err(ExperienceError::TooManyStates {
                seen,
                declared: most,
            });
        }
        let unseen = if seen < most {
            returns
        } else {
            Interval::EMPTY
        };
        let mut outside = unseen;
        if declared.can_end() {
            outside = outside.hull(Interval::point(0.0));
        }
        let sign = declared.objective.sign();
        Ok(Self {
            discount: declared.working_discount(),
            sign,
            rewards: declared.rewards * sign,
            returns,
            can_end: declared.can_end(),
            moment: declared.moment.map(|moment| Moment {
                centre: sign * moment.centre,
                ..moment
            }),
            outside,
            unseen,
            cut_offs_may_end: declared.can_end() && counts.may_hide_ends(),
            independent_cutoffs: declared.independent_cutoffs,
            possible: most as f64 + f64::from(u8::from(declared.can_end())),
        })
    }
}

/// The counts and the declaration with each state's actions taken as one.
pub(crate) fn without_actions(counts: &Counts, declared: &Declaration) -> (Counts, Declaration) {
    let mut merged = Counts::new();
    merged.merge_renumbered(counts, |state| state, |_| 0);
    let mut declared = declared.clone();
    declared.actions = ActionSets::Each(1);
    declared.masks.clear();
    declared.pair_rewards.clear();
    (merged, declared)
}
