//! Closed intervals, and the arithmetic on them that the bounds need.

use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// The numbers from `low` to `high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The least.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl Interval {
    /// Every number.
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    /// No number: where a [`hull`](Self::hull) begins.
    pub const EMPTY: Self = Self::new(f64::INFINITY, f64::NEG_INFINITY);

    /// The numbers from `low` to `high`.
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// One number.
    pub const fn point(value: f64) -> Self {
        Self::new(value, value)
    }

    /// The numbers within `radius` of `centre`.
    pub fn around(centre: f64, radius: f64) -> Self {
        Self::new(centre - radius, centre + radius)
    }

    /// The distance between its ends.
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The number halfway between its ends.
    pub fn middle(self) -> f64 {
        (self.low + self.high) / 2.0
    }

    /// The largest absolute value in it.
    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Whether a number lies in it.
    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    /// The number in it that is nearest to `value`.
    pub fn nearest(self, value: f64) -> f64 {
        value.max(self.low).min(self.high)
    }

    /// What two intervals share. An end that is not a number says nothing.
    #[must_use]
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The least interval that holds both.
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// What two intervals for one number share. If they miss each other, that is the failure that `δ` allows. One of them
    /// is still true, so the result spans both.
    pub(crate) fn reconcile(self, other: Self) -> Self {
        let common = self.intersect(other);
        if common.width() < 0.0 {
            self.hull(other)
        } else {
            common
        }
    }

    /// The least interval that holds all of some others.
    pub fn hull_of(intervals: impl IntoIterator<Item = Self>) -> Self {
        intervals.into_iter().fold(Self::EMPTY, Self::hull)
    }

    /// The range of the larger of a number from each.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.max(other.high))
    }

    /// The range of a weighted sum, with a number from each interval.
    pub fn dot(weights: &[f64], intervals: &[Self]) -> Self {
        let mut total = Self::default();
        for (&weight, &interval) in weights.iter().zip(intervals) {
            total += interval * weight;
        }
        total
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl AddAssign for Interval {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Add<f64> for Interval {
    type Output = Self;

    fn add(self, shift: f64) -> Self {
        self + Self::point(shift)
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(0.0 - self.high, 0.0 - self.low)
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul<f64> for Interval {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        // Adding 0 turns −0 into 0.
        let (low, high) = (self.low * factor + 0.0, self.high * factor + 0.0);
        if factor < 0.0 {
            Self::new(high, low)
        } else {
            Self::new(low, high)
        }
    }
}
