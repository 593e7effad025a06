//! Finding a side file's ids in a model.

use std::collections::HashMap;

use crate::{
    cursor::Cursor,
    error::{Cause, Failure},
    key::Key,
};
use sa_mdp::Mdp;

/// A model's states and actions, by id.
pub(crate) struct Lookup<'a> {
    mdp: &'a Mdp,
    states: HashMap<Key, usize>,
    actions: HashMap<Key, u32>,
}

impl<'a> Lookup<'a> {
    pub fn new(mdp: &'a Mdp) -> Self {
        let states = (0..mdp.state_count()).map(|state| (Key::new(&mdp.state_name(state)), state));
        let mut actions = mdp.actions().to_vec();
        actions.sort_unstable();
        actions.dedup();
        let key = |action: u32| Key::new(&mdp.action_names().get(action as usize));
        let actions = actions.into_iter().map(|action| (key(action), action));
        Self {
            mdp,
            states: states.collect(),
            actions: actions.collect(),
        }
    }

    /// The state that a cell names.
    pub fn state(&self, row: &Cursor<'_>, column: usize) -> Result<usize, Failure> {
        let id = row.id(column)?;
        let state = self.states.get(&Key::new(&id)).copied();
        state.ok_or_else(|| row.fail(Cause::UnknownState { state: id.into() }))
    }

    /// The pair of `state` with the action that a cell names.
    pub fn pair(&self, row: &Cursor<'_>, state: usize, column: usize) -> Result<usize, Failure> {
        let (id, pairs) = (row.id(column)?, self.mdp.pairs(state));
        // A state's pairs are in the order of their actions.
        let place = |action| self.mdp.actions()[pairs.clone()].binary_search(action).ok();
        match self.actions.get(&Key::new(&id)).and_then(place) {
            Some(place) => Ok(pairs.start + place),
            None => Err(row.fail(Cause::UnknownAction {
                state: self.mdp.state_name(state).into(),
                action: id.into(),
                available: pairs
                    .map(|pair| self.mdp.action_name(pair).into())
                    .collect(),
            })),
        }
    }
}

/// Which states, or which pairs, have had a row.
pub(crate) struct Seen<'a> {
    mdp: &'a Mdp,
    by_pair: bool,
    /// The line of the first row.
    lines: Vec<Option<usize>>,
}

impl<'a> Seen<'a> {
    pub fn states(mdp: &'a Mdp) -> Self {
        Self {
            mdp,
            by_pair: false,
            lines: vec![None; mdp.state_count()],
        }
    }

    pub fn pairs(mdp: &'a Mdp) -> Self {
        Self {
            mdp,
            by_pair: true,
            lines: vec![None; mdp.pair_count()],
        }
    }

    pub fn capacity(&self) -> usize {
        self.lines.len()
    }

    /// Notes a row, and says whether it is the first.
    pub fn note(&mut self, index: usize, row: &Cursor<'_>) -> bool {
        *self.lines[index].get_or_insert(row.line()) == row.line()
    }

    /// Notes a row, and refuses it unless it is the first.
    pub fn mark(&mut self, index: usize, row: &Cursor<'_>) -> Result<(), Failure> {
        if self.note(index, row) {
            return Ok(());
        }
        let state = if self.by_pair {
            self.mdp.state_of(index)
        } else {
            index
        };
        let action = self.by_pair.then(|| self.mdp.action_name(index).into());
        Err(row.fail(Cause::RepeatedRow {
            state: self.mdp.state_name(state).into(),
            action,
        }))
    }

    /// The line of the first row for a state or pair.
    pub fn line(&self, index: usize) -> usize {
        self.lines[index].unwrap_or_default()
    }

    /// Refuses a file that leaves out a state with actions.
    pub fn require_all_but_the_end(&self) -> Result<(), Cause> {
        let absent = |&s: &usize| self.lines[s].is_none() && !self.mdp.pairs(s).is_empty();
        match (0..self.mdp.state_count()).find(absent) {
            Some(state) => Err(Cause::MissingState {
                state: self.mdp.state_name(state).into(),
            }),
            None => Ok(()),
        }
    }
}
