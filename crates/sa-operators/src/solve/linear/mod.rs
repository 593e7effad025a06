//! The linear systems `(I − γP)x = b` of a fixed policy.
//!
//! Plain sweeps serve chains that mix or end quickly. The rest are factored, exactly if that takes
//! little memory, and otherwise as a preconditioner.

mod chain;
mod factor;
mod krylov;
mod order;
mod sweep;

pub(super) use chain::{Chain, Side};
pub(super) use krylov::Solver;

use super::model::Model;

/// Evaluates one policy after another, reusing what it can.
pub(super) struct Evaluator<'a> {
    model: &'a Model<'a>,
    chain: Chain,
    solver: Solver,
    residual: Vec<f64>,
    scratch: Vec<f64>,
    solution: Vec<f64>,
}

impl<'a> Evaluator<'a> {
    pub fn new(model: &'a Model) -> Self {
        let vector = || vec![0.0; model.end() + 1];
        Self {
            model,
            chain: Chain::new(model),
            solver: Solver::default(),
            residual: vector(),
            scratch: vector(),
            solution: vector(),
        }
    }

    /// What to add to the values that have these `advantages` to get the values of `policy`, with a
    /// residual of `accuracy` if rounding allows.
    pub fn correction(&mut self, policy: &[u32], advantages: &[f64], accuracy: f64) -> &[f64] {
        if self.chain.follow(self.model, policy) {
            self.solver.forget_chain();
        }
        let Self { chain, solver, residual, scratch, solution, .. } = self;
        let load = |vector: &mut [f64]| {
            for (entry, &pair) in vector.iter_mut().zip(policy) {
                *entry = advantages.get(pair as usize).map_or(0.0, |&advantage| advantage);
            }
        };
        load(residual);
        solution.fill(0.0);
        if solver.is_direct() || !sweep::sweep(chain, solution, residual, scratch, accuracy) {
            load(residual);
            solver.solve(chain, Side::Values, residual, solution, accuracy);
        }
        solution
    }
}
