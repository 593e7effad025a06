//! A sample of a log's rows, chosen by their keys, so that two parts of one log sample the same rows.
//!
//! Saved counts hold such samples: the arithmetic here is part of their format.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Labels, Vocabulary, rows::LogRow};
use crate::table::codes::MISSING;

/// A sample has between half of so many keys and all of them, unless the log has fewer.
const MOST_KEYS: usize = 4096;

/// The rows of a log that have one key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyedRows {
    /// A hash of the key.
    pub key: u32,
    /// A hash of the rows, whatever their order.
    pub content: u32,
    /// About how unlikely that content is, given its first state and action: `−log₂` of its share in the sample.
    pub bits: f32,
}

/// The rows whose keys have the least hashes, in that order. There is one list for each kind of key: the row's
/// number, its episode with its time, and its episode alone.
pub type RowSamples = [Vec<KeyedRows>; 3];

pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let mixed = (hash ^ word).wrapping_add(1);
    let mixed = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) ^ mixed >> 32
}

pub(super) fn hash_of(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

#[derive(Clone, Copy)]
struct Sampled {
    pair: (u32, u32),
    content: u32,
    /// Whether its first row is like the row above. Sorted logs agree on such rows by themselves.
    is_repeat: bool,
}

/// Takes the samples.
#[derive(Default)]
pub(super) struct Sampler {
    /// By kind of key: how many leading zeros the hash of a sampled key has, and the sample.
    kinds: [(u32, HashMap<u32, Sampled>); 3],
    above: LogRow,
    pub rows: u64,
}

impl Sampler {
    #[inline]
    pub fn add(&mut self, keys: [Option<u64>; 3], row: &LogRow, names: &Vocabulary) {
        for (key, (zeros, sample)) in keys.into_iter().zip(&mut self.kinds) {
            let key = key.map(|key| (mix(0, key) >> 32) as u32);
            let Some(key) = key.filter(|key| key.leading_zeros() >= *zeros) else {
                continue;
            };
            let sampled = sample.entry(key).or_insert(Sampled {
                pair: row.pair(),
                content: 0,
                is_repeat: row.pair() == self.above.pair() && row.outcome() == self.above.outcome(),
            });
            sampled.content = sampled.content.wrapping_add(content(row, names));
            if sample.len() > MOST_KEYS {
                *zeros += 1;
                sample.retain(|key, _| key.leading_zeros() >= *zeros);
            }
        }
        (self.above, self.rows) = (*row, self.rows + 1);
    }

    pub fn finish(self) -> RowSamples {
        self.kinds.map(|(_, sample)| {
            let mut times: HashMap<_, f32> = HashMap::default();
            for it in sample.values() {
                *times.entry((it.pair, None)).or_default() += 1.0;
                *times.entry((it.pair, Some(it.content))).or_default() += 1.0;
            }
            let keyed = |(key, it): (u32, Sampled)| {
                let rarity = times[&(it.pair, None)] / times[&(it.pair, Some(it.content))];
                // Tenths of a bit are enough, and are short in JSON.
                let bits = (10.0 * rarity.log2()).floor() / 10.0;
                KeyedRows {
                    key,
                    content: it.content,
                    bits: if it.is_repeat { 0.0 } else { bits },
                }
            };
            let mut rows: Vec<_> = sample.into_iter().map(keyed).collect();
            rows.sort_unstable_by_key(|rows| rows.key);
            rows
        })
    }
}

fn content(row: &LogRow, names: &Vocabulary) -> u32 {
    let id = |labels: &Labels, index: u32| {
        let name = labels.names().get(index as usize);
        name.map_or(0, |name| hash_of(name))
    };
    let next = if row.is_flagged() { MISSING } else { row.next };
    let words = [
        id(&names.states, row.state),
        id(&names.actions, row.action),
        id(&names.states, next),
        (row.reward + 0.0).to_bits(),
    ];
    words.into_iter().fold(0, mix) as u32
}
