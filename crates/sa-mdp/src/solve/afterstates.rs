//! Pairs that share one distribution of next states: an *afterstate*, or post-decision state.
//!
//! In queues and inventories an action takes effect first, and chance acts on the result. Many pairs then have the
//! same long row, which need be read only once.

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    blocks::{BLOCK, Row, map_blocks, sum_long_row},
    decisions::{Advantage, Decisions, Rise},
};

/// Rows are compared only if they have this many outcomes on average. A look-up costs about as much as reading them.
const LONG_ROW: usize = 32;

/// Afterstates are used only if they leave at most one outcome in so many.
const LEAST_SAVING: usize = 4;

/// The distinct rows of a model, numbered as they are first met.
pub(super) struct Afterstates {
    of_pair: Vec<u32>,
    /// By afterstate: the first pair that has it, and its likeliest next state.
    rows: Vec<(usize, usize)>,
    outcomes: usize,
}

impl Afterstates {
    /// `None` if they would save too little.
    pub fn find(model: &Decisions) -> Option<Self> {
        if model.outcome_count() < LONG_ROW * model.pair_count().max(1) {
            return None;
        }
        let mut of_pair = Vec::with_capacity(model.pair_count());
        let mut rows: Vec<(usize, usize)> = Vec::new();
        let mut outcomes = 0;
        let mut by_sample = HashMap::default();
        for pair in 0..model.pair_count() {
            let row = model.row(pair);
            let known = by_sample.entry(sample(row)).or_insert(rows.len());
            if !(rows.get(*known)).is_some_and(|&(first, _)| are_equal(model.row(first), row)) {
                let likeliest = row.1.iter().position_max_by(|a, b| a.total_cmp(b))?;
                *known = rows.len();
                rows.push((pair, row.0[likeliest] as usize));
                outcomes += row.0.len();
                if LEAST_SAVING * outcomes > model.outcome_count() {
                    return None;
                }
            }
            of_pair.push(*known as u32);
        }
        Some(Self {
            of_pair,
            rows,
            outcomes,
        })
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn of(&self, pair: usize) -> usize {
        self.of_pair[pair] as usize
    }

    /// The first pair that has an afterstate.
    pub fn first_pair(&self, afterstate: usize) -> usize {
        self.rows[afterstate].0
    }
}

/// A few entries of a row. If two rows differ only elsewhere, some sharing is missed.
fn sample((next, probability): Row) -> (usize, [u64; 3]) {
    let entry = |at: usize| probability[at].to_bits() ^ u64::from(next[at]);
    (next.len(), [0, next.len() / 2, next.len() - 1].map(entry))
}

fn are_equal(a: Row, b: Row) -> bool {
    // With no early exit, this is vectorised.
    let differing = |bits, (a, b): (&f64, &f64)| bits | (a.to_bits() ^ b.to_bits());
    a.0 == b.0 && a.1.iter().zip(b.1).fold(0, differing) == 0
}

/// Some values, ready for the advantages of many pairs. The row of each afterstate is summed once.
pub(super) struct Lookahead<'a> {
    model: &'a Decisions<'a>,
    values: &'a [f64],
    /// By afterstate: the value of its likeliest next state, and the rise from there.
    shared: Vec<(f64, Rise)>,
}

impl<'a> Lookahead<'a> {
    pub fn new(model: &'a Decisions, values: &'a [f64]) -> Self {
        let sum = |&(pair, likeliest): &(usize, usize)| {
            let base = values[likeliest];
            let row = model.row(pair);
            let [mean, spread] = sum_long_row(row, |next, probability| {
                let term = probability * (values[next] - base);
                [term, term.abs()]
            });
            let terms = row.0.len();
            (
                base,
                Rise {
                    mean,
                    spread,
                    terms,
                },
            )
        };
        let shared = model.afterstates.map_or(Vec::new(), |all| {
            let sums = |_, rows: &[_]| rows.iter().map(sum).collect_vec();
            map_blocks(all.outcomes, all.rows.chunks(BLOCK), sums).concat()
        });
        Self {
            model,
            values,
            shared,
        }
    }

    /// The outcomes that are still to be read, for the advantage of every pair.
    pub fn work(&self) -> usize {
        match self.model.afterstates {
            Some(_) => self.model.pair_count(),
            None => self.model.outcome_count(),
        }
    }

    /// As [`Decisions::advantage`].
    #[inline(always)]
    pub fn advantage(&self, state: usize, pair: usize) -> Advantage {
        let here = self.values[state];
        self.model.advantage_of(pair, here, self.rise(pair, here))
    }

    /// As [`Decisions::drift`].
    #[inline(always)]
    pub fn drift(&self, state: usize, pair: usize) -> Advantage {
        self.model.drift_of(self.rise(pair, self.values[state]))
    }

    #[inline(always)]
    fn rise(&self, pair: usize, here: f64) -> Rise {
        let Some(afterstates) = self.model.afterstates else {
            return self.model.rise(pair, here, self.values);
        };
        let (base, onward) = self.shared[afterstates.of(pair)];
        let step = base - here;
        Rise {
            mean: step + onward.mean,
            spread: step.abs() + onward.spread,
            terms: onward.terms + 1,
        }
    }
}
