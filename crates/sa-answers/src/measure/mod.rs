//! Measured plans: a stepsize from pilot runs, and a guarantee from a test on fresh ones. And the measured band.

mod band;
mod pilot;
mod trial;
mod work;

use sa_core::{SamplingError, Stepsize, Summary};
use serde::Serialize;

use crate::{AnswerError, Real, Schedule};
pub use band::BandEffort;
pub(crate) use band::{Band, NoBand};
pub(crate) use pilot::constant_rate;
use pilot::{Care, Pilot, extrapolate, first_to_stay_within};
use trial::{RUN_SHARE, SIMULATOR_SHARE, Trial};
use work::Draws;
pub(crate) use work::{Runnable, Simulation, step_work};

/// The most work for finding and testing a plan, at an effort of 1, in samples of synchronous Q-learning.
const PLAN_WORK: f64 = 5e9;

/// The most work for comparing a stepsize with the default, as a share of that.
const COMPARISON_SHARE: f64 = 0.4;

/// The share of [`PLAN_WORK`] that pilots may spend.
const PILOT_SHARE: f64 = 0.25;

/// The share of the work left that a test may spend, if another may have to follow it.
const TRY_SHARE: f64 = 0.8;

/// The most plans that are tested.
const TRIES: u32 = 5;

/// Pilot runs start at this length, and grow by the factor after it.
const FIRST_STEPS: u64 = 8;
const GROWTH: u64 = 4;

/// What was simulated in the search for a measured plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Effort {
    /// The seed.
    pub seed: u64,
    /// The tests that were made, passed or not.
    pub tries: u32,
    /// The fresh runs of the last test.
    pub runs: u64,
    /// The work of pilots and tests, in samples of synchronous Q-learning or their like in time.
    pub work: f64,
    /// The most work that they may take.
    pub most_work: f64,
    /// The most by which a probability in the last test's runs differs from the model's. It came out of δ.
    pub distance: f64,
}

/// The default stepsize beside the recommended one, on the same random numbers. It guarantees nothing.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The default stepsize.
    #[serde(flatten)]
    pub stepsize: Stepsize,
    /// Whether either of its two errors was the smaller.
    pub does_better: bool,
    /// The step compared: the plan's last, or as far as the simulation could go.
    pub steps: u64,
    /// The runs of each stepsize.
    pub runs: u64,
    /// The default's root-mean-square error.
    pub rms_error: Real,
    /// The plan's.
    pub plan_rms_error: Real,
    /// The error that a share `1 − δ` of the default's runs were within.
    pub quantile: Real,
    /// The plan's.
    pub plan_quantile: Real,
}

/// The stepsizes that a measured plan may have.
pub(crate) struct Candidates {
    pub first: Stepsize,
    /// Others to start a search from. With none, there is no search.
    pub rivals: Vec<Stepsize>,
    /// To search for the start of a mean too: a first guess, as a share of the steps.
    pub burn_in: Option<f64>,
    /// The length of the first pilots.
    pub first_steps: u64,
}

impl Candidates {
    /// With no mean to search for, and no guess at the plan's length.
    pub fn new(first: Stepsize, rivals: Vec<Stepsize>) -> Self {
        Self {
            first,
            rivals,
            burn_in: None,
            first_steps: FIRST_STEPS,
        }
    }
}

/// Makes one measured plan.
pub(crate) struct Measurer<'a> {
    simulation: Simulation<'a>,
    delta: f64,
    sampling_error: SamplingError,
    pub effort: Effort,
    /// The tests that were made for other plans under the same δ.
    earlier_tries: u32,
    /// Whether a band has taken its share of what the tests left of δ.
    pub has_measured_a_band: bool,
    /// A step from which the pilots of a constant rate fell no further, and their error, if that was too large.
    pub plateau: Option<(u64, f64)>,
}

impl<'a> Measurer<'a> {
    /// `effort` multiplies the amount of simulation.
    pub fn new(simulation: Simulation<'a>, delta: f64, effort: f64) -> Self {
        Self {
            delta,
            sampling_error: simulation.operator.sampling_error(),
            effort: Effort {
                seed: simulation.seed,
                most_work: effort * PLAN_WORK,
                ..Effort::default()
            },
            simulation,
            earlier_tries: 0,
            has_measured_a_band: false,
            plateau: None,
        }
    }

    /// Goes on to another plan under the same δ, with `effort` of its own. The levels of its tests continue this
    /// one's, and so do their random numbers. With `averaging`, its candidates must have a burn-in.
    pub fn for_another_plan(&self, effort: f64, averaging: bool) -> Self {
        let mut simulation = self.simulation.clone();
        simulation.spent = 0.0;
        simulation.average_after = simulation.average_after.or(averaging.then_some(0));
        Self {
            earlier_tries: self.tries(),
            ..Self::new(simulation, self.delta, effort)
        }
    }

    /// All the tests under this δ.
    fn tries(&self) -> u32 {
        self.earlier_tries + self.effort.tries
    }

    /// The step after which the errors of the plan are those of the mean.
    pub fn average_after(&self) -> Option<u64> {
        self.simulation.average_after
    }

    /// The fewest runs that a test takes at this δ.
    pub fn least_runs(&self) -> u64 {
        Trial::new(self.delta, self.earlier_tries).least_runs()
    }

    /// The longest plan that can be tested.
    pub fn most_steps(&self) -> u64 {
        let work = (1.0 - PILOT_SHARE) * self.effort.most_work;
        let steps_for =
            |runs| (self.simulation.steps_within(work, runs)).min(self.faithful_steps());
        // The simulator's distance adds to the runs, and is greatest for the longest plan.
        steps_for(self.trial(0, steps_for(self.least_runs())).least_runs())
    }

    /// Whether it is the simulator's distance from the model, and not the work, that limits the steps.
    pub fn is_limited_by_rounding(&self) -> bool {
        let work = (1.0 - PILOT_SHARE) * self.effort.most_work;
        self.faithful_steps() < self.simulation.steps_within(work, self.least_runs())
    }

    /// The longest run for which the simulator is near enough to the model.
    fn faithful_steps(&self) -> u64 {
        self.sampling_error
            .steps_within(SIMULATOR_SHARE * self.delta)
    }

    /// The test that follows `earlier` others of this plan, for at most [`Self::faithful_steps`].
    fn trial(&self, earlier: u32, steps: u64) -> Trial {
        Trial::new(self.delta, self.earlier_tries + earlier)
            .allowing_for(self.sampling_error.over(steps))
    }

    /// The failure probability left for a plan that takes the place of a measured one. Once a test has
    /// been made, it has had its chance to pass a bad plan, and that share of δ is spent. So is a band's.
    pub fn delta_left(&self) -> f64 {
        let after_tests = match self.tries() {
            0 => self.delta,
            _ => RUN_SHARE * self.delta,
        };
        after_tests * (1.0 - Band::SHARE * f64::from(self.has_measured_a_band))
    }

    /// A short plan, of at most `most_steps`, whose last error is within `epsilon`.
    pub fn for_error(
        &mut self,
        candidates: Candidates,
        epsilon: f64,
        most_steps: u64,
    ) -> Result<Option<Schedule>, AnswerError> {
        let most_steps = most_steps.min(self.most_steps());
        if most_steps == 0 || epsilon <= self.simulation.margin {
            return Ok(None);
        }
        let mut steps = candidates.first_steps.min(most_steps);
        let mut pilot = self.pilot(candidates);
        while pilot.tune(&mut self.simulation, steps, Care::Rough)? {
            let needed = pilot.forecast(epsilon).min(most_steps);
            if needed <= steps + steps / 2 {
                break;
            }
            steps = needed.min(GROWTH * steps);
        }
        let mut needed = pilot.forecast(epsilon);
        while self.effort.tries < TRIES {
            if pilot.tune(&mut self.simulation, needed.min(most_steps), Care::Fine)? {
                let forecast = pilot.forecast(epsilon);
                // A test that failed knows more than the pilots.
                needed = match self.effort.tries {
                    0 => forecast,
                    _ => forecast.max(needed),
                };
            }
            // A test runs on past the forecast, which may be too hopeful, and looks back from there.
            let least_runs = self.trial(self.effort.tries, most_steps).least_runs();
            let left = self.effort.most_work - self.simulation.spent;
            let most_steps = most_steps.min(self.simulation.steps_within(left, least_runs));
            let last = needed.saturating_mul(2).min(most_steps);
            if last == 0 || needed / 2 > last {
                break;
            }
            let steps = self.simulation.latest_steps(last, 100);
            let Some(errors) = self.test(&pilot.best, &steps, TRY_SHARE)? else {
                break;
            };
            if let Some(steps) = first_to_stay_within(&steps, &errors, epsilon) {
                return Ok(Some(Schedule {
                    stepsize: pilot.best,
                    steps,
                    error: epsilon,
                }));
            }
            needed = extrapolate(&steps, &errors, epsilon).min(GROWTH * last);
            if last == most_steps {
                break;
            }
        }
        self.effort.work = self.simulation.spent;
        self.plateau = pilot.plateau().filter(|&(_, error)| error > epsilon);
        Ok(None)
    }

    /// A plan of `steps` steps with a small last error. They must be at most [`Self::most_steps`].
    pub fn for_budget(
        &mut self,
        candidates: Candidates,
        steps: u64,
    ) -> Result<Option<Schedule>, AnswerError> {
        let first_steps = candidates.first_steps;
        let mut pilot = self.pilot(candidates);
        let shorter = std::iter::successors(Some(steps / GROWTH), |steps| Some(steps / GROWTH));
        let shorter: Vec<_> = shorter.take_while(|&steps| steps >= first_steps).collect();
        for &steps in shorter.iter().rev() {
            pilot.tune(&mut self.simulation, steps, Care::Rough)?;
        }
        pilot.tune(&mut self.simulation, steps, Care::Fine)?;
        let errors = self.test(&pilot.best, &[steps], 1.0)?;
        let error = errors.and_then(|errors| errors.last().copied());
        Ok(error
            .filter(|error| error.is_finite())
            .map(|error| Schedule {
                stepsize: pilot.best,
                steps,
                error,
            }))
    }

    fn pilot(&self, candidates: Candidates) -> Pilot {
        Pilot::new(candidates, self.delta, PILOT_SHARE * self.effort.most_work)
    }

    /// Makes the next test, with about `share` of the work left, unless that is too little. Returns the
    /// least error that passes at each of `steps`.
    fn test(
        &mut self,
        stepsize: &Stepsize,
        steps: &[u64],
        share: f64,
    ) -> Result<Option<Vec<f64>>, AnswerError> {
        let last = steps.last().copied().unwrap_or(1);
        let trial = self.trial(self.effort.tries, last);
        let run_work = self.simulation.run_work(last);
        let affordable = (self.effort.most_work - self.simulation.spent) / run_work;
        if affordable < trial.least_runs() as f64 {
            return Ok(None);
        }
        // Once the margin is small, more runs gain little, and another try may need the work.
        let enough = (4.0 * trial.least_runs() as f64).max(share * affordable / 2.0);
        let runs =
            ((share * affordable).min(enough) as u64).clamp(trial.least_runs(), trial.ample_runs());
        let draws = Draws::Test(self.tries());
        let summary = self.simulation.run(stepsize, steps, runs, draws)?;
        self.effort.tries += 1;
        self.effort.runs = runs;
        self.effort.distance = self.sampling_error.over(last);
        self.effort.work = self.simulation.spent;
        let passing = |errors| trial.passing_error(errors) + self.simulation.margin;
        Ok(Some(summary.errors().iter().map(passing).collect()))
    }

    /// Runs the default stepsize beside a plan's, unless not even a step can be afforded.
    pub fn compare(
        &mut self,
        default: &Stepsize,
        planned: &Stepsize,
        steps: u64,
    ) -> Result<Option<Comparison>, AnswerError> {
        const RUNS: [u64; 2] = [4, 256];
        let each = COMPARISON_SHARE * self.effort.most_work / 2.0;
        let steps = steps.min(self.simulation.steps_within(each, RUNS[0]));
        if steps == 0 {
            return Ok(None);
        }
        // Beyond a few runs, more add little: spend a quarter.
        let runs = ((each / 4.0 / self.simulation.run_work(steps)) as u64).clamp(RUNS[0], RUNS[1]);
        let level = 1.0 - self.delta;
        let last = |summary: Summary| {
            let errors = summary.errors().last().cloned().unwrap_or_default();
            (
                Real(errors.root_mean_square()),
                Real(errors.quantile(level)),
            )
        };
        let mut run = |stepsize| (self.simulation).run(stepsize, &[steps], runs, Draws::Comparison);
        let (rms_error, quantile) = last(run(default)?);
        let (plan_rms_error, plan_quantile) = last(run(planned)?);
        Ok(Some(Comparison {
            stepsize: default.clone(),
            does_better: rms_error < plan_rms_error || quantile < plan_quantile,
            steps,
            runs,
            rms_error,
            plan_rms_error,
            quantile,
            plan_quantile,
        }))
    }
}
