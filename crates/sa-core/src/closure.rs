//! Operators made from closures.

use std::sync::Arc;

use ndarray::{Array1, ArrayView1, ArrayViewMut1, AsArray};
use sa_norms::Norm;

use crate::{
    Assumptions, CoreError, Generator, Noise, NoiseModel, Operator, Requirement::BelowOne, Sampler,
};

/// A [`Sampler`] from a closure that writes `f(x) + M`. It needs neither `f` nor `x*`.
#[derive(Clone, Debug)]
pub struct Simulator<S> {
    dim: usize,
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

type Map = dyn Fn(ArrayView1<f64>, ArrayViewMut1<f64>) + Send + Sync;

/// An exact map `f` with its norm, contraction factor and fixed point. Add noise to get an [`Operator`].
#[derive(Clone)]
pub struct Contraction {
    map: Arc<Map>,
    norm: Norm,
    factor: f64,
    fixed_point: Array1<f64>,
    fixed_point_error: f64,
}

impl Contraction {
    const MOST_STEPS: u64 = 10_000_000;

    /// `map(x, out)` writes `f(x)`. The fixed point is found by iterating `f` from 0.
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
            let (moved, size) = (norm.distance(&x, &next), norm.of(&next));
            if !moved.is_finite() {
                return Err(CoreError::Diverged { step });
            }
            if moved > factor * last + 1e-10 * size {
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

    /// Adds synthetic noise, which states its own constants.
    pub fn with_noise(self, model: NoiseModel) -> Noisy<impl Sampler> {
        let noise = model.assumptions(
            &self.norm,
            self.norm.of(&self.fixed_point) + self.fixed_point_error,
        );
        let (map, add_noise) = (self.map.clone(), model.sampler(self.norm.clone()));
        self.with_sampler(noise, move |x, rng, mut out| {
            map(x, out.view_mut());
            add_noise(x, rng, out);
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
        }
    }
}

/// A [`Contraction`] with noise.
#[derive(Clone)]
pub struct Noisy<S> {
    exact: Contraction,
    sampler: S,
    noise: Noise,
}

impl<S: Sampler> Sampler for Noisy<S> {
    fn dim(&self) -> usize {
        self.sampler.dim()
    }

    #[inline(always)]
    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.sampler.sample(x, rng, out);
    }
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
        Assumptions::measure(
            self,
            start,
            &self.exact.norm,
            self.exact.factor,
            self.noise.clone(),
        )
    }
}
