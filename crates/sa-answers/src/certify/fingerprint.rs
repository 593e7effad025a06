//! Knowing steps again, so that none is counted twice.
//!
//! A fingerprint is of the steps, and not of a file's bytes, so it survives compression and a change of
//! format. Saved counts hold fingerprints: the arithmetic here is part of their format.

use sa_formats::log::Vocabulary;
use sa_mdp::Step;
use serde::{Deserialize, Serialize};

/// Two logs may well begin with fewer equal steps than this by chance.
const SHORTEST_BEGINNING: u64 = 100;

/// A hash that guards against slips, not against forgery.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StableHash(u64);

impl StableHash {
    #[inline]
    fn word(&mut self, word: u64) {
        let mixed = (self.0 ^ word).wrapping_add(1);
        let mixed = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = mixed ^ (mixed >> 29);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.word(bytes.len() as u64);
        for &byte in bytes {
            self.word(byte.into());
        }
    }

    fn spelt(self) -> String {
        format!("{:016x}", self.0)
    }

    pub fn of(bytes: &[u8]) -> String {
        let mut hash = Self::default();
        hash.bytes(bytes);
        hash.spelt()
    }
}

/// One log whose steps some counts hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CountedLog {
    /// What it was called, without its folder.
    pub name: String,
    pub steps: u64,
    pub fingerprint: String,
}

impl CountedLog {
    /// Whether two hold the same steps, under any names.
    pub fn is(&self, other: &Self) -> bool {
        self.steps == other.steps && self.fingerprint == other.fingerprint
    }
}

/// Numbers ids in the order in which one log shows them, whatever else has been read.
#[derive(Clone, Debug, Default)]
struct FirstSight {
    /// By index: its place from 1, or 0.
    places: Vec<u32>,
    indices: Vec<u32>,
}

impl FirstSight {
    #[inline]
    fn place(&mut self, index: u32) -> u64 {
        if index as usize >= self.places.len() {
            self.places.resize(index as usize + 1, 0);
        }
        let place = &mut self.places[index as usize];
        if *place == 0 {
            self.indices.push(index);
            *place = self.indices.len() as u32;
        }
        (*place).into()
    }
}

/// How far a log had got.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    steps: u64,
    hash: StableHash,
    states: usize,
    actions: usize,
}

/// Takes the fingerprint of a log, and those of its beginnings that may have been counted before.
#[derive(Clone, Debug, Default)]
pub(super) struct Fingerprinter {
    now: Mark,
    states: FirstSight,
    actions: FirstSight,
    /// The lengths at which to leave a mark, the next one last.
    due: Vec<u64>,
    marks: Vec<Mark>,
}

impl Fingerprinter {
    pub fn new(lengths: impl Iterator<Item = u64>) -> Self {
        let mut due: Vec<_> = lengths.filter(|&n| n >= SHORTEST_BEGINNING).collect();
        due.sort_unstable_by(|a, b| b.cmp(a));
        due.dedup();
        Self {
            due,
            ..Self::default()
        }
    }

    #[inline]
    pub fn add(&mut self, step: &Step) {
        let pair = self.states.place(step.state) << 32 | self.actions.place(step.action);
        let next = step.next.map_or(0, |next| self.states.place(next));
        for word in [pair, next, (step.reward + 0.0).to_bits()] {
            self.now.hash.word(word);
        }
        self.now.steps += 1;
        self.now.states = self.states.indices.len();
        self.now.actions = self.actions.indices.len();
        if self.due.last() == Some(&self.now.steps) {
            self.due.pop();
            self.marks.push(self.now);
        }
    }

    fn at(&self, mark: Mark, names: &Vocabulary) -> String {
        let mut hash = mark.hash;
        for &state in &self.states.indices[..mark.states] {
            hash.bytes(names.states.name(state).as_bytes());
        }
        for &action in &self.actions.indices[..mark.actions] {
            hash.bytes(names.actions.name(action).as_bytes());
        }
        hash.spelt()
    }

    /// Whether the log begins with the whole of an earlier one.
    pub fn continues(&self, earlier: &CountedLog, names: &Vocabulary) -> bool {
        let mark = self.marks.iter().find(|mark| mark.steps == earlier.steps);
        mark.is_some_and(|&mark| self.at(mark, names) == earlier.fingerprint)
    }

    pub fn origin(&self, name: String, names: &Vocabulary) -> CountedLog {
        CountedLog {
            name,
            steps: self.now.steps,
            fingerprint: self.at(self.now, names),
        }
    }
}
