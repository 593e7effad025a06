//! One run of the iteration.

use std::ops::ControlFlow;

use ndarray::{Array1, ArrayView1, AsArray};

use crate::{Cancel, CoreError, Generator, Operator, Sampler, Stepsize, stream};

/// `x ← x + s(sample − x)`: the update of the iterates, and of the averaged noise.
#[inline(always)]
pub(crate) fn relax(x: &mut [f64], stepsize: f64, sample: &[f64]) {
    x.iter_mut()
        .zip(sample)
        .for_each(|(x, y)| *x += stepsize * (y - *x));
}

/// Sees the iterate after each step, and may stop the run. Closures and [`Cancel`] are observers,
/// and so is a pair of observers.
pub trait Observer {
    /// `x` is the iterate after `step` steps.
    fn observe(&mut self, step: u64, x: ArrayView1<f64>) -> ControlFlow<()>;
}

impl<F: FnMut(u64, ArrayView1<f64>) -> ControlFlow<()>> Observer for F {
    fn observe(&mut self, step: u64, x: ArrayView1<f64>) -> ControlFlow<()> {
        self(step, x)
    }
}

impl Observer for Cancel {
    fn observe(&mut self, _: u64, _: ArrayView1<f64>) -> ControlFlow<()> {
        if self.is_cancelled() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn observe(&mut self, step: u64, x: ArrayView1<f64>) -> ControlFlow<()> {
        let first = self.0.observe(step, x);
        self.1.observe(step, x)?;
        first
    }
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It took all its steps.
    Finished,
    /// An observer stopped it.
    Observer,
}

/// One run of `x ← x + s(f(x) − x + M)`.
///
/// ```
/// use sa_core::{Iteration, Simulator, Stepsize, rand::Rng};
///
/// let simulator = Simulator::new(1, |x, rng, mut out| out[0] = x[0] / 2.0 + rng.random::<f64>());
/// let mut run = Iteration::new(&simulator, Stepsize::harmonic(4.0, 8.0)?, &[0.0], 7)?;
/// run.run(100_000)?;
/// assert!((run.iterate()[0] - 1.0).abs() < 0.02);
/// # Ok::<(), sa_core::CoreError>(())
/// ```
pub struct Iteration<'a, S: ?Sized> {
    sampler: &'a S,
    stepsize: Stepsize,
    rng: Generator,
    steps: u64,
    x: Vec<f64>,
    sample: Vec<f64>,
}

impl<'a, S: Sampler + ?Sized> Iteration<'a, S> {
    /// A run from `start`, which draws from `stream(seed, 0, 0)`.
    pub fn new<'b>(
        sampler: &'a S,
        stepsize: Stepsize,
        start: impl AsArray<'b, f64>,
        seed: u64,
    ) -> Result<Self, CoreError> {
        let start = start.into();
        CoreError::check_point("the start", start, sampler.dim())?;
        Ok(Self {
            sampler,
            stepsize,
            rng: stream(seed, 0, 0),
            steps: 0,
            x: start.to_vec(),
            sample: start.to_vec(),
        })
    }

    /// Takes one step. It is an error if the new iterate is not finite.
    #[inline]
    pub fn step(&mut self) -> Result<(), CoreError> {
        let mut stepsize = [0.0];
        self.stepsize.fill(self.steps, &mut stepsize)?;
        self.sampler
            .sample((&self.x).into(), &mut self.rng, (&mut self.sample).into());
        relax(&mut self.x, stepsize[0], &self.sample);
        self.steps += 1;
        let finite = self.x.iter().fold(true, |finite, x| finite & x.is_finite());
        if finite {
            Ok(())
        } else {
            Err(CoreError::Diverged { step: self.steps })
        }
    }

    /// Takes `steps` more steps.
    pub fn run(&mut self, steps: u64) -> Result<(), CoreError> {
        (0..steps).try_for_each(|_| self.step())
    }

    /// Takes up to `steps` more steps, and shows each to the observer.
    pub fn run_with(&mut self, steps: u64, mut observer: impl Observer) -> Result<Stop, CoreError> {
        for _ in 0..steps {
            self.step()?;
            if observer.observe(self.steps, self.iterate()).is_break() {
                return Ok(Stop::Observer);
            }
        }
        Ok(Stop::Finished)
    }

    /// The steps taken so far, `k`.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The iterate `x_k`.
    pub fn iterate(&self) -> ArrayView1<'_, f64> {
        (&self.x).into()
    }
}

/// The averaged noise `ξ`, kept beside an iterate.
pub(crate) struct AveragedNoise {
    pub(crate) xi: Vec<f64>,
    noise: Vec<f64>,
}

impl AveragedNoise {
    pub(crate) fn new(dim: usize) -> Self {
        Self {
            xi: vec![0.0; dim],
            noise: vec![0.0; dim],
        }
    }

    /// `ξ ← (1 − s)ξ + sM`, where `sample` was drawn at `x`.
    pub(crate) fn update(
        &mut self,
        operator: &(impl Operator + ?Sized),
        x: &[f64],
        stepsize: f64,
        sample: &[f64],
    ) {
        operator.apply(x.into(), (&mut self.noise).into());
        self.noise
            .iter_mut()
            .zip(sample)
            .for_each(|(mean, y)| *mean = y - *mean);
        relax(&mut self.xi, stepsize, &self.noise);
    }
}

/// A run that also follows the paper's split `x = z + ξ`, into auxiliary iterates and averaged noise.
pub struct Decomposition<'a, O: ?Sized> {
    iteration: Iteration<'a, O>,
    previous: Vec<f64>,
    averaged: AveragedNoise,
}

impl<'a, O: Operator + ?Sized> Decomposition<'a, O> {
    /// A run from `start` with `ξ₀ = 0`. Its iterates are those of [`Iteration::new`].
    pub fn new<'b>(
        operator: &'a O,
        stepsize: Stepsize,
        start: impl AsArray<'b, f64>,
        seed: u64,
    ) -> Result<Self, CoreError> {
        let iteration = Iteration::new(operator, stepsize, start, seed)?;
        Ok(Self {
            previous: iteration.x.clone(),
            averaged: AveragedNoise::new(operator.dim()),
            iteration,
        })
    }

    /// Takes one step.
    pub fn step(&mut self) -> Result<(), CoreError> {
        let run = &mut self.iteration;
        self.previous.copy_from_slice(&run.x);
        run.step()?;
        self.averaged.update(
            run.sampler,
            &self.previous,
            run.stepsize.at(run.steps - 1),
            &run.sample,
        );
        Ok(())
    }

    /// The run itself.
    pub fn iteration(&self) -> &Iteration<'a, O> {
        &self.iteration
    }

    /// `ξ_k`, where `ξ_{k+1} = (1 − s_k)ξ_k + s_k M_{k+1}`.
    pub fn averaged_noise(&self) -> ArrayView1<'_, f64> {
        (&self.averaged.xi).into()
    }

    /// `z_k = x_k − ξ_k`.
    pub fn auxiliary(&self) -> Array1<f64> {
        &self.iteration.iterate() - &self.averaged_noise()
    }
}
