use sa_core::{Assumptions, NoiseAssumption, Stepsize};

use super::{Rate, setting::Setting};
use crate::{FailureProbability, TheoryError};

/// Theorem C.18: the all-time error under additive noise.
///
/// If `‖M‖ ≤ σ` surely, `β ≥ 2/λ'` and `h ≥ 2β`, then with probability at least `1 − π²δ/3`, for all
/// `k` at once, `‖x_k − x*‖² ≤ (c₆ + c₇ℓ_k)/(k + h)`. Here `ℓ_k = ln(d(k + 1)/δ)`, and `δ` is the
/// [`PaperDelta`](super::PaperDelta) of the failure probability that you give.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TheoremC18 {
    /// `c₆ = 2he₀²`.
    pub c6: f64,
    /// `c₇ = 112βσ²ζ₂/λ'²`.
    pub c7: f64,
    /// The theorem.
    pub bound: Rate<FailureProbability>,
    /// `G_k`: `‖ξ_k‖² ≤ 8βσ²ζ₂ℓ_k/(k + h)`.
    pub event_g: Rate<FailureProbability>,
}

fn least(assumptions: &Assumptions) -> Result<Setting, TheoryError> {
    Setting::least(assumptions, NoiseAssumption::Additive, 2.0)
}

impl TheoremC18 {
    /// The theorem for this stepsize.
    ///
    /// # Errors
    ///
    /// Names the condition on the noise or the stepsize that is not met.
    pub fn new(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        delta: FailureProbability,
    ) -> Result<Self, TheoryError> {
        let s = least(assumptions)?.at(stepsize, "2/(1 − λ)")?;
        s.require_h("2β", 2.0 * s.beta)?;
        let c6 = 2.0 * s.h * s.e02;
        let c7 = 112.0 * s.noise() * s.horizon2();
        Ok(Self {
            c6,
            c7,
            bound: s.all_time(c6, c7, delta)?,
            event_g: s.all_time(0.0, 8.0 * s.noise(), delta)?,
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
