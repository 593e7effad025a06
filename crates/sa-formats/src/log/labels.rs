//! The names of the states and actions of logs.

use foldhash::HashMap;
use sa_mdp::build::check_size;

use crate::{
    error::{Cause, Failure},
    key::{self, Key},
    table::{Batch, Field, codes::MISSING},
};

/// The states and the actions that have been met, in any log or side file.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    /// The states.
    pub states: Labels,
    /// The actions, of all states together.
    pub actions: Labels,
}

impl Vocabulary {
    /// An empty one. With `exact_names`, `1` and `1.0` are two ids.
    pub fn new(exact_names: bool) -> Self {
        let labels = Labels {
            exact: exact_names,
            ..Labels::default()
        };
        Self {
            states: labels.clone(),
            actions: labels,
        }
    }
}

/// Ids with their indices, which count from 0 in the order in which the ids were met.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    names: Vec<String>,
    indices: HashMap<Key, u32>,
    exact: bool,
}

impl Labels {
    /// The index of an id, which is added if it is new.
    pub fn intern(&mut self, id: &str) -> u32 {
        *self
            .indices
            .entry(Key::of(id, self.exact))
            .or_insert_with(|| {
                self.names.push(id.into());
                self.names.len() as u32 - 1
            })
    }

    /// The index of an id, if it has been met.
    pub fn find(&self, id: &str) -> Option<u32> {
        self.indices.get(&Key::of(id, self.exact)).copied()
    }

    /// An id as it was first written.
    ///
    /// # Panics
    /// If there is no such index.
    pub fn name(&self, index: u32) -> &str {
        &self.names[index as usize]
    }

    /// Every id, by index.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of ids.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The indices in the order in which a model lists its ids: numbers by value, then names as they were met.
    pub fn in_order(&self) -> Vec<u32> {
        let keys: Vec<_> = self.names.iter().map(|name| Key::new(name)).collect();
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        order.sort_by(|&a, &b| keys[a as usize].order(&keys[b as usize]));
        order
    }
}

/// Plain numbers below this are looked up in an array.
const SMALL_IDS: usize = 1 << 22;

/// Gives the ids of one column their indices, and remembers them.
pub(super) struct Resolver {
    pub field: Field,
    what: &'static str,
    /// By plain code, or [`MISSING`] if it has not been met.
    small: Vec<u32>,
    others: HashMap<Box<str>, u32>,
    /// How this column spells an index, where that is not how it was first written.
    spellings: HashMap<u32, Box<str>>,
}

impl Resolver {
    pub fn new(field: Field, what: &'static str) -> Self {
        Self {
            field,
            what,
            small: vec![],
            others: HashMap::default(),
            spellings: HashMap::default(),
        }
    }

    /// The index of a row's id, or [`MISSING`] if the cell is empty or holds a marker such as `NA`.
    #[inline]
    pub fn index(
        &mut self,
        batch: &Batch,
        row: usize,
        labels: &mut Labels,
    ) -> Result<u32, Failure> {
        let code = batch.ids(self.field).codes[row];
        match self.small.get(code as usize) {
            Some(&index) if index != MISSING => Ok(index),
            _ if code == MISSING => Ok(MISSING),
            _ => self.look_up(batch, row, code, labels),
        }
    }

    fn look_up(
        &mut self,
        batch: &Batch,
        row: usize,
        code: u32,
        labels: &mut Labels,
    ) -> Result<u32, Failure> {
        let id = batch.ids(self.field).spell(code);
        if let Some(&index) = self.others.get(&*id) {
            return Ok(index);
        }
        let index = if key::is_missing(&id) && !labels.exact {
            MISSING
        } else {
            self.add(&id, labels)
                .map_err(|cause| batch.fail(row, cause))?
        };
        if (code as usize) < SMALL_IDS {
            self.small
                .resize(self.small.len().max(code as usize + 1), MISSING);
            self.small[code as usize] = index;
        } else {
            self.others.insert(id.into(), index);
        }
        Ok(index)
    }

    /// Interns a spelling that is new to this column, unless it may be meant as another id than it would get.
    fn add(&mut self, id: &str, labels: &mut Labels) -> Result<u32, Cause> {
        let index = labels.intern(id);
        check_size(self.what, labels.len())?;
        let first = labels.name(index);
        if first == id && self.spellings.is_empty() || matches!(Key::new(id), Key::Name(_)) {
            return Ok(index);
        }
        let is_small = |id: &str| {
            let code = crate::table::codes::plain(id.as_bytes());
            code.is_some_and(|code| self.small.get(code as usize) == Some(&index))
        };
        let is_here = self.others.contains_key(first) || is_small(first);
        let earlier = self.spellings.get(&index).map(|other| (&**other, true));
        let rival = [(first, is_here)]
            .into_iter()
            .chain(earlier)
            .find(|&(other, is_here)| key::may_differ(id, other, is_here));
        if let Some((other, _)) = rival {
            return Err(Cause::SimilarIds {
                what: self.what,
                id: id.into(),
                other: other.into(),
                other_line: None,
            });
        }
        if first != id {
            self.spellings.insert(index, id.into());
        }
        Ok(index)
    }

    /// Why a row's id cannot be missing.
    #[cold]
    pub fn missing(&self, batch: &Batch, row: usize) -> Failure {
        match batch.id(self.field, row) {
            Some(id) => batch.fail(
                row,
                Cause::MissingId {
                    what: self.what,
                    id: id.into(),
                },
            ),
            None => batch.missing(self.field, row),
        }
    }
}
