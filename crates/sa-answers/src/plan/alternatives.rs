//! Plans at a constant rate and with averaging. They stand beside the plan and never in its place, since a loop that
//! was written for `β/(k + h)` and its last iterate would not meet them.

use sa_core::{Stepsize, significant};
use sa_theory::{Candidate, KnownModel, TheoryError};
use serde::Serialize;

use super::{PlanAnswer, Planning, Schedule, Target};
use crate::{
    AnswerError,
    measure::{Candidates, Measurer, constant_rate},
};

/// A shorter plan gets no alternatives.
const FEWEST_STEPS: u64 = 8;

/// An alternative is looked for up to this many times the plan's steps.
const MOST_TIMES: u64 = 30;

/// Other ways to meet a plan's goal, each with a guarantee of the same kind. They are looked for if the planner
/// chooses the stepsize, and the plan is measured or from the model.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Alternatives {
    /// The best constant rate that was found.
    pub constant_rate: Option<Alternative>,
    /// The best constant rate and mean of its iterates, unless the plan is for a mean itself.
    pub averaged: Option<Alternative>,
}

/// One of the [`Alternatives`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alternative {
    /// The stepsize.
    #[serde(flatten)]
    pub stepsize: Stepsize,
    /// The steps to take.
    pub steps: u64,
    /// The step after which the mean of the iterates is taken, if it is.
    pub polyak: Option<u64>,
    /// The error that is guaranteed, in the terms of the plan's `epsilon`. A plan for a loss has none.
    pub epsilon: Option<f64>,
}

impl Planning<'_> {
    fn wants_alternatives(&self, steps: u64) -> bool {
        self.fixed.is_none() && steps >= FEWEST_STEPS
    }

    /// Nothing for a mean of the planner's own that would never begin.
    fn alternative(&self, plan: Schedule, polyak: Option<u64>) -> Option<Alternative> {
        let epsilon = match self.target {
            Target::Error(epsilon) => epsilon,
            Target::Budget(_) => self.subject.as_epsilon(plan.error),
        };
        let has_use = polyak == self.request.polyak || polyak < Some(plan.steps - 1);
        (has_use && epsilon.is_finite()).then(|| Alternative {
            stepsize: plan.stepsize,
            steps: plan.steps,
            polyak,
            epsilon: self.request.goal.loss().is_none().then_some(epsilon),
        })
    }

    /// Each is chosen on pilots and tested on fresh runs, as the measured `plan` was.
    pub fn measured_alternatives(
        &self,
        plan: &PlanAnswer,
        measurer: &Measurer,
    ) -> Result<Alternatives, AnswerError> {
        /// The work of each search, as a share of the plan's.
        const EFFORT: f64 = 0.5;
        let mut found = Alternatives::default();
        if !self.wants_alternatives(plan.steps) {
            return Ok(found);
        }
        let effort = EFFORT * self.request.effort;
        let mut of_constant = measurer.for_another_plan(effort, false);
        found.constant_rate = self.measure_alternative(plan, None, &mut of_constant)?;
        if self.request.polyak.is_none() {
            let mut of_mean = of_constant.for_another_plan(2.0 * effort, true);
            found.averaged = self.measure_alternative(plan, Some(0.3), &mut of_mean)?;
        }
        Ok(found)
    }

    fn measure_alternative(
        &self,
        plan: &PlanAnswer,
        burn_in: Option<f64>,
        measurer: &mut Measurer,
    ) -> Result<Option<Alternative>, AnswerError> {
        if plan.steps > measurer.most_steps() {
            return Ok(None);
        }
        // A mean can afford a larger rate than the iterate.
        let times = measurer.average_after().map_or(2.0, |_| 8.0);
        let rate = times * plan.stepsize.at(plan.steps);
        let rivals = vec![constant_rate(rate / 3.0)?, constant_rate(rate * 3.0)?];
        let candidates = Candidates {
            burn_in,
            first_steps: plan.steps,
            ..Candidates::new(constant_rate(rate)?, rivals)
        };
        let found = match self.target {
            Target::Error(epsilon) => {
                let most = plan.steps.saturating_mul(MOST_TIMES);
                measurer.for_error(candidates, self.tested_error(epsilon), most)?
            }
            Target::Budget(steps) => measurer.for_budget(candidates, steps)?,
        };
        Ok(found.and_then(|found| self.alternative(found, measurer.average_after())))
    }

    /// Each is the best of a grid, by the model's envelope alone.
    pub fn proved_alternatives(
        &self,
        model: &KnownModel,
        plan: &Schedule,
        measurer: &Measurer,
    ) -> Result<Alternatives, AnswerError> {
        /// Rates, by how many times they let the model forget within the plan's steps.
        const OF_CONSTANT: [f64; 9] = [2.8, 2.0, 1.4, 1.0, 0.5, 4.0, 5.6, 8.0, 16.0];
        /// The same for a mean, each with the share of the steps after which that begins.
        const OF_MEAN: [(f64, f64); 6] = [
            (128.0, 0.12),
            (32.0, 0.4),
            (512.0, 0.04),
            (64.0, 0.3),
            (16.0, 0.7),
            (4.0, 3.0),
        ];
        if !self.wants_alternatives(plan.steps) {
            return Ok(Alternatives::default());
        }
        let planner = self.model_planner(model, measurer.delta_left())?;
        let planner = planner.within(plan.steps.saturating_mul(MOST_TIMES));
        let best_of = |grid: &[(f64, Option<f64>)]| {
            let (steps, mut candidates) = (plan.steps as f64, Vec::new());
            for &(times, share) in grid {
                candidates.push(Candidate {
                    average_after: share.map(|share| significant(share * steps, 2) as u64),
                    ..constant_rate(times / (model.forgetting_rate() * steps))?.into()
                });
            }
            let Some(best) = planner.best_of(candidates)? else {
                return Ok(None);
            };
            match self.model_plan(&planner, &best) {
                Ok(plan) => Ok(self.alternative(plan, best.average_after.or(self.request.polyak))),
                Err(TheoryError::OutOfReach { .. }) => Ok(None),
                Err(error) => Err(AnswerError::from(error)),
            }
        };
        Ok(match self.request.polyak {
            None => Alternatives {
                constant_rate: best_of(&OF_CONSTANT.map(|times| (times, None)))?,
                averaged: best_of(&OF_MEAN.map(|(times, share)| (times, Some(share))))?,
            },
            Some(_) => Alternatives {
                constant_rate: best_of(&OF_MEAN.map(|(times, _)| (times, None)))?,
                averaged: None,
            },
        })
    }
}
