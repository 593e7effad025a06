//! What is asked of some counts.

use std::collections::BTreeMap;

use sa_theory::{FailureProbability, sa_core::Cancel};

use crate::{Declaration, ExperienceError, Policy};

/// Q-values from any algorithm, by state and action. It need not be complete.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QTable {
    values: BTreeMap<(u32, u32), f64>,
    /// By action: its place when ties are broken. Without any, that is its number.
    ranks: Vec<u32>,
}

impl QTable {
    /// A table from rows of a state, an action and its value.
    ///
    /// # Errors
    ///
    /// If a value is not a number.
    pub fn new(rows: impl IntoIterator<Item = (u32, u32, f64)>) -> Result<Self, ExperienceError> {
        let checked = |(state, action, value): (u32, u32, f64)| {
            if value.is_nan() {
                return Err(ExperienceError::BadTable {
                    state,
                    action,
                    value,
                });
            }
            Ok(((state, action), value))
        };
        Ok(Self {
            values: rows.into_iter().map(checked).collect::<Result<_, _>>()?,
            ranks: Vec::new(),
        })
    }

    /// Gives a tie to the action with the least of these `ranks`, and not to that with the least number.
    #[must_use]
    pub fn with_ties_by(self, ranks: Vec<u32>) -> Self {
        Self { ranks, ..self }
    }

    /// Its entries for actions that may exist, as rewards to be maximised. The worst of all values, an
    /// infinite one, marks an action that does not.
    pub(crate) fn entries<'a>(
        &'a self,
        declared: &'a Declaration,
    ) -> impl Iterator<Item = (u32, u32, f64)> + 'a {
        let sign = declared.objective.sign();
        let entries = self
            .values
            .iter()
            .map(move |(&(state, action), value)| (state, action, sign * value));
        entries.filter(|&(state, action, value)| {
            value > f64::NEG_INFINITY && declared.allows(state, action)
        })
    }

    /// The policy that takes each state's best action: the first, if several tie.
    pub(crate) fn greedy(&self, declared: &Declaration) -> Policy {
        let mut best: BTreeMap<u32, (u32, f64)> = BTreeMap::new();
        let rank = |action: u32| self.ranks.get(action as usize).unwrap_or(&u32::MAX);
        for (state, action, value) in self.entries(declared) {
            let held = best.entry(state).or_insert((action, value));
            if value > held.1 || value == held.1 && rank(action) < rank(held.0) {
                *held = (action, value);
            }
        }
        Policy::deterministic(best.into_iter().map(|(state, (action, _))| (state, action)))
    }
}

/// What the bounds are to be about.
#[derive(Clone, Debug, Default, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Subject {
    /// The best values, and the best policy that the data can defend.
    #[default]
    Best,
    /// The best values, the error of this table, and its greedy policy.
    #[strum(serialize = "q")]
    Table(QTable),
    /// A policy that may have been learnt from these steps.
    Policy(Policy),
    /// A policy that was chosen without these steps. It earns sharper bounds.
    FixedPolicy(Policy),
    /// The behaviour that took these steps, which must have been one fixed policy.
    Logged,
}

/// A subject, and how sure the bounds on it must be.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// What the bounds are about.
    pub subject: Subject,
    /// Weights by state on where an episode begins, chosen without these steps. By default the
    /// start is that of the episodes counted: see [`StartFrom`](crate::StartFrom).
    pub start: Option<Vec<f64>>,
    /// The probability that any of the bounds is wrong, at this or any other time that it is asked.
    pub delta: FailureProbability,
    /// Report on at least so many states, seen or not.
    pub states: usize,
    /// Stops the work from another thread.
    pub cancel: Cancel,
}

impl Question {
    /// Asks about a subject, with `δ` = 0.05.
    pub fn about(subject: Subject) -> Self {
        Self {
            subject,
            ..Self::default()
        }
    }

    /// One more than the largest number of any state that it names.
    pub(crate) fn state_count(&self) -> usize {
        let last = match &self.subject {
            Subject::Best | Subject::Logged => None,
            Subject::Table(table) => table.values.keys().next_back().map(|&(state, _)| state),
            Subject::Policy(policy) | Subject::FixedPolicy(policy) => {
                policy.rows_by_step().map(|(_, state, ..)| state).max()
            }
        };
        let named = last.map_or(0, |state| state as usize + 1);
        named
            .max(self.states)
            .max(self.start.as_ref().map_or(0, Vec::len))
    }
}
