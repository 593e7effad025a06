//! The vector kernel of synchronous Q-learning.
//!
//! Each tile of pairs takes three passes, which are small enough to keep their numbers in registers: the
//! draws, the updates, and the errors with the values for the next step.

use rayon::prelude::*;
use sa_core::kernel::{
    Block, BlockLayout, BlockMaker, BlockSpec, Lane, WIDEST, Xoshiro, apart, cache_bytes,
    fearless_simd::Level, narrowest, prefetch, vector_width,
};

use super::{ModelSampler, value::StateValue};
use crate::draw::{Chunk, TILE, Tile};

/// A block of fewer replicates spends more on reading the model than it gains in the cache.
const NARROWEST: usize = 16;

/// The norms that errors are measured in. A constant parameter cannot be an enum.
const PLAIN: u8 = 0;
const WEIGHTED: u8 = 1;
const SPAN: u8 = 2;
/// The plain norm, where a state's value is not its best Q-value, so that is not looked for.
const PLAIN_WITHOUT_BEST: u8 = 3;

/// The values are read at random, so they should stay in the cache while the rest streams through it.
fn width_for(states: usize, cache_bytes: usize) -> usize {
    if states * WIDEST * size_of::<f64>() <= cache_bytes / 2 {
        WIDEST
    } else {
        NARROWEST
    }
}

pub(super) fn layout(model: &ModelSampler, level: Level) -> BlockLayout {
    let lanes = vector_width(level);
    let pairs = model.mdp.pair_count();
    let width = width_for(model.mdp.state_count(), cache_bytes()).min(4 * lanes);
    // About the instructions that a pair takes in one vector, over those of a single replicate.
    let (compared, aliased) = model.outcomes.effort();
    let least_width = (25 * pairs + 5 * compared + 9 * lanes * aliased).div_ceil(45 * pairs);
    BlockLayout {
        width,
        least_width,
        divisible: model.outcomes.chunks.len() > 2,
    }
}

pub(super) fn block<'a>(model: &'a ModelSampler, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
    narrowest(&spec, Maker { model, spec })
}

struct Maker<'a> {
    model: &'a ModelSampler,
    spec: BlockSpec<'a>,
}

/// Values are kept signed so that they are maximised, which leaves the errors as they are.
pub(super) struct Sweep<'a, L: Lane, const N: usize> {
    lane: L,
    model: &'a ModelSampler,
    spec: BlockSpec<'a>,
    parts: Vec<ChunkState<'a, L, N>>,
    /// `γV` by state, with 0 for the end: this step's, and the next one's.
    values: [Vec<[L::Float; N]>; 2],
    /// Whether the next step goes through the parts from the last.
    backwards: bool,
}

/// One chunk of every replicate. It is aligned so that two threads never write to one cache line.
#[repr(align(128))]
struct ChunkState<'a, L: Lane, const N: usize> {
    chunk: &'a Chunk,
    discount: f64,
    /// By pair, as are the next two.
    q: Vec<[L::Float; N]>,
    exact: Vec<f64>,
    /// `1/w`, or nothing if the norm has no weights.
    scales: Vec<f64>,
    /// By state: how many pairs it has.
    actions: Vec<u32>,
    streams: [Xoshiro<L::Word>; N],
    /// Whether the block's Q-values, and its values, are too large for the cache.
    are_uncached: [bool; 2],
    /// The state value, unless it is the best Q-value, and room for the results of its steps.
    value: Option<&'a StateValue>,
    results: Vec<[L::Float; N]>,
    /// For the tile in hand.
    draws: [[L::Word; N]; TILE],
    /// If errors are spans: how far they went above and below 0, since they were last taken.
    extremes: Option<[[L::Float; N]; 2]>,
}

impl<'a> BlockMaker<'a> for Maker<'a> {
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a> {
        Box::new(Sweep::<L, N>::new(lane, self.model, self.spec))
    }
}

impl<'a, L: Lane, const N: usize> Sweep<'a, L, N> {
    /// The start, the target and the norm may have more entries than there are pairs.
    pub fn new(lane: L, model: &'a ModelSampler, spec: BlockSpec<'a>) -> Self {
        let structure = &model.structure;
        let cached = cache_bytes() / size_of::<[L::Float; N]>();
        let part = |(index, chunk): (usize, &'a Chunk)| {
            let start = spec.start[chunk.pairs.clone()].iter();
            let exact = spec.target[chunk.pairs.clone()]
                .iter()
                .map(|q| structure.sign * q)
                .collect();
            let actions = chunk
                .states
                .clone()
                .map(|state| model.mdp.pairs(state).len() as u32);
            let weights = spec
                .norm
                .weights()
                .map_or(&[][..], |all| &all[chunk.pairs.clone()]);
            ChunkState::<L, N> {
                chunk,
                discount: structure.discount,
                q: start.map(|q| [lane.splat(structure.sign * q); N]).collect(),
                exact,
                actions: actions.collect(),
                scales: weights.iter().map(|weight| weight.recip()).collect(),
                streams: std::array::from_fn(|j| Xoshiro::new(lane, &spec, j, index as u64)),
                are_uncached: [model.mdp.pair_count(), model.mdp.state_count()].map(|n| n > cached),
                value: model.value.as_deref(),
                results: (model.value.as_ref()).map_or_else(Vec::new, |it| it.results(lane)),
                draws: [[lane.splat_word(0); N]; TILE],
                extremes: spec.norm.is_half_span().then(|| no_extremes(lane)),
            }
        };
        let chunks = &model.outcomes.chunks;
        let parts = if spec.share {
            chunks.par_iter().enumerate().map(part).collect()
        } else {
            chunks.iter().enumerate().map(part).collect()
        };
        let values = model.discounted_values(spec.start.into());
        let values: Vec<_> = values.iter().map(|&value| [lane.splat(value); N]).collect();
        Sweep {
            lane,
            model,
            spec,
            parts,
            values: [values.clone(), values],
            backwards: false,
        }
    }

    /// The values that the next step reads: by state, and then the end.
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [[L::Float; N]] {
        &mut self.values[0]
    }

    /// Half the span of the errors of the one step since the last call, if that is the norm.
    #[inline(always)]
    pub fn take_half_spans(&mut self) -> [L::Float; N] {
        let [mut above, mut below] = no_extremes::<L, N>(self.lane);
        for part in &mut self.parts {
            if let Some(found) = part.extremes.replace(no_extremes(self.lane)) {
                for j in 0..N {
                    above[j] = L::max(above[j], found[0][j]);
                    below[j] = L::max(below[j], found[1][j]);
                }
            }
        }
        for j in 0..N {
            above[j] = (above[j] + below[j]) * self.lane.splat(0.5);
        }
        above
    }
}

#[inline(always)]
fn no_extremes<L: Lane, const N: usize>(lane: L) -> [[L::Float; N]; 2] {
    [[lane.splat(f64::NEG_INFINITY); N]; 2]
}

impl<L: Lane, const N: usize> Block for Sweep<'_, L, N> {
    fn width(&self) -> usize {
        N * L::WIDTH
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        let values = self.parts.iter().flat_map(|part| &part.q);
        for (out, q) in out.iter_mut().zip(values) {
            *out = self.model.structure.sign * L::floats(&q[lane / L::WIDTH])[lane % L::WIDTH];
        }
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let lane = self.lane;
        let width = self.width();
        let [current, next] = &mut self.values;
        if !self.spec.share {
            sweep(
                lane,
                &mut self.parts,
                stepsizes,
                errors,
                self.backwards,
                Current::Own(current),
                next,
            );
            if stepsizes.len() % 2 == 1 {
                std::mem::swap(current, next);
                self.backwards = !self.backwards;
            }
            return;
        }
        // With few parts, one task for each thread keeps each part in one core's cache.
        let together = self
            .parts
            .len()
            .div_ceil(rayon::current_num_threads())
            .min(4);
        for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(width)) {
            let by_chunk = next.par_chunks_mut(together * self.model.outcomes.chunk_states);
            let found = self
                .parts
                .par_chunks_mut(together)
                .zip(by_chunk)
                .map(|(parts, next)| {
                    let mut errors = [0.0; WIDEST];
                    sweep(
                        lane,
                        parts,
                        &[stepsize],
                        &mut errors,
                        false,
                        Current::Shared(current),
                        next,
                    );
                    errors
                });
            let larger =
                |a: [f64; WIDEST], b: [f64; WIDEST]| std::array::from_fn(|i| a[i].max(b[i]));
            errors.copy_from_slice(&found.reduce(|| [0.0; WIDEST], larger)[..width]);
            std::mem::swap(current, next);
        }
    }
}

/// The values that a step reads.
enum Current<'a, T> {
    /// They change places with the next step's.
    Own(&'a mut [T]),
    /// Other threads read them too, so there is only one step.
    Shared(&'a [T]),
}

/// Takes a step for each stepsize, and writes the largest errors of these parts. `next_values` starts at
/// their first state.
///
/// The parts are independent within a step. So each step turns back, and begins with those that the last
/// one left in the cache.
fn sweep<'a, L: Lane, const N: usize>(
    lane: L,
    parts: &mut [ChunkState<L, N>],
    stepsizes: &[f64],
    errors: &mut [f64],
    mut backwards: bool,
    mut current: Current<'a, [L::Float; N]>,
    mut next_values: &'a mut [[L::Float; N]],
) {
    apart(
        lane.simd(),
        #[inline(always)]
        move || {
            let first_state = parts[0].chunk.states.start;
            for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(N * L::WIDTH)) {
                let values = match current {
                    Current::Own(ref values) => values,
                    Current::Shared(values) => values,
                };
                let stepsize = lane.splat(stepsize);
                let mut error = [lane.splat(0.0); N];
                for turn in 0..parts.len() {
                    let part = &mut parts[if L::WIDTH > 1 && backwards {
                        parts.len() - 1 - turn
                    } else {
                        turn
                    }];
                    let next_values = &mut next_values[part.chunk.states.start - first_state..];
                    for tile in &part.chunk.tiles {
                        part.update(lane, tile, stepsize, values);
                        let zeros = [[lane.splat(0.0); N]; 2];
                        let [found, _] = if let Some(so_far) = part.extremes {
                            part.extremes =
                                Some(part.close::<SPAN>(lane, tile, next_values, so_far));
                            continue;
                        } else if part.scales.is_empty() && part.value.is_some() {
                            part.close::<PLAIN_WITHOUT_BEST>(lane, tile, next_values, zeros)
                        } else if part.scales.is_empty() {
                            part.close::<PLAIN>(lane, tile, next_values, zeros)
                        } else {
                            part.close::<WEIGHTED>(lane, tile, next_values, zeros)
                        };
                        for j in 0..N {
                            error[j] = L::max(error[j], found[j]);
                        }
                        if let Some(value) = part.value {
                            part.revalue(lane, tile, value, next_values);
                        }
                    }
                }
                for (errors, error) in errors.chunks_exact_mut(L::WIDTH).zip(error) {
                    errors.copy_from_slice(L::floats(&error));
                }
                backwards = !backwards;
                if let Current::Own(values) = &mut current {
                    std::mem::swap(values, &mut next_values);
                }
            }
        },
    );
}

impl<L: Lane, const N: usize> ChunkState<'_, L, N> {
    #[inline(always)]
    fn update(&mut self, lane: L, tile: &Tile, stepsize: L::Float, values: &[[L::Float; N]]) {
        // A single replicate reads only the value that it draws, and few bytes of the rest.
        let [fetch_q, fetch_values] = self.are_uncached.map(|it| it && L::WIDTH > 1);
        tile.draw(lane, &mut self.streams, &mut self.draws, |pair| {
            if fetch_q {
                prefetch(&self.q, pair);
            }
        });
        let drawn = (tile, &self.draws);
        (self.chunk).update(lane, drawn, &mut self.q, stepsize, values, fetch_values);
    }

    /// Writes the values of the states that the tile completes, and raises `error` to their largest
    /// error. For the span, `error` and `below` are raised to how far the errors go on each side of 0.
    #[inline(always)]
    fn close<const NORM: u8>(
        &self,
        lane: L,
        tile: &Tile,
        next_values: &mut [[L::Float; N]],
        [mut error, mut below]: [[L::Float; N]; 2],
    ) -> [[L::Float; N]; 2] {
        let q = &self.q[..];
        let exact = &self.exact[..self.q.len()];
        let discount = lane.splat(self.discount);
        let scales = if NORM == WEIGHTED {
            &self.scales[..q.len()]
        } else {
            exact
        };
        let mut start = tile.first_closed;
        for (value, &actions) in next_values[tile.closes.clone()]
            .iter_mut()
            .zip(&self.actions[tile.closes.clone()])
        {
            let own = start..start + actions as usize;
            start = own.end;
            let Some(&(mut best)) = q[own.clone()].first() else {
                continue;
            };
            for pair in own {
                let x = q[pair];
                let exact = lane.splat(exact[pair]);
                for j in 0..N {
                    best[j] = L::max(best[j], x[j]);
                    error[j] = match NORM {
                        WEIGHTED => {
                            L::max(error[j], L::abs(x[j] - exact) * lane.splat(scales[pair]))
                        }
                        SPAN => {
                            below[j] = L::max(below[j], exact - x[j]);
                            L::max(error[j], x[j] - exact)
                        }
                        _ => L::max(error[j], L::abs(x[j] - exact)),
                    };
                }
            }
            if NORM != PLAIN_WITHOUT_BEST {
                for j in 0..N {
                    value[j] = discount * best[j];
                }
            }
        }
        [error, below]
    }

    /// Puts another value in place of the best Q-value, for the states that the tile completes.
    #[inline(always)]
    fn revalue(&mut self, lane: L, tile: &Tile, value: &StateValue, next: &mut [[L::Float; N]]) {
        apart(
            lane.simd(),
            #[inline(always)]
            move || {
                let mut q = &self.q[tile.first_closed..];
                for state in tile.closes.clone() {
                    let own;
                    (own, q) = q.split_at(self.actions[state] as usize);
                    let formula = value.formula(self.chunk.states.start + state);
                    let values = formula.value(lane, own, &mut self.results);
                    for j in 0..N {
                        next[state][j] = lane.splat(self.discount) * values[j];
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::width_for;

    #[test]
    fn a_block_is_wide_while_its_values_take_half_of_the_cache() {
        // 32 values take 256 bytes.
        assert_eq!(
            [2048, 2049].map(|states| width_for(states, 1 << 20)),
            [32, 16]
        );
        assert_eq!(
            [4096, 4097].map(|states| width_for(states, 2 << 20)),
            [32, 16]
        );
    }
}
