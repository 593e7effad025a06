//! An error bound from the run itself.

mod aim;
mod alternate;
mod clipped;
mod freshness;
mod run;
mod saved;
mod schedule;
mod steer;
mod window;

use aim::Aim;
pub use clipped::Clipped;
use freshness::Freshness;
pub use run::{Budget, Ending};
use sa_core::{
    CoreError,
    Requirement::{NonNegative, Positive},
    SampleLimits, Structure, Tally, Visits, any_float,
    kernel::share,
    ndarray::{Array1, ArrayView1, AsArray},
    norms::largest,
};
pub use saved::SavedRun;
use schedule::Schedule;
use serde::{Deserialize, Serialize};
use window::Window;

use crate::{FailureProbability, TheoryError};

/// Below this, the squares of the samples underflow.
const LEAST_RESIDUAL: f64 = 1e-150;

/// The most samples that a sweep may take. A run needs thousands of sweeps.
const LONGEST_SWEEP: f64 = 1e13;

/// An estimate of `x*` with a proved error.
///
/// All the certificates of one run hold at once with probability `1 − δ`, so you may stop at any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Certificate {
    /// The estimate.
    #[serde(with = "saved::as_list")]
    pub estimate: Array1<f64>,
    /// A bound on `‖estimate − x*‖`. It is infinite until something has been proved.
    #[serde(with = "any_float")]
    pub radius: f64,
    /// A bound on `‖f(estimate) − estimate‖`.
    #[serde(with = "any_float")]
    pub residual: f64,
    /// The part of the radius that is owed to noise, and falls with more samples.
    #[serde(with = "any_float")]
    pub noise: f64,
    /// The failure probability `δ`.
    pub delta: FailureProbability,
}

impl Certificate {
    fn of_nothing(estimate: Array1<f64>, delta: FailureProbability) -> Self {
        Self {
            estimate,
            radius: f64::INFINITY,
            residual: f64::INFINITY,
            noise: f64::INFINITY,
            delta,
        }
    }
}

/// Runs until the error is provably at most `ε`, with no model and no `x*`.
///
/// [`run`](Self::run) draws from a [`Source`](sa_core::Source), as every [`Sampler`](sa_core::Sampler) is:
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
///
/// | To | Call |
/// |---|---|
/// | go on to a smaller ε, under the same δ | [`aim`](Self::aim) |
/// | bound the error of an estimate from elsewhere | [`audit`](Self::audit), with a budget |
/// | certify something that is not an MDP | `Declared::samples_within`, or `Declared::new` if the range depends on the point |
/// | save most of those samples when `f` is affine | `Declared::affine` |
/// | save samples when a discounted MDP always ends | `BellmanStructure::ending_within` |
/// | certify samples or rewards that have no range | `Clipped`, around the structure |
/// | let the run draw, with a budget and an observer | [`run_observed`](Self::run_observed) |
/// | stop, and go on later to the same result | [`save`](Self::save) and [`resume`](Self::resume), with serde |
#[derive(Clone, Debug)]
pub struct Certifier<S> {
    structure: S,
    state: State,
    /// The round in hand, and the declared limits of its samples.
    tally: Tally,
    limits: SampleLimits,
    /// A copy of the tally's point, for the schedule to move.
    next_point: Vec<f64>,
    refuted: Option<TheoryError>,
    /// What is shown in place of the best certificate once the declaration is refuted.
    withdrawn: Certificate,
}

/// What a run has learnt, and what it means to do next.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    epsilon: f64,
    aim: Aim,
    schedule: Schedule,
    window: Option<Window>,
    /// The planned size of the round in hand.
    round: u64,
    /// The samples of finished rounds.
    samples: u64,
    visits: Visits,
    freshness: Freshness,
    best: Certificate,
    /// The part of the latest radius that no number of samples would remove.
    #[serde(with = "any_float")]
    resolution: f64,
}

/// Whether a run may choose where to sample.
#[derive(Clone, Copy, PartialEq)]
enum Points {
    Free,
    Held,
}

impl<S: Structure> Certifier<S> {
    /// A run that starts at `start`, and aims at an error of `epsilon`.
    ///
    /// # Errors
    ///
    /// If the start is not a finite point of the right length, `epsilon` is not positive, or a number of
    /// the structure's is out of range.
    pub fn new<'a>(
        structure: S,
        start: impl AsArray<'a, f64>,
        epsilon: f64,
        delta: FailureProbability,
    ) -> Result<Self, TheoryError> {
        Self::with(structure, start.into(), epsilon, delta, Points::Free)
    }

    /// A run that samples only at `estimate`, wherever that came from, and bounds its error.
    ///
    /// The radius cannot fall below `horizon·‖f(estimate) − estimate‖`, so give the run a budget.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn audit<'a>(
        structure: S,
        estimate: impl AsArray<'a, f64>,
        epsilon: f64,
        delta: FailureProbability,
    ) -> Result<Self, TheoryError> {
        Self::with(structure, estimate.into(), epsilon, delta, Points::Held)
    }

    fn with(
        structure: S,
        start: ArrayView1<f64>,
        epsilon: f64,
        delta: FailureProbability,
        points: Points,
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
        let limits = limits_at(&structure, &tally.totals().point)?;
        let aim = Aim {
            delta: delta.get(),
            residual,
            sample_bound: limits.bound,
            mean_squares: vec![0.0; start.len()],
        };
        let (schedule, window, round) =
            Schedule::start(&structure, &tally.totals().point, &aim, points);
        let withdrawn = Certificate::of_nothing(tally.point().to_owned(), delta);
        let state = State {
            epsilon,
            aim,
            schedule,
            window,
            round,
            samples: 0,
            visits: Visits::new(None),
            freshness: Freshness::default(),
            best: withdrawn.clone(),
            resolution: 0.0,
        };
        Ok(Self {
            next_point: start.to_vec(),
            structure,
            state,
            tally,
            limits,
            refuted: None,
            withdrawn,
        })
    }

    /// Aims at another error from here on. The samples so far still count, and `δ` covers the whole run.
    ///
    /// # Errors
    ///
    /// If `epsilon` is not positive and finite.
    pub fn aim(&mut self, epsilon: f64) -> Result<(), TheoryError> {
        self.state.epsilon = Positive.check("the error ε", epsilon)?;
        self.state.aim.residual = epsilon / self.structure.horizon();
        Ok(())
    }

    /// The point at which the next sample of `f(x) + M` is wanted.
    pub fn ask(&self) -> ArrayView1<'_, f64> {
        self.tally.point()
    }

    /// Takes a fresh sample at the point of [`ask`](Self::ask).
    ///
    /// # Errors
    ///
    /// If the sample has the wrong length, or the declaration has been refuted, by this sample or
    /// before. Every certificate is then withdrawn, and the run can go no further.
    pub fn tell<'a>(&mut self, sample: impl AsArray<'a, f64>) -> Result<(), TheoryError> {
        let sample = sample.into();
        CoreError::check_length("the sample", sample.len(), self.ask().len())?;
        self.tell_many(|_, tally| tally.add_with(|_, mut out| out.assign(&sample)))
    }

    /// Takes several samples at once: `draw(wanted, tally)` adds up to `wanted` of them to the tally.
    ///
    /// # Errors
    ///
    /// As for [`tell`](Self::tell).
    pub fn tell_many(&mut self, draw: impl FnOnce(u64, &mut Tally)) -> Result<(), TheoryError> {
        self.refutation().map_or(Ok(()), Err)?;
        self.state.freshness.note_outside_draws();
        let before = self.tally.totals().count;
        draw(self.wanted(), &mut self.tally);
        self.state.visits.set_limit(None);
        self.state
            .visits
            .sweeps(self.tally.totals().count.saturating_sub(before));
        self.take_in()
    }

    /// The samples that the round in hand still lacks.
    fn wanted(&self) -> u64 {
        self.state.round.saturating_sub(self.tally.totals().count)
    }

    /// Checks what has just been added to the tally, and ends the round if it is full.
    fn take_in(&mut self) -> Result<(), TheoryError> {
        let mut outcome = self.check_samples();
        if outcome.is_ok() && self.wanted() == 0 {
            outcome = self.end_round();
        }
        self.refuted = outcome.clone().err();
        outcome
    }

    fn check_samples(&self) -> Result<(), TheoryError> {
        self.refutation().map_or(Ok(()), Err)?;
        let totals = self.tally.totals();
        let (size, bound) = (totals.largest, self.limits.bound);
        if size.is_nan() || size > bound {
            return Err(TheoryError::SampleOutOfRange { size, bound });
        }
        if let Some(range) = &self.limits.entries {
            let (low, high) = (*range.start(), *range.end());
            // Room for rounding, in the sample and in its way through the tally.
            let room = 1e-12 * largest([low, high]) + 8.0 * f64::EPSILON * bound;
            let below = Some(totals.lowest_entry).filter(|&entry| entry < low - room);
            let above = Some(totals.highest_entry).filter(|&entry| entry > high + room);
            if let Some(entry) = below.or(above) {
                return Err(TheoryError::EntryOutOfRange { entry, low, high });
            }
        }
        Ok(())
    }

    fn end_round(&mut self) -> Result<(), TheoryError> {
        self.update_certificate();
        let (structure, state, round) = (&self.structure, &mut self.state, self.tally.totals());
        let next_point = &mut self.next_point;
        state.samples += round.count;
        state.round = state.schedule.next(
            structure,
            round,
            next_point,
            &mut state.window,
            &mut state.aim,
            state.samples,
        );
        self.tally.restart_at(next_point)?;
        self.limits = limits_at(structure, next_point)?;
        state.aim.sample_bound = self.limits.bound;
        Ok(())
    }

    /// Adds the round to the open window, and keeps what that proves if it is the best so far.
    fn update_certificate(&mut self) {
        let (structure, state, round) = (&self.structure, &mut self.state, self.tally.totals());
        let Some(window) = &mut state.window else {
            return;
        };
        window.add(structure, round, state.aim.sample_bound);
        let (estimate, gap) = match state.schedule {
            Schedule::Audit => (
                &round.point,
                structure.norm().distance(&window.mean, &round.point),
            ),
            _ => (&window.mean, structure.gap(&window.mismatch)),
        };
        let horizon = structure.horizon();
        let noise = window.noise(structure.norm());
        let allowance = window.allowance(structure);
        let residual = (noise + gap + allowance) * (1.0 + 1e-9);
        if state.schedule.has_settled(horizon) {
            state.resolution = allowance.max(LEAST_RESIDUAL) * horizon;
        }
        let radius = residual * horizon + structure.known_error(estimate);
        if radius < state.best.radius {
            state.best.estimate.assign(&ArrayView1::from(estimate));
            state.best.radius = radius;
            state.best.residual = residual;
            state.best.noise = noise * horizon;
        }
    }

    /// What has shown the declaration to be false, if anything has.
    pub fn refutation(&self) -> Option<TheoryError> {
        let by_structure = || {
            self.structure
                .refutation()
                .map(|reason| TheoryError::Refuted {
                    reason: reason.into(),
                })
        };
        self.refuted.clone().or_else(by_structure)
    }

    /// The best certificate so far. Once the declaration is refuted, it is the start with an infinite
    /// radius.
    pub fn certificate(&self) -> &Certificate {
        if self.refuted.is_some() || self.structure.refutation().is_some() {
            &self.withdrawn
        } else {
            &self.state.best
        }
    }

    /// Whether its radius is within `ε`.
    pub fn is_certified(&self) -> bool {
        self.certificate().radius <= self.state.epsilon
    }

    /// Every sample taken so far.
    pub fn samples(&self) -> u64 {
        self.state.samples + self.tally.totals().count
    }

    /// The most samples that any one pair, or state, has had. It is [`samples`](Self::samples), unless
    /// the source draws one at a time.
    pub fn most_visits(&self) -> u64 {
        self.state.visits.most()
    }
}

/// The declared limits at a point, with room in the bound for the rounding of `sample − x`.
fn limits_at(structure: &impl Structure, point: &[f64]) -> Result<SampleLimits, CoreError> {
    let declared = structure.sample_limits(point.into());
    let bound = NonNegative.check("the bound on a sample", declared.bound)?;
    let size = share::largest_in(point) * structure.norm().coordinate_stretch();
    Ok(SampleLimits {
        bound: bound * (1.0 + 1e-12) + 8.0 * f64::EPSILON * size,
        ..declared
    })
}
