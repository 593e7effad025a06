//! Finding a side file's ids in a model.

use std::borrow::Cow;

use foldhash::HashMap;
use sa_mdp::Mdp;

use crate::{
    error::{Cause, Failure},
    key::{self, Key},
    table::{Batch, Field},
};

/// Indices by id.
struct Index {
    by_key: HashMap<Key, usize>,
    exact: bool,
}

impl Index {
    /// Ids are compared letter for letter if two of them would otherwise be one.
    fn new<'a>(
        ids: impl ExactSizeIterator<Item = (Cow<'a, str>, usize)> + Clone,
        exact: bool,
    ) -> Self {
        let by_key: HashMap<_, _> = ids
            .clone()
            .map(|(id, index)| (Key::of(&id, exact), index))
            .collect();
        if by_key.len() < ids.len() && !exact {
            Self::new(ids, true)
        } else {
            Self { by_key, exact }
        }
    }

    fn get(&self, id: &str) -> Option<usize> {
        let get = |id| self.by_key.get(&Key::of(id, self.exact)).copied();
        get(id).or_else(|| get(key::unescaped(id)?))
    }
}

/// A model's states and actions, by id.
pub(super) struct Lookup<'a> {
    mdp: &'a Mdp,
    states: Index,
    actions: Index,
}

impl<'a> Lookup<'a> {
    pub fn new(mdp: &'a Mdp, exact: bool) -> Self {
        let states = (0..mdp.state_count()).map(|state| (mdp.state_name(state), state));
        let mut actions = mdp.actions().to_vec();
        actions.sort_unstable();
        actions.dedup();
        let actions = actions
            .iter()
            .map(|&a| (mdp.action_names().get(a as usize), a as usize));
        Self {
            mdp,
            states: Index::new(states, exact),
            actions: Index::new(actions, exact),
        }
    }

    /// The state that a cell names.
    pub fn state(&self, batch: &Batch, row: usize, field: Field) -> Result<usize, Failure> {
        let id = batch.required_id(field, row)?;
        self.states
            .get(&id)
            .ok_or_else(|| batch.fail(row, Cause::UnknownState { state: id.into() }))
    }

    /// The pair of `state` with the action that a cell names.
    pub fn pair(
        &self,
        batch: &Batch,
        row: usize,
        field: Field,
        state: usize,
    ) -> Result<usize, Failure> {
        let id = batch.required_id(field, row)?;
        let pairs = self.mdp.pairs(state);
        // A state's pairs are in the order of their actions.
        let place = |action| {
            self.mdp.actions()[pairs.clone()]
                .binary_search(&(action as u32))
                .ok()
        };
        match self.actions.get(&id).and_then(place) {
            Some(place) => Ok(pairs.start + place),
            None => Err(batch.fail(
                row,
                Cause::UnknownAction {
                    state: self.mdp.state_name(state).into(),
                    action: id.into(),
                    available: pairs
                        .map(|pair| self.mdp.action_name(pair).into())
                        .collect(),
                },
            )),
        }
    }
}

/// Which states and which pairs have had a row.
pub(super) struct Seen<'a> {
    mdp: &'a Mdp,
    /// By state, the line of its first row.
    lines: Vec<Option<usize>>,
    pairs: Vec<bool>,
}

impl<'a> Seen<'a> {
    pub fn new(mdp: &'a Mdp) -> Self {
        Self {
            mdp,
            lines: vec![None; mdp.state_count()],
            pairs: vec![false; mdp.pair_count()],
        }
    }

    /// Notes a row for a state, which may have several.
    pub fn note_state(&mut self, state: usize, line: usize) {
        self.lines[state].get_or_insert(line);
    }

    /// Notes a row for a state, and refuses it unless it is the first.
    pub fn only_row_of_state(&mut self, state: usize, line: usize) -> Result<(), Failure> {
        match self.lines[state].replace(line) {
            Some(_) => Err(self.repeated(state, None, line)),
            None => Ok(()),
        }
    }

    /// Notes a row for a pair, and refuses it unless it is the first.
    pub fn only_row_of_pair(&mut self, pair: usize, line: usize) -> Result<(), Failure> {
        if std::mem::replace(&mut self.pairs[pair], true) {
            return Err(self.repeated(self.mdp.state_of(pair), Some(pair), line));
        }
        Ok(())
    }

    fn repeated(&self, state: usize, pair: Option<usize>, line: usize) -> Failure {
        let state = self.mdp.state_name(state).into();
        let action = pair.map(|pair| self.mdp.action_name(pair).into());
        Failure::on_line(line, Cause::RepeatedRow { state, action })
    }

    /// The line of the first row for a state.
    pub fn line(&self, state: usize) -> usize {
        self.lines[state].unwrap_or_default()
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
