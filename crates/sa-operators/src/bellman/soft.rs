//! Soft Q-learning.

use sa_core::Requirement::Positive;

use super::{QLearning, Term};
use crate::{Mdp, OperatorError};

impl QLearning {
    /// Soft Q-learning, whose state value is `T ln Σ exp(Q/T)` for the `temperature` `T`. With costs it is the
    /// soft minimum. It converges to the best Q-values when each later step also earns `T` times the entropy of
    /// the policy, which a step in an absorbing state does too.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and unless the temperature is positive.
    pub fn soft(mdp: Mdp, discount: f64, temperature: f64) -> Result<Self, OperatorError> {
        Positive.check("the temperature", temperature)?;
        Self::with_convex_value(mdp, discount, |_, q| {
            let best = Term::max_of(q);
            let weights = q.iter().map(|q| ((q - best) / temperature).exp());
            best + temperature * weights.sum::<Term>().ln()
        })
    }
}
