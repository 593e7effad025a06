//! Where a policy can stay for ever, and from where it can be sure to arrive.

use super::decisions::{Decisions, NONE};
use crate::graph::{Predecessors, strong_components};

/// The maximal end components: the largest sets of states that a policy can keep visiting, all of
/// them and no others, for ever.
pub(super) struct EndComponents {
    /// The component of each state, or [`NONE`].
    pub of_state: Vec<u32>,
    /// By pair: whether it belongs to its state's component, which it then cannot leave.
    pub inside: Vec<bool>,
    pub count: usize,
}

impl EndComponents {
    /// The components formed by the pairs that `usable` accepts.
    pub fn among(model: &Decisions, usable: impl Fn(usize) -> bool) -> Self {
        let stays = |pair| usable(pair) && model.successors(pair).all(|next| next != model.end());
        let inside: Vec<_> = (0..model.pair_count()).map(stays).collect();
        let mut of_state = vec![NONE; model.end()];
        if !inside.contains(&true) {
            return Self {
                of_state,
                inside,
                count: 0,
            };
        }
        let predecessors = model.predecessors();
        let mut live = LivePairs::new(model, &predecessors, inside);
        loop {
            // A pair that may enter a state with no way on cannot be on a cycle.
            live.propagate(|_| false);
            let (component, components) = strong_components(model.end(), |state| {
                let pairs = model.pairs(state).filter(|&pair| live.pairs[pair]);
                pairs.flat_map(|pair| model.successors(pair))
            });
            let mut settled = true;
            for (state, pair) in model.all_pairs() {
                let leaves = |next: usize| component[next] != component[state];
                if live.pairs[pair] && model.successors(pair).any(leaves) {
                    live.remove(state, pair);
                    settled = false;
                }
            }
            if settled {
                let mut number = vec![NONE; components];
                let mut count = 0;
                for (state, _) in model.all_pairs().filter(|&(_, pair)| live.pairs[pair]) {
                    let number = &mut number[component[state] as usize];
                    if *number == NONE {
                        *number = count as u32;
                        count += 1;
                    }
                    of_state[state] = *number;
                }
                return Self {
                    of_state,
                    inside: live.pairs,
                    count,
                };
            }
        }
    }
}

/// By state, and for the end: whether some policy reaches a target with probability 1.
pub(super) fn surely_reaching(
    model: &Decisions,
    predecessors: &Predecessors,
    is_target: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let mut live = LivePairs::new(model, predecessors, vec![true; model.pair_count()]);
    loop {
        let targets = (0..=model.end()).filter(|&state| is_target(state));
        let distances = predecessors.distances(targets, |_, pair| live.pairs[pair]);
        for (state, pair) in model
            .all_pairs()
            .filter(|&(state, _)| !distances.reaches(state))
        {
            live.remove(state, pair);
        }
        if !live.propagate(&is_target) {
            return (0..=model.end())
                .map(|state| distances.reaches(state))
                .collect();
        }
    }
}

/// A shrinking set of pairs, which notices the states that can no longer move.
struct LivePairs<'a> {
    model: &'a Decisions<'a>,
    predecessors: &'a Predecessors,
    pairs: Vec<bool>,
    /// By state: how many of its live pairs may lead elsewhere.
    moves: Vec<u32>,
    /// States without moves that live pairs may still enter.
    stuck: Vec<usize>,
}

impl<'a> LivePairs<'a> {
    fn new(model: &'a Decisions, predecessors: &'a Predecessors, pairs: Vec<bool>) -> Self {
        let count = |state| {
            model
                .pairs(state)
                .filter(|&pair| pairs[pair] && moves(model, state, pair))
                .count()
        };
        let moves: Vec<_> = model.states().map(|state| count(state) as u32).collect();
        let stuck = model.states().filter(|&state| moves[state] == 0).collect();
        Self {
            model,
            predecessors,
            pairs,
            moves,
            stuck,
        }
    }

    /// Removes a pair, and says whether it was live.
    fn remove(&mut self, state: usize, pair: usize) -> bool {
        let was_live = std::mem::take(&mut self.pairs[pair]);
        if was_live && moves(self.model, state, pair) {
            self.moves[state] -= 1;
            if self.moves[state] == 0 {
                self.stuck.push(state);
            }
        }
        was_live
    }

    /// Removes every pair that may enter a stuck state that is not spared, until none is left, and
    /// says whether there were any.
    fn propagate(&mut self, spared: impl Fn(usize) -> bool) -> bool {
        let mut removed = false;
        while let Some(stuck) = self.stuck.pop() {
            if !spared(stuck) {
                for (state, pair) in self.predecessors.of(stuck) {
                    removed |= self.remove(state, pair);
                }
            }
        }
        removed
    }
}

fn moves(model: &Decisions, state: usize, pair: usize) -> bool {
    model.successors(pair).any(|next| next != state)
}
