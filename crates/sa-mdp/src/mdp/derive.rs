//! Models made from another: its episodic form, and the chain of a policy.

use super::Outcome;
use super::{Mdp, MdpError, Names, build::SUM_TOLERANCE};
use crate::graph::{self, Predecessors};

impl Mdp {
    /// The model as discount 1 reads it: a state that only loops at reward 0 becomes the end.
    ///
    /// States keep their numbers. Those that become the end lose their pairs.
    #[must_use]
    pub fn episodic(&self) -> Self {
        let matters = |state, o: Outcome| o.next != state || o.reward != 0.0;
        self.keeping(|state| self.outcomes_from(state).any(|o| matters(state, o)))
    }

    /// The model in which every state that is not kept loses its pairs, and so becomes the end.
    #[must_use]
    pub fn keeping(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let mut model = self.without_pairs();
        for state in 0..self.state_count() {
            if is_kept(state) {
                for pair in self.pairs(state) {
                    model.copy_outcomes(self, pair, 1.0);
                    model.close_pair(self.action[pair]);
                }
            }
            model.first_pair.push(model.action.len() as u32);
        }
        model.redirect_to_end();
        model
    }

    /// By state: whether some actions can lead there from one of the states `from`.
    pub fn reachable(&self, from: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let successors = |state| self.outcomes_from(state).map(|outcome| outcome.next);
        graph::reachable(self.state_count(), from, successors)
    }

    /// The pairs that lead to each state, for searches backwards.
    pub fn predecessors(&self) -> Predecessors {
        let pairs = |state| self.pairs(state).map(move |pair| (state, pair));
        let outcomes = |(state, pair)| self.outcomes(pair).map(move |o| (state, pair, o.next));
        Predecessors::new(
            self.end(),
            (0..self.end()).flat_map(pairs).flat_map(outcomes),
        )
    }

    /// The model in which entering `state` ends the episode. That state keeps its own actions.
    #[must_use]
    pub fn ending_at(&self, state: usize) -> Self {
        let mut model = self.clone();
        for next in &mut model.next {
            if *next as usize == state {
                *next = self.end() as u32;
            }
        }
        model
    }

    /// The policy that takes each of a state's actions equally often, as a probability by pair.
    pub fn uniform_policy(&self) -> Vec<f64> {
        let sizes = (0..self.state_count()).map(|state| self.pairs(state).len());
        sizes
            .flat_map(|size| std::iter::repeat_n(1.0 / size as f64, size))
            .collect()
    }

    /// The chain that a policy follows: a model with one action, `policy`, in each state.
    ///
    /// `policy` gives each pair's probability within its state.
    ///
    /// # Errors
    /// If `policy` has the wrong length, or is not a distribution in some state.
    pub fn under_policy(&self, policy: &[f64]) -> Result<Self, MdpError> {
        if policy.len() != self.pair_count() {
            return Err(MdpError::PolicyLength {
                given: policy.len(),
                pairs: self.pair_count(),
            });
        }
        let mut chain = self.without_pairs();
        chain.action_names = Names(Some(vec!["policy".into()]));
        for state in 0..self.state_count() {
            let shares = &policy[self.pairs(state)];
            if !shares.is_empty() {
                let sum: f64 = shares.iter().sum();
                if !((sum - 1.0).abs() <= SUM_TOLERANCE && shares.iter().all(|&p| p >= 0.0)) {
                    return Err(MdpError::BadPolicy {
                        state: self.state_name(state).into(),
                        sum,
                    });
                }
                for pair in self.pairs(state) {
                    chain.copy_outcomes(self, pair, policy[pair] / sum);
                }
                chain.close_pair(0);
            }
            chain.first_pair.push(chain.action.len() as u32);
        }
        Ok(chain)
    }

    fn without_pairs(&self) -> Self {
        Self {
            first_pair: vec![0],
            first_outcome: vec![0],
            action: vec![],
            next: vec![],
            probability: vec![],
            reward: vec![],
            state_names: self.state_names.clone(),
            action_names: self.action_names.clone(),
            objective: self.objective,
        }
    }

    fn copy_outcomes(&mut self, source: &Self, pair: usize, share: f64) {
        for outcome in source
            .outcomes(pair)
            .filter(|o| o.probability * share > 0.0)
        {
            self.next.push(outcome.next as u32);
            self.probability.push(outcome.probability * share);
            self.reward.push(outcome.reward);
        }
    }

    fn close_pair(&mut self, action: u32) {
        self.action.push(action);
        self.first_outcome.push(self.next.len() as u32);
    }
}
