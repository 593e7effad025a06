//! A policy that depends on the step, as JSON, in words and as rows of a table.

use std::{collections::HashMap, fmt};

use sa_mdp::Mdp;
use sa_report::{Column, Table};
use serde::{Serialize, Serializer};

use super::Object;

/// The action of each state at each step of a horizon. It serialises to a list by step, of actions by state.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    states: Vec<String>,
    /// The id of each choice.
    actions: HashMap<u32, String>,
    /// The choices, by step and then state.
    by_step: Vec<Vec<Option<u32>>>,
}

impl Schedule {
    /// From the ids of the `states`, and choices by step and then state. `action` gives the id of a choice.
    pub fn new(
        states: Vec<String>,
        mut by_step: Vec<Vec<Option<u32>>>,
        action: impl Fn(u32) -> String,
    ) -> Self {
        let mut actions = HashMap::new();
        for step in &mut by_step {
            step.resize(states.len(), None);
            for &choice in step.iter().flatten() {
                actions.entry(choice).or_insert_with(|| action(choice));
            }
        }
        Self {
            states,
            actions,
            by_step,
        }
    }

    /// From a model's pairs, by step and then state.
    pub fn of_pairs(mdp: &Mdp, by_step: Vec<Vec<Option<u32>>>) -> Self {
        let states = (0..mdp.state_count()).map(|state| mdp.state_name(state).into());
        Self::new(states.collect(), by_step, |pair| {
            mdp.action_name(pair as usize).into()
        })
    }

    /// The id of a state's action at a step, counted from 0, if it has one.
    pub fn action(&self, step: usize, state: usize) -> Option<&str> {
        let choice = self.by_step.get(step)?.get(state)?.as_ref()?;
        Some(&self.actions[choice])
    }

    /// Says whether the actions of the first step are all that there is to know.
    fn in_words(&self) -> String {
        let changes = |&state: &usize| {
            let mut steps = self.by_step.windows(2);
            steps.any(|steps| steps[0][state] != steps[1][state])
        };
        match (0..self.states.len()).filter(changes).count() {
            0 => "The actions shown are the same at every step.".into(),
            count => format!(
                "The actions shown are the first step's. They change later in {count} of the {} states: see policy_by_step in the JSON, or the saved table.",
                self.states.len()
            ),
        }
    }

    /// A table of the first step, with the column `step` and a row for each later action.
    pub(crate) fn added_to(&self, table: Table) -> Table {
        let later = (1..self.by_step.len()).flat_map(|step| {
            self.states
                .iter()
                .enumerate()
                .filter_map(move |(state, id)| {
                    Some((step as u32, id.as_str(), self.action(step, state)?, 1.0))
                })
        });
        with_later_steps(table, &later.collect::<Vec<_>>())
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let at = |step| {
            let states = self.states.iter().enumerate();
            Object(states.map(move |(state, id)| (id, self.action(step, state))))
        };
        serializer.collect_seq((0..self.by_step.len()).map(at))
    }
}

/// A table of the first step, with the column `step` and `later` rows of a step, a state, an action and its
/// probability. Their other cells are empty, or else 0 or false.
pub(crate) fn with_later_steps(mut table: Table, later: &[(u32, &str, &str, f64)]) -> Table {
    let steps = std::iter::repeat_n(0, table.rows()).chain(later.iter().map(|it| it.0.into()));
    let steps: Vec<u64> = steps.collect();
    let rows = later.iter();
    for (heading, column) in &mut table.columns {
        match (heading.as_str(), column) {
            ("state", Column::Text(ids)) => ids.extend(rows.clone().map(|it| Some(it.1.into()))),
            ("action", Column::Text(ids)) => ids.extend(rows.clone().map(|it| Some(it.2.into()))),
            ("probability", Column::Number(all)) => all.extend(rows.clone().map(|it| Some(it.3))),
            ("probability", Column::OptionalCount(all)) => all.resize(steps.len(), Some(1)),
            ("certified", Column::Flag(all)) => all.resize(steps.len(), all.contains(&true)),
            (_, Column::Flag(all)) => all.resize(steps.len(), false),
            (_, Column::Text(all)) => all.resize(steps.len(), None),
            (_, Column::Number(all)) => all.resize(steps.len(), None),
            (_, Column::OptionalCount(all)) => all.resize(steps.len(), None),
            (_, Column::Count(all)) => all.resize(steps.len(), 0),
        }
    }
    table
        .columns
        .insert(0, ("step".into(), Column::Count(steps)));
    table
}

/// An answer's horizon. It serialises to the keys `horizon` and `policy_by_step`, and displays as a sentence or two.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Horizon {
    /// How many rewards count.
    #[serde(rename = "horizon")]
    pub steps: u32,
    /// Their discount.
    #[serde(skip)]
    pub discount: f64,
    /// The policy, unless there are no actions to choose.
    #[serde(rename = "policy_by_step", skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

impl Horizon {
    /// An answer's whole table, given that of its first step.
    pub fn table(horizon: Option<&Self>, first: Table) -> Table {
        match horizon.and_then(|it| it.schedule.as_ref()) {
            Some(schedule) => schedule.added_to(first),
            None => first,
        }
    }
}

impl fmt::Display for Horizon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.steps == 1 { "" } else { "s" };
        write!(
            f,
            "Values are those with {} step{plural} to go, ",
            self.steps
        )?;
        match self.discount {
            1.0 => write!(f, "undiscounted.")?,
            discount => write!(f, "at the discount {discount}.")?,
        }
        let schedule = self.schedule.as_ref();
        schedule.map_or(Ok(()), |it| write!(f, "\n{}", it.in_words()))
    }
}
