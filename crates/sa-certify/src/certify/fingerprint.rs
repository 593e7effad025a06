//! Knowing steps again, so that none is counted twice.
//!
//! A fingerprint is of the steps, and not of a file's bytes, so it survives compression and a change of
//! format. Saved counts hold fingerprints: the arithmetic here is part of their format.
//!
//! Steps that were cut off are passed over, as a log that grows may come to show where they went.

use std::{collections::BTreeSet, f64::consts::PI};

use foldhash::HashMap;
use sa_experience::Counts;
use sa_formats::log::{RowSamples, Vocabulary};
use sa_mdp::Step;
use sa_report::StableHash;
use serde::{Deserialize, Serialize};

/// Two logs may well begin with fewer equal steps than this by chance.
pub(super) const SHORTEST_BEGINNING: u64 = 100;

/// Among so many logs, as with a file for each episode, longer ones may too. Only surprises then show a copy.
pub(super) const MANY_LOGS: usize = 10;

/// One log whose steps some counts hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CountedLog {
    /// What it was called, without its folder.
    pub name: String,
    /// How many were not cut off.
    pub steps: u64,
    pub fingerprint: String,
    /// As [`Fingerprinter::surprises`].
    pub surprises: u64,
    pub totals: Option<Totals>,
    pub rows: RowSamples,
    /// For a live run: what its draws are known by.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub identity: BTreeSet<String>,
    /// Whether it was counted by an earlier call.
    #[serde(skip)]
    pub is_saved: bool,
}

impl CountedLog {
    /// Whether two are the same log, or the same live run, under any names.
    pub fn is(&self, other: &Self) -> bool {
        if self.identity.is_empty() || other.identity.is_empty() {
            return self.steps == other.steps && self.fingerprint == other.fingerprint;
        }
        !self.identity.is_disjoint(&other.identity)
    }
}

/// A fingerprint of some steps in any order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Totals {
    pub hash: u64,
    /// Fresh draws of the same pairs have these totals with a probability of about `2^−bits`.
    pub bits: f64,
}

/// The steps of one pair.
#[derive(Clone, Copy, Debug)]
struct PairSteps {
    /// The last next state and reward.
    last: (Option<u32>, u64),
    surprises: u64,
    /// The sum of the hashes of the rewards.
    rewards: u64,
}

/// Numbers ids in the order in which one log shows them, whatever else has been read.
#[derive(Clone, Debug, Default)]
struct FirstSight {
    /// By index: its place from 1, or 0.
    places: Vec<u32>,
    indices: Vec<u32>,
}

impl FirstSight {
    #[inline(always)]
    fn place(&mut self, index: u32) -> u64 {
        match self.places.get(index as usize) {
            Some(&place @ 1..) => place.into(),
            _ => self.add(index),
        }
    }

    #[cold]
    fn add(&mut self, index: u32) -> u64 {
        self.places
            .resize(self.places.len().max(index as usize + 1), 0);
        self.indices.push(index);
        self.places[index as usize] = self.indices.len() as u32;
        self.indices.len() as u64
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
    /// Marks at lengths that are the same in every log, each an eighth above the last.
    milestones: Vec<Mark>,
    /// Of the steps that were cut off before any other came, which tells logs apart that have no others.
    cut_offs: StableHash,
    pairs: HashMap<(u32, u32), PairSteps>,
    /// How many outcomes differed from their pair's last. Each halves the chance that fresh draws repeat the steps.
    pub surprises: u64,
    /// A bit for each reward that was a surprise by itself, chosen by its hash.
    varied_rewards: u64,
}

impl Fingerprinter {
    pub fn new(lengths: impl Iterator<Item = u64>) -> Self {
        let mut due: Vec<_> = lengths.filter(|&n| n > 0).collect();
        due.sort_unstable_by(|a, b| b.cmp(a));
        due.dedup();
        Self {
            due,
            ..Self::default()
        }
    }

    pub fn add(&mut self, steps: &[Step]) {
        for run in steps.split_inclusive(is_cut_off) {
            let cut_off = run.last().filter(|last| is_cut_off(last));
            self.add_shown(&run[..run.len() - usize::from(cut_off.is_some())]);
            if let Some(step) = cut_off.filter(|_| self.now.steps == 0) {
                self.cut_offs
                    .word(u64::from(step.state) << 32 | u64::from(step.action));
                self.cut_offs.word((step.reward + 0.0).to_bits());
            }
        }
    }

    fn add_shown(&mut self, mut steps: &[Step]) {
        while !steps.is_empty() {
            let last = self.milestones.last().map(|mark| mark.steps);
            let milestone = last.map_or(SHORTEST_BEGINNING, |steps| steps + steps / 8);
            let stop = self.due.last().map_or(milestone, |&due| due.min(milestone));
            let (now, later) =
                steps.split_at((stop - self.now.steps).min(steps.len() as u64) as usize);
            self.advance(now);
            if self.due.pop_if(|due| *due == self.now.steps).is_some() {
                self.marks.push(self.now);
            }
            if self.now.steps == milestone {
                self.milestones.push(self.now);
            }
            steps = later;
        }
    }

    fn advance(&mut self, steps: &[Step]) {
        let mut hash = self.now.hash;
        for step in steps {
            hash.word(self.states.place(step.state) << 32 | self.actions.place(step.action));
            hash.word(step.next.map_or(0, |next| self.states.place(next)));
            hash.word((step.reward + 0.0).to_bits());
        }
        // In a loop of its own, the processor can wait for the entries of many pairs together.
        steps.iter().for_each(|step| self.note_outcome(step));
        self.now = Mark {
            steps: self.now.steps + steps.len() as u64,
            hash,
            states: self.states.indices.len(),
            actions: self.actions.indices.len(),
        };
    }

    #[inline]
    fn note_outcome(&mut self, step: &Step) {
        let mut reward = StableHash::default();
        reward.word((step.reward + 0.0).to_bits());
        reward.word(0);
        let outcome = (step.next, reward.0);
        let pair = self.pairs.entry((step.state, step.action));
        let pair = pair.or_insert(PairSteps {
            last: outcome,
            surprises: 0,
            rewards: 0,
        });
        let last = std::mem::replace(&mut pair.last, outcome);
        pair.rewards = pair.rewards.wrapping_add(reward.0);
        pair.surprises += u64::from(last != outcome);
        self.surprises += u64::from(last != outcome);
        self.varied_rewards |=
            u64::from(last != outcome && last.0 == step.next) << (reward.0 >> 58);
    }

    /// A count whose variance is `v` comes again with a probability of about `1/√(2πv)`, and a pair's surprises are
    /// about `2v`. Rewards of many sizes are less likely still to come again.
    fn totals(&self, counts: &Counts, names: &Vocabulary) -> Totals {
        let of_pair = |state: u32, action: u32, word: u64| {
            let mut hash = StableHash(word);
            hash.bytes(names.states.name(state).as_bytes());
            hash.bytes(names.actions.name(action).as_bytes());
            hash
        };
        let (mut sum, mut bits) = (0_u64, 0);
        for (&(state, action), pair) in &self.pairs {
            sum = sum.wrapping_add(of_pair(state, action, pair.rewards).0);
            // In whole tenths, so that their order does not matter.
            bits += (5.0 * libm::log2(PI * pair.surprises as f64)) as u64;
        }
        for seen in counts.transitions() {
            if seen.next != Some(Step::UNKNOWN_STATE) {
                let mut hash = of_pair(seen.state, seen.action, seen.times);
                hash.bytes(seen.next.map_or("", |it| names.states.name(it)).as_bytes());
                sum = sum.wrapping_add(hash.0);
            }
        }
        Totals {
            hash: sum,
            bits: bits as f64 / 10.0
                + f64::from(self.varied_rewards.count_ones().saturating_sub(8)),
        }
    }

    /// How many were not cut off.
    pub fn steps(&self) -> u64 {
        self.now.steps
    }

    /// The fingerprint of all the steps.
    pub fn so_far(&self, names: &Vocabulary) -> String {
        match self.now.steps {
            0 => self.cut_offs.spelt(),
            _ => self.at(self.now, names),
        }
    }

    /// How many first steps two logs share, if that is all or nearly all of the shorter.
    pub fn shared_beginning(&self, other: &Self, names: &Vocabulary) -> Option<u64> {
        let last = self
            .milestones
            .len()
            .min(other.milestones.len())
            .checked_sub(1)?;
        let (mine, theirs) = (self.milestones[last], other.milestones[last]);
        let is_shared =
            mine.hash.0 == theirs.hash.0 && self.at(mine, names) == other.at(theirs, names);
        is_shared.then_some(mine.steps)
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

    /// `counts` are those of the same steps.
    pub fn origin(&self, name: String, counts: &Counts, names: &Vocabulary) -> CountedLog {
        CountedLog {
            name,
            steps: self.now.steps,
            fingerprint: self.so_far(names),
            surprises: self.surprises,
            totals: Some(self.totals(counts, names)),
            ..CountedLog::default()
        }
    }
}

fn is_cut_off(step: &Step) -> bool {
    step.next == Some(Step::UNKNOWN_STATE)
}

/// Finds a stretch of steps that two logs share, wherever it lies in each.
///
/// Each run of 128 steps has a hash, of which one in 32 is kept. A run counts only if many of its
/// outcomes differ from their pair's last, as runs without chance in them recur by themselves.
#[derive(Clone, Debug, Default)]
pub(super) struct Stretches {
    log: usize,
    /// Each step shifts these by one bit, so that they forget all but the last 128.
    hash: u128,
    surprises: u128,
    /// The hashes of a recent pair and of its outcome, in a slot that the pair chooses.
    outcomes: Vec<(u64, u64)>,
    /// The hashes that were kept, each with its log.
    kept: Vec<(u64, usize)>,
}

impl Stretches {
    const SLOTS: usize = 1 << 14;
    const FEWEST_SURPRISES: u32 = 24;
    const ONE_IN: u64 = 32;

    pub fn add(&mut self, log: usize, steps: &[Step]) {
        self.outcomes.resize(Self::SLOTS, (0, 0));
        if std::mem::replace(&mut self.log, log) != log {
            (self.hash, self.surprises) = (0, 0);
        }
        for step in steps.iter().filter(|step| !is_cut_off(step)) {
            let mut pair = StableHash::default();
            pair.word(u64::from(step.state) << 32 | u64::from(step.action));
            let mut outcome = pair;
            outcome.word(step.next.map_or(u64::MAX, u64::from));
            outcome.word((step.reward + 0.0).to_bits());
            let slot = &mut self.outcomes[pair.0 as usize % Self::SLOTS];
            let last = std::mem::replace(slot, (pair.0, outcome.0));
            self.surprises =
                self.surprises << 1 | u128::from(last.0 == pair.0 && last.1 != outcome.0);
            self.hash = (self.hash << 1).wrapping_add(outcome.0.into());
            let mut run = StableHash((self.hash >> 64) as u64);
            run.word(0);
            run.word(self.hash as u64);
            if run.0.is_multiple_of(Self::ONE_IN)
                && self.surprises.count_ones() >= Self::FEWEST_SURPRISES
            {
                self.kept.push((run.0, log));
            }
        }
    }

    /// Two logs that share a run. One that recurs within a log is a pattern, and shows nothing.
    pub fn shared(mut self) -> Option<(usize, usize)> {
        self.kept.sort_unstable();
        let mut runs = self.kept.chunk_by(|a, b| a.0 == b.0);
        let run = runs.find(|run| run.len() > 1 && run.windows(2).all(|two| two[0] != two[1]))?;
        Some((run[0].1, run[1].1))
    }
}

/// The fingerprints of some logs that were counted before, as in a [folder](super::CertifyFolder::prepare).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedLogs(pub(super) Vec<CountedLog>);

impl SavedLogs {
    /// Adds some more.
    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }
}
