//! Which stepsize, and how many steps?

mod answer;

use sa_core::{Assumptions, Requirement::Positive, Stepsize};
use sa_theory::{FailureProbability, Guarantee, Planner, TheoryError};

use crate::{
    AnswerError, Problem, ProblemSpec, Resolved, Setup, StepsizeChoice, StepsizeRule, Units, Watch,
    bound::Baseline,
    measure::{Candidates, Measurer, PLAN_WORK, step_work},
    outlier::outlying_reward,
    short,
    stepsize::has_light_tails,
};
pub use answer::{PlanAnswer, Schedule};

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// The fewest steps that guarantee this error, in the problem's norm.
    Error(f64),
    /// The least error that this many steps guarantee.
    Budget(u64),
}

/// Asks for a stepsize and a number of steps.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    /// The model or the constants.
    pub problem: ProblemSpec,
    /// The planner chooses, unless this [is fixed](StepsizeChoice::is_fixed).
    pub stepsize: StepsizeChoice,
    /// The error or the budget.
    pub goal: Goal,
    /// The sense in which the error is guaranteed.
    pub guarantee: Guarantee,
    /// Whether to give only the worst-case plan, and simulate nothing.
    pub worst_case: bool,
    /// The seed of the simulation.
    pub seed: u64,
}

/// A request, once its problem's constants are known.
struct Planning<'a> {
    request: &'a PlanRequest,
    assumptions: &'a Assumptions,
    units: Units,
    /// The user's stepsize.
    fixed: Option<Stepsize>,
}

impl PlanRequest {
    /// The request that settings stand for, with probability `1 − δ`.
    pub fn new(settings: Resolved, goal: Goal) -> Self {
        Self {
            problem: settings.problem,
            stepsize: settings.stepsize,
            goal,
            guarantee: Guarantee::AllTime(settings.delta),
            worst_case: false,
            seed: settings.seed,
        }
    }

    /// Makes the plan: a measured one if there is a model and a fixed amount of simulation finds one, and
    /// otherwise the worst-case one.
    ///
    /// # Errors
    ///
    /// If the problem cannot be read, neither kind of plan reaches the goal, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        let delta = self.delta().unwrap_or_default();
        let epsilon = match self.goal {
            Goal::Error(epsilon) => Some(Positive.check("the error ε", epsilon)?),
            Goal::Budget(steps) => {
                Positive.check("the number of steps", steps as f64)?;
                None
            }
        };
        let problem = Problem::open(&self.problem, delta, watch)?;
        watch.stage("deriving the constants")?;
        let Some(mdp) = problem.mdp() else {
            let (assumptions, units) = problem.assumptions_with_units()?;
            return self.planning(&assumptions, units, watch)?.worst_case_only();
        };
        if let Some(note) = outlying_reward(mdp, epsilon) {
            watch.progress.note(&note);
        }
        let outcomes_per_pair = mdp.outcome_count() as f64 / mdp.pair_count() as f64;
        let (operator, start, update) = problem.operator_with_update()?;
        let assumptions = operator.assumptions(start.view())?;
        let planning = self.planning(&assumptions, Units::new(update, &assumptions.norm), watch)?;

        if self.worst_case || self.stepsize == StepsizeChoice::Rule(StepsizeRule::Planned) {
            let mut answer = planning.worst_case_only()?;
            answer.untried_default = planning
                .other_default(&answer)
                .filter(|_| planning.fixed.is_none());
            return Ok(answer);
        }
        let mut measurer = Measurer::new(
            (&*operator, start.view()),
            &assumptions,
            step_work(update, operator.dim(), outcomes_per_pair),
            delta.get(),
            self.seed,
            watch,
        );
        let mut answer = planning.best(&mut measurer, watch)?;
        // Rates by visit count have no default to be compared with.
        let has_default = !matches!(update, crate::Update::ByVisits { .. });
        if has_default && let Some(default) = planning.other_default(&answer) {
            answer.default = measurer.compare(&default, &answer.stepsize, answer.steps)?;
            answer.untried_default = answer.default.is_none().then_some(default);
        }
        Ok(answer)
    }

    fn delta(&self) -> Option<FailureProbability> {
        match self.guarantee {
            Guarantee::AllTime(delta) => Some(delta),
            Guarantee::MeanSquare | Guarantee::Moment(_) => None,
        }
    }

    fn planning<'a>(
        &'a self,
        assumptions: &'a Assumptions,
        units: Units,
        watch: &Watch,
    ) -> Result<Planning<'a>, AnswerError> {
        watch.stage("planning")?;
        // Only a planned stepsize depends on the last step.
        let stepsize =
            || (self.stepsize).stepsize(assumptions, self.delta().unwrap_or_default(), 1);
        Ok(Planning {
            request: self,
            assumptions,
            units,
            fixed: self.stepsize.is_fixed().then(stepsize).transpose()?,
        })
    }
}

impl Planning<'_> {
    fn planner(&self, guarantee: Guarantee) -> Planner<'_> {
        let planner = Planner::new(self.assumptions, guarantee);
        match &self.fixed {
            Some(stepsize) => planner.with_stepsize(stepsize.clone()),
            None => planner,
        }
    }

    fn worst_case(&self, guarantee: Guarantee) -> Result<Schedule, TheoryError> {
        // With heavy tails, Markov's inequality turns a moment into a probability at the last step.
        let (guarantee, share) = match (guarantee, self.assumptions.noise.heavy_tail) {
            (Guarantee::AllTime(delta), Some(tail)) if !has_light_tails(self.assumptions) => (
                Guarantee::Moment(tail.order),
                libm::pow(delta.get(), tail.order.recip()),
            ),
            _ => (guarantee, 1.0),
        };
        let planner = self.planner(guarantee);
        let plan = match self.request.goal {
            Goal::Error(epsilon) => {
                planner
                    .for_error(share * epsilon)
                    .map_err(|error| match error {
                        TheoryError::OutOfReach { best, .. } => TheoryError::OutOfReach {
                            wanted: epsilon,
                            best: best / share,
                        },
                        other => other,
                    })?
            }
            Goal::Budget(steps) => planner.for_budget(steps)?,
        };
        Ok(Schedule {
            stepsize: plan.stepsize,
            steps: plan.steps,
            error: plan.error / share,
        })
    }

    /// The default stepsize for a plan's steps, if there is one and it is not the plan's.
    fn other_default(&self, plan: &PlanAnswer) -> Option<Stepsize> {
        let delta = self.request.delta().unwrap_or_default();
        let default = StepsizeChoice::default().stepsize(self.assumptions, delta, plan.steps);
        (default.ok())
            .filter(|default| plan.steps > 0 && default.family() != plan.stepsize.family())
    }

    fn worst_case_only(&self) -> Result<PlanAnswer, AnswerError> {
        Ok(self.recommend_worst_case(self.worst_case(self.request.guarantee)?))
    }

    /// The measured plan if there is one and it is the better, and otherwise the worst-case plan.
    fn best(&self, measurer: &mut Measurer, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        if self.request.delta().is_none() {
            let mut answer = self.worst_case_only()?;
            answer.not_measured = Some("no number of runs can bound a mean square".into());
            return Ok(answer);
        }
        let worst = self.worst_case(self.request.guarantee);
        let found = self.measure(measurer, worst.as_ref().ok())?;
        let mut answer = match found {
            Some(plan) if !matches!(self.request.goal, Goal::Budget(all) if plan.steps < all) => {
                PlanAnswer {
                    measured: true,
                    no_worst_case: worst.as_ref().err().map(ToString::to_string),
                    worst_case: worst.ok(),
                    ..self.recommend(plan)
                }
            }
            shorter => {
                let reason = self.why_not_measured(measurer, worst.as_ref().ok());
                let plan = self.fall_back(worst, measurer).inspect_err(|_| {
                    watch.progress.note(&format!("no measured plan: {reason}"));
                })?;
                PlanAnswer {
                    not_measured: Some(reason),
                    shorter,
                    ..self.recommend_worst_case(plan)
                }
            }
        };
        answer.simulation = Some(measurer.effort);
        Ok(answer)
    }

    /// A measured plan that beats the worst-case one. It is shorter than a budget too long to measure.
    fn measure(
        &self,
        measurer: &mut Measurer,
        worst: Option<&Schedule>,
    ) -> Result<Option<Schedule>, AnswerError> {
        // The default has this form too, unless there is no contraction.
        let harmonic = StepsizeChoice::Polynomial {
            beta: None,
            h: None,
            power: Some(1.0),
        };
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
        match self.request.goal {
            Goal::Error(epsilon) => {
                let most = worst.map_or(u64::MAX, |plan| plan.steps.saturating_sub(1));
                measurer.for_error(candidates, epsilon, most)
            }
            Goal::Budget(steps) => {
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

    /// The worst-case plan, at the failure probability that the tests have left.
    fn fall_back(
        &self,
        worst: Result<Schedule, TheoryError>,
        measurer: &Measurer,
    ) -> Result<Schedule, TheoryError> {
        let left = Guarantee::AllTime(FailureProbability::new(measurer.delta_left())?);
        if left == self.request.guarantee {
            worst
        } else {
            self.worst_case(left)
        }
    }

    fn why_not_measured(&self, measurer: &Measurer, worst: Option<&Schedule>) -> String {
        let most = measurer.most_steps();
        let is_within_reach = match self.request.goal {
            Goal::Error(_) => worst.is_some_and(|plan| plan.steps <= most),
            Goal::Budget(steps) => steps <= most,
        };
        if is_within_reach {
            return "simulation found no better plan".into();
        }
        let limit = format!(
            "a test at this δ takes {} runs, and the simulation allowed ({} samples' work)",
            measurer.least_runs(),
            short(PLAN_WORK)
        );
        match self.request.goal {
            _ if most == 0 => format!("{limit} is too little for that"),
            Goal::Error(_) => {
                format!("{limit} found no plan within the {most} steps that it covers")
            }
            Goal::Budget(_) => format!("{limit} covers {most} steps"),
        }
    }

    fn recommend_worst_case(&self, plan: Schedule) -> PlanAnswer {
        PlanAnswer {
            worst_case: Some(plan.clone()),
            ..self.recommend(plan)
        }
    }

    fn recommend(&self, plan: Schedule) -> PlanAnswer {
        let epsilon = match self.request.goal {
            Goal::Error(epsilon) => epsilon,
            Goal::Budget(_) => plan.error,
        };
        let paper = self.planner(self.request.guarantee).by_paper(epsilon);
        PlanAnswer {
            setup: Setup::new(self.assumptions, self.units, &plan.stepsize),
            stepsize: plan.stepsize,
            steps: plan.steps,
            epsilon,
            error: plan.error,
            plain_error: plan.error * self.units.plain_factor().unwrap_or(1.0),
            delta: self.request.delta().map(FailureProbability::get),
            vacuous: matches!(self.request.goal, Goal::Budget(_))
                && !Baseline::new(self.assumptions, self.request.guarantee)
                    .is_beaten_by(plan.error),
            measured: false,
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
