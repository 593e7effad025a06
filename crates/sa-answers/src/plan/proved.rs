//! Plans that rest on an envelope: from the constants, or from the model's covariance.

use sa_core::Stepsize;
use sa_theory::{FailureProbability, Guarantee, KnownModel, Planner, TheoryError};

use super::{PlanAnswer, Planning, Schedule, Target};
use crate::{AnswerError, Watch, bound::Baseline, measure::Measurer, stepsize::has_light_tails};

impl Planning<'_> {
    pub fn planner(&self, stepsize: Option<&Stepsize>, guarantee: Guarantee) -> Planner<'_> {
        let planner = Planner::new(self.assumptions, guarantee).averaged_after(self.request.polyak);
        match stepsize {
            Some(stepsize) => planner.with_stepsize(stepsize.clone()),
            None => planner,
        }
    }

    pub fn worst_case(&self, guarantee: Guarantee) -> Result<Schedule, TheoryError> {
        self.worst_case_of(self.fixed.as_ref(), guarantee)
    }

    /// With no `stepsize`, the planner chooses.
    pub fn worst_case_of(
        &self,
        stepsize: Option<&Stepsize>,
        guarantee: Guarantee,
    ) -> Result<Schedule, TheoryError> {
        // With heavy tails, Markov's inequality turns a moment into a probability at the last step.
        let (guarantee, share) = match (guarantee, self.assumptions.noise.heavy_tail) {
            (Guarantee::AllTime(delta), Some(tail)) if !has_light_tails(self.assumptions) => (
                Guarantee::Moment(tail.order),
                libm::pow(delta.get(), tail.order.recip()),
            ),
            _ => (guarantee, 1.0),
        };
        let planner = self.planner(stepsize, guarantee);
        let plan = match self.target {
            Target::Error(epsilon) => planner
                .for_error(share * self.scale.to_norm(epsilon))
                .map_err(|error| match error {
                    TheoryError::OutOfReach { best, .. } => TheoryError::OutOfReach {
                        wanted: epsilon,
                        best: self.scale.of_norm(best / share),
                    },
                    other => other,
                })?,
            Target::Budget(steps) => planner.for_budget(steps)?,
        };
        Ok(Schedule {
            stepsize: plan.stepsize,
            steps: plan.steps,
            error: plan.error / share,
        })
    }

    /// The guarantee at the failure probability that the tests have left.
    pub fn guarantee_left(&self, measurer: &Measurer) -> Result<Guarantee, TheoryError> {
        Ok(match self.request.guarantee {
            Guarantee::AllTime(_) => FailureProbability::new(measurer.delta_left())?.into(),
            in_mean => in_mean,
        })
    }

    pub fn worst_case_only(&self) -> Result<PlanAnswer, AnswerError> {
        Ok(self.recommend_worst_case(self.worst_case(self.request.guarantee)?))
    }

    /// The better of the worst-case plan and that from the model's covariance. Only one is run, so each has
    /// all the failure probability that the tests have left.
    pub fn proved(
        &self,
        worst: Result<Schedule, TheoryError>,
        measurer: &Measurer,
        watch: &Watch,
    ) -> Result<PlanAnswer, TheoryError> {
        let worst = self.fall_back(worst, measurer);
        watch
            .progress
            .status("planning from the model's covariance");
        let is_better = |plan: &Schedule| match (self.target, &worst) {
            (Target::Error(_), Ok(worst)) => plan.steps < worst.steps,
            (Target::Error(_), Err(_)) => true,
            (Target::Budget(steps), _) => {
                let stalls = self.subject.stall(&plan.stepsize, steps).is_some();
                (!stalls || self.fixed.is_some())
                    && Baseline::new(self.assumptions, self.request.guarantee)
                        .is_beaten_by(plan.error)
                    && (worst.as_ref()).map_or(true, |worst| plan.error < worst.error)
            }
        };
        let plan = match (self.by_the_model(measurer, watch), &worst) {
            (Some(Ok(plan)), _) if is_better(&plan) => plan,
            (
                Some(Err(TheoryError::OutOfReach { wanted, best })),
                Err(TheoryError::OutOfReach { best: other, .. }),
            ) => {
                let best = best.min(*other);
                return Err(TheoryError::OutOfReach { wanted, best });
            }
            _ => return Ok(self.recommend_worst_case(worst?)),
        };
        // The model's envelope bounds plain values, which bound a weighted norm by its least weight.
        let weights = self.assumptions.norm.weights().unwrap_or(&[1.0]);
        let to_norm = sa_core::norms::largest(weights.iter().map(|weight| weight.recip()));
        Ok(PlanAnswer {
            from_model: true,
            error: to_norm * self.scale.of_norm(plan.error),
            no_worst_case: worst.as_ref().err().map(ToString::to_string),
            worst_case: worst.ok(),
            ..self.recommend(plan)
        })
    }

    /// The plan from the model's covariance, if it is a table's. Its error is the plain one over the scale.
    pub fn by_the_model(
        &self,
        measurer: &Measurer,
        watch: &Watch,
    ) -> Option<Result<Schedule, TheoryError>> {
        let (operator, start) = self.subject.operator_and_start()?;
        let model = KnownModel::new(operator.tabular(start)?, &watch.cancel).ok()?;
        let model = model.averaged_after(self.request.polyak);
        let delta = FailureProbability::new(measurer.delta_left()).ok()?;
        let plan = match self.target {
            Target::Error(epsilon) => model.plan_for_error(epsilon, delta, self.fixed.as_ref()),
            Target::Budget(steps) => model.plan_for_budget(steps, delta, self.fixed.as_ref()),
        };
        Some(plan.map(|plan| Schedule {
            stepsize: plan.stepsize,
            steps: plan.steps,
            error: plan.error / self.scale.of_norm(1.0),
        }))
    }

    /// The worst-case plan, at the failure probability that the tests have left.
    pub fn fall_back(
        &self,
        worst: Result<Schedule, TheoryError>,
        measurer: &Measurer,
    ) -> Result<Schedule, TheoryError> {
        let left = self.guarantee_left(measurer)?;
        if left == self.request.guarantee {
            worst
        } else {
            self.worst_case(left)
        }
    }
}
