//! A model's outcomes, laid out for drawing one for every pair.
//!
//! The states are split into *chunks*, each with a random stream of its own, and a chunk's pairs into
//! *tiles*. A tile starts on a fresh word of the stream, and those of its pairs that have several
//! outcomes take two draws from each word, in order, the top half first. Its pairs are stored in *groups*
//! of one form, so that a loop over a group has no branch to mispredict.

use std::{iter::repeat, ops::Range};

use itertools::izip;
use rayon::prelude::*;

use super::{
    alias,
    row::{Cell, Choice, FEW, Row},
};
use crate::{Mdp, mdp::Outcome};

pub(super) const RANGE: f64 = (1u64 << 32) as f64;

/// The most pairs in a tile.
pub(crate) const TILE: usize = 64;

/// A chunk has about this many pairs, or this many outcomes in at least four tiles.
const CHUNK_PAIRS: usize = 4096;
const CHUNK_OUTCOMES: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) struct Outcomes {
    pub chunks: Vec<Chunk>,
    /// The states in every chunk but the last.
    pub chunk_states: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Chunk {
    pub states: Range<usize>,
    pub pairs: Range<usize>,
    pub tiles: Vec<Tile>,
    groups: Vec<Group>,
    /// The rest are in the order of the groups.
    places: Vec<Place>,
    cuts: Vec<i32>,
    /// The next states of the pairs that compare.
    pub next: Vec<u32>,
    cells: Vec<Cell>,
    rewards: Vec<f64>,
    most_outcomes: usize,
}

/// Its pairs and states are counted from the start of the chunk.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub pairs: Range<usize>,
    /// The states whose last pair is here, and the first of their pairs.
    pub closes: Range<usize>,
    pub first_closed: usize,
    /// How many words of the stream it takes.
    pub words: usize,
    /// Where it starts in [`Chunk::next`].
    pub next: usize,
    groups: Range<usize>,
}

/// A pair's position in its tile, and that of its draw.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pair: u8,
    draw: u8,
    /// How many outcomes it has, if they are compared.
    outcomes: u8,
}

impl Place {
    #[inline(always)]
    pub fn pair(&self) -> usize {
        usize::from(self.pair)
    }

    #[inline(always)]
    pub fn draw(&self) -> usize {
        // The remainder changes nothing, but spares a check of the index.
        usize::from(self.draw) % TILE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    alias: bool,
    /// The number of outcomes. If more than [`FEW`] are compared, it is rounded up to a power of two.
    length: u32,
    one_reward: bool,
}

/// Where some pairs of one form start in each table of their chunk.
#[derive(Clone, Debug)]
struct Group {
    form: Form,
    places: Range<u32>,
    /// In the cuts and the next states, or else in the cells.
    first: u32,
    rewards: u32,
}

impl Outcomes {
    pub fn new(mdp: &Mdp) -> Self {
        let states = mdp.state_count();
        let pairs = mdp.pair_count();
        let most_compared = most_compared(mdp);
        let by_outcomes = (mdp.outcome_count() / CHUNK_OUTCOMES).min(pairs / (4 * TILE));
        let chunk_states = states.div_ceil(pairs.div_ceil(CHUNK_PAIRS).max(by_outcomes));
        let chunk =
            |first: usize| Chunk::new(mdp, first..states.min(first + chunk_states), most_compared);
        let chunks = if chunk_states == states {
            vec![chunk(0)]
        } else {
            (0..states)
                .into_par_iter()
                .step_by(chunk_states)
                .map(chunk)
                .collect()
        };
        Self {
            chunks,
            chunk_states,
        }
    }

    /// A bound on the total variation between any pair's draws and its probabilities.
    pub fn rounding(&self) -> f64 {
        let most = self
            .chunks
            .iter()
            .fold(1, |most, chunk| chunk.most_outcomes.max(most));
        3.0 * (most - 1) as f64 / RANGE
    }

    /// How many outcomes are compared in all, and how many pairs have alias tables.
    pub fn effort(&self) -> (usize, usize) {
        let groups = self.chunks.iter().flat_map(|chunk| &chunk.groups);
        (
            self.chunks.iter().map(|chunk| chunk.next.len()).sum(),
            groups
                .filter(|group| group.form.alias)
                .map(|group| group.places.len())
                .sum(),
        )
    }
}

/// A pair with more outcomes than this has an alias table.
pub(super) fn most_compared(mdp: &Mdp) -> usize {
    // Comparing reads every next state's values, which is cheap only while they stay in the cache.
    // These are the measured numbers of outcomes at which an alias table draws level with it.
    match mdp.state_count() {
        ..=2048 => 28,
        2049..=16_384 => 16,
        _ => 8,
    }
}

/// The number of draws that pick an outcome or an earlier one, if together they have this probability.
pub(super) fn draws_up_to(probability: f64) -> f64 {
    (probability * RANGE + 0.5).min(RANGE) as i64 as f64
}

/// The [`Cell::cut`] of a cell that keeps this share for its own outcome.
pub(super) fn cut_for(share: f64) -> u32 {
    (share * RANGE + 0.5) as u32
}

/// Sets `merged` to a pair's distinct outcomes, in order of next state and signed reward.
pub(super) fn merge(mdp: &Mdp, pair: usize, merged: &mut Vec<Outcome>) {
    let sign = mdp.objective().sign();
    merged.clear();
    merged.extend(mdp.outcomes(pair).map(|o| Outcome {
        reward: sign * o.reward,
        ..o
    }));
    merged.sort_by(|a, b| a.next.cmp(&b.next).then(a.reward.total_cmp(&b.reward)));
    merged.dedup_by(|next, kept| {
        let same = (next.next, next.reward) == (kept.next, kept.reward);
        kept.probability += if same { next.probability } else { 0.0 };
        same
    });
}

/// Replaces each probability by the number of draws that pick that outcome or an earlier one, and drops
/// the outcomes that no draw picks.
fn accumulate(outcomes: &mut Vec<Outcome>) {
    let mut below = 0.0;
    let mut draws = 0.0;
    outcomes.retain_mut(|outcome| {
        below += outcome.probability;
        outcome.probability = draws_up_to(below);
        std::mem::replace(&mut draws, outcome.probability) < outcome.probability
    });
}

impl Chunk {
    fn new(mdp: &Mdp, states: Range<usize>, most_compared: usize) -> Self {
        let ends = &mdp.first_pairs()[states.start + 1..=states.end];
        let pairs = mdp.pairs(states.start).start..mdp.pairs(states.end - 1).end;
        let mut chunk = Self {
            states,
            pairs: pairs.clone(),
            ..Self::default()
        };
        let mut rows = vec![Vec::new(); TILE.min(pairs.len())];
        let mut forms = Vec::new();
        for first in pairs.clone().step_by(TILE) {
            let end = pairs.end.min(first + TILE);
            let mut draws = 0;
            for ((pair, row), index) in (first..end).zip(&mut rows).zip(0..) {
                merge(mdp, pair, row);
                chunk.most_outcomes = chunk.most_outcomes.max(row.len());
                let alias = row.len() > most_compared;
                if !alias {
                    accumulate(row);
                }
                let one_reward = row.iter().all(|outcome| outcome.reward == row[0].reward);
                let padded = !alias && row.len() > FEW;
                let length = if padded {
                    row.len().next_power_of_two()
                } else {
                    row.len()
                } as u32;
                let form = Form {
                    alias,
                    length,
                    one_reward,
                };
                forms.push((
                    form,
                    Place {
                        pair: index,
                        draw: draws,
                        outcomes: row.len() as u8,
                    },
                ));
                draws += u8::from(row.len() > 1);
            }
            forms.sort_by_key(|&(form, place)| (form, place.outcomes));
            let next = chunk.next.len();
            let groups = chunk.groups.len();
            for group in forms.chunk_by(|a, b| a.0 == b.0) {
                chunk.push(group, &rows);
            }
            forms.clear();
            let closed = chunk.tiles.last().map_or(0, |tile| tile.closes.end);
            chunk.tiles.push(Tile {
                pairs: first - pairs.start..end - pairs.start,
                closes: closed..ends.partition_point(|&last| last as usize <= end),
                first_closed: mdp.first_pairs()[chunk.states.start + closed] as usize - pairs.start,
                words: usize::from(draws).div_ceil(2),
                next,
                groups: groups..chunk.groups.len(),
            });
        }

        chunk
    }

    /// Adds a group. `rows` has the outcomes of each pair of its tile.
    fn push(&mut self, members: &[(Form, Place)], rows: &[Vec<Outcome>]) {
        let form = members[0].0;
        let first = self.places.len() as u32;
        self.groups.push(Group {
            form,
            places: first..first + members.len() as u32,
            first: if form.alias {
                self.cells.len()
            } else {
                self.next.len()
            } as u32,
            rewards: self.rewards.len() as u32,
        });
        for &(_, place) in members {
            let row = &rows[place.pair()];
            self.places.push(place);
            self.rewards
                .extend(form.one_reward.then_some(row[0].reward));
            let mut keep = |outcome: &Outcome| {
                self.rewards
                    .extend((!form.one_reward).then_some(outcome.reward));
                outcome.next as u32
            };
            if form.alias {
                let cells = alias::cells(row.iter().map(|outcome| outcome.probability));
                for ((share, other), own) in cells.into_iter().zip(row) {
                    self.cells.push(Cell {
                        cut: cut_for(share),
                        next: [keep(own), keep(&row[other])],
                    });
                }
            } else {
                let length = form.length as usize;
                let (last, earlier) = (&row[row.len() - 1], &row[..row.len() - 1]);
                self.next
                    .extend(earlier.iter().chain(repeat(last)).take(length).map(keep));
                let cut = |outcome: &Outcome| (outcome.probability - 1.0 - RANGE / 2.0) as i32;
                self.cuts
                    .extend(earlier.iter().map(cut).chain(repeat(i32::MAX)).take(length));
            }
        }
    }

    /// Whether its alias tables outgrow the cache, and are too long for the processor to fetch them by itself.
    #[inline(always)]
    pub(super) fn has_long_tables(&self) -> bool {
        self.cells.len() > 2 * CHUNK_OUTCOMES
    }

    /// Visits every pair of a tile, in no set order. `visit` must be `#[inline(always)]`: it is compiled
    /// once for each short form.
    #[inline(always)]
    pub fn for_each(&self, tile: &Tile, mut visit: impl FnMut(&Place, Row)) {
        for group in &self.groups[tile.groups.clone()] {
            let Form {
                alias,
                length,
                one_reward,
            } = group.form;
            macro_rules! compared {
                ($($length:literal)*) => {
                    match (length, one_reward) {
                        (_, true) if alias => self.aliased(group, true, &mut visit),
                        (_, false) if alias => self.aliased(group, false, &mut visit),
                        $(
                            ($length, true) => self.compared(group, $length, true, &mut visit),
                            ($length, false) => self.compared(group, $length, false, &mut visit),
                        )*
                        _ => self.compared(group, 1, true, &mut visit),
                    }
                };
            }
            compared!(2 3 4 8 16 32);
        }
    }

    #[inline(always)]
    fn places(&self, group: &Group) -> &[Place] {
        &self.places[group.places.start as usize..group.places.end as usize]
    }

    #[inline(always)]
    fn compared(
        &self,
        group: &Group,
        length: usize,
        one_reward: bool,
        visit: &mut impl FnMut(&Place, Row),
    ) {
        let rewards = self.rewards[group.rewards as usize..].chunks_exact(if one_reward {
            1
        } else {
            length
        });
        let cuts = self.cuts[group.first as usize..].chunks_exact(length);
        let next = self.next[group.first as usize..].chunks_exact(length);
        for (place, rewards, cuts, next) in izip!(self.places(group), rewards, cuts, next) {
            let outcomes = if length <= FEW {
                length
            } else {
                usize::from(place.outcomes).clamp(2, length)
            };
            let choice = Choice::Compared {
                cuts,
                next,
                outcomes,
            };
            visit(place, Row { choice, rewards });
        }
    }

    #[inline(always)]
    fn aliased(&self, group: &Group, one_reward: bool, visit: &mut impl FnMut(&Place, Row)) {
        let outcomes = group.form.length as usize;
        let length = if one_reward { 1 } else { 2 * outcomes };
        let rewards = self.rewards[group.rewards as usize..].chunks_exact(length);
        let choices = self.cells[group.first as usize..].chunks_exact(outcomes);
        for (place, choice, rewards) in
            izip!(self.places(group), choices.map(Choice::Alias), rewards)
        {
            visit(place, Row { choice, rewards });
        }
    }
}
