//! The Poisson equation of a chain. The manual's page on noise says what its solutions are for.

use std::collections::BTreeMap;

use rayon::prelude::*;
use sa_core::norms::largest;

use super::{BehaviourChain, Stride, Wait};
use crate::{Mdp, Transition, solve::PoissonEquation};

/// About the most multiplications that the equations of one chain may take: a few seconds.
const MOST_WORK: f64 = 6e9;

/// The equations are cut into at most so many batches, each with a solver of its own. A solver learns from its
/// past, so the batches must not depend on the number of threads.
const MOST_BATCHES: usize = 16;
const LEAST_BATCH: usize = 16;

/// Solves `D − PD = φ − mean φ` for functions `φ` of the state.
pub(crate) struct Poisson<'a> {
    chain: &'a BehaviourChain,
    solver: &'a mut dyn FnMut(&[f64]) -> Vec<f64>,
}

pub(crate) struct Solution {
    /// By state, centred in its range. The last is its mean over a restart.
    pub values: Vec<f64>,
    /// The largest absolute value, which is half the span.
    pub size: f64,
    /// The stationary mean of `φ`.
    pub mean: f64,
    /// The most by which the equation fails in any state.
    pub residual: f64,
}

/// A quantity `X` of each step, as `mean + J + D(y) − D(y')` with `J` a martingale difference.
pub(crate) struct Split {
    pub solution: Solution,
    /// By state: the conditional mean of `X`, and the variance of `J`.
    pub expected: Vec<f64>,
    pub variance: Vec<f64>,
    /// A sure bound on `|J|`.
    pub size: f64,
}

/// A function `u ≤ 1 + U − PU` of the state that bounds two variances.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct VarianceShape {
    /// The root of each variance is at most this times `√u`.
    pub factors: [f64; 2],
    /// The span of `U`.
    pub averaging_time: f64,
}

/// The chain without its rewards, with a last state whose move is the restart.
fn restarting(chain: &BehaviourChain) -> Option<Mdp> {
    let mut rows = Vec::new();
    for state in chain.visited().chain([chain.end()]) {
        let mut merged = BTreeMap::new();
        for (probability, next) in chain.successors(state) {
            *merged.entry(next).or_insert(0.0) += probability;
        }
        for (next, probability) in merged {
            rows.push(Transition::new(state, 0, next, probability, 0.0));
        }
    }
    Mdp::from_transitions(rows).ok()
}

impl Poisson<'_> {
    /// The results of `job` for each index below `jobs`, on a recurrent chain. There are none if so many
    /// `equations` in all are too much work, or if a job has none.
    pub fn each<T: Send>(
        chain: &BehaviourChain,
        jobs: usize,
        equations: usize,
        job: impl Fn(&mut Poisson, usize) -> Option<T> + Sync,
    ) -> Option<Vec<T>> {
        let strides = chain.strides.iter().map(Vec::len).sum::<usize>() as f64;
        let solving = (chain.end() as f64).powi(2).min(100.0 * strides);
        if equations as f64 * (solving + 10.0 * strides) > MOST_WORK {
            return None;
        }
        let restarting = restarting(chain)?;
        let equation = PoissonEquation::new(&restarting);
        let length = jobs.div_ceil((equations / LEAST_BATCH).clamp(1, MOST_BATCHES));
        let batch = |indices: Vec<usize>| {
            let solver = &mut equation.solver();
            let mut poisson = Poisson { chain, solver };
            let results = indices.into_iter().map(|index| job(&mut poisson, index));
            results.collect::<Option<Vec<_>>>()
        };
        let batches: Option<Vec<_>> = (0..jobs)
            .into_par_iter()
            .chunks(length)
            .map(batch)
            .collect();
        Some(batches?.into_iter().flatten().collect())
    }

    /// By state: the mean of a quantity over its strides, or 0 if it is never visited.
    fn expected(&self, of: impl Fn(usize, &Stride) -> f64) -> Vec<f64> {
        let mut means = vec![0.0; self.chain.end()];
        for state in self.chain.visited() {
            let strides = self.chain.strides[state].iter();
            means[state] = strides
                .map(|stride| stride.outcome.probability * of(state, stride))
                .sum();
        }
        means
    }

    fn mean(&self, by_state: &[f64]) -> f64 {
        self.chain
            .shares
            .iter()
            .zip(by_state)
            .map(|(share, x)| share * x)
            .sum()
    }

    /// Nothing if the solution overflows. The solver is not trusted: the residual is worked out here.
    fn solve(&mut self, by_state: &[f64]) -> Option<Solution> {
        let chain = self.chain;
        let mean = self.mean(by_state);
        // With a mean of 0, the solver's extra step at each restart changes nothing.
        let centred: Vec<_> = by_state.iter().map(|x| x - mean).collect();
        let mut values = (self.solver)(&centred);
        values.pop();
        let visited = || chain.visited().map(|state| values[state]);
        let low = visited().fold(f64::INFINITY, f64::min);
        let high = visited().fold(f64::NEG_INFINITY, f64::max);
        let mut values: Vec<_> = values
            .iter()
            .map(|value| value - (low + high) / 2.0)
            .collect();
        values.push(chain.restarts().map(|(p, state)| p * values[state]).sum());

        let size = largest(chain.visited().map(|state| values[state]));
        let next = self.expected(|_, stride| values[stride.outcome.next]);
        let residual = largest(
            chain
                .visited()
                .map(|state| by_state[state] - mean + next[state] - values[state]),
        );
        let rounding = 8.0 * f64::EPSILON * (size + largest(by_state.iter().copied()));
        (residual + rounding).is_finite().then_some(Solution {
            values,
            size,
            mean,
            residual: residual + rounding,
        })
    }

    /// Takes apart the quantity `of(state, stride)`.
    pub fn split(&mut self, of: impl Fn(usize, &Stride) -> f64) -> Option<Split> {
        let chain = self.chain;
        let expected = self.expected(&of);
        let solution = self.solve(&expected)?;
        let values = &solution.values;
        let with_next = |state, stride: &Stride| of(state, stride) + values[stride.outcome.next];
        let centres = self.expected(with_next);
        let offset = |state: usize, stride: &Stride| with_next(state, stride) - centres[state];

        // After an end, the draw of the next start adds to `J`.
        let starts = || {
            chain
                .restarts()
                .map(|(p, state)| (p, values[state] - values[chain.end()]))
        };
        let start_variance: f64 = starts().map(|(p, x)| p * x * x).sum();
        let start_size = largest(starts().map(|start| start.1));
        let if_ends = |stride: &Stride, x: f64| {
            if stride.outcome.next == chain.end() {
                x
            } else {
                0.0
            }
        };
        let variance = self.expected(|state, stride| {
            offset(state, stride).powi(2) + if_ends(stride, start_variance)
        });
        let size = largest(chain.visited().map(|state| {
            let strides = chain.strides[state].iter();
            largest(strides.map(|stride| offset(state, stride).abs() + if_ends(stride, start_size)))
        }));
        Some(Split {
            solution,
            expected,
            variance,
            size,
        })
    }

    /// How long the chain waits for a pair, from the solution for that pair's indicator.
    pub fn wait(&self, pair: usize, solution: &Solution) -> Wait {
        let after = self.mean(&self.expected(|_, stride| {
            f64::from(stride.pair == pair) * solution.values[stride.outcome.next]
        })) / solution.mean;
        let rate = (solution.mean - solution.residual).max(0.0);
        Wait {
            rate,
            longest: (1.0 + after + solution.size) * (1.0 + 1e-12) / rate,
        }
    }

    /// The shape of the variance at the fixed point, and of that which grows with the error. The first
    /// lasts, so it is fitted the more closely.
    pub fn shape(&mut self, lasting: &[f64], growing: &[f64]) -> Option<VarianceShape> {
        let scales =
            [self.mean(lasting), 2.0 * self.mean(growing)].map(|mean| mean.max(f64::MIN_POSITIVE));
        let both = lasting.iter().zip(growing);
        let shape: Vec<_> = both
            .map(|(a, b)| f64::max(a / scales[0], b / scales[1]))
            .collect();
        let solution = self.solve(&shape)?;
        let mean = (solution.mean + solution.residual).max(f64::MIN_POSITIVE);
        Some(VarianceShape {
            factors: scales.map(|scale| (scale * mean).sqrt()),
            averaging_time: 2.0 * solution.size / mean,
        })
    }
}
