//! The kernel of Q-learning with one pair at each step.
//!
//! A state's actions are kept in *groups* of four, so that its best is quick to find. Each group has a
//! *record* of fours: the Q-values of each replicate of a quad, the exact ones, and then `1/w` if the norm
//! has weights. A pair's *slot* is the index of its first Q-value. Values are signed so that they are
//! maximised, and a spare place holds −∞.

use std::ops::Range;

use sa_core::kernel::{
    Block, BlockSpec, apart,
    fearless_simd::{f64x2, f64x4, prelude::*},
    prefetch,
};

use super::exact::Exact;
use crate::draw::{Move, MoveSource, Moves, Quad, moves};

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
    pub fn new(exact: &Exact) -> Self {
        let mdp = &exact.sampler.mdp;
        let structure = &exact.sampler.structure;
        let weighted = exact.norm.weights().is_some();
        let sign = structure.sign;
        let length = record_length(weighted) as u32;
        let mut first_slot = vec![0];
        let mut further = Vec::new();
        let mut slots = Vec::new();
        for state in 0..mdp.state_count() {
            let first = first_slot[state];
            let actions = mdp.pairs(state).len() as u32;
            slots.extend((0..actions).map(|action| first + action / 4 * length + action % 4));
            further.extend((0..actions.div_ceil(4)).rev());
            first_slot.push(further.len() as u32 * length);
        }
        further.push(0);
        let plain = further.len() <= CACHED_GROUPS && further.iter().all(|&more| more == 0);
        Self {
            slots,
            first_slot,
            further,
            plain,
            weighted,
            discount: structure.discount,
            sign,
        }
    }

    /// A move from a pair to a state, as the kernel takes it: from a slot to the first slot of a state.
    pub fn to_slots(&self, step: Move) -> Move {
        Move {
            from: self.slots[step.from as usize],
            next: self.first_slot[step.next as usize],
            reward: self.sign * step.reward,
        }
    }

    /// The inverse of [`to_slots`](Self::to_slots).
    pub fn to_pairs(&self, step: Move) -> Move {
        Move {
            from: self.slots.partition_point(|&slot| slot < step.from) as u32,
            // A state without actions, which no move enters, shares its first slot with the next.
            next: self.first_slot.partition_point(|&first| first <= step.next) as u32 - 1,
            reward: self.sign * step.reward,
        }
    }

    /// The source gives moves [between slots](Self::to_slots).
    pub fn block<'a>(
        &'a self,
        spec: BlockSpec<'a>,
        source: impl MoveSource + 'a,
    ) -> Box<dyn Block + 'a> {
        let length = record_length(self.weighted);
        let mut records = vec![f64::NEG_INFINITY; (self.further.len() - 1) * length];
        records.resize(self.further.len() * length, 0.0);
        for (pair, &slot) in self.slots.iter().enumerate() {
            let record = &mut records[slot as usize..];
            for lane in 0..4 {
                record[4 * lane] = self.sign * spec.start[pair];
            }
            record[EXACT] = self.sign * spec.target[pair];
            if let Some(weights) = spec.norm.weights() {
                record[SCALE] = weights[pair].recip();
            }
        }
        moves::block(
            &spec,
            source,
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
    /// Found at the first step.
    worst: Option<Worst>,
}

/// By replicate: the largest error, and its slot. Only an update of that slot calls for a scan.
struct Worst {
    slots: [u32; 4],
    errors: [f64; 4],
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
            let length = record_length(WEIGHTED);
            let mut top = 0.0;
            let mut from = 0;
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

/// Asks for all that a later step will read.
#[inline(always)]
fn fetch(records: &[f64], later: &Moves) {
    for (lane, &[from, next]) in later.ends.iter().enumerate() {
        prefetch(records, from as usize + 4 * lane);
        prefetch(records, from as usize + EXACT);
        prefetch(records, next as usize + 4 * lane);
    }
}

/// One replicate's best Q-values at the even and at the odd places of the state whose first slot is `next`.
#[inline(always)]
fn best_two<S: Simd, const WEIGHTED: bool, const PLAIN: bool>(
    simd: S,
    table: &Table,
    records: &[f64],
    next: usize,
    lane: usize,
) -> [f64; 2] {
    let length = record_length(WEIGHTED);
    let further = if PLAIN {
        0
    } else {
        table.further[next / length] as usize
    };
    let mut best = four(simd, records, next + 4 * lane);
    for more in 0..further {
        best = best.max(four(simd, records, next + (more + 1) * length + 4 * lane));
    }
    let (low, high): (f64x2<S>, _) = best.split();
    low.max(high).to_array()
}

/// The part of a record from a slot to the slot's last entry. Its length is a constant, so that one check
/// of bounds serves all its entries.
#[inline(always)]
fn from_slot<const WEIGHTED: bool>(slot: u32) -> Range<usize> {
    const LATER_PLACES: usize = 3;
    slot as usize..slot as usize + record_length(WEIGHTED) - LATER_PLACES
}

/// What one step reads, by replicate.
struct Operands<S: Simd> {
    next_value: f64x4<S>,
    old: f64x4<S>,
    exact: f64x4<S>,
    /// `1/w`, if the norm has weights.
    scale: f64x4<S>,
}

#[inline(always)]
fn gather<S: Simd, const WEIGHTED: bool, const PLAIN: bool>(
    simd: S,
    table: &Table,
    records: &[f64],
    moves: &Moves,
) -> Operands<S> {
    let [mut even, mut odd, mut old, mut exact, mut scale] = [[0.0; 4]; 5];
    for (lane, &[slot, next]) in moves.ends.iter().enumerate() {
        [even[lane], odd[lane]] =
            best_two::<S, WEIGHTED, PLAIN>(simd, table, records, next as usize, lane);
        let record = &records[from_slot::<WEIGHTED>(slot)];
        old[lane] = record[4 * lane];
        exact[lane] = record[EXACT];
        if WEIGHTED {
            scale[lane] = record[SCALE];
        }
    }
    Operands {
        next_value: f64x4::load_array(simd, even).max(f64x4::load_array(simd, odd)),
        old: f64x4::load_array(simd, old),
        exact: f64x4::load_array(simd, exact),
        scale: f64x4::load_array(simd, scale),
    }
}

impl Worst {
    /// Takes in the new errors of the slots that have just moved.
    #[inline(always)]
    fn update<S: Simd, const WEIGHTED: bool>(
        &mut self,
        simd: S,
        records: &[f64],
        moves: &Moves,
        errors: [f64; 4],
    ) {
        for (lane, (&[slot, _], error)) in moves.ends.iter().zip(errors).enumerate() {
            if error > self.errors[lane] {
                (self.slots[lane], self.errors[lane]) = (slot, error);
            } else if slot == self.slots[lane] {
                (self.slots[lane], self.errors[lane]) = scan::<S, WEIGHTED>(simd, records, lane);
            }
        }
    }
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
        let table = self.table;
        let records = &mut self.records[..];
        let worst = self.worst.get_or_insert_with(|| {
            let (slot, error) = scan::<S, WEIGHTED>(simd, records, 0);
            Worst {
                slots: [slot; 4],
                errors: [error; 4],
            }
        });
        let discount = table.discount;
        let is_large = !PLAIN && table.further.len() > CACHED_GROUPS;
        for (index, ((&stepsize, now), errors)) in
            stepsizes.iter().zip(moves).zip(errors).enumerate()
        {
            if is_large && let Some(later) = moves.get(index + LOOK_AHEAD) {
                fetch(records, later);
            }
            let slots: [_; 4] = std::array::from_fn(|lane| now.ends[lane][0]);
            let Operands {
                next_value,
                old,
                exact,
                scale,
            } = gather::<S, WEIGHTED, PLAIN>(simd, table, records, now);
            let target = f64x4::load_array(simd, now.rewards) + next_value * discount;
            let new = old + (target - old) * stepsize;
            let distance = (new - exact).abs();
            let distance = if WEIGHTED { distance * scale } else { distance };

            let mut worst_changes = distance
                .simd_gt(f64x4::load_array(simd, worst.errors))
                .any_true();
            for (lane, &slot) in slots.iter().enumerate() {
                records[from_slot::<WEIGHTED>(slot)][4 * lane] = new[lane];
                worst_changes |= slot == worst.slots[lane];
            }
            if worst_changes {
                std::hint::cold_path();
                worst.update::<S, WEIGHTED>(simd, records, now, distance.to_array());
            }
            *errors = worst.errors;
        }
    }
}

impl Quad for OnePair<'_> {
    fn read(&self, lane: usize, out: &mut [f64]) {
        for (out, &slot) in out.iter_mut().zip(&self.table.slots) {
            *out = self.table.sign * self.records[slot as usize + 4 * lane];
        }
    }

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

#[cfg(test)]
mod tests {
    use sa_core::kernel::fearless_simd::Level;

    use super::*;
    use crate::{Mdp, ModelSampler, Transition};

    /// Every replicate walks round a ring of two states, and is paid 1 for each move.
    struct Ring<'a> {
        table: &'a Table,
        state: u32,
    }

    impl MoveSource for Ring<'_> {
        fn fill<S: Simd>(&mut self, _: S, moves: &mut [Moves]) {
            for moves in moves {
                let step = self.table.to_slots(Move {
                    from: self.state,
                    next: 1 - self.state,
                    reward: 1.0,
                });
                moves.ends = [[step.from, step.next]; 4];
                moves.rewards = [step.reward; 4];
                self.state = 1 - self.state;
            }
        }
    }

    #[test]
    fn the_kernel_follows_a_source_that_carries_state() {
        let row = |state| Transition {
            state,
            action: 0,
            next: Some(1 - state),
            probability: 1.0,
            reward: 1.0,
        };
        let ring = Mdp::from_transitions([row(0), row(1)]).unwrap();
        let exact = Exact::new(ModelSampler::new(ring, 0.5).unwrap()).unwrap();
        let table = Table::new(&exact);
        let spec = BlockSpec {
            start: &[0.0; 2],
            target: &[2.0; 2],
            norm: &exact.norm,
            seed: 0,
            first_replicate: 0,
            count: 4,
            level: Level::new(),
            share: false,
        };
        let mut block = table.block(
            spec,
            Ring {
                table: &table,
                state: 0,
            },
        );
        let mut q = [0.0; 2];
        for _ in 0..3 {
            block.advance(&[1.0], &mut [0.0; 4]);
        }
        block.read(3, &mut q);
        assert_eq!(q, [1.75, 1.5]);
    }
}
