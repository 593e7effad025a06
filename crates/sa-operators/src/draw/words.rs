//! Random words for any lane type. A lane draws just what a single run does.

use rand::RngCore;
use sa_core::{
    Generator,
    kernel::{Lane, Scalar, Xoshiro, fearless_simd::Simd},
};

use super::locate;

/// A stream for each lane.
pub(crate) trait Words<L: Lane> {
    fn word(&mut self) -> L::Word;

    /// Only the `chosen` streams move on, and only their words are to be used.
    fn word_for(&mut self, chosen: L::Mask) -> L::Word;
}

impl<S: Simd> Words<Scalar<S>> for Generator {
    #[inline(always)]
    fn word(&mut self) -> u64 {
        self.next_u64()
    }

    #[inline(always)]
    fn word_for(&mut self, chosen: bool) -> u64 {
        if chosen { self.next_u64() } else { 0 }
    }
}

impl<L: Lane> Words<L> for Xoshiro<L::Word> {
    #[inline(always)]
    fn word(&mut self) -> L::Word {
        self.next_word::<L>()
    }

    #[inline(always)]
    fn word_for(&mut self, chosen: L::Mask) -> L::Word {
        let mut state = self.state();
        let word = self.next_word::<L>();
        for (kept, after) in state.iter_mut().zip(self.state()) {
            *kept = L::select_word(chosen, after, *kept);
        }
        *self = Self::from_state(state);
        word
    }
}

/// [`locate`] for any lane type, and fewer than 2³² cells.
#[inline(always)]
pub(crate) fn locate_in<L: Lane>(lane: L, words: L::Word, cells: L::Word) -> (L::Word, L::Word) {
    if L::WIDTH == 1 {
        let (index, remainder) = locate(L::words(&words)[0], L::words(&cells)[0] as usize);
        return (lane.splat_word(index as u64), lane.splat_word(remainder));
    }
    let low_half = lane.splat_word(u32::MAX.into());
    let low = L::wrapping_mul(words & low_half, cells & low_half);
    let high = L::wrapping_add(L::wrapping_mul(words >> 32, cells & low_half), low >> 32);
    (high >> 32, (high << 32) | (low & low_half))
}
