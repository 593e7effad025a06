//! The vector kernel of synchronous Q-learning: one pass draws, updates, measures the error and takes
//! the values for the next step.

use std::ops::Range;

use rayon::prelude::*;
use sa_core::kernel::{
    Block, BlockMaker, BlockSpec, Lane, Layout, Xoshiro,
    fearless_simd::{Level, Simd},
    narrowest, vector_width,
};

use super::ModelSampler;
use crate::draw::{Draws, Outcomes};

/// The pairs in a chunk, on average. Each chunk has its own random stream, so threads can share a replicate.
const CHUNK_PAIRS: usize = 4096;

fn chunk_states(model: &ModelSampler) -> usize {
    let (states, pairs) = (model.mdp.state_count(), model.mdp.pair_count());
    states.div_ceil(pairs.div_ceil(CHUNK_PAIRS))
}

pub(super) fn layout(model: &ModelSampler, level: Level) -> Layout {
    let width = match model.mdp.pair_count() {
        ..=50_000 => 4 * vector_width(level),
        _ => (4 * vector_width(level)).min(16),
    };
    Layout { width, divisible: chunk_states(model) * 2 < model.mdp.state_count() }
}

pub(super) fn block<'a>(model: &'a ModelSampler, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
    narrowest(&spec, Shared { model, spec })
}

#[derive(Clone, Copy)]
struct Shared<'a> {
    model: &'a ModelSampler,
    spec: BlockSpec<'a>,
}

struct Chunk<L: Lane, const N: usize> {
    states: Range<usize>,
    q: Vec<[L::Float; N]>,
    streams: [Xoshiro<L::Word>; N],
}

/// Values are kept signed so that they are maximised, which leaves the errors as they are.
struct Sweep<'a, L: Lane, const N: usize> {
    lane: L,
    shared: Shared<'a>,
    chunks: Vec<Chunk<L, N>>,
    /// `γV` by state, with 0 for the end: this step's, and the next one's.
    values: [Vec<[L::Float; N]>; 2],
}

impl<'a> BlockMaker<'a> for Shared<'a> {
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a> {
        let (Self { model, spec }, size) = (self, chunk_states(self.model));
        let (structure, states) = (&model.structure, model.mdp.state_count());
        let chunk = |(first, index): (usize, u64)| {
            let states = first..states.min(first + size);
            let pairs = structure.first_pair[states.start] as usize
                ..structure.first_pair[states.end] as usize;
            let stream = |j| {
                Xoshiro::new(lane, spec.seed, spec.first_replicate + (j * L::WIDTH) as u64, index)
            };
            let q =
                spec.start[pairs].iter().map(|&q| [lane.splat(structure.sign * q); N]).collect();
            Chunk { states, q, streams: std::array::from_fn(stream) }
        };
        lane.simd().vectorize(
            #[inline(always)]
            || {
                let values: Vec<_> = structure
                    .discounted_values(spec.start.into())
                    .iter()
                    .map(|&v| [lane.splat(v); N])
                    .collect();
                let chunks = (0..states).step_by(size).zip(0..).map(chunk).collect();
                Box::new(Sweep { lane, shared: self, chunks, values: [values.clone(), values] })
            },
        )
    }
}

#[inline(always)]
fn max_each<L: Lane, const N: usize>(mut a: [L::Float; N], b: [L::Float; N]) -> [L::Float; N] {
    for j in 0..N {
        a[j] = L::max(b[j], a[j]);
    }
    a
}

impl<L: Lane, const N: usize> Chunk<L, N> {
    /// One step for this chunk's pairs. Returns the largest error among them.
    #[inline(always)]
    fn step(
        &mut self,
        lane: L,
        shared: &Shared,
        stepsize: f64,
        values: &[[L::Float; N]],
        next_values: &mut [[L::Float; N]],
    ) -> [L::Float; N] {
        let (structure, outcomes) = (&shared.model.structure, &shared.model.outcomes);
        let first_pair = &structure.first_pair[self.states.start..=self.states.end];
        let pairs = first_pair[0] as usize..first_pair[first_pair.len() - 1] as usize;
        let (length, weights) =
            (pairs.len(), shared.spec.norm.weights().map(|weights| &weights[pairs.clone()]));
        let (ends, exact) = (
            &outcomes.first[pairs.start + 1..][..length],
            &shared.spec.target[pairs.clone()][..length],
        );
        let (q, table) = (&mut self.q[..length], &outcomes.entries[..]);
        let (stepsize, discount, sign) =
            (lane.splat(stepsize), lane.splat(structure.discount), structure.sign);

        let (mut streams, mut draws) = (self.streams, Draws::new([lane.splat_word(0); N]));
        let (mut error, mut pair, mut first) =
            ([lane.splat(0.0); N], 0, outcomes.first[pairs.start] as usize);
        for (&last, next_value) in first_pair[1..].iter().zip(next_values) {
            let last = (last as usize - pairs.start).min(length);
            if pair >= last {
                continue;
            }
            let mut best = [lane.splat(f64::NEG_INFINITY); N];
            while pair < last {
                let entries = &table[first..ends[pair] as usize];
                let targets = if let &[only] = entries {
                    Outcomes::target(lane, only, values)
                } else {
                    let words = draws.next(
                        #[inline(always)]
                        || {
                            let mut words = [lane.splat_word(0); N];
                            for j in 0..N {
                                words[j] = streams[j].next::<L>();
                            }
                            words
                        },
                        #[inline(always)]
                        |mut words| {
                            for word in &mut words {
                                *word = *word << 32;
                            }
                            words
                        },
                    );
                    outcomes.targets(lane, first, entries, words, values)
                };
                let (x, star) = (&mut q[pair], lane.splat(sign * exact[pair]));
                let mut distance = targets;
                for j in 0..N {
                    x[j] = x[j] + stepsize * (targets[j] - x[j]);
                    distance[j] = L::abs(x[j] - star);
                }
                if let Some(weights) = weights {
                    let scale = lane.splat(weights[pair].recip());
                    for distance in &mut distance {
                        *distance = *distance * scale;
                    }
                }
                (error, best) = (max_each::<L, N>(error, distance), max_each::<L, N>(best, *x));
                (first, pair) = (ends[pair] as usize, pair + 1);
            }
            for j in 0..N {
                next_value[j] = discount * best[j];
            }
        }
        self.streams = streams;
        error
    }
}

impl<L: Lane, const N: usize> Block for Sweep<'_, L, N> {
    fn width(&self) -> usize {
        N * L::WIDTH
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (lane, shared, size) = (self.lane, &self.shared, chunk_states(self.shared.model));
        let zero = [lane.splat(0.0); N];
        lane.simd().vectorize(
            #[inline(always)]
            || {
                for (&stepsize, errors) in
                    stepsizes.iter().zip(errors.chunks_exact_mut(N * L::WIDTH))
                {
                    let [values, next_values] = &mut self.values;
                    let mut error = zero;
                    if shared.spec.share {
                        let chunks =
                            self.chunks.par_iter_mut().zip(next_values.par_chunks_mut(size));
                        let step = |(chunk, next): (&mut Chunk<L, N>, _)| {
                            lane.simd().vectorize(
                                #[inline(always)]
                                || chunk.step(lane, shared, stepsize, values, next),
                            )
                        };
                        error = chunks.map(step).reduce(|| zero, max_each::<L, N>);
                    } else {
                        for chunk in &mut self.chunks {
                            let next = &mut next_values[chunk.states.start..];
                            error = max_each::<L, N>(
                                error,
                                chunk.step(lane, shared, stepsize, values, next),
                            );
                        }
                    }
                    std::mem::swap(values, next_values);
                    for (errors, error) in errors.chunks_exact_mut(L::WIDTH).zip(&error) {
                        errors.copy_from_slice(L::floats(error));
                    }
                }
            },
        );
    }
}
