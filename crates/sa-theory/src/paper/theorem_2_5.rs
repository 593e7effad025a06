use sa_core::{Assumptions, NoiseAssumption, Stepsize};

use super::{Rate, setting::Setting};
use crate::{Bound, Envelope, FailureProbability, TheoryError};

/// Theorem 2.5: the all-time error under multiplicative noise.
///
/// If `‖M‖² ≤ σ²(1 + ‖x‖²)` surely, `β ≥ 4/λ'` and `h ≥ c₃`, then with probability at least
/// `1 − π²δ/3`, for all `k` at once, `‖x_k − x*‖² ≤ c₄ℓ_k/(k + h)`. Here `ℓ_k = ln(d(k + 1)/δ)`, and
/// `δ` is the [`PaperDelta`](super::PaperDelta) of the failure probability that you give.
///
/// By Lemmas 3.13 to 3.15, the events `A_k`, `B_k` and `C_k` all hold with that same probability.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Theorem2_5 {
    /// `c₃ = 2β + A ln(Ad/δ) + 1`, with `A = 672βσ²ζ₂/λ'²`.
    pub c3: f64,
    /// `c₄ = 2he₀²/ln(d/δ) + 14Γ₃/λ'²`.
    pub c4: f64,
    /// `Γ₃ = 24βσ²ζ₂(1 + 2‖x*‖² + 4e₀²)`.
    pub gamma3: f64,
    /// The theorem.
    pub bound: Rate<FailureProbability>,
    /// `A_k`: `‖z_k − x*‖² ≤ (he₀² + 6Γ₃ℓ_k/λ'²)/(k + h)`.
    pub event_a: Rate<FailureProbability>,
    /// `B_k`: `‖ξ_k‖² ≤ Γ₃ℓ_k/(k + h)`.
    pub event_b: Rate<FailureProbability>,
    /// `C_k`: `‖x_k − x*‖² ≤ (2he₀² + 14Γ₃ℓ_k/λ'²)/(k + h)`.
    pub event_c: Rate<FailureProbability>,
}

fn least(assumptions: &Assumptions) -> Result<Setting, TheoryError> {
    Setting::least(assumptions, NoiseAssumption::Multiplicative, 4.0)
}

fn c3(s: &Setting, delta: FailureProbability) -> f64 {
    let a = 672.0 * s.noise() * s.horizon2();
    2.0 * s.beta
        + if a > 0.0 {
            a * (libm::log(a) + s.log(delta))
        } else {
            0.0
        }
        + 1.0
}

impl Theorem2_5 {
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
        Self::of(least(assumptions)?.at(stepsize, "4/(1 − λ)")?, delta)
    }

    /// The stepsize with the least `β` and `h` that the theorem allows.
    ///
    /// # Errors
    ///
    /// If the noise does not meet the theorem's assumption, or the constants overflow.
    pub fn least_stepsize(
        assumptions: &Assumptions,
        delta: FailureProbability,
    ) -> Result<Stepsize, TheoryError> {
        least(assumptions).and_then(|s| s.stepsize(c3(&s, delta)))
    }

    /// Remark 2.6: with `h < c₃`, the bound from step `k₀ = ⌈c₃ − h⌉` on.
    ///
    /// `x_{k₀}` is random, so half of `delta` goes on the all-time envelope for its error. If you have
    /// observed that error, call [`new`](Self::new) with it and with `h + k₀` instead.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new) but for the condition on `h`, and if there is no envelope up to
    /// `k₀`.
    pub fn restarted(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        delta: FailureProbability,
    ) -> Result<Rate<FailureProbability>, TheoryError> {
        let s = least(assumptions)?.at(stepsize, "4/(1 − λ)")?;
        if let Ok(theorem) = Self::of(s, delta) {
            return Ok(theorem.bound);
        }
        let half = FailureProbability(delta.get() / 2.0);
        let first_step = s.restart_step(c3(&s, half))?;
        let error = Envelope::all_time(assumptions, stepsize, half, first_step)?.error(first_step);
        Ok(Rate {
            first_step,
            guarantee: delta,
            ..Self::of(s.restart(first_step, error), half)?.bound
        })
    }

    fn of(s: Setting, delta: FailureProbability) -> Result<Self, TheoryError> {
        let c3 = c3(&s, delta);
        s.require_h("c₃", c3)?;
        let gamma3 = 24.0 * s.noise() * (1.0 + 2.0 * s.star2 + 4.0 * s.e02);
        let start = s.h * s.e02;
        let drift = gamma3 * s.horizon2();
        let c4 = 2.0 * start / s.log(delta) + 14.0 * drift;
        Ok(Self {
            c3,
            c4,
            gamma3,
            bound: s.all_time(0.0, c4, delta)?,
            event_a: s.all_time(start, 6.0 * drift, delta)?,
            event_b: s.all_time(0.0, gamma3, delta)?,
            event_c: s.all_time(2.0 * start, 14.0 * drift, delta)?,
        })
    }
}
