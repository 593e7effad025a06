//! Adding to a [`Tally`](crate::Tally) one coordinate at a time, perhaps on several threads.

use std::ops::Range;

use fearless_simd::prelude::*;
use sa_norms::largest;

use crate::{
    Totals,
    kernel::share::{higher, lower},
};

/// Values of `Y = sample − x` in one coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Offsets {
    sum: f64,
    squares: f64,
    least: f64,
    greatest: f64,
}

impl Offsets {
    /// None yet.
    pub const NONE: Self = Self {
        sum: 0.0,
        squares: 0.0,
        least: f64::INFINITY,
        greatest: f64::NEG_INFINITY,
    };

    /// Counts `y` so many times, which may be none.
    #[inline(always)]
    pub fn add(&mut self, y: f64, times: f64) {
        self.sum += times * y;
        self.squares += times * y * y;
        // If it was not drawn, every bit is set: a NaN, which no comparison takes. That needs no branch.
        let drawn = f64::from_bits(y.to_bits() | u64::from(times == 0.0).wrapping_neg());
        self.least = lower(self.least, drawn);
        self.greatest = higher(self.greatest, drawn);
    }
}

/// The [`Offsets`] of some neighbouring coordinates, laid out for the vector unit.
#[derive(Clone, Debug)]
pub struct OffsetTile {
    sum: [f64; Self::LEN],
    squares: [f64; Self::LEN],
    least: [f64; Self::LEN],
    greatest: [f64; Self::LEN],
}

impl OffsetTile {
    /// The most coordinates.
    pub const LEN: usize = 64;

    /// None yet.
    pub const NONE: Self = Self {
        sum: [Offsets::NONE.sum; _],
        squares: [Offsets::NONE.squares; _],
        least: [Offsets::NONE.least; _],
        greatest: [Offsets::NONE.greatest; _],
    };

    /// Sets those of one coordinate.
    ///
    /// # Panics
    ///
    /// Unless its place is below [`LEN`](Self::LEN).
    #[inline(always)]
    pub fn set(&mut self, place: usize, offsets: Offsets) {
        self.sum[place] = offsets.sum;
        self.squares[place] = offsets.squares;
        self.least[place] = offsets.least;
        self.greatest[place] = offsets.greatest;
    }

    /// Changes the sign of every `Y`.
    #[inline(always)]
    pub fn negate(&mut self) {
        for place in 0..Self::LEN {
            self.sum[place] = -self.sum[place];
            (self.least[place], self.greatest[place]) = (-self.greatest[place], -self.least[place]);
        }
    }
}

/// The extremes that [`Totals`] keeps.
#[derive(Clone, Copy, Debug)]
struct Extremes {
    lowest_entry: f64,
    highest_entry: f64,
    largest: f64,
}

/// What a section cannot write to the totals itself.
#[derive(Debug)]
pub(crate) struct Findings {
    extremes: Extremes,
    /// The batches that reach into other sections, with their coordinates.
    strays: Vec<(Range<usize>, OffsetTile)>,
}

impl Findings {
    #[inline(always)]
    pub fn add_to(self, totals: &mut Totals) {
        totals.lowest_entry = lower(totals.lowest_entry, self.extremes.lowest_entry);
        totals.highest_entry = higher(totals.highest_entry, self.extremes.highest_entry);
        totals.largest = largest([totals.largest, self.extremes.largest]);
        for (coordinates, batch) in &self.strays {
            for (place, coordinate) in coordinates.clone().enumerate() {
                totals.sum[coordinate] += batch.sum[place];
                totals.squares[coordinate] += batch.squares[place];
            }
        }
    }
}

/// One thread's part of a tally. It takes any coordinate, but is quick only for its own.
#[derive(Debug)]
pub struct TallySection<'a> {
    point: &'a [f64],
    /// The coordinate at which the next two start.
    first: usize,
    sum: &'a mut [f64],
    squares: &'a mut [f64],
    findings: Findings,
}

impl<'a> TallySection<'a> {
    #[inline(always)]
    pub(crate) fn whole(totals: &'a mut Totals) -> Self {
        Self::new(&totals.point, 0, &mut totals.sum, &mut totals.squares)
    }

    #[inline(always)]
    fn new(point: &'a [f64], first: usize, sum: &'a mut [f64], squares: &'a mut [f64]) -> Self {
        let extremes = Extremes {
            lowest_entry: f64::INFINITY,
            highest_entry: f64::NEG_INFINITY,
            largest: 0.0,
        };
        Self {
            point,
            first,
            sum,
            squares,
            findings: Findings {
                extremes,
                strays: Vec::new(),
            },
        }
    }

    /// Gives up the coordinates before `end`.
    pub(crate) fn split_off_before(&mut self, end: usize) -> Self {
        let first = std::mem::replace(&mut self.first, end);
        let (sum, squares);
        (sum, self.sum) = std::mem::take(&mut self.sum).split_at_mut(end - first);
        (squares, self.squares) = std::mem::take(&mut self.squares).split_at_mut(end - first);
        Self::new(self.point, first, sum, squares)
    }

    #[inline(always)]
    pub(crate) fn into_findings(self) -> Findings {
        self.findings
    }

    /// Its own coordinates.
    #[inline(always)]
    pub fn coordinates(&self) -> Range<usize> {
        self.first..self.first + self.sum.len()
    }

    /// Where the samples are drawn, in every coordinate.
    #[inline(always)]
    pub fn point(&self) -> &'a [f64] {
        self.point
    }

    /// Adds the start of a batch to these coordinates.
    ///
    /// # Panics
    ///
    /// If there are no such coordinates, or more than a batch holds.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, coordinates: Range<usize>, batch: &OffsetTile) {
        self.note_extremes(simd, &self.point[coordinates.clone()], batch);
        let own = self.coordinates();
        if own.start <= coordinates.start && coordinates.end <= own.end {
            let places = coordinates.start - own.start..coordinates.end - own.start;
            for (sum, new) in self.sum[places.clone()].iter_mut().zip(&batch.sum) {
                *sum += new;
            }
            for (sum, new) in self.squares[places].iter_mut().zip(&batch.squares) {
                *sum += new;
            }
        } else {
            self.findings.strays.push((coordinates, batch.clone()));
        }
    }

    #[inline(always)]
    fn note_extremes<S: Simd>(&mut self, simd: S, point: &[f64], batch: &OffsetTile) {
        let seen = &mut self.findings.extremes;
        let whole = point.len() - point.len() % S::f64s::LEN;
        if whole > 0 {
            let mut lowest = S::f64s::splat(simd, seen.lowest_entry);
            let mut highest = S::f64s::splat(simd, seen.highest_entry);
            let mut furthest = S::f64s::splat(simd, 0.0);
            for first in (0..whole).step_by(S::f64s::LEN) {
                let lanes = first..first + S::f64s::LEN;
                let x = S::f64s::from_slice(simd, &point[lanes.clone()]);
                let least = S::f64s::from_slice(simd, &batch.least[lanes.clone()]);
                let greatest = S::f64s::from_slice(simd, &batch.greatest[lanes]);
                lowest = lowest.min(x + least);
                highest = highest.max(x + greatest);
                furthest = furthest.max(greatest.max(-least));
            }
            seen.lowest_entry = lowest.reduce_min();
            seen.highest_entry = highest.reduce_max();
            seen.largest = higher(seen.largest, furthest.reduce_max());
        }
        for (place, x) in point.iter().enumerate().skip(whole) {
            let (least, greatest) = (batch.least[place], batch.greatest[place]);
            seen.lowest_entry = lower(seen.lowest_entry, x + least);
            seen.highest_entry = higher(seen.highest_entry, x + greatest);
            seen.largest = higher(seen.largest, higher(greatest, -least));
        }
        // A NaN is in no extreme, but it is in its sum.
        let sums = batch.sum[..point.len()].iter();
        if sums.fold(false, |any, sum| any | sum.is_nan()) {
            seen.largest = f64::NAN;
        }
    }
}
