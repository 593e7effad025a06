//! The linear systems `(I − γP)x = b` of a fixed policy.
//!
//! Plain sweeps serve chains that mix or end quickly, and BiCGSTAB those with a few slow modes. The
//! rest are factored, exactly if that takes little memory, and otherwise as a preconditioner.

mod chain;
mod factor;
mod krylov;
mod matrix;
mod order;
mod solver;
mod sweep;

pub use chain::Chain;
pub(super) use matrix::Matrix;

use super::{
    blocks::max_norm,
    decisions::{Decisions, NONE},
};
use crate::{Criterion, memory::zeros};
use matrix::{Shape, Side};
use solver::Solver;

/// Evaluates one policy after another, reusing what it can.
pub(super) struct Evaluator<'a> {
    model: &'a Decisions<'a>,
    chain: Chain,
}

/// A solution of a Poisson equation.
pub(super) struct Relative<'a> {
    /// By state, and 0 for the end.
    pub values: &'a [f64],
    /// Their long-run average is within this of 0, from every state.
    pub off_centre: f64,
}

impl<'a> Evaluator<'a> {
    pub fn new(model: &'a Decisions) -> Self {
        let chain = Chain::of(Matrix::new(model));
        Self { model, chain }
    }

    /// Whether the last evaluation needed more than sweeps.
    pub fn was_slow(&self) -> bool {
        self.chain.slow_streak > 0
    }

    /// Whether the last evaluation was by exact elimination.
    pub fn has_exact_factors(&self) -> bool {
        self.chain.solver.is_ready()
    }

    /// The chain of a policy.
    pub fn follow(&mut self, policy: &[u32]) -> &Matrix {
        let Chain { matrix, solver, .. } = &mut self.chain;
        solver.forget(matrix.follow(self.model, policy));
        matrix
    }

    /// What to add to some values to get those of `policy`, with a residual of `accuracy` if
    /// rounding allows. `advantage(state, pair)` is taken at those values.
    pub fn correction(
        &mut self,
        policy: &[u32],
        advantage: impl Fn(usize, usize) -> f64,
        accuracy: f64,
    ) -> &[f64] {
        self.follow(policy);
        let rewards = |vector: &mut [f64]| load(vector, policy, &advantage);
        self.chain.solve_values(rewards, accuracy);
        &self.chain.solution
    }

    /// A solution of `g + x = b + Px` for a constant `g`, if sweeps find one quickly. The policy
    /// must never end. `reward(state, pair)` gives `b`.
    pub fn relative(
        &mut self,
        policy: &[u32],
        reward: impl Fn(usize, usize) -> f64,
        accuracy: f64,
    ) -> Option<Relative<'_>> {
        self.follow(policy);
        let chain = &mut self.chain;
        load(&mut chain.residual, policy, &reward);
        // The other way takes several systems, so sweeps are given longer than for one.
        let patience = match chain.matrix.shape() {
            Shape::Narrow | Shape::Deterministic => 60,
            Shape::Wide => 600,
        };
        chain.matrix.criterion = Criterion::Average;
        let converged = chain.sweep(accuracy, patience);
        chain.matrix.criterion = self.model.criterion;
        // Sweeps never write to a state without a pair, and the next policy may have more of those.
        chain.scratch.fill(0.0);
        if !converged {
            return None;
        }
        let rounding = self
            .model
            .relative_slack(chain.matrix.most_terms(Side::Values));
        let (average, error) = sweep::long_run_average(&chain.terms, rounding);
        for (entry, &pair) in chain.solution.iter_mut().zip(policy) {
            *entry -= if pair == NONE { 0.0 } else { average };
        }
        Some(Relative {
            off_centre: error + f64::EPSILON * max_norm(&chain.solution),
            values: &chain.solution,
        })
    }
}

/// The visits to each state from `start` under a policy, and the residual if the solver stalled.
///
/// It begins with factors, as small shares of visits keep their digits only if they come from exact ones.
pub(super) fn factored_visits(
    model: &Decisions,
    criterion: Criterion,
    policy: &[u32],
    start: &[f64],
    accuracy: f64,
) -> (Vec<f64>, Option<f64>) {
    let mut matrix = Matrix::new(model);
    matrix.criterion = criterion;
    matrix.follow(model, policy);
    let mut visits = zeros(start.len());
    let stalled_at = Solver::factoring().solve(&matrix, Side::Visits, start, &mut visits, accuracy);
    (visits, stalled_at)
}

/// Sets `vector` to `entry(state, pair)` for the pairs of a policy, and to 0 where it has none.
fn load(vector: &mut [f64], policy: &[u32], entry: &impl Fn(usize, usize) -> f64) {
    for (state, (target, &pair)) in vector.iter_mut().zip(policy).enumerate() {
        *target = if pair == NONE {
            0.0
        } else {
            entry(state, pair as usize)
        };
    }
}
