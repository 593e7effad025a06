//! Operators made from closures.

use std::{fmt, sync::Arc};

use fearless_simd::Level;
use ndarray::{Array1, ArrayView1, ArrayViewMut1, AsArray};
use sa_norms::Norm;

use super::{delegate::sample_as, fractional::Fractional};
use crate::{
    Assumptions, CoreError, Dependence, Generator, InsteadOfContraction, Noise, NoiseModel,
    Operator,
    Requirement::{BelowOne, NonNegative},
    Sampler, SamplingError, Streams, Tally, delegate,
    kernel::{Block, BlockLayout, BlockSpec},
};

/// A [`Sampler`] from a closure that writes `f(x) + M`. It needs neither `f` nor `x*`.
#[derive(Clone, derive_more::Debug)]
pub struct Simulator<S> {
    dim: usize,
    #[debug(skip)]
    sample: S,
}

impl<S: Fn(ArrayView1<f64>, &mut Generator, ArrayViewMut1<f64>) + Sync> Simulator<S> {
    /// `sample(x, rng, out)` writes one sample at `x` to every entry of `out`.
    pub fn new(dim: usize, sample: S) -> Self {
        Self { dim, sample }
    }
}

impl<S: Fn(ArrayView1<f64>, &mut Generator, ArrayViewMut1<f64>) + Sync> Sampler for Simulator<S> {
    fn dim(&self) -> usize {
        self.dim
    }

    #[inline(always)]
    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        (self.sample)(x, rng, out);
    }
}

pub(crate) type Map = dyn Fn(ArrayView1<f64>, ArrayViewMut1<f64>) + Send + Sync;

/// An exact map `f` with its norm, contraction factor and fixed point. Add noise to get an [`Operator`].
#[derive(Clone, derive_more::Debug)]
pub struct Contraction {
    #[debug(skip)]
    map: Arc<Map>,
    norm: Norm,
    factor: f64,
    fixed_point: Array1<f64>,
    fixed_point_error: f64,
}

impl Contraction {
    const MOST_STEPS: u64 = 10_000_000;

    /// `map(x, out)` writes `f(x)`. The fixed point is found by iterating `f` from 0.
    ///
    /// # Errors
    ///
    /// If the factor is not in `[0, 1)`, or that iteration belies it or does not settle.
    pub fn new(
        norm: Norm,
        factor: f64,
        map: impl Fn(ArrayView1<f64>, ArrayViewMut1<f64>) + Send + Sync + 'static,
    ) -> Result<Self, CoreError> {
        BelowOne.check("the contraction factor λ", factor)?;
        let (mut x, mut next) = (Array1::zeros(norm.dim()), Array1::zeros(norm.dim()));
        let mut last = f64::INFINITY;
        for step in 1..=Self::MOST_STEPS {
            map(x.view(), next.view_mut());
            let moved = norm.distance(&x, &next);
            let size = norm.of(&next);
            if !moved.is_finite() {
                return Err(CoreError::Diverged { step });
            }
            // The map may work in single precision.
            if moved > factor * last + 1e-6 * size {
                return Err(CoreError::NotContracting {
                    claimed: factor,
                    ratio: moved / last,
                });
            }
            // A contraction's moves shrink until rounding is all that is left of them.
            if moved == 0.0 || moved >= last {
                return Self::with_fixed_point(norm, factor, &next, map);
            }
            std::mem::swap(&mut x, &mut next);
            last = moved;
        }
        Err(CoreError::NoFixedPoint {
            steps: Self::MOST_STEPS,
        })
    }

    /// The same with a fixed point that you know. Its error is bounded from its residual.
    ///
    /// # Errors
    ///
    /// If the factor is not in `[0, 1)`, or the point or its image is not a finite vector of the
    /// right length.
    pub fn with_fixed_point<'a>(
        norm: Norm,
        factor: f64,
        fixed_point: impl AsArray<'a, f64>,
        map: impl Fn(ArrayView1<f64>, ArrayViewMut1<f64>) + Send + Sync + 'static,
    ) -> Result<Self, CoreError> {
        BelowOne.check("the contraction factor λ", factor)?;
        let fixed_point = Array1::from_iter(fixed_point.into().iter().copied());
        CoreError::check_point("the fixed point", fixed_point.view(), norm.dim())?;
        let mut image = Array1::zeros(norm.dim());
        map(fixed_point.view(), image.view_mut());
        CoreError::check_point("the image of the fixed point", image.view(), norm.dim())?;
        let residual =
            norm.distance(&image, &fixed_point) + 4.0 * f64::EPSILON * norm.of(&fixed_point);
        Ok(Self {
            map: Arc::new(map),
            norm,
            factor,
            fixed_point,
            fixed_point_error: residual / (1.0 - factor),
        })
    }

    /// The fixed point `x*`.
    pub fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.fixed_point.view()
    }

    /// An upper bound on the distance from [`fixed_point`](Self::fixed_point) to the true one.
    pub fn fixed_point_error(&self) -> f64 {
        self.fixed_point_error
    }

    /// Adds synthetic noise, which states its own constants.
    pub fn with_noise(self, model: NoiseModel) -> Noisy<impl Sampler + Clone + Send + fmt::Debug> {
        let noise = model.assumptions(
            &self.norm,
            self.norm.of(&self.fixed_point) + self.fixed_point_error,
        );
        let map = self.map.clone();
        let add_noise = model.sampler(self.norm.clone());
        self.with_sampler(noise, move |x, rng, mut out| {
            map(x, out.view_mut());
            add_noise(x, rng, out);
        })
    }

    /// Adds fractional Gaussian noise, with this deviation and Hurst index, to each coordinate. Its
    /// covariance is within 0.2% of the exact one at lags up to `10⁵`.
    ///
    /// # Errors
    ///
    /// Unless the Hurst index is strictly between ½ and 1, and the deviation is at least 0.
    pub fn with_fractional_noise(
        self,
        deviation: f64,
        hurst: f64,
    ) -> Result<Noisy<impl Sampler + Clone + Send + fmt::Debug>, CoreError> {
        let sampler = Fractional::new(self.map.clone(), self.norm.clone(), deviation, hurst)?;
        Ok(Noisy {
            noise: Noise::long_range(sampler.covariance),
            sampler,
            exact: self,
            sure_range: None,
        })
    }

    /// Adds your own sampler of `f(x) + M`, with what you declare of `M`.
    pub fn with_sampler<S>(self, noise: Noise, sample: S) -> Noisy<Simulator<S>>
    where
        S: Fn(ArrayView1<f64>, &mut Generator, ArrayViewMut1<f64>) + Sync,
    {
        Noisy {
            sampler: Simulator::new(self.norm.dim(), sample),
            exact: self,
            noise,
            sure_range: None,
        }
    }

    /// The same with any [`Sampler`], such as one that has a state.
    ///
    /// # Errors
    ///
    /// If it has another dimension, or takes steps of its own, which no bound on a contraction covers.
    pub fn sampled_by<S: Sampler>(self, noise: Noise, sampler: S) -> Result<Noisy<S>, CoreError> {
        CoreError::check_point("the fixed point", self.fixed_point(), sampler.dim())?;
        if sampler.own_steps().is_some() {
            return Err(CoreError::NoMeanMap);
        }
        Ok(Noisy {
            sampler,
            exact: self,
            noise,
            sure_range: None,
        })
    }
}

/// A [`Contraction`] with noise.
#[derive(Clone, Debug)]
pub struct Noisy<S> {
    exact: Contraction,
    sampler: S,
    noise: Noise,
    sure_range: Option<f64>,
}

impl<S> Noisy<S> {
    /// Declares this of the noise, in place of what was declared.
    #[must_use]
    pub fn declaring(self, noise: Noise) -> Self {
        Self { noise, ..self }
    }

    /// Declares that a run which starts within `radius` of `x*` stays there, as long as no stepsize
    /// exceeds 1. That is so if every sample drawn there lies there. A start further out gets no range.
    ///
    /// # Errors
    ///
    /// If the radius is negative or not finite.
    pub fn with_sure_range(self, radius: f64) -> Result<Self, CoreError> {
        Ok(Self {
            sure_range: Some(NonNegative.check("the sure range", radius)?),
            ..self
        })
    }
}

impl<S: Sampler> Sampler for Noisy<S> {
    sample_as!(self => self.sampler);
}

impl<S: Sampler> Operator for Noisy<S> {
    fn apply(&self, x: ArrayView1<f64>, out: ArrayViewMut1<f64>) {
        (self.exact.map)(x, out);
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.exact.fixed_point.view()
    }

    fn fixed_point_error(&self) -> f64 {
        self.exact.fixed_point_error
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let measured = Assumptions::measure(
            self,
            start,
            &self.exact.norm,
            self.exact.factor,
            self.noise.clone(),
        )?;
        // A start on the very edge is inside, though its error is rounded up by the doubt about x*.
        let distance = self.exact.norm.distance(start, self.fixed_point());
        let sure_range = self
            .sure_range
            .filter(|&radius| distance <= radius + self.fixed_point_error())
            .map(|radius| radius.max(measured.initial_error));
        Ok(Assumptions {
            sure_range,
            ..measured
        })
    }
}

/// Any [`Sampler`], with the point that its runs converge to. It claims no constants, so its errors can be
/// measured, and every proved bound refuses it.
#[derive(Clone, Debug)]
pub struct Measured<S> {
    sampler: S,
    point: Array1<f64>,
    norm: Norm,
}

impl<S: Sampler> Measured<S> {
    /// An error is the distance from `point`, in `norm`.
    ///
    /// # Errors
    ///
    /// If the point is not finite, or it, the norm and the sampler differ in dimension.
    pub fn new<'a>(
        sampler: S,
        point: impl AsArray<'a, f64>,
        norm: Norm,
    ) -> Result<Self, CoreError> {
        let point = Array1::from_iter(point.into().iter().copied());
        for dim in [sampler.dim(), norm.dim()] {
            CoreError::check_point("the fixed point", point.view(), dim)?;
        }
        Ok(Self {
            sampler,
            point,
            norm,
        })
    }
}

impl<S: Sampler> Sampler for Measured<S> {
    sample_as!(self => self.sampler);
}

impl<S: Sampler> Operator for Measured<S> {
    /// `f` is not known, so this writes NaN.
    fn apply(&self, _: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        out.fill(f64::NAN);
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.point.view()
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let mut noise = Noise::default();
        let needs = format!(
            "a contraction factor: none is declared, {}",
            crate::MEASURED_ONLY
        );
        noise.refinements.instead_of_contraction = Some(InsteadOfContraction::Nothing { needs });
        Assumptions::measure(self, start, &self.norm, 0.0, noise)
    }
}
