//! The symbols and conditions that the theorems share.

use sa_core::{Assumptions, Family, NoiseAssumption, Stepsize};

use super::{PaperDelta, Rate};
use crate::{
    FailureProbability, InMean, TheoryError,
    bound::{coupling, require_martingale},
};

/// The paper's symbols. The three sizes are squared, as they always appear.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub gap: f64,
    pub sigma2: f64,
    pub e02: f64,
    pub star2: f64,
    /// `ζ₁` for noise bounded in mean, and `ζ₂` for noise bounded surely.
    pub zeta: f64,
    pub beta: f64,
    pub h: f64,
    dim: f64,
    resolution: f64,
}

/// A square that never underflows to less than it is.
fn square(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { (x * x).max(1e-280) }
}

impl Setting {
    /// The setting at the least `β`, which is `multiple/λ'`, and at `h = 2β`.
    pub fn least(
        assumptions: &Assumptions,
        noise: NoiseAssumption,
        multiple: f64,
    ) -> Result<Self, TheoryError> {
        assumptions.check()?;
        require_martingale(assumptions.noise.dependence)?;
        if !matches!(coupling(assumptions), Ok(None)) {
            let needs = "a contraction".into();
            return Err(TheoryError::NoContraction { needs });
        }
        let needed = match noise {
            NoiseAssumption::MultiplicativeInMean => "E‖M‖² ≤ σ²(1 + ‖x‖²)",
            NoiseAssumption::Multiplicative => "‖M‖² ≤ σ²(1 + ‖x‖²) surely",
            NoiseAssumption::AdditiveInMean => "E‖M‖² ≤ σ²",
            NoiseAssumption::Additive => "‖M‖² ≤ σ² surely",
        };
        let norm = &assumptions.norm;
        let beta = multiple / assumptions.gap();
        Ok(Self {
            gap: assumptions.gap(),
            sigma2: square(
                assumptions
                    .sigma(noise)
                    .ok_or(TheoryError::Noise { needed })?,
            ),
            e02: square(assumptions.initial_error),
            star2: square(assumptions.fixed_point_norm),
            zeta: if noise.is_sure() {
                norm.concentration_constant()
            } else {
                norm.martingale_constant()
            },
            beta,
            h: 2.0 * beta,
            dim: norm.dim() as f64,
            resolution: assumptions.resolution(),
        })
    }

    /// Moves to the user's stepsize, whose `β` must reach the least one. `formula` spells that.
    pub fn at(self, stepsize: &Stepsize, formula: &'static str) -> Result<Self, TheoryError> {
        let Some(Family {
            beta,
            h,
            power: 1.0,
        }) = stepsize.family()
        else {
            return Err(TheoryError::NotHarmonic);
        };
        self.require("β", formula, beta, self.beta)?;
        Ok(Self { beta, h, ..self })
    }

    pub fn require_h(&self, formula: &'static str, needed: f64) -> Result<(), TheoryError> {
        self.require("h", formula, self.h, needed)
    }

    fn require(
        &self,
        name: &'static str,
        formula: &'static str,
        given: f64,
        needed: f64,
    ) -> Result<(), TheoryError> {
        // 2/(1 − 0.9) is 20.000000000000004: the rounding of λ is magnified by 1/λ'.
        let rounding = (8.0 * f64::EPSILON / self.gap).min(1e-6);
        if given >= needed * (1.0 - rounding) {
            return Ok(());
        }
        super::lemmas::require(name, formula, given, needed)
    }

    pub fn stepsize(&self, h: f64) -> Result<Stepsize, TheoryError> {
        Stepsize::harmonic(self.beta, h).map_err(|_| TheoryError::ConstantOverflow)
    }

    /// `βσ²ζ`, which every noise term holds.
    pub fn noise(&self) -> f64 {
        self.beta * self.sigma2 * self.zeta
    }

    /// `1/λ'²`.
    pub fn horizon2(&self) -> f64 {
        (self.gap * self.gap).recip()
    }

    /// `ln(d/δ)`, with the paper's `δ`.
    pub fn log(&self, delta: FailureProbability) -> f64 {
        libm::log(self.dim) - libm::log(PaperDelta::from(delta).get())
    }

    /// The first step `k₀` with `h + k₀ ≥ needed`.
    pub fn restart_step(&self, needed: f64) -> Result<u64, TheoryError> {
        let step = (needed - self.h).ceil();
        if step < u64::MAX as f64 {
            Ok(step as u64)
        } else {
            Err(TheoryError::ConstantOverflow)
        }
    }

    /// The setting seen from step `k₀`, where the error is at most `error`.
    pub fn restart(self, step: u64, error: f64) -> Self {
        Self {
            h: self.h + step as f64,
            e02: square(error),
            ..self
        }
    }

    /// `√(c/(k + h))`, in mean.
    pub fn in_mean(&self, c: f64) -> Result<Rate<InMean>, TheoryError> {
        self.rate(c, 0.0, InMean)
    }

    /// `√((c + log_factor·ln(d(k + 1)/δ))/(k + h))`, for all time.
    pub fn all_time(
        &self,
        c: f64,
        log_factor: f64,
        delta: FailureProbability,
    ) -> Result<Rate<FailureProbability>, TheoryError> {
        self.rate(c + log_factor * self.log(delta), log_factor, delta)
    }

    fn rate<G>(&self, a: f64, b: f64, guarantee: G) -> Result<Rate<G>, TheoryError> {
        if !(a + 50.0 * b).is_finite() {
            return Err(TheoryError::ConstantOverflow);
        }
        Ok(Rate {
            a,
            b,
            h: self.h,
            first_step: 0,
            resolution: self.resolution,
            guarantee,
        })
    }
}
