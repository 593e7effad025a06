//! The linear systems `(I − γP)x = b` of a fixed policy.
//!
//! Plain sweeps serve chains that mix or end quickly, and BiCGSTAB those with a few slow modes. The
//! rest are factored, exactly if that takes little memory, and otherwise as a preconditioner.

mod chain;
mod factor;
mod krylov;
mod lumps;
mod matrix;
mod order;
mod solver;
mod sweep;

pub use chain::Chain;
use matrix::Matrix;

use super::{
    blocks::{add, max_norm},
    decisions::{Decisions, NONE},
};
use crate::{Criterion, graph::reachable};
use lumps::Lumps;
use matrix::{Shape, Side};
use solver::Solver;
use sweep::Term;

/// Evaluates one policy after another, reusing what it can.
pub(super) struct Evaluator<'a> {
    model: &'a Decisions<'a>,
    /// The chain of the last policy, or that of its lumps.
    chain: Chain,
    /// There are none unless the model has afterstates.
    lumps: Option<Lumps<'a>>,
    /// With lumps: the rewards by state, and then the solution.
    lifted: Vec<f64>,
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
        Self {
            model,
            chain,
            lumps: None,
            lifted: Vec::new(),
        }
    }

    /// A copy for a `criterion` of its own. It begins with factors, as small shares of visits keep their digits only if
    /// they come from exact ones.
    pub fn factoring(&self, criterion: Criterion) -> Self {
        let mut chain = Chain::of(Matrix {
            criterion,
            ..self.chain.matrix.clone()
        });
        chain.solver = Solver::factoring();
        Self {
            model: self.model,
            chain,
            lumps: self.lumps.clone(),
            lifted: Vec::new(),
        }
    }

    /// Whether the last evaluation needed more than sweeps.
    pub fn was_slow(&self) -> bool {
        self.chain.slow_streak > 0
    }

    /// Whether the last evaluation was by exact elimination.
    pub fn has_exact_factors(&self) -> bool {
        self.chain.solver.is_ready()
    }

    /// The chain that is solved for a policy: its own, or that of its lumps.
    pub fn follow(&mut self, policy: &[u32]) -> &Matrix {
        if let Some(afterstates) = self.model.afterstates {
            if self.lumps.as_ref().is_none_or(|old| old.policy != policy) {
                let lumps = self
                    .lumps
                    .insert(Lumps::new(self.model, afterstates, policy));
                self.chain.replace(lumps.chain(self.chain.matrix.criterion));
            }
        } else {
            let Chain { matrix, solver, .. } = &mut self.chain;
            solver.forget(matrix.follow(self.model, policy));
        }
        &self.chain.matrix
    }

    /// Where some weight on the states is after so many steps of `policy`, at least one, without the discount.
    pub fn carry(&mut self, policy: &[u32], weights: Vec<f64>, steps: usize) -> Vec<f64> {
        self.follow(policy);
        let step = |weights: Vec<f64>, _| self.chain.matrix.carry(&weights);
        match &self.lumps {
            Some(lumps) => lumps.scatter(&(1..steps).fold(lumps.gather(&weights), step)),
            None => (0..steps).fold(weights, step),
        }
    }

    /// By state, and for the end: whether `policy` leads there from `start`.
    pub fn reached(&mut self, policy: &[u32], start: usize) -> Vec<bool> {
        self.follow(policy);
        let Some(lumps) = &self.lumps else {
            let successors = |state| self.chain.matrix.row(state).0.iter().map(|&it| it as usize);
            return reachable(policy.len() + 1, [start], successors);
        };
        lumps.reached(start)
    }

    /// The visits to each state from `start` under a policy, and the residual if the solver stalled.
    pub fn visits(
        &mut self,
        policy: &[u32],
        start: &[f64],
        accuracy: f64,
    ) -> (Vec<f64>, Option<f64>) {
        let discount = self.follow(policy).criterion.discount();
        let Some(lumps) = &self.lumps else {
            return self.chain.solve_visits(start, accuracy);
        };
        let (by_lump, stalled_at) = self.chain.solve_visits(&lumps.gather(start), accuracy);
        let mut visits = start.to_vec();
        add(
            &mut visits[..policy.len()],
            discount,
            &lumps.scatter(&by_lump),
        );
        (visits, stalled_at)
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
        let Some(lumps) = &self.lumps else {
            let rewards = |vector: &mut [f64]| load(vector, policy, &advantage);
            self.chain.solve_values(rewards, accuracy);
            return &self.chain.solution;
        };
        self.lifted.resize(policy.len() + 1, 0.0);
        load(&mut self.lifted, policy, &advantage);
        let by_lump = self.chain.values(&lumps.means(&self.lifted), accuracy);
        lumps.lift(
            &by_lump,
            self.chain.matrix.criterion.discount(),
            &mut self.lifted,
        );
        &self.lifted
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
        if let Some(lumps) = &self.lumps {
            self.lifted.resize(policy.len() + 1, 0.0);
            load(&mut self.lifted, policy, &reward);
            chain.residual = lumps.means(&self.lifted);
        } else {
            load(&mut chain.residual, policy, &reward);
        }
        // The other way takes several systems, so sweeps are given longer than for one.
        let patience = match chain.matrix.shape() {
            Shape::Narrow | Shape::Deterministic => 60,
            Shape::Wide => 600,
        };
        let criterion = std::mem::replace(&mut chain.matrix.criterion, Criterion::Average);
        let converged = chain.sweep(accuracy, patience);
        chain.matrix.criterion = criterion;
        // Sweeps never write to a state without a pair, and the next policy may have more of those.
        chain.scratch.fill(0.0);
        if !converged {
            return None;
        }
        let (solution, most_terms) = match &self.lumps {
            Some(lumps) => {
                // The rewards by state are the first term of the series, and the lumps have summed the rest.
                chain.terms.insert(0, Term::whole(&self.lifted));
                lumps.lift(&chain.solution, 1.0, &mut self.lifted);
                (&mut self.lifted, lumps.most_terms())
            }
            None => (&mut chain.solution, chain.matrix.most_terms(Side::Values)),
        };
        let rounding = self.model.relative_slack(most_terms);
        let (average, error) = sweep::long_run_average(&chain.terms, rounding);
        for (entry, &pair) in solution.iter_mut().zip(policy) {
            *entry -= if pair == NONE { 0.0 } else { average };
        }
        Some(Relative {
            off_centre: error + f64::EPSILON * max_norm(solution),
            values: solution,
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
