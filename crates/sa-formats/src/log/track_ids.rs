//! The ids of episodes and of workers.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::{keys::hash_of, rows::LogRow};
use crate::{
    error::Failure,
    key::Key,
    table::{
        Batch, Field,
        codes::{MISSING, SPELT, spelling},
    },
};

/// The ids of episodes or of workers. A plain number is its own id, and takes no memory.
#[derive(Default)]
pub(super) struct TrackIds {
    field: Option<Field>,
    spelt: HashMap<Box<str>, u32>,
    /// A hash of each of those names, in the order of their ids.
    hashes: Vec<u64>,
    /// By spelling of the present batch: its id, or [`MISSING`] until a row has asked for it.
    of_batch: Vec<u32>,
    /// The latest new name, and whether one has come before the name before it.
    latest: Box<str>,
    pub names_fall: bool,
}

impl TrackIds {
    pub fn new(field: Option<Field>) -> Self {
        Self {
            field,
            ..Self::default()
        }
    }

    /// Moves on to a batch, and returns the codes in its column. There are none without a column.
    pub fn codes<'b>(&mut self, batch: &'b Batch) -> &'b [u32] {
        let Some(ids) = self.field.map(|field| batch.ids(field)) else {
            return &[];
        };
        self.of_batch.clear();
        self.of_batch.resize(ids.spellings().count(), MISSING);
        &ids.codes
    }

    /// The id of a row that has this code.
    #[inline]
    pub fn id(&mut self, batch: &Batch, row: usize, code: u32) -> Result<u32, Failure> {
        let Some(field) = self.field.filter(|_| code >= SPELT) else {
            return Ok(code);
        };
        let place = spelling(code).ok_or_else(|| batch.missing(field, row))?;
        if self.of_batch[place] == MISSING {
            let text = batch.ids(field).spell(code);
            let new = SPELT + self.spelt.len() as u32;
            self.of_batch[place] = match self.spelt.get(&*text) {
                Some(&id) => id,
                None => {
                    self.names_fall |= new > SPELT && comes_before(&text, &self.latest);
                    self.latest = text.as_ref().into();
                    self.hashes.push(hash_of(&text));
                    *self.spelt.entry(text.into()).or_insert(new)
                }
            };
        }
        Ok(self.of_batch[place])
    }

    /// What stands for an id in any log.
    #[inline]
    pub fn hash(&self, id: u32) -> u64 {
        let named = self.hashes.get(id.wrapping_sub(SPELT) as usize);
        named.copied().unwrap_or(id.into())
    }

    /// Puts the number in each episode's name in its place, if the names are like `run1` and `run2`.
    pub fn number(&self, rows: &mut [LogRow]) {
        let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let common = &self.latest[..stem(&self.latest)];
        let mut numbers = vec![0; self.spelt.len()];
        for (name, id) in &self.spelt {
            match name.strip_prefix(common).map(str::parse) {
                Some(Ok(number @ ..SPELT)) => numbers[(id - SPELT) as usize] = number,
                _ => return,
            }
        }
        let mut distinct = numbers.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let are_all_named = rows.iter().all(|row| row.episode >= SPELT);
        if are_all_named && distinct.len() == numbers.len() {
            for row in rows {
                row.episode = numbers[(row.episode - SPELT) as usize];
            }
        }
    }
}

/// Numbers go by value, and names by length first, so that `e9` comes before `e10`.
fn comes_before(one: &str, other: &str) -> bool {
    let by_value = Key::new(one).order(&Key::new(other));
    by_value
        .then((one.len(), one).cmp(&(other.len(), other)))
        .is_lt()
}

/// A set of tracks, which takes a few bits for each if their ids are consecutive.
#[derive(Default)]
pub(super) struct TrackSet(HashMap<u64, u64>);

impl TrackSet {
    /// Whether the track is new.
    pub fn insert(&mut self, track: u64) -> bool {
        let (word, bit) = (self.0.entry(track / 64).or_default(), 1 << (track % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }

    pub fn contains(&self, track: u64) -> bool {
        let word = self.0.get(&(track / 64));
        word.is_some_and(|word| word >> (track % 64) & 1 == 1)
    }
}

/// Among interleaved episodes, the latest flagged rows that no new id has followed.
#[derive(Default)]
pub(super) struct Unfollowed(VecDeque<LogRow>);

impl Unfollowed {
    /// The most workers whose rows are searched.
    const MOST_WORKERS: usize = 4096;

    /// `stride` is the most lines from a worker's row to its next.
    pub fn push(&mut self, row: &LogRow, stride: usize) {
        // A first row may be a turn late, having waited for its next state.
        self.forget_before(row, 2 * stride);
        self.0.push_back(*row);
    }

    /// The one that a first row most likely follows.
    pub fn take_for(&mut self, row: &LogRow, stride: usize) -> Option<LogRow> {
        self.forget_before(row, stride);
        let of_worker = |last: &LogRow| last.worker == row.worker;
        let leads_here = |last: &LogRow| of_worker(last) && last.next == row.state;
        let joined = self.0.iter().position(leads_here);
        let place = joined.or_else(|| self.0.iter().position(of_worker))?;
        self.0.remove(place)
    }

    fn forget_before(&mut self, row: &LogRow, stride: usize) {
        let oldest = row.line.saturating_sub(stride.min(Self::MOST_WORKERS));
        while self.0.pop_front_if(|last| last.line < oldest).is_some() {}
    }
}
