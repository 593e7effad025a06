//! The two traits: what can be sampled, and what can also be evaluated exactly.

mod closure;
mod delegate;
mod fractional;
mod noise_model;
mod sampling_error;
mod tabular;

pub use closure::{Contraction, Measured, Noisy, Simulator};
use fearless_simd::Level;
use ndarray::{ArrayView1, ArrayViewMut1};
pub use noise_model::{NoiseModel, Pareto};
use sa_norms::Norm;
pub use sampling_error::SamplingError;
pub use tabular::{ConvexValue, Tabular, TabularOutcome};

use crate::{
    Assumptions, CoreError, Dependence, Generator, OwnSteps, Stepsize, Streams, Tally,
    engine::plain::PlainBlock,
    kernel::{Block, BlockLayout, BlockSpec},
};

/// A source of noisy values `f(x) + M`, where `M` has mean zero.
pub trait Sampler: Sync {
    /// The dimension `d`.
    fn dim(&self) -> usize;

    /// Writes one sample of `f(x) + M` to every entry of `out`. Both views have [`dim`](Self::dim)
    /// entries, and all randomness must come from `rng`.
    ///
    /// # Panics
    ///
    /// It may, if a view has another length. Runs check that before they call it.
    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>);

    /// How many numbers a run carries from each sample to the next, such as the state of a trajectory.
    fn state_len(&self) -> usize {
        0
    }

    /// Sets the state, which is all zeros, at the start of a run.
    fn start_state(&self, _state: &mut [f64], _rng: &mut Generator) {}

    /// Writes a run's next sample, and moves its state on. [`Iteration`](crate::Iteration) and
    /// [`Replicates`](crate::Replicates) call this, and keep one state for each run.
    #[inline(always)]
    fn sample_next(
        &self,
        _state: &mut [f64],
        x: ArrayView1<f64>,
        rng: &mut Generator,
        out: ArrayViewMut1<f64>,
    ) {
        self.sample(x, rng, out);
    }

    /// How many samples the first `steps` steps of a run draw, in all. By default each step draws one for
    /// every coordinate.
    fn samples(&self, steps: u64) -> u64 {
        steps.saturating_mul(self.dim() as u64)
    }

    /// The steps of a [`Stateful`](crate::Stateful) algorithm, which runs take in place of moves towards a
    /// sample. Only a wrapper of one need override it.
    fn own_steps(&self) -> Option<&dyn OwnSteps> {
        None
    }

    /// How a run's noise depends on its past. With a state it is taken to be Markov.
    fn dependence(&self) -> Dependence {
        if self.state_len() == 0 {
            Dependence::Martingale
        } else {
            Dependence::Markov
        }
    }

    /// Adds `count` samples at the tally's point to it. The built-in models do so with a
    /// [kernel](crate::kernel).
    fn sample_many(&self, count: u64, streams: &mut Streams, tally: &mut Tally) {
        tally.add_samples_of(self, count, streams);
    }

    /// How far its draws are from those of the model that it stands for, such as by rounding the
    /// probabilities. By default it is the model.
    fn sampling_error(&self) -> SamplingError {
        SamplingError::default()
    }

    /// How the engine should group replicates. Only a sampler with its own [`block`](Self::block) needs it,
    /// and it is as unstable.
    fn layout(&self, _: Level) -> BlockLayout {
        BlockLayout::of_width(8)
    }

    /// Replicates that advance together. Override it to give the engine a [vector kernel](crate::kernel),
    /// which is unstable.
    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        Box::new(PlainBlock::new(self, spec))
    }
}

/// A sampled contraction whose mean `f` and fixed point are known, so that errors can be measured.
pub trait Operator: Sampler {
    /// Writes `f(x)` to `out`. Both views have [`dim`](Sampler::dim) entries.
    ///
    /// # Panics
    ///
    /// It may, if a view has another length.
    fn apply(&self, x: ArrayView1<f64>, out: ArrayViewMut1<f64>);

    /// The fixed point `x*`.
    fn fixed_point(&self) -> ArrayView1<'_, f64>;

    /// An upper bound on the distance from [`fixed_point`](Self::fixed_point) to the true `x*`.
    fn fixed_point_error(&self) -> f64 {
        0.0
    }

    /// What the operator promises of runs from `start`.
    ///
    /// # Errors
    ///
    /// If the start has the wrong length or is not finite, or a constant is out of range.
    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError>;

    /// The whole model of runs from `start`, if they are tabular Q-learning or TD(0) by independent draws.
    fn tabular(&self, _start: ArrayView1<f64>) -> Option<Tabular> {
        None
    }

    /// The exact root-mean-square error of runs from `start` at the first of `steps`, which must rise: as
    /// many as the operator can work out. For a table, it is the largest of any one entry.
    fn exact_errors(
        &self,
        _start: ArrayView1<f64>,
        _stepsize: &Stepsize,
        _steps: &[u64],
    ) -> Vec<f64> {
        Vec::new()
    }

    /// The textbook algorithm's learning rate is this times the stepsize: `α` for linear TD(0) and SGD, and
    /// otherwise 1.
    fn learning_rate_scale(&self) -> f64 {
        1.0
    }

    /// Whether a step is one of SGD, so that an answer can say how to run it.
    fn descends_a_gradient(&self) -> bool {
        false
    }

    /// The most that a plain value can be off, per unit of error in the operator's norm. The values are
    /// the entries of `x`, or with features those of the states. It is infinite if the operator has no
    /// valid assumptions.
    fn plain_error_factor(&self) -> f64 {
        self.assumptions(self.fixed_point())
            .map_or(f64::INFINITY, |assumptions| assumptions.norm.entry_factor())
    }
}

impl Assumptions {
    /// The assumptions of `operator` at `start`, with the two distances worked out, and no sure range.
    /// The noise is a martingale only if both it and the operator say so.
    ///
    /// # Errors
    ///
    /// As for [`Operator::assumptions`].
    pub fn measure(
        operator: &(impl Operator + ?Sized),
        start: ArrayView1<f64>,
        norm: &Norm,
        contraction_factor: f64,
        mut noise: crate::Noise,
    ) -> Result<Self, CoreError> {
        CoreError::check_point("the start", start, operator.dim())?;
        let fixed_point = operator.fixed_point();
        let doubt = operator.fixed_point_error();
        if noise.dependence == Dependence::Martingale {
            noise.dependence = operator.dependence();
        }
        let assumptions = Self {
            norm: norm.clone(),
            contraction_factor,
            initial_error: norm.distance(start, fixed_point) + doubt,
            fixed_point_norm: norm.of(fixed_point) + doubt,
            noise,
            sure_range: None,
        };
        assumptions.check().map(|()| assumptions)
    }
}
