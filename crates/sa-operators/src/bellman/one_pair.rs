//! The kernel of Q-learning with one pair at each step.
//!
//! Each replicate touches its own pair, so the vector unit makes the draws, takes a state's best action
//! and scans for the largest error. The updates of eight replicates are interleaved, so that one seldom
//! has to wait for the last.

use sa_core::kernel::{
    Block, BlockSpec, Xoshiro, apart,
    fearless_simd::{dispatch, f64x4, prelude::*},
    seed_lanes,
};

use super::{PairSampler, exact::Exact};
use crate::draw::Alias;

const WIDTH: usize = 8;

/// Up to four actions of a state, signed so that they are maximised, with their exact values in the
/// same cache line. A spare place holds −∞ in both.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Group {
    q: [f64; 4],
    exact: [f64; 4],
}

#[derive(Clone, Copy, Debug)]
struct Move {
    /// Four times the pair's group, plus its place there.
    slot: u32,
    /// The first and the last group of the next state. The end has one group, of zeros.
    next: (u32, u32),
    reward: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Table {
    moves: Alias<Move>,
    /// By pair.
    slots: Vec<u32>,
    groups: Vec<Group>,
    /// `1/w` by group, or nothing if the norm has no weights.
    scales: Vec<[f64; 4]>,
    discount: f64,
    sign: f64,
}

impl Table {
    pub fn new(sampler: &PairSampler, exact: &Exact) -> Self {
        let (mdp, sign) = (&exact.sampler.mdp, sampler.structure.sign);
        let (mut first, mut slots) = (vec![0], Vec::new());
        for state in 0..mdp.state_count() {
            let actions = mdp.pairs(state).len() as u32;
            slots.extend((0..actions).map(|action| 4 * first[state] + action));
            first.push(first[state] + actions.div_ceil(4));
        }
        let end = first[mdp.end()];
        first.push(end + 1);
        let mut groups =
            vec![Group { q: [f64::NEG_INFINITY; 4], exact: [f64::NEG_INFINITY; 4] }; end as usize];
        groups.push(Group { q: [0.0; 4], exact: [0.0; 4] });
        let mut scales = vec![[1.0; 4]; exact.norm.weights().map_or(0, |_| groups.len())];
        for (pair, slot) in slots.iter().map(|&slot| slot as usize).enumerate() {
            groups[slot / 4].exact[slot % 4] = sign * exact.fixed_point[pair];
            exact
                .norm
                .weights()
                .into_iter()
                .for_each(|weights| scales[slot / 4][slot % 4] = weights[pair].recip());
        }
        let moves = sampler.moves.map(|step| Move {
            slot: slots[step.pair as usize],
            next: (first[step.next as usize], first[step.next as usize + 1] - 1),
            reward: sign * step.reward,
        });
        Self { moves, slots, groups, scales, discount: sampler.structure.discount, sign }
    }

    /// Fewer replicates at a time keep a large model's Q-values in the cache.
    pub fn width(&self) -> usize {
        if self.groups.len() <= 1024 { WIDTH } else { WIDTH / 2 }
    }

    pub fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        let mut start = self.groups.clone();
        self.slots
            .iter()
            .zip(spec.start)
            .for_each(|(&slot, q)| start[slot as usize / 4].q[slot as usize % 4] = self.sign * q);
        let streams = seed_lanes(|lane| (spec.seed, spec.first_replicate + lane, 0));
        dispatch!(spec.level, simd => {
            let worst = vec![self.scan(simd, &start); spec.count];
            Box::new(OnePair { simd, table: self, groups: start.repeat(spec.count), worst, streams }) as Box<dyn Block>
        })
    }

    /// The slot with the largest error, and that error.
    fn scan<S: Simd>(&self, simd: S, groups: &[Group]) -> (usize, f64) {
        apart(
            simd,
            #[inline(always)]
            || {
                let (mut top, mut at) = (f64x4::splat(simd, -1.0), f64x4::splat(simd, 0.0));
                let mut slots = f64x4::load_array(simd, [0.0, 1.0, 2.0, 3.0]);
                for (index, group) in groups.iter().enumerate() {
                    // A spare place gives NaN, which is never the greater.
                    let mut errors = (f64x4::load_array(simd, group.q)
                        - f64x4::load_array(simd, group.exact))
                    .abs();
                    if let Some(&scales) = self.scales.get(index) {
                        errors *= f64x4::load_array(simd, scales);
                    }
                    let greater = errors.simd_gt(top);
                    (top, at, slots) =
                        (greater.select(errors, top), greater.select(slots, at), slots + 4.0);
                }
                let best = (1..4).fold(0, |best, i| if top[i] > top[best] { i } else { best });
                (at[best] as usize, top[best])
            },
        )
    }
}

struct OnePair<'a, S> {
    simd: S,
    table: &'a Table,
    /// One replicate after another.
    groups: Vec<Group>,
    /// By replicate: the slot with the largest error, and that error. Only an update of that slot calls
    /// for a scan.
    worst: Vec<(usize, f64)>,
    streams: [[u64; WIDTH]; 4],
}

impl<S: Simd> OnePair<'_, S> {
    #[inline(always)]
    fn run<const WEIGHTED: bool>(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (simd, table, width) = (self.simd, self.table, self.worst.len());
        let (discount, length) = (table.discount, table.groups.len());
        let mut streams = Xoshiro::load(simd, self.streams);
        let mut moves = [table.moves.draw(0); WIDTH];
        let (all, worst) = (&mut self.groups[..], &mut self.worst[..width.min(WIDTH)]);
        for (&stepsize, errors) in stepsizes.iter().zip(errors.chunks_exact_mut(width)) {
            let words = streams.next_vector().to_array();
            for (lane, (step, word)) in moves.iter_mut().zip(words).enumerate() {
                if lane < width {
                    *step = table.moves.draw(word);
                }
            }
            let mut base = 0;
            for ((step, worst), error) in moves.iter().zip(&mut *worst).zip(errors) {
                let Move { slot, next: (first, last), reward } = **step;
                let mut best = f64x4::load_array(simd, all[base + last as usize].q);
                if first < last {
                    std::hint::cold_path();
                    for group in &all[base + first as usize..base + last as usize] {
                        best = best.max(f64x4::load_array(simd, group.q));
                    }
                }
                let (slot, target) = (slot as usize, reward + discount * best.reduce_max());
                let Group { q, exact } = &mut all[base + slot / 4];
                let new = q[slot % 4] + stepsize * (target - q[slot % 4]);
                q[slot % 4] = new;
                let distance = (new - exact[slot % 4]).abs()
                    * if WEIGHTED { table.scales[slot / 4][slot % 4] } else { 1.0 };
                if distance > worst.1 {
                    std::hint::cold_path();
                    *worst = (slot, distance);
                } else if slot == worst.0 {
                    std::hint::cold_path();
                    *worst = table.scan(simd, &all[base..base + length]);
                }
                (*error, base) = (worst.1, base + length);
            }
        }
        self.streams = streams.store();
    }
}

impl<S: Simd> Block for OnePair<'_, S> {
    fn width(&self) -> usize {
        self.worst.len()
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        if self.table.scales.is_empty() {
            apart(
                self.simd,
                #[inline(always)]
                || self.run::<false>(stepsizes, errors),
            );
        } else {
            apart(
                self.simd,
                #[inline(always)]
                || self.run::<true>(stepsizes, errors),
            );
        }
    }
}
