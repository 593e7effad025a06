//! What is known of noise that is heavy-tailed, or is not a martingale. The manual's page on noise says how
//! each is used.

use serde::{Deserialize, Serialize};

use crate::{CoreError, Growth, Requirement::*};

/// Noise with only a `p`-th moment: `E‖M‖ᵖ ≤ size(r)ᵖ` given the past, at an error of `r`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeavyTail {
    /// `p`, above 1 and at most 2.
    pub order: f64,
    /// The `p`-th root of the moment.
    pub size: Growth,
}

impl HeavyTail {
    pub(crate) fn check_order(order: f64) -> Result<(), CoreError> {
        UpToOne
            .check("the order of the moment, less 1,", order - 1.0)
            .map(drop)
    }

    pub(crate) fn check(self) -> Result<(), CoreError> {
        Self::check_order(self.order)?;
        self.size.check()
    }
}

/// Noise with mean zero that does not depend on the iterates. Each coordinate has a variance of at most
/// `deviation²`, and a covariance at lag `j` of at most `deviation²·scale/j^decay`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covariance {
    /// The standard deviation of a coordinate.
    pub deviation: f64,
    /// The bound on the correlation at lag 1.
    pub scale: f64,
    /// Strictly between 0 and 1. It is `2 − 2H` for the Hurst index `H`.
    pub decay: f64,
    /// Whether each coordinate is a Gaussian process.
    pub gaussian: bool,
}

impl Covariance {
    /// That of fractional Gaussian noise.
    ///
    /// # Errors
    ///
    /// Unless the Hurst index is strictly between ½ and 1, and the deviation is at least 0.
    pub fn fractional(deviation: f64, hurst: f64) -> Result<Self, CoreError> {
        let excess = Probability.check("twice the Hurst index, less 1,", 2.0 * hurst - 1.0)?;
        Ok(Self {
            deviation: NonNegative.check("σ", deviation)?,
            scale: libm::exp2(excess) - 1.0,
            decay: 1.0 - excess,
            gaussian: true,
        })
    }

    /// The most variance that a weighted sum can have, as a share of `deviation²`, if its weights are from
    /// 0 to `largest` and sum to at most 1.
    pub fn share_of_average(&self, largest: f64) -> f64 {
        let across = self.scale * libm::pow(2.0 * largest, self.decay) / (1.0 - self.decay);
        (largest + across).min(1.0)
    }

    pub(crate) fn check(self) -> Result<(), CoreError> {
        NonNegative.check("σ", self.deviation)?;
        NonNegative.check("the scale of the covariance", self.scale)?;
        Probability
            .check("the decay of the covariance", self.decay)
            .map(drop)
    }
}

/// The constants of a run along one trajectory, from the Poisson equation `g − Pg = φ`.
///
/// With `y` the state of the chain, a step is `sample − x = f(x) − x + M + g(x, y) − g(x, y') + leak`,
/// where `M` has mean zero given the past. Each function is of the error `‖x − x*‖`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mixing {
    /// A sure bound on `‖g(x, y)‖`.
    pub correction: Growth,
    /// The Lipschitz constant of `g` in `x`.
    pub correction_slope: f64,
    /// The Lipschitz constant of `f(x) − x`.
    pub mean_slope: f64,
    /// A sure bound on `‖sample − x‖`.
    pub step: Growth,
    /// A sure bound on the norm of what is left unsolved of the Poisson equation.
    pub leak: Growth,
    /// A sure bound on each coordinate of `M`.
    pub size: Growth,
    /// A bound on `√(E‖M‖²)` in every state.
    pub root_mean_square: Growth,
    /// In state `y`, coordinate `q` of `M` has a deviation of at most `√(μ_q·u_q(y))` times this, where
    /// `u_q ≤ 1 + U_q − PU_q`. Without [`Asynchrony`](crate::Asynchrony), every `μ_q` is 1.
    pub deviation: Growth,
    /// The largest span of any `U_q`: about the steps that a variance takes to average out.
    #[serde(rename = "swing")]
    pub averaging_time: f64,
    /// The largest span of any `√μ_q·U_q`.
    #[serde(rename = "scaled_swing")]
    pub scaled_averaging_time: f64,
}

impl Mixing {
    pub(crate) fn check(&self) -> Result<(), CoreError> {
        for constant in [
            self.correction_slope,
            self.mean_slope,
            self.averaging_time,
            self.scaled_averaging_time,
        ] {
            NonNegative.check("a constant of the trajectory", constant)?;
        }
        [
            self.correction,
            self.step,
            self.leak,
            self.size,
            self.root_mean_square,
            self.deviation,
        ]
        .into_iter()
        .try_for_each(Growth::check)
    }
}
