//! Algorithms that keep a state of their own, and take their own steps.

mod block;
mod erased;
mod iterate;

pub use erased::{OwnState, OwnSteps};
use fearless_simd::Level;
pub use iterate::Iterate;
use ndarray::{ArrayView1, ArrayViewMut1};
use sa_norms::Norm;

use crate::{
    Assumptions, CoreError, Dependence, Generator, InsteadOfContraction, MEASURED_ONLY, Noise,
    Operator, Sampler, SamplingError, delegate,
    kernel::{Block, BlockLayout, BlockSpec},
};

/// One step of an algorithm that keeps more than its iterate, such as a momentum, an anchor or traces.
/// [`Stateful`] makes it an [`Operator`].
///
/// ```
/// use sa_core::{Generator, Iterate, Replicates, Stateful, Stepsize, UpdateRule, rand::Rng};
///
/// /// The heavy ball, for the mean of a uniform number.
/// struct Momentum;
///
/// impl UpdateRule for Momentum {
///     type State = f64;
///
///     fn fixed_point(&self) -> &[f64] {
///         &[0.5]
///     }
///     fn samples(&self, steps: u64) -> u64 {
///         steps
///     }
///     fn start(&self, _: &[f64], _: &mut Generator) -> f64 {
///         0.0
///     }
///     fn step(&self, velocity: &mut f64, x: &mut Iterate, _: u64, stepsize: f64, rng: &mut Generator) {
///         *velocity = 0.5 * *velocity + stepsize * (rng.random::<f64>() - x[0]);
///         x[0] += *velocity;
///     }
/// }
///
/// let summary = Replicates::new(Stepsize::harmonic(1.0, 4.0)?, 10_000, 16).run(&Stateful(Momentum))?;
/// assert!(summary.errors().last().unwrap().root_mean_square() < 0.01);
/// # Ok::<(), sa_core::CoreError>(())
/// ```
pub trait UpdateRule: Sync {
    /// What one run keeps beside its iterate.
    type State: Clone + Send + Sync + 'static;

    /// The point that runs converge to, and that errors are measured from. Its length is the dimension.
    fn fixed_point(&self) -> &[f64];

    /// How many samples the first `steps` steps of a run draw, in all.
    fn samples(&self, steps: u64) -> u64;

    /// The state of a run that starts at `x`.
    fn start(&self, x: &[f64], rng: &mut Generator) -> Self::State;

    /// Takes the step numbered `step`, from 0. All randomness must come from `rng`.
    ///
    /// Mark it `#[inline(always)]`, and its loops are compiled for the processor's widest vectors.
    fn step(
        &self,
        state: &mut Self::State,
        x: &mut Iterate,
        step: u64,
        stepsize: f64,
        rng: &mut Generator,
    );

    /// What to call it in the statement that no theorem covers it.
    fn name(&self) -> &str {
        "an algorithm with its own state"
    }

    /// The norm of the errors, if it is not the max norm.
    fn norm(&self) -> Option<&Norm> {
        None
    }

    /// As [`Operator::fixed_point_error`].
    fn fixed_point_error(&self) -> f64 {
        0.0
    }

    /// As [`Sampler::sampling_error`].
    fn sampling_error(&self) -> SamplingError {
        SamplingError::default()
    }

    /// As [`Operator::learning_rate_scale`].
    fn learning_rate_scale(&self) -> f64 {
        1.0
    }

    /// As [`Operator::plain_error_factor`].
    fn plain_error_factor(&self) -> f64 {
        self.norm().map_or(1.0, Norm::entry_factor)
    }

    /// As [`Sampler::layout`], and as unstable.
    fn layout(&self, _: Level) -> BlockLayout {
        block::layout(self.fixed_point().len())
    }

    /// A [vector kernel](crate::kernel) for these replicates, which is unstable. It must give just what
    /// [`step`](Self::step) does. Without one, they take turns.
    fn block<'a>(&'a self, _: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
        None
    }
}

/// An [`UpdateRule`] as an [`Operator`] that claims nothing: its runs can be measured and averaged, and every
/// proved bound refuses it.
///
/// Its steps are not moves towards a sample of a map, so [`sample`](Sampler::sample) and
/// [`apply`](Operator::apply) write NaN, and it has no `ξ` or `z`.
#[derive(Clone, Debug)]
pub struct Stateful<R>(pub R);

impl<R: UpdateRule> Sampler for Stateful<R> {
    delegate! { self => self.0;
        fn samples(steps: u64) -> u64;
        fn sampling_error() -> SamplingError;
    }

    fn dim(&self) -> usize {
        self.0.fixed_point().len()
    }

    fn sample(&self, _: ArrayView1<f64>, _: &mut Generator, mut out: ArrayViewMut1<f64>) {
        out.fill(f64::NAN);
    }

    fn dependence(&self) -> Dependence {
        Dependence::Markov
    }

    fn own_steps(&self) -> Option<&dyn OwnSteps> {
        Some(self)
    }

    fn layout(&self, level: Level) -> BlockLayout {
        self.0.layout(level)
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        (self.0.block(spec)).unwrap_or_else(|| Box::new(block::Runs::new(&self.0, spec)))
    }
}

impl<R: UpdateRule> Operator for Stateful<R> {
    delegate! { self => self.0;
        fn fixed_point_error() -> f64;
        fn learning_rate_scale() -> f64;
        fn plain_error_factor() -> f64;
    }

    fn apply(&self, _: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        out.fill(f64::NAN);
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.0.fixed_point().into()
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let norm = match self.0.norm() {
            Some(norm) => norm.clone(),
            None => CoreError::max_norm(self.dim())?,
        };
        CoreError::check_point("the fixed point", self.fixed_point(), norm.dim())?;
        let name = self.0.name();
        let needs = format!(
            "the plain iteration of a contraction: no theorem covers {name}, {MEASURED_ONLY}"
        );
        let mut noise = Noise::default();
        noise.refinements.instead_of_contraction = Some(InsteadOfContraction::Nothing { needs });
        Assumptions::measure(self, start, &norm, 0.0, noise)
    }
}
