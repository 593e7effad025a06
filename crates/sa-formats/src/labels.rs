//! The names of the states and actions of logs.

use foldhash::HashMap;
use sa_mdp::build::check_size;

use crate::{
    error::{Cause, Failure},
    key::{self, Key, fold},
    table::{
        Batch, Field,
        codes::{self, MISSING},
    },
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
    /// By a name without its letter case and spacing: the first id that has it, and is not spelt so.
    folded: HashMap<Box<str>, u32>,
    exact: bool,
}

impl Labels {
    /// The index of an id, which is added if it is new.
    pub fn intern(&mut self, id: &str) -> u32 {
        *self
            .indices
            .entry(Key::of(id, self.exact))
            .or_insert_with(|| {
                let index = self.names.len() as u32;
                if let Some(folded) = other_spelling(id).filter(|_| !self.exact) {
                    self.folded.entry(folded.into()).or_insert(index);
                }
                self.names.push(id.into());
                index
            })
    }

    /// Another id that differs from this one only in letter case or spacing.
    fn lookalike(&self, index: u32) -> Option<&str> {
        let id = self.name(index);
        let others = match other_spelling(id) {
            Some(folded) => [self.folded.get(&*folded).copied(), self.find(&folded)],
            None => [self.folded.get(id).copied(), None],
        };
        let others = others.into_iter().flatten().filter(|&other| other != index);
        others
            .map(|other| self.name(other))
            .find(|other| !are_boards(id, other))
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

/// A name without its letter case and spacing, if that is not how it is spelt.
fn other_spelling(id: &str) -> Option<String> {
    let folded = id.contains(char::is_alphabetic).then(|| fold(id))?;
    (folded != id).then(|| folded.into_owned())
}

/// Whether two names are such as `X  O ` and `X O  `, in which the places of the spaces matter.
fn are_boards(a: &str, b: &str) -> bool {
    let spaces = |name: &str| name.matches(' ').count();
    a.len() == b.len() && spaces(a) == spaces(b) && spaces(a) > 1 && !a.eq_ignore_ascii_case(b)
}

/// Plain numbers below this are looked up in an array.
const SMALL_IDS: usize = 1 << 22;

/// Gives the ids of one column their indices, and remembers them.
#[derive(Default)]
pub(crate) struct Resolver {
    pub field: Field,
    what: &'static str,
    /// By plain code, or [`MISSING`] if it has not been met.
    small: Vec<u32>,
    /// The other plain codes, and the other ids.
    large: HashMap<u32, u32>,
    others: HashMap<Box<str>, u32>,
    /// What [`recall`](Self::recall) last found.
    known: Vec<u32>,
    /// How this column spells an index, where that is not how it was first written.
    spellings: HashMap<u32, Box<str>>,
}

impl Resolver {
    pub fn new(field: Field, what: &'static str) -> Self {
        Self {
            field,
            what,
            ..Self::default()
        }
    }

    /// Each row's index if this column has had its id before, or [`MISSING`] where [`index`](Self::index) must be asked.
    pub fn recall(&mut self, batch: &Batch) -> &[u32] {
        let ids = batch.ids(self.field);
        let found = |index: Option<&u32>| index.copied().unwrap_or(MISSING);
        let spelt: Vec<u32> = ids
            .spellings()
            .map(|id| found(self.others.get(id)))
            .collect();
        let (small, large) = (&self.small[..], &self.large);
        self.known.clear();
        self.known.extend(ids.codes.iter().map(|&code| {
            match (small.get(code as usize), codes::spelling(code)) {
                (Some(&index), _) => index,
                (None, Some(place)) => spelt[place],
                (None, None) => found(large.get(&code)),
            }
        }));
        &self.known
    }

    /// The index of a row's id, or [`MISSING`] if the cell is empty or holds a marker such as `NA`.
    pub fn index(
        &mut self,
        batch: &Batch,
        row: usize,
        labels: &mut Labels,
    ) -> Result<u32, Failure> {
        let code = batch.ids(self.field).codes[row];
        if code == MISSING {
            return Ok(MISSING);
        }
        if let Some(index) = self.of_plain(code) {
            return Ok(index);
        }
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
        } else if codes::spelling(code).is_none() {
            self.large.insert(code, index);
        } else {
            self.others.insert(id.into(), index);
        }
        Ok(index)
    }

    /// The index of a plain code that this column has had.
    fn of_plain(&self, code: u32) -> Option<u32> {
        let index = self
            .small
            .get(code as usize)
            .or_else(|| self.large.get(&code));
        index.copied().filter(|&index| index != MISSING)
    }

    /// Interns a spelling that is new to this column, unless it may be meant as another id than it would get.
    fn add(&mut self, id: &str, labels: &mut Labels) -> Result<u32, Cause> {
        let known = labels.len();
        let index = labels.intern(id);
        check_size(self.what, labels.len())?;
        if labels.len() > known && !labels.exact {
            if key::is_rounded(id) {
                let (what, id) = (self.what, id.into());
                return Err(Cause::RoundedId { what, id });
            }
            if let Some(other) = labels.lookalike(index) {
                return Err(self.similar(id, other));
            }
        }
        let first = labels.name(index);
        if first == id && self.spellings.is_empty() || matches!(Key::new(id), Key::Name(_)) {
            return Ok(index);
        }
        let plain = codes::plain(first.as_bytes()).and_then(|code| self.of_plain(code));
        let is_here = self.others.contains_key(first) || plain == Some(index);
        let earlier = self.spellings.get(&index).map(|other| (&**other, true));
        let rival = [(first, is_here)]
            .into_iter()
            .chain(earlier)
            .find(|&(other, is_here)| key::may_differ(id, other, is_here));
        if let Some((other, _)) = rival {
            return Err(self.similar(id, other));
        }
        if first != id {
            self.spellings.insert(index, id.into());
        }
        Ok(index)
    }

    fn similar(&self, id: &str, other: &str) -> Cause {
        Cause::SimilarIds {
            what: self.what,
            id: id.into(),
            other: other.into(),
            other_line: None,
        }
    }

    /// Why a row's id cannot be missing.
    #[cold]
    pub fn missing(&self, batch: &Batch, row: usize) -> Failure {
        match batch.id(self.field, row) {
            Some(id) => {
                let (what, id) = (self.what, id.into());
                batch.fail(row, Cause::MissingId { what, id })
            }
            None => batch.missing(self.field, row),
        }
    }
}
