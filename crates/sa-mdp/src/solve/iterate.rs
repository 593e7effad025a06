//! Policy iteration, with each policy evaluated only as closely as is useful.
//!
//! The error bound is proved afterwards, from the values alone. It trusts only that the end keeps the
//! value 0, and that [`PolicyIteration::run`] returns the residuals of the values that it leaves.

use std::cell::OnceCell;

use super::{
    SolveError,
    blocks::max_norm,
    decisions::{Decisions, NONE},
    graph::Predecessors,
    improve::{Residuals, improve},
    leap::Leaps,
    linear::Evaluator,
    polish,
    watch::Watch,
};
use crate::{Criterion, memory::zeros};

/// While the policy is changing, an evaluation leaves this share of the residual.
const FORCING: f64 = 0.03;

/// With more actions, a round costs more than its evaluation. The share is then multiplied by
/// [`FORCING`] again for every so many actions a state.
const ACTIONS_PER_FORCING: usize = 8;

/// After so many rounds in which neither the values rose nor the residual fell, rounding has won.
const IDLE_ROUNDS: u32 = 6;

/// How often evaluations may be made a thousand times closer: enough to reach rounding.
const TIGHTENINGS: u32 = 8;

/// Discounted this little, a model has a good policy that can still be evaluated.
const WARM_DISCOUNT: f64 = 1.0 - 1e-9;

/// The Bellman residual at which to stop.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// This share of the largest value.
    Relative(f64),
    Absolute(f64),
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
        let first = |state| model.pairs(state).next().map_or(NONE, |pair| pair as u32);
        let mut run = Self::from_policy(model, model.states().map(first).collect());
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

    /// Starts again, from the best policy at a discount just below 1. That rescues a run whose first
    /// policy took too long to end for its values to keep any digits.
    pub fn restart(&mut self, watch: &mut Watch) -> Result<(), SolveError> {
        let mut discounted = self.model.with_rewards(self.model.reward.clone());
        discounted.criterion = Criterion::Discounted(WARM_DISCOUNT);
        let mut warm = PolicyIteration::new(&discounted);
        warm.run(Target::Relative(0.0), watch)?;
        self.keep_ending(&mut warm.policy, &self.policy);
        self.policy = warm.policy;
        self.values.fill(0.0);
        Ok(())
    }

    /// Iterates until the residual meets the target, or rounding stops all progress.
    pub fn run(&mut self, target: Target, watch: &mut Watch) -> Result<Residuals, SolveError> {
        let mut evaluator = Evaluator::new(self.model);
        let (mut progress, mut fresh, mut tightenings) =
            (Progress::default(), true, 0..TIGHTENINGS);
        let mut accuracy = f64::INFINITY;
        let powers = self.model.pair_count() / (ACTIONS_PER_FORCING * self.model.end()).max(1);
        let forcing = (0..powers.min(8)).fold(FORCING, |share, _| share * FORCING);
        // At discount 1 the first policy is known to end, and a greedy one for other values is not.
        let mut may_switch = self.model.is_discounted();
        let (mut leaps, mut before) = (Leaps::new(), vec![]);
        loop {
            let scale = max_norm(&self.values);
            let goal = match target {
                Target::Relative(share) => share * scale,
                Target::Absolute(residual) => residual,
            };
            let goal = goal.max(2.0 * f64::EPSILON * scale);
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
            let stuck = progress.is_stuck(found.computed);
            if stuck && accuracy > goal && tightenings.next().is_some() {
                // Rough evaluations can hide slow progress.
                (accuracy, progress) = (accuracy / 1e3, Progress::default());
            } else if stuck || found.computed <= goal && may_switch {
                return Ok(found);
            }
            // Tightening the accuracy each round makes this exact policy iteration in the end.
            accuracy = (0.8 * accuracy)
                .min(forcing * found.computed)
                .max(goal / 4.0);
            let settled = may_switch && found.switches == 0 && scale > 0.0;
            let wanted = if settled { goal / 4.0 } else { accuracy };
            let advantage = |_, pair: usize| self.advantages[pair];
            let correction = evaluator.correction(&self.policy, advantage, wanted);
            // A sound round raises the values by at least the residual. Much less is only noise.
            progress.rise += self.correct(correction) - goal.max(found.computed / 8.0);
            if std::mem::take(&mut fresh) {
                // The values of the first policy are the baseline.
                progress = Progress::default();
            }

            if leaps.is_due(found.switches, evaluator.was_slow()) {
                progress.rise += self.leap(&mut leaps, &mut evaluator, &before, wanted);
            } else if polish::is_worthwhile(self.model, found.switches) {
                let front = self.switched_since(&before);
                let (values, policy) = (&mut self.values, &mut self.policy);
                progress.rise +=
                    polish::polish(self.model, &front, wanted.max(goal), values, policy);
            }
            may_switch = true;
        }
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
        let (mut winners, mut rise) = (vec![], 0.0);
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
            self.keep_ending(&mut policy, &self.policy);
            self.policy = policy;
        }
        leaps.learn(&trial, &winners, front.len());
        rise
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

    fn has_choices(&self) -> bool {
        self.model
            .states()
            .any(|state| self.model.pairs(state).len() > 1)
    }

    fn predecessors(&self) -> &Predecessors {
        self.predecessors
            .get_or_init(|| Predecessors::new(self.model))
    }
}

/// Adds `step` to `value`, and returns as much of it as survived rounding.
fn raise(value: &mut f64, step: f64) -> f64 {
    let old = std::mem::replace(value, *value + step);
    *value - old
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
        let fell = self
            .least_residual
            .is_none_or(|least| residual < 0.75 * least);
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
