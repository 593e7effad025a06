//! What the greedy policy of a Q-table loses from the start, on the model.

use sa_core::{Operator, norms::largest};
use sa_mdp::{Mdp, solve::termination_weights};

use crate::AnswerError;

/// A model with choices, and where its episodes start.
pub(crate) struct Episodes {
    pub mdp: Mdp,
    pub discount: f64,
    /// A probability for each state.
    pub start: Vec<f64>,
}

pub(crate) struct GreedyLoss<'a> {
    episodes: &'a Episodes,
    /// By pair: how much less it is worth than its state's best, by the computed `x*`.
    gaps: Vec<f64>,
    /// At least the expected discounted steps of any policy.
    horizon: f64,
    /// What the error of the computed `x*` can add to a loss.
    doubt: f64,
}

impl<'a> GreedyLoss<'a> {
    /// A loss is found to within this share, and rounded up.
    const TOLERANCE: f64 = 0.01;

    /// The passes over the model that a loss may take, per step of the horizon.
    const PASSES: f64 = 10.0;

    pub fn new(episodes: &'a Episodes, operator: &dyn Operator) -> Result<Self, AnswerError> {
        let (best, error_of_best) = (operator.fixed_point(), operator.fixed_point_error());
        let Episodes { mdp, discount, .. } = episodes;
        let sign = mdp.objective().sign();
        let of_state = |state| {
            let worths = mdp.pairs(state).map(move |pair| sign * best[pair]);
            let most = worths.clone().fold(f64::NEG_INFINITY, f64::max);
            worths.map(move |worth| most - worth)
        };
        let horizon = match discount {
            1.0 => largest(termination_weights(mdp)?) * (1.0 + 1e-6),
            _ => (1.0 - discount).recip(),
        };
        Ok(Self {
            gaps: (0..mdp.state_count()).flat_map(of_state).collect(),
            doubt: 2.0 * error_of_best * horizon,
            horizon,
            episodes,
        })
    }

    /// The most that the greedy policy loses, per unit of the largest error of a Q-value: each of its steps
    /// gives up at most twice that error.
    pub fn per_error(&self) -> f64 {
        2.0 * self.horizon
    }

    /// About the work that the losses add to one run, in samples.
    pub fn work(&self) -> f64 {
        self.horizon.min(1e4) * 8.0 * self.episodes.mdp.outcome_count() as f64
    }

    /// At least what the greedy policy of `q` loses, however it breaks ties. That is the discounted sum of
    /// the gaps on its way, which passes approach from below. One that changes the states' sums by `e` in
    /// all leaves each within `e` times the horizon.
    pub fn of(&self, q: &[f64]) -> f64 {
        let Episodes {
            mdp,
            discount,
            start,
        } = self.episodes;
        let sign = mdp.objective().sign();
        let greedy = |state| {
            let worths = mdp.pairs(state).map(|pair| sign * q[pair]);
            let most = worths.fold(f64::NEG_INFINITY, f64::max);
            let pairs = mdp.pairs(state).filter(move |&pair| sign * q[pair] >= most);
            pairs.map(move |pair| (state, pair))
        };
        let taken: Vec<_> = (0..mdp.state_count()).flat_map(greedy).collect();
        let mut losses = vec![0.0; mdp.end() + 1];
        let mut passes = 0.0;
        loop {
            let mut change = 0f64;
            for &(state, pair) in &taken {
                let later = mdp
                    .outcomes(pair)
                    .map(|it| it.probability * losses[it.next]);
                let loss = self.gaps[pair] + discount * later.sum::<f64>();
                if loss > losses[state] {
                    change += loss - losses[state];
                    losses[state] = loss;
                }
            }
            passes += 1.0;
            let loss: f64 = start.iter().zip(&losses).map(|(a, b)| a * b).sum();
            let rest = change * self.horizon;
            if rest <= Self::TOLERANCE * loss || passes > Self::PASSES * self.horizon.min(1e4) {
                return loss + rest + self.doubt;
            }
        }
    }
}
