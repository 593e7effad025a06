//! Policy iteration, with each policy evaluated only as closely as is useful.
//!
//! Nothing here is trusted: the error bound is proved afterwards, from the values alone.

use std::cell::OnceCell;

use super::{
    SolveError,
    blocks::max_norm,
    graph::Predecessors,
    improve::{Residuals, improve},
    linear::Evaluator,
    model::{Model, NONE},
};

/// While the policy is changing, an evaluation leaves this share of the residual.
const FORCING: f64 = 0.03;

/// After so many rounds in which neither the values rose nor the residual fell, rounding has won.
const IDLE_ROUNDS: u32 = 6;

/// The Bellman residual at which to stop.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// This share of the largest value.
    Relative(f64),
    Absolute(f64),
}

/// A run of policy iteration. At discount 1, its policy always ends.
pub(super) struct Iteration<'a> {
    pub model: &'a Model<'a>,
    pub values: Vec<f64>,
    pub policy: Vec<u32>,
    /// By pair, at `values`.
    pub advantages: Vec<f64>,
    predecessors: OnceCell<Predecessors>,
}

impl<'a> Iteration<'a> {
    /// Starts from the best immediate rewards, or at discount 1 from a policy that heads for the
    /// end, which every state must be able to reach.
    pub fn new(model: &'a Model) -> Self {
        let first = |state| model.pairs(state).next().map_or(NONE, |pair| pair as u32);
        let mut run = Self::from_policy(model, model.states().map(first).collect());
        if model.discount == 1.0 && run.has_choices() {
            let distances = run.predecessors().distances([model.end()], |_, _| true);
            distances.steer(model, |_| true, &mut run.policy);
        }
        run
    }

    pub fn from_policy(model: &'a Model, policy: Vec<u32>) -> Self {
        Self {
            model,
            values: vec![0.0; model.end() + 1],
            policy,
            advantages: vec![0.0; model.pair_count()],
            predecessors: OnceCell::new(),
        }
    }

    /// Iterates until the residual meets the target, or rounding stops all progress.
    pub fn run(&mut self, target: Target) -> Result<Residuals, SolveError> {
        let mut evaluator = Evaluator::new(self.model);
        let mut progress = Progress::default();
        let mut accuracy = f64::INFINITY;
        // At discount 1 the first policy is known to end, and a greedy one for other values is not.
        let mut may_switch = self.model.discount < 1.0;
        loop {
            let scale = max_norm(&self.values);
            let goal = match target {
                Target::Relative(share) => share * scale,
                Target::Absolute(residual) => residual,
            };
            let goal = goal.max(2.0 * f64::EPSILON * scale);
            let found = self.improve(if may_switch { goal / 2.0 } else { f64::INFINITY });
            if !(scale + found.computed + found.slack).is_finite() {
                return Err(SolveError::Overflow);
            }
            let goal = goal.max(found.policy_slack / 4.0);
            if found.computed <= goal && may_switch || progress.is_stuck(found.computed) {
                return Ok(found);
            }
            // Halving the accuracy each round makes this exact policy iteration in the end.
            accuracy = (accuracy / 2.0).min(FORCING * found.computed).max(goal / 4.0);
            let settled = may_switch && found.switches == 0 && scale > 0.0;
            let wanted = if settled { goal / 4.0 } else { accuracy };
            let correction = evaluator.correction(&self.policy, &self.advantages, wanted);
            progress.rise += self.correct(correction) - goal;
            may_switch = true;
        }
    }

    /// Makes the policy greedy where that gains over `threshold`, and refreshes the advantages.
    pub fn improve(&mut self, threshold: f64) -> Residuals {
        let before = (self.model.discount == 1.0).then(|| self.policy.clone());
        let found =
            improve(self.model, &self.values, threshold, &mut self.policy, &mut self.advantages);
        if let Some(before) = before.filter(|_| found.switches > 0) {
            let mut policy = std::mem::take(&mut self.policy);
            self.keep_ending(&mut policy, &before);
            self.policy = policy;
        }
        found
    }

    /// Adds to the values, and returns by how much their sum rose.
    pub fn correct(&mut self, correction: &[f64]) -> f64 {
        let mut rise = 0.0;
        for (value, correction) in self.values.iter_mut().zip(correction) {
            let old = *value;
            *value += correction;
            rise += *value - old;
        }
        rise
    }

    /// Where `policy` cannot reach the end, goes back to `ending`, which can from everywhere.
    fn keep_ending(&self, policy: &mut [u32], ending: &[u32]) {
        let chosen = |state: usize, pair: usize| policy[state] == pair as u32;
        let distances = self.predecessors().distances([self.model.end()], chosen);
        for state in self.model.states().filter(|&state| !distances.reaches(state)) {
            policy[state] = ending[state];
        }
    }

    fn has_choices(&self) -> bool {
        self.model.states().any(|state| self.model.pairs(state).len() > 1)
    }

    fn predecessors(&self) -> &Predecessors {
        self.predecessors.get_or_init(|| Predecessors::new(self.model))
    }
}

/// Tells slow progress, which must go on, from going round in circles.
#[derive(Default)]
struct Progress {
    /// The rise in the sum of the values since the last round that made progress.
    rise: f64,
    least_residual: Option<f64>,
    idle_rounds: u32,
}

impl Progress {
    fn is_stuck(&mut self, residual: f64) -> bool {
        let fell = self.least_residual.is_none_or(|least| residual < 0.75 * least);
        if fell {
            self.least_residual = Some(residual);
        }
        if fell || self.rise > 0.0 {
            (self.rise, self.idle_rounds) = (0.0, 0);
        } else {
            self.idle_rounds += 1;
        }
        self.idle_rounds >= IDLE_ROUNDS
    }
}
