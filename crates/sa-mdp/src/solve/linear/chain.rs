//! The two linear systems of a Markov chain, solved only as closely as is asked.

use super::{Matrix, Shape, Side, Solver, matrix::Change, sweep::Term};
use crate::{Criterion, memory::zeros};

/// Solves `(I − γP)x = b` and its transpose, keeping its factors from one call to the next.
///
/// Its answers come with no bound on their error: a caller that needs one checks the residual. To improve a
/// guess, solve for its residual and add the answer.
///
/// ```
/// // Each of two states leads to the other.
/// let mut chain = sa_mdp::solve::Chain::new(2, 0.5, |state, moves| moves.push((1 - state as u32, 1.0)));
/// let values = chain.values(&[3.0, 0.0], 0.0);
/// assert!((values[0] - 4.0).abs() < 1e-14 && (values[1] - 2.0).abs() < 1e-14);
/// ```
pub struct Chain {
    pub(super) matrix: Matrix,
    pub(super) solver: Solver,
    /// How many solves in a row were too slow for sweeps.
    pub(super) slow_streak: u32,
    pub(super) residual: Vec<f64>,
    pub(super) scratch: Vec<f64>,
    pub(super) solution: Vec<f64>,
    /// The extent of each term of the last sweeps.
    pub(super) terms: Vec<Term>,
}

impl Chain {
    /// A chain is solved with at most this discount, so that one that cannot end has finite answers.
    pub const LARGEST_DISCOUNT: f64 = 1.0 - 1e-12;

    /// `moves(state, list)` adds to the list the next states, with probabilities that sum to 1. A next state of
    /// `states` or more is the end, and a state that adds nothing ends at once.
    pub fn new(
        states: usize,
        discount: f64,
        moves: impl Fn(usize, &mut Vec<(u32, f64)>) + Sync,
    ) -> Self {
        let criterion = Criterion::Discounted(discount.min(Self::LARGEST_DISCOUNT));
        Self::of(Matrix::from_moves(states, criterion, moves))
    }

    pub(super) fn of(matrix: Matrix) -> Self {
        let vector = || zeros(matrix.states + 1);
        Self {
            solver: Solver::default(),
            slow_streak: 0,
            residual: vector(),
            scratch: vector(),
            solution: vector(),
            terms: Vec::new(),
            matrix,
        }
    }

    /// Takes another matrix, and keeps what it has learnt of the methods that suit.
    pub(super) fn replace(&mut self, matrix: Matrix) {
        let old = std::mem::replace(self, Self::of(matrix));
        (self.solver, self.slow_streak) = (old.solver, old.slow_streak);
        self.solver.forget(Change::Successors);
    }

    /// The expected discounted total of `rewards` from each state, and then 0 for the end.
    ///
    /// It aims for a residual of `accuracy`. At 0, that is all that the arithmetic can give. Missing entries
    /// count as 0.
    pub fn values(&mut self, rewards: &[f64], accuracy: f64) -> Vec<f64> {
        self.solve_values(|vector| load(vector, rewards), accuracy);
        self.solution.clone()
    }

    /// The expected discounted visits to each state from the weights `start`, and then 0 for the end. The rest
    /// is as for [`values`](Self::values).
    pub fn visits(&mut self, start: &[f64], accuracy: f64) -> Vec<f64> {
        self.solve_visits(start, accuracy).0
    }

    /// The same, with the residual if the solver stalled.
    pub(super) fn solve_visits(&mut self, start: &[f64], accuracy: f64) -> (Vec<f64>, Option<f64>) {
        load(&mut self.residual, start);
        let mut visits = zeros(self.residual.len());
        let stalled_at = self.solver.solve(
            &self.matrix,
            Side::Visits,
            &self.residual,
            &mut visits,
            accuracy,
        );
        (visits, stalled_at)
    }

    /// Sets the solution to the values of the rewards that `load` writes.
    pub(super) fn solve_values(&mut self, load: impl Fn(&mut [f64]), accuracy: f64) {
        load(&mut self.residual);
        // About what the solver would cost, in sweeps.
        let patience = match self.matrix.shape() {
            Shape::Narrow => 20,
            Shape::Deterministic => 240,
            Shape::Wide => 120,
        };
        // The longer that sweeps have been too slow, the less often they are tried.
        let may_sweep = !self.solver.is_ready() && (self.slow_streak + 1).is_power_of_two();
        if !may_sweep {
            self.solution.fill(0.0);
        } else if self.sweep(accuracy, patience) {
            self.slow_streak = 0;
            return;
        }
        self.slow_streak += 1;
        load(&mut self.residual);
        let (rewards, values) = (&self.residual, &mut self.solution);
        self.solver
            .solve(&self.matrix, Side::Values, rewards, values, accuracy);
    }
}

/// Copies an entry for each state, and leaves 0 for the end.
fn load(vector: &mut [f64], given: &[f64]) {
    let length = given.len().min(vector.len() - 1);
    vector[..length].copy_from_slice(&given[..length]);
    vector[length..].fill(0.0);
}
