//! What an operator promises, as plain data. Bounds are made from this alone.

mod no_contraction;
mod noise;
mod other_noise;
mod refinements;

pub use no_contraction::{Coupling, InsteadOfContraction, MEASURED_ONLY, Relaxation};
pub use noise::{Dependence, Growth, Noise, NoiseAssumption, Profile};
pub use other_noise::{Covariance, HeavyTail, Mixing};
pub use refinements::{Asynchrony, OtherNorm, Pull, Refinements, StrongMonotonicity, Turns};
use sa_norms::Norm;
use serde::{Deserialize, Serialize};

use crate::{CoreError, Requirement::*};

/// Everything that the bounds need to know of an operator and a starting point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// A bound on `√(E‖Z‖²)` when each coordinate of `Z` is sub-Gaussian with the variance proxy 1.
pub fn sub_gaussian_norm(norm: &Norm) -> f64 {
    let dim = norm.dim() as f64;
    // E‖Z‖₂² ≤ d, and E‖Z‖∞² ≤ 2 ln(2d) + 2 by integrating the union bound.
    let through_max = norm.against_max().upper() * (2.0 * libm::log(2.0 * dim) + 2.0).sqrt();
    through_max.min(norm.against_euclidean().upper() * dim.sqrt())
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
    ///
    /// # Errors
    ///
    /// Names the first number that is not.
    pub fn check(&self) -> Result<(), CoreError> {
        BelowOne.check("the contraction factor λ", self.contraction_factor)?;
        NonNegative.check("the initial error", self.initial_error)?;
        NonNegative.check("the norm of the fixed point", self.fixed_point_norm)?;
        if let Some(range) = self.sure_range
            && NonNegative.check("the sure range", range)? < self.initial_error
        {
            return Err(CoreError::StartOutOfRange {
                distance: self.initial_error,
                most: range,
            });
        }
        self.noise.check()?;
        self.noise.refinements.check(self)
    }

    /// How many coordinates can have any noise, or 1 if none can.
    pub fn noisy_coordinates(&self) -> usize {
        self.noise
            .profile
            .map_or(self.norm.dim(), |profile| profile.noisy_coordinates.max(1))
    }

    /// A sure bound on `‖M‖` as a function of the error, if there is a profile.
    fn sure_growth(&self) -> Option<Growth> {
        let size = self.noise.profile?.size;
        Some(size.times(self.norm.against_max().upper()))
    }

    /// Bounds on `√(E‖M‖²)` as functions of the error: the stated one, two from the profile, and one
    /// from a sub-Gaussian tail.
    pub fn mean_square_growths(&self) -> impl Iterator<Item = Growth> {
        let all_coordinates =
            self.norm.against_euclidean().upper() * (self.noisy_coordinates() as f64).sqrt();
        let noise = &self.noise;
        itertools::chain!(
            self.sure_growth(),
            noise.profile.map(|it| it.deviation.times(all_coordinates)),
            noise.root_mean_square,
            noise
                .sub_gaussian
                .map(|it| it.times(sub_gaussian_norm(&self.norm)))
        )
    }

    /// A `σ` with which the noise meets one of the paper's assumptions: the [stated](Noise::stated) one,
    /// or else the least that follows from the profile, the root mean square and the sure range.
    pub fn sigma(&self, assumption: NoiseAssumption) -> Option<f64> {
        self.noise
            .stated(assumption)
            .or_else(|| self.implied_sigma(assumption))
    }

    fn implied_sigma(&self, assumption: NoiseAssumption) -> Option<f64> {
        let (growths, multiplicative): (Vec<_>, _) = if assumption.is_sure() {
            (
                self.sure_growth().into_iter().collect(),
                NoiseAssumption::Multiplicative,
            )
        } else {
            (
                self.mean_square_growths().collect(),
                NoiseAssumption::MultiplicativeInMean,
            )
        };
        let range = self.sure_range.unwrap_or(f64::INFINITY);
        let mut implied = Vec::new();
        if let Some(sigma) = self.noise.stated(multiplicative) {
            implied.push(sigma * libm::hypot(1.0, self.fixed_point_norm + range));
        }
        for growth in growths {
            implied.push(growth.at(range));
            if !assumption.is_additive() {
                // The error is at most ‖x*‖ + ‖x‖, and then Cauchy–Schwarz.
                let at_origin = growth.at_zero + growth.slope * self.fixed_point_norm;
                implied.push(libm::hypot(at_origin, growth.slope));
            }
        }
        implied
            .into_iter()
            .filter(|sigma| sigma.is_finite())
            .reduce(f64::min)
    }
}
