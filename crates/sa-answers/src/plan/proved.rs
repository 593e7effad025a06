//! Plans that rest on an envelope: from the constants, or from the model's covariance.

use sa_core::Stepsize;
use sa_theory::{
    Candidate, FailureProbability, Guarantee, KnownModel, ModelPlanner, Planner, TheoryError,
};

use super::{PlanAnswer, Planning, Schedule, Target};
use crate::{
    AnswerError, BandEffort, Watch, bound::Baseline, measure::Measurer, stepsize::has_light_tails,
};

/// A plan from the model's covariance.
struct ModelPlan {
    plan: Schedule,
    /// The band that it starts from, up to the step at which it does.
    band: Option<BandEffort>,
}

impl ModelPlan {
    fn unaided(plan: Schedule) -> Self {
        Self { plan, band: None }
    }
}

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
                .for_error(share * self.subject.in_norm(epsilon))
                .map_err(|error| match error {
                    TheoryError::OutOfReach { best, .. } => TheoryError::OutOfReach {
                        wanted: epsilon,
                        best: self.subject.as_epsilon(best / share),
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
    /// all the failure probability that the tests and a band have left.
    pub fn proved(
        &self,
        worst: Result<Schedule, TheoryError>,
        measurer: &mut Measurer,
        watch: &Watch,
    ) -> Result<PlanAnswer, AnswerError> {
        watch.stage("planning from the model's covariance")?;
        let Some(model) = self.known_model(watch) else {
            return Ok(self.recommend_worst_case(self.fall_back(worst, measurer)?));
        };
        let found = self.by_the_model(&model, worst.as_ref().ok(), measurer, watch);
        let worst = self.fall_back(worst, measurer);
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
        let found = match (found, &worst) {
            (Ok(found), _) if is_better(&found.plan) => found,
            (
                Err(AnswerError::Theory(TheoryError::OutOfReach { wanted, best })),
                Err(TheoryError::OutOfReach { best: other, .. }),
            ) => {
                let best = best.min(*other);
                return Err(TheoryError::OutOfReach { wanted, best }.into());
            }
            _ => return Ok(self.recommend_worst_case(worst?)),
        };
        // The model's envelope bounds plain values, which bound a weighted norm by its least weight.
        let weights = self.assumptions.norm.weights().unwrap_or(&[1.0]);
        let to_norm = sa_core::norms::largest(weights.iter().map(|weight| weight.recip()));
        Ok(PlanAnswer {
            from_model: true,
            band: found.band,
            alternatives: self.proved_alternatives(&model, &found.plan, measurer)?,
            error: to_norm * self.subject.as_epsilon(found.plan.error),
            no_worst_case: worst.as_ref().err().map(ToString::to_string),
            worst_case: worst.ok(),
            ..self.recommend(found.plan)
        })
    }

    fn known_model(&self, watch: &Watch) -> Option<KnownModel> {
        let table = self.subject.table(self.request.effort).ok()?;
        let model = KnownModel::new(table, &watch.cancel).ok()?;
        Some(model.averaged_after(self.request.polyak))
    }

    /// The plan from the model's covariance. It starts from a band if that promises to beat the others.
    fn by_the_model(
        &self,
        model: &KnownModel,
        worst: Option<&Schedule>,
        measurer: &mut Measurer,
        watch: &Watch,
    ) -> Result<ModelPlan, AnswerError> {
        let planner = self.model_planner(model, measurer.delta_left())?;
        let unaided = match &self.fixed {
            Some(fixed) => fixed.clone().into(),
            None => planner.search()?,
        };
        let plan = self.model_plan(&planner, &unaided);
        let others = plan.iter().chain(worst);
        let to_beat = others.map(|it| self.cost(it)).fold(f64::INFINITY, f64::min);
        let Some(band) = self.plan_a_band(model, to_beat, measurer, watch)? else {
            return Ok(ModelPlan::unaided(plan?));
        };
        let measured = self.measure_a_band(band, measurer)?;
        // The band has had its chance to fail, whichever plan is taken.
        let planner = self.model_planner(model, measurer.delta_left())?;
        let unaided = self.model_plan(&planner, &unaided).map(ModelPlan::unaided);
        let Some((candidate, band)) = measured else {
            return Ok(unaided?);
        };
        let aided = self.model_plan(&planner, &candidate).map(|plan| ModelPlan {
            band: Some(band).filter(|band| band.steps <= plan.steps),
            plan,
        });
        Ok(match (aided, unaided) {
            (Ok(aided), Ok(unaided)) if self.cost(&unaided.plan) <= self.cost(&aided.plan) => {
                unaided
            }
            (aided, unaided) => aided.or(unaided)?,
        })
    }

    pub fn model_planner<'m>(
        &self,
        model: &'m KnownModel,
        delta: f64,
    ) -> Result<ModelPlanner<'m>, TheoryError> {
        model.planner(self.target, FailureProbability::new(delta)?)
    }

    /// Its error is the plain one over the [plain factor](crate::Subject::plain_factor).
    pub fn model_plan(
        &self,
        planner: &ModelPlanner,
        candidate: &Candidate,
    ) -> Result<Schedule, TheoryError> {
        let plan = planner.plan(candidate)?;
        Ok(Schedule {
            stepsize: plan.stepsize,
            steps: plan.steps,
            error: plan.error / self.subject.plain_factor(),
        })
    }

    /// What a plan should keep small. A budget's error is squared, so that it compares as steps do.
    pub fn cost(&self, plan: &Schedule) -> f64 {
        match self.target {
            Target::Error(_) => plan.steps as f64,
            Target::Budget(_) => plan.error * plan.error,
        }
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
