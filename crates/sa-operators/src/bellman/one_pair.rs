//! The kernel of Q-learning with one pair at each step.
//!
//! A state's actions are kept in *groups* of four, so that its best is quick to find. Each group has a
//! *record* of fours: the Q-values of each replicate of a quad, the exact ones, and then `1/w` if the norm
//! has weights. A pair's *slot* is the index of its first Q-value. Values are signed so that they are
//! maximised, and a spare place holds −∞.

use sa_core::kernel::{
    Block, BlockSpec, apart,
    fearless_simd::{f64x2, f64x4, prelude::*},
    prefetch,
};

use super::exact::Exact;
use crate::draw::{Alias, Move, Moves, Quad, moves};

/// Where a record has the exact values and `1/w`.
const EXACT: usize = 16;
const SCALE: usize = 20;

const fn record_length(weighted: bool) -> usize {
    if weighted { SCALE + 4 } else { SCALE }
}

/// Up to this many groups, a block's records stay in the cache.
const CACHED_GROUPS: usize = 1024;

/// Beyond that, they are fetched this many steps ahead.
const LOOK_AHEAD: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Table {
    /// From a slot, to the first slot of a state.
    moves: Alias<Move>,
    /// By pair.
    slots: Vec<u32>,
    /// By state, and for the end, which has one group of zeros.
    first_slot: Vec<u32>,
    /// By group: how many more its state has.
    further: Vec<u32>,
    /// Whether the model is small, and has no state with more than one group.
    plain: bool,
    weighted: bool,
    discount: f64,
    sign: f64,
}

impl Table {
    /// `moves` lead from pairs to states.
    pub fn new(moves: Alias<Move>, exact: &Exact) -> Self {
        let (mdp, structure) = (&exact.sampler.mdp, &exact.sampler.structure);
        let (weighted, sign) = (exact.norm.weights().is_some(), structure.sign);
        let length = record_length(weighted) as u32;
        let (mut first_slot, mut further, mut slots) = (vec![0], Vec::new(), Vec::new());
        for state in 0..mdp.state_count() {
            let (first, actions) = (first_slot[state], mdp.pairs(state).len() as u32);
            slots.extend((0..actions).map(|action| first + action / 4 * length + action % 4));
            further.extend((0..actions.div_ceil(4)).rev());
            first_slot.push(further.len() as u32 * length);
        }
        further.push(0);
        let moves = moves.map(|step| Move {
            from: slots[step.from as usize],
            next: first_slot[step.next as usize],
            reward: sign * step.reward,
        });
        let plain = further.len() <= CACHED_GROUPS && further.iter().all(|&more| more == 0);
        Self {
            moves,
            slots,
            first_slot,
            further,
            plain,
            weighted,
            discount: structure.discount,
            sign,
        }
    }

    /// The move from a pair to a state that a word draws.
    pub fn draw(&self, word: u64) -> Move {
        let step = self.moves.draw(word);
        Move {
            from: self.slots.partition_point(|&slot| slot < step.from) as u32,
            // A state without actions, which no move enters, shares its first slot with the next.
            next: self.first_slot.partition_point(|&first| first <= step.next) as u32 - 1,
            reward: self.sign * step.reward,
        }
    }

    pub fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        let length = record_length(self.weighted);
        let mut records = vec![f64::NEG_INFINITY; (self.further.len() - 1) * length];
        records.resize(self.further.len() * length, 0.0);
        for (pair, &slot) in self.slots.iter().enumerate() {
            let record = &mut records[slot as usize..];
            (0..4).for_each(|lane| record[4 * lane] = self.sign * spec.start[pair]);
            record[EXACT] = self.sign * spec.target[pair];
            spec.norm
                .weights()
                .into_iter()
                .for_each(|all| record[SCALE] = all[pair].recip());
        }
        moves::block(
            &spec,
            &self.moves,
            OnePair {
                table: self,
                records,
                worst: None,
            },
        )
    }
}

struct OnePair<'a> {
    table: &'a Table,
    records: Vec<f64>,
    /// By replicate: the slot with the largest error, and that error. Only an update of that slot calls
    /// for a scan.
    worst: Option<([u32; 4], [f64; 4])>,
}

#[inline(always)]
fn four<S: Simd>(simd: S, numbers: &[f64], first: usize) -> f64x4<S> {
    f64x4::from_slice(simd, &numbers[first..first + 4])
}

/// A replicate's errors in one record. A spare place gives NaN.
#[inline(always)]
fn errors_in<S: Simd, const WEIGHTED: bool>(simd: S, record: &[f64], lane: usize) -> f64x4<S> {
    let errors = (four(simd, record, 4 * (lane % 4)) - four(simd, record, EXACT)).abs();
    if WEIGHTED {
        errors * four(simd, record, SCALE)
    } else {
        errors
    }
}

/// A replicate's slot with the largest error, and that error.
fn scan<S: Simd, const WEIGHTED: bool>(simd: S, records: &[f64], lane: usize) -> (u32, f64) {
    apart(
        simd,
        #[inline(always)]
        || {
            // Only the stretch with the largest error is searched for its slot.
            let (length, mut top, mut from) = (record_length(WEIGHTED), 0.0, 0);
            for (stretch, first) in records.chunks(16 * length).zip((0..).step_by(16 * length)) {
                let mut most = f64x4::splat(simd, 0.0);
                for record in stretch.chunks_exact(length) {
                    let errors = errors_in::<S, WEIGHTED>(simd, record, lane);
                    most = errors.simd_gt(most).select(errors, most);
                }
                let most = most.reduce_max();
                (top, from) =
                    std::hint::select_unpredictable(most > top, (most, first), (top, from));
            }
            for (record, first) in records[from..]
                .chunks_exact(length)
                .zip((from..).step_by(length))
            {
                let found = errors_in::<S, WEIGHTED>(simd, record, lane)
                    .simd_eq(top)
                    .to_bitmask();
                if found != 0 {
                    return (first as u32 + found.trailing_zeros(), top);
                }
            }
            (0, top)
        },
    )
}

impl OnePair<'_> {
    #[inline(always)]
    fn run<S: Simd, const WEIGHTED: bool, const PLAIN: bool>(
        &mut self,
        simd: S,
        stepsizes: &[f64],
        moves: &[Moves],
        errors: &mut [[f64; 4]],
    ) {
        let (table, records, length) = (self.table, &mut self.records[..], record_length(WEIGHTED));
        let (holders, worst) = self.worst.get_or_insert_with(|| {
            let (slot, error) = scan::<S, WEIGHTED>(simd, records, 0);
            ([slot; 4], [error; 4])
        });
        let (discount, fetch) = (
            table.discount,
            !PLAIN && table.further.len() > CACHED_GROUPS,
        );
        let load = |x| f64x4::load_array(simd, x);
        for (index, ((&stepsize, moves_now), errors)) in
            stepsizes.iter().zip(moves).zip(errors).enumerate()
        {
            if fetch && let Some(later) = moves.get(index + LOOK_AHEAD) {
                for (lane, &[from, next]) in later.ends.iter().enumerate() {
                    for at in [
                        from as usize + 4 * lane,
                        from as usize + EXACT,
                        next as usize + 4 * lane,
                    ] {
                        prefetch(records, at);
                    }
                }
            }
            let [mut even, mut odd, mut old, mut exact, mut scale] = [[0.0; 4]; 5];
            let slots: [_; 4] = std::array::from_fn(|lane| moves_now.ends[lane][0]);
            for lane in 0..4 {
                let (slot, next) = (slots[lane] as usize, moves_now.ends[lane][1] as usize);
                let mut best = four(simd, records, next + 4 * lane);
                for more in 0..if PLAIN {
                    0
                } else {
                    table.further[next / length] as usize
                } {
                    best = best.max(four(simd, records, next + (more + 1) * length + 4 * lane));
                }
                let (low, high): (f64x2<S>, _) = best.split();
                [even[lane], odd[lane]] = low.max(high).to_array();
                let record = &records[slot..slot + length - 3];
                (old[lane], exact[lane]) = (record[4 * lane], record[EXACT]);
                scale[lane] = record[length - 4];
            }
            let target = load(moves_now.rewards) + load(even).max(load(odd)) * discount;
            let new = load(old) + (target - load(old)) * stepsize;
            let distance = (new - load(exact)).abs();
            let distance = if WEIGHTED {
                distance * load(scale)
            } else {
                distance
            };
            let mut news = distance.simd_gt(load(*worst)).any_true();
            for (lane, &slot) in slots.iter().enumerate() {
                records[slot as usize..slot as usize + length - 3][4 * lane] = new[lane];
                news |= slot == holders[lane];
            }
            if news {
                std::hint::cold_path();
                for (lane, (&[slot, _], distance)) in
                    moves_now.ends.iter().zip(distance.to_array()).enumerate()
                {
                    if distance > worst[lane] {
                        (holders[lane], worst[lane]) = (slot, distance);
                    } else if slot == holders[lane] {
                        (holders[lane], worst[lane]) = scan::<S, WEIGHTED>(simd, records, lane);
                    }
                }
            }
            *errors = *worst;
        }
    }
}

impl Quad for OnePair<'_> {
    #[inline(always)]
    fn advance<S: Simd>(
        &mut self,
        simd: S,
        stepsizes: &[f64],
        moves: &[Moves],
        errors: &mut [[f64; 4]],
    ) {
        match (self.table.weighted, self.table.plain) {
            (false, true) => self.run::<S, false, true>(simd, stepsizes, moves, errors),
            (false, false) => self.run::<S, false, false>(simd, stepsizes, moves, errors),
            (true, true) => self.run::<S, true, true>(simd, stepsizes, moves, errors),
            (true, false) => self.run::<S, true, false>(simd, stepsizes, moves, errors),
        }
    }
}
