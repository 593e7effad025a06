//! What is known of the noise.

use serde::{Deserialize, Serialize};

use crate::{CoreError, Covariance, HeavyTail, Mixing, Refinements, Requirement::NonNegative};

/// How the noise at one step depends on the past.
///
/// Every bound matches on this with no catch-all arm, so a new kind gets no bound until one is proved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dependence {
    /// It has mean zero given the past, as fresh draws do.
    #[default]
    Martingale,
    /// It depends on a state that is carried from step to step, as along one trajectory, and has mean
    /// zero only in the long run. The envelopes need [`Noise::mixing`], or [`Refinements::turns`].
    Markov,
    /// It has mean zero and ignores the iterates, but is correlated with its own past. The envelopes need
    /// [`Noise::covariance`].
    LongRange,
}

/// The paper's four assumptions on the size of the noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseAssumption {
    /// `E‖M‖² ≤ σ²(1 + ‖x‖²)` (Assumption 2).
    MultiplicativeInMean,
    /// `‖M‖² ≤ σ²(1 + ‖x‖²)` surely (Assumption 3).
    Multiplicative,
    /// `E‖M‖² ≤ σ²` (Assumption 4).
    AdditiveInMean,
    /// `‖M‖ ≤ σ` surely (Assumption 5).
    Additive,
}

impl NoiseAssumption {
    /// Whether it holds surely, and not only in mean.
    pub fn is_sure(self) -> bool {
        matches!(self, Self::Additive | Self::Multiplicative)
    }

    /// Whether its bound is the same at every point.
    pub fn is_additive(self) -> bool {
        matches!(self, Self::Additive | Self::AdditiveInMean)
    }
}

/// What is known of the noise `M`.
///
/// Fill in what you know. The bounds draw the consequences, and use the best that applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Noise {
    /// How it depends on the past. By default it has mean zero given the past.
    pub dependence: Dependence,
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
    /// For noise with no sure bound: each coordinate has `E exp(tM) ≤ exp(t²σ²/2)` given the past, with
    /// this `σ` at a given distance from `x*`. The coordinates are the entries of `WM`, for the norm's `W`:
    /// a `σ` for the entries of `M` must be multiplied by [`Norm::coordinate_stretch`](crate::Norm).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_gaussian: Option<Growth>,
    /// For noise with no variance: a lower moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heavy_tail: Option<HeavyTail>,
    /// For [Markov](Dependence::Markov) noise. The other fields then describe a draw from the stationary
    /// distribution.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mixing: Option<Box<Mixing>>,
    /// For [long-range](Dependence::LongRange) noise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covariance: Option<Covariance>,
    /// Further facts, which sharpen the envelopes.
    pub refinements: Refinements,
}

/// Bounds on each coordinate of the noise: each entry of `WM`, for the norm's `W`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The conditional standard deviation, `sd(r)`.
    pub deviation: Growth,
    /// The absolute value, surely: `m(r)`.
    pub size: Growth,
    /// How many coordinates can have any noise at all.
    pub noisy_coordinates: usize,
}

/// The function `min(at_zero + slope·r, cap)` of the error `r = ‖x − x*‖`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// The value at the fixed point.
    pub at_zero: f64,
    /// The growth with the error.
    pub slope: f64,
    /// A bound at every point that the iterates can reach. It may be infinite.
    #[serde(with = "crate::any_float")]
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

    /// The same function times `factor`, which must be positive.
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self {
            at_zero: factor * self.at_zero,
            slope: factor * self.slope,
            cap: factor * self.cap,
        }
    }

    pub(crate) fn check(self) -> Result<(), CoreError> {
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

    /// Each coordinate is sub-Gaussian, with the variance proxy `σ²`.
    pub fn sub_gaussian(sigma: f64) -> Self {
        Self {
            sub_gaussian: Some(Growth::linear(sigma, 0.0)),
            ..Self::default()
        }
    }

    /// `E‖M‖ᵖ ≤ σᵖ`, for an `order` `p` above 1 and at most 2.
    pub fn heavy_tailed(order: f64, sigma: f64) -> Self {
        Self::with_tail(order, Growth::linear(sigma, 0.0))
    }

    /// The same, with a `size` that may grow with the error.
    pub fn with_tail(order: f64, size: Growth) -> Self {
        Self {
            heavy_tail: Some(HeavyTail { order, size }),
            root_mean_square: (order == 2.0).then_some(size),
            ..Self::default()
        }
    }

    /// Noise that is correlated with its own past.
    pub fn long_range(covariance: Covariance) -> Self {
        Self {
            dependence: Dependence::LongRange,
            covariance: Some(covariance),
            ..Self::default()
        }
    }

    /// The same `σ`, promised only in mean square.
    #[must_use]
    pub fn only_in_mean(self) -> Self {
        Self {
            dependence: self.dependence,
            additive_in_mean: self.stated(NoiseAssumption::AdditiveInMean),
            multiplicative_in_mean: self.stated(NoiseAssumption::MultiplicativeInMean),
            ..Self::default()
        }
    }

    /// The least `σ` that is stated for one of the paper's assumptions.
    ///
    /// A sure bound also holds in mean, and additive noise is also multiplicative.
    /// [`Assumptions::sigma`](crate::Assumptions::sigma) draws further consequences.
    pub fn stated(&self, assumption: NoiseAssumption) -> Option<f64> {
        let in_mean = !assumption.is_sure();
        let grows = !assumption.is_additive();
        let stated = [
            self.additive,
            self.additive_in_mean.filter(|_| in_mean),
            self.multiplicative.filter(|_| grows),
            self.multiplicative_in_mean.filter(|_| in_mean && grows),
        ];
        stated.into_iter().flatten().reduce(f64::min)
    }

    pub(crate) fn check(&self) -> Result<(), CoreError> {
        let sigmas = [
            self.additive,
            self.additive_in_mean,
            self.multiplicative,
            self.multiplicative_in_mean,
        ];
        for sigma in sigmas.into_iter().flatten() {
            NonNegative.check("σ", sigma)?;
        }
        if let Some(profile) = self.profile {
            profile.deviation.check()?;
            profile.size.check()?;
        }
        let wrong = |fact, needed| Err(CoreError::WrongDependence { fact, needed });
        if self.mixing.is_some() && self.dependence != Dependence::Markov {
            return wrong("mixing", "Markov");
        }
        if self.covariance.is_some() && self.dependence != Dependence::LongRange {
            return wrong("covariance", "long-range");
        }
        self.sub_gaussian.map_or(Ok(()), Growth::check)?;
        self.heavy_tail.map_or(Ok(()), HeavyTail::check)?;
        self.mixing.as_deref().map_or(Ok(()), Mixing::check)?;
        self.covariance.map_or(Ok(()), Covariance::check)?;
        self.root_mean_square.map_or(Ok(()), Growth::check)
    }
}
