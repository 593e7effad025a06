//! Choosing among the kinds of plan.

use sa_core::{Assumptions, Stepsize};
use sa_theory::{FailureProbability, TheoryError};

use super::{Alternatives, Goal, PlanAnswer, PlanRequest, Schedule, Target};
use crate::{
    AnswerError, OptionKey, StepsizeChoice, Subject, Watch, bound::Baseline, measure::Measurer,
    stepsize::usual_stepsize,
};

/// A request, once its goal is a number.
pub(super) struct Planning<'a> {
    pub request: &'a PlanRequest<&'a Subject<'a>>,
    pub subject: &'a Subject<'a>,
    pub assumptions: &'a Assumptions,
    /// Its error is in the terms of `ε`, as [`Subject::errors_in`] has them.
    pub target: Target,
    /// The user's stepsize.
    pub fixed: Option<Stepsize>,
}

/// The error where neither kind of plan was found. If no theory covers the run, only simulation can help.
fn no_plan(
    error: AnswerError,
    not_measured: &str,
    effort_helps: bool,
    watch: &Watch,
) -> AnswerError {
    let AnswerError::Theory(why @ TheoryError::NoContraction { .. }) = &error else {
        (watch.progress).note(&format!("no measured plan: {not_measured}"));
        return error;
    };
    let mut reason = format!("a proved plan {why}; and {not_measured}");
    if effort_helps {
        reason += &format!(". To simulate more, give {}", OptionKey("effort"));
    }
    AnswerError::NoBound { reason }
}

impl<'a> Planning<'a> {
    pub fn new(
        request: &'a PlanRequest<&'a Subject<'a>>,
        target: Target,
    ) -> Result<Self, AnswerError> {
        let subject = request.problem;
        let (assumptions, delta) = (&subject.assumptions, request.delta().unwrap_or_default());
        // Only a planned stepsize depends on the last step.
        let stepsize = || request.stepsize.stepsize(assumptions, delta, 1);
        Ok(Self {
            request,
            subject,
            assumptions,
            target,
            fixed: request.stepsize.is_fixed().then(stepsize).transpose()?,
        })
    }

    /// The default stepsize for a plan's steps, if there is one and it is not the plan's.
    pub fn other_default(&self, plan: &PlanAnswer) -> Option<Stepsize> {
        let delta = self.request.delta().unwrap_or_default();
        let default = match plan.setup.stall {
            // Where the default is the planner's, it stalls too.
            Some(_) => usual_stepsize(self.assumptions),
            None => StepsizeChoice::default().stepsize(self.assumptions, delta, plan.steps),
        };
        (default.ok())
            .filter(|default| plan.steps > 0 && default.family() != plan.stepsize.family())
    }

    /// The default stepsize's worst-case plan, if the planner's stalls and simulation shows that the default
    /// learns. Without a sure range the default's guarantee may be far worse, so it replaces only a
    /// vacuous one.
    pub fn in_place_of_a_stall(
        &self,
        stalled: &PlanAnswer,
        measurer: &Measurer,
    ) -> Option<PlanAnswer> {
        let is_the_planners = self.fixed.is_none() && !stalled.measured && !stalled.from_model;
        let stalls = stalled.setup.stall.is_some();
        let default = stalled.default.as_ref()?;
        let default_learns = default.rms_error < default.plan_rms_error;
        let loses_little = stalled.vacuous || self.assumptions.sure_range.is_some();
        if !(is_the_planners && stalls && default_learns && loses_little) {
            return None;
        }
        let guarantee = self.guarantee_left(measurer).ok()?;
        let plan = self
            .worst_case_of(Some(&default.stepsize), guarantee)
            .ok()?;
        Some(PlanAnswer {
            not_measured: stalled.not_measured.clone(),
            simulation: stalled.simulation,
            shorter: stalled.shorter.clone(),
            passed_over: stalled.worst_case.clone(),
            default: stalled.default.clone(),
            ..self.recommend_worst_case(plan)
        })
    }

    /// The measured plan if there is one and it is the better, and otherwise the worst-case plan.
    pub fn best(&self, measurer: &mut Measurer, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        if self.request.delta().is_none() {
            let mut answer = self.worst_case_only()?;
            answer.not_measured = Some("no number of runs can bound a mean square".into());
            return Ok(answer);
        }
        let worst = self.worst_case(self.request.guarantee);
        let found = self.measure(measurer, worst.as_ref().ok())?;
        let mut answer = match found {
            Some(plan) if !matches!(self.target, Target::Budget(all) if plan.steps < all) => {
                PlanAnswer {
                    measured: true,
                    no_worst_case: worst.as_ref().err().map(ToString::to_string),
                    worst_case: worst.ok(),
                    ..self.recommend(plan)
                }
            }
            shorter => {
                let reason = self.why_not_measured(measurer, worst.as_ref().ok());
                let proved = self.proved(worst, measurer, watch);
                // A walk that was cancelled has proved nothing.
                watch.stage("planning")?;
                let effort_helps =
                    self.level_error(measurer).is_none() && !measurer.is_limited_by_rounding();
                let proved =
                    proved.map_err(|error| no_plan(error, &reason, effort_helps, watch))?;
                let does_better =
                    |plan: &Schedule| self.subject.as_epsilon(plan.error) < proved.epsilon;
                PlanAnswer {
                    not_measured: Some(reason),
                    shorter: shorter.filter(|plan| !proved.from_model || does_better(plan)),
                    ..proved
                }
            }
        };
        if answer.measured && answer.loss.is_some() {
            // Its test was of the loss alone.
            (answer.error, answer.plain_error) = (f64::NAN, None);
        }
        answer.simulation = Some(measurer.effort);
        Ok(answer)
    }

    pub fn recommend_worst_case(&self, plan: Schedule) -> PlanAnswer {
        PlanAnswer {
            worst_case: Some(plan.clone()),
            ..self.recommend(plan)
        }
    }

    pub fn recommend(&self, plan: Schedule) -> PlanAnswer {
        let (epsilon, in_norm, is_budget) = match self.target {
            Target::Error(epsilon) => (epsilon, self.subject.in_norm(epsilon), false),
            Target::Budget(_) => (self.subject.as_epsilon(plan.error), plan.error, true),
        };
        let guarantee = self.request.guarantee;
        let paper = self
            .planner(self.fixed.as_ref(), guarantee)
            .by_paper(in_norm);
        // A plan that reaches the error which was asked for has learnt enough.
        let stall = is_budget
            .then(|| self.subject.stall(&plan.stepsize, plan.steps))
            .flatten();
        PlanAnswer {
            setup: (self.subject).setup(&plan.stepsize, self.request.polyak, stall),
            stepsize: plan.stepsize,
            steps: plan.steps,
            epsilon,
            loss: self.request.goal.loss(),
            epsilon_in: self.subject.errors_in(),
            relative_epsilon: match self.request.goal {
                Goal::Relative(share) => Some(share),
                Goal::Error(_) | Goal::Budget(_) | Goal::Loss(_) => None,
            },
            error: plan.error,
            plain_error: self
                .subject
                .units
                .to_plain_values()
                .map(|factor| plan.error * factor),
            delta: self.request.delta().map(FailureProbability::get),
            vacuous: is_budget
                && !Baseline::new(self.assumptions, guarantee).is_beaten_by(plan.error),
            passed_over: None,
            measured: false,
            band: None,
            alternatives: Alternatives::default(),
            from_model: false,
            not_measured: None,
            simulation: None,
            worst_case: None,
            no_worst_case: None,
            shorter: None,
            default: None,
            untried_default: None,
            paper_steps: paper.as_ref().map(|paper| paper.steps),
            paper_theorem: paper.as_ref().map(|paper| paper.theorem.to_string()),
            paper_stepsize: paper.map(|paper| paper.stepsize),
        }
    }
}
