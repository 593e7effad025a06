//! An iterate that keeps track of its own error.

use std::ops::{Deref, DerefMut};

use sa_norms::{Norm, largest};

use crate::kernel::worst_entry;

/// The iterate, as an [`UpdateRule`](crate::UpdateRule) sees it: a slice of numbers.
///
/// After a step that writes to the slice, the error is worked out from every entry. A step that moves only a
/// few should use [`set`](Self::set), which keeps an error in the max norm in about constant time.
#[derive(Debug)]
pub struct Iterate<'a> {
    values: &'a mut [f64],
    target: &'a [f64],
    worst: Worst,
    is_rewritten: bool,
}

/// The entry with the largest error, and the bits of that error, which are ordered as errors are, with NaN
/// on top.
#[derive(Clone, Copy, Debug)]
pub(super) struct Worst {
    index: usize,
    bits: u64,
}

impl Worst {
    /// No error passes this one, so it stays until there is a scan.
    pub const UNKNOWN: Self = Self {
        index: usize::MAX,
        bits: u64::MAX,
    };
}

impl<'a> Iterate<'a> {
    /// For calling a rule's [`step`](crate::UpdateRule::step) yourself.
    ///
    /// # Panics
    ///
    /// If the fixed point has fewer entries.
    pub fn new(values: &'a mut [f64], fixed_point: &'a [f64]) -> Self {
        Self::knowing(values, fixed_point, Worst::UNKNOWN)
    }

    #[inline(always)]
    pub(super) fn knowing(values: &'a mut [f64], target: &'a [f64], worst: Worst) -> Self {
        Self {
            target: &target[..values.len()],
            values,
            worst,
            is_rewritten: false,
        }
    }

    /// Changes one entry.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[inline(always)]
    pub fn set(&mut self, index: usize, value: f64) {
        self.values[index] = value;
        let bits = (value - self.target[index]).abs().to_bits();
        if bits > self.worst.bits {
            std::hint::cold_path();
            self.worst = Worst { index, bits };
        } else if index == self.worst.index && bits < self.worst.bits {
            std::hint::cold_path();
            self.worst = Worst::UNKNOWN;
        }
    }

    /// The error after a step, and what the next step can know of it. `None` is the max norm.
    #[inline(always)]
    pub(super) fn error(self, norm: Option<&Norm>) -> (f64, Worst) {
        let (values, target) = (&*self.values, self.target);
        if let Some(norm) = norm {
            return (norm.distance(values, target), Worst::UNKNOWN);
        }
        if self.is_rewritten {
            let error = largest(values.iter().zip(target).map(|(x, y)| x - y));
            return (error, Worst::UNKNOWN);
        }
        let mut worst = self.worst;
        if worst.bits == Worst::UNKNOWN.bits {
            std::hint::cold_path();
            let (index, error) = worst_entry(values, target);
            (worst.index, worst.bits) = (index, error.to_bits());
        }
        (f64::from_bits(worst.bits), worst)
    }
}

impl Deref for Iterate<'_> {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        self.values
    }
}

impl DerefMut for Iterate<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        self.is_rewritten = true;
        self.values
    }
}
