//! Each pair's outcomes, laid out for drawing with 32 bits.
//!
//! A draw is the top half of a word, as a signed number. With few outcomes it is compared with their
//! cumulative probabilities, which a vector does for all its lanes at once. With many it indexes an
//! alias table. Which is used depends on the model alone, so every lane type draws the same outcome.

use sa_core::kernel::{
    Lane,
    fearless_simd::{i32x16, prelude::*},
};

use super::alias;
use crate::{Mdp, mdp::Outcome};

const RANGE: f64 = (1u64 << 32) as f64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// The top half is the cut: the greatest draw that picks an earlier entry, or in an alias table the
    /// least remainder that picks the cell's second. The rest is the next state.
    key: u64,
    /// To be maximised: a cost is negated.
    pub reward: f64,
}

impl Entry {
    fn new(cut: u32, outcome: &Outcome, sign: f64) -> Self {
        Self { key: u64::from(cut) << 32 | outcome.next as u64, reward: sign * outcome.reward }
    }

    #[inline(always)]
    pub fn next(self) -> usize {
        self.key as u32 as usize
    }

    #[inline(always)]
    pub fn cut(self) -> i32 {
        (self.key >> 32) as i32
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Outcomes {
    pub first: Vec<u32>,
    /// One for each outcome, or two for each cell of an alias table.
    pub entries: Vec<Entry>,
    /// The entries' cuts side by side, with 32 to spare, for one draw to be compared with many.
    cuts: Vec<i32>,
    most_compared: usize,
    most_outcomes: usize,
}

impl Outcomes {
    pub fn new(mdp: &Mdp) -> Self {
        // Comparing reads every next state's values, which is cheap only while they stay in the cache.
        // These are the measured numbers of outcomes at which an alias table draws level with it.
        let most_compared = match mdp.state_count() {
            ..=2048 => 28,
            2049..=16_384 => 16,
            _ => 8,
        };
        let (sign, mut merged) = (mdp.objective().sign(), Vec::new());
        let entries = Vec::with_capacity(mdp.outcome_count());
        let mut table =
            Self { first: vec![0], entries, cuts: Vec::new(), most_compared, most_outcomes: 1 };
        for pair in 0..mdp.pair_count() {
            merged.clear();
            merged.extend(mdp.outcomes(pair));
            merged.sort_by(|a, b| a.next.cmp(&b.next).then(a.reward.total_cmp(&b.reward)));
            merged.dedup_by(|next, kept| {
                let same = (next.next, next.reward) == (kept.next, kept.reward);
                kept.probability += if same { next.probability } else { 0.0 };
                same
            });
            table.most_outcomes = table.most_outcomes.max(merged.len());
            if merged.len() <= most_compared {
                let mut below = 0.0;
                for outcome in &merged {
                    let from = (below * RANGE).round();
                    below += outcome.probability;
                    if (below * RANGE).round().min(RANGE) > from {
                        table.entries.push(Entry::new(
                            (from as u32).wrapping_sub(1) ^ 1 << 31,
                            outcome,
                            sign,
                        ));
                    }
                }
            } else {
                for ((keep, other), own) in
                    alias::cells(merged.iter().map(|o| o.probability)).into_iter().zip(&merged)
                {
                    let cut = (keep * RANGE).round() as u32;
                    table.entries.extend([
                        Entry::new(cut, own, sign),
                        Entry::new(cut, &merged[other], sign),
                    ]);
                }
            }
            table.first.push(table.entries.len() as u32);
        }
        table.cuts = table.entries.iter().map(|entry| entry.cut()).chain([0; 32]).collect();
        table
    }

    /// A bound on the total variation between any pair's draws and its probabilities.
    pub fn rounding(&self) -> f64 {
        3.0 * (self.most_outcomes - 1) as f64 / RANGE
    }

    pub fn has_alias(&self) -> bool {
        self.most_outcomes > self.most_compared
    }

    #[inline(always)]
    pub fn is_alias(&self, entries: &[Entry]) -> bool {
        entries.len() > self.most_compared
    }

    #[inline(always)]
    pub fn from_alias(entries: &[Entry], draw: u32) -> Entry {
        let scaled = u64::from(draw) * (entries.len() / 2) as u64;
        let cell = &entries.as_chunks::<2>().0[(scaled >> 32) as usize];
        *std::hint::select_unpredictable((scaled as u32) < cell[0].cut() as u32, &cell[0], &cell[1])
    }

    /// The entry that one word picks, among those from index `first` on.
    #[inline(always)]
    pub fn pick<S: Simd>(&self, simd: S, first: usize, entries: &[Entry], word: u64) -> Entry {
        let draw = (word >> 32) as i32;
        let passes = |entry: Entry| usize::from(draw > entry.cut());
        match *entries {
            [_, second] => entries[passes(second)],
            [_, second, third] => entries[passes(second) + passes(third)],
            _ if self.is_alias(entries) => Self::from_alias(entries, draw as u32),
            _ => {
                let mut passed = 0;
                for part in 0..1 + usize::from(entries.len() > 17) {
                    let cuts = i32x16::from_slice(simd, &self.cuts[first + 1 + 16 * part..][..16]);
                    passed |= cuts.simd_lt(draw).to_bitmask() << (16 * part);
                }
                entries[(passed.trailing_ones() as usize).min(entries.len() - 1)]
            }
        }
    }

    /// `reward + values[next]` for the entry that each lane's word picks. A word's low half must be 0.
    /// Only the first `in_use` lanes need a meaningful answer.
    #[inline(always)]
    pub fn targets<L: Lane, const N: usize, const NO_ALIAS: bool>(
        &self,
        lane: L,
        first: usize,
        entries: &[Entry],
        words: &[L::Word; N],
        in_use: usize,
        values: &[[L::Float; N]],
    ) -> [L::Float; N] {
        if L::WIDTH == 1 {
            return Self::target(
                lane,
                self.pick(lane.simd(), first, entries, L::words(&words[0])[0]),
                values,
            );
        }
        if !NO_ALIAS && self.is_alias(entries) {
            let mut targets = [lane.splat(0.0); N];
            for j in 0..N {
                let (words, mut picked) = (L::words(&words[j]), [0.0; 8]);
                for i in 0..L::WIDTH.min(in_use.saturating_sub(j * L::WIDTH)) {
                    let entry = Self::from_alias(entries, (words[i] >> 32) as u32);
                    picked[i] = entry.reward + L::floats(&values[entry.next()][j])[i];
                }
                L::floats_mut(&mut targets[j]).copy_from_slice(&picked[..L::WIDTH]);
            }
            return targets;
        }
        // A known length unrolls the loop.
        match entries.len() {
            2 => Self::blend(lane, &entries[..2], words, values),
            3 => Self::blend(lane, &entries[..3], words, values),
            _ => Self::blend(lane, entries, words, values),
        }
    }

    #[inline(always)]
    fn blend<L: Lane, const N: usize>(
        lane: L,
        entries: &[Entry],
        words: &[L::Word; N],
        values: &[[L::Float; N]],
    ) -> [L::Float; N] {
        let (mut targets, words) = (Self::target(lane, entries[0], values), *words);
        for entry in &entries[1..] {
            // With its low half 0, a word compares with a whole key as its draw does with the cut.
            let (cut, other) = (lane.splat_word(entry.key), Self::target(lane, *entry, values));
            for j in 0..N {
                targets[j] = L::select_above(words[j], cut, other[j], targets[j]);
            }
        }
        targets
    }

    /// `reward + values[next]` in every lane.
    #[inline(always)]
    pub fn target<L: Lane, const N: usize>(
        lane: L,
        entry: Entry,
        values: &[[L::Float; N]],
    ) -> [L::Float; N] {
        let mut targets = values[entry.next()];
        for target in &mut targets {
            *target = lane.splat(entry.reward) + *target;
        }
        targets
    }
}
