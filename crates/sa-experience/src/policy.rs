//! Policies: as the user names them, and as shares of the counted model's pairs.

use std::collections::BTreeMap;

use sa_mdp::{build::SUM_TOLERANCE, solve::Chain};
use serde::{Deserialize, Serialize};

use crate::{Declaration, ExperienceError, proof::counted::Counted};

/// The probability of each action in each state. A state that it omits takes the trivial bounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<(u32, u32, f64)>", into = "Vec<(u32, u32, f64)>")]
pub struct Policy(BTreeMap<u32, BTreeMap<u32, f64>>);

impl Policy {
    /// A policy from rows of a state, an action and its probability.
    ///
    /// # Errors
    ///
    /// If a state's probabilities are not all at least 0, or do not sum to 1 within 10⁻⁵.
    pub fn new(rows: impl IntoIterator<Item = (u32, u32, f64)>) -> Result<Self, ExperienceError> {
        let mut states: BTreeMap<u32, BTreeMap<u32, f64>> = BTreeMap::new();
        for (state, action, probability) in rows {
            *states.entry(state).or_default().entry(action).or_default() += probability;
        }
        for (&state, actions) in &mut states {
            let sum: f64 = actions.values().sum();
            if !((sum - 1.0).abs() <= SUM_TOLERANCE && actions.values().all(|&p| p >= 0.0)) {
                return Err(ExperienceError::BadPolicy { state, sum });
            }
            actions.retain(|_, probability| *probability > 0.0);
            for probability in actions.values_mut() {
                *probability /= sum;
            }
        }
        Ok(Self(states))
    }

    /// The policy that takes one action in each of some states.
    pub fn deterministic(rows: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let sure = |(state, action)| (state, BTreeMap::from([(action, 1.0)]));
        Self(rows.into_iter().map(sure).collect())
    }

    /// Each state and action that it may take, with the probability.
    pub fn rows(&self) -> impl Iterator<Item = (u32, u32, f64)> + '_ {
        self.0.iter().flat_map(|(&state, actions)| {
            actions
                .iter()
                .map(move |(&action, &probability)| (state, action, probability))
        })
    }

    /// Its likeliest action in a state: the first, if several are.
    pub fn likeliest(&self, state: u32) -> Option<u32> {
        let actions = self.0.get(&state)?.iter().rev();
        actions
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(&action, _)| action)
    }
}

impl TryFrom<Vec<(u32, u32, f64)>> for Policy {
    type Error = ExperienceError;

    fn try_from(rows: Vec<(u32, u32, f64)>) -> Result<Self, ExperienceError> {
        Self::new(rows)
    }
}

impl From<Policy> for Vec<(u32, u32, f64)> {
    fn from(policy: Policy) -> Self {
        policy.rows().collect()
    }
}

/// A policy's probabilities on the pairs that were tried, and on all else.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shares {
    pub by_pair: Vec<f64>,
    /// By state: the probability of an action that was never tried, or that is not known.
    pub untried: Vec<f64>,
}

impl Shares {
    /// The policy that takes the given pair in each state.
    pub fn of_choices(model: &Counted, choices: &[Option<u32>]) -> Self {
        let mut by_pair = vec![0.0; model.pairs.len()];
        for &pair in choices.iter().flatten() {
            by_pair[pair as usize] = 1.0;
        }
        let untried = choices
            .iter()
            .map(|choice| f64::from(u8::from(choice.is_none())));
        Self {
            by_pair,
            untried: untried.collect(),
        }
    }

    pub fn of_policy(
        model: &Counted,
        declared: &Declaration,
        policy: &Policy,
    ) -> Result<Self, ExperienceError> {
        let mut shares = Self::of_choices(model, &vec![None; model.end()]);
        for &state in policy.0.keys() {
            shares.untried[state as usize] = 0.0;
        }
        for (state, action, probability) in policy.rows() {
            let index = state as usize;
            if let Some(pair) = model.find(index, action) {
                shares.by_pair[pair] = probability;
                continue;
            }
            // With a declared number of actions all tried, there is no room for another.
            let known = !model.pairs_of(index).is_empty() && declared.action_count(index).is_some();
            if known && !(model.has_untried[index] && declared.allows(state, action)) {
                return Err(ExperienceError::UndeclaredAction { state, action });
            }
            shares.untried[index] += probability;
        }
        Ok(shares)
    }

    /// The pairs that it may take in a state, with their probabilities.
    #[inline]
    pub fn taken<'a>(
        &'a self,
        model: &Counted,
        state: usize,
    ) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let pairs = model.pairs_of(state).map(|pair| (pair, self.by_pair[pair]));
        pairs.filter(|&(_, share)| share > 0.0)
    }

    /// Whether nothing is known of what it does in a state.
    pub fn is_blind(&self, model: &Counted, state: usize) -> bool {
        self.taken(model, state).next().is_none()
    }

    /// Its chain in the counted model, where a pair without samples ends.
    pub fn chain(&self, model: &Counted) -> Chain {
        let end = model.end() as u32;
        Chain::new(model.end(), model.known.discount, |state, moves| {
            moves.push((end, self.untried[state]));
            for (pair, share) in self.taken(model, state) {
                if model.pairs[pair].samples == 0.0 {
                    moves.push((end, share));
                }
                let edges = model.edges_of(pair).iter();
                moves.extend(edges.map(|edge| (edge.next, share * edge.share)));
            }
        })
    }

    /// Its mean reward by state in the counted model, where a pair without samples pays `unknown`.
    pub fn rewards(&self, model: &Counted, unknown: f64) -> Vec<f64> {
        let of_pair = |pair: usize| {
            if model.pairs[pair].samples == 0.0 {
                return unknown;
            }
            model
                .edges_of(pair)
                .iter()
                .map(|edge| edge.share * edge.mean)
                .sum()
        };
        let of_state = |state| {
            let tried = self
                .taken(model, state)
                .map(|(pair, share)| share * of_pair(pair));
            tried.sum::<f64>() + self.untried[state] * unknown
        };
        model.states().map(of_state).collect()
    }
}

/// The pair of each state with the highest score: the first, if several have it.
pub(crate) fn greedy(model: &Counted, score: impl Fn(usize) -> f64) -> Vec<Option<u32>> {
    let best = |state| {
        let pairs = model
            .pairs_of(state)
            .rev()
            .map(|pair| (score(pair), pair as u32));
        pairs
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, pair)| pair)
    };
    model.states().map(best).collect()
}
