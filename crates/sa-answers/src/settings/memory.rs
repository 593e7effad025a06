//! Inputs that are in memory already.

use std::sync::Arc;

use sa_core::ndarray::Array2;
use sa_mdp::Model;

/// Inputs that take the place of the files that [`Settings`](super::Settings) could name. Numbers
/// are in the order of the model's states or pairs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InMemory {
    /// The model.
    pub model: Option<Arc<Model>>,
    /// The policy to evaluate, as each pair's probability within its state.
    pub policy: Option<Vec<f64>>,
    /// The behaviour along a trajectory, in the same form.
    pub behaviour: Option<Vec<f64>>,
    /// Features, with a row for each state.
    pub features: Option<Array2<f64>>,
    /// The distribution that pairs or, for TD(0), states are drawn from.
    pub sampling: Option<Vec<f64>>,
    /// The distribution of an episode's first state.
    pub start_states: Option<Vec<f64>>,
}

impl From<Model> for InMemory {
    fn from(model: Model) -> Self {
        Self {
            model: Some(Arc::new(model)),
            ..Self::default()
        }
    }
}

impl InMemory {
    /// Whether there is nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Leaves out the input that stands for the option `key`, and says whether there was one.
    pub fn remove(&mut self, key: &str) -> bool {
        match key {
            "model" => self.model.take().is_some(),
            "policy" => self.policy.take().is_some(),
            "behaviour" => self.behaviour.take().is_some(),
            "features" => self.features.take().is_some(),
            "sampling" => self.sampling.take().is_some(),
            "start-states" => self.start_states.take().is_some(),
            _ => false,
        }
    }

    /// The key of each input, and whether it is here.
    pub(super) fn held(&self) -> [(&str, bool); 6] {
        [
            ("model", self.model.is_some()),
            ("policy", self.policy.is_some()),
            ("behaviour", self.behaviour.is_some()),
            ("features", self.features.is_some()),
            ("sampling", self.sampling.is_some()),
            ("start-states", self.start_states.is_some()),
        ]
    }

    /// Writes bytes that differ for inputs with different numbers, for a hash. Nothing writes none.
    pub fn write_content(&self, write: &mut dyn FnMut(&[u8])) {
        let mut list = |label: &str, numbers: &mut dyn Iterator<Item = f64>| {
            write(label.as_bytes());
            let mut count = 0u64;
            for number in numbers {
                write(&number.to_le_bytes());
                count += 1;
            }
            write(&count.to_le_bytes());
        };
        let model = self.model.as_deref();
        if let Some(Model { mdp, discount, .. }) = model {
            list("sign", &mut [mdp.objective().sign()].into_iter());
            list("discount", &mut discount.iter().copied());
            list(
                "states",
                &mut mdp.first_pairs().iter().copied().map(f64::from),
            );
            for pair in 0..mdp.pair_count() {
                let outcomes = mdp.outcomes(pair);
                list(
                    "pair",
                    &mut outcomes.flat_map(|o| [o.next as f64, o.probability, o.reward]),
                );
            }
            // Side files find states and actions by name.
            for state in 0..mdp.state_count() {
                list("state", &mut mdp.state_name(state).bytes().map(f64::from));
            }
            for pair in 0..mdp.pair_count() {
                list("action", &mut mdp.action_name(pair).bytes().map(f64::from));
            }
        }
        let matrices = [
            ("features", self.features.as_ref()),
            ("own features", model.and_then(|it| it.features.as_ref())),
        ];
        for (label, matrix) in matrices {
            for row in matrix.iter().flat_map(|matrix| matrix.rows()) {
                list(label, &mut row.iter().copied());
            }
        }
        let vectors = [
            ("policy", self.policy.as_ref()),
            ("behaviour", self.behaviour.as_ref()),
            ("sampling", self.sampling.as_ref()),
            ("start", self.start_states.as_ref()),
            ("own sampling", model.and_then(|it| it.sampling.as_ref())),
            ("own start", model.and_then(|it| it.start_states.as_ref())),
        ];
        for (label, vector) in vectors {
            if let Some(vector) = vector {
                list(label, &mut vector.iter().copied());
            }
        }
    }
}
