//! Sums of samples at one point.

use ndarray::{ArrayView1, ArrayViewMut1, AsArray};
use sa_norms::{Norm, largest};
use serde::{Deserialize, Serialize};

use crate::{CoreError, any_float};

/// What a [`Tally`] holds, of `Y = sample − x`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// `x`.
    pub point: Vec<f64>,
    /// How many samples there are.
    pub count: u64,
    /// The sum of `Y`.
    pub sum: Vec<f64>,
    /// The sum of the square of each coordinate of `Y`.
    pub squares: Vec<f64>,
    /// The largest coordinate of any `Y` in absolute value, or NaN if one was.
    #[serde(with = "any_float")]
    pub largest: f64,
    /// The least entry of any sample.
    #[serde(with = "any_float")]
    pub lowest_entry: f64,
    /// The greatest entry of any sample.
    #[serde(with = "any_float")]
    pub highest_entry: f64,
}

/// The lesser, in one instruction. A NaN is left to [`Totals::largest`].
#[inline(always)]
fn lower(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

#[inline(always)]
fn higher(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// Adds up samples that are drawn at one point `x`.
#[derive(Clone, Debug)]
pub struct Tally {
    norm: Norm,
    scratch: Vec<f64>,
    totals: Totals,
}

impl Tally {
    /// An empty tally at `point`.
    ///
    /// # Errors
    ///
    /// If the point has the wrong length, or is not finite.
    pub fn new<'a>(norm: &Norm, point: impl AsArray<'a, f64>) -> Result<Self, CoreError> {
        let point = point.into();
        let totals = Totals {
            point: point.to_vec(),
            count: 0,
            sum: vec![0.0; point.len()],
            squares: vec![0.0; point.len()],
            largest: 0.0,
            lowest_entry: f64::INFINITY,
            highest_entry: f64::NEG_INFINITY,
        };
        Self::from_totals(norm, totals)
    }

    /// A tally that goes on from saved totals.
    ///
    /// # Errors
    ///
    /// If they have the wrong length, or the point is not finite.
    pub fn from_totals(norm: &Norm, totals: Totals) -> Result<Self, CoreError> {
        CoreError::check_point("the point", (&totals.point).into(), norm.dim())?;
        CoreError::check_length("the sum", totals.sum.len(), norm.dim())?;
        CoreError::check_length("the sum of squares", totals.squares.len(), norm.dim())?;
        Ok(Self {
            norm: norm.clone(),
            scratch: vec![0.0; norm.dim()],
            totals,
        })
    }

    /// Where the samples are drawn.
    pub fn point(&self) -> ArrayView1<'_, f64> {
        (&self.totals.point).into()
    }

    /// The sums so far.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// Adds the sample that `sample(x, out)` writes.
    #[inline(always)]
    pub fn add_with(&mut self, sample: impl FnOnce(ArrayView1<f64>, ArrayViewMut1<f64>)) {
        let Self {
            norm,
            scratch,
            totals,
        } = self;
        sample((&totals.point).into(), (&mut *scratch).into());
        let (mut lowest, mut highest) = (totals.lowest_entry, totals.highest_entry);
        for ((y, x), sum) in scratch.iter_mut().zip(&totals.point).zip(&mut totals.sum) {
            (lowest, highest) = (lower(lowest, *y), higher(highest, *y));
            *y -= x;
            *sum += *y;
        }
        (totals.lowest_entry, totals.highest_entry) = (lowest, highest);
        norm.to_coordinates(scratch);
        for (squares, y) in totals.squares.iter_mut().zip(&*scratch) {
            *squares += y * y;
        }
        totals.largest = largest([totals.largest, largest(scratch.iter().copied())]);
        totals.count += 1;
    }

    /// A way to add samples one coordinate at a time. There is one only in the plain max norm.
    pub fn by_coordinate(&mut self) -> Option<ByCoordinate<'_>> {
        self.norm
            .is_max()
            .then_some(ByCoordinate::new(&mut self.totals))
    }

    /// Empties the tally, and moves it to `point`.
    ///
    /// # Errors
    ///
    /// If the point has the wrong length.
    pub fn restart_at(&mut self, point: &[f64]) -> Result<(), CoreError> {
        CoreError::check_length("the point", point.len(), self.norm.dim())?;
        let totals = &mut self.totals;
        totals.point.copy_from_slice(point);
        totals.count = 0;
        totals.sum.fill(0.0);
        totals.squares.fill(0.0);
        totals.largest = 0.0;
        (totals.lowest_entry, totals.highest_entry) = (f64::INFINITY, f64::NEG_INFINITY);
        Ok(())
    }
}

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

    /// The same values times a sign, which is 1 or −1.
    #[must_use]
    #[inline(always)]
    pub fn signed(self, sign: f64) -> Self {
        if sign > 0.0 {
            self
        } else {
            Self {
                sum: -self.sum,
                squares: self.squares,
                least: -self.greatest,
                greatest: -self.least,
            }
        }
    }
}

/// Adds to a [`Tally`] one coordinate at a time. A coordinate that is left out has `Y = 0`.
#[derive(Debug)]
pub struct ByCoordinate<'a> {
    totals: &'a mut Totals,
    // The running extremes stay here, and so in registers, until it is dropped. In memory, each coordinate
    // would wait for the store of the one before.
    lowest_entry: f64,
    highest_entry: f64,
    largest: f64,
}

impl<'a> ByCoordinate<'a> {
    fn new(totals: &'a mut Totals) -> Self {
        Self {
            lowest_entry: totals.lowest_entry,
            highest_entry: totals.highest_entry,
            largest: totals.largest,
            totals,
        }
    }
}

impl Drop for ByCoordinate<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.totals.lowest_entry = self.lowest_entry;
        self.totals.highest_entry = self.highest_entry;
        self.totals.largest = self.largest;
    }
}

impl ByCoordinate<'_> {
    /// Where the samples are drawn.
    #[inline(always)]
    pub fn point(&self) -> &[f64] {
        &self.totals.point
    }

    /// Adds one coordinate of some samples.
    ///
    /// # Panics
    ///
    /// If there is no such coordinate.
    #[inline(always)]
    pub fn add(&mut self, coordinate: usize, offsets: Offsets) {
        let totals = &mut *self.totals;
        let x = totals.point[coordinate];
        totals.sum[coordinate] += offsets.sum;
        totals.squares[coordinate] += offsets.squares;
        self.lowest_entry = lower(self.lowest_entry, x + offsets.least);
        self.highest_entry = higher(self.highest_entry, x + offsets.greatest);
        self.largest = higher(self.largest, higher(offsets.greatest, -offsets.least));
        if offsets.sum.is_nan() {
            std::hint::cold_path();
            self.largest = f64::NAN;
        }
    }

    /// Counts so many whole samples.
    #[inline(always)]
    pub fn count(&mut self, samples: u64) {
        self.totals.count += samples;
    }
}
