//! What an operator promises, as plain data. Bounds are made from this alone.

use sa_norms::Norm;

use crate::{CoreError, Requirement::*};

/// Everything that the bounds need to know of an operator and a starting point.
#[derive(Clone, Debug)]
pub struct Assumptions {
    /// The norm in which `f` contracts, and in which errors are measured.
    pub norm: Norm,
    /// `λ`: `‖f(x) − f(y)‖ ≤ λ‖x − y‖` (Assumption 1).
    pub contraction_factor: f64,
    /// An upper bound on `‖x₀ − x*‖`, such as `‖f(x₀) − x₀‖/(1 − λ)`.
    pub initial_error: f64,
    /// An upper bound on `‖x*‖`, such as `‖f(0)‖/(1 − λ)`.
    pub fixed_point_norm: f64,
    /// What is known of the noise.
    pub noise: Noise,
    /// A radius about `x*` that the iterates never leave, as long as no stepsize exceeds 1.
    pub sure_range: Option<f64>,
}

/// What is known of the noise `M`, which always has mean zero given the past.
///
/// Fill in what you know. The bounds draw the consequences, and use the best that applies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Noise {
    /// `σ` with `‖M‖ ≤ σ` surely (Assumption 5).
    pub additive: Option<f64>,
    /// `σ` with `E‖M‖² ≤ σ²` (Assumption 4).
    pub additive_in_mean: Option<f64>,
    /// `σ` with `‖M‖² ≤ σ²(1 + ‖x‖²)` surely (Assumption 3).
    pub multiplicative: Option<f64>,
    /// `σ` with `E‖M‖² ≤ σ²(1 + ‖x‖²)` (Assumption 2).
    pub multiplicative_in_mean: Option<f64>,
    /// A bound on `√(E‖M‖²)` at a given distance from `x*`.
    pub root_mean_square: Option<Growth>,
    /// Bounds on each coordinate at a given distance from `x*`.
    pub profile: Option<Profile>,
}

/// Bounds on each coordinate of the noise: each entry of `WM`, for the norm's `W`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    /// The conditional standard deviation, `sd(r)`.
    pub deviation: Growth,
    /// The absolute value, surely: `m(r)`.
    pub size: Growth,
    /// How many coordinates can have any noise at all.
    pub noisy_coordinates: usize,
}

/// The function `min(at_zero + slope·r, cap)` of the error `r = ‖x − x*‖`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    /// The value at the fixed point.
    pub at_zero: f64,
    /// The growth with the error.
    pub slope: f64,
    /// A bound at every point that the iterates can reach. It may be infinite.
    pub cap: f64,
}

impl Growth {
    /// `at_zero + slope·r`, without a cap.
    pub fn linear(at_zero: f64, slope: f64) -> Self {
        Self {
            at_zero,
            slope,
            cap: f64::INFINITY,
        }
    }

    /// The value at error `r`.
    #[inline]
    pub fn at(self, r: f64) -> f64 {
        let grown = if self.slope == 0.0 {
            self.at_zero
        } else {
            self.at_zero + self.slope * r
        };
        if grown > self.cap { self.cap } else { grown }
    }

    fn check(self) -> Result<(), CoreError> {
        NonNegative.check("the noise at the fixed point", self.at_zero)?;
        NonNegative.check("the noise's slope", self.slope)?;
        NonNegative
            .check("the noise's cap", self.cap.clamp(f64::MIN, f64::MAX))
            .map(drop)
    }
}

impl Noise {
    /// `‖M‖ ≤ σ` surely.
    pub fn additive(sigma: f64) -> Self {
        Self {
            additive: Some(sigma),
            ..Self::default()
        }
    }

    /// `‖M‖² ≤ σ²(1 + ‖x‖²)` surely.
    pub fn multiplicative(sigma: f64) -> Self {
        Self {
            multiplicative: Some(sigma),
            ..Self::default()
        }
    }

    /// The same `σ`, promised only in mean square.
    #[must_use]
    pub fn only_in_mean(self) -> Self {
        Self {
            additive_in_mean: self.sigma(true, false),
            multiplicative_in_mean: self.sigma(false, false),
            ..Self::default()
        }
    }

    /// The least stated `σ` for one of the paper's four assumptions: additive or not, sure or not.
    ///
    /// A sure bound also holds in mean, and additive noise is also multiplicative.
    pub fn sigma(&self, additive: bool, sure: bool) -> Option<f64> {
        let stated = [
            self.additive,
            self.additive_in_mean.filter(|_| !sure),
            self.multiplicative.filter(|_| !additive),
            self.multiplicative_in_mean.filter(|_| !sure && !additive),
        ];
        stated.into_iter().flatten().reduce(f64::min)
    }
}

impl Assumptions {
    /// `λ' = 1 − λ`.
    pub fn gap(&self) -> f64 {
        1.0 - self.contraction_factor
    }

    /// The least error that double precision can support near `x*`. No bound is reported below it.
    pub fn resolution(&self) -> f64 {
        4.0 * f64::EPSILON * self.fixed_point_norm / self.gap()
    }

    /// Checks that every number is in range. Each bound does this first.
    pub fn check(&self) -> Result<(), CoreError> {
        BelowOne.check("the contraction factor λ", self.contraction_factor)?;
        NonNegative.check("the initial error", self.initial_error)?;
        NonNegative.check("the norm of the fixed point", self.fixed_point_norm)?;
        if let Some(range) = self.sure_range {
            NonNegative.check(
                "the sure range less the initial error",
                range - self.initial_error,
            )?;
        }
        let noise = &self.noise;
        let sigmas = [
            noise.additive,
            noise.additive_in_mean,
            noise.multiplicative,
            noise.multiplicative_in_mean,
        ];
        for sigma in sigmas.into_iter().flatten() {
            NonNegative.check("σ", sigma)?;
        }
        let profile = noise
            .profile
            .into_iter()
            .flat_map(|p| [p.deviation, p.size]);
        profile
            .chain(noise.root_mean_square)
            .try_for_each(Growth::check)
    }
}
