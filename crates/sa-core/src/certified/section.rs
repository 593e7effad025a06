//! Adding to a [`Tally`](crate::Tally) one coordinate at a time, perhaps on several threads.

use std::{hint::select_unpredictable, ops::Range};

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
        // No comparison takes a NaN.
        let drawn = select_unpredictable(times > 0.0, y, f64::NAN);
        self.least = lower(self.least, drawn);
        self.greatest = higher(self.greatest, drawn);
    }
}

/// The extremes that [`Totals`] keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extremes {
    lowest_entry: f64,
    highest_entry: f64,
    largest: f64,
}

impl Extremes {
    pub fn add_to(self, totals: &mut Totals) {
        totals.lowest_entry = lower(totals.lowest_entry, self.lowest_entry);
        totals.highest_entry = higher(totals.highest_entry, self.highest_entry);
        totals.largest = largest([totals.largest, self.largest]);
    }
}

/// One thread's part of a tally.
#[derive(Debug)]
pub struct TallySection<'a> {
    point: &'a [f64],
    /// The coordinate at which the next two start.
    first: usize,
    sum: &'a mut [f64],
    squares: &'a mut [f64],
    pub(crate) extremes: Extremes,
}

impl<'a> TallySection<'a> {
    pub(crate) fn new(
        point: &'a [f64],
        first: usize,
        sum: &'a mut [f64],
        squares: &'a mut [f64],
    ) -> Self {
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
            extremes,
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

    /// Adds to one coordinate.
    ///
    /// # Panics
    ///
    /// If it is not one of its own.
    #[inline(always)]
    pub fn add(&mut self, coordinate: usize, offsets: Offsets) {
        self.sum[coordinate - self.first] += offsets.sum;
        self.squares[coordinate - self.first] += offsets.squares;
        let (x, seen) = (self.point[coordinate], &mut self.extremes);
        seen.lowest_entry = lower(seen.lowest_entry, x + offsets.least);
        seen.highest_entry = higher(seen.highest_entry, x + offsets.greatest);
        seen.largest = higher(seen.largest, higher(offsets.greatest, -offsets.least));
        // A NaN is in no extreme, but it is in its sum.
        if offsets.sum.is_nan() {
            seen.largest = f64::NAN;
        }
    }
}
