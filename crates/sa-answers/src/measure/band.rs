//! The measured band: a bound on every step of a run, from fresh simulated runs. The manual's page on it has
//! the proof, as claims N1 and N2.

use std::ops::RangeInclusive;

use sa_core::{Distribution, Limit, Stepsize, Summary};
use sa_theory::{Bound, FailureProbability, Guarantee};
use serde::Serialize;

use super::work::{Draws, Simulation, checkpoints};
use crate::AnswerError;

/// The most work for a band at an effort of 1, in samples of synchronous Q-learning.
const BAND_WORK: f64 = 2.3e10;

/// The shares of δ for a run that outscores all the fresh ones, and for the simulator's rounding.
const RANK_SHARE: f64 = 1.0 / 3.0;
const SIMULATOR_SHARE: f64 = 1.0 / 15.0;

/// The runs of each pilot, and the share of the steps that it covers. Early steps are cheap, and it is
/// there that a rare outcome stands out most.
const PILOTS: [(u64, u64); 3] = [(16, 1), (128, 64), (1024, 1024)];

/// How a band was measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BandEffort {
    /// The last step that it covers.
    pub steps: u64,
    /// The fresh runs that it holds.
    pub runs: u64,
    /// The seed.
    pub seed: u64,
    /// The most by which a probability in those runs differs from the model's. It came out of δ.
    pub distance: f64,
}

/// `g`: a positive curve, geometric between its knots.
struct Shape {
    steps: Vec<u64>,
    values: Vec<f64>,
}

/// A multiple of a shape that holds every fresh run, plus the margin.
pub(crate) struct Band {
    shape: Shape,
    multiple: f64,
    margin: f64,
    delta: FailureProbability,
    pub effort: BandEffort,
}

/// Why no band was measured.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum NoBand {
    #[error("nothing was to be simulated")]
    NotWanted,
    #[error("at this δ it takes {runs} runs, which is more simulation than is allowed")]
    TooManyRuns { runs: u64 },
    #[error("the simulator rounds the model's rarest outcomes by more than δ allows")]
    Rounding,
    #[error("simulated runs diverged")]
    Diverged,
}

impl Limit for Shape {
    fn at(&self, step: u64) -> f64 {
        let after = self.steps.partition_point(|&knot| knot < step);
        let Some(&value) = self.values.get(after) else {
            return f64::INFINITY;
        };
        let Some(before) = after.checked_sub(1) else {
            return value;
        };
        let [from, to] = [self.steps[before], self.steps[after]];
        let share = (to - step) as f64 / (to - from) as f64;
        value * libm::pow(self.values[before] / value, share)
    }

    fn least(&self, steps: RangeInclusive<u64>) -> f64 {
        let knots = self.steps.iter().filter(|knot| steps.contains(knot));
        let candidates = knots.chain([steps.start(), steps.end()]);
        (candidates.map(|&step| self.at(step))).fold(f64::INFINITY, f64::min)
    }
}

impl Shape {
    /// The shape lies this far above the pilots' errors, since the engine is slower near a limit.
    const HEADROOM: f64 = 1024.0;

    /// About the top of the errors at each of `steps`, as far as that is finite. Any shape would be valid.
    fn of_pilots(mut steps: Vec<u64>, pilots: &[Summary], floor: f64) -> Self {
        /// The knots on either side over which the pilots' luck is smoothed away.
        const NEIGHBOURS: usize = 5;
        let top_at = |step: &u64| {
            let errors = pilots.iter().rev().find_map(|pilot| {
                let index = pilot.checkpoints().binary_search(step).ok()?;
                pilot.errors().get(index)
            });
            Some(top(errors?).max(floor)).filter(|top| *top < 1e150)
        };
        let logs: Vec<_> = steps.iter().map_while(top_at).map(libm::log).collect();
        let smoothed = |knot: usize| {
            let reach = NEIGHBOURS.min(knot);
            let near = &logs[knot - reach..logs.len().min(knot + reach + 1)];
            let mean = near.iter().sum::<f64>() / near.len() as f64;
            // Before a steep fall, the mean is too low.
            Self::HEADROOM * libm::exp(mean.max(logs[knot] - 0.15))
        };
        steps.truncate(logs.len());
        Self {
            values: (0..logs.len()).map(smoothed).collect(),
            steps,
        }
    }
}

/// An error that runs seldom exceed: several deviations above the median, and at least the largest seen.
fn top(errors: &Distribution) -> f64 {
    const DEVIATIONS: f64 = 5.0;
    let (median, largest) = (errors.quantile(0.5), errors.largest());
    if !largest.is_finite() {
        return f64::INFINITY;
    }
    let square = |(edge, count): (f64, u64)| count as f64 * (edge - median).powi(2);
    let variance = errors.histogram().map(square).sum::<f64>() / errors.count() as f64;
    largest.max(median + DEVIATIONS * variance.sqrt())
}

impl Band {
    /// The share of δ that a band takes.
    pub const SHARE: f64 = RANK_SHARE + SIMULATOR_SHARE;

    /// The last step for which the simulator is near enough to the model, whatever the effort.
    pub fn faithful_steps(simulation: &Simulation, delta: FailureProbability) -> u64 {
        (simulation.operator.sampling_error()).steps_within(0.999 * SIMULATOR_SHARE * delta.get())
    }

    /// The fresh runs. The engine takes them in blocks of 32.
    fn runs(delta: FailureProbability) -> u64 {
        ((RANK_SHARE * delta.get()).recip().min(1e18).ceil() as u64).next_multiple_of(32)
    }

    /// The last step that `effort` pays for.
    pub fn affordable_steps(
        simulation: &Simulation,
        delta: FailureProbability,
        effort: f64,
    ) -> u64 {
        let in_pilots: u64 = PILOTS.iter().map(|(runs, part)| runs / part).sum();
        simulation.steps_within(effort * BAND_WORK, Self::runs(delta) + in_pilots)
    }

    /// About what a band would be at `step`, from a few shorter runs. It supposes that the error goes on falling
    /// as the root of the stepsize, and guarantees nothing.
    pub fn forecast(
        simulation: &mut Simulation,
        stepsize: &Stepsize,
        step: u64,
    ) -> Result<f64, AnswerError> {
        /// A band is about this many times the largest error of so few runs.
        const WIDTH: f64 = 2.0;
        let early = step.div_ceil(8);
        let pilot = simulation.run(stepsize, &[early], PILOTS[0].0, Draws::Shape)?;
        Ok(WIDTH * pilot.errors()[0].largest() * (stepsize.at(step) / stepsize.at(early)).sqrt())
    }

    /// The first of some steps, 2% apart, at which it is within `error`.
    pub fn first_within(&self, error: f64) -> Option<u64> {
        let steps = checkpoints(self.effort.steps, u64::MAX, 50);
        steps.into_iter().find(|&step| self.error(step) <= error)
    }

    /// Measures a band up to `last_step`, or as far as `effort` reaches.
    pub fn measure(
        simulation: &mut Simulation,
        stepsize: &Stepsize,
        delta: FailureProbability,
        (last_step, effort): (u64, f64),
    ) -> Result<Result<Self, NoBand>, AnswerError> {
        let runs = Self::runs(delta);
        let affordable = Self::affordable_steps(simulation, delta, effort);
        let last = (last_step.max(1).min(affordable)).min(Self::faithful_steps(simulation, delta));
        if last == 0 {
            return Ok(Err(match affordable {
                0 => NoBand::TooManyRuns { runs },
                _ => NoBand::Rounding,
            }));
        }

        let mut knots = checkpoints(last, last, 10);
        // A mean changes as fast when it begins as the iterate does at first.
        if let Some(after) = simulation.average_after.filter(|&after| after < last) {
            knots.retain(|&knot| knot <= after);
            let later = checkpoints(last - after, last, 10);
            knots.extend(later.into_iter().map(|steps| after + steps));
        }
        let mut pilots = Vec::new();
        for (runs, part) in PILOTS {
            // A run that is short is cheap enough for all the pilots.
            let reach = (last / part).max(affordable / part / 16);
            let knots = &knots[..knots.partition_point(|&knot| knot <= reach)];
            if !knots.is_empty() {
                pilots.push(simulation.run(stepsize, knots, runs, Draws::Shape)?);
            }
        }
        let shape = Shape::of_pilots(knots, &pilots, simulation.margin.max(1e-150));
        let Some(&steps) = shape.steps.last() else {
            return Ok(Err(NoBand::Diverged));
        };

        let fresh = simulation.run_within(stepsize, &[steps], runs, Draws::Band, Some(&shape))?;
        let multiple = fresh.crossings()[0].peak_ratio.largest() * (1.0 + 1e-12);
        if !multiple.is_finite() {
            return Ok(Err(NoBand::Diverged));
        }
        Ok(Ok(Self {
            shape,
            multiple,
            margin: simulation.margin,
            delta,
            effort: BandEffort {
                steps,
                runs,
                seed: simulation.seed,
                distance: simulation.operator.sampling_error().over(steps),
            },
        }))
    }

    fn of_shape(&self, value: f64) -> f64 {
        match value {
            f64::INFINITY => value,
            _ => self.multiple * value + self.margin,
        }
    }
}

impl Bound for Band {
    /// It claims nothing of the start, which is known.
    fn error(&self, step: u64) -> f64 {
        match step {
            0 => f64::INFINITY,
            _ => self.of_shape(self.shape.at(step)),
        }
    }

    fn least_error(&self, steps: RangeInclusive<u64>) -> f64 {
        self.of_shape(self.shape.least(steps))
    }

    fn guarantee(&self) -> Guarantee {
        self.delta.into()
    }
}
