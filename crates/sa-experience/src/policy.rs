//! Policies: as the user names them, and as shares of the counted model's pairs.

use std::collections::BTreeMap;

use sa_mdp::{build::SUM_TOLERANCE, solve::Chain};
use serde::{Deserialize, Serialize};

use crate::{Declaration, ExperienceError, proof::counted::Counted};

/// The probability of each action in each state, and perhaps at each step. A state that it omits takes the trivial
/// bounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Rows", into = "Rows")]
pub struct Policy {
    /// By state and action: the probability, at the first step.
    first: BTreeMap<u32, BTreeMap<u32, f64>>,
    /// If it depends on the step: what it does at the later ones.
    later: Option<BTreeMap<u32, Policy>>,
}

/// The policy that omits every state.
static SILENT: Policy = Policy {
    first: BTreeMap::new(),
    later: None,
};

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
        Ok(Self {
            first: states,
            later: None,
        })
    }

    /// A policy that depends on the step, from rows of a step, a state, an action and its probability. Steps count
    /// from 0, and one that has no rows omits every state.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), at any step.
    pub fn by_step(
        rows: impl IntoIterator<Item = (u32, u32, u32, f64)>,
    ) -> Result<Self, ExperienceError> {
        let mut steps: BTreeMap<u32, Vec<_>> = BTreeMap::new();
        for (step, state, action, probability) in rows {
            let rows = steps.entry(step).or_default();
            rows.push((state, action, probability));
        }
        let first = Self::new(steps.remove(&0).unwrap_or_default())?.first;
        let later = steps
            .into_iter()
            .map(|(step, rows)| Ok((step, Self::new(rows)?)));
        Ok(Self {
            first,
            later: Some(later.collect::<Result<_, ExperienceError>>()?),
        })
    }

    /// The policy that takes these actions, by step and then state.
    pub fn of_schedule(schedule: &[Vec<Option<u32>>]) -> Self {
        let mut steps = schedule.iter().map(|actions| {
            let rows = (0..).zip(actions);
            Self::deterministic(rows.filter_map(|(state, &action)| Some((state, action?))))
        });
        Self {
            first: steps.next().unwrap_or_default().first,
            later: Some((1..).zip(steps).collect()),
        }
    }

    /// The same in the states that have a new `number`.
    pub(crate) fn renumbered(&self, number: impl Fn(u32) -> Option<u32> + Copy) -> Self {
        let states = self.first.iter();
        let renumbered = |later: &BTreeMap<u32, Self>| {
            let steps = later.iter();
            steps
                .map(|(&step, it)| (step, it.renumbered(number)))
                .collect()
        };
        Self {
            first: (states.filter_map(|(&state, it)| Some((number(state)?, it.clone())))).collect(),
            later: self.later.as_ref().map(renumbered),
        }
    }

    /// Claim H1. The same as a policy of a model's own states, which with a horizon tell the step.
    pub(crate) fn unrolled(&self, model: &Counted) -> Result<Self, ExperienceError> {
        if self.depends_on_step() && model.horizon().is_none() {
            return Err(ExperienceError::StepsWithoutHorizon);
        }
        let copies = (0..model.copies()).flat_map(|step| {
            let first = model.states_at(step).start as u32;
            let states = self.at(step as u32).first.iter();
            states.map(move |(state, actions)| (first + state, actions.clone()))
        });
        Ok(Self {
            first: copies.collect(),
            later: None,
        })
    }

    /// Whether it was given by step.
    pub fn depends_on_step(&self) -> bool {
        self.later.is_some()
    }

    /// The policy whose [`rows`](Self::rows) say what this one does at a step, counted from 0.
    pub fn at(&self, step: u32) -> &Self {
        match &self.later {
            Some(later) if step > 0 => later.get(&step).unwrap_or(&SILENT),
            _ => self,
        }
    }

    /// The [`rows`](Self::rows) of each step that it lists, after that step. If it does not depend on the step, it
    /// lists only step 0.
    pub fn rows_by_step(&self) -> impl Iterator<Item = (u32, u32, u32, f64)> + '_ {
        let steps = [(&0, self)].into_iter().chain(self.later.iter().flatten());
        steps.flat_map(|(&step, policy)| {
            let rows = policy.rows();
            rows.map(move |(state, action, probability)| (step, state, action, probability))
        })
    }

    /// The same, as probabilities by step, state and action.
    pub(crate) fn entries(&self) -> impl Iterator<Item = ((u32, u32, u32), f64)> + '_ {
        let entry = |(step, state, action, probability)| ((step, state, action), probability);
        self.rows_by_step().map(entry)
    }

    /// The policy that takes one action in each of some states.
    pub fn deterministic(rows: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let sure = |(state, action)| (state, BTreeMap::from([(action, 1.0)]));
        Self {
            first: rows.into_iter().map(sure).collect(),
            later: None,
        }
    }

    /// Each state and action that it may take at the first step, with the probability.
    pub fn rows(&self) -> impl Iterator<Item = (u32, u32, f64)> + '_ {
        self.first.iter().flat_map(|(&state, actions)| {
            actions
                .iter()
                .map(move |(&action, &probability)| (state, action, probability))
        })
    }

    /// Its likeliest action in a state, at the first step: the first, if several are.
    pub fn likeliest(&self, state: u32) -> Option<u32> {
        let actions = self.first.get(&state)?.iter().rev();
        actions
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(&action, _)| action)
    }
}

/// How a policy is stored.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Rows {
    Always(Vec<(u32, u32, f64)>),
    ByStep(Vec<(u32, u32, u32, f64)>),
}

impl TryFrom<Rows> for Policy {
    type Error = ExperienceError;

    fn try_from(rows: Rows) -> Result<Self, ExperienceError> {
        match rows {
            Rows::Always(rows) => Self::new(rows),
            Rows::ByStep(rows) => Self::by_step(rows),
        }
    }
}

impl From<Policy> for Rows {
    fn from(policy: Policy) -> Self {
        if policy.depends_on_step() {
            Self::ByStep(policy.rows_by_step().collect())
        } else {
            Self::Always(policy.rows().collect())
        }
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

    /// The policy must have been [unrolled](Policy::unrolled) as the model was.
    pub fn of_policy(
        model: &Counted,
        declared: &Declaration,
        policy: &Policy,
    ) -> Result<Self, ExperienceError> {
        let mut shares = Self::of_choices(model, &vec![None; model.end()]);
        for &state in policy.first.keys() {
            shares.untried[state as usize] = 0.0;
        }
        for (state, action, probability) in policy.rows() {
            let index = state as usize;
            if let Some(pair) = model.find(index, action) {
                shares.by_pair[pair] = probability;
                continue;
            }
            // With a declared number of actions all tried, there is no room for another.
            let state = model.original(index);
            let count = declared.action_count(state as usize);
            let known = !model.pairs_of(index).is_empty() && count.is_some();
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
