//! Choosing a stepsize and a number of steps.

use sa_core::{Assumptions, Requirement::Positive, Stepsize};
use serde::{Deserialize, Serialize};

use crate::{
    Bound, BoundName, Envelope, Guarantee, TheoryError,
    envelope::{Route, TOLERANCE, Walk, least_of},
    paper::{Theorem1, Theorem2_5, TheoremC16, TheoremC18},
};

/// The blocks used to compare stepsizes. The winner is then worked out at the usual tolerance.
const SEARCH_TOLERANCE: f64 = 0.03;

/// No plan is longer than this.
pub(crate) const MOST_STEPS: u64 = 10_000_000_000_000_000_000;

/// After `steps` steps of `stepsize`, the envelope guarantees an error of at most `error`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The stepsize to use.
    pub stepsize: Stepsize,
    /// The steps to take.
    pub steps: u64,
    /// The envelope at that step.
    pub error: f64,
    /// The sense in which it holds.
    pub guarantee: Guarantee,
}

/// What the paper alone asks for the same error.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PaperPlan {
    /// The theorem that asks the fewest steps.
    pub theorem: BoundName,
    /// Its stepsize.
    pub stepsize: Stepsize,
    /// The steps, which may be too many for a `u64`.
    pub steps: f64,
}

/// Finds how many steps an error takes, or the error that a budget buys, from the envelopes.
#[derive(Clone, Debug, derive_setters::Setters)]
#[must_use]
pub struct Planner<'a> {
    #[setters(skip)]
    assumptions: &'a Assumptions,
    #[setters(skip)]
    guarantee: Guarantee,
    /// Plans for this stepsize only.
    #[setters(rename = "with_stepsize", strip_option)]
    fixed: Option<Stepsize>,
    /// Plans for the mean of the iterates after this step, if there is one. The stepsize is still chosen
    /// for the iterates.
    #[setters(rename = "averaged_after")]
    average_after: Option<u64>,
}

/// Where a walk ended.
struct Reached {
    steps: u64,
    error: f64,
    /// The step at which the envelope crossed the goal, interpolated so that a search sees no stairs.
    crossing: Option<f64>,
    /// The least error on the way.
    least: f64,
}

impl<'a> Planner<'a> {
    /// A planner that searches the stepsizes `β/(k + h)`.
    pub fn new(assumptions: &'a Assumptions, guarantee: Guarantee) -> Self {
        Self {
            assumptions,
            guarantee,
            fixed: None,
            average_after: None,
        }
    }

    /// A plan for the iterates as one for their mean: for `epsilon`, or else for its own steps.
    fn of_the_mean(&self, mut plan: Plan, epsilon: Option<f64>) -> Result<Plan, TheoryError> {
        if self.average_after.is_none_or(|after| plan.steps <= after) {
            return Ok(plan);
        }
        let last = epsilon.map_or(plan.steps, |_| {
            MOST_STEPS.min(Walk::reach(&plan.stepsize, TOLERANCE))
        });
        let envelope = Envelope::with_tolerance(
            self.assumptions,
            &plan.stepsize,
            self.guarantee,
            last,
            TOLERANCE,
        )?
        .averaged_after(self.average_after);
        if let Some(wanted) = epsilon {
            let best = envelope.least_error(0..=last);
            plan.steps =
                (envelope.first_within(wanted)).ok_or(TheoryError::OutOfReach { wanted, best })?;
        }
        plan.error = envelope.error(plan.steps);
        Ok(plan)
    }

    /// The fewest steps that guarantee an error of at most `epsilon`.
    ///
    /// # Errors
    ///
    /// If there is no envelope for these assumptions, or it does not reach `epsilon` in `10¹⁹` steps.
    pub fn for_error(&self, epsilon: f64) -> Result<Plan, TheoryError> {
        Positive.check("the error ε", epsilon)?;
        let stepsizes = self.candidates(|route, stepsize, best| {
            // Walking far past the best so far shows nothing. A miss ranks behind every hit.
            let limit = if best < 0.0 {
                (30.0 * MOST_STEPS as f64 * libm::exp(best)) as u64
            } else {
                MOST_STEPS
            };
            let reached = walk(
                route,
                stepsize,
                SEARCH_TOLERANCE,
                epsilon,
                limit.min(MOST_STEPS),
            )?;
            Ok(libm::log(match reached.crossing {
                Some(step) => (step + 1.0) / MOST_STEPS as f64,
                None => reached.error / epsilon,
            }))
        })?;
        let miss =
            |reached: &Reached| MOST_STEPS as f64 * (2.0 + libm::log(reached.least / epsilon));
        let (stepsize, reached) = self.best_of(stepsizes, epsilon, MOST_STEPS, |reached| {
            reached.crossing.unwrap_or_else(|| miss(reached))
        })?;
        if reached.crossing.is_none() {
            return Err(TheoryError::OutOfReach {
                wanted: epsilon,
                best: reached.least,
            });
        }
        let plan = Plan {
            stepsize,
            steps: reached.steps,
            error: reached.error,
            guarantee: self.guarantee,
        };
        self.of_the_mean(plan, Some(epsilon))
    }

    /// The least error that can be guaranteed after `steps` steps.
    ///
    /// # Errors
    ///
    /// If there are no steps, or no envelope for these assumptions that far.
    pub fn for_budget(&self, steps: u64) -> Result<Plan, TheoryError> {
        Positive.check("the number of steps", steps as f64)?;
        let stepsizes = self.candidates(|route, stepsize, _| {
            Ok(libm::log(
                walk(route, stepsize, SEARCH_TOLERANCE, 0.0, steps)?.error,
            ))
        })?;
        for stepsize in &stepsizes {
            Walk::check_length(stepsize, TOLERANCE, steps)?;
        }
        let (stepsize, reached) = self.best_of(stepsizes, 0.0, steps, |reached| reached.error)?;
        let plan = Plan {
            stepsize,
            steps,
            error: reached.error,
            guarantee: self.guarantee,
        };
        self.of_the_mean(plan, None)
    }

    /// The best of the paper's theorems for the same guarantee, if any applies. Each is taken at the
    /// fixed stepsize, or else at the least that it allows.
    pub fn by_paper(&self, epsilon: f64) -> Option<PaperPlan> {
        use BoundName as Name;
        let (theorems, delta) = match self.guarantee {
            _ if self.average_after.is_some() => return None,
            Guarantee::MeanSquare => ([Name::Theorem1, Name::TheoremC16], Default::default()),
            Guarantee::AllTime(delta) => ([Name::Theorem2_5, Name::TheoremC18], delta),
            Guarantee::Moment(_) => return None,
        };
        let a = self.assumptions;
        let plan = |theorem| {
            let least = match theorem {
                Name::Theorem1 => Theorem1::least_stepsize(a),
                Name::Theorem2_5 => Theorem2_5::least_stepsize(a, delta),
                Name::TheoremC16 => TheoremC16::least_stepsize(a),
                _ => TheoremC18::least_stepsize(a),
            };
            let s = self.fixed.clone().or(least.ok())?;
            let steps = match theorem {
                Name::Theorem1 => Theorem1::new(a, &s).ok()?.bound.steps_for(epsilon),
                Name::Theorem2_5 => Theorem2_5::new(a, &s, delta).ok()?.bound.steps_for(epsilon),
                Name::TheoremC16 => TheoremC16::new(a, &s).ok()?.bound.steps_for(epsilon),
                _ => TheoremC18::new(a, &s, delta).ok()?.bound.steps_for(epsilon),
            };
            Some(PaperPlan {
                theorem,
                stepsize: s,
                steps: steps.ok()?,
            })
        };
        let plans = theorems.into_iter().filter_map(plan);
        plans.min_by(|a, b| a.steps.total_cmp(&b.steps))
    }

    /// The fixed stepsize, or for each route the one of least `cost(route, stepsize, least cost so far)`.
    fn candidates(
        &self,
        cost: impl Fn(Route, &Stepsize, f64) -> Result<f64, TheoryError>,
    ) -> Result<Vec<Stepsize>, TheoryError> {
        if let Some(fixed) = &self.fixed {
            return Ok(vec![fixed.clone()]);
        }
        let found: Vec<_> = Route::all(self.assumptions, self.guarantee)?
            .into_iter()
            .map(|route| search(route.gap(), |stepsize, best| cost(route, stepsize, best)))
            .collect();
        least_of(found.clone(), |_| 0.0)?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Works out each stepsize on every route, as an [`Envelope`] does, and keeps the best.
    fn best_of(
        &self,
        stepsizes: Vec<Stepsize>,
        goal: f64,
        limit: u64,
        cost: impl Fn(&Reached) -> f64,
    ) -> Result<(Stepsize, Reached), TheoryError> {
        let mut walks = Vec::new();
        for stepsize in stepsizes {
            for route in Route::together(self.assumptions, self.guarantee, &stepsize)? {
                let reached = walk(route, &stepsize, TOLERANCE, goal, limit);
                walks.push(reached.map(|reached| (stepsize.clone(), reached)));
            }
        }
        least_of(walks, |(_, reached)| cost(reached))
    }
}

/// Walks until the envelope of one route is within `goal`, or to `limit`.
fn walk(
    route: Route,
    stepsize: &Stepsize,
    tolerance: f64,
    goal: f64,
    limit: u64,
) -> Result<Reached, TheoryError> {
    let mut walk = Walk::new(route, stepsize, tolerance)?;
    let limit = limit.min(Walk::reach(stepsize, tolerance));
    let start = walk.radius();
    let mut reached = Reached {
        steps: 0,
        error: start,
        crossing: (start <= goal).then_some(0.0),
        least: start,
    };
    while reached.crossing.is_none() && walk.step() < limit {
        let from = walk.step();
        let before = walk.radius();
        (reached.steps, reached.error) = (from + 1, walk.advance()?);
        reached.least = reached.least.min(reached.error);
        if tolerance == SEARCH_TOLERANCE {
            let span = (walk.step() - from) as f64;
            let after = walk.radius();
            reached.crossing =
                (after <= goal).then(|| from as f64 + span * (before - goal) / (before - after));
            reached.error = before + (after - before) * ((limit - from) as f64 / span).min(1.0);
        } else if reached.error <= goal {
            reached.crossing = Some(reached.steps as f64);
        }
    }
    Ok(reached)
}

/// The stepsize `β/(k + h)` of least `cost(stepsize, least cost so far)`, for a route with this gap.
pub(crate) fn search(
    gap: f64,
    cost: impl Fn(&Stepsize, f64) -> Result<f64, TheoryError>,
) -> Result<Stepsize, TheoryError> {
    /// `ln 2`, roughly: the search starts at the paper's `β = 2/λ'`.
    const FIRST_RATE: f64 = 0.7;
    const DIRECTIONS: [[f64; 2]; 6] = [
        [0.0, 1.5],
        [0.0, -1.5],
        [0.5, 0.0],
        [-0.5, 0.0],
        [0.5, 1.0],
        [-0.5, -1.0],
    ];
    // A point is (ln βλ', ln h/β). Three digits are enough, and easy to type.
    let stepsize = |[rate, delay]: [f64; 2]| {
        let round = |x| sa_core::significant(x, 3);
        let beta = round(libm::exp(rate.clamp(-1.0, 7.0)) / gap);
        Stepsize::harmonic(beta, round(beta * libm::exp(delay.max(0.0))))
    };
    let mut best = ([FIRST_RATE, FIRST_RATE], f64::INFINITY);
    let consider = |best: &mut ([f64; 2], f64), point: [f64; 2]| {
        match cost(&stepsize(point)?, best.1) {
            Ok(cost) if cost < best.1 - 1e-4 => *best = (point, cost),
            Ok(_) | Err(TheoryError::Overflow { .. }) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    };
    for delay in (0..=20).map(|i| 2.0 * f64::from(i)) {
        consider(&mut best, [FIRST_RATE, delay])?;
    }
    for stride in [1.0, 0.5, 0.25, 0.12, 0.06] {
        for _ in 0..40 {
            let mut moved = false;
            for [x, y] in DIRECTIONS {
                let ([rate, delay], _) = best;
                moved |= consider(
                    &mut best,
                    [rate + stride * x, (delay + stride * y).max(0.0)],
                )?;
            }
            if !moved {
                break;
            }
        }
    }
    Ok(stepsize(best.0)?)
}
