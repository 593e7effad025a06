//! Tables of which each lane has its own, and reads its own entries.

use sa_core::{
    Iterate,
    kernel::{BlockSpec, Lane, Scalar, apart, fearless_simd::Simd},
};

use super::row::padding;
use crate::{
    Mdp,
    draw::{Gather, MOST_LANES, floats_from, set_bits},
};

/// The numbers in a cache line.
const LINE: usize = 8;

/// A table for each lane, to be read.
#[derive(Clone, Copy)]
pub(super) struct View<'a, L: Lane> {
    pub lane: L,
    values: &'a [f64],
    /// Where each lane's table starts.
    starts: &'a [u64; MOST_LANES],
}

impl<'a, L: Gather> View<'a, L> {
    /// The same table in every lane.
    #[inline(always)]
    pub fn shared(lane: L, values: &'a [f64]) -> Self {
        let starts = &[0; MOST_LANES];
        Self {
            lane,
            values,
            starts,
        }
    }

    /// Without the first so many entries.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        let values = &self.values[count..];
        Self { values, ..self }
    }

    /// Indices are references, here and elsewhere: to load them one by one is quicker than to extract them.
    #[inline(always)]
    pub fn get(&self, index: &L::Word) -> L::Float {
        floats_from(
            self.lane,
            #[inline(always)]
            |i| self.values[(self.starts[i] + L::words(index)[i]) as usize],
        )
    }

    /// The four entries from `index` on.
    #[inline(always)]
    pub fn fours(&self, index: &L::Word) -> [L::Float; 4] {
        self.lane.fours(
            self.values,
            #[inline(always)]
            |i| self.starts[i] + L::words(index)[i],
        )
    }
}

/// The iterates of a register of runs, of which a step moves one entry each.
pub(super) trait Table<L: Lane> {
    fn view(&self, lane: L) -> View<'_, L>;

    fn set(&mut self, index: L::Word, value: L::Float);
}

impl<S: Simd> Table<Scalar<S>> for Iterate<'_> {
    #[inline(always)]
    fn view(&self, lane: Scalar<S>) -> View<'_, Scalar<S>> {
        View::shared(lane, self)
    }

    #[inline(always)]
    fn set(&mut self, index: u64, value: f64) {
        Iterate::set(self, index as usize, value);
    }
}

/// A table for each lane, one after another, and then [`padding`].
#[derive(Clone, Debug, Default)]
pub(super) struct Copies {
    values: Vec<f64>,
    /// Where each starts: on a cache line, so that few rows lie across two.
    starts: [u64; MOST_LANES],
}

impl Copies {
    pub fn new(mdp: &Mdp, table: &[f64], count: usize) -> Self {
        let stride = table.len().next_multiple_of(LINE);
        let mut values = vec![0.0; LINE + count * stride + padding(mdp)];
        let first = values.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
        for copy in values[first..].chunks_mut(stride).take(count) {
            copy[..table.len()].copy_from_slice(table);
        }
        let starts = std::array::from_fn(|lane| (first + lane * stride) as u64);
        Self { values, starts }
    }

    #[inline(always)]
    pub fn view<L: Lane>(&self, lane: L) -> View<'_, L> {
        View {
            lane,
            values: &self.values,
            starts: &self.starts,
        }
    }

    #[inline(always)]
    pub fn places<L: Lane>(&self, lane: L, index: L::Word) -> L::Word {
        L::wrapping_add(lane.load_words(&self.starts[..L::WIDTH]), index)
    }

    /// Writes to some [`places`](Self::places).
    #[inline(always)]
    pub fn set<L: Lane>(&mut self, places: &L::Word, value: L::Float) {
        let values = &mut self.values[..];
        for i in 0..L::WIDTH {
            values[L::words(places)[i] as usize] = L::floats(&value)[i];
        }
    }

    fn of_lane(&self, lane: usize, length: usize) -> &[f64] {
        &self.values[self.starts[lane] as usize..][..length]
    }
}

/// Iterates that keep track of their errors in the max norm, as an [`Iterate`] does.
pub(super) struct Tracked<'a, L: Lane> {
    lane: L,
    copies: Copies,
    target: &'a [f64],
    /// The entry with the largest error, and the bits of that error, which are ordered as errors are, with NaN
    /// on top.
    worst: L::Word,
    bits: L::Word,
    /// Where that error has just fallen, so that another may be larger.
    has_fallen: L::Mask,
    /// Of the entries that are set next.
    places: L::Word,
    exact: L::Float,
}

impl<'a, L: Gather> Tracked<'a, L> {
    #[inline(always)]
    pub fn new(lane: L, mdp: &Mdp, spec: &BlockSpec<'a>) -> Self {
        let (worst, bits) = scan(lane.simd(), spec.start, spec.target);
        Self {
            lane,
            copies: Copies::new(mdp, spec.start, L::WIDTH),
            target: spec.target,
            worst: lane.splat_word(worst),
            bits: lane.splat_word(bits),
            has_fallen: lane.splat_mask(false),
            places: lane.splat_word(0),
            exact: lane.splat(0.0),
        }
    }

    /// It must come before each [`set`](Table::set), with the same index.
    #[inline(always)]
    pub fn prepare(&mut self, index: &L::Word) {
        self.exact = View::shared(self.lane, self.target).get(index);
        self.places = self.copies.places(self.lane, *index);
    }

    /// It must come after each [`set`](Table::set).
    #[inline(always)]
    pub fn errors(&mut self) -> L::Float {
        for i in set_bits(L::bitmask(self.has_fallen)) {
            std::hint::cold_path();
            let found = scan(self.lane.simd(), self.of_lane(i), self.target);
            (
                L::words_mut(&mut self.worst)[i],
                L::words_mut(&mut self.bits)[i],
            ) = found;
        }
        L::from_bits(self.bits)
    }

    pub fn of_lane(&self, lane: usize) -> &[f64] {
        self.copies.of_lane(lane, self.target.len())
    }
}

impl<L: Gather> Table<L> for Tracked<'_, L> {
    #[inline(always)]
    fn view(&self, lane: L) -> View<'_, L> {
        self.copies.view(lane)
    }

    #[inline(always)]
    fn set(&mut self, index: L::Word, value: L::Float) {
        self.copies.set::<L>(&self.places, value);
        let bits = L::to_bits(L::abs(value - self.exact));
        self.has_fallen = L::equal_word(index, self.worst) & L::less_word(bits, self.bits);
        let has_passed = L::less_word(self.bits, bits);
        self.worst = L::select_word(has_passed, index, self.worst);
        self.bits = L::select_word(has_passed, bits, self.bits);
    }
}

/// An entry with the largest error, and the bits of that error. No branch depends on the errors.
fn scan(simd: impl Simd, values: &[f64], target: &[f64]) -> (u64, u64) {
    apart(
        simd,
        #[inline(always)]
        || {
            let errors = values
                .iter()
                .zip(target)
                .map(|(x, y)| (x - y).abs().to_bits() as i64);
            let (mut top, mut found) = (0, 0);
            for bits in errors.clone() {
                top = top.max(bits);
            }
            for (index, bits) in errors.enumerate() {
                found = found.max(if bits == top { index as i64 } else { 0 });
            }
            (found as u64, top as u64)
        },
    )
}
