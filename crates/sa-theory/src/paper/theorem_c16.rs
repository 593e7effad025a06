use sa_core::{Assumptions, NoiseAssumption, Stepsize};

use super::{Rate, setting::Setting};
use crate::{InMean, TheoryError};

/// Theorem C.16: the mean-square error under additive noise.
///
/// If `E‖M‖² ≤ σ²`, `β ≥ 2/λ'` and `h ≥ 2β`, then `E‖x_k − x*‖² ≤ c₅/(k + h)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TheoremC16 {
    /// `c₅ = 2he₀² + 28βσ²ζ₁/λ'²`.
    pub c5: f64,
    /// The theorem.
    pub bound: Rate<InMean>,
}

fn least(assumptions: &Assumptions) -> Result<Setting, TheoryError> {
    Setting::least(assumptions, NoiseAssumption::AdditiveInMean, 2.0)
}

impl TheoremC16 {
    /// The theorem for this stepsize.
    ///
    /// # Errors
    ///
    /// Names the condition on the noise or the stepsize that is not met.
    pub fn new(assumptions: &Assumptions, stepsize: &Stepsize) -> Result<Self, TheoryError> {
        let s = least(assumptions)?.at(stepsize, "2/(1 − λ)")?;
        s.require_h("2β", 2.0 * s.beta)?;
        let c5 = 2.0 * s.h * s.e02 + 28.0 * s.noise() * s.horizon2();
        Ok(Self {
            c5,
            bound: s.in_mean(c5)?,
        })
    }

    /// The stepsize with the least `β` and `h` that the theorem allows.
    ///
    /// # Errors
    ///
    /// If the noise does not meet the theorem's assumption, or the constants overflow.
    pub fn least_stepsize(assumptions: &Assumptions) -> Result<Stepsize, TheoryError> {
        least(assumptions).and_then(|s| s.stepsize(s.h))
    }
}
