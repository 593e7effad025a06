//! What a certificate needs to be told of `f`.

use std::{ops::RangeInclusive, sync::Arc};

use ndarray::ArrayView1;
use sa_norms::{Norm, largest};

use crate::{CoreError, Requirement::*};

/// All that a declaration says of a sample at one point. A sample outside these refutes it.
#[derive(Clone, Debug, PartialEq)]
pub struct SampleLimits {
    /// [`Structure::sample_bound`].
    pub bound: f64,
    /// A range that holds every entry of the sample itself, if one is declared.
    pub entries: Option<RangeInclusive<f64>>,
}

/// What is declared of a contraction that can only be sampled.
///
/// Where `f(x) = g(φ(x))` with `g` affine, `φ(x)` is the *summary* of `x`: `x` itself for an affine
/// map, and the state values for a Bellman operator. Samples at different points can then be pooled.
pub trait Structure {
    /// The norm of residuals and errors.
    fn norm(&self) -> &Norm;

    /// A factor with `‖x − x*‖ ≤ horizon·‖f(x) − x‖ + known_error(x)` at every `x`: `1/(1 − λ)` for a
    /// contraction.
    fn horizon(&self) -> f64;

    /// The error of `x` in the coordinates whose true values are known, if the horizon leaves those out.
    fn known_error(&self, _x: &[f64]) -> f64 {
        0.0
    }

    /// A sure bound `m` on each coordinate of `sample − x`, for samples at `x`.
    fn sample_bound(&self, x: ArrayView1<f64>) -> f64;

    /// That bound, with whatever else is declared of a sample at `x`.
    fn sample_limits(&self, x: ArrayView1<f64>) -> SampleLimits {
        SampleLimits {
            bound: self.sample_bound(x),
            entries: None,
        }
    }

    /// What has shown the declaration to be false, if the structure has itself seen such a thing. Every
    /// certificate that rests on it is then withdrawn.
    fn refutation(&self) -> Option<&str> {
        None
    }

    /// `J`: a bound on `‖f(x) − f(y)‖`, given the difference of their summaries. If `f` is affine in
    /// the summary, it must hold for a mean of summaries too.
    fn gap(&self, difference: &[f64]) -> f64;

    /// Whether `f` is affine in the summary. If not, the summary must be `x` itself.
    fn is_affine_in_summary(&self) -> bool;

    /// Writes the summary `φ(x)`.
    ///
    /// # Panics
    ///
    /// It may, if `x` has the wrong length.
    fn summarise(&self, x: &[f64], summary: &mut Vec<f64>) {
        x.clone_into(summary);
    }

    /// Moves `x` to a nearby point with the given summary.
    ///
    /// # Panics
    ///
    /// It may, if either has the wrong length.
    fn move_to(&self, x: &mut [f64], summary: &[f64]) {
        x.copy_from_slice(summary);
    }

    /// How many samples it takes to tell as much as one ordinary sample of every coordinate does.
    fn samples_per_sweep(&self) -> f64 {
        1.0
    }

    /// A bound on each coordinate of the samples' bias, as a share of [`sample_bound`](Self::sample_bound).
    fn relative_bias(&self) -> f64 {
        0.0
    }

    /// A bound on each coordinate of any further bias, such as that of clipping.
    fn bias(&self) -> f64 {
        0.0
    }
}

type SampleBound = dyn Fn(ArrayView1<f64>) -> f64 + Send + Sync;

/// A [`Structure`] from a contraction factor and a range of samples.
#[derive(Clone, derive_more::Debug, derive_setters::Setters)]
#[setters(generate = false)]
#[must_use]
pub struct Declared {
    norm: Norm,
    factor: f64,
    /// Declares that `f` is affine, which saves most of the samples.
    #[setters(generate, bool)]
    affine: bool,
    relative_bias: f64,
    /// Says how fast the root mean square of the noise grows with the error. The run then averages enough
    /// samples at each point to stay stable. A wrong figure can slow it, but cannot make it wrong.
    #[setters(generate, rename = "with_noise_slope")]
    noise_slope: f64,
    entries: Option<RangeInclusive<f64>>,
    #[debug(skip)]
    sample_bound: Arc<SampleBound>,
}

impl Declared {
    /// A contraction whose samples have every entry in `range`, at whatever point they are drawn.
    ///
    /// # Errors
    ///
    /// If the factor is not in `[0, 1)`, or the range is empty or unbounded.
    pub fn samples_within(
        norm: Norm,
        factor: f64,
        range: RangeInclusive<f64>,
    ) -> Result<Self, CoreError> {
        let (low, high) = CoreError::check_range(range)?;
        // Coordinates of a weighted or quadratic norm mix or scale the entries: |WY|ᵢ ≤ Σⱼ|Wᵢⱼ|·‖Y‖∞.
        let stretch = norm.coordinate_stretch();
        let declared = Self::new(norm, factor, move |x| {
            stretch * largest(x.iter().flat_map(|x| [high - x, x - low]))
        })?;
        Ok(Self {
            entries: Some(low..=high),
            ..declared
        })
    }

    /// A contraction for which `sample_bound(x)` surely bounds each coordinate of `sample − x`.
    ///
    /// # Errors
    ///
    /// If the factor is not in `[0, 1)`.
    pub fn new(
        norm: Norm,
        factor: f64,
        sample_bound: impl Fn(ArrayView1<f64>) -> f64 + Send + Sync + 'static,
    ) -> Result<Self, CoreError> {
        let factor = BelowOne.check("the contraction factor λ", factor)?;
        Ok(Self {
            norm,
            factor,
            affine: false,
            relative_bias: 0.0,
            noise_slope: 0.0,
            entries: None,
            sample_bound: Arc::new(sample_bound),
        })
    }

    /// Declares that the samples may be biased, by up to this share of the bound on a sample.
    pub fn biased_by(self, relative_bias: f64) -> Self {
        Self {
            relative_bias: relative_bias.abs(),
            ..self
        }
    }
}

impl Structure for Declared {
    fn norm(&self) -> &Norm {
        &self.norm
    }

    fn horizon(&self) -> f64 {
        (1.0 - self.factor).recip()
    }

    fn sample_bound(&self, x: ArrayView1<f64>) -> f64 {
        (self.sample_bound)(x)
    }

    fn sample_limits(&self, x: ArrayView1<f64>) -> SampleLimits {
        SampleLimits {
            bound: self.sample_bound(x),
            entries: self.entries.clone(),
        }
    }

    fn gap(&self, difference: &[f64]) -> f64 {
        self.factor * self.norm.of(difference)
    }

    fn is_affine_in_summary(&self) -> bool {
        self.affine
    }

    fn samples_per_sweep(&self) -> f64 {
        (self.noise_slope * self.noise_slope * self.horizon() / 8.0).max(1.0)
    }

    fn relative_bias(&self) -> f64 {
        self.relative_bias
    }
}
