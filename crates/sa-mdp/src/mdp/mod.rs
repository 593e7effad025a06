//! Finite Markov decision processes, stored sparsely.

pub(crate) mod arrays;
pub(crate) mod build;
mod derive;
pub(crate) mod error;
mod model;

use std::{borrow::Cow, ops::Range};

pub use arrays::{Layout, UnknownLayout};
pub use build::{MAX_REWARD, MAX_SIZE, Transition};
pub use error::MdpError;
pub use model::Model;

/// Whether the numbers on the transitions are to be maximised or minimised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Objective {
    /// They are rewards.
    #[default]
    Rewards,
    /// They are costs.
    Costs,
}

impl Objective {
    /// Costs if the numbers `are_costs`, and otherwise what it was.
    #[must_use]
    pub fn or_costs(self, are_costs: bool) -> Self {
        if are_costs { Self::Costs } else { self }
    }

    /// What one of the numbers is called: "reward" or "cost".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Rewards => "reward",
            Self::Costs => "cost",
        }
    }

    /// The factor that turns a value into one to maximise: 1 for rewards, −1 for costs.
    pub fn sign(self) -> f64 {
        match self {
            Self::Rewards => 1.0,
            Self::Costs => -1.0,
        }
    }
}

/// One result of taking an action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The next state, or [`Mdp::end`] if the episode ends. It is never a state without actions.
    pub next: usize,
    /// Its probability, which is positive.
    pub probability: f64,
    /// The reward, or the cost.
    pub reward: f64,
}

/// The names of states or actions. Without names, an index is its own name.
#[derive(Clone, Debug, Default, PartialEq, derive_more::From)]
#[from(Vec<String>)]
pub struct Names(pub(crate) Option<Vec<String>>);

impl Names {
    /// The names by index, unless each index is its own name.
    pub fn given(&self) -> Option<&[String]> {
        self.0.as_deref()
    }

    /// The name at an index.
    pub fn get(&self, index: usize) -> Cow<'_, str> {
        match self.0.as_ref().and_then(|names| names.get(index)) {
            Some(name) => Cow::Borrowed(name),
            None if index < 10 => Cow::Borrowed(&"0123456789"[index..=index]),
            None => Cow::Owned(index.to_string()),
        }
    }
}

/// A finite MDP in which each state has its own actions.
///
/// A *pair* is a state with one of its actions. Pairs are numbered state by state, and a table of
/// Q-values has one entry for each. A state without actions is the end, and is worth 0.
///
/// Methods that take the index of a state or pair panic if it is out of range, as slices do.
#[derive(Clone, Debug, PartialEq)]
pub struct Mdp {
    /// `first_pair[s]..first_pair[s + 1]` are the pairs of state `s`.
    pub(crate) first_pair: Vec<u32>,
    /// `first_outcome[q]..first_outcome[q + 1]` are the outcomes of pair `q`.
    pub(crate) first_outcome: Vec<u32>,
    /// By pair.
    pub(crate) action: Vec<u32>,
    /// By outcome, as are the next two.
    pub(crate) next: Vec<u32>,
    pub(crate) probability: Vec<f64>,
    pub(crate) reward: Vec<f64>,
    pub(crate) state_names: Names,
    pub(crate) action_names: Names,
    pub(crate) objective: Objective,
}

impl Mdp {
    /// The number of states, with or without actions.
    #[inline]
    pub fn state_count(&self) -> usize {
        self.first_pair.len() - 1
    }

    /// The number of pairs: the dimension `d` of Q-learning.
    #[inline]
    pub fn pair_count(&self) -> usize {
        self.action.len()
    }

    /// The number of outcomes, over all pairs.
    pub fn outcome_count(&self) -> usize {
        self.next.len()
    }

    /// What [`Outcome::next`] holds when the episode ends: one past the last state.
    #[inline]
    pub fn end(&self) -> usize {
        self.state_count()
    }

    /// The pairs of a state. Empty if the state is the end.
    #[inline]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state] as usize..self.first_pair[state + 1] as usize
    }

    /// The states that have actions, and so are not the end.
    pub fn live_states(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.state_count()).filter(|&state| !self.pairs(state).is_empty())
    }

    /// The outcomes of all the pairs of a state.
    pub fn outcomes_from(&self, state: usize) -> impl Iterator<Item = Outcome> + Clone + '_ {
        self.pairs(state).flat_map(|pair| self.outcomes(pair))
    }

    /// The state that a pair belongs to.
    pub fn state_of(&self, pair: usize) -> usize {
        self.first_pair
            .partition_point(|&first| first as usize <= pair)
            - 1
    }

    #[inline]
    pub(crate) fn outcome_range(&self, pair: usize) -> Range<usize> {
        self.first_outcome[pair] as usize..self.first_outcome[pair + 1] as usize
    }

    /// The outcomes of a pair. Two that share a next state stay apart, as their rewards may differ.
    #[inline]
    pub fn outcomes(&self, pair: usize) -> impl ExactSizeIterator<Item = Outcome> + Clone + '_ {
        let range = self.outcome_range(pair);
        let numbers = self.probability[range.clone()]
            .iter()
            .zip(&self.reward[range.clone()]);
        self.next[range]
            .iter()
            .zip(numbers)
            .map(|(&next, (&probability, &reward))| Outcome {
                next: next as usize,
                probability,
                reward,
            })
    }

    /// A state's id, as its source spelt it.
    pub fn state_name(&self, state: usize) -> Cow<'_, str> {
        self.state_names.get(state)
    }

    /// The id of a pair's action, as its source spelt it.
    pub fn action_name(&self, pair: usize) -> Cow<'_, str> {
        self.action_names.get(self.action[pair] as usize)
    }

    /// The first pair of each state, and then the number of pairs.
    pub fn first_pairs(&self) -> &[u32] {
        &self.first_pair
    }

    /// The next state of every outcome, pair by pair.
    pub fn next_states(&self) -> &[u32] {
        &self.next
    }

    /// The reward of every outcome, pair by pair.
    pub fn rewards(&self) -> &[f64] {
        &self.reward
    }

    /// The index of each pair's action. Within a state they rise.
    pub fn actions(&self) -> &[u32] {
        &self.action
    }

    /// The ids of the actions, by index.
    pub fn action_names(&self) -> &Names {
        &self.action_names
    }

    /// Whether the model holds rewards or costs.
    pub fn objective(&self) -> Objective {
        self.objective
    }

    /// The same numbers, taken as rewards or as costs. Values keep the sign of those numbers.
    #[must_use]
    pub fn with_objective(self, objective: Objective) -> Self {
        Self { objective, ..self }
    }

    /// Names the states and the actions, by index.
    #[must_use]
    pub fn with_names(self, states: Vec<String>, actions: Vec<String>) -> Self {
        Self {
            state_names: Names(Some(states)),
            action_names: Names(Some(actions)),
            ..self
        }
    }
}
