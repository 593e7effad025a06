//! Plans from the model's envelope, with no simulation.

use std::cell::Cell;

use sa_core::{Requirement::Positive, Stepsize};

use super::{
    KnownModel,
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

const NO_GOAL: f64 = f64::NEG_INFINITY;

/// Where a walk ended.
struct Reached {
    /// The first step at which the envelope is within the goal, if there is one.
    step: Option<u64>,
    /// The same, interpolated so that a search sees no stairs.
    crossing: f64,
    error: f64,
    least: f64,
    work: f64,
}

impl KnownModel {
    /// The fewest steps after which every entry is within `epsilon`, with the best stepsize `β/(k + h)`
    /// that a search finds, or the one that is `fixed`.
    ///
    /// # Errors
    ///
    /// If the stepsize has no envelope, that does not reach `epsilon`, or the call is cancelled.
    pub fn plan_for_error(
        &self,
        epsilon: f64,
        delta: FailureProbability,
        fixed: Option<&Stepsize>,
    ) -> Result<Plan, TheoryError> {
        Positive.check("the error ε", epsilon)?;
        let stepsize = self.choose(fixed, |stepsize, best| {
            // Walking far past the best so far shows nothing. A miss ranks behind every hit.
            let limit = MOST_STEPS as f64 * (3.0 * libm::exp(best)).min(1.0);
            let reached = self.reach(stepsize, delta, SEARCH_GROWTH, epsilon, limit as u64)?;
            let cost = match reached.step {
                Some(_) => (reached.crossing + 1.0) / MOST_STEPS as f64,
                None => reached.error / epsilon,
            };
            Ok((libm::log(cost), reached.work))
        })?;
        let reached = self.reach(&stepsize, delta, self.growth(), epsilon, MOST_STEPS)?;
        let steps = reached.step.ok_or(TheoryError::OutOfReach {
            wanted: epsilon,
            best: reached.least,
        })?;
        Ok(Plan {
            stepsize,
            steps,
            error: reached.error,
            guarantee: delta.into(),
        })
    }

    /// The least error of every entry that `steps` steps guarantee. It may be infinite.
    ///
    /// # Errors
    ///
    /// If the stepsize has no envelope, or the call is cancelled.
    pub fn plan_for_budget(
        &self,
        steps: u64,
        delta: FailureProbability,
        fixed: Option<&Stepsize>,
    ) -> Result<Plan, TheoryError> {
        Positive.check("the number of steps", steps as f64)?;
        let stepsize = self.choose(fixed, |stepsize, _| {
            let reached = self.reach(stepsize, delta, SEARCH_GROWTH, NO_GOAL, steps)?;
            Ok((libm::log(reached.error), reached.work))
        })?;
        Ok(Plan {
            error: self
                .reach(&stepsize, delta, self.growth(), NO_GOAL, steps)?
                .error,
            stepsize,
            steps,
            guarantee: delta.into(),
        })
    }

    /// `cost(stepsize, least cost so far)` also gives the work that it took.
    fn choose(
        &self,
        fixed: Option<&Stepsize>,
        cost: impl Fn(&Stepsize, f64) -> Result<(f64, f64), TheoryError>,
    ) -> Result<Stepsize, TheoryError> {
        if let Some(fixed) = fixed {
            return Ok(fixed.clone());
        }
        let spent = Cell::new(0.0);
        let rate = self.responses.rate * self.dynamics.top_rate;
        search(rate, |stepsize, best| {
            if spent.get() > SEARCH_WORK {
                return Ok(f64::INFINITY);
            }
            match cost(stepsize, best) {
                Ok((cost, work)) => {
                    spent.set(spent.get() + work);
                    Ok(cost)
                }
                Err(TheoryError::NeverSmall { .. }) => Ok(f64::INFINITY),
                Err(other) => Err(other),
            }
        })
    }

    /// Walks until the envelope is within `goal`, or to `limit`.
    fn reach(
        &self,
        stepsize: &Stepsize,
        delta: FailureProbability,
        growth: f64,
        goal: f64,
        limit: u64,
    ) -> Result<Reached, TheoryError> {
        let reach = Reach {
            growth,
            last_step: limit,
            furthest: limit,
            goal,
        };
        let record = Record::new(self, (stepsize, delta), &[], reach)?;
        let errors = record.stairs.iter().map(|stair| stair.1);
        let mut reached = Reached {
            step: None,
            crossing: 0.0,
            error: record.error(),
            least: errors.skip(1).fold(f64::INFINITY, f64::min),
            work: record.work,
        };
        if let [.., (from, before), (to, error)] = record.stairs[..]
            && error <= goal
        {
            let share = 1.0 - (goal - error) / (before - error);
            reached.step = Some(from + 1);
            reached.crossing = from as f64 + share.clamp(0.0, 1.0) * (to - from) as f64;
        }
        Ok(reached)
    }
}
