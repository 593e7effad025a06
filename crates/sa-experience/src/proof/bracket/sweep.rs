//! One sweep of the bracket, and how it compares with the vector that it began from.

use std::ops::Range;

use rayon::prelude::*;
use sa_mdp::solve::Chain;
use sa_theory::mean::MeanBatch;

use super::{
    OneSide, Side,
    backup::{Backups, Later},
};

/// A block of a sweep has about this many edges, which stay in the cache while their slopes are read.
const BLOCK_EDGES: usize = 2_048;

/// How a sweep compares with the vector that it began from.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    /// The most by which the sweep raised a value that was below its ceiling.
    pub rise: f64,
    /// The furthest that a value lies from what the search aims for.
    pub largest_move: f64,
    /// The sum of those distances.
    pub total_move: f64,
    /// Whether every move is within the margin.
    pub settled: bool,
    pub least_margin: f64,
}

impl Residual {
    const NONE: Self = Self {
        rise: f64::NEG_INFINITY,
        largest_move: 0.0,
        total_move: 0.0,
        settled: true,
        least_margin: f64::INFINITY,
    };

    /// That of two sets of states together.
    #[inline]
    fn and(self, other: Self) -> Self {
        Self {
            rise: self.rise.max(other.rise),
            largest_move: self.largest_move.max(other.largest_move),
            total_move: self.total_move + other.total_move,
            settled: self.settled & other.settled,
            least_margin: self.least_margin.min(other.least_margin),
        }
    }

    pub fn ends_the_search(self) -> bool {
        self.rise < 0.0 && self.settled
    }
}

/// Some consecutive states, and what their last sweep found.
pub(crate) struct Block {
    pub states: Range<usize>,
    pub bounds: Backups,
    pub residual: Residual,
    /// By state: what the search aims for, less the value.
    pub moves: Vec<f64>,
    /// The slopes of each state's bound in the values, and where each state's begin.
    slopes: Vec<(u32, f64)>,
    first_slope: Vec<u32>,
}

/// A vector that is being tried as a bound.
pub(crate) struct Trial {
    pub values: Vec<f64>,
    pub blocks: Vec<Block>,
    /// The number of states in each block but the last.
    pub block_length: usize,
}

impl Trial {
    /// By state: what the search aims for, less the value.
    pub fn moves(&self) -> Vec<f64> {
        let blocks: Vec<_> = self.blocks.iter().map(|block| &block.moves[..]).collect();
        blocks.concat()
    }

    /// The chain whose moves are the slopes of the last sweep.
    pub fn slopes(&self, discount: f64) -> Chain {
        Chain::new(self.values.len() - 1, discount, |state, moves| {
            let (block, row) = (
                &self.blocks[state / self.block_length],
                state % self.block_length,
            );
            let (first, last) = (block.first_slope[row], block.first_slope[row + 1]);
            moves.extend_from_slice(&block.slopes[first as usize..last as usize]);
        })
    }
}

impl Side<'_> {
    /// Takes values in their own sign.
    pub fn trial(&self, values: &[f64]) -> Trial {
        let model = self.model;
        let block_length = (BLOCK_EDGES * model.end() / model.edges.len().max(1)).max(1);
        let block = |index: usize| {
            let states = index * block_length..model.end().min((index + 1) * block_length);
            let pairs = model.pairs_of(states.start).start..model.pairs_of(states.end - 1).end;
            Block {
                bounds: Backups::new(pairs),
                residual: Residual::NONE,
                moves: vec![0.0; states.len()],
                slopes: Vec::new(),
                first_slope: Vec::with_capacity(states.len() + 1),
                states,
            }
        };
        Trial {
            values: values.iter().map(|value| self.sign * value).collect(),
            blocks: (0..model.end().div_ceil(block_length))
                .into_par_iter()
                .map(block)
                .collect(),
            block_length,
        }
    }

    pub fn sweep(&self, trial: &mut Trial) -> Residual {
        self.sweep_blocks(trial, |_| true)
    }

    /// Sweeps the blocks whose numbers are `wanted`. Only a sweep of them all proves anything.
    pub fn sweep_blocks(
        &self,
        trial: &mut Trial,
        wanted: impl Fn(usize) -> bool + Sync,
    ) -> Residual {
        let later = self.later(&trial.values);
        let blocks = trial.blocks.par_iter_mut().enumerate();
        blocks.filter(|(index, _)| wanted(*index)).for_each_init(
            MeanBatch::default,
            |batch, (_, block)| {
                self.back_up(later, |pair| self.can_take(pair), &mut block.bounds, batch);
                self.compare(later, block);
            },
        );
        let swept = (0..trial.blocks.len()).filter(|&index| wanted(index));
        swept.fold(Residual::NONE, |all, index| {
            all.and(trial.blocks[index].residual)
        })
    }

    /// The check of claim B7, `F(y) − y`. Works out a block's moves, slopes and residual from the bounds on its
    /// pairs.
    fn compare(&self, later: Later, block: &mut Block) {
        let mut residual = Residual::NONE;
        block.slopes.clear();
        block.first_slope.clear();
        for (state, step) in block.states.clone().zip(&mut block.moves) {
            block.first_slope.push(block.slopes.len() as u32);
            if self.is_blind(state) {
                continue;
            }
            let backed = self.combine(state, later, &block.bounds, |_, _| ());
            let (value, ceiling) = (later.values[state], self.ceiling[state]);
            if value < ceiling || backed.aim < ceiling {
                self.combine(state, later, &block.bounds, |pair, weight| {
                    self.add_moves((pair, weight), later, &block.bounds, &mut block.slopes);
                });
            }
            let rise = if value < ceiling {
                backed.bound - value
            } else {
                f64::NEG_INFINITY
            };
            let margin = backed.aim - backed.bound;
            // In this order, an aim that is no number becomes the ceiling, which is safe.
            *step = backed.aim.min(ceiling).max(self.range.low) - value;
            residual = residual.and(Residual {
                rise: if rise.is_nan() { f64::INFINITY } else { rise },
                largest_move: step.abs(),
                total_move: step.abs(),
                settled: step.abs() <= margin,
                least_margin: margin,
            });
        }
        block.first_slope.push(block.slopes.len() as u32);
        block.residual = residual;
    }

    /// Claim B7, `V ≤ F(y)` and `Q ≤ u(y)`. From values that are bounds: sweeps the pairs that are `stale`, and gives
    /// the results their own sign again.
    pub fn finish(&self, mut trial: Trial, stale: impl Fn(usize) -> bool + Sync) -> OneSide {
        let later = self.later(&trial.values);
        let signed = |bound: f64| self.sign * bound.min(self.range.high) + 0.0;
        let mut states = vec![0.0; trial.values.len()];
        let blocks = trial
            .blocks
            .par_iter_mut()
            .zip(states.par_chunks_mut(trial.block_length));
        blocks.for_each_init(MeanBatch::default, |batch, (block, states)| {
            self.back_up(later, &stale, &mut block.bounds, batch);
            for (state, result) in block.states.clone().zip(states) {
                let mut bound = later.values[state];
                if !self.is_blind(state) {
                    bound = bound.min(self.combine(state, later, &block.bounds, |_, _| ()).bound);
                }
                *result = signed(bound);
            }
        });
        let mut pairs = Vec::with_capacity(self.model.pairs.len());
        for block in trial.blocks.iter().filter(|_| self.gives_pairs) {
            pairs.extend(block.bounds.found.iter().map(|found| signed(found.bound)));
        }
        OneSide {
            states,
            pairs,
            untried: signed(self.untried_bound(later)),
        }
    }
}
