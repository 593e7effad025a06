//! Checking a list of transitions and packing it into an [`Mdp`].

use super::{Mdp, Names, Objective};

/// How far a pair's probabilities may sum from 1. They are then divided by their sum.
pub(super) const SUM_TOLERANCE: f64 = 1e-5;

/// One row of a transition table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// The state in which the action is taken.
    pub state: usize,
    /// The action.
    pub action: usize,
    /// The next state, or `None` if the episode ends.
    pub next: Option<usize>,
    /// The probability of this outcome.
    pub probability: f64,
    /// The reward, or the cost.
    pub reward: f64,
}

/// Why a list of transitions is not an MDP.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MdpError {
    /// A pair's probabilities do not sum to 1.
    #[error("the probabilities of state {state}, action {action} sum to {sum}, not 1")]
    BadSum { state: String, action: String, sum: f64 },
    /// A policy is not a distribution over some state's actions.
    #[error(
        "the policy's probabilities in state {state} must be at least 0 and sum to 1; they sum to {sum}"
    )]
    BadPolicy { state: String, sum: f64 },
    /// A policy has the wrong length.
    #[error("the policy has {given} probabilities, but the model has {pairs} pairs")]
    PolicyLength { given: usize, pairs: usize },
}

impl Mdp {
    /// Builds a model from transitions in any order. States are numbered from 0.
    pub fn from_transitions(rows: impl IntoIterator<Item = Transition>) -> Result<Self, MdpError> {
        let mut rows: Vec<_> = rows.into_iter().filter(|row| row.probability > 0.0).collect();
        rows.sort_by_key(|row| (row.state, row.action));
        let states =
            rows.iter().map(|row| row.state.max(row.next.unwrap_or(0)) + 1).max().unwrap_or(0);
        let mut mdp = Self {
            first_pair: vec![0; states + 1],
            first_outcome: vec![0],
            action: vec![],
            next: vec![],
            probability: vec![],
            reward: vec![],
            state_names: Names::default(),
            action_names: Names::default(),
            objective: Objective::Rewards,
        };
        for pair in rows.chunk_by(|a, b| (a.state, a.action) == (b.state, b.action)) {
            let sum: f64 = pair.iter().map(|row| row.probability).sum();
            let Transition { state, action, .. } = pair[0];
            if (sum - 1.0).abs() > SUM_TOLERANCE {
                return Err(MdpError::BadSum {
                    state: state.to_string(),
                    action: action.to_string(),
                    sum,
                });
            }
            mdp.first_pair[state + 1] += 1;
            mdp.action.push(action as u32);
            for row in pair {
                mdp.next.push(row.next.unwrap_or(states) as u32);
                mdp.probability.push(row.probability / sum);
                mdp.reward.push(row.reward);
            }
            mdp.first_outcome.push(mdp.next.len() as u32);
        }
        for state in 0..states {
            mdp.first_pair[state + 1] += mdp.first_pair[state];
        }
        mdp.redirect_to_end();
        Ok(mdp)
    }

    /// Points every outcome that enters a state without actions at [`Mdp::end`].
    pub(super) fn redirect_to_end(&mut self) {
        let end = self.end() as u32;
        for next in &mut self.next {
            if *next != end
                && self.first_pair[*next as usize] == self.first_pair[*next as usize + 1]
            {
                *next = end;
            }
        }
    }
}
