//! Expected SARSA for a fixed policy.

use super::{QLearning, Term};
use crate::{Mdp, OperatorError};

impl QLearning {
    /// Expected SARSA for a fixed policy, whose state value is the policy's mean of the Q-values. It converges
    /// to that policy's Q-values. `policy` gives each pair's probability within its state.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and if `policy` is not one.
    pub fn expected_sarsa(mdp: Mdp, discount: f64, policy: &[f64]) -> Result<Self, OperatorError> {
        mdp.under_policy(policy)?;
        let first_pairs = mdp.first_pairs().to_vec();
        Self::with_convex_value(mdp, discount, |state, q| {
            let shares = &policy[first_pairs[state] as usize..][..q.len()];
            let total: f64 = shares.iter().sum();
            let taken = q.iter().zip(shares).filter(|(_, share)| **share > 0.0);
            taken.map(|(q, share)| q * (share / total)).sum::<Term>()
        })
    }
}
