//! The random streams of a block, which move on by the vector or one by one.

use std::ops::Range;

use rand::RngCore;
use sa_core::kernel::{BlockSpec, Vector, WIDEST, Xoshiro, fearless_simd::prelude::*, seed_lanes};

use super::Words;

/// The states of the streams, word by word. Each is [`sa_core::stream`] for its replicate.
#[repr(align(64))]
pub(crate) struct BlockStreams([[u64; WIDEST]; 4]);

impl BlockStreams {
    pub fn new(spec: &BlockSpec, width: usize) -> Self {
        let stream = |lane| (spec.seed, spec.first_replicate.wrapping_add(lane), 0);
        Self(seed_lanes((0..width as u64).map(stream)))
    }

    /// The streams of one vector of lanes.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, lanes: Range<usize>) -> Xoshiro<S::u64s> {
        let mut state = [S::u64s::splat(simd, 0); 4];
        for (vector, words) in state.iter_mut().zip(&self.0) {
            *vector = S::u64s::from_slice(simd, &words[lanes.clone()]);
        }
        Xoshiro::from_state(state)
    }

    /// The inverse of [`load`](Self::load).
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, _: S, lanes: Range<usize>, streams: Xoshiro<S::u64s>) {
        for (vector, words) in streams.state().into_iter().zip(&mut self.0) {
            vector.store_slice(&mut words[lanes.clone()]);
        }
    }

    /// The next word of each of these streams.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S, lanes: Range<usize>) -> S::u64s {
        let mut streams = self.load(simd, lanes.clone());
        let words = streams.next_word::<Vector<S>>();
        self.store(simd, lanes, streams);
        words
    }

    /// Drops a word of those of these streams that are `chosen`.
    #[inline(always)]
    pub fn skip<S: Simd>(&mut self, simd: S, lanes: Range<usize>, chosen: S::mask64s) {
        let mut streams = self.load(simd, lanes.clone());
        Words::<Vector<S>>::word_for(&mut streams, chosen);
        self.store(simd, lanes, streams);
    }

    /// One of the streams.
    pub fn lane(&mut self, lane: usize) -> impl RngCore {
        OneStream { all: self, lane }
    }
}

struct OneStream<'a> {
    all: &'a mut BlockStreams,
    lane: usize,
}

impl RngCore for OneStream<'_> {
    #[inline]
    fn next_u64(&mut self) -> u64 {
        let mut stream = Xoshiro::from_state(self.all.0.each_ref().map(|words| words[self.lane]));
        let word = stream.next_u64();
        for (words, new) in self.all.0.iter_mut().zip(stream.state()) {
            words[self.lane] = new;
        }
        word
    }

    /// The top half, as [`sa_core::Generator`] takes.
    #[inline]
    fn next_u32(&mut self) -> u32 {
        (self.next_u64() >> 32) as u32
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        rand::rand_core::impls::fill_bytes_via_next(self, bytes);
    }
}
