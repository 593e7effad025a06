//! Plans from the model's envelope, with no simulation.

use std::cell::Cell;

use sa_core::{Requirement::Positive, Stepsize};

use super::{
    KnownModel, Restart,
    record::{Reach, Record},
};
use crate::{
    FailureProbability, Plan, TheoryError,
    plan::{MOST_STEPS, search},
};

/// The blocks by which stepsizes are compared. The winner is then worked out with the usual ones.
const SEARCH_GROWTH: f64 = 0.15;

/// The most multiplications for a search.
const SEARCH_WORK: f64 = 3e9;

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// The fewest steps that guarantee this error.
    Error(f64),
    /// The least error that this many steps guarantee.
    Budget(u64),
}

/// One way to run a [`KnownModel`].
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The stepsize.
    pub stepsize: Stepsize,
    /// The step after which the error is that of the mean of the iterates. Without it, the model's own applies.
    pub average_after: Option<u64>,
    /// What is known of that run from elsewhere.
    pub restart: Option<Restart>,
}

impl From<Stepsize> for Candidate {
    fn from(stepsize: Stepsize) -> Self {
        Self {
            stepsize,
            average_after: None,
            restart: None,
        }
    }
}

/// Where a walk ended.
struct Reached {
    /// The first step at which the envelope is within the goal, if there is one.
    step: Option<u64>,
    /// The same, interpolated so that a search sees no stairs.
    crossing: f64,
    error: f64,
    least: f64,
}

/// Plans for one target, which share a limit on the work of comparing them.
pub struct ModelPlanner<'a> {
    model: &'a KnownModel,
    target: Target,
    delta: FailureProbability,
    most_steps: u64,
    spent: Cell<f64>,
}

impl KnownModel {
    /// Plans in which the error of every entry meets `target`, except with probability `delta`.
    ///
    /// # Errors
    ///
    /// If the error or the budget is not positive.
    pub fn planner(
        &self,
        target: Target,
        delta: FailureProbability,
    ) -> Result<ModelPlanner<'_>, TheoryError> {
        match target {
            Target::Error(epsilon) => Positive.check("the error ε", epsilon)?,
            Target::Budget(steps) => Positive.check("the number of steps", steps as f64)?,
        };
        Ok(ModelPlanner {
            model: self,
            target,
            delta,
            most_steps: MOST_STEPS,
            spent: Cell::new(0.0),
        })
    }

    /// About the rate at which a run forgets its past, per unit of stepsize, once it is near `x*`.
    pub fn forgetting_rate(&self) -> f64 {
        self.responses.rate * self.dynamics.top_rate
    }
}

impl ModelPlanner<'_> {
    /// An error that takes more steps than these is out of reach.
    #[must_use]
    pub fn within(self, steps: u64) -> Self {
        Self {
            most_steps: steps.min(MOST_STEPS),
            ..self
        }
    }

    /// The best stepsize `β/(k + h)` that a search finds.
    ///
    /// # Errors
    ///
    /// If the call is cancelled.
    pub fn search(&self) -> Result<Candidate, TheoryError> {
        let cost = |stepsize: &Stepsize, best| self.cost(&stepsize.clone().into(), best);
        search(self.model.forgetting_rate(), cost).map(Candidate::from)
    }

    /// The best of some candidates, unless none has a finite envelope. They are tried in order, for as long as the
    /// work allows.
    ///
    /// # Errors
    ///
    /// If a stepsize is a custom one or starts above 1, or the call is cancelled.
    pub fn best_of(
        &self,
        candidates: impl IntoIterator<Item = Candidate>,
    ) -> Result<Option<Candidate>, TheoryError> {
        let (mut best, mut least) = (None, f64::INFINITY);
        for candidate in candidates {
            let cost = self.cost(&candidate, least)?;
            if cost < least {
                (best, least) = (Some(candidate), cost);
            }
        }
        Ok(best)
    }

    /// A candidate's plan, which holds where its restart does. For a budget, its error may be infinite.
    ///
    /// # Errors
    ///
    /// If the stepsize has no envelope, that does not reach the error, or the call is cancelled.
    pub fn plan(&self, candidate: &Candidate) -> Result<Plan, TheoryError> {
        let reached = self.reach(candidate, self.model.growth(), self.most_steps)?;
        let steps = match self.target {
            Target::Budget(steps) => steps,
            Target::Error(wanted) => reached.step.ok_or(TheoryError::OutOfReach {
                wanted,
                best: reached.least,
            })?,
        };
        Ok(Plan {
            stepsize: candidate.stepsize.clone(),
            steps,
            error: reached.error,
            guarantee: self.delta.into(),
        })
    }

    /// The logarithm of a candidate's steps or error, up to a constant. `best` is the least so far.
    fn cost(&self, candidate: &Candidate, best: f64) -> Result<f64, TheoryError> {
        if self.spent.get() > SEARCH_WORK {
            return Ok(f64::INFINITY);
        }
        // Walking far past the best so far shows nothing. A miss ranks behind every hit.
        let most = self.most_steps as f64;
        let limit = most * (3.0 * libm::exp(best)).min(1.0);
        let reached = match self.reach(candidate, SEARCH_GROWTH, limit as u64) {
            Err(TheoryError::NeverSmall { .. }) => return Ok(f64::INFINITY),
            reached => reached?,
        };
        Ok(libm::log(match (self.target, reached.step) {
            (Target::Budget(_), _) => reached.error,
            (Target::Error(_), Some(_)) => (reached.crossing + 1.0) / most,
            (Target::Error(epsilon), None) => reached.error / epsilon,
        }))
    }

    /// Walks to the end of a budget. For an error, walks until the envelope is within it, or to `limit`. A restart
    /// may meet the target by itself.
    fn reach(
        &self,
        candidate: &Candidate,
        growth: f64,
        limit: u64,
    ) -> Result<Reached, TheoryError> {
        let (goal, limit) = match self.target {
            Target::Error(epsilon) => (epsilon, limit),
            Target::Budget(steps) => (f64::NEG_INFINITY, steps),
        };
        let reach = Reach {
            growth,
            last_step: limit,
            furthest: limit,
            goal,
            average_after: candidate.average_after.or(self.model.average_after),
        };
        let (run, restarts) = ((&candidate.stepsize, self.delta), candidate.restart);
        let record = Record::new(self.model, run, restarts.as_slice(), reach)?;
        self.spent.set(self.spent.get() + record.work);
        let errors = record.stairs.iter().map(|stair| stair.1);
        let mut reached = Reached {
            step: None,
            crossing: 0.0,
            error: record.error(),
            least: errors.skip(1).fold(f64::INFINITY, f64::min),
        };
        if let [.., (from, before), (to, error)] = record.stairs[..]
            && error <= goal
        {
            let share = 1.0 - (goal - error) / (before - error);
            reached.step = Some(from + 1);
            reached.crossing = from as f64 + share.clamp(0.0, 1.0) * (to - from) as f64;
        }
        let beats_the_walk = |restart: &Restart| {
            let is_of_the_iterate = reach.average_after.is_none_or(|it| restart.step <= it);
            let is_better = match self.target {
                Target::Error(_) => {
                    restart.error <= goal && restart.step <= reached.step.unwrap_or(limit)
                }
                Target::Budget(steps) => restart.step == steps && restart.error < reached.error,
            };
            is_of_the_iterate && is_better
        };
        Ok(match candidate.restart.filter(beats_the_walk) {
            Some(Restart { step, error }) => Reached {
                step: Some(step),
                crossing: step as f64,
                error,
                least: error,
            },
            None => reached,
        })
    }
}
