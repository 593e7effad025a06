//! An MDP together with the settings that its source holds.

use ndarray::Array2;

use super::Mdp;

/// An MDP, and whatever else its file or its definition says about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The transitions and rewards.
    pub mdp: Mdp,
    /// The discount `γ`. 1 means a shortest-path problem.
    pub discount: Option<f64>,
    /// Features for linear TD, with a row for each state.
    pub features: Option<Array2<f64>>,
    /// The distribution from which TD draws states, by state.
    pub sampling: Option<Vec<f64>>,
    /// The distribution of an episode's first state, by state.
    pub start_states: Option<Vec<f64>>,
    /// The state in which episodes begin, unless there are `start_states`.
    pub first_state: Option<usize>,
}

impl Model {
    /// Where episodes begin, as a probability by state, if the model says.
    pub fn start(&self) -> Option<Vec<f64>> {
        let states = 0..self.mdp.state_count();
        let surely = |first| states.map(|state| f64::from(state == first)).collect();
        (self.start_states.clone()).or_else(|| self.first_state.map(surely))
    }
}

impl From<Mdp> for Model {
    fn from(mdp: Mdp) -> Self {
        Self {
            mdp,
            discount: None,
            features: None,
            sampling: None,
            start_states: None,
            first_state: None,
        }
    }
}
