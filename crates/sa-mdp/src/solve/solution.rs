//! What the solver returns.

use std::borrow::Cow;

use crate::Mdp;

/// The optimal values of a model, in the sign of its own rewards or costs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// `V*`, by state: the best of the state's Q-values, or 0 at the end. At discount 1 it may be
    /// infinite.
    pub values: Vec<f64>,
    /// `Q*`, by pair.
    pub q_values: Vec<f64>,
    /// The pair chosen in each state, or `None` at the end. [`actions`](Self::actions) gives the
    /// same as actions.
    ///
    /// Following it earns each of the [`values`](Self::values), to within twice that value's
    /// [error](Self::value_error). At discount 1 that is not true of every policy that is greedy
    /// for the Q-values.
    pub policy: Vec<Option<usize>>,
    /// No finite value or Q-value is further than this from the truth, rounding included.
    ///
    /// The largest numbers set it, so [`value_error`](Self::value_error) can be far smaller. It is
    /// above the tolerance, and in the extreme infinite, where double precision can prove no better.
    pub error_bound: f64,
    pub(super) own_errors: Option<OwnErrors>,
}

/// A bound for each number, where one for all would say too little of the small ones.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct OwnErrors {
    pub by_state: Vec<f64>,
    pub by_pair: Vec<f64>,
}

impl Solution {
    /// A solution that was found in some other way, with one bound for all its numbers.
    pub fn new(
        values: Vec<f64>,
        q_values: Vec<f64>,
        policy: Vec<Option<usize>>,
        error_bound: f64,
    ) -> Self {
        Self {
            values,
            q_values,
            policy,
            error_bound,
            own_errors: None,
        }
    }

    /// A state's value, if finite, is no further than this from the truth. It is at most
    /// [`error_bound`](Self::error_bound), and follows the scale of what the state's best actions
    /// reach.
    pub fn value_error(&self, state: usize) -> f64 {
        let own = self.own_errors.as_ref();
        own.and_then(|errors| errors.by_state.get(state).copied())
            .unwrap_or(self.error_bound)
    }

    /// A pair's Q-value, if finite, is no further than this from the truth.
    pub fn q_error(&self, pair: usize) -> f64 {
        let own = self.own_errors.as_ref();
        own.and_then(|errors| errors.by_pair.get(pair).copied())
            .unwrap_or(self.error_bound)
    }

    /// The index of the action chosen in each state, or `None` at the end.
    ///
    /// # Panics
    ///
    /// If `mdp` has fewer pairs than the model that was solved.
    pub fn actions(&self, mdp: &Mdp) -> Vec<Option<usize>> {
        let action = |pair: usize| mdp.actions()[pair] as usize;
        self.policy.iter().map(|pair| pair.map(action)).collect()
    }

    /// The id of the action chosen in each state, as its source spelt it, or `None` at the end.
    ///
    /// # Panics
    ///
    /// If `mdp` has fewer pairs than the model that was solved.
    pub fn action_names<'a>(&self, mdp: &'a Mdp) -> Vec<Option<Cow<'a, str>>> {
        let name = |pair: usize| mdp.action_name(pair);
        self.policy.iter().map(|pair| pair.map(name)).collect()
    }
}
