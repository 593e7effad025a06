//! The episodes' first states, as the samples of one more pair in the expansion.

use super::{
    expansion::{Expansion, error_of_mean, less_mean},
    pool::Pool,
};
use crate::{
    Counts, Interval,
    counts::Epoch,
    proof::{counted::Counted, start::Start},
};

/// By state: how many of an epoch's episodes began there. A forecast spreads them as all the episodes are.
pub(super) fn by_state(counts: &Counts, model: &Counted, epoch: &Epoch) -> Vec<f64> {
    let mut starts = vec![0.0; model.end()];
    for &(state, count) in &epoch.starts {
        starts[state as usize] += count;
    }
    if model.scale != 1.0 && !epoch.starts.is_empty() {
        let factor = model.scale * starts.iter().sum::<f64>() / counts.episodes() as f64;
        for (own, all) in starts.iter_mut().zip(&counts.starts) {
            *own = factor * all;
        }
    }
    starts
}

/// What the expansion says of a start that was drawn, whose counted shares are `μ̂`.
pub(super) struct DrawnStart {
    /// `ε`: the true mean of the true values, less their counted mean.
    pub error: Interval,
    /// The range of any state's true value, less that counted mean.
    pub possible: Interval,
    /// The states in which an episode began.
    pub firsts: Vec<First>,
    /// The most by which rounding has moved a mean over them.
    pub rounding: f64,
}

pub(super) struct First {
    pub state: usize,
    /// `V̂(s) − μ̂·V̂`, and the range of `D(s) − μ̂·D`.
    pub counted: f64,
    pub deviation: Interval,
}

impl DrawnStart {
    /// Claim P12, `ε₀`. There is none if the start's shares are exact.
    pub fn new(expansion: &Expansion, start: Start) -> Option<Self> {
        let (model, distance) = (expansion.model, start.distance?);
        let size = model.known.returns.magnitude();
        let rounding = (64 + 8 * start.states().count()) as f64 * f64::EPSILON * size;
        let slack = Interval::around(0.0, rounding);
        let values = &expansion.values;
        let counted_mean: f64 = start
            .states()
            .map(|(state, share)| share * values[state])
            .sum();
        let first = |(state, _): (usize, f64)| First {
            state,
            counted: values[state] - counted_mean,
            deviation: Interval::ALL,
        };
        let mut firsts: Vec<_> = start.states().map(first).collect();

        // Each view of `D` is off by a number that is the same for all states, which no difference feels.
        let (mut variance, mut within) = (f64::INFINITY, Interval::ALL);
        for errors in [&expansion.value_errors, &expansion.centred_errors] {
            let mean = Interval::dot(start.shares, errors);
            let mut squares = 0.0;
            for first in &mut firsts {
                let (own, share) = (errors[first.state], start.shares[first.state]);
                first.deviation = first
                    .deviation
                    .intersect(less_mean(own, share, mean) + slack);
                squares += share
                    * (own + slack + (first.counted - mean.middle()))
                        .magnitude()
                        .powi(2);
            }
            variance = variance.min(squares);
            within = within
                .intersect(model.hull(&expansion.plus_values(errors)) - (mean + counted_mean));
        }
        let mean = Interval::dot(start.shares, &expansion.value_errors) + counted_mean;
        let possible = within.hull(model.known.unseen - mean) + slack;
        let offsets = firsts.iter().map(|first| first.deviation + first.counted);
        let seen = offsets.fold(Interval::EMPTY, Interval::hull);
        Some(Self {
            error: error_of_mean(variance, seen, possible, distance) + slack,
            possible,
            firsts,
            rounding,
        })
    }

    /// Claims P10 and P12. The start's part of `ΣθŶ`.
    pub fn counted_sum(&self, pool: &Pool) -> Interval {
        let term = |first: &First| {
            Interval::around(first.counted, 4.0 * self.rounding) * pool.starts[first.state][0]
        };
        self.firsts
            .iter()
            .map(term)
            .fold(Interval::default(), |total, term| total + term)
    }

    /// Claims P9 and P12. Adds a group of terms for each first state, and returns the range that any could have had.
    pub fn terms(&self, pool: &Pool, groups: &mut Vec<(f64, Interval)>) -> Interval {
        let largest = pool.largest[pool.largest.len() - 1];
        for first in &self.firsts {
            let seen = first.deviation - self.error + first.counted;
            groups.push((
                pool.starts[first.state][1] * seen.magnitude().powi(2),
                seen * largest,
            ));
        }
        (self.possible - self.error) * largest
    }
}
