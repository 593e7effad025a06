//! Expected SARSA along a trajectory.

use sa_core::{Generator, Iterate, SamplingError, UpdateRule};

use super::{
    Exploration,
    on_policy::{OnPolicy, Position},
};
use crate::{Mdp, OperatorError};

/// Expected SARSA along one trajectory: `Q(s, a)` moves towards `r + γV(s')`, where `V` is the mean of `Q` over
/// the ε-greedy actions. The next action is chosen after the update.
///
/// It converges to the same point as [`Sarsa`](crate::Sarsa). For a fixed policy on every pair at once, which
/// the theorems cover, see [`QLearning::expected_sarsa`](crate::QLearning::expected_sarsa).
#[derive(Clone, Debug)]
pub struct ExpectedSarsa(OnPolicy);

impl ExpectedSarsa {
    /// At discount 1 the pairs are those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// As for [`Sarsa::new`](crate::Sarsa::new).
    pub fn new(mdp: Mdp, discount: f64, exploration: &Exploration) -> Result<Self, OperatorError> {
        OnPolicy::new(mdp, discount, exploration).map(Self)
    }

    #[inline(always)]
    fn value(&self, state: usize, q: &[f64]) -> f64 {
        let OnPolicy { model, actor, .. } = &self.0;
        let pairs = model.mdp().pairs(state);
        let (q, shares) = (&q[pairs.clone()], &actor.behaviour[pairs]);
        // A constant length unrolls the loops.
        let (best, mean) = match q.len() {
            4 => (model.best(&q[..4]), mean(&q[..4], &shares[..4])),
            2 => (model.best(&q[..2]), mean(&q[..2], &shares[..2])),
            _ => (model.best(q), mean(q, shares)),
        };
        (1.0 - actor.epsilon) * best + actor.epsilon * mean
    }
}

#[inline(always)]
fn mean(q: &[f64], shares: &[f64]) -> f64 {
    q.iter().zip(shares).map(|(q, share)| q * share).sum()
}

impl UpdateRule for ExpectedSarsa {
    type State = Position;

    fn name(&self) -> &str {
        "Expected SARSA along a trajectory"
    }

    fn fixed_point(&self) -> &[f64] {
        &self.0.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.0.target.error
    }

    fn sampling_error(&self) -> SamplingError {
        self.0.actor.sampling_error(&self.0.model)
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn start(&self, q: &[f64], rng: &mut Generator) -> Position {
        self.0.start(q, rng)
    }

    #[inline(always)]
    fn step(&self, at: &mut Position, q: &mut Iterate, _: u64, stepsize: f64, rng: &mut Generator) {
        let Self(run) = self;
        let (next, reward) = run.model.draw(at.pair, rng);
        if next == run.model.mdp().end() {
            run.update(at, q, stepsize, reward);
            at.pair = run.first_pair(q, rng);
        } else {
            let sample = reward + run.discount * self.value(next, q);
            run.update(at, q, stepsize, sample);
            at.pair = run.actor.choose(&run.model, next, q, rng);
        }
    }
}
