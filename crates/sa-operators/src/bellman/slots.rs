//! Where the kernel of one pair at each step keeps each Q-value.
//!
//! A *record* holds eight places for each of eight replicates, in a cache line each, then a line of their
//! exact values and one of `1/w`. A pair's *slot* is the index of its place for the first replicate. So
//! everything about a pair is at a constant distance from its slot.
//!
//! A state takes whole *groups* of places, so that its best is quick to find, and a spare place holds
//! [`SPARE`]. The end comes last, with the value 0. Values are signed so that they are maximised.

use super::exact::Exact;
use crate::draw::{MOST_LANES, Move};

/// The numbers in a cache line.
pub(super) const LINE: usize = 8;

/// Where a record has the exact values and `1/w`, and its length.
pub(super) const EXACT: usize = MOST_LANES * LINE;
pub(super) const SCALE: usize = EXACT + LINE;
pub(super) const RECORD: usize = SCALE + LINE;

/// No value is below it, and unlike −∞ it is at distance 0 from itself.
pub(super) const SPARE: f64 = f64::MIN;

/// Finds what follows a slot in a table, without a check of bounds for each slot: those would be a third
/// of the kernel. The table must be [`padded_len`](Self::padded_len) long.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    /// It changes no slot.
    mask: u32,
}

impl Window {
    #[inline(always)]
    pub fn padded_len(self) -> usize {
        self.mask as usize + RECORD
    }

    /// A record's length of the table, from `slot` on.
    #[inline(always)]
    pub fn at<T>(self, table: &[T], slot: u32) -> &[T] {
        let first = (slot & self.mask) as usize;
        &table[..self.padded_len()][first..first + RECORD]
    }

    #[inline(always)]
    pub fn at_mut<T>(self, table: &mut [T], slot: u32) -> &mut [T] {
        let first = (slot & self.mask) as usize;
        &mut table[..self.padded_len()][first..first + RECORD]
    }
}

/// The size of a group, which is the least that holds any state's actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Group {
    One = 1,
    Four = 4,
    /// A state may take several of these.
    Line = 8,
}

#[derive(Clone, Debug)]
pub(super) struct Slots {
    pub group: Group,
    pub discount: f64,
    pub sign: f64,
    /// By pair.
    pub by_pair: Vec<u32>,
    /// The first of each state, and of the end.
    pub by_state: Vec<u32>,
    /// By group: how many its state has from there on.
    groups_left: Vec<u32>,
    /// How many groups each state has, if that is the same for all.
    groups_each: Option<usize>,
}

impl Slots {
    pub fn new(exact: &Exact) -> Self {
        let mdp = &exact.sampler.mdp;
        let actions = (0..mdp.state_count()).map(|state| mdp.pairs(state).len());
        let group = match actions.clone().max().unwrap_or(0) {
            ..=1 => Group::One,
            2..=4 => Group::Four,
            _ => Group::Line,
        };
        let mut counts = actions
            .clone()
            .map(|actions| actions.div_ceil(group as usize))
            .filter(|&count| count > 0);
        let groups_each = counts
            .next()
            .filter(|&first| counts.all(|count| count == first));
        let slot = |place: usize| (place / LINE * RECORD + place % LINE) as u32;
        let mut by_pair = Vec::new();
        let mut by_state = Vec::new();
        let mut groups_left = Vec::new();
        for actions in actions {
            let first = groups_left.len() * group as usize;
            by_state.push(slot(first));
            by_pair.extend((first..first + actions).map(slot));
            groups_left.extend((1..=actions.div_ceil(group as usize) as u32).rev());
        }
        by_state.push(slot(groups_left.len() * group as usize));
        groups_left.extend((1..=groups_each.unwrap_or(1) as u32).rev());
        Self {
            group,
            discount: exact.sampler.structure.discount,
            sign: exact.sampler.structure.sign,
            by_pair,
            by_state,
            groups_left,
            groups_each,
        }
    }

    /// The first slot of the end.
    #[inline(always)]
    pub fn end(&self) -> u32 {
        self.by_state[self.by_state.len() - 1]
    }

    /// How many numbers the records of eight replicates take.
    #[inline(always)]
    pub fn len(&self) -> usize {
        (self.groups_left.len() * self.group as usize).div_ceil(LINE) * RECORD
    }

    pub fn window(&self) -> Window {
        Window {
            mask: (self.len().next_power_of_two() - 1) as u32,
        }
    }

    /// The first slot of each group of the state that starts at `first`.
    #[inline(always)]
    pub fn groups(&self, first: usize) -> impl Iterator<Item = usize> + Clone {
        // States differ only where a group is a line, and so has a record to itself.
        let count = match self.groups_each {
            Some(count) => count,
            None => self.groups_left[first / RECORD] as usize,
        };
        (0..count).map(move |index| first + index * RECORD)
    }

    /// A move from a pair to a state, as the kernel takes it: from a slot to the first slot of a state.
    pub fn to_slots(&self, step: Move) -> Move {
        Move {
            from: self.by_pair[step.from as usize],
            next: self.by_state[step.next as usize],
            reward: self.sign * step.reward,
        }
    }

    /// The inverse of [`to_slots`](Self::to_slots).
    pub fn to_pairs(&self, step: Move) -> Move {
        Move {
            from: self.by_pair.partition_point(|&slot| slot < step.from) as u32,
            // A state without actions, which no move enters, shares its first slot with the next.
            next: self.by_state.partition_point(|&first| first <= step.next) as u32 - 1,
            reward: self.sign * step.reward,
        }
    }
}
