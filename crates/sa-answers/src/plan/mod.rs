//! Which stepsize, and how many steps?

mod alternatives;
mod answer;
mod from_band;
mod goal;
mod loss;
mod measured;
mod planning;
mod proved;

use sa_core::Requirement::Positive;
use sa_theory::{FailureProbability, Guarantee, Target};

use crate::{
    AnswerError, Problem, ProblemSpec, Resolved, StepsizeChoice, StepsizeRule, Subject, Update,
    Watch, measure::Measurer, outlier::outlying_reward,
};
pub use alternatives::{Alternative, Alternatives};
pub use answer::{EpsilonIn, PlanAnswer, Schedule};
pub use goal::Goal;
pub(crate) use loss::Episodes;
use loss::GreedyLoss;
use planning::Planning;

/// Asks for a stepsize and a number of steps: for a problem that is still to be read, or for a [`Subject`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanRequest<P = ProblemSpec> {
    /// The model, the constants or the operator.
    pub problem: P,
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

impl PlanRequest {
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
        let episodes = self.goal.loss().map(|_| problem.episodes()).transpose()?;
        let epsilon = match self.goal {
            Goal::Error(epsilon) => Some(epsilon),
            Goal::Relative(_) | Goal::Budget(_) | Goal::Loss(_) => None,
        };
        if let Some(note) = problem.mdp().and_then(|mdp| outlying_reward(mdp, epsilon)) {
            watch.progress.note(&note);
        }
        let subject = Subject {
            episodes,
            ..Subject::of(problem, watch)?
        };
        self.about(&subject).answer(watch)
    }

    /// The same request, about `subject` in place of its own problem.
    pub fn about<'a>(&self, subject: &'a Subject<'a>) -> PlanRequest<&'a Subject<'a>> {
        PlanRequest {
            problem: subject,
            stepsize: self.stepsize,
            polyak: self.polyak,
            goal: self.goal,
            guarantee: self.guarantee,
            worst_case: self.worst_case,
            effort: self.effort,
            seed: self.seed,
        }
    }
}

impl<P> PlanRequest<P> {
    /// The request that settings stand for, with probability `1 − δ`.
    pub fn new(settings: Resolved<P>, goal: Goal) -> Self {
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

    fn delta(&self) -> Option<FailureProbability> {
        match self.guarantee {
            Guarantee::AllTime(delta) => Some(delta),
            Guarantee::MeanSquare | Guarantee::Moment(_) => None,
        }
    }
}

impl<'a> PlanRequest<&'a Subject<'a>> {
    /// Asks about an operator, with the default δ and effort, and the seed 0.
    pub fn on(subject: &'a Subject<'a>, goal: Goal) -> Self {
        Self::new(Resolved::by_default(subject), goal)
    }

    /// Makes the plan: a measured one if a fixed amount of simulation finds one, and otherwise a proved one.
    ///
    /// # Errors
    ///
    /// If no kind of plan reaches the goal, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        self.goal.check()?;
        Positive.check("the effort", self.effort)?;
        let answer = self.plan(watch)?;
        if let Some(stall) = answer.setup.stall {
            watch.progress.note(&stall.to_string());
        }
        Ok(answer)
    }

    fn plan(&self, watch: &Watch) -> Result<PlanAnswer, AnswerError> {
        let subject = self.problem;
        let loss = (subject.episodes.as_ref().zip(subject.model.as_ref()))
            .map(|(episodes, model)| GreedyLoss::new(episodes, &*model.operator))
            .transpose()?;
        let target = match (self.goal, &loss) {
            (Goal::Loss(most), Some(loss)) => Target::Error(most / loss.per_error()),
            (goal, _) => goal.target(subject.size_of_values())?,
        };
        watch.stage("planning")?;
        let planning = Planning::new(self, target)?;
        let score = (loss.as_ref()).map(|loss| (|q: &[f64]| loss.of(q), loss.work()));
        let Some(mut simulation) = subject.simulation(self.seed, self.polyak, watch) else {
            return planning.worst_case_only();
        };
        if self.worst_case || self.stepsize == StepsizeChoice::Rule(StepsizeRule::Planned) {
            let mut answer = planning.worst_case_only()?;
            answer.untried_default = planning
                .other_default(&answer)
                .filter(|_| planning.fixed.is_none());
            return Ok(answer);
        }
        if let Some((score, work)) = &score {
            simulation.score = Some((score, *work));
        }
        let delta = self.delta().unwrap_or_default();
        let mut measurer = Measurer::new(simulation, delta.get(), self.effort);
        let mut answer = planning.best(&mut measurer, watch)?;
        // Rates by visit count have no default to be compared with.
        let has_default = !matches!(subject.units.update, Update::ByVisits { .. });
        if has_default
            && loss.is_none()
            && let Some(default) = planning.other_default(&answer)
        {
            answer.default = measurer.compare(&default, &answer.stepsize, answer.steps)?;
            answer.untried_default = answer.default.is_none().then_some(default);
        }
        if answer.measured {
            answer.alternatives = planning.measured_alternatives(&answer, &measurer)?;
        }
        Ok(planning
            .in_place_of_a_stall(&answer, &measurer)
            .unwrap_or(answer))
    }
}
