//! The kernel of Q-learning with one pair at each step, on the records of [`slots`](super::slots).

use sa_core::{
    kernel::{
        Block, BlockLayout, BlockSpec, Vector, WIDEST, apart,
        fearless_simd::{f64x4, f64x8, prelude::*},
    },
    with_simd,
};

use super::slots::{EXACT, Group, LINE, RECORD, SCALE, SPARE, Slots, Window};
use crate::draw::{
    Lanes, MOST_LANES, MoveSource, Moves, Update, Worst, columns,
    moves::{self, BATCH},
    set_bits,
};

/// A wider block has more to do while it waits for memory. It narrows to stay within this many bytes.
const MOST_BYTES: usize = 16 << 20;

pub(super) fn layout(slots: &Slots) -> BlockLayout {
    let copies = MOST_BYTES / (slots.len() * size_of::<f64>());
    BlockLayout::of_width((copies * MOST_LANES).clamp(MOST_LANES, WIDEST))
}

/// The source gives moves [between slots](Slots::to_slots).
pub(super) fn block<'a>(
    slots: &'a Slots,
    spec: BlockSpec<'a>,
    source: impl MoveSource + 'a,
) -> Box<dyn Block + 'a> {
    moves::block(&spec, source, OnePair::new(slots, &spec))
}

pub(super) struct OnePair<'a> {
    pub slots: &'a Slots,
    pub window: Window,
    lanes: Lanes,
    weighted: bool,
    /// The records of each eight replicates take `length` numbers. They start at `first`, on a cache line.
    records: Vec<f64>,
    first: usize,
    length: usize,
    /// Its entries are slots.
    worst: Worst<WIDEST>,
}

/// Some steps of a block. Any `divisors` divide each move's step.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub stepsizes: &'a [f64],
    pub moves: &'a Moves,
    pub divisors: Option<&'a [f64; BATCH]>,
}

impl<'a> OnePair<'a> {
    pub fn new(slots: &'a Slots, spec: &BlockSpec) -> Self {
        let lanes = Lanes::of(spec);
        let (length, window) = (slots.len(), slots.window());
        let copies = lanes.width.div_ceil(MOST_LANES);
        // The padding is never touched, so it takes no memory.
        let mut records = vec![0.0; LINE + (copies - 1) * length + window.padded_len()];
        let first = records.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
        let own = &mut records[first..];
        write_start(slots, spec, &mut own[..length]);
        for copy in 1..copies {
            own.copy_within(..length, copy * length);
        }
        let weighted = spec.norm.weights().is_some();
        let worst = with_simd!(lanes.level, simd => scan(simd, &own[..length], 0, weighted));
        Self {
            slots,
            window,
            lanes,
            weighted,
            records,
            first,
            length,
            worst: Worst::all(worst),
        }
    }

    /// The records that hold a replicate, with their padding. Its line in them starts at [`line_of`].
    #[inline(always)]
    pub fn records(&self, lane: usize) -> &[f64] {
        &self.records[self.first + lane / MOST_LANES * self.length..][..self.window.padded_len()]
    }

    /// [`Update::advance`], with divisors.
    pub fn take_steps(&mut self, batch: Batch, errors: &mut [f64]) {
        with_simd!(self.lanes.level, simd => match self.slots.group {
            Group::One => self.run(simd, Group::One, batch, errors),
            Group::Four => self.run(simd, Group::Four, batch, errors),
            Group::Line => self.run(simd, Group::Line, batch, errors),
        });
    }

    /// `group` is that of the slots, as a constant.
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, group: Group, batch: Batch, errors: &mut [f64]) {
        let count = S::f64s::LEN;
        let (slots, window, weighted) = (self.slots, self.window, self.weighted);
        let discount = slots.discount;
        let (block, length) = (self.lanes, self.length);
        let all = &mut self.records[self.first..];
        for lanes in block.vectors(simd) {
            let own = line_of(lanes.start);
            let records = &mut all[lanes.start / MOST_LANES * length..][..window.padded_len()];
            for (step, &stepsize) in batch.stepsizes.iter().enumerate() {
                // The mask changes nothing, but spares checks of the index.
                let first = (step * block.width + lanes.start) & (BATCH - count);
                let now = first..first + count;
                let ends = &batch.moves.ends[now.clone()];
                let rewards = S::f64s::from_slice(simd, &batch.moves.rewards[now.clone()]);

                let next = |lane: usize| &window.at(records, ends[lane][1])[own + lane * LINE..];
                let values = match group {
                    Group::One => S::f64s::from_fn(simd, |lane| next(lane)[0]),
                    Group::Four => best_of_four(columns(simd, next)),
                    Group::Line => best_of_lines(simd, slots, window, records, own, ends),
                };
                let mut target = rewards + values * discount;

                // Its check of bounds keeps the compiler from masking all the ends as one vector, and then
                // extracting them, which is slower.
                let written = &mut errors[now.clone()];
                let mut from = [0; MOST_LANES];
                for (from, &[slot, _]) in from.iter_mut().zip(ends) {
                    *from = slot;
                }
                let moved = |lane: usize| window.at(records, from[lane]);
                let old = S::f64s::from_fn(simd, |lane| moved(lane)[own + lane * LINE]);
                let exact = S::f64s::from_fn(simd, |lane| moved(lane)[EXACT]);
                if let Some(divisors) = batch.divisors {
                    target =
                        old + (target - old) / S::f64s::from_slice(simd, &divisors[now.clone()]);
                }
                let new = old + (target - old) * stepsize;
                let mut error = (new - exact).abs();
                if weighted {
                    error *= S::f64s::from_fn(simd, |lane| moved(lane)[SCALE]);
                }
                for lane in 0..count {
                    window.at_mut(records, from[lane])[own + lane * LINE] = new[lane];
                }

                let moved = S::u64s::from_fn(simd, |lane| ends[lane][0].into());
                let fallen = self.worst.note(Vector(simd), lanes.start, moved, error);
                for lane in set_bits(fallen.to_bitmask()).map(|lane| lanes.start + lane) {
                    std::hint::cold_path();
                    let found = scan(simd, &records[..length], line_of(lane), weighted);
                    self.worst.set(lane, found);
                }
                let errors = self.worst.errors(Vector(simd), lanes.start);
                errors.store_slice(written);
            }
        }
    }
}

/// Where a replicate's line starts in its records.
#[inline(always)]
pub(super) fn line_of(lane: usize) -> usize {
    lane % MOST_LANES * LINE
}

impl Update for OnePair<'_> {
    fn read(&self, lane: usize, out: &mut [f64]) {
        let q = &self.records(lane)[line_of(lane)..];
        for (out, &slot) in out.iter_mut().zip(&self.slots.by_pair) {
            *out = self.slots.sign * q[slot as usize];
        }
    }

    fn advance(&mut self, stepsizes: &[f64], moves: &Moves, errors: &mut [f64]) {
        let batch = Batch {
            stepsizes,
            moves,
            divisors: None,
        };
        self.take_steps(batch, errors);
    }
}

fn write_start(slots: &Slots, spec: &BlockSpec, records: &mut [f64]) {
    records.fill(SPARE);
    for (pair, &slot) in slots.by_pair.iter().enumerate() {
        let record = &mut records[slot as usize..];
        for lane in 0..MOST_LANES {
            record[lane * LINE] = slots.sign * spec.start[pair];
        }
        record[EXACT] = slots.sign * spec.target[pair];
        if let Some(weights) = spec.norm.weights() {
            record[SCALE] = weights[pair].recip();
        }
    }
    for line in records[slots.end() as usize..]
        .chunks_mut(LINE)
        .take(RECORD / LINE)
    {
        line[0] = 0.0;
    }
}

#[inline(always)]
fn best_of_four<S: Simd, V: SimdBase<S>>([a, b, c, d]: [V; 4]) -> V {
    a.max(b).max(c.max(d))
}

/// The best Q-value of each move's next state. `own` is the line of the vector's first replicate.
#[inline(always)]
fn best_of_lines<S: Simd>(
    simd: S,
    slots: &Slots,
    window: Window,
    records: &[f64],
    own: usize,
    ends: &[[u32; 2]],
) -> S::f64s {
    let mut fours = [[0.0; 4]; MOST_LANES];
    for (lane, &[_, next]) in ends.iter().enumerate() {
        let mut best = f64x8::splat(simd, SPARE);
        for first in slots.groups(next as usize) {
            let line = &window.at(records, first as u32)[own + lane * LINE..][..LINE];
            best = best.max(f64x8::from_slice(simd, line));
        }
        let (low, high): (f64x4<S>, _) = best.split();
        fours[lane] = low.max(high).to_array();
    }
    best_of_four(columns(simd, |lane| &fours[lane]))
}

/// The errors in a record, of the replicate whose line starts at `own`.
#[inline(always)]
fn errors_in<S: Simd>(simd: S, record: &[f64; RECORD], own: usize, weighted: bool) -> f64x8<S> {
    let line = |first: usize| f64x8::from_slice(simd, &record[first..first + LINE]);
    // The remainder changes nothing, but spares a check of the index.
    let errors = (line(own % EXACT) - line(EXACT)).abs();
    if weighted {
        errors * line(SCALE)
    } else {
        errors
    }
}

/// That replicate's slot with the largest error, and that error.
fn scan<S: Simd>(simd: S, records: &[f64], own: usize, weighted: bool) -> (usize, f64) {
    apart(
        simd,
        #[inline(always)]
        || {
            // By place: its largest error, and the record that has it. No branch depends on the errors.
            let mut most = f64x8::splat(simd, 0.0);
            let mut found = f64x8::splat(simd, 0.0);
            let mut first = found;
            for record in records.as_chunks().0 {
                let errors = errors_in(simd, record, own, weighted);
                found = errors.simd_gt(most).select(first, found);
                most = most.max(errors);
                first += RECORD as f64;
            }
            let top = most.reduce_max();
            let place = most.simd_eq(top).to_bitmask().trailing_zeros() as usize % LINE;
            (found[place] as usize + place, top)
        },
    )
}
