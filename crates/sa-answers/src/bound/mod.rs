//! How far off can the iterate be after `k` steps?

mod advice;
mod answer;
mod best;
mod curve;
pub(crate) mod files;
pub(crate) mod text;

use sa_core::{Replicates, Requirement::Positive, Stepsize};
use sa_theory::FailureProbability;

use crate::{
    AnswerError, Problem, ProblemSpec, Resolved, StepsizeChoice, StepsizeRule, Subject, Watch,
    facts, stepsize::planned_guarantee,
};
pub use advice::PlannedBounds;
pub(crate) use advice::{Baseline, starts_at_the_fixed_point};
pub use answer::BoundAnswer;
use best::Joint;
pub use best::{Best, BestFrom};
pub use curve::{BoundCurve, SplitCurve, bounds_at, require_a_bound};
use curve::{averaged_bounds_at, by_name};

/// Asks for every bound on the error at some steps: of a problem that is still to be read, or of a [`Subject`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BoundRequest<P = ProblemSpec> {
    /// The model, the constants or the operator.
    pub problem: P,
    /// The stepsize.
    pub stepsize: StepsizeChoice,
    /// The step after which the error is that of the mean of the iterates, if there is one.
    pub polyak: Option<u64>,
    /// The failure probability of the all-time bounds.
    pub delta: FailureProbability,
    /// Whether to add Theorems 1 and 2.5 restarted at `k₀`.
    pub restart: bool,
    /// The steps.
    pub at: Vec<u64>,
    /// Whether to give only what is proved, and simulate nothing.
    pub worst_case: bool,
    /// What the amount of simulation is multiplied by.
    pub effort: f64,
    /// The seed of the simulation.
    pub seed: u64,
}

impl<P> BoundRequest<P> {
    /// The request that settings stand for.
    pub fn new(settings: Resolved<P>, at: Vec<u64>) -> Self {
        Self {
            problem: settings.problem,
            stepsize: settings.stepsize,
            polyak: settings.polyak,
            delta: settings.delta,
            restart: settings.restart,
            at,
            worst_case: false,
            effort: 1.0,
            seed: settings.seed,
        }
    }
}

impl BoundRequest {
    /// The steps at which bounds are given unless others are asked for.
    pub const DEFAULT_STEPS: [u64; 4] = [1000, 10_000, 100_000, 1_000_000];

    /// Works out the bounds. That none applies is an answer too: see [`require_a_bound`].
    ///
    /// # Errors
    ///
    /// If the problem cannot be read or gives no contraction, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<BoundAnswer, AnswerError> {
        self.about(&self.open(watch)?).answer(watch)
    }

    /// Reads the problem, for [`about`](Self::about).
    ///
    /// # Errors
    ///
    /// As [`answer`](Self::answer).
    pub fn open(&self, watch: &Watch) -> Result<Subject<'static>, AnswerError> {
        Positive.check("the effort", self.effort)?;
        Subject::of(Problem::open(&self.problem, self.delta, watch)?, watch)
    }

    /// The same request, about `subject` in place of its own problem.
    pub fn about<'a>(&self, subject: &'a Subject<'a>) -> BoundRequest<&'a Subject<'a>> {
        BoundRequest {
            problem: subject,
            stepsize: self.stepsize,
            polyak: self.polyak,
            delta: self.delta,
            restart: self.restart,
            at: self.at.clone(),
            worst_case: self.worst_case,
            effort: self.effort,
            seed: self.seed,
        }
    }
}

impl<'a> BoundRequest<&'a Subject<'a>> {
    /// Asks about an operator, with the default stepsize, δ and effort, and the seed 0.
    pub fn on(subject: &'a Subject<'a>, at: Vec<u64>) -> Self {
        Self::new(Resolved::by_default(subject), at)
    }

    /// Works out the bounds. That none applies is an answer too: see [`require_a_bound`].
    ///
    /// # Errors
    ///
    /// If the stepsize or the effort is out of range, or the call is cancelled.
    pub fn answer(&self, watch: &Watch) -> Result<BoundAnswer, AnswerError> {
        let [answer] = self.answers([&self.at], watch)?;
        Ok(answer.noting_a_stall(watch))
    }

    /// As [`answer`](Self::answer), with a second answer for drawing curves. That one also has the steps
    /// 1, 2, 5, 10, 20, … up to the last.
    ///
    /// # Errors
    ///
    /// As `answer`.
    pub fn answer_with_curves(&self, watch: &Watch) -> Result<[BoundAnswer; 2], AnswerError> {
        let mut steps = Replicates::checkpoints_to(self.last());
        steps.extend(&self.at);
        steps.sort_unstable();
        steps.dedup();
        let [answer, curves] = self.answers([&self.at, &steps], watch)?;
        Ok([answer.noting_a_stall(watch), curves])
    }

    /// The same bounds at several lists of steps.
    fn answers<const N: usize>(
        &self,
        lists: [&[u64]; N],
        watch: &Watch,
    ) -> Result<[BoundAnswer; N], AnswerError> {
        Positive.check("the effort", self.effort)?;
        watch.stage("working out the bounds")?;
        let assumptions = &self.problem.assumptions;
        let stepsize = (self.stepsize).stepsize(assumptions, self.delta, self.last())?;
        let joint = Joint::new(self, &stepsize, watch)?;
        Ok(lists.map(|at| self.answer_at(at, &stepsize, &joint)))
    }

    fn last(&self) -> u64 {
        self.at.iter().copied().max().unwrap_or(1)
    }

    fn exact_errors(&self, stepsize: &Stepsize, at: &[u64]) -> Vec<Option<f64>> {
        let (Some(model), None) = (&self.problem.model, self.polyak) else {
            return Vec::new();
        };
        let mut steps = at.to_vec();
        steps.sort_unstable();
        let errors = (model.operator).exact_errors(model.start.view(), stepsize, &steps);
        if errors.is_empty() {
            return Vec::new();
        }
        let error = |step: &u64| errors.get(steps.binary_search(step).ok()?).copied();
        at.iter().map(error).collect()
    }

    fn answer_at(&self, at: &[u64], stepsize: &Stepsize, joint: &Joint) -> BoundAnswer {
        let (assumptions, units) = (&self.problem.assumptions, self.problem.units);
        let last = self.last();
        let bounds_of = |stepsize: &Stepsize| {
            let mut bounds = averaged_bounds_at(
                assumptions,
                (stepsize, self.polyak),
                self.delta,
                self.restart,
                at,
            );
            if let Some(factor) = units.plain_factor() {
                for bound in &mut bounds {
                    bound.add_plain_error(factor);
                }
            }
            bounds
        };
        let mut bounds = bounds_of(stepsize);
        bounds.extend(joint.curves(at));

        let baseline = Baseline::new(assumptions, planned_guarantee(assumptions, self.delta));
        let mut vacuous_at = baseline.vacuous_at(at, &bounds);
        vacuous_at.retain(|&step| !joint.says_something(step));
        let subject = if self.stepsize == StepsizeChoice::default() {
            "The default stepsize"
        } else {
            "This stepsize"
        };
        let rule = StepsizeChoice::Rule(StepsizeRule::Planned);
        let mut planned = None;
        // Where the planner has no answer either, each bound has given its reason.
        if vacuous_at.contains(&last)
            && self.stepsize != rule
            && let Ok(stepsize) = rule.stepsize(assumptions, self.delta, last)
        {
            let mut bounds = bounds_of(&stepsize);
            bounds.retain(|bound| bound.applies && !bound.from_paper);
            planned = Some(PlannedBounds {
                vacuous: baseline.vacuous_at(at, &bounds).contains(&last),
                stall: self.problem.stall(&stepsize, last),
                stepsize,
                bounds,
            });
        }

        let mut facts = facts(assumptions);
        facts.push(("stepsize".into(), stepsize.to_string()));
        facts.push(("δ".into(), self.delta.get().to_string()));
        units.explain(stepsize, &mut facts);
        let stall = self.problem.stall(stepsize, last);
        let setup = self.problem.setup(stepsize, self.polyak, stall);
        facts.extend(setup.run_facts());
        BoundAnswer {
            best: joint.best(at),
            exact_rms_error: self.exact_errors(stepsize, at),
            has_model: self.problem.model.is_some(),
            setup,
            at: at.into(),
            advice: baseline.advice(subject, &bounds, &vacuous_at),
            bounds,
            delta: self.delta.get(),
            facts,
            vacuous_at,
            planned,
        }
    }
}
