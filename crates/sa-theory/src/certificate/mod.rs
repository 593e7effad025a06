//! An error bound from the run itself.

mod aim;
mod alternate;
mod schedule;
mod steer;
mod window;

use std::ops::ControlFlow;

use aim::Aim;
use sa_core::{
    CoreError,
    Requirement::{NonNegative, Positive},
    Sampler, Streams, Structure, Tally,
    ndarray::{Array1, ArrayView1, AsArray},
    norms::largest,
};
use schedule::Schedule;
use window::Window;

use crate::{FailureProbability, TheoryError};

/// Below this, the squares of the samples underflow.
const LEAST_RESIDUAL: f64 = 1e-150;

/// The most samples between two calls of a run's observer.
const MOST_AT_ONCE: u64 = 1 << 20;

/// The most samples that a sweep may take. A run needs thousands of sweeps.
const LONGEST_SWEEP: f64 = 1e13;

/// An estimate of `x*` with a proved error.
///
/// All the certificates of one run hold at once with probability `1 − δ`, so you may stop at any.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    /// The estimate.
    pub estimate: Array1<f64>,
    /// A bound on `‖estimate − x*‖`. It is infinite until something has been proved.
    pub radius: f64,
    /// A bound on `‖f(estimate) − estimate‖`.
    pub residual: f64,
    /// The part of the radius that is owed to noise, and falls with more samples.
    pub noise: f64,
    /// The failure probability `δ`.
    pub delta: FailureProbability,
}

/// Runs until the error is provably at most `ε`, with no model and no `x*`.
///
/// [`run`](Self::run) draws from a [`Sampler`]:
///
/// ```
/// use sa_theory::{Certifier, Declared, FailureProbability, Norm, Simulator, Streams, rand::Rng};
///
/// // x = E[cos(x)/2 + U], for U uniform on [0, 1]: a contraction by 1/2, with samples in [−0.5, 1.5].
/// let simulator = Simulator::new(1, |x, rng, mut out| out[0] = x[0].cos() / 2.0 + rng.random::<f64>());
/// let declared = Declared::samples_within(Norm::max(1)?, 0.5, -0.5..=1.5)?;
///
/// let mut certifier = Certifier::new(declared, &[0.0], 0.01, FailureProbability::new(1e-6)?)?;
/// let certificate = certifier.run(&simulator, &mut Streams::new(0), None)?;
/// assert!(certificate.radius <= 0.01);
/// assert!((certificate.estimate[0] - 0.835_430).abs() <= certificate.radius);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// With [`ask`](Self::ask) and [`tell`](Self::tell) you own the loop, so the simulator may be stateful,
/// fallible or tied to one thread:
///
/// ```
/// # use sa_theory::{Certifier, Declared, FailureProbability, Norm, rand::Rng};
/// # let mut rng = sa_theory::sa_core::stream(0, 0, 0);
/// # let mut simulate = |x: f64| Ok::<_, std::io::Error>(x.cos() / 2.0 + rng.random::<f64>());
/// # let declared = Declared::samples_within(Norm::max(1)?, 0.5, -0.5..=1.5)?;
/// let mut certifier = Certifier::new(declared, &[0.0], 0.1, FailureProbability::default())?;
/// for epsilon in [0.1, 0.02] {
///     certifier.aim(epsilon)?;
///     while !certifier.is_certified() {
///         let sample = simulate(certifier.ask()[0])?;
///         certifier.tell(&[sample])?;
///     }
/// }
/// assert!(certifier.certificate().radius <= 0.02);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Certifier<S> {
    structure: S,
    epsilon: f64,
    aim: Aim,
    schedule: Schedule,
    window: Option<Window>,
    /// The round in hand, and its planned size.
    tally: Tally,
    round: u64,
    /// The samples of finished rounds.
    samples: u64,
    best: Certificate,
    /// The part of the latest radius that no number of samples would remove.
    resolution: f64,
    refuted: Option<TheoryError>,
}

impl<S: Structure> Certifier<S> {
    /// A run that starts at `start`, and aims at an error of `epsilon`.
    pub fn new<'a>(
        structure: S,
        start: impl AsArray<'a, f64>,
        epsilon: f64,
        delta: FailureProbability,
    ) -> Result<Self, TheoryError> {
        Self::with(structure, start.into(), epsilon, delta, false)
    }

    /// A run that samples only at `estimate`, wherever that came from, and bounds its error.
    ///
    /// The radius cannot fall below `horizon·‖f(estimate) − estimate‖`, so give the run a budget.
    pub fn audit<'a>(
        structure: S,
        estimate: impl AsArray<'a, f64>,
        epsilon: f64,
        delta: FailureProbability,
    ) -> Result<Self, TheoryError> {
        Self::with(structure, estimate.into(), epsilon, delta, true)
    }

    fn with(
        structure: S,
        start: ArrayView1<f64>,
        epsilon: f64,
        delta: FailureProbability,
        audit: bool,
    ) -> Result<Self, TheoryError> {
        let tally = Tally::new(structure.norm(), start)?;
        let residual = Positive.check("the error ε", epsilon)?
            / Positive.check("the horizon", structure.horizon())?;
        if !(1.0..=LONGEST_SWEEP).contains(&structure.samples_per_sweep()) {
            return Err(TheoryError::SlowSweep {
                samples: structure.samples_per_sweep(),
                most: LONGEST_SWEEP,
            });
        }
        let sample_bound = bound_at(&structure, &tally)?;
        let aim = Aim {
            delta: delta.get(),
            residual,
            sample_bound,
            mean_squares: vec![0.0; start.len()],
        };
        let (schedule, window, round) = Schedule::start(&structure, &tally.point, &aim, audit);
        let estimate = Array1::from(tally.point.clone());
        let best = Certificate {
            estimate,
            radius: f64::INFINITY,
            residual: f64::INFINITY,
            noise: f64::INFINITY,
            delta,
        };
        Ok(Self {
            structure,
            epsilon,
            aim,
            schedule,
            window,
            tally,
            round,
            samples: 0,
            best,
            resolution: 0.0,
            refuted: None,
        })
    }

    /// Aims at another error from here on. The samples so far still count, and `δ` covers the whole run.
    pub fn aim(&mut self, epsilon: f64) -> Result<(), TheoryError> {
        self.epsilon = Positive.check("the error ε", epsilon)?;
        self.aim.residual = epsilon / self.structure.horizon();
        Ok(())
    }

    /// The point at which the next sample of `f(x) + M` is wanted.
    pub fn ask(&self) -> ArrayView1<'_, f64> {
        self.tally.point()
    }

    /// Takes a fresh sample at the point of [`ask`](Self::ask).
    ///
    /// A sample outside the declared range refutes the declaration: every certificate is withdrawn,
    /// and the run can go no further.
    pub fn tell<'a>(&mut self, sample: impl AsArray<'a, f64>) -> Result<(), TheoryError> {
        let (sample, dim) = (sample.into(), self.tally.point.len());
        if sample.len() != dim {
            return Err(CoreError::Length {
                name: "the sample",
                given: sample.len(),
                dim,
            }
            .into());
        }
        self.tell_many(|_, tally| tally.add_with(|_, mut out| out.assign(&sample)))
    }

    /// Takes several samples at once: `draw(wanted, tally)` adds up to `wanted` of them to the tally.
    pub fn tell_many(&mut self, draw: impl FnOnce(u64, &mut Tally)) -> Result<(), TheoryError> {
        self.refuted.clone().map_or(Ok(()), Err)?;
        draw(self.round - self.tally.count, &mut self.tally);
        let (size, bound) = (self.tally.largest, self.aim.sample_bound);
        if size.is_nan() || size > bound {
            return Err(self.refute(TheoryError::SampleOutOfRange { size, bound }));
        }
        if self.tally.count >= self.round {
            self.end_round().map_err(|error| self.refute(error))
        } else {
            Ok(())
        }
    }

    fn refute(&mut self, error: TheoryError) -> TheoryError {
        (self.best.radius, self.best.residual) = (f64::INFINITY, f64::INFINITY);
        self.refuted.insert(error).clone()
    }

    fn end_round(&mut self) -> Result<(), TheoryError> {
        let (structure, audit) = (&self.structure, matches!(self.schedule, Schedule::Audit));
        if let Some(window) = &mut self.window {
            window.add(structure, &self.tally, self.aim.sample_bound);
            let (estimate, gap) = match audit {
                true => (
                    &self.tally.point,
                    structure.norm().distance(&window.mean, &self.tally.point),
                ),
                false => (&window.mean, structure.gap(&window.mismatch)),
            };
            let (noise, allowance) = (window.noise(structure.norm()), window.allowance(structure));
            let residual = (noise + gap + allowance) * (1.0 + 1e-9);
            if self.schedule.has_settled(structure.horizon()) {
                self.resolution = allowance.max(LEAST_RESIDUAL) * structure.horizon();
            }
            if residual < self.best.residual {
                self.best.estimate.assign(&ArrayView1::from(estimate));
                self.best.noise = noise * structure.horizon();
                (self.best.residual, self.best.radius) = (residual, residual * structure.horizon());
            }
        }
        self.samples += self.tally.count;
        self.round = self.schedule.next(
            structure,
            &mut self.tally,
            &mut self.window,
            &mut self.aim,
            self.samples,
        );
        self.tally.clear();
        self.aim.sample_bound = bound_at(structure, &self.tally)?;
        Ok(())
    }

    /// Samples until `ε` is reached, or the run has drawn `budget` samples in all.
    ///
    /// It returns the best certificate either way: compare its radius with `ε`.
    pub fn run(
        &mut self,
        sampler: &(impl Sampler + ?Sized),
        streams: &mut Streams,
        budget: Option<u64>,
    ) -> Result<&Certificate, TheoryError> {
        let dim = self.tally.point.len();
        if sampler.dim() != dim {
            return Err(CoreError::Length {
                name: "a sample",
                given: sampler.dim(),
                dim,
            }
            .into());
        }
        self.run_with(
            budget,
            |count, tally| sampler.sample_many(count, streams, tally),
            |_| ControlFlow::Continue(()),
        )
    }

    /// The same with your own source of rounds, and an observer that may stop the run after any round.
    pub fn run_with(
        &mut self,
        budget: Option<u64>,
        mut draw: impl FnMut(u64, &mut Tally),
        mut observer: impl FnMut(&Self) -> ControlFlow<()>,
    ) -> Result<&Certificate, TheoryError> {
        while !self.is_certified() {
            let left = budget.unwrap_or(u64::MAX).saturating_sub(self.samples());
            if left == 0 {
                break;
            }
            self.tell_many(|wanted, tally| draw(wanted.min(left).min(MOST_AT_ONCE), tally))?;
            if budget.is_none() && !self.is_certified() && self.resolution > self.epsilon {
                return Err(TheoryError::OutOfReach {
                    wanted: self.epsilon,
                    best: self.resolution,
                });
            }
            if observer(self).is_break() {
                break;
            }
        }
        Ok(&self.best)
    }

    /// The best certificate so far.
    pub fn certificate(&self) -> &Certificate {
        &self.best
    }

    /// Whether its radius is within `ε`.
    pub fn is_certified(&self) -> bool {
        self.best.radius <= self.epsilon
    }

    /// Every sample taken so far.
    pub fn samples(&self) -> u64 {
        self.samples + self.tally.count
    }
}

/// The declared bound at the tally's point, with room for the rounding of `sample − x`.
fn bound_at(structure: &impl Structure, tally: &Tally) -> Result<f64, CoreError> {
    let declared = NonNegative.check(
        "the bound on a sample",
        structure.sample_bound(tally.point()),
    )?;
    let size = largest(tally.point.iter().copied()) * structure.norm().coordinate_stretch();
    Ok(declared * (1.0 + 1e-12) + 8.0 * f64::EPSILON * size)
}
