//! SGD on a data set. The manual's page "The constants of SGD" has the proofs.

mod constants;
mod data;
mod loss;
mod minimum;

pub use data::RegressionError;
pub use loss::Loss;
use ndarray::{ArrayView1, ArrayViewMut1, AsArray, Ix2};
use rand::RngCore;
use sa_core::{
    Assumptions, CoreError, Generator, Noise, Norm, Operator, Sampler, SamplingError, Stepsize,
    kernel::{Block, BlockLayout, BlockSpec, WIDEST, fearless_simd::Level},
};

use self::{constants::Curvature, data::Data, minimum::Minimum};
use super::kernel::{self, FeatureTable};
use crate::{
    OperatorError,
    draw::{Alias, Independent, Move},
};

/// SGD for least squares or logistic regression, with one row drawn uniformly at each step.
///
/// It minimises the mean [`Loss`] of the rows plus `ridge·‖w‖²/2`. There is no intercept, unless a column is all
/// ones. A sample is `w − αg`, where `g` is the gradient of one row's loss and the penalty. So a stepsize `s` is a
/// learning rate of `sα`, and [`learning_rate_scale`](Operator::learning_rate_scale) gives `α`. Errors are
/// Euclidean distances from the minimiser on these rows.
///
/// ```
/// use sa_operators::{Loss, Operator, Regression, ndarray::array};
///
/// let sgd = Regression::new(&array![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]], &[1.0, 2.0, 6.0], Loss::Squared, 0.0)?;
/// assert!((sgd.fixed_point()[1] - 2.5).abs() <= sgd.fixed_point_error());
/// # Ok::<(), sa_operators::OperatorError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Regression {
    data: Data,
    /// A draw is a row, with its target for a reward.
    draws: Alias<Move>,
    rows: FeatureTable,
    norm: Norm,
    curvature: Curvature,
    minimum: Minimum,
    noise: Noise,
    stepsize: Stepsize,
}

impl Regression {
    /// `features` has a row for each of the `targets`, and at most 1,024 columns. It takes a few times
    /// `rows·columns²` multiplications.
    ///
    /// # Errors
    ///
    /// A [`RegressionError`] if the data are misshapen or not finite, the labels are not of two classes, or the
    /// loss is not strongly convex.
    pub fn new<'a, 'b>(
        features: impl AsArray<'a, f64, Ix2>,
        targets: impl AsArray<'b, f64>,
        loss: Loss,
        ridge: f64,
    ) -> Result<Self, OperatorError> {
        let data = Data::new(features.into(), targets.into(), loss, ridge)?;
        let curvature = Curvature::of(&data)?;
        let minimum = Minimum::of(&data, curvature.least);
        let noise = constants::noise(&data, &curvature, &minimum);
        let beta = 2.0 / curvature.strength();
        let first = noise.refinements.first_stepsize.unwrap_or(0.5);
        let stepsize = Stepsize::harmonic(beta, beta / first)?;
        let share = 1.0 / data.targets.len() as f64;
        let draw = |(&reward, from)| {
            (
                share,
                Move {
                    from,
                    next: from,
                    reward,
                },
            )
        };
        let draws: Vec<_> = data.targets.iter().zip(0..).map(draw).collect();
        Ok(Self {
            draws: Alias::new(&draws),
            rows: FeatureTable::new(None, data.features.view()),
            norm: Norm::euclidean(data.features.ncols())?,
            data,
            curvature,
            minimum,
            noise,
            stepsize,
        })
    }

    /// `μ`: the loss curves by at least this much everywhere, and in every direction.
    pub fn strong_convexity(&self) -> f64 {
        self.curvature.least
    }

    /// `L`: it curves by at most this much.
    pub fn smoothness(&self) -> f64 {
        self.curvature.greatest
    }

    /// The default stepsize: a learning rate of `2/(μ(k + h))`. Its `h` is large enough for the noise not to feed
    /// on the error, which it does with the usual first stepsize of 1/2.
    pub fn stepsize(&self) -> Stepsize {
        self.stepsize.clone()
    }
}

impl Sampler for Regression {
    fn dim(&self) -> usize {
        self.norm.dim()
    }

    fn sample(&self, w: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        let row = self.draws.draw(rng.next_u64()).from as usize;
        out.assign(&w);
        (self.data).add_gradient(row, w, -self.curvature.scale, out);
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn sampling_error(&self) -> SamplingError {
        SamplingError::within(self.draws.rounding())
    }

    fn layout(&self, _: Level) -> BlockLayout {
        BlockLayout::of_width(WIDEST)
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        let source = Independent::new(&spec, &self.draws);
        let (scale, rule) = (self.curvature.scale, self.data.objective);
        kernel::block(&self.rows, scale, rule, &self.norm, spec, source)
    }
}

impl Operator for Regression {
    fn apply(&self, w: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        out.assign(&w);
        out.scaled_add(-self.curvature.scale, &self.data.gradient(w));
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.minimum.point.view()
    }

    fn fixed_point_error(&self) -> f64 {
        self.minimum.error
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let factor = (1.0 - self.curvature.strength()).next_up();
        Assumptions::measure(self, start, &self.norm, factor, self.noise.clone())
            .and_then(kernel::within_reach)
    }

    fn learning_rate_scale(&self) -> f64 {
        self.curvature.scale
    }

    fn descends_a_gradient(&self) -> bool {
        true
    }
}
