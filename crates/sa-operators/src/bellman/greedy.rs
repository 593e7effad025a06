//! ε-greedy actions for a block of trajectories.
//!
//! A step takes a word to decide whether to explore. If it is greedy, it takes another to break any tie.
//! So the kernel draws just what a single run does.

use std::ops::Range;

use rand::{Rng, RngCore};
use sa_core::{
    kernel::fearless_simd::{f64x8, mask64x8, prelude::*},
    with_simd,
};

use super::{
    AsyncQLearning,
    one_pair::{OnePair, line_of},
    slots::{Group, LINE, Slots},
};
use crate::{
    chain::{Fork, Walk, Walkers},
    draw::{Moves, columns, set_bits},
};

#[derive(Clone, Debug)]
pub(super) struct Greedy {
    /// A word below this explores. With none, every step does, and takes no word for it.
    cut: Option<u64>,
    /// By slot: the outcomes of its pair. Only a run that has diverged takes a spare slot's.
    forks: Vec<Fork>,
    /// Whether the first of the best actions is taken, and not any of them evenly.
    pub takes_first: bool,
}

impl Greedy {
    /// Adds each pair's outcomes to the walk.
    pub fn new(epsilon: f64, model: &AsyncQLearning, walk: &mut Walk) -> Self {
        let (mdp, slots) = (model.mdp(), &model.table);
        let mut forks = vec![0; slots.window().padded_len()];
        for (pair, &slot) in slots.by_pair.iter().enumerate() {
            let outcomes = mdp.outcomes(pair).map(|outcome| (pair, outcome));
            let fork = walk.add_fork(outcomes, |step| slots.to_slots(step));
            // The pairs that follow overwrite all of these that are not spare.
            forks[slot as usize..][..LINE].fill(fork);
        }
        Self {
            cut: (epsilon < 1.0).then(|| (epsilon * 2f64.powi(64)) as u64),
            forks,
            takes_first: false,
        }
    }

    /// Which of so many best actions to take. It draws a word whatever the rule.
    #[inline(always)]
    pub fn break_tie(&self, ties: u32, rng: &mut impl Rng) -> u32 {
        let choices = if self.takes_first { 1 } else { ties.max(1) };
        rng.random_range(0..choices)
    }

    /// Decides whether a step follows the fixed behaviour.
    pub fn explores(&self, rng: &mut impl RngCore) -> bool {
        self.cut.is_none_or(|cut| rng.next_u64() < cut)
    }

    pub fn fork(&self, slot: u32) -> Fork {
        self.forks[slot as usize]
    }

    /// Turns the walkers that do not explore at their next step to a best action. `last` begins with their
    /// last step, and is left with the states that they are in.
    pub fn steer(&self, walkers: &mut Walkers, values: &OnePair, last: &mut Moves) {
        let Some(cut) = self.cut else { return };
        let slots = values.slots;
        with_simd!(walkers.lanes.level, simd => for lanes in walkers.lanes.vectors(simd) {
            let ends = &mut last.ends[lanes.clone()];
            enter_new_episodes(simd, slots, &walkers.starts[lanes.clone()], ends);
            let is_greedy = walkers.streams.next(simd, lanes.clone()).simd_ge(cut);
            let mut undecided = is_greedy;
            if slots.group == Group::Four {
                undecided ^= self.steer_untied(simd, lanes.clone(), is_greedy, values, ends, walkers);
            }
            for lane in set_bits(undecided.to_bitmask()) {
                let rng = &mut walkers.streams.lane(lanes.start + lane);
                let q = &values.records(lanes.start)[line_of(lanes.start + lane)..];
                let slot = best_slot(simd, self, slots, q, ends[lane][1] as usize, rng);
                walkers.forks[lanes.start + lane] = self.forks[slot];
            }
        });
    }

    /// Steers the greedy lanes of a vector whose state has a single best action of four, and returns them.
    #[inline(always)]
    fn steer_untied<S: Simd>(
        &self,
        simd: S,
        lanes: Range<usize>,
        is_greedy: S::mask64s,
        values: &OnePair,
        ends: &[[u32; 2]],
        walkers: &mut Walkers,
    ) -> S::mask64s {
        let (window, records) = (values.window, values.records(lanes.start));
        let own = line_of(lanes.start);
        let q = |lane: usize| &window.at(records, ends[lane][1])[own + lane * LINE..];
        let [a, b, c, d]: [S::f64s; 4] = columns(simd, q);
        let forks: [S::u64s; 4] = columns(simd, |lane| window.at(&self.forks, ends[lane][1]));
        // Two matches, and then one between their winners.
        let (early, late) = (a.max(b), c.max(d));
        let early_fork = a.simd_gt(b).select(forks[0], forks[1]);
        let late_fork = c.simd_gt(d).select(forks[2], forks[3]);
        let early_wins = early.simd_gt(late);
        let best = early_wins.select(early_fork, late_fork);
        let is_untied = (early_wins & a.simd_ne(b)) | (late.simd_gt(early) & c.simd_ne(d));

        let steered = is_greedy & is_untied;
        let kept = &mut walkers.forks[lanes.clone()];
        steered
            .select(best, S::u64s::from_slice(simd, kept))
            .store_slice(kept);
        walkers.streams.skip(simd, lanes, steered);
        steered
    }
}

/// Replaces the end, as the next state of one vector's moves, by the start of the new episode.
#[inline(always)]
fn enter_new_episodes<S: Simd>(simd: S, slots: &Slots, starts: &[usize], ends: &mut [[u32; 2]]) {
    // No move is from the end, so only a next state can match.
    let ended = S::u32s::from_slice(simd, ends.as_flattened()).simd_eq(slots.end());
    for lane in set_bits(ended.to_bitmask()).map(|half| half / 2) {
        ends[lane][1] = slots.by_state[starts[lane]];
    }
}

/// Draws one of the best slots of the state that starts at `first`, or gives that if none is a number.
#[inline(always)]
fn best_slot<S: Simd>(
    simd: S,
    greedy: &Greedy,
    slots: &Slots,
    q: &[f64],
    first: usize,
    rng: &mut impl Rng,
) -> usize {
    // A line is read whole, and what follows a smaller group is left out.
    let is_own = mask64x8::from_bitmask(simd, (1 << slots.group as u32) - 1);
    let line = |first: usize| f64x8::from_slice(simd, &q[first..first + LINE]);
    let spare = f64x8::splat(simd, f64::NEG_INFINITY);
    let mut best = spare;
    for first in slots.groups(first) {
        best = best.max(is_own.select(line(first), spare));
    }
    let best = best.reduce_max();
    let mut ties = 0;
    for first in slots.groups(first) {
        ties += (line(first).simd_eq(best) & is_own)
            .to_bitmask()
            .count_ones();
    }
    let mut choice = greedy.break_tie(ties, rng);
    for first in slots.groups(first) {
        for place in set_bits((line(first).simd_eq(best) & is_own).to_bitmask()) {
            if choice == 0 {
                return first + place;
            }
            choice -= 1;
        }
    }
    first
}
