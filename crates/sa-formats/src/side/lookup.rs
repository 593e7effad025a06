//! Finding a side file's ids in a model.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sa_mdp::Mdp;

use super::rows::{Ids, PairValue};
use crate::{
    Role,
    error::{Cause, Failure},
    key::{self, Key},
    table::{Batch, Field, Kind, Table},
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

/// A model's states and actions by id, with the columns that name them.
pub(super) struct Lookup<'a> {
    mdp: &'a Mdp,
    states: Index,
    actions: Index,
    state_field: Field,
    /// That of the states again, if the table has no actions.
    action_field: Field,
}

impl<'a> Lookup<'a> {
    pub fn select(
        table: &mut Table<'_>,
        mdp: &'a Mdp,
        has_actions: bool,
        exact: bool,
    ) -> Result<Self, Failure> {
        let states = (0..mdp.state_count()).map(|state| (mdp.state_name(state), state));
        let actions = mdp.actions().iter().sorted_unstable().dedup().collect_vec();
        let actions = actions
            .iter()
            .map(|&&a| (mdp.action_names().get(a as usize), a as usize));
        let state_field = table.required(Role::State, Kind::Id)?;
        Ok(Self {
            mdp,
            states: Index::new(states, exact),
            actions: Index::new(actions, exact),
            state_field,
            action_field: match has_actions {
                true => table.required(Role::Action, Kind::Id)?,
                false => state_field,
            },
        })
    }

    fn pair(&self, state: u32, action: u32) -> Option<usize> {
        // A state's pairs are in the order of their actions.
        let pairs = self.mdp.pairs(state as usize);
        let place = self.mdp.actions()[pairs.clone()].binary_search(&action);
        place.ok().map(|place| pairs.start + place)
    }

    /// The numbers of some rows by pair or, without actions, by state. The rest are 0.
    pub fn spread(&self, rows: &[PairValue]) -> Vec<f64> {
        let of_pairs = self.action_field != self.state_field;
        let counts = [self.mdp.state_count(), self.mdp.pair_count()];
        let mut all = vec![0.0; counts[usize::from(of_pairs)]];
        for row in rows {
            let pair = self.pair(row.state, row.action).filter(|_| of_pairs);
            all[pair.unwrap_or(row.state as usize)] = row.value;
        }
        all
    }

    /// Refuses a file that leaves out a state with actions.
    pub fn require_all_but_the_end(
        &self,
        listed: impl Iterator<Item = usize>,
    ) -> Result<(), Cause> {
        let listed: HashSet<_> = listed.collect();
        match self.mdp.live_states().find(|it| !listed.contains(it)) {
            Some(state) => Err(Cause::MissingState {
                state: self.mdp.state_name(state).into(),
            }),
            None => Ok(()),
        }
    }
}

impl Ids for Lookup<'_> {
    fn state(&mut self, batch: &Batch, row: usize) -> Result<u32, Failure> {
        let id = batch.required_id(self.state_field, row)?;
        let state = self.states.get(&id).map(|state| state as u32);
        state.ok_or_else(|| batch.fail(row, Cause::UnknownState { state: id.into() }))
    }

    fn action(&mut self, batch: &Batch, row: usize, state: u32) -> Result<u32, Failure> {
        let id = batch.required_id(self.action_field, row)?;
        let action = self.actions.get(&id).map(|action| action as u32);
        if let Some(action) = action.filter(|&it| self.pair(state, it).is_some()) {
            return Ok(action);
        }
        let pairs = self.mdp.pairs(state as usize);
        let cause = Cause::UnknownAction {
            state: self.state_name(state),
            action: id.into(),
            available: pairs.map(|it| self.mdp.action_name(it).into()).collect(),
        };
        Err(batch.fail(row, cause))
    }

    fn is_end(&mut self, batch: &Batch, row: usize, _: Option<Field>) -> Result<bool, Failure> {
        let state = self.state(batch, row)?;
        Ok(self.mdp.pairs(state as usize).is_empty())
    }

    fn state_name(&self, state: u32) -> String {
        self.mdp.state_name(state as usize).into()
    }

    fn action_name(&self, action: u32) -> String {
        self.mdp.action_names().get(action as usize).into()
    }
}
