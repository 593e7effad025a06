//! Seeded random streams, the same on every platform.

mod jump;

use fearless_simd::{Level, i32x16, prelude::*, u64x8};
use jump::Polynomial;
use rand::{RngCore, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

use crate::{
    kernel::{Xoshiro, seed_lanes},
    with_simd,
};

/// The generator that operators draw from: xoshiro256++.
pub type Generator = Xoshiro256PlusPlus;

#[inline]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Streams {
    seed: u64,
    generator: Generator,
    lanes: [[u64; 8]; 4],
}

impl Streams {
    /// The streams of a seed.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            generator: stream(seed, 0, 0),
            lanes: seed_lanes((1..).map(|chunk| (seed, 0, chunk))),
        }
    }

    /// The seed that these streams come from.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// New streams, independent of these, of their seed's, and of the branches with other labels.
    #[must_use]
    pub fn branch(&self, label: u64) -> Self {
        // No model has this many chunks, so no replicate has any of these streams.
        const FIRST_CHUNK: u64 = 1 << 63;
        let key = self.generator.clone().next_u64() ^ self.lanes[0][0];
        Self {
            seed: self.seed,
            generator: stream(key, label, FIRST_CHUNK),
            lanes: seed_lanes((FIRST_CHUNK + 1..).map(|chunk| (key, label, chunk))),
        }
    }

    /// The plain generator.
    pub fn generator(&mut self) -> &mut Generator {
        &mut self.generator
    }

    /// Fills `out` with uniform bits, from the vector streams.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, out: &mut [[i32; 16]]) {
        let mut vectors = self.vectors(simd);
        for out in out {
            *out = vectors.draw().to_array();
        }
        self.go_on_from(vectors);
    }

    /// A copy of the vector streams that can live in registers. Unless it is handed back to
    /// [`go_on_from`](Self::go_on_from), its draws will come again.
    #[inline(always)]
    pub fn vectors<S: Simd>(&self, simd: S) -> Vectors<S> {
        let words = self.lanes.map(|words| u64x8::load_array(simd, words));
        Vectors(Xoshiro::from_state(words))
    }

    /// Moves the vector streams to where a copy has got to.
    #[inline(always)]
    pub fn go_on_from<S: Simd>(&mut self, vectors: Vectors<S>) {
        self.lanes = vectors.0.state().map(|words| words.to_array());
    }

    /// Passes over so many draws of the vector streams, in a time that hardly depends on how many.
    pub fn skip_vectors(&mut self, count: u64) {
        if count > 0 {
            let jump = Polynomial::of_jump(count);
            with_simd!(Level::new(), simd => self.jump(simd, jump));
        }
    }

    #[inline(always)]
    fn jump<S: Simd>(&mut self, simd: S, jump: Polynomial) {
        let mut vectors = self.vectors(simd);
        let mut sum = [u64x8::splat(simd, 0); 4];
        for coefficient in jump.coefficients() {
            let mask = u64x8::splat(simd, coefficient.wrapping_neg());
            for (sum, words) in sum.iter_mut().zip(vectors.0.state()) {
                *sum ^= words & mask;
            }
            vectors.draw();
        }
        self.lanes = sum.map(|words| words.to_array());
    }
}

/// The vector streams of [`Streams`], while a kernel draws from them.
#[derive(Debug)]
pub struct Vectors<S: Simd>(Xoshiro<u64x8<S>>);

impl<S: Simd> Vectors<S> {
    /// Sixteen draws of 32 uniform bits.
    #[inline(always)]
    pub fn draw(&mut self) -> i32x16<S> {
        self.0.next_with(|a, b| a + b).bitcast()
    }
}
