//! Double Q-learning on every pair, with the draws of synchronous Q-learning.
//!
//! The coin says whether the tables change places, so the one that moves is always the first. A step tosses it
//! for the next, and finds that step's values while the tables are still in the cache.

use itertools::izip;
use sa_core::kernel::{
    Block, BlockLayout, BlockMaker, BlockSpec, Lane, Xoshiro, apart, fearless_simd::Level,
    narrowest, vector_width,
};

use crate::{
    Mdp,
    draw::{Chunk, Outcomes, TILE, Tile, Words, locate_in},
};

#[derive(Clone, Debug)]
pub(super) struct DoubleSweep {
    outcomes: Outcomes,
    first_pairs: Vec<u32>,
    discount: f64,
    sign: f64,
}

/// `N` registers of runs. Their numbers are signed so that they are maximised.
#[derive(Clone, Debug)]
pub(super) struct Sweeps<F, const N: usize> {
    /// By pair: the table that moves next, and the other.
    own: Vec<[F; N]>,
    other: Vec<[F; N]>,
    /// `γV` by state, with 0 for the end: this step's, and the next one's.
    values: [Vec<[F; N]>; 2],
    /// Whether this step's values may have ties that are yet to be broken.
    may_have_ties: bool,
}

/// What the closing of a step's states takes and gathers.
struct Closing<L: Lane, const N: usize> {
    swaps: [L::Mask; N],
    /// Those of the sums of the tables.
    errors: [L::Float; N],
    /// Not 0 where there may be a tie. A mask would leave the vector registers.
    ties: [L::Word; N],
}

impl<L: Lane, const N: usize> Closing<L, N> {
    /// Takes in the error of one pair, whose tables should have this sum. Swaps them, and gives them.
    #[inline(always)]
    fn swap(
        &mut self,
        own: &mut [L::Float; N],
        other: &mut [L::Float; N],
        sum: L::Float,
    ) -> [[L::Float; N]; 2] {
        let mut swapped = [[sum; N]; 2];
        for j in 0..N {
            let (a, b) = (own[j], other[j]);
            self.errors[j] = L::max(self.errors[j], L::abs(a + b - sum));
            (swapped[0][j], swapped[1][j]) = (
                L::select(self.swaps[j], b, a),
                L::select(self.swaps[j], a, b),
            );
            (own[j], other[j]) = (swapped[0][j], swapped[1][j]);
        }
        swapped
    }
}

impl DoubleSweep {
    pub fn new(mdp: &Mdp, discount: f64) -> Self {
        Self {
            outcomes: Outcomes::new(mdp),
            first_pairs: mdp.first_pairs().to_vec(),
            discount,
            sign: mdp.objective().sign(),
        }
    }

    #[inline(always)]
    pub fn start<L: Lane, const N: usize>(&self, lane: L, q: &[f64]) -> Sweeps<L::Float, N> {
        let own: Vec<_> = q.iter().map(|q| [lane.splat(self.sign * q); N]).collect();
        let values = vec![[lane.splat(0.0); N]; self.first_pairs.len()];
        Sweeps {
            other: own.clone(),
            own,
            values: [values.clone(), values],
            may_have_ties: true,
        }
    }

    /// Writes the mean of one run's tables.
    pub fn read<L: Lane, const N: usize>(
        &self,
        _: L,
        runs: &Sweeps<L::Float, N>,
        lane: usize,
        out: &mut [f64],
    ) {
        let of_lane = |q: &[L::Float; N]| L::floats(&q[lane / L::WIDTH])[lane % L::WIDTH];
        for (out, own, other) in izip!(out, &runs.own, &runs.other) {
            *out = self.sign * 0.5 * (of_lane(own) + of_lane(other));
        }
    }

    /// Takes a step, and gives the distances of the means from the target. It takes a word for each state with
    /// a tie, one for the coin, and then those of the outcomes.
    #[inline(always)]
    pub fn step<L: Lane, const N: usize, R: Words<L> + Clone>(
        &self,
        lane: L,
        runs: &mut Sweeps<L::Float, N>,
        target: &[f64],
        stepsize: f64,
        rng: &mut [R; N],
    ) -> [L::Float; N] {
        if runs.may_have_ties {
            self.break_ties(lane, runs, rng);
        }
        let mut closing = Closing::<L, N> {
            swaps: [lane.splat_mask(false); N],
            errors: [lane.splat(0.0); N],
            ties: [lane.splat_word(0); N],
        };
        for (swap, rng) in closing.swaps.iter_mut().zip(&mut *rng) {
            *swap = L::less_word(lane.splat_word(u64::MAX >> 1), rng.word());
        }
        let (mut draws, stepsize) = ([[lane.splat_word(0); N]; TILE], lane.splat(stepsize));
        for chunk in &self.outcomes.chunks {
            for tile in &chunk.tiles {
                tile.draw(lane, rng, &mut draws, drop);
                let q = &mut runs.own[chunk.pairs.clone()];
                chunk.update(lane, (tile, &draws), q, stepsize, &runs.values[0], false);
                closing = self.close(lane, chunk, tile, runs, target, closing);
            }
        }
        runs.values.swap(0, 1);
        runs.may_have_ties = false;
        for (error, ties) in closing.errors.iter_mut().zip(closing.ties) {
            runs.may_have_ties |= L::bitmask(L::less_word(lane.splat_word(0), ties)) != 0;
            *error = lane.splat(0.5) * *error;
        }
        closing.errors
    }

    /// For the states that the tile completes: swaps the tables, and writes the next step's values.
    #[inline(always)]
    fn close<L: Lane, const N: usize>(
        &self,
        lane: L,
        chunk: &Chunk,
        tile: &Tile,
        runs: &mut Sweeps<L::Float, N>,
        target: &[f64],
        mut closing: Closing<L, N>,
    ) -> Closing<L, N> {
        let (own, values) = (&mut runs.own[..], &mut runs.values[1][..]);
        let (other, target) = (&mut runs.other[..own.len()], &target[..own.len()]);
        let (discount, one) = (lane.splat(self.discount), lane.splat_word(1));
        for state in tile.closes.clone().map(|state| chunk.states.start + state) {
            let pairs = self.first_pairs[state] as usize..self.first_pairs[state + 1] as usize;
            let mut entries = izip!(
                &mut own[pairs.clone()],
                &mut other[pairs.clone()],
                &target[pairs]
            );
            let Some((own, other, exact)) = entries.next() else {
                continue;
            };
            let [mut best, mut value] =
                closing.swap(own, other, lane.splat(2.0 * self.sign * exact));
            for (own, other, exact) in entries {
                let [own, other] = closing.swap(own, other, lane.splat(2.0 * self.sign * exact));
                for j in 0..N {
                    closing.ties[j] =
                        L::select_word(L::equal(best[j], own[j]), one, closing.ties[j]);
                    value[j] = L::select(L::less(best[j], own[j]), other[j], value[j]);
                    best[j] = L::max(best[j], own[j]);
                }
            }
            for j in 0..N {
                values[state][j] = discount * value[j];
            }
        }
        closing
    }

    /// Writes this step's values, with any of the best actions evenly.
    #[inline(always)]
    fn break_ties<L: Lane, const N: usize>(
        &self,
        lane: L,
        runs: &mut Sweeps<L::Float, N>,
        rng: &mut [impl Words<L>; N],
    ) {
        let (zero, one) = (lane.splat_word(0), lane.splat_word(1));
        for (values, ends) in runs.values[0].iter_mut().zip(self.first_pairs.windows(2)) {
            let pairs = ends[0] as usize..ends[1] as usize;
            let (own, other) = (&runs.own[pairs.clone()], &runs.other[pairs]);
            for j in 0..N {
                let (mut best, mut count) = (lane.splat(f64::NEG_INFINITY), zero);
                for q in own {
                    best = L::max(best, q[j]);
                }
                for q in own {
                    count =
                        L::select_word(L::equal(q[j], best), L::wrapping_add(count, one), count);
                }
                let (drawn, _) = locate_in(lane, rng[j].word_for(L::less_word(one, count)), count);
                let (mut seen, mut value) = (zero, lane.splat(0.0));
                for (q, other) in own.iter().zip(other) {
                    let is_best = L::equal(q[j], best);
                    value = L::select(is_best & L::equal_word(seen, drawn), other[j], value);
                    seen = L::select_word(is_best, L::wrapping_add(seen, one), seen);
                }
                values[j] = lane.splat(self.discount) * value;
            }
        }
    }

    pub fn layout(&self, level: Level) -> BlockLayout {
        BlockLayout::of_width(4 * vector_width(level))
    }

    pub fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
        (spec.norm.is_max()).then(|| narrowest(&spec, Maker { rule: self, spec }))
    }
}

struct Maker<'a> {
    rule: &'a DoubleSweep,
    spec: BlockSpec<'a>,
}

struct Runs<'a, L: Lane, const N: usize> {
    lane: L,
    rule: &'a DoubleSweep,
    target: &'a [f64],
    runs: Sweeps<L::Float, N>,
    rng: [Xoshiro<L::Word>; N],
}

impl<'a> BlockMaker<'a> for Maker<'a> {
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a> {
        let Self { rule, spec } = self;
        Box::new(Runs::<L, N> {
            lane,
            rule,
            target: spec.target,
            runs: rule.start(lane, spec.start),
            rng: std::array::from_fn(|j| Xoshiro::new(lane, &spec, j, 0)),
        })
    }
}

impl<L: Lane, const N: usize> Block for Runs<'_, L, N> {
    fn width(&self) -> usize {
        N * L::WIDTH
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.rule.read(self.lane, &self.runs, lane, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        apart(
            self.lane.simd(),
            #[inline(always)]
            || {
                for (&stepsize, errors) in
                    stepsizes.iter().zip(errors.chunks_exact_mut(N * L::WIDTH))
                {
                    let found = (self.rule).step(
                        self.lane,
                        &mut self.runs,
                        self.target,
                        stepsize,
                        &mut self.rng,
                    );
                    for (errors, found) in errors.chunks_exact_mut(L::WIDTH).zip(found) {
                        errors.copy_from_slice(L::floats(&found));
                    }
                }
            },
        );
    }
}
