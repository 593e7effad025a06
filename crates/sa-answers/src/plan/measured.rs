//! Asking for a measured plan, and saying why there is none.

use sa_theory::FailureProbability;

use super::{Planning, Schedule, Target};
use crate::{
    AnswerError, StepsizeChoice,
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
            Some(fixed) => Candidates {
                first: fixed.clone(),
                rivals: Vec::new(),
            },
            None => Candidates {
                first: default.clone(),
                rivals: [Some(default), worst.map(|plan| &plan.stepsize)]
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect(),
            },
        };
        match self.target {
            Target::Error(epsilon) => {
                let most = worst.map_or(u64::MAX, |plan| plan.steps.saturating_sub(1));
                let epsilon = self
                    .request
                    .goal
                    .loss()
                    .unwrap_or(self.scale.to_norm(epsilon));
                measurer.for_error(candidates, epsilon, most)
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

    pub fn why_not_measured(&self, measurer: &Measurer, worst: Option<&Schedule>) -> String {
        /// After this many times the time to forget the start, the error has done falling.
        const SETTLED: f64 = 5.0;
        let rate = self.fixed.as_ref().map_or(0.0, |it| it.at(0)) * self.assumptions.gap();
        if let Some((steps, error)) = measurer.plateau
            && rate * steps as f64 > SETTLED
            && self.request.polyak.is_none()
            && self.request.goal.loss().is_none()
        {
            let error = sa_core::significant(self.scale.of_norm(error), 2);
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
