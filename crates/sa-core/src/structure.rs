//! What a certificate needs: declared facts about `f`, and sums of samples at a point.

use ndarray::{ArrayView1, ArrayViewMut1, AsArray};
use sa_norms::{Norm, largest};

use crate::{CoreError, Requirement::*};

/// What is declared of a contraction that can only be sampled.
///
/// Where `f(x) = g(φ(x))` with `g` affine, `φ(x)` is the *summary* of `x`: `x` itself for an affine
/// map, and the state values for a Bellman operator. Samples at different points can then be pooled.
pub trait Structure {
    /// The norm of residuals and errors.
    fn norm(&self) -> &Norm;

    /// A factor with `‖x − x*‖ ≤ horizon·‖f(x) − x‖` at every `x`: `1/(1 − λ)` for a contraction.
    fn horizon(&self) -> f64;

    /// A sure bound `m` on each coordinate of `sample − x`, for samples at `x`.
    fn sample_bound(&self, x: ArrayView1<f64>) -> f64;

    /// `J`: a bound on `‖f(x) − f(y)‖`, given the difference of their summaries. If `f` is affine in
    /// the summary, it must hold for a mean of summaries too.
    fn gap(&self, difference: &[f64]) -> f64;

    /// Whether `f` is affine in the summary. If not, the summary must be `x` itself.
    fn is_affine_in_summary(&self) -> bool;

    /// Writes the summary `φ(x)`.
    fn summarise(&self, x: &[f64], summary: &mut Vec<f64>) {
        x.clone_into(summary);
    }

    /// Moves `x` to a nearby point with the given summary.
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
}

type SampleBound = dyn Fn(ArrayView1<f64>) -> f64 + Send + Sync;

/// A [`Structure`] from a contraction factor and a range of samples.
pub struct Declared {
    norm: Norm,
    factor: f64,
    affine: bool,
    relative_bias: f64,
    noise_slope: f64,
    sample_bound: Box<SampleBound>,
}

impl Declared {
    /// A contraction whose samples have every entry in `range`, at whatever point they are drawn.
    pub fn samples_within(
        norm: Norm,
        factor: f64,
        range: std::ops::RangeInclusive<f64>,
    ) -> Result<Self, CoreError> {
        let (low, high) = range.into_inner();
        NonNegative.check("the width of the range of samples", high - low)?;
        // Coordinates of a weighted or quadratic norm mix or scale the entries: |WY|ᵢ ≤ Σⱼ|Wᵢⱼ|·‖Y‖∞.
        let stretch = norm.coordinate_stretch();
        Self::new(norm, factor, move |x| {
            stretch * largest(x.iter().flat_map(|x| [high - x, x - low]))
        })
    }

    /// A contraction for which `sample_bound(x)` surely bounds each coordinate of `sample − x`.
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
            sample_bound: Box::new(sample_bound),
        })
    }

    /// Declares that `f` is affine, which saves most of the samples.
    #[must_use]
    pub fn affine(self) -> Self {
        Self {
            affine: true,
            ..self
        }
    }

    /// Says how fast the root mean square of the noise grows with the error. The run then averages enough
    /// samples at each point to stay stable. A wrong figure can slow it, but cannot make it wrong.
    #[must_use]
    pub fn with_noise_slope(self, noise_slope: f64) -> Self {
        Self {
            noise_slope,
            ..self
        }
    }

    /// Declares that the samples may be biased, by up to this share of the bound on a sample.
    #[must_use]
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

/// Sums over samples drawn at one point `x`, of `Y = sample − x`.
#[derive(Clone, Debug)]
pub struct Tally {
    norm: Norm,
    scratch: Vec<f64>,
    #[doc(hidden)]
    pub point: Vec<f64>,
    #[doc(hidden)]
    pub count: u64,
    /// Of `Y`.
    #[doc(hidden)]
    pub sum: Vec<f64>,
    /// Of the squared coordinates of `Y`.
    #[doc(hidden)]
    pub squares: Vec<f64>,
    /// The largest coordinate in absolute value, or NaN.
    #[doc(hidden)]
    pub largest: f64,
}

impl Tally {
    /// An empty tally at `point`.
    pub fn new<'a>(norm: &Norm, point: impl AsArray<'a, f64>) -> Result<Self, CoreError> {
        let point = point.into();
        CoreError::check_point("the point", point, norm.dim())?;
        let zeros = || vec![0.0; norm.dim()];
        let (norm, point) = (norm.clone(), point.to_vec());
        Ok(Self {
            scratch: zeros(),
            sum: zeros(),
            squares: zeros(),
            norm,
            point,
            count: 0,
            largest: 0.0,
        })
    }

    /// Where the samples are drawn.
    pub fn point(&self) -> ArrayView1<'_, f64> {
        (&self.point).into()
    }

    /// Adds the sample that `sample(x, out)` writes.
    #[inline]
    pub fn add_with(&mut self, sample: impl FnOnce(ArrayView1<f64>, ArrayViewMut1<f64>)) {
        sample((&self.point).into(), (&mut self.scratch).into());
        for ((y, x), sum) in self.scratch.iter_mut().zip(&self.point).zip(&mut self.sum) {
            *y -= x;
            *sum += *y;
        }
        self.norm.to_coordinates(&mut self.scratch);
        self.squares
            .iter_mut()
            .zip(&self.scratch)
            .for_each(|(squares, y)| *squares += y * y);
        self.largest = largest([self.largest, largest(self.scratch.iter().copied())]);
        self.count += 1;
    }

    #[doc(hidden)]
    pub fn is_in_max_norm(&self) -> bool {
        self.norm.is_max()
    }

    #[doc(hidden)]
    pub fn clear(&mut self) {
        self.sum.fill(0.0);
        self.squares.fill(0.0);
        (self.count, self.largest) = (0, 0.0);
    }
}
