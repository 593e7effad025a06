//! Tables of which each lane has its own, and reads its own entries.

use sa_core::{
    Iterate,
    kernel::{BlockSpec, Lane, Scalar, apart, fearless_simd::Simd, worst_entry},
};

use super::{row::padding, walk::Step};
use crate::{
    Mdp,
    draw::{Gather, MOST_LANES, Worst, floats_from, set_bits, words_from},
};

/// The numbers in a cache line.
const LINE: usize = 8;

/// Where each lane's table starts, if a table has so many entries: on a cache line, so that few rows lie across
/// two. An entry's *place* is its index plus this.
#[inline(always)]
pub(super) fn origins<L: Lane>(lane: L, entries: usize) -> L::Word {
    words_from(lane, |i| (i * stride(entries)) as u64)
}

#[inline(always)]
fn stride(entries: usize) -> usize {
    entries.next_multiple_of(LINE)
}

/// Some numbers, of which each lane reads its own.
#[derive(Clone, Copy)]
pub(super) struct View<'a, L: Lane> {
    pub lane: L,
    pub values: &'a [f64],
}

impl<'a, L: Gather> View<'a, L> {
    #[inline(always)]
    pub fn new(lane: L, values: &'a [f64]) -> Self {
        Self { lane, values }
    }

    /// Places are references, here and elsewhere: to load them one by one is quicker than to extract them.
    #[inline(always)]
    pub fn get(&self, places: &L::Word) -> L::Float {
        floats_from(
            self.lane,
            #[inline(always)]
            |i| self.values[L::words(places)[i] as usize],
        )
    }

    /// The four entries from each place on.
    #[inline(always)]
    pub fn fours(&self, places: &L::Word) -> [L::Float; 4] {
        self.lane.fours(
            self.values,
            #[inline(always)]
            |i| L::words(places)[i],
        )
    }
}

/// The iterates of a register of runs, of which a step moves one entry each.
pub(super) trait Table<L: Lane> {
    fn view(&self, lane: L) -> View<'_, L>;

    /// Sets the entry of the step's pair.
    fn set(&mut self, step: &Step<L>, value: L::Float);
}

impl<S: Simd> Table<Scalar<S>> for Iterate<'_> {
    #[inline(always)]
    fn view(&self, lane: Scalar<S>) -> View<'_, Scalar<S>> {
        View::new(lane, self)
    }

    #[inline(always)]
    fn set(&mut self, step: &Step<Scalar<S>>, value: f64) {
        Iterate::set(self, step.pair as usize, value);
    }
}

/// Tables that follow each other as their [`origins`] do, and then [`padding`].
#[derive(Clone, Debug, Default)]
pub(super) struct Copies {
    values: Vec<f64>,
    /// They start here, on a cache line.
    first: usize,
    stride: usize,
}

impl Copies {
    pub fn new(mdp: &Mdp, table: &[f64], count: usize) -> Self {
        let stride = stride(table.len());
        let mut values = vec![0.0; LINE + count * stride + padding(mdp)];
        let first = values.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
        for copy in values[first..].chunks_mut(stride).take(count) {
            copy[..table.len()].copy_from_slice(table);
        }
        Self {
            values,
            first,
            stride,
        }
    }

    /// The place at which the table with this number starts.
    #[inline(always)]
    pub fn origin(&self, copy: usize) -> usize {
        copy * self.stride
    }

    /// The tables from the one with this number on.
    #[inline(always)]
    pub fn view<L: Gather>(&self, lane: L, copy: usize) -> View<'_, L> {
        View::new(lane, &self.values[self.first + self.origin(copy)..])
    }

    #[inline(always)]
    pub fn set<L: Lane>(&mut self, places: &L::Word, value: L::Float) {
        let values = &mut self.values[self.first..];
        for i in 0..L::WIDTH {
            values[L::words(places)[i] as usize] = L::floats(&value)[i];
        }
    }
}

/// Iterates that keep track of their errors in the max norm, as an [`Iterate`] does.
pub(super) struct Tracked<'a, L: Lane> {
    lane: L,
    copies: Copies,
    target: &'a [f64],
    worst: Worst<MOST_LANES>,
    /// Where the largest error has just fallen.
    has_fallen: L::Mask,
    /// The target's entries for the step in hand.
    exact: L::Float,
}

impl<'a, L: Gather> Tracked<'a, L> {
    #[inline(always)]
    pub fn new(lane: L, mdp: &Mdp, spec: &BlockSpec<'a>) -> Self {
        Self {
            lane,
            copies: Copies::new(mdp, spec.start, L::WIDTH),
            target: spec.target,
            worst: Worst::all(worst_entry(spec.start, spec.target)),
            has_fallen: lane.splat_mask(false),
            exact: lane.splat(0.0),
        }
    }

    /// It must come before each [`set`](Table::set), with the same step.
    #[inline(always)]
    pub fn prepare(&mut self, step: &Step<L>) {
        self.exact = View::new(self.lane, self.target).get(&step.pair);
    }

    /// It must come after each [`set`](Table::set).
    #[inline(always)]
    pub fn errors(&mut self) -> L::Float {
        for i in set_bits(L::bitmask(self.has_fallen)) {
            std::hint::cold_path();
            let (values, target) = (self.of_lane(i), self.target);
            let found = apart(
                self.lane.simd(),
                #[inline(always)]
                || worst_entry(values, target),
            );
            self.worst.set(i, found);
        }
        self.worst.errors(self.lane, 0)
    }

    pub fn of_lane(&self, lane: usize) -> &[f64] {
        &self.copies.view(self.lane, lane).values[..self.target.len()]
    }
}

impl<L: Gather> Table<L> for Tracked<'_, L> {
    #[inline(always)]
    fn view(&self, lane: L) -> View<'_, L> {
        self.copies.view(lane, 0)
    }

    #[inline(always)]
    fn set(&mut self, step: &Step<L>, value: L::Float) {
        self.copies.set::<L>(&step.place, value);
        let errors = L::abs(value - self.exact);
        self.has_fallen = self.worst.note(self.lane, 0, step.pair, errors);
    }
}
