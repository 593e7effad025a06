//! What "from the start" means in an answer.

use sa_experience::StartFrom;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::Naming;

/// What the start is. It serialises to its `kind` and its `state`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedStart {
    /// Its kind.
    pub from: StartFrom,
    /// The id of the one state in which every episode began, if the start is that state.
    pub state: Option<String>,
}

impl NamedStart {
    pub(crate) fn new(from: StartFrom, names: &dyn Naming) -> Self {
        let state = match from {
            StartFrom::State(state) => Some(names.state(state)),
            _ => None,
        };
        Self { from, state }
    }

    /// What follows the words "from the start".
    pub(crate) fn in_brief(&self) -> String {
        match (self.from, &self.state) {
            (_, Some(state)) => format!(" (state `{state}`)"),
            (StartFrom::Steps, _) => " (unknown, so each state by its steps)".into(),
            _ => String::new(),
        }
    }

    /// As one of the things that the bounds rest on.
    pub(crate) fn fact(&self) -> String {
        let state = self.state.as_deref().unwrap_or_default();
        match self.from {
            StartFrom::Given => "the start distribution is the one given, chosen without these steps".into(),
            StartFrom::State(_) => format!("the start is state `{state}`, in which every episode began"),
            StartFrom::Episodes(episodes) => format!(
                "each episode's first state is a fresh draw from one start distribution, of which these are a sample ({episodes})"
            ),
            StartFrom::Steps => "no episode's start is known, so \"from the start\" is the mean over the states, \
                                 each weighted by the steps taken in it; it need not be what an episode earns"
                .into(),
        }
    }
}

impl Serialize for NamedStart {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = match self.from {
            StartFrom::Given => "given",
            StartFrom::State(_) => "state",
            StartFrom::Episodes(_) => "episodes",
            StartFrom::Steps => "steps",
        };
        json!({"kind": kind, "state": self.state}).serialize(serializer)
    }
}
