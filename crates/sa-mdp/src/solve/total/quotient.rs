//! Merging each loop without rewards into one state, which may also stop.
//!
//! Within such a loop a policy moves anywhere for nothing, or stays for ever and earns 0. So all
//! its states have one value: the best of 0 and of their other pairs.

use super::Sign;
use crate::solve::{
    bound::Optimum,
    decisions::{Decisions, NONE},
    end_components::EndComponents,
    solution::OwnErrors,
};

/// A model in which the first state of each loop without rewards leads it, and has all its pairs.
pub(in crate::solve) struct Quotient {
    pub model: Decisions<'static>,
    loops: EndComponents,
    /// By state.
    leaders: Vec<u32>,
    /// By pair of `model`: its state, and its index in the whole model or [`NONE`] if it stops.
    pairs: Vec<(u32, u32)>,
}

impl Quotient {
    pub(super) fn new(whole: &Decisions, signs: &[Sign]) -> Self {
        let loops = EndComponents::among(whole, |pair| signs[pair] == Sign::Zero);
        Self::merging(whole, loops)
    }

    /// Merges any end components, and drops the pairs inside them.
    pub fn merging(whole: &Decisions, loops: EndComponents) -> Self {
        let mut firsts = vec![None; loops.count];
        let leader = |state: usize| match firsts.get_mut(loops.of_state[state] as usize) {
            Some(first) => *first.get_or_insert(state as u32),
            None => state as u32,
        };
        let leaders: Vec<_> = whole.states().map(leader).collect();
        let kept = whole.all_pairs().filter(|&(_, pair)| !loops.inside[pair]);
        let mut pairs: Vec<_> = kept
            .map(|(state, pair)| (leaders[state], pair as u32))
            .collect();
        pairs.extend(firsts.into_iter().flatten().map(|leader| (leader, NONE)));
        pairs.sort();
        Self {
            model: whole.rearranged(&pairs, |state| leaders[state]),
            loops,
            leaders,
            pairs,
        }
    }

    /// The state that stands for `state`.
    pub fn leader(&self, state: usize) -> usize {
        self.leaders[state] as usize
    }

    /// Rewards by pair of this model: `by_loop` for stopping in a loop, and otherwise nothing.
    pub fn paying_to_stop(&self, by_loop: &[f64]) -> Vec<f64> {
        let reward = |&(state, pair): &(u32, u32)| match pair {
            NONE => by_loop[self.loops.of_state[state as usize] as usize],
            _ => 0.0,
        };
        self.pairs.iter().map(reward).collect()
    }

    /// The signs of the whole model's pairs, by pair of this one.
    pub(super) fn signs(&self, signs: &[Sign]) -> Vec<Sign> {
        let sign = |pair: u32| signs.get(pair as usize).map_or(Sign::Zero, |&sign| sign);
        self.pairs.iter().map(|&(_, pair)| sign(pair)).collect()
    }

    /// Turns a solution of this model into one of the whole.
    pub fn expand(&self, whole: &Decisions, merged: &Optimum) -> Optimum {
        let mut values = vec![f64::NEG_INFINITY; whole.end()];
        let mut q_values = vec![0.0; whole.pair_count()];
        for (&(state, pair), &q_value) in self.pairs.iter().zip(&merged.q_values) {
            let value = &mut values[state as usize];
            *value = value.max(if pair == NONE { 0.0 } else { q_value });
            if pair != NONE {
                q_values[pair as usize] = q_value;
            }
        }
        let mut policy = vec![NONE; whole.end()];
        let mut exits = vec![];
        for state in whole.states() {
            let choice = self.pairs.get(merged.policy[self.leader(state)] as usize);
            for pair in whole
                .pairs(state)
                .rev()
                .filter(|&pair| self.loops.inside[pair])
            {
                q_values[pair] = values[self.leader(state)];
                policy[state] = pair as u32;
            }
            if let Some(&(_, pair)) = choice.filter(|c| whole.pairs(state).contains(&(c.1 as _))) {
                policy[state] = pair;
                exits.push(state);
            }
        }
        if self.loops.count > 0 {
            // Every pair inside a loop ties with its exit, but only some get there.
            let inside = |pair: usize| self.loops.inside[pair];
            let distances = whole
                .predecessors()
                .distances(exits, |_, pair| inside(pair));
            distances.steer(whole, inside, &mut policy);
        }
        Optimum {
            q_values,
            policy,
            error_bound: merged.error_bound,
            own_errors: merged
                .own_errors
                .as_ref()
                .map(|errors| self.expand_errors(whole, errors)),
        }
    }

    /// The states of a loop, and the pairs inside it, have the value and the error of its leader.
    fn expand_errors(&self, whole: &Decisions, merged: &OwnErrors) -> OwnErrors {
        let by_state: Vec<_> = whole
            .states()
            .map(|state| merged.by_state[self.leader(state)])
            .collect();
        let mut by_pair: Vec<_> = whole
            .all_pairs()
            .map(|(state, _)| by_state[state])
            .collect();
        for (&(_, pair), &error) in self.pairs.iter().zip(&merged.by_pair) {
            if pair != NONE {
                by_pair[pair as usize] = error;
            }
        }
        OwnErrors { by_state, by_pair }
    }
}
