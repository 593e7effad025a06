//! The rows of a text file, before their ids are numbered.

use crate::{
    error::{Cause, Failure},
    ids::Ids,
};
use sa_mdp::{
    Mdp,
    build::{END, Rows},
};

/// Rows that hold codes in place of indices.
#[derive(Default)]
pub(crate) struct Draft {
    pub rows: Rows,
    pub states: Ids,
    pub actions: Ids,
    /// States that belong to the model even if no row names them.
    pub declared: Vec<u32>,
    /// The rows that end the episode. The state that they name still belongs to the model.
    pub terminated: Vec<usize>,
}

impl Draft {
    /// Builds the model. `locate` puts a cause on the line of the row that it is given.
    pub fn finish(self, locate: impl Fn(usize, Cause) -> Failure) -> Result<Mdp, Failure> {
        let Self {
            mut rows,
            states,
            actions,
            mut declared,
            terminated,
        } = self;
        let (states, actions) = rayon::join(
            || {
                states.number(
                    "states",
                    &mut [&mut declared, &mut rows.state, &mut rows.next],
                )
            },
            || actions.number("actions", &mut [&mut rows.action]),
        );
        let (states, actions) = (states?, actions?);
        for row in terminated {
            rows.next[row] = END;
        }
        for (what, ids, columns) in [
            ("states", &states, [&rows.state, &rows.next]),
            ("actions", &actions, [&rows.action, &rows.action]),
        ] {
            if let Some(index) = ids.missing
                && let Some(row) =
                    (0..rows.state.len()).find(|&r| columns.iter().any(|c| c[r] == index))
            {
                let id = ids.names.get(index as usize).into();
                return Err(locate(row, Cause::MissingId { what, id }));
            }
        }
        rows.state_count = states.count;
        rows.state_names = states.names;
        rows.action_names = actions.names;
        rows.build().map_err(|fault| match fault.row {
            Some(row) => locate(row, fault.error.into()),
            None => fault.error.into(),
        })
    }
}
