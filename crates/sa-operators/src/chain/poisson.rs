//! The Poisson equation of a chain. The manual's page on noise says what its solutions are for.

use ndarray::{Array1, Array2};
use sa_core::norms::largest;

use super::{Chain, Stride};
use crate::linear::dense;

/// About the most multiplications that the equations of one chain may take: a few seconds.
const MOST_WORK: f64 = 6e9;

/// Solves `D − PD = φ − mean φ` for functions `φ` of the state.
pub(crate) struct Poisson<'a> {
    chain: &'a Chain,
    /// Row `s` is the solution for the indicator of state `s`.
    solutions: Array2<f64>,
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

/// Bounds on the expected steps until a pair is taken, with that step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    /// One over those just after it was taken. It is 0 if rounding leaves no bound.
    pub rate: f64,
    /// Those from any state.
    pub longest: f64,
}

/// A function `u ≤ 1 + U − PU` of the state that bounds two variances.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    /// The root of each variance is at most this times `√u`.
    pub factors: [f64; 2],
    /// The span of `U`.
    pub swing: f64,
}

impl<'a> Poisson<'a> {
    /// For a recurrent chain and about so many equations, unless that is too much work.
    pub fn new(chain: &'a Chain, equations: usize) -> Option<Self> {
        let states = chain.end();
        let strides: usize = chain.strides.iter().map(Vec::len).sum();
        let square = (states as f64).powi(2);
        if 2.0 * square * states as f64 + equations as f64 * (square + 10.0 * strides as f64)
            > MOST_WORK
        {
            return None;
        }
        // The transpose of I − P + 1μᵀ. A state that is never visited keeps its row of I.
        let mut matrix = Array2::eye(states);
        for state in chain.visited() {
            let mut row = matrix.column_mut(state);
            row.zip_mut_with(&Array1::from(chain.shares.clone()), |entry, share| {
                *entry += share
            });
            let mut ending = 0.0;
            for Stride { outcome, .. } in &chain.strides[state] {
                match row.get_mut(outcome.next) {
                    Some(entry) => *entry -= outcome.probability,
                    None => ending += outcome.probability,
                }
            }
            for (probability, start) in chain.restarts() {
                row[start] -= ending * probability;
            }
        }
        let solutions = dense::solve(matrix.view(), Array2::eye(states).view());
        solutions
            .iter()
            .all(|x| x.is_finite())
            .then_some(Self { chain, solutions })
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

    fn solve(&self, by_state: &[f64]) -> Solution {
        let chain = self.chain;
        let mut values = Array1::zeros(chain.end());
        for state in chain.visited().filter(|&state| by_state[state] != 0.0) {
            values.scaled_add(by_state[state], &self.solutions.row(state));
        }
        let visited = || chain.visited().map(|state| values[state]);
        let low = visited().fold(f64::INFINITY, f64::min);
        let high = visited().fold(f64::NEG_INFINITY, f64::max);
        let mut values: Vec<_> = values
            .iter()
            .map(|value| value - (low + high) / 2.0)
            .collect();
        values.push(chain.restarts().map(|(p, state)| p * values[state]).sum());

        let size = largest(chain.visited().map(|state| values[state]));
        let mean = self.mean(by_state);
        let next = self.expected(|_, stride| values[stride.outcome.next]);
        let residual = largest(
            chain
                .visited()
                .map(|state| by_state[state] - mean + next[state] - values[state]),
        );
        let rounding = 8.0 * f64::EPSILON * (size + largest(by_state.iter().copied()));
        Solution {
            values,
            size,
            mean,
            residual: residual + rounding,
        }
    }

    /// Takes apart the quantity `of(state, stride)`.
    pub fn split(&self, of: impl Fn(usize, &Stride) -> f64) -> Split {
        let chain = self.chain;
        let expected = self.expected(&of);
        let solution = self.solve(&expected);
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
        Split {
            solution,
            expected,
            variance,
            size,
        }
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
    pub fn shape(&self, lasting: &[f64], growing: &[f64]) -> Shape {
        let scales =
            [self.mean(lasting), 2.0 * self.mean(growing)].map(|mean| mean.max(f64::MIN_POSITIVE));
        let both = lasting.iter().zip(growing);
        let shape: Vec<_> = both
            .map(|(a, b)| f64::max(a / scales[0], b / scales[1]))
            .collect();
        let solution = self.solve(&shape);
        let mean = (solution.mean + solution.residual).max(f64::MIN_POSITIVE);
        Shape {
            factors: scales.map(|scale| (scale * mean).sqrt()),
            swing: 2.0 * solution.size / mean,
        }
    }
}
