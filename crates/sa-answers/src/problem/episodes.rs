//! Where episodes begin, and which states they reach.

use sa_mdp::{Mdp, solve::StateList};

/// The distribution of an episode's first state, by who chose it. The weights are by state.
#[derive(Clone, Debug)]
pub(super) enum EpisodeStart {
    Given(Vec<f64>),
    Own(Vec<f64>),
    Uniform,
}

fn support(weights: &[f64]) -> impl Iterator<Item = usize> {
    (0..weights.len()).filter(|&state| weights[state] > 0.0)
}

/// Whether every step from a state ends and pays nothing, as in the holes of Gymnasium's lake.
pub(super) fn only_ends(mdp: &Mdp, state: usize) -> bool {
    let mut outcomes = mdp.outcomes_from(state);
    outcomes.all(|outcome| outcome.next == mdp.end() && outcome.reward == 0.0)
}

/// Some states by name, if there are any.
pub(super) fn named(mdp: &Mdp, is_listed: impl Fn(usize) -> bool) -> Option<String> {
    let list = StateList::new(
        mdp,
        (0..mdp.state_count()).filter(|&state| is_listed(state)),
    );
    (list.count > 0).then(|| list.to_string())
}

impl EpisodeStart {
    /// `None` is uniform.
    pub fn weights(&self) -> Option<&[f64]> {
        match self {
            Self::Given(weights) | Self::Own(weights) => Some(weights),
            Self::Uniform => None,
        }
    }

    /// Words that follow "it starts".
    pub fn in_words(&self, mdp: &Mdp) -> String {
        let states = |weights| StateList::new(mdp, support(weights));
        match self {
            Self::Given(weights) => format!("at the given start ({})", states(weights)),
            Self::Own(weights) => format!("at the model's own start ({})", states(weights)),
            Self::Uniform => "in a state that is drawn uniformly".into(),
        }
    }

    /// By state: whether a trajectory is meant to learn its values.
    ///
    /// A table may have rows for states that are no part of any episode, as Gymnasium's has for the cliff.
    /// Only the model's `own` start can show that. A state that merely the given start misses is still
    /// meant, so that the run is refused.
    pub fn meant_states(&self, mdp: &Mdp, own: Option<&[f64]>) -> Vec<bool> {
        let Some(weights) = self.weights() else {
            return vec![true; mdp.state_count()];
        };
        let reached = mdp.reachable(support(weights).chain(own.into_iter().flat_map(support)));
        let is_meant = |state: usize| reached[state] || own.is_none() && !only_ends(mdp, state);
        (0..mdp.state_count()).map(is_meant).collect()
    }
}
