//! Errors in a max norm, kept in about constant time while each replicate moves one entry at a step.

use sa_core::kernel::Lane;

/// By replicate: the entry with the largest error, and the bits of that error, which are ordered as errors are,
/// with NaN on top.
#[repr(align(64))]
pub(crate) struct Worst<const N: usize> {
    entries: [u64; N],
    bits: [u64; N],
}

impl<const N: usize> Worst<N> {
    pub fn all((entry, error): (usize, f64)) -> Self {
        Self {
            entries: [entry as u64; N],
            bits: [error.to_bits(); N],
        }
    }

    /// Takes in the entries that the replicates from `first` on have moved, and their errors. Gives the lanes in
    /// which the largest error fell, which need a scan.
    #[inline(always)]
    pub fn note<L: Lane>(
        &mut self,
        lane: L,
        first: usize,
        moved: L::Word,
        errors: L::Float,
    ) -> L::Mask {
        let entries = &mut self.entries[first..first + L::WIDTH];
        let bits = &mut self.bits[first..first + L::WIDTH];
        let (entry, old, new) = (
            lane.load_words(entries),
            lane.load_words(bits),
            L::to_bits(errors),
        );
        let has_passed = L::less_word(old, new);
        entries.copy_from_slice(L::words(&L::select_word(has_passed, moved, entry)));
        bits.copy_from_slice(L::words(&L::select_word(has_passed, new, old)));
        L::equal_word(moved, entry) & L::less_word(new, old)
    }

    /// Takes in what a scan found.
    pub fn set(&mut self, replicate: usize, (entry, error): (usize, f64)) {
        (self.entries[replicate], self.bits[replicate]) = (entry as u64, error.to_bits());
    }

    #[inline(always)]
    pub fn errors<L: Lane>(&self, lane: L, first: usize) -> L::Float {
        L::from_bits(lane.load_words(&self.bits[first..first + L::WIDTH]))
    }
}
