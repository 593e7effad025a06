//! The lemmas that stand alone. Those that assume a theorem's setting are fields of that theorem:
//! 3.11 and 3.12 of [`Theorem1`](super::Theorem1), and 3.13 and 3.14 of [`Theorem2_5`](super::Theorem2_5).

use sa_core::{Norm, Requirement::*};

use super::PaperDelta;
use crate::TheoryError;

pub(super) fn require(
    name: &'static str,
    formula: &'static str,
    given: f64,
    needed: f64,
) -> Result<(), TheoryError> {
    if given >= needed {
        Ok(())
    } else {
        Err(TheoryError::Condition {
            name,
            formula,
            given,
            needed,
        })
    }
}

/// Lemma 3.9(b): a bound on `‖z_{k+1} − x*‖`, from `‖z_k − x*‖` and `‖ξ_k‖`, for a stepsize `s ≤ 1/2`.
///
/// It is `√((1 − λ's)‖z_k − x*‖² + 3s‖ξ_k‖²/λ')`.
///
/// # Errors
///
/// If a number is outside the lemma's range.
pub fn drift(
    contraction_factor: f64,
    stepsize: f64,
    auxiliary_error: f64,
    averaged_noise: f64,
) -> Result<f64, TheoryError> {
    let gap = 1.0 - BelowOne.check("the contraction factor λ", contraction_factor)?;
    require(
        "1/s",
        "its least value",
        Positive.check("the stepsize", stepsize)?.recip(),
        2.0,
    )?;
    Ok(libm::hypot(
        (1.0 - gap * stepsize).sqrt() * auxiliary_error,
        (3.0 * stepsize / gap).sqrt() * averaged_noise,
    ))
}

/// Lemma 3.10: a bound on `√(E‖ξ_k‖²)`, from the stepsize `s_i ≤ 1` and `√(E‖M_{i+1}‖²)` of each step.
///
/// It is `√(ζ₁ Σᵢ E‖M_{i+1}‖² sᵢ² ∏_{j>i}(1 − s_j))`.
///
/// # Errors
///
/// If a number is outside the lemma's range.
pub fn averaged_noise(
    norm: &Norm,
    steps: impl IntoIterator<Item = (f64, f64)>,
) -> Result<f64, TheoryError> {
    let mut sum = 0.0;
    for (stepsize, noise) in steps {
        let s = UpToOne.check("the stepsize", stepsize)?;
        sum = (1.0 - s) * sum + (s * NonNegative.check("the noise", noise)?).powi(2);
    }
    Ok((norm.martingale_constant() * sum).sqrt())
}

/// Lemma 3.15: `2δ/(k + 1)²`, which bounds the probability that step `k` is the first to break `B_k`.
pub fn first_failure(delta: PaperDelta, step: u64) -> f64 {
    2.0 * delta.get() / (step as f64 + 1.0).powi(2)
}

/// Lemma D.20: `∏_{i<k}(1 − φ/(i + h)) ≤ h/(k + h)`, for `1 ≤ φ ≤ h`.
///
/// # Errors
///
/// If a number is outside the lemma's range.
pub fn product(phi: f64, h: f64, step: u64) -> Result<f64, TheoryError> {
    require("φ", "its least value", phi, 1.0)?;
    require("h", "φ", Finite.check("h", h)?, phi)?;
    Ok(h / (step as f64 + h))
}

/// Lemma D.22: `Σ_{i<k} ε/(i + h)^e ∏_{i<j<k}(1 − φ/(j + h)) ≤ 2ε/(φ(k + h)^(e − 1))`, for `e > 1` and
/// `2(e − 1) ≤ φ ≤ h`.
///
/// # Errors
///
/// If a number is outside the lemma's range.
pub fn weighted_sum(
    phi: f64,
    h: f64,
    epsilon: f64,
    exponent: f64,
    step: u64,
) -> Result<f64, TheoryError> {
    require(
        "φ",
        "2(e − 1)",
        phi,
        2.0 * Positive.check("the exponent less 1", exponent - 1.0)?,
    )?;
    require("h", "φ", Finite.check("h", h)?, phi)?;
    Ok(2.0 * Positive.check("ε", epsilon)? / (phi * libm::pow(step as f64 + h, exponent - 1.0)))
}
