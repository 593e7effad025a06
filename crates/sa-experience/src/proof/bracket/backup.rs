//! From a bound on the values to a bound on each pair, and from those to one on each state.
//!
//! Everything here is an upper bound. For the lower side, rewards and values are negated.

use std::ops::Range;

use sa_theory::mean::{Atom, MeanBatch, UpperMean};

use super::{Rule, Side};
use crate::proof::counted::Edge;

/// The search aims beyond the bound by this share of a pair's own width, so that what it finds passes
/// the check by a margin.
const MARGIN: f64 = 1e-4;

/// The largest value that a next state can have, and the state that has it if that was seen.
#[derive(Clone, Copy)]
pub(crate) struct Peak {
    pub value: f64,
    pub state: u32,
}

/// The values from which pairs are bounded.
#[derive(Clone, Copy)]
pub(crate) struct Later<'a> {
    pub values: &'a [f64],
    pub peak: Peak,
    /// The same without the end.
    pub best_state: Peak,
}

impl Later<'_> {
    /// The value that follows an edge, which is `hidden` if it was cut off.
    #[inline]
    pub fn after(self, edge: &Edge, hidden: f64) -> f64 {
        let shown = self.values[edge.next as usize];
        if edge.is_cut_off { hidden } else { shown }
    }
}

/// The bounds on some consecutive pairs, with all their allowances.
pub(crate) struct Backups {
    first: usize,
    pub found: Vec<UpperMean>,
}

impl Backups {
    pub fn new(pairs: Range<usize>) -> Self {
        Self {
            first: pairs.start,
            found: vec![UpperMean::default(); pairs.len()],
        }
    }

    #[inline]
    pub fn of(&self, pair: usize) -> &UpperMean {
        &self.found[pair - self.first]
    }
}

/// A bound, and the slightly wider number at which the search aims.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backed {
    pub bound: f64,
    pub aim: f64,
}

impl Side<'_> {
    /// `sup V` of the setting, and `m` of claim B4.
    pub fn later<'a>(&self, values: &'a [f64]) -> Later<'a> {
        self.later_among(values, self.model.states())
    }

    /// The same where only some `states` can come next.
    pub(super) fn later_among<'a>(&self, values: &'a [f64], states: Range<usize>) -> Later<'a> {
        let beyond = |value| Peak {
            value,
            state: self.model.end() as u32,
        };
        let mut best_state = beyond(self.unseen);
        for state in states {
            if values[state] > best_state.value && self.model.seen[state] {
                best_state = Peak {
                    value: values[state],
                    state: state as u32,
                };
            }
        }
        let peak = if best_state.value > self.outside {
            best_state
        } else {
            beyond(self.outside)
        };
        Later {
            values,
            peak,
            best_state,
        }
    }

    /// The top `B` of claims B1 and B2. The largest target that a reward of at most `reward` allows.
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

    /// `u = B`. The bound on an action that was never tried.
    pub fn untried(&self, peak: Peak) -> Peak {
        self.top((self.model.known.rewards * self.reward_sign).high, peak)
    }

    pub fn untried_bound(&self, later: Later) -> f64 {
        self.untried(later.peak).value.min(self.range.high) + self.rounding
    }

    pub fn pair_top(&self, pair: usize, peak: Peak) -> Peak {
        self.top(
            (self.model.pairs[pair].rewards * self.reward_sign).high,
            peak,
        )
    }

    /// An edge's mean target, given the value that follows it.
    #[inline]
    pub fn target(&self, edge: &Edge, next: f64) -> f64 {
        self.reward_sign * edge.mean + self.model.known.discount * next
    }

    /// Claim B6. Gives `take` the one or two points that stand for an edge's targets.
    #[inline]
    pub fn atoms(&self, edge: &Edge, next: f64, top: f64, mut take: impl FnMut(Atom)) {
        let mean = self.target(edge, next);
        if edge.variance == 0.0 || self.reward_sign == 0.0 {
            return take(Atom {
                value: if mean < top { mean } else { top },
                weight: edge.share,
            });
        }
        let most = (edge.seen * self.reward_sign).high + self.model.known.discount * next;
        for atom in Atom::worst_pair(edge.share, mean, edge.variance, most.min(top)) {
            take(atom);
        }
    }

    /// Claims B1 and B2, `u(y)`. Bounds the pairs that are `wanted`. Each search begins where that pair's last one
    /// ended.
    pub fn back_up(
        &self,
        later: Later,
        wanted: impl Fn(usize) -> bool,
        bounds: &mut Backups,
        batch: &mut MeanBatch,
    ) {
        let pairs = bounds.first..bounds.first + bounds.found.len();
        let chosen: Vec<_> = pairs.filter(|&pair| wanted(pair)).collect();
        for group in chosen.chunks(MeanBatch::CAPACITY) {
            for &pair in group {
                let top = self.pair_top(pair, later.peak).value;
                let hint = Some(bounds.of(pair).hint);
                let mut atoms = batch.push(top, self.levels.distances[pair], hint);
                let hidden = self.after_cut_off(pair, later, |_, _| ());
                for edge in self.model.edges_of(pair) {
                    self.atoms(edge, later.after(edge, hidden), top, |atom| {
                        atoms.push(atom)
                    });
                }
            }
            for (&pair, found) in group.iter().zip(batch.bound()) {
                let slack = self.reward_sign.abs() * self.model.pairs[pair].slack() + self.rounding;
                let widened = &mut bounds.found[pair - bounds.first];
                *widened = *found;
                widened.bound += slack;
                widened.mean += slack;
            }
        }
    }

    /// Whether the rule can take a pair.
    #[inline]
    pub fn can_take(&self, pair: usize) -> bool {
        match self.rule {
            Rule::Best => true,
            Rule::Follow(policy) => policy.by_pair[pair] != 0.0,
        }
    }

    /// The bound on a pair, or on an untried action.
    #[inline]
    pub fn backed(&self, pair: Option<usize>, later: Later, bounds: &Backups) -> Backed {
        let (bound, width) = match pair.map(|pair| bounds.of(pair)) {
            Some(found) => (found.bound, (found.bound - found.mean).max(0.0)),
            None => (self.untried(later.peak).value + self.rounding, 0.0),
        };
        Backed {
            bound,
            aim: bound + MARGIN * width + self.least_margin,
        }
    }

    /// The pair that gives a state's best value, or `None` if an untried action does.
    #[inline]
    pub fn leader(&self, state: usize, bounds: &Backups) -> Option<usize> {
        if self.sign > 0.0 && self.model.has_untried[state] {
            return None;
        }
        let score = |pair: usize| self.sign * bounds.of(pair).bound;
        let better =
            |best, pair| std::hint::select_unpredictable(score(pair) > score(best), pair, best);
        self.model.pairs_of(state).reduce(better)
    }

    /// `F(y)(s)` of claim B7. A state's bound from those of its pairs. `take` is told each pair that it rests on, or
    /// `None` for an untried action, with the weight.
    #[inline]
    pub fn combine(
        &self,
        state: usize,
        later: Later,
        bounds: &Backups,
        mut take: impl FnMut(Option<usize>, f64),
    ) -> Backed {
        let mut total = Backed::default();
        let mut add = |pair: Option<usize>, weight: f64| {
            let part = self.backed(pair, later, bounds);
            total.bound += weight * part.bound;
            total.aim += weight * part.aim;
            take(pair, weight);
        };
        match self.rule {
            Rule::Follow(policy) => {
                for (pair, share) in policy.taken(self.model, state) {
                    add(Some(pair), share);
                }
                if policy.untried[state] > 0.0 {
                    add(None, policy.untried[state]);
                }
            }
            Rule::Best => add(self.leader(state, bounds), 1.0),
        }
        let bonus = self.bonus.map_or(0.0, |bonus| bonus[state]);
        total.bound += bonus;
        total.aim += bonus;
        total
    }
}
