//! A declared moment, in place of a range.

use libm::pow;
use sa_core::Requirement::{Finite, Positive};
use serde::{Deserialize, Serialize};

use crate::TheoryError;

/// The promise that `E|X − centre|^order ≤ size^order`, for a quantity `X` that need have no bound.
///
/// Clipping `X` gives a bounded quantity whose mean is nearly the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// `p`, above 1. At 2, the size is a root mean square.
    pub order: f64,
    /// `σ`. The mean lies within this of the centre.
    pub size: f64,
    /// `c`.
    pub centre: f64,
}

impl Moment {
    /// Returns it if it makes sense.
    ///
    /// # Errors
    ///
    /// Unless the order is above 1, the size is positive, and all are finite.
    pub fn checked(self) -> Result<Self, TheoryError> {
        Positive.check("the order of a moment, less 1,", self.order - 1.0)?;
        Positive.check("the size of a moment", self.size)?;
        Finite.check("the centre of a moment", self.centre)?;
        Ok(self)
    }

    /// The most by which clipping to within `clip` of the centre can move the mean.
    ///
    /// It takes off `x − C` at a distance `x > C`, and `(x − C)/xᵖ` is largest at `x = pC/(p − 1)`.
    pub fn clipping_bias(self, clip: f64) -> f64 {
        let shrunk = (1.0 - 1.0 / self.order) * self.size / clip;
        self.size / self.order * pow(shrunk, self.order - 1.0)
    }
}
