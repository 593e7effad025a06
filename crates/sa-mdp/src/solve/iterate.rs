//! Policy iteration, with each policy evaluated only as closely as is useful.
//!
//! The error bound is proved afterwards, from the values alone. It trusts only that the end keeps the
//! value 0, and that [`PolicyIteration::run`] returns the residuals of the values that it leaves.

use std::cell::OnceCell;

use super::{
    SolveError,
    blocks::max_norm,
    decisions::Decisions,
    improve::{Residuals, improve},
    leap::Leaps,
    linear::Evaluator,
    pace::Pace,
    polish,
    watch::Watch,
};
use crate::graph::Predecessors;
use crate::memory::zeros;

/// Discounted this little, a model has a good policy that can still be evaluated.
const WARM_DISCOUNT: f64 = 1.0 - 1e-9;

/// The Bellman residual at which to stop.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// This share of the largest value.
    Relative(f64),
    Absolute(f64),
}

impl Target {
    /// The residual to stop at, when the largest value is `scale`. Rounding allows no less.
    fn residual(self, scale: f64) -> f64 {
        let wanted = match self {
            Self::Relative(share) => share * scale,
            Self::Absolute(residual) => residual,
        };
        wanted.max(2.0 * f64::EPSILON * scale)
    }
}

/// A run of policy iteration. At discount 1, its policy always ends.
pub(super) struct PolicyIteration<'a> {
    pub model: &'a Decisions<'a>,
    pub values: Vec<f64>,
    pub policy: Vec<u32>,
    /// By pair, at `values`.
    pub advantages: Vec<f64>,
    predecessors: OnceCell<Predecessors>,
}

impl<'a> PolicyIteration<'a> {
    /// Starts from the best immediate rewards, or at discount 1 from a policy that heads for the
    /// end, which every state must be able to reach.
    pub fn new(model: &'a Decisions) -> Self {
        let mut run = Self::from_policy(model, model.first_pairs());
        if !model.is_discounted() && run.has_choices() {
            let distances = run.predecessors().distances([model.end()], |_, _| true);
            distances.steer(model, |_| true, &mut run.policy);
        }
        run
    }

    pub fn from_policy(model: &'a Decisions, policy: Vec<u32>) -> Self {
        Self {
            model,
            values: zeros(model.end() + 1),
            policy,
            advantages: zeros(model.pair_count()),
            predecessors: OnceCell::new(),
        }
    }

    /// A copy of the run as it stands.
    pub fn snapshot(&self) -> Self {
        Self {
            model: self.model,
            values: self.values.clone(),
            policy: self.policy.clone(),
            advantages: self.advantages.clone(),
            predecessors: OnceCell::new(),
        }
    }

    /// Starts again, from the best policy at a discount just below 1. That rescues a run whose first
    /// policy took too long to end for its values to keep any digits.
    pub fn restart(&mut self, watch: &mut Watch) -> Result<(), SolveError> {
        let discounted = self.model.discounted_by(WARM_DISCOUNT);
        let mut warm = PolicyIteration::new(&discounted);
        warm.run(Target::Relative(0.0), watch)?;
        self.adopt(warm.policy);
        self.values.fill(0.0);
        Ok(())
    }

    /// Iterates until the residual meets the target, or rounding stops all progress.
    pub fn run(&mut self, target: Target, watch: &mut Watch) -> Result<Residuals, SolveError> {
        let mut evaluator = Evaluator::new(self.model);
        let mut pace = Pace::new(self.model);
        let mut leaps = Leaps::new();
        let mut before = Vec::new();
        // At discount 1 the first policy is known to end, and a greedy one for other values is not.
        let mut may_switch = self.model.is_discounted();
        loop {
            let scale = max_norm(&self.values);
            let goal = target.residual(scale);
            before.clone_from(&self.policy);
            let found = self.improve(if may_switch {
                goal / 2.0
            } else {
                f64::INFINITY
            });
            if !(scale + found.computed + found.slack).is_finite() {
                return Err(SolveError::Overflow);
            }
            watch.round(found.switches)?;

            let goal = goal.max(found.policy_slack / 4.0);
            if pace.should_stop(found.computed, goal, may_switch) {
                return Ok(found);
            }
            let rough = pace.next_accuracy(found.computed, goal);
            let is_last_policy = may_switch && found.switches == 0 && scale > 0.0;
            let accuracy = if is_last_policy { goal / 4.0 } else { rough };
            let rise = self.evaluate(&mut evaluator, accuracy);
            pace.evaluated(rise, found.computed, goal);

            if leaps.is_due(found.switches, evaluator.was_slow()) {
                pace.rose(self.leap(&mut leaps, &mut evaluator, &before, accuracy));
            } else if polish::is_worthwhile(self.model, found.switches) {
                pace.rose(self.polish(&before, accuracy.max(goal)));
            }
            may_switch = true;
        }
    }

    /// Moves the values to those of the policy, and returns by how much their sum rose.
    fn evaluate(&mut self, evaluator: &mut Evaluator, accuracy: f64) -> f64 {
        let advantage = |_, pair: usize| self.advantages[pair];
        let correction = evaluator.correction(&self.policy, advantage, accuracy);
        self.correct(correction)
    }

    /// Runs value iteration around the switches made since `before`, and returns by how much the
    /// sum of the values rose.
    fn polish(&mut self, before: &[u32], threshold: f64) -> f64 {
        let front = self.switched_since(before);
        polish::polish(
            self.model,
            &front,
            threshold,
            &mut self.values,
            &mut self.policy,
        )
    }

    /// Makes the policy greedy where that gains over `threshold`, and refreshes the advantages.
    pub fn improve(&mut self, threshold: f64) -> Residuals {
        let before = (!self.model.is_discounted()).then(|| self.policy.clone());
        let found = improve(
            self.model,
            &self.values,
            threshold,
            &mut self.policy,
            &mut self.advantages,
        );
        if let Some(before) = before.filter(|_| found.switches > 0) {
            let mut policy = std::mem::take(&mut self.policy);
            self.keep_ending(&mut policy, &before);
            self.policy = policy;
        }
        found
    }

    /// Adds to the values, and returns by how much their sum rose.
    pub fn correct(&mut self, correction: &[f64]) -> f64 {
        self.values[..self.model.end()]
            .iter_mut()
            .zip(correction)
            .map(|(value, &step)| raise(value, step))
            .sum()
    }

    /// Tries a policy that extends the switches made since `before`, keeps it in the states where it
    /// is worth more, and returns by how much the sum of the values rose.
    fn leap(
        &mut self,
        leaps: &mut Leaps,
        evaluator: &mut Evaluator,
        before: &[u32],
        accuracy: f64,
    ) -> f64 {
        let (model, values) = (self.model, &self.values);
        let front = self.switched_since(before);
        let mut trial = leaps.propose(model, self.predecessors(), values, &self.policy, &front);
        self.keep_ending(&mut trial.policy, &self.policy);
        let mut winners = Vec::new();
        let mut rise = 0.0;
        if trial.policy != self.policy {
            let advantage = |state: usize, pair| model.advantage(pair, values[state], values).value;
            let gains = evaluator.correction(&trial.policy, advantage, accuracy);
            let noise = 4.0 * f64::EPSILON * max_norm(values);
            let mut policy = self.policy.clone();
            for state in model
                .states()
                .filter(|&s| gains[s] > noise && gains[s].is_finite())
            {
                rise += raise(&mut self.values[state], gains[state]);
                if policy[state] != trial.policy[state] {
                    policy[state] = trial.policy[state];
                    winners.push(state);
                }
            }
            self.adopt(policy);
        }
        leaps.learn(&trial, &winners, front.len());
        rise
    }

    /// Takes `policy`, but for the states in which it would not end.
    pub fn adopt(&mut self, mut policy: Vec<u32>) {
        self.keep_ending(&mut policy, &self.policy);
        self.policy = policy;
    }

    /// At discount 1, where `policy` cannot reach the end, goes back to `ending`, which can from everywhere.
    fn keep_ending(&self, policy: &mut [u32], ending: &[u32]) {
        if self.model.is_discounted() {
            return;
        }
        let chosen = |state: usize, pair: usize| policy[state] == pair as u32;
        let distances = self.predecessors().distances([self.model.end()], chosen);
        for state in self
            .model
            .states()
            .filter(|&state| !distances.reaches(state))
        {
            policy[state] = ending[state];
        }
    }

    fn switched_since(&self, before: &[u32]) -> Vec<usize> {
        self.model
            .states()
            .filter(|&state| self.policy[state] != before[state])
            .collect()
    }

    pub fn has_choices(&self) -> bool {
        self.model
            .states()
            .any(|state| self.model.pairs(state).len() > 1)
    }

    fn predecessors(&self) -> &Predecessors {
        self.predecessors.get_or_init(|| self.model.predecessors())
    }
}

/// Adds `step` to `value`, and returns as much of it as survived rounding.
fn raise(value: &mut f64, step: f64) -> f64 {
    let old = std::mem::replace(value, *value + step);
    *value - old
}
