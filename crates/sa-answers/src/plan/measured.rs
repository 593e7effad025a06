//! Asking for a measured plan, and saying why there is none.

use sa_theory::FailureProbability;

use super::{Planning, Schedule, Target};
use crate::{
    AnswerError, StepsizeChoice, Update,
    measure::{Candidates, Measurer},
    short,
};

impl Planning<'_> {
    /// A measured plan that beats the worst-case one. It is shorter than a budget too long to measure.
    pub fn measure(
        &self,
        measurer: &mut Measurer,
        worst: Option<&Schedule>,
    ) -> Result<Option<Schedule>, AnswerError> {
        // The default has this form too, unless there is no contraction.
        let harmonic = StepsizeChoice::HARMONIC;
        let default = &harmonic.stepsize(self.assumptions, FailureProbability::default(), 1)?;
        let candidates = match &self.fixed {
            Some(fixed) => Candidates::new(fixed.clone(), Vec::new()),
            None => {
                let rivals = [Some(default), worst.map(|plan| &plan.stepsize)];
                let rivals = rivals.into_iter().flatten().cloned().collect();
                Candidates::new(default.clone(), rivals)
            }
        };
        match self.target {
            Target::Error(epsilon) => {
                let most = worst.map_or(u64::MAX, |plan| plan.steps.saturating_sub(1));
                measurer.for_error(candidates, self.tested_error(epsilon), most)
            }
            Target::Budget(steps) => {
                let most = measurer.most_steps();
                // A plan that is only shown beside the answer leaves room for a sharper test.
                let steps = if steps <= most { steps } else { most / 2 };
                if steps == 0 {
                    return Ok(None);
                }
                let found = measurer.for_budget(candidates, steps)?;
                Ok(found.filter(|found| worst.is_none_or(|worst| found.error < worst.error)))
            }
        }
    }

    /// What a run's error in the norm, or its loss, must be within.
    pub fn tested_error(&self, epsilon: f64) -> f64 {
        (self.request.goal.loss()).unwrap_or(self.subject.in_norm(epsilon))
    }

    /// The error at which the pilots of the user's constant rate levelled off, if that is too large.
    pub fn level_error(&self, measurer: &Measurer) -> Option<f64> {
        /// After this many times the time to forget the start, the error has done falling.
        const SETTLED: f64 = 5.0;
        let (steps, error) = measurer.plateau?;
        let rate = self.fixed.as_ref()?.at(0) * self.assumptions.gap();
        let is_of_the_iterate = self.request.polyak.is_none() && self.request.goal.loss().is_none();
        let falls_by_visits = matches!(self.subject.units.update, Update::ByVisits { .. });
        (rate * steps as f64 > SETTLED && is_of_the_iterate && !falls_by_visits)
            .then(|| sa_core::significant(self.subject.as_epsilon(error), 2))
    }

    pub fn why_not_measured(&self, measurer: &Measurer, worst: Option<&Schedule>) -> String {
        if let Some(error) = self.level_error(measurer) {
            return format!(
                "in simulation this constant rate levels off at an error of about {error}"
            );
        }
        let most = measurer.most_steps();
        let is_within_reach = match self.target {
            Target::Error(_) => worst.is_some_and(|plan| plan.steps <= most),
            Target::Budget(steps) => steps <= most,
        };
        if is_within_reach {
            return "simulation found no better plan".into();
        }
        if measurer.is_limited_by_rounding() {
            return format!(
                "the simulator rounds the model's rarest outcomes, and cannot stand for it beyond {most} steps"
            );
        }
        let limit = format!(
            "a test at this δ takes {} runs, and the simulation allowed ({} samples' work)",
            measurer.least_runs(),
            short(measurer.effort.most_work)
        );
        match self.target {
            _ if most == 0 => format!("{limit} is too little for that"),
            Target::Error(_) => {
                format!("{limit} found no plan within the {most} steps that it covers")
            }
            Target::Budget(_) => format!("{limit} covers {most} steps"),
        }
    }
}
