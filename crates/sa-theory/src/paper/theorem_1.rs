use sa_core::{Assumptions, NoiseAssumption, Stepsize};

use super::{Rate, setting::Setting};
use crate::{Bound, Envelope, InMean, TheoryError};

/// Theorem 1: the mean-square error under multiplicative noise.
///
/// If `E‖M‖² ≤ σ²(1 + ‖x‖²)`, `β ≥ 2/λ'` and `h ≥ c₁`, then `E‖x_k − x*‖² ≤ c₂/(k + h)`.
///
/// ```
/// use sa_theory::{Assumptions, Bound, Noise, Norm, Stepsize, paper::Theorem1};
///
/// let assumptions = Assumptions {
///     norm: Norm::euclidean(3)?,
///     contraction_factor: 0.5,
///     initial_error: 0.0,
///     fixed_point_norm: 0.0,
///     noise: Noise::multiplicative(0.5),
///     sure_range: None,
/// };
/// let theorem = Theorem1::new(&assumptions, &Theorem1::least_stepsize(&assumptions)?)?;
/// assert_eq!((theorem.c1, theorem.c2), (456.0, 224.0));
/// assert_eq!(theorem.bound.error(896 - 456), 0.5);
///
/// let refusal = Theorem1::new(&assumptions, &Stepsize::harmonic(4.0, 8.0)?).unwrap_err();
/// assert_eq!(refusal.to_string(), "needs h ≥ c₁ = 456, but h = 8");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Theorem1 {
    /// `c₁ = 2β + 112βσ²ζ₁/λ'²`.
    pub c1: f64,
    /// `c₂ = 2he₀² + 28βσ²Γ₂ζ₁/λ'²`.
    pub c2: f64,
    /// `Γ₂ = 2 + 8e₀² + 4‖x*‖²`, which bounds `E[1 + ‖x_k‖²]` by Lemma 3.12(b).
    pub gamma2: f64,
    /// The theorem, and Lemma 3.12(a).
    pub bound: Rate<InMean>,
    /// Lemma 3.11(a) at `Γ₁ = Γ₂`: `E‖ξ_k‖² ≤ 2σ²Γ₂ζ₁β/(k + h)`.
    pub averaged_noise: Rate<InMean>,
    /// Lemma 3.11(b) at `Γ₁ = Γ₂`: `E‖z_k − x*‖² ≤ (he₀² + 12σ²Γ₂ζ₁β/λ'²)/(k + h)`.
    pub auxiliary: Rate<InMean>,
}

fn least(assumptions: &Assumptions) -> Result<Setting, TheoryError> {
    Setting::least(assumptions, NoiseAssumption::MultiplicativeInMean, 2.0)
}

fn c1(s: &Setting) -> f64 {
    2.0 * s.beta + 112.0 * s.noise() * s.horizon2()
}

impl Theorem1 {
    /// The theorem for this stepsize.
    ///
    /// # Errors
    ///
    /// Names the condition on the noise or the stepsize that is not met.
    pub fn new(assumptions: &Assumptions, stepsize: &Stepsize) -> Result<Self, TheoryError> {
        Self::of(least(assumptions)?.at(stepsize, "2/(1 − λ)")?)
    }

    /// The stepsize with the least `β` and `h` that the theorem allows.
    ///
    /// # Errors
    ///
    /// If the noise does not meet the theorem's assumption, or the constants overflow.
    pub fn least_stepsize(assumptions: &Assumptions) -> Result<Stepsize, TheoryError> {
        least(assumptions).and_then(|s| s.stepsize(c1(&s)))
    }

    /// Remark 2.3: with `h < c₁`, the bound from step `k₀ = ⌈c₁ − h⌉` on.
    ///
    /// `x_{k₀}` is random, so its error is taken from the mean-square envelope. That is sound because
    /// `c₂` is affine in `e₀²`, and `c₁` does not depend on it.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new) but for the condition on `h`, and if there is no envelope up to
    /// `k₀`.
    pub fn restarted(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
    ) -> Result<Rate<InMean>, TheoryError> {
        let s = least(assumptions)?.at(stepsize, "2/(1 − λ)")?;
        let first_step = s.restart_step(c1(&s))?;
        let error = Envelope::mean_square(assumptions, stepsize, first_step)?.error(first_step);
        Ok(Rate {
            first_step,
            ..Self::of(s.restart(first_step, error))?.bound
        })
    }

    fn of(s: Setting) -> Result<Self, TheoryError> {
        s.require_h("c₁", c1(&s))?;
        let gamma2 = 2.0 + 8.0 * s.e02 + 4.0 * s.star2;
        let start = s.h * s.e02;
        let noise = s.noise() * gamma2;
        let c2 = 2.0 * start + 28.0 * noise * s.horizon2();
        Ok(Self {
            c1: c1(&s),
            c2,
            gamma2,
            bound: s.in_mean(c2)?,
            averaged_noise: s.in_mean(2.0 * noise)?,
            auxiliary: s.in_mean(start + 12.0 * noise * s.horizon2())?,
        })
    }
}
