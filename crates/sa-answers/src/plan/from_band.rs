//! Starting a plan from the model's covariance at a measured band. The manual's page on plans has the shares of δ.

use sa_core::{Stepsize, significant};
use sa_theory::{Bound, Candidate, FailureProbability, KnownModel, Restart};

use super::{Planning, Target};
use crate::{
    AnswerError, BandEffort, Watch,
    measure::{Band, Measurer, Simulation},
};

/// A band is measured only if its forecast cuts the steps to this share.
const WORTH_MEASURING: f64 = 0.75;

/// The `β` that are tried, times the rate at which the model forgets. With a band, each may begin at 1/2.
const RATES: [f64; 4] = [2.0, 1.3, 3.0, 6.0];

/// A band that is yet to be measured.
pub(super) struct BandPlan<'a> {
    simulation: Simulation<'a>,
    stepsize: Stepsize,
    delta: FailureProbability,
    steps: u64,
}

impl Planning<'_> {
    /// The band that promises most, if it would bring the [cost](Self::cost) well below `to_beat`. No guarantee
    /// rests on this choice.
    pub fn plan_a_band<'a>(
        &'a self,
        model: &KnownModel,
        to_beat: f64,
        measurer: &Measurer,
        watch: &'a Watch,
    ) -> Result<Option<BandPlan<'a>>, AnswerError> {
        // An envelope restarts from the iterate, and no later than where a mean begins.
        let Some(mut simulation) = self.subject.simulation(self.request.seed, None, watch) else {
            return Ok(None);
        };
        simulation.without_weights = self.subject.has_weighted_entries();
        let delta = FailureProbability::new(measurer.delta_left())?;
        let to_beat = WORTH_MEASURING * to_beat;
        let latest = match self.target {
            Target::Budget(steps) => steps,
            Target::Error(_) => to_beat as u64,
        };
        let steps = Band::affordable_steps(&simulation, delta, self.request.effort)
            .min(Band::faithful_steps(&simulation, delta))
            .min(latest.min(self.request.polyak.unwrap_or(u64::MAX)));
        if steps == 0 {
            return Ok(None);
        }

        let harmonic = |rate: f64| {
            let beta = significant(rate / model.forgetting_rate(), 3);
            Stepsize::harmonic(beta, 2.0 * beta)
        };
        let stepsizes = match &self.fixed {
            Some(fixed) => vec![fixed.clone()],
            None => RATES.map(harmonic).into_iter().collect::<Result<_, _>>()?,
        };
        let mut candidates = Vec::new();
        for stepsize in stepsizes {
            let error = Band::forecast(&mut simulation, &stepsize, steps)?;
            candidates.push(self.restarted(stepsize, steps, error));
        }
        let planner = self.model_planner(model, (1.0 - Band::SHARE) * delta.get())?;
        let planner = planner.within(to_beat as u64);
        let is_worth_it = |best: &Candidate| {
            (self.model_plan(&planner, best)).is_ok_and(|plan| self.cost(&plan) < to_beat)
        };
        let best = planner.best_of(candidates)?.filter(is_worth_it);
        Ok(best.map(|best| BandPlan {
            simulation,
            stepsize: best.stepsize,
            delta,
            steps,
        }))
    }

    /// Measures a band, and gives the run that starts from it. That spends the band's share of δ.
    pub fn measure_a_band(
        &self,
        mut plan: BandPlan,
        measurer: &mut Measurer,
    ) -> Result<Option<(Candidate, BandEffort)>, AnswerError> {
        measurer.has_measured_a_band = true;
        let reach = (plan.steps, self.request.effort);
        let Ok(band) = Band::measure(&mut plan.simulation, &plan.stepsize, plan.delta, reach)?
        else {
            return Ok(None);
        };
        // A band that comes within the error needs no envelope.
        let early = match self.target {
            Target::Error(epsilon) => band.first_within(0.999 * epsilon / self.band_to_plain()),
            Target::Budget(_) => None,
        };
        let steps = early.unwrap_or(band.effort.steps);
        let effort = BandEffort {
            steps,
            ..band.effort
        };
        Ok(Some((
            self.restarted(plan.stepsize, steps, band.error(steps)),
            effort,
        )))
    }

    fn band_to_plain(&self) -> f64 {
        self.subject.measured_unit().to_plain
    }

    fn restarted(&self, stepsize: Stepsize, step: u64, band: f64) -> Candidate {
        // An error that is not a number says nothing.
        let error = (band * self.band_to_plain()).min(f64::INFINITY);
        Candidate {
            restart: Some(Restart { step, error }),
            ..stepsize.into()
        }
    }
}
