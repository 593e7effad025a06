//! One run of the iteration.

use std::ops::ControlFlow;

use ndarray::{Array1, ArrayView1, AsArray};

use crate::{Cancel, CoreError, Generator, Operator, OwnState, Sampler, Stepsize, stream};

/// `x ← x + s(sample − x)`: the update of the iterates, and of the averaged noise.
#[inline(always)]
pub(crate) fn relax(x: &mut [f64], stepsize: f64, sample: &[f64]) {
    for (x, y) in x.iter_mut().zip(sample) {
        *x += stepsize * (y - *x);
    }
}

/// What one run of a sampler carries from step to step, beside its iterate.
#[derive(Clone, Debug)]
pub(crate) struct Draws {
    rng: Generator,
    state: Vec<f64>,
    /// That of a sampler with its [own steps](Sampler::own_steps).
    own: Option<OwnState>,
}

impl Draws {
    pub(crate) fn new(
        sampler: &(impl Sampler + ?Sized),
        start: &[f64],
        mut rng: Generator,
    ) -> Self {
        let mut state = vec![0.0; sampler.state_len()];
        sampler.start_state(&mut state, &mut rng);
        let own = sampler.own_steps().map(|rule| rule.start(start, &mut rng));
        Self { rng, state, own }
    }

    /// Takes the step numbered `step`. Any sample that it moves towards is left in `sample`.
    #[inline(always)]
    pub(crate) fn step(
        &mut self,
        sampler: &(impl Sampler + ?Sized),
        x: &mut [f64],
        (step, stepsize): (u64, f64),
        sample: &mut [f64],
    ) {
        if let Some(state) = &mut self.own
            && let Some(rule) = sampler.own_steps()
        {
            rule.step(state, x, step, stepsize, &mut self.rng);
        } else {
            self.next(sampler, x, sample);
            relax(x, stepsize, sample);
        }
    }

    #[inline(always)]
    pub(crate) fn next(&mut self, sampler: &(impl Sampler + ?Sized), x: &[f64], out: &mut [f64]) {
        sampler.sample_next(&mut self.state, x.into(), &mut self.rng, out.into());
    }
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
///
/// With [`ask`](Self::ask) and [`tell`](Self::tell) you draw the samples, and need no [`Sampler`]:
///
/// ```
/// use sa_core::{Iteration, Stepsize};
///
/// let mut run = Iteration::by_hand(Stepsize::harmonic(1.0, 1.0)?, &[0.0])?;
/// for sample in [1.0, 2.0, 6.0] {
///     run.tell(&[sample])?;
/// }
/// assert_eq!(run.ask()[0], 3.0);
/// # Ok::<(), sa_core::CoreError>(())
/// ```
#[derive(derive_more::Debug)]
pub struct Iteration<'a, S: ?Sized = ()> {
    #[debug(skip)]
    sampler: &'a S,
    stepsize: Stepsize,
    draws: Draws,
    steps: u64,
    x: Vec<f64>,
    sample: Vec<f64>,
}

impl<S: ?Sized> Clone for Iteration<'_, S> {
    fn clone(&self) -> Self {
        Self {
            stepsize: self.stepsize.clone(),
            draws: self.draws.clone(),
            x: self.x.clone(),
            sample: self.sample.clone(),
            ..*self
        }
    }
}

impl Iteration<'static> {
    /// A run from `start` whose samples you [`tell`](Self::tell) it.
    ///
    /// # Errors
    ///
    /// If the start is not finite.
    pub fn by_hand<'b>(
        stepsize: Stepsize,
        start: impl AsArray<'b, f64>,
    ) -> Result<Self, CoreError> {
        let start = start.into();
        CoreError::check_point("the start", start, start.len())?;
        let draws = Draws {
            rng: stream(0, 0, 0),
            state: Vec::new(),
            own: None,
        };
        Ok(Self::starting(&(), stepsize, start, draws))
    }
}

impl<'a, S: ?Sized> Iteration<'a, S> {
    fn starting(sampler: &'a S, stepsize: Stepsize, start: ArrayView1<f64>, draws: Draws) -> Self {
        Self {
            sampler,
            stepsize,
            draws,
            steps: 0,
            x: start.to_vec(),
            sample: start.to_vec(),
        }
    }

    /// The steps taken so far, `k`.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The iterate `x_k`.
    pub fn iterate(&self) -> ArrayView1<'_, f64> {
        (&self.x).into()
    }

    /// The point at which the next sample of `f(x) + M` is wanted: the iterate.
    pub fn ask(&self) -> ArrayView1<'_, f64> {
        self.iterate()
    }

    /// Takes one step, towards a sample that you drew at the point of [`ask`](Self::ask).
    ///
    /// # Errors
    ///
    /// If the sample has the wrong length or is not finite, which leaves the run as it was. Otherwise
    /// as for [`step`](Self::step).
    pub fn tell<'b>(&mut self, sample: impl AsArray<'b, f64>) -> Result<(), CoreError> {
        let sample = sample.into();
        CoreError::check_point("the sample", sample, self.x.len())?;
        if self.draws.own.is_some() {
            return Err(CoreError::NoMeanMap);
        }
        sample.assign_to(&mut self.sample[..]);
        let stepsize = self.next_stepsize()?;
        relax(&mut self.x, stepsize, &self.sample);
        self.count_step()
    }

    #[inline(always)]
    fn next_stepsize(&self) -> Result<f64, CoreError> {
        let mut stepsize = [0.0];
        self.stepsize.fill(self.steps, &mut stepsize)?;
        Ok(stepsize[0])
    }

    #[inline(always)]
    fn count_step(&mut self) -> Result<(), CoreError> {
        self.steps += 1;
        let finite = self.x.iter().fold(true, |finite, x| finite & x.is_finite());
        if finite {
            Ok(())
        } else {
            Err(CoreError::Diverged { step: self.steps })
        }
    }
}

impl<'a, S: Sampler + ?Sized> Iteration<'a, S> {
    /// A run from `start`, which draws from `stream(seed, 0, 0)`.
    ///
    /// # Errors
    ///
    /// If the start has the wrong length, or is not finite.
    pub fn new<'b>(
        sampler: &'a S,
        stepsize: Stepsize,
        start: impl AsArray<'b, f64>,
        seed: u64,
    ) -> Result<Self, CoreError> {
        let start = start.into();
        CoreError::check_point("the start", start, sampler.dim())?;
        let draws = Draws::new(sampler, &start.to_vec(), stream(seed, 0, 0));
        Ok(Self::starting(sampler, stepsize, start, draws))
    }

    /// Takes one step.
    ///
    /// # Errors
    ///
    /// If a custom stepsize is not positive, or the new iterate is not finite.
    #[inline]
    pub fn step(&mut self) -> Result<(), CoreError> {
        let step = (self.steps, self.next_stepsize()?);
        (self.draws).step(self.sampler, &mut self.x, step, &mut self.sample);
        self.count_step()
    }

    /// Takes `steps` more steps.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step).
    pub fn run(&mut self, steps: u64) -> Result<(), CoreError> {
        (0..steps).try_for_each(|_| self.step())
    }

    /// Takes up to `steps` more steps, and shows each to the observer.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step).
    pub fn run_with(&mut self, steps: u64, mut observer: impl Observer) -> Result<Stop, CoreError> {
        for _ in 0..steps {
            self.step()?;
            if observer.observe(self.steps, self.iterate()).is_break() {
                return Ok(Stop::Observer);
            }
        }
        Ok(Stop::Finished)
    }
}

/// The averaged noise `ξ`, kept beside an iterate.
#[derive(Clone, Debug)]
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
        for (mean, y) in self.noise.iter_mut().zip(sample) {
            *mean = y - *mean;
        }
        relax(&mut self.xi, stepsize, &self.noise);
    }
}

/// A run that also follows the paper's split `x = z + ξ`, into auxiliary iterates and averaged noise.
#[derive(derive_more::Debug)]
pub struct Decomposition<'a, O: ?Sized> {
    iteration: Iteration<'a, O>,
    previous: Vec<f64>,
    averaged: AveragedNoise,
}

impl<O: ?Sized> Clone for Decomposition<'_, O> {
    fn clone(&self) -> Self {
        Self {
            iteration: self.iteration.clone(),
            previous: self.previous.clone(),
            averaged: self.averaged.clone(),
        }
    }
}

impl<'a, O: Operator + ?Sized> Decomposition<'a, O> {
    /// A run from `start` with `ξ₀ = 0`. Its iterates are those of [`Iteration::new`].
    ///
    /// # Errors
    ///
    /// As for that, and if the operator takes its own steps.
    pub fn new<'b>(
        operator: &'a O,
        stepsize: Stepsize,
        start: impl AsArray<'b, f64>,
        seed: u64,
    ) -> Result<Self, CoreError> {
        if operator.own_steps().is_some() {
            return Err(CoreError::NoMeanMap);
        }
        let iteration = Iteration::new(operator, stepsize, start, seed)?;
        Ok(Self {
            previous: iteration.x.clone(),
            averaged: AveragedNoise::new(operator.dim()),
            iteration,
        })
    }

    /// Takes one step.
    ///
    /// # Errors
    ///
    /// As for [`Iteration::step`].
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
