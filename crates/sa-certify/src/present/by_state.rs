//! Values and a policy, exact or learnt.

use std::{
    borrow::Cow,
    io::{self, Write},
    ops::Range,
};

use rayon::prelude::*;
use sa_core::{Real, norms::largest};
use sa_mdp::Mdp;
use sa_report::{Column, Table, aligned, short_up};
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::digits;

/// The most Q-values that a line of text lists.
const MOST_LISTED: usize = 6;

/// A value for each state and, unless the policy was given, a choice of action.
///
/// It serialises to `values`, `policy`, `q_values` and `proved_optimal`, each by the states' ids. Where
/// one bound would say too little of the smaller values, it adds `error_bounds`. Its methods panic if
/// a vector is too short for the model.
#[derive(Clone, Debug)]
pub struct StateValues {
    /// The model, for its names. For a given policy, it is that policy's chain.
    pub mdp: Mdp,
    /// By state. A value or Q-value of which there is no estimate is NaN.
    pub values: Vec<f64>,
    /// The actions, unless the policy was given.
    pub choices: Option<Choices>,
    /// How far off the numbers can be.
    pub accuracy: Accuracy,
}

/// Q-values, and the policy that goes with them.
#[derive(Clone, Debug, PartialEq)]
pub struct Choices {
    /// By pair.
    pub q_values: Vec<f64>,
    /// By state: the chosen pair, or `None` at the end.
    pub pairs: Vec<Option<usize>>,
    /// By state, for a policy that was learnt: whether its action is proved to be optimal.
    pub proved_optimal: Option<Vec<bool>>,
}

/// Bounds on the errors of values and Q-values.
#[derive(Clone, Debug, PartialEq)]
pub enum Accuracy {
    /// One for all.
    Radius(f64),
    /// One for each.
    Own {
        /// Of the values.
        by_state: Vec<f64>,
        /// Of the Q-values.
        by_pair: Vec<f64>,
    },
}

impl Accuracy {
    fn of_state(&self, state: usize) -> f64 {
        match self {
            Self::Radius(radius) => *radius,
            Self::Own { by_state, .. } => by_state[state],
        }
    }

    fn of_pair(&self, pair: usize) -> f64 {
        match self {
            Self::Radius(radius) => *radius,
            Self::Own { by_pair, .. } => by_pair[pair],
        }
    }
}

/// One key of the JSON, whose value has an entry for each state.
#[derive(Clone, Copy)]
enum Field<'a> {
    Values,
    Policy,
    QValues(&'a [f64]),
    ProvedOptimal(&'a [bool]),
    ErrorBounds,
}

fn known(number: f64) -> Option<f64> {
    Some(number).filter(|number| !number.is_nan())
}

/// A JSON object that is written straight from an iterator.
pub(crate) struct Object<I>(pub I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// A field's entries for some of the states.
struct Entries<'a>(&'a StateValues, Field<'a>, Range<usize>);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(all, field, states) = self;
        let mdp = &all.mdp;
        let mut object = serializer.serialize_map(Some(states.len()))?;
        for state in states.clone() {
            object.serialize_key(&mdp.state_name(state))?;
            match field {
                Field::Values => object.serialize_value(&known(all.values[state]).map(Real)),
                Field::Policy => object.serialize_value(&all.action(state)),
                Field::QValues(q) => {
                    let entry = |pair| (mdp.action_name(pair), known(q[pair]).map(Real));
                    object.serialize_value(&Object(mdp.pairs(state).map(entry)))
                }
                Field::ProvedOptimal(proved) => object.serialize_value(&proved[state]),
                Field::ErrorBounds => object.serialize_value(&Real(all.accuracy.of_state(state))),
            }?;
        }
        object.end()
    }
}

impl Serialize for StateValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = |(key, field)| (key, Entries(self, field, self.states()));
        serializer.collect_map(self.fields().into_iter().map(entries))
    }
}

impl StateValues {
    /// The id of the action chosen in a state, or `None` at the end and for a given policy.
    pub fn action(&self, state: usize) -> Option<Cow<'_, str>> {
        let pair = self.choices.as_ref()?.pairs[state]?;
        Some(self.mdp.action_name(pair))
    }

    fn states(&self) -> Range<usize> {
        0..self.values.len()
    }

    fn proved_optimal(&self) -> Option<&[bool]> {
        self.choices.as_ref()?.proved_optimal.as_deref()
    }

    /// Whether the largest bound says too little of some value.
    fn has_uneven_errors(&self) -> bool {
        let Accuracy::Own { by_state, by_pair } = &self.accuracy else {
            return false;
        };
        let bound = largest(by_state.iter().chain(by_pair).copied());
        let mut values = self.values.iter().zip(by_state);
        values.any(|(&value, &error)| digits::is_too_coarse(bound, value, error))
    }

    fn fields(&self) -> Vec<(&'static str, Field<'_>)> {
        let mut fields = vec![("values", Field::Values), ("policy", Field::Policy)];
        if let Some(choices) = &self.choices {
            fields.push(("q_values", Field::QValues(&choices.q_values)));
        }
        if let Some(proved) = self.proved_optimal() {
            fields.push(("proved_optimal", Field::ProvedOptimal(proved)));
        }
        if self.has_uneven_errors() {
            fields.push(("error_bounds", Field::ErrorBounds));
        }
        fields
    }

    /// Writes one object with the keys of `summary`, which has some, and then its own. Threads share
    /// the work of many states.
    pub fn write_json(&self, out: &mut dyn Write, summary: &impl Serialize) -> io::Result<()> {
        const STATES_IN_A_PART: usize = 512;
        const PARTS_AT_ONCE: usize = 32;
        let inside = |object: &[u8]| 1..object.len() - 1;
        let summary = serde_json::to_vec(summary)?;
        out.write_all(b"{")?;
        out.write_all(&summary[inside(&summary)])?;
        let firsts: Vec<_> = self.states().step_by(STATES_IN_A_PART).collect();
        for (key, field) in self.fields() {
            let part = |&first: &usize| {
                let states = first..self.values.len().min(first + STATES_IN_A_PART);
                let mut text = Vec::with_capacity(64 * states.len());
                serde_json::to_writer(&mut text, &Entries(self, field, states)).map(|()| text)
            };
            write!(out, ",\"{key}\":{{")?;
            let mut separator = "";
            for firsts in firsts.chunks(PARTS_AT_ONCE) {
                for object in firsts.par_iter().map(part).collect::<Vec<_>>() {
                    let object = object?;
                    out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
                    out.write_all(&object[inside(&object)])?;
                }
            }
            out.write_all(b"}")?;
        }
        out.write_all(b"}")
    }

    /// Writes a line for each state.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mdp = &self.mdp;
        let size = largest(self.values.iter().copied().filter(|x| x.is_finite()));
        let number = |x: f64, error: f64| match self.accuracy {
            _ if x.is_nan() => "-".into(),
            Accuracy::Radius(_) => digits::rounded(x, error, size),
            Accuracy::Own { .. } => digits::on_its_own_scale(x, error),
        };
        let uneven = self.has_uneven_errors();
        let headings = [
            ("state", true),
            ("value", true),
            ("error bound", uneven),
            ("action", self.choices.is_some()),
            ("proved optimal", self.proved_optimal().is_some()),
            ("Q-values", self.choices.is_some()),
        ];
        let shown = headings.into_iter().filter(|&(_, shown)| shown);
        let header: Vec<String> = shown.map(|(heading, _)| heading.into()).collect();
        let row = |state: usize| {
            let error = self.accuracy.of_state(state);
            let mut row = vec![
                mdp.state_name(state).into(),
                number(self.values[state], error),
            ];
            row.extend(uneven.then(|| short_up(error)));
            let Some(choices) = &self.choices else {
                return row;
            };
            let Some(action) = self.action(state) else {
                row.push("(end)".into());
                return row;
            };
            row.push(action.into());
            if let Some(proved) = &choices.proved_optimal {
                row.push(if proved[state] { "yes" } else { "no" }.into());
            }
            let q_value = |pair| {
                let q = number(choices.q_values[pair], self.accuracy.of_pair(pair));
                format!("{}: {q}", mdp.action_name(pair))
            };
            row.push(if mdp.pairs(state).len() <= MOST_LISTED {
                mdp.pairs(state).map(q_value).collect::<Vec<_>>().join("  ")
            } else {
                "(see the JSON or the saved table)".into()
            });
            row
        };
        aligned(out, [header].into_iter().chain(self.states().map(row)))
    }

    /// A row for each pair, and for each state without a choice. It also serves as a policy.
    ///
    /// `radius` bounds the errors of both numbers in its row, and `certified` says whether the run
    /// reached the error that it was asked for.
    pub fn table(&self, certified: bool) -> Table {
        let mut states = Vec::new();
        let mut actions = Vec::new();
        let mut shares = Vec::new();
        let mut q_values = Vec::new();
        let mut values = Vec::new();
        let mut radii = Vec::new();
        for state in self.states() {
            let choices = self.choices.as_ref();
            let choices = choices.filter(|choices| choices.pairs[state].is_some());
            let mut add = |choice: Option<(usize, &Choices)>| {
                let pair = choice.map(|(pair, _)| pair);
                let q_error = pair.map_or(0.0, |pair| self.accuracy.of_pair(pair));
                states.push(Some(self.mdp.state_name(state).into()));
                actions.push(pair.map(|pair| self.mdp.action_name(pair).into()));
                shares.push(choice.map(|(_, all)| u64::from(all.pairs[state] == pair)));
                q_values.push(choice.and_then(|(pair, all)| known(all.q_values[pair])));
                values.push(known(self.values[state]));
                radii.push(Some(self.accuracy.of_state(state).max(q_error)));
            };
            match choices {
                Some(choices) => {
                    for pair in self.mdp.pairs(state) {
                        add(Some((pair, choices)));
                    }
                }
                None => add(None),
            }
        }
        let certified = vec![certified; radii.len()];
        Table::default()
            .with("state", Column::Text(states))
            .with("action", Column::Text(actions))
            .with("probability", Column::OptionalCount(shares))
            .with("q_value", Column::Number(q_values))
            .with("value", Column::Number(values))
            .with("certified", Column::Flag(certified))
            .with("radius", Column::Number(radii))
    }
}
