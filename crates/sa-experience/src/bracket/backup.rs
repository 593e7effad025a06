//! One sweep of the bracket: from a bound on the values to a bound on each pair.
//!
//! Everything here is an upper bound. For the lower side, rewards and values are negated.

use rayon::prelude::*;
use sa_theory::mean::{Atom, UpperMean, upper_mean};

use super::{Rule, Side};

/// With fewer edges, waking the threads costs more than it saves.
pub(super) const PARALLEL_EDGES: usize = 4_000;

/// The search aims beyond the bound by this share of a pair's own width, so that what it finds passes
/// the check by a margin.
const MARGIN: f64 = 1e-4;

/// The largest value that a next state can have, and the state that has it if that was seen.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    value: f64,
    state: u32,
}

/// A bound, and the slightly wider number at which the search aims.
#[derive(Clone, Copy, Default)]
pub(super) struct Backed {
    pub bound: f64,
    pub aim: f64,
    hint: Option<f64>,
}

/// Room for the atoms of one pair, each with the state whose value it moves with.
#[derive(Default)]
pub(super) struct Scratch {
    atoms: Vec<Atom>,
    follows: Vec<u32>,
}

impl Side<'_> {
    pub(super) fn peak(&self, values: &[f64]) -> Peak {
        let mut peak = Peak {
            value: self.outside,
            state: self.model.end() as u32,
        };
        for state in self.model.states() {
            if self.model.seen[state] && values[state] > peak.value {
                peak = Peak {
                    value: values[state],
                    state: state as u32,
                };
            }
        }
        peak
    }

    /// The largest target that a reward of at most `reward` allows.
    fn top(&self, reward: f64, peak: Peak) -> Peak {
        let value = reward + self.model.known.discount * peak.value;
        if self.levels.targets_are_returns && value >= self.range.high {
            Peak {
                value: self.range.high,
                state: self.model.end() as u32,
            }
        } else {
            Peak {
                value,
                state: peak.state,
            }
        }
    }

    /// The bound on an action that was never tried.
    pub(super) fn untried(&self, peak: Peak) -> Peak {
        self.top((self.model.known.rewards * self.reward_sign).high, peak)
    }

    pub(super) fn untried_bound(&self, peak: Peak) -> f64 {
        self.untried(peak).value.min(self.range.high)
    }

    fn pair_top(&self, pair: usize, peak: Peak) -> Peak {
        self.top(
            (self.model.pairs[pair].rewards * self.reward_sign).high,
            peak,
        )
    }

    fn tilted(
        &self,
        pair: usize,
        values: &[f64],
        top: Peak,
        hint: Option<f64>,
        scratch: &mut Scratch,
    ) -> UpperMean {
        scratch.atoms.clear();
        scratch.follows.clear();
        for edge in self.model.edges_of(pair) {
            let later = self.model.known.discount * values[edge.next as usize];
            let mean = self.reward_sign * edge.mean + later;
            let most = ((edge.seen * self.reward_sign).high + later).min(top.value);
            let variance = self.reward_sign.abs() * edge.variance;
            for atom in Atom::worst_pair(edge.share, mean, variance, most) {
                if atom.weight > 0.0 {
                    scratch.atoms.push(atom);
                    scratch.follows.push(if mean > top.value {
                        top.state
                    } else {
                        edge.next
                    });
                }
            }
        }
        upper_mean(&scratch.atoms, top.value, self.levels.distances[pair], hint)
    }

    /// Bounds the pairs that the rule can take, or all of them.
    pub(super) fn back_up(&self, values: &[f64], peak: Peak, all: bool, pairs: &mut [Backed]) {
        let one = |scratch: &mut Scratch, (pair, backed): (usize, &mut Backed)| {
            if !all && matches!(self.rule, Rule::Follow(policy) if policy.by_pair[pair] == 0.0) {
                return;
            }
            let found = self.tilted(
                pair,
                values,
                self.pair_top(pair, peak),
                backed.hint,
                scratch,
            );
            let bound = found.bound
                + self.reward_sign.abs() * self.model.pairs[pair].slack()
                + self.rounding;
            *backed = Backed {
                bound,
                aim: bound + MARGIN * (found.bound - found.mean).max(0.0) + self.least_margin,
                hint: (found.hint > 0.0).then_some(found.hint),
            };
        };
        if self.model.edges.len() < PARALLEL_EDGES {
            let mut scratch = Scratch::default();
            for item in pairs.iter_mut().enumerate() {
                one(&mut scratch, item);
            }
        } else {
            let items = pairs.par_iter_mut().enumerate().with_min_len(64);
            items.for_each_init(Scratch::default, one);
        }
    }

    /// A state's bound from those of its pairs. `take` is told each pair that it rests on, or `None`
    /// for an untried action, with the weight.
    pub(super) fn combine(
        &self,
        state: usize,
        peak: Peak,
        pairs: &[Backed],
        mut take: impl FnMut(Option<usize>, f64),
    ) -> Backed {
        let bound = self.untried(peak).value + self.rounding;
        let untried = Backed {
            bound,
            aim: bound + self.least_margin,
            hint: None,
        };
        let mut total = Backed::default();
        let mut add = |pair: Option<usize>, weight: f64| {
            let part = pair.map_or(untried, |pair| pairs[pair]);
            total.bound += weight * part.bound;
            total.aim += weight * part.aim;
            take(pair, weight);
        };
        let own = self.model.pairs_of(state);
        let by_bound = |a: &usize, b: &usize| pairs[*a].bound.total_cmp(&pairs[*b].bound);
        match self.rule {
            Rule::Follow(policy) => {
                for (pair, share) in policy.taken(self.model, state) {
                    add(Some(pair), share);
                }
                if policy.untried[state] > 0.0 {
                    add(None, policy.untried[state]);
                }
            }
            Rule::Best if self.sign < 0.0 => add(own.min_by(by_bound), 1.0),
            Rule::Best if self.model.has_untried[state] => add(None, 1.0),
            Rule::Best => add(own.max_by(by_bound), 1.0),
        }
        let bonus = self.bonus.map_or(0.0, |bonus| bonus[state]);
        total.bound += bonus;
        total.aim += bonus;
        total
    }

    /// Adds the moves of the distribution that attains a pair's bound, which are the bound's slopes.
    pub(super) fn add_moves(
        &self,
        (pair, weight): (Option<usize>, f64),
        (values, peak): (&[f64], Peak),
        pairs: &[Backed],
        scratch: &mut Scratch,
        moves: &mut Vec<(u32, f64)>,
    ) {
        let Some(pair) = pair else {
            return moves.push((self.untried(peak).state, weight));
        };
        let top = self.pair_top(pair, peak);
        let found = self.tilted(pair, values, top, pairs[pair].hint, scratch);
        let total: f64 = scratch
            .atoms
            .iter()
            .map(|&atom| found.probability(atom))
            .sum();
        // Mass goes to the top only if the search for `ν` stopped there.
        let kept = if found.is_at(top.value) {
            total.min(1.0)
        } else {
            1.0
        };
        for (&atom, &next) in scratch.atoms.iter().zip(&scratch.follows) {
            moves.push((next, weight * kept * found.probability(atom) / total));
        }
        moves.push((top.state, weight * (1.0 - kept)));
    }
}
