//! Seeded random streams, the same on every platform.

use fearless_simd::{prelude::*, u64x8};
use rand::{RngCore, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

use crate::kernel::Xoshiro;

/// The generator that operators draw from: xoshiro256++.
pub type Generator = Xoshiro256PlusPlus;

pub(crate) fn stream_state(seed: u64, replicate: u64, chunk: u64) -> [u64; 4] {
    let hash = |x| SplitMix64::seed_from_u64(x).next_u64();
    let mut words = SplitMix64::seed_from_u64(hash(hash(hash(seed) ^ replicate) ^ chunk));
    std::array::from_fn(|_| words.next_u64())
}

/// The stream that the engine gives to one chunk of coordinates of one replicate.
///
/// A closure or a small model is a single chunk, numbered 0, so `stream(seed, r, 0)` replays
/// replicate `r`.
pub fn stream(seed: u64, replicate: u64, chunk: u64) -> Generator {
    let state = stream_state(seed, replicate, chunk);
    Generator::from_seed(std::array::from_fn(|i| state[i / 8].to_le_bytes()[i % 8]))
}

/// The randomness of one certified run: a generator, and eight more streams for vector draws.
#[derive(Clone, Debug)]
pub struct Streams {
    generator: Generator,
    lanes: [[u64; 8]; 4],
}

impl Streams {
    /// The streams of a seed.
    pub fn new(seed: u64) -> Self {
        let states: [_; 8] = std::array::from_fn(|lane| stream_state(seed, 0, 1 + lane as u64));
        Self {
            generator: stream(seed, 0, 0),
            lanes: std::array::from_fn(|word| states.map(|s| s[word])),
        }
    }

    /// The plain generator.
    pub fn generator(&mut self) -> &mut Generator {
        &mut self.generator
    }

    /// Fills `out` with uniform bits.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, out: &mut [[i32; 16]]) {
        let [a, b, c, d] = self.lanes;
        let load = |words| u64x8::load_array(simd, words);
        let mut state = Xoshiro([load(a), load(b), load(c), load(d)]);
        for out in out {
            *out = state.next_with(|a, b| a + b).bitcast::<fearless_simd::i32x16<S>>().to_array();
        }
        let [a, b, c, d] = state.0;
        self.lanes = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }
}
