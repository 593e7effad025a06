//! The one shape that all the paper's bounds have.

use std::{f64::consts::PI, ops::RangeInclusive};

use crate::{Bound, FailureProbability, Guarantee, TheoryError, bound::limit_for};

/// The `δ` in the paper's formulas. Its all-time theorems fail with probability `π²δ/3`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PaperDelta(f64);

impl PaperDelta {
    /// Needs `0 < π²·delta/3 < 1`.
    ///
    /// # Errors
    ///
    /// If it is not so.
    pub fn new(delta: f64) -> Result<Self, TheoryError> {
        FailureProbability::new(delta * PI * PI / 3.0).map(|_| Self(delta))
    }

    /// The number that goes in the formulas.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl From<FailureProbability> for PaperDelta {
    fn from(delta: FailureProbability) -> Self {
        Self(delta.get() * 3.0 / (PI * PI))
    }
}

impl From<PaperDelta> for FailureProbability {
    fn from(delta: PaperDelta) -> Self {
        Self(delta.0 * PI * PI / 3.0)
    }
}

/// The bound `√((a + b·ln(k + 1))/(k + h))`, holding in the sense `G`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate<G> {
    pub(super) a: f64,
    pub(super) b: f64,
    pub(super) h: f64,
    /// A restarted theorem counts `k` from here.
    pub(super) first_step: u64,
    pub(super) resolution: f64,
    pub(super) guarantee: G,
}

impl<G> Rate<G> {
    /// The step from which it holds: 0, or `k₀` after a restart.
    pub fn first_step(&self) -> u64 {
        self.first_step
    }

    /// The step from which the bound stays at or below `error`. It may be too large for a `u64`.
    ///
    /// # Errors
    ///
    /// If the error is not positive, or is below what double precision can support.
    pub fn steps_for(&self, error: f64) -> Result<f64, TheoryError> {
        sa_core::Requirement::Positive.check("the error ε", error)?;
        // The map is increasing, so from above it falls to its largest fixed point and never past it.
        let map = |k: f64| ((self.a + self.b * libm::log1p(k)) / error / error - self.h).max(0.0);
        let steps = (0..200).fold(f64::MAX, |k, _| map(k)).ceil() + self.first_step as f64;
        if error < self.resolution || !steps.is_finite() {
            return Err(TheoryError::OutOfReach {
                wanted: error,
                best: self.resolution,
            });
        }
        Ok(steps)
    }
}

impl<G: Copy + Into<Guarantee> + Send + Sync> Bound for Rate<G> {
    fn error(&self, step: u64) -> f64 {
        let Some(k) = step.checked_sub(self.first_step) else {
            return f64::INFINITY;
        };
        ((self.a + self.b * libm::log1p(k as f64)) / (k as f64 + self.h))
            .sqrt()
            .max(self.resolution)
    }

    fn least_error(&self, steps: RangeInclusive<u64>) -> f64 {
        // It rises at most once and then falls, so its least value is at an end.
        let (first, last) = steps.into_inner();
        self.error(first.max(self.first_step).min(last))
            .min(self.error(last))
    }

    fn guarantee(&self) -> Guarantee {
        self.guarantee.into()
    }
}

limit_for!(Rate);
