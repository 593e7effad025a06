//! What recent cells of a column came to. Most columns of a log repeat a few values.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

/// Enough for a few hundred keys seldom to meet, and few enough to be cleared for every batch.
const SLOT_BITS: u32 = 12;

/// A cache in which a key takes the place of any other with its slot. It allocates nothing until it is used.
pub(super) struct Memo<K, V> {
    /// Places in `entries`.
    slots: Vec<u32>,
    entries: Vec<(K, V)>,
}

impl<K: Eq + Hash, V: Copy> Memo<K, V> {
    pub fn new() -> Self {
        Self {
            slots: vec![],
            entries: vec![],
        }
    }

    /// The value of a key. `work` finds it, unless it is remembered.
    #[inline(always)]
    pub fn get(&mut self, key: K, work: impl FnOnce() -> Option<V>) -> Option<V> {
        let slot = (FixedState::default().hash_one(&key) >> (64 - SLOT_BITS)) as usize;
        if let Some(&place) = self.slots.get(slot)
            && let Some((known, value)) = self.entries.get(place as usize)
            && *known == key
        {
            return Some(*value);
        }
        self.add(slot, key, work)
    }

    #[inline(never)]
    fn add(&mut self, slot: usize, key: K, work: impl FnOnce() -> Option<V>) -> Option<V> {
        let value = work()?;
        self.slots.resize(1 << SLOT_BITS, 0);
        self.slots[slot] = self.entries.len() as u32;
        self.entries.push((key, value));
        Some(value)
    }
}
