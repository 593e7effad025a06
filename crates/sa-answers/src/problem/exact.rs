//! The exact answer for a model that has been read.

use sa_core::Operator;
use sa_mdp::{
    Criterion, Mdp,
    solve::{DEFAULT_TOLERANCE, Solution, SolveError, solve_with},
};
use sa_operators::LinearTd;

use super::{Loaded, Method};
use crate::{AnswerError, Watch};

/// The exact answer for a model.
#[derive(Clone, Debug)]
pub struct Solved {
    /// The model, for its names. For a given policy, it is that policy's chain.
    pub mdp: Mdp,
    /// The answer. With features, its values are those of the TD fixed point, and it has no Q-values.
    pub solution: Solution,
    /// With features, the TD fixed point.
    pub weights: Option<Vec<f64>>,
    /// Whether the values are those of a given policy, so that there are no actions to choose.
    pub evaluates_policy: bool,
}

pub(super) fn solve(
    mdp: &Mdp,
    criterion: Criterion,
    watch: &Watch,
) -> Result<Solution, AnswerError> {
    watch.stage("solving")?;
    let solved = solve_with(mdp, criterion, DEFAULT_TOLERANCE, |progress| {
        let status = format!("solving: round {}", progress.rounds);
        watch.progress.status(&status);
        watch.flow()
    });
    match solved {
        Err(SolveError::Cancelled) => Err(AnswerError::Cancelled),
        solved => Ok(solved?),
    }
}

impl Loaded {
    pub fn solve(self, watch: &Watch) -> Result<Solved, AnswerError> {
        let (solution, weights) = match self.method {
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
            evaluates_policy: self.evaluates_policy,
        })
    }
}
