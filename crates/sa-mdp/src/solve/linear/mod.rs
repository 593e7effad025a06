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

use super::{
    blocks::max_norm,
    decisions::{Decisions, NONE},
};
use crate::{Criterion, memory::zeros};
use chain::Shape;

/// Evaluates one policy after another, reusing what it can.
pub(super) struct Evaluator<'a> {
    model: &'a Decisions<'a>,
    chain: Chain,
    solver: Solver,
    /// How many evaluations in a row were too slow for sweeps.
    slow_streak: u32,
    residual: Vec<f64>,
    scratch: Vec<f64>,
    solution: Vec<f64>,
    terms: Vec<sweep::Term>,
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
        let vector = || zeros(model.end() + 1);
        Self {
            model,
            chain: Chain::new(model),
            solver: Solver::default(),
            slow_streak: 0,
            residual: vector(),
            scratch: vector(),
            solution: vector(),
            terms: Vec::new(),
        }
    }

    /// Whether the last evaluation needed more than sweeps.
    pub fn was_slow(&self) -> bool {
        self.slow_streak > 0
    }

    /// Whether the last evaluation was by exact elimination.
    pub fn has_exact_factors(&self) -> bool {
        self.solver.is_ready()
    }

    /// The chain of a policy.
    pub fn follow(&mut self, policy: &[u32]) -> &Chain {
        self.solver.forget(self.chain.follow(self.model, policy));
        &self.chain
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
        let Self {
            chain,
            solver,
            residual,
            scratch,
            solution,
            slow_streak,
            terms,
            ..
        } = self;
        load(residual, policy, &advantage);
        solution.fill(0.0);
        // About what the solver would cost, in sweeps.
        let patience = match chain.shape() {
            Shape::Narrow => 20,
            Shape::Deterministic => 240,
            Shape::Wide => 120,
        };
        // The longer that sweeps have been too slow, the less often they are tried.
        let may_sweep = !solver.is_ready() && (*slow_streak + 1).is_power_of_two();
        if may_sweep
            && sweep::sweep(
                chain, solution, residual, scratch, accuracy, patience, terms,
            )
        {
            *slow_streak = 0;
        } else {
            *slow_streak += 1;
            load(residual, policy, &advantage);
            solver.solve(chain, Side::Values, residual, solution, accuracy);
        }
        solution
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
        load(&mut self.residual, policy, &reward);
        self.solution.fill(0.0);
        // The other way takes several systems, so sweeps are given longer than for one.
        let patience = match self.chain.shape() {
            Shape::Narrow | Shape::Deterministic => 60,
            Shape::Wide => 600,
        };
        self.chain.criterion = Criterion::Average;
        let converged = sweep::sweep(
            &self.chain,
            &mut self.solution,
            &mut self.residual,
            &mut self.scratch,
            accuracy,
            patience,
            &mut self.terms,
        );
        self.chain.criterion = self.model.criterion;
        // Sweeps never write to a state without a pair, and the next policy may have more of those.
        self.scratch.fill(0.0);
        if !converged {
            return None;
        }
        let rounding = self
            .model
            .relative_slack(self.chain.most_terms(Side::Values));
        let (average, error) = sweep::long_run_average(&self.terms, rounding);
        for (entry, &pair) in self.solution.iter_mut().zip(policy) {
            *entry -= if pair == NONE { 0.0 } else { average };
        }
        Some(Relative {
            off_centre: error + f64::EPSILON * max_norm(&self.solution),
            values: &self.solution,
        })
    }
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
