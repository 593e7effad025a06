//! The linear systems `(I − γP)x = b` of a fixed policy.
//!
//! Plain sweeps serve chains that mix or end quickly, and BiCGSTAB those with a few slow modes. The
//! rest are factored, exactly if that takes little memory, and otherwise as a preconditioner.

mod chain;
mod factor;
mod krylov;
mod order;
mod solver;
mod sweep;

pub(super) use chain::{Chain, Side};
pub(super) use solver::Solver;

use super::model::{Model, NONE};

/// About what it costs, in sweeps, to solve a chain by other means.
const PATIENCE: u32 = 120;

/// The same for a chain that is cheap to factor.
const THIN_PATIENCE: u32 = 24;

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

    /// What to add to some values to get those of `policy`, with a residual of `accuracy` if
    /// rounding allows. `advantage(state, pair)` is taken at those values.
    pub fn correction(
        &mut self,
        policy: &[u32],
        advantage: impl Fn(usize, usize) -> f64,
        accuracy: f64,
    ) -> &[f64] {
        self.solver.forget(self.chain.follow(self.model, policy));
        let Self { chain, solver, residual, scratch, solution, .. } = self;
        let load = |vector: &mut [f64]| {
            for (state, (entry, &pair)) in vector.iter_mut().zip(policy).enumerate() {
                *entry = if pair == NONE { 0.0 } else { advantage(state, pair as usize) };
            }
        };
        load(residual);
        solution.fill(0.0);
        let patience = if chain.looks_thin() { THIN_PATIENCE } else { PATIENCE };
        if solver.is_direct()
            || !sweep::sweep(chain, solution, residual, scratch, accuracy, patience)
        {
            load(residual);
            solver.solve(chain, Side::Values, residual, solution, accuracy);
        }
        solution
    }
}
