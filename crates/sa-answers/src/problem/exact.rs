//! The exact answer for a model that has been read.

use std::ops::ControlFlow;

use sa_core::Operator;
use sa_mdp::{
    Criterion, Mdp,
    solve::{
        DEFAULT_TOLERANCE, Solution, SolveError, SolveProgress, solve_average_with, solve_horizon,
        solve_with,
    },
};
use sa_operators::LinearTd;

use super::{Followed, Loaded, Method, ModelSpec};
use crate::{
    AnswerError, Watch,
    present::{Gain, Horizon, Schedule},
};

/// The exact answer for a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solved {
    /// The model, for its names. For a given policy, it is that policy's chain.
    pub mdp: Mdp,
    /// The answer. With features, its values are those of the TD fixed point, and it has no Q-values.
    pub solution: Solution,
    /// With features, the TD fixed point.
    pub weights: Option<Vec<f64>>,
    /// For the average, the gain. The solution's values are then the bias.
    pub gain: Option<Gain>,
    /// Whether the values are those of a given policy, so that there are no actions to choose.
    pub evaluates_policy: bool,
}

pub(super) fn solve(
    mdp: &Mdp,
    criterion: Criterion,
    watch: &Watch,
) -> Result<Solution, AnswerError> {
    watched(watch, |progress| {
        solve_with(mdp, criterion, DEFAULT_TOLERANCE, progress)
    })
}

/// Runs a solver that reports its rounds to `watch`, and stops when that is cancelled.
fn watched<T>(
    watch: &Watch,
    solver: impl FnOnce(&dyn Fn(SolveProgress) -> ControlFlow<()>) -> Result<T, SolveError>,
) -> Result<T, AnswerError> {
    watch.stage("solving")?;
    let solved = solver(&|progress| {
        let status = format!("solving: round {}", progress.rounds);
        watch.progress.status(&status);
        watch.flow()
    });
    match solved {
        Err(SolveError::Cancelled) => Err(AnswerError::Cancelled),
        solved => Ok(solved?),
    }
}

/// The exact answer with so many `steps` to go. A given policy may depend on the step, and then has no chain.
pub(crate) fn solve_within(
    spec: &ModelSpec,
    steps: u32,
    watch: &Watch,
) -> Result<(Solved, Horizon), AnswerError> {
    let followed = Followed::new(spec, watch)?;
    let (mdp, discount) = (
        followed.loaded.mdp.clone(),
        followed.loaded.criterion.discount(),
    );
    let at = |step: usize| followed.shares_at(step);
    let policy = (!followed.shares.is_empty()).then_some(&at as &dyn Fn(usize) -> _);
    let solved = watched(watch, |progress| {
        solve_horizon(&mdp, discount, steps, policy, progress)
    })?;
    let evaluates_policy = followed.loaded.evaluates_policy || policy.is_some();
    let horizon = Horizon {
        steps,
        discount,
        schedule: (!evaluates_policy).then(|| Schedule::of_pairs(&mdp, solved.schedule)),
    };
    let solved = Solved {
        mdp,
        solution: solved.first,
        weights: None,
        gain: None,
        evaluates_policy,
    };
    Ok((solved, horizon))
}

impl Loaded {
    pub fn solve(self, watch: &Watch) -> Result<Solved, AnswerError> {
        let mut gain = None;
        let (solution, weights) = match self.method {
            _ if self.criterion == Criterion::Average => {
                let solved = watched(watch, |progress| solve_average_with(&self.mdp, progress))?;
                gain = Some(Gain {
                    by_state: solved.gain,
                    error_bound: solved.gain_error,
                });
                (solved.bias, None)
            }
            Method::Linear(features, sampling) if self.asks_for_features => {
                watch.stage("finding the TD fixed point")?;
                let discount = self.criterion.discount();
                let td = LinearTd::new(&self.mdp, discount, features.view(), sampling.as_deref())?;
                let values = td.values(td.fixed_point());
                let policy = vec![None; values.len()];
                let error_bound = td.fixed_point_error() * td.value_error_factor();
                let solution = Solution::new(values, Vec::new(), policy, error_bound);
                (solution, Some(td.fixed_point().to_vec()))
            }
            _ => (solve(&self.mdp, self.criterion, watch)?, None),
        };
        Ok(Solved {
            mdp: self.mdp,
            solution,
            weights,
            gain,
            evaluates_policy: self.evaluates_policy,
        })
    }
}
