//! Which stepsize, and how many steps?

mod answer;
mod goal;
mod loss;

use sa_core::{Assumptions, Operator, Requirement::Positive, Stepsize, ndarray::ArrayView1};
use sa_theory::{FailureProbability, Guarantee, KnownModel, Planner, TheoryError};

use crate::{
    AnswerError, Problem, ProblemSpec, Resolved, Run, Setup, Stall, StepsizeChoice, StepsizeRule,
    Units, Watch,
    bound::Baseline,
    measure::{Candidates, Measurer, Runnable},
    outlier::outlying_reward,
    short,
    stepsize::{has_light_tails, usual_stepsize},
};
pub use answer::{EpsilonIn, PlanAnswer, Schedule};
pub use goal::Goal;
use goal::{ErrorScale, Target};
pub(crate) use loss::Episodes;
use loss::GreedyLoss;

/// Asks for a stepsize and a number of steps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanRequest {
    /// The model or the constants.
    pub problem: ProblemSpec,
    /// The planner chooses, unless this [is fixed](StepsizeChoice::is_fixed).
    pub stepsize: StepsizeChoice,
    /// The step after which the error is that of the mean of the iterates, if there is one.
    pub polyak: Option<u64>,
    /// The error, the loss or the budget.
    pub goal: Goal,
    /// The sense in which the error is guaranteed.
    pub guarantee: Guarantee,
    /// Whether to give only the worst-case plan, and simulate nothing.
    pub worst_case: bool,
    /// What the amount of simulation is multiplied by.
    pub effort: f64,
    /// The seed of the simulation.
    pub seed: u64,
}

/// A request, once its problem's constants are known.
struct Planning<'a> {
    request: &'a PlanRequest,
    assumptions: &'a Assumptions,
    units: Units,
    run: Run,
    /// The operator and its start, unless there are only constants.
    model: Option<(&'a dyn Operator, ArrayView1<'a, f64>)>,
    /// Its error is in the terms of `scale`.
    target: Target,
    scale: ErrorScale,
    /// The user's stepsize.
    fixed: Option<Stepsize>,
}

impl PlanRequest {
    /// The request that settings stand for, with probability `1 − δ`.
    pub fn new(settings: Resolved, goal: Goal) -> Self {
        Self {
            problem: settings.problem,
            stepsize: settings.stepsize,
            polyak: settings.polyak,
            goal,
            guarantee: Guarantee::AllTime(settings.delta),
            worst_case: false,
            effort: 1.0,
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
        self.goal.check()?;
        Positive.check("the effort", self.effort)?;
        let problem = Problem::open(&self.problem, self.delta().unwrap_or_default(), watch)?;
        watch.stage("deriving the constants")?;
        let answer = self.plan(problem, watch)?;
        if let Some(stall) = answer.setup.stall {
            watch.progress.note(&stall.to_string());
        }
        Ok(answer)
    }

    fn plan(&self, problem: Problem, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        let run = problem.run().averaged_after(self.polyak);
        let episodes = matches!(self.goal, Goal::Loss(_))
            .then(|| problem.episodes())
            .transpose()?;
        let (Some(mdp), Some(values)) = (problem.mdp(), problem.value_reader()) else {
            let (assumptions, units) = problem.assumptions_with_units()?;
            let target = self.goal.target(None)?;
            watch.stage("planning")?;
            return (self.planning(&assumptions, units, run, None, target)?).worst_case_only();
        };
        let epsilon = match self.goal {
            Goal::Error(epsilon) => Some(epsilon),
            Goal::Relative(_) | Goal::Budget(_) | Goal::Loss(_) => None,
        };
        if let Some(note) = outlying_reward(mdp, epsilon) {
            watch.progress.note(&note);
        }
        let runnable = Runnable::new(problem)?;
        let (operator, start, update) = (&*runnable.operator, &runnable.start, runnable.update);
        let model = (operator, start.view());
        let assumptions = operator.assumptions(start.view())?;
        let units = Units::new(update, &assumptions.norm);
        let doubt = operator.fixed_point_error();
        let size = match units.to_plain_values() {
            Some(factor) => values.largest(operator.fixed_point()) - factor * doubt,
            None => values.half_span(operator.fixed_point()) - doubt,
        };
        let loss = episodes.map(|it| GreedyLoss::new(it, operator.fixed_point(), doubt));
        let loss = loss.transpose()?;
        let target = match (self.goal, &loss) {
            (Goal::Loss(most), Some(loss)) => Target::Error(most / loss.per_error()),
            (goal, _) => goal.target(Some(size))?,
        };
        watch.stage("planning")?;
        let planning = self.planning(&assumptions, units, run, Some(model), target)?;

        if self.worst_case || self.stepsize == StepsizeChoice::Rule(StepsizeRule::Planned) {
            let mut answer = planning.worst_case_only()?;
            answer.untried_default = planning
                .other_default(&answer)
                .filter(|_| planning.fixed.is_none());
            return Ok(answer);
        }
        let score = loss
            .as_ref()
            .map(|loss| (|q: &[f64]| loss.of(q), loss.work()));
        let mut simulation = runnable.simulation(&assumptions, (self.seed, self.polyak), watch);
        if let Some((score, work)) = &score {
            simulation.score = Some((score, *work));
        }
        let mut measurer = Measurer::new(
            simulation,
            self.delta().unwrap_or_default().get(),
            self.effort,
        );
        let mut answer = planning.best(&mut measurer, watch)?;
        // Rates by visit count have no default to be compared with.
        let has_default = !matches!(update, crate::Update::ByVisits { .. });
        if has_default
            && loss.is_none()
            && let Some(default) = planning.other_default(&answer)
        {
            answer.default = measurer.compare(&default, &answer.stepsize, answer.steps)?;
            answer.untried_default = answer.default.is_none().then_some(default);
        }
        Ok(planning
            .in_place_of_a_stall(&answer, &measurer)
            .unwrap_or(answer))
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
        run: Run,
        model: Option<(&'a dyn Operator, ArrayView1<'a, f64>)>,
        target: Target,
    ) -> Result<Planning<'a>, AnswerError> {
        // Only a planned stepsize depends on the last step.
        let stepsize =
            || (self.stepsize).stepsize(assumptions, self.delta().unwrap_or_default(), 1);
        Ok(Planning {
            request: self,
            assumptions,
            units,
            run,
            scale: ErrorScale::new(&units, model.is_some()),
            model,
            target,
            fixed: self.stepsize.is_fixed().then(stepsize).transpose()?,
        })
    }
}

impl Planning<'_> {
    fn planner(&self, stepsize: Option<&Stepsize>, guarantee: Guarantee) -> Planner<'_> {
        let planner = Planner::new(self.assumptions, guarantee).averaged_after(self.request.polyak);
        match stepsize {
            Some(stepsize) => planner.with_stepsize(stepsize.clone()),
            None => planner,
        }
    }

    fn worst_case(&self, guarantee: Guarantee) -> Result<Schedule, TheoryError> {
        self.worst_case_of(self.fixed.as_ref(), guarantee)
    }

    /// With no `stepsize`, the planner chooses.
    fn worst_case_of(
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

    /// The default stepsize for a plan's steps, if there is one and it is not the plan's.
    fn other_default(&self, plan: &PlanAnswer) -> Option<Stepsize> {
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
    fn in_place_of_a_stall(&self, stalled: &PlanAnswer, measurer: &Measurer) -> Option<PlanAnswer> {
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

    /// The guarantee at the failure probability that the tests have left.
    fn guarantee_left(&self, measurer: &Measurer) -> Result<Guarantee, TheoryError> {
        Ok(match self.request.guarantee {
            Guarantee::AllTime(_) => FailureProbability::new(measurer.delta_left())?.into(),
            in_mean => in_mean,
        })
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
                let proved = proved.inspect_err(|_| {
                    watch.progress.note(&format!("no measured plan: {reason}"));
                })?;
                let does_better = |plan: &Schedule| self.scale.of_norm(plan.error) < proved.epsilon;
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

    /// A measured plan that beats the worst-case one. It is shorter than a budget too long to measure.
    fn measure(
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

    /// The better of the worst-case plan and that from the model's covariance. Only one is run, so each has
    /// all the failure probability that the tests have left.
    fn proved(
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
                let stalls =
                    Stall::find(self.assumptions, self.model, &plan.stepsize, steps).is_some();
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
    fn by_the_model(
        &self,
        measurer: &Measurer,
        watch: &Watch,
    ) -> Option<Result<Schedule, TheoryError>> {
        let (operator, start) = self.model?;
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
    fn fall_back(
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

    fn why_not_measured(&self, measurer: &Measurer, worst: Option<&Schedule>) -> String {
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

    fn recommend_worst_case(&self, plan: Schedule) -> PlanAnswer {
        PlanAnswer {
            worst_case: Some(plan.clone()),
            ..self.recommend(plan)
        }
    }

    fn recommend(&self, plan: Schedule) -> PlanAnswer {
        let (epsilon, in_norm, is_budget) = match self.target {
            Target::Error(epsilon) => (epsilon, self.scale.to_norm(epsilon), false),
            Target::Budget(_) => (self.scale.of_norm(plan.error), plan.error, true),
        };
        let guarantee = self.request.guarantee;
        let paper = self
            .planner(self.fixed.as_ref(), guarantee)
            .by_paper(in_norm);
        // A plan that reaches the error which was asked for has learnt enough.
        let stall = is_budget
            .then(|| Stall::find(self.assumptions, self.model, &plan.stepsize, plan.steps))
            .flatten();
        PlanAnswer {
            setup: Setup::new(self.assumptions, self.units, &plan.stepsize)
                .of_run(self.run.clone(), stall),
            stepsize: plan.stepsize,
            steps: plan.steps,
            epsilon,
            loss: self.request.goal.loss(),
            epsilon_in: self
                .scale
                .to_plain
                .map_or(EpsilonIn::Norm, |_| EpsilonIn::PlainValues),
            relative_epsilon: match self.request.goal {
                Goal::Relative(share) => Some(share),
                Goal::Error(_) | Goal::Budget(_) | Goal::Loss(_) => None,
            },
            error: plan.error,
            plain_error: self
                .units
                .to_plain_values()
                .map(|factor| plan.error * factor),
            delta: self.request.delta().map(FailureProbability::get),
            vacuous: is_budget
                && !Baseline::new(self.assumptions, guarantee).is_beaten_by(plan.error),
            passed_over: None,
            measured: false,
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
