//! A model with the policy that its episodes follow, and where they start.

use sa_mdp::{Criterion, Mdp};

use super::{Data, Loaded, ModelSpec, Policy, model::one_for_each_state};
use crate::{Algorithm, AnswerError, Watch};

/// With a horizon a given policy may depend on the step, and so it is kept apart from the model.
pub(crate) struct Followed {
    /// Any other policy has made this its chain.
    pub loaded: Loaded,
    /// The probabilities by pair of a policy that is kept apart: once for all the steps, or for each of them.
    pub shares: Vec<Vec<f64>>,
}

impl Followed {
    pub fn new(spec: &ModelSpec, watch: &Watch) -> Result<Self, AnswerError> {
        let mut spec = spec.clone();
        let is_apart =
            |policy: &mut _| spec.horizon.is_some() && matches!(policy, Policy::Given(_));
        let (Some(Policy::Given(given)), Some(steps)) =
            (spec.policy.take_if(is_apart), spec.horizon)
        else {
            let (loaded, shares) = (Loaded::new(&spec, watch)?, Vec::new());
            return Ok(Self { loaded, shares });
        };
        spec.algorithm.take_if(|it| *it == Algorithm::Td0);
        let loaded = Loaded::new(&spec, watch)?;
        let all = match given {
            Data::File(file) => watch.noted(spec.reader.policy_by_step(
                file.as_input(),
                &loaded.mdp,
                Some(steps),
            )?),
            Data::Memory(shares) => shares,
        };
        let pairs = loaded.mdp.pair_count().max(1);
        let shares = if all.len() == pairs * steps as usize {
            all.chunks(pairs).map(Vec::from).collect()
        } else {
            vec![all]
        };
        for shares in &shares {
            loaded.mdp.under_policy(shares)?;
        }
        Ok(Self { loaded, shares })
    }

    /// The [`shares`](Self::shares) at a step, if there are any.
    pub fn shares_at(&self, step: usize) -> &[f64] {
        &self.shares[step % self.shares.len()]
    }
}

impl ModelSpec {
    /// The weights on the states of `episodic` in which episodes begin, and words that say where they are from.
    pub(crate) fn start_weights(
        &self,
        loaded: &Loaded,
        episodic: &Mdp,
        watch: &Watch,
    ) -> Result<(Vec<f64>, String), AnswerError> {
        let states = episodic.state_count();
        let (mut weights, whence) = match (&self.start_states, &loaded.own_start) {
            (Some(Data::Memory(weights)), _) => (weights.clone(), "as given".to_owned()),
            (Some(Data::File(file)), _) => {
                let read = self
                    .reader
                    .state_distribution(file.as_input(), &loaded.mdp)?;
                (watch.noted(read), "as given".into())
            }
            (None, _) if self.starts_uniformly => (vec![1.0; states], "in any state evenly".into()),
            (None, Some(weights)) => (weights.clone(), "as the model says".into()),
            (None, None) => {
                let first = episodic.live_states().next().unwrap_or(0);
                let weights = (0..states).map(|state| f64::from(u8::from(state == first)));
                (
                    weights.collect(),
                    format!("in the first state, `{}`", episodic.state_name(first)),
                )
            }
        };
        if loaded.criterion == Criterion::Average && weights.len() + 1 == states {
            // The end has become a state.
            weights.push(0.0);
        }
        Ok((one_for_each_state("start-states", weights, states)?, whence))
    }
}
