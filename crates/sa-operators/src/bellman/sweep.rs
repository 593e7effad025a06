//! The vector kernel of synchronous Q-learning: one pass draws, updates, measures the error and takes
//! the values for the next step.

use std::{borrow::Cow, ops::Range};

use rayon::prelude::*;
use sa_core::kernel::{
    Block, BlockMaker, BlockSpec, Lane, Layout, Xoshiro, apart,
    fearless_simd::{Level, Simd},
    narrowest, prefetch, vector_width,
};

use super::ModelSampler;
use crate::{Mdp, draw::Outcomes};

/// The pairs in a chunk, on average. Each chunk has its own random stream, so threads can share a replicate.
const CHUNK_PAIRS: usize = 4096;

/// The draws that are made at a time, which keeps the generators out of the main loop's registers.
const DRAWS: usize = 16;

/// Values that take more bytes than this are fetched ahead of their use, by this many entries.
const CACHED_BYTES: usize = 1 << 20;
const LOOK_AHEAD: usize = 24;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    entries: u32,
    /// The state, if this is its last pair, and otherwise `u32::MAX`.
    closes: u32,
}

pub(super) fn pairs(mdp: &Mdp, outcomes: &Outcomes) -> Vec<Pair> {
    let mut pairs: Vec<_> = outcomes
        .first
        .windows(2)
        .map(|ends| Pair { entries: ends[1] - ends[0], closes: u32::MAX })
        .collect();
    for state in 0..mdp.state_count() {
        mdp.pairs(state).next_back().into_iter().for_each(|last| pairs[last].closes = state as u32);
    }
    pairs
}

fn chunk_states(model: &ModelSampler) -> usize {
    let (states, pairs) = (model.mdp.state_count(), model.mdp.pair_count());
    states.div_ceil(pairs.div_ceil(CHUNK_PAIRS))
}

pub(super) fn layout(model: &ModelSampler, level: Level) -> Layout {
    // Narrower blocks keep a large model's values in the cache.
    let width = if model.mdp.state_count() <= 2500 { 32 } else { 16 }.min(4 * vector_width(level));
    Layout { width, divisible: chunk_states(model) * 2 < model.mdp.state_count() }
}

pub(super) fn block<'a>(model: &'a ModelSampler, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
    let target = match model.structure.sign {
        1.0 => spec.target.into(),
        _ => spec.target.iter().map(|q| -q).collect(),
    };
    let scales = spec.norm.weights().into_iter().flatten().map(|weight| weight.recip()).collect();
    narrowest(&spec, Shared { model, spec, target, scales })
}

/// Values are kept signed so that they are maximised, which leaves the errors as they are.
struct Shared<'a> {
    model: &'a ModelSampler,
    spec: BlockSpec<'a>,
    target: Cow<'a, [f64]>,
    /// `1/w` by pair, or nothing if the norm has no weights.
    scales: Vec<f64>,
}

/// Aligned so that two threads never write to one cache line.
#[repr(align(128))]
struct Chunk<L: Lane, const N: usize> {
    first_state: usize,
    pairs: Range<usize>,
    q: Vec<[L::Float; N]>,
    streams: [Xoshiro<L::Word>; N],
    /// Each word of a stream gives two of these, with zeros below: its top half, then its low half.
    draws: [[L::Word; N]; DRAWS],
    used: usize,
}

struct Sweep<'a, L: Lane, const N: usize> {
    lane: L,
    shared: Shared<'a>,
    chunks: Vec<Chunk<L, N>>,
    /// `γV` by state, with 0 for the end: this step's, and the next one's.
    values: [Vec<[L::Float; N]>; 2],
}

impl<'a> BlockMaker<'a> for Shared<'a> {
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a> {
        let (spec, size) = (self.spec, chunk_states(self.model));
        let (structure, states) = (&self.model.structure, self.model.mdp.state_count());
        let chunk = |index: usize| {
            let first_state = index * size;
            let pairs = structure.first_pair[first_state] as usize
                ..structure.first_pair[states.min(first_state + size)] as usize;
            let stream = |j| {
                Xoshiro::new(
                    lane,
                    spec.seed,
                    spec.first_replicate + (j * L::WIDTH) as u64,
                    index as u64,
                )
            };
            let q = spec.start[pairs.clone()]
                .iter()
                .map(|&q| [lane.splat(structure.sign * q); N])
                .collect();
            Chunk {
                first_state,
                pairs,
                q,
                streams: std::array::from_fn(stream),
                draws: [[lane.splat_word(0); N]; DRAWS],
                used: DRAWS,
            }
        };
        let count = states.div_ceil(size);
        let chunks = if spec.share {
            (0..count).into_par_iter().map(chunk).collect()
        } else {
            (0..count).map(chunk).collect()
        };
        let values: Vec<_> = structure
            .discounted_values(spec.start.into())
            .iter()
            .map(|&v| [lane.splat(v); N])
            .collect();
        Box::new(Sweep { lane, shared: self, chunks, values: [values.clone(), values] })
    }
}

#[inline(always)]
fn max_each<L: Lane, const N: usize>(mut a: [L::Float; N], b: [L::Float; N]) -> [L::Float; N] {
    for j in 0..N {
        a[j] = L::max(a[j], b[j]);
    }
    a
}

#[inline(always)]
fn refill<L: Lane, const N: usize>(
    lane: L,
    streams: &mut [Xoshiro<L::Word>; N],
    draws: &mut [[L::Word; N]; DRAWS],
) {
    for (j, saved) in streams.iter_mut().enumerate() {
        let mut stream = *saved;
        for [high, low] in draws.as_chunks_mut().0 {
            let word = stream.next_word::<L>();
            (high[j], low[j]) = (word & lane.splat_word(u64::MAX << 32), word << 32);
        }
        *saved = stream;
    }
}

impl<L: Lane, const N: usize> Chunk<L, N> {
    /// A single replicate reads only the value that it draws, so it has nothing to fetch ahead.
    fn fetches_ahead(values: &[[L::Float; N]]) -> bool {
        L::WIDTH > 1 && size_of_val(values) > CACHED_BYTES
    }

    /// One step for this chunk's pairs. Returns the largest error among them.
    ///
    /// Each form of the loop is a function of its own, which leaves it all the registers.
    #[inline(always)]
    fn step(
        &mut self,
        lane: L,
        shared: &Shared,
        stepsize: f64,
        values: &[[L::Float; N]],
        next_values: &mut [[L::Float; N]],
    ) -> [L::Float; N] {
        macro_rules! sweep {
            ($weighted:literal, $plain:literal) => {
                apart(
                    lane.simd(),
                    #[inline(always)]
                    || self.sweep::<$weighted, $plain>(lane, shared, stepsize, values, next_values),
                )
            };
        }
        match (
            shared.scales.is_empty(),
            shared.model.outcomes.has_alias() || Self::fetches_ahead(values),
        ) {
            (true, false) => sweep!(false, true),
            (false, false) => sweep!(true, true),
            (_, true) => sweep!(true, false),
        }
    }

    /// `WEIGHTED` looks for weights. `PLAIN` leaves out the alias tables and the fetching ahead.
    #[inline(always)]
    fn sweep<const WEIGHTED: bool, const PLAIN: bool>(
        &mut self,
        lane: L,
        shared: &Shared,
        stepsize: f64,
        values: &[[L::Float; N]],
        next_values: &mut [[L::Float; N]],
    ) -> [L::Float; N] {
        let (outcomes, range) = (&shared.model.outcomes, self.pairs.clone());
        let (stepsize, discount, lowest) = (
            lane.splat(stepsize),
            lane.splat(shared.model.structure.discount),
            lane.splat(f64::NEG_INFINITY),
        );
        let (mut error, mut best, mut used) = ([lane.splat(0.0); N], [lowest; N], self.used);
        let mut rest = &outcomes.entries[outcomes.first[range.start] as usize..];
        let mut scales = shared.scales.get(range.clone()).unwrap_or_default().iter();
        let (first_state, fetch) = (self.first_state, !PLAIN && Self::fetches_ahead(values));

        for ((x, pair), &exact) in
            self.q.iter_mut().zip(&shared.model.pairs[range.clone()]).zip(&shared.target[range])
        {
            let (first, entries) =
                (outcomes.entries.len() - rest.len(), &rest[..pair.entries as usize]);
            if fetch && !outcomes.is_alias(entries) {
                for entry in rest.get(LOOK_AHEAD..LOOK_AHEAD + entries.len()).unwrap_or_default() {
                    prefetch(lane.simd(), &values[entry.next()]);
                }
            }
            rest = &rest[entries.len()..];
            let mut new = if let &[only] = entries {
                Outcomes::target(lane, only, values)
            } else {
                if used >= DRAWS {
                    refill::<L, N>(lane, &mut self.streams, &mut self.draws);
                    used = 0;
                }
                used += 1;
                outcomes.targets::<L, N, PLAIN>(
                    lane,
                    first,
                    entries,
                    &self.draws[used - 1],
                    shared.spec.count,
                    values,
                )
            };
            let (mut distance, exact) = (new, lane.splat(exact));
            for j in 0..N {
                new[j] = x[j] + stepsize * (new[j] - x[j]);
                distance[j] = L::abs(new[j] - exact);
            }
            if WEIGHTED && let Some(&scale) = scales.next() {
                for distance in &mut distance {
                    *distance = *distance * lane.splat(scale);
                }
            }
            (*x, error, best) =
                (new, max_each::<L, N>(error, distance), max_each::<L, N>(best, new));
            if let Some(value) =
                next_values.get_mut((pair.closes as usize).wrapping_sub(first_state))
            {
                for j in 0..N {
                    (value[j], best[j]) = (discount * best[j], lowest);
                }
            }
        }
        // A step starts on a fresh word.
        self.used = used.next_multiple_of(2);
        // A copy, so that the running maximum stays in registers and not in the caller's memory.
        max_each::<L, N>([lane.splat(0.0); N], error)
    }
}

impl<L: Lane, const N: usize> Block for Sweep<'_, L, N> {
    fn width(&self) -> usize {
        N * L::WIDTH
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (lane, shared, size) = (self.lane, &self.shared, chunk_states(self.shared.model));
        let zero = [lane.splat(0.0); N];
        let [first, second] = &mut self.values;
        let (mut values, mut next_values) = (&mut first[..], &mut second[..]);
        let steps = stepsizes.iter().zip(errors.chunks_exact_mut(N * L::WIDTH));
        lane.simd().vectorize(
            #[inline(always)]
            || {
                for (&stepsize, errors) in steps {
                    let mut error = zero;
                    if shared.spec.share {
                        let (chunks, values) = (
                            self.chunks.par_iter_mut().zip(next_values.par_chunks_mut(size)),
                            &*values,
                        );
                        let step = move |(chunk, next): (&mut Chunk<L, N>, _)| {
                            chunk.step(lane, shared, stepsize, values, next)
                        };
                        error = chunks.map(step).reduce(|| zero, max_each::<L, N>);
                    } else {
                        for chunk in &mut self.chunks {
                            let next = &mut next_values[chunk.first_state..];
                            error = max_each::<L, N>(
                                error,
                                chunk.step(lane, shared, stepsize, values, next),
                            );
                        }
                    }
                    (values, next_values) =
                        (std::mem::take(&mut next_values), std::mem::take(&mut values));
                    for (errors, error) in errors.chunks_exact_mut(L::WIDTH).zip(&error) {
                        errors.copy_from_slice(L::floats(error));
                    }
                }
            },
        );
        if stepsizes.len() % 2 == 1 {
            self.values.swap(0, 1);
        }
    }
}
