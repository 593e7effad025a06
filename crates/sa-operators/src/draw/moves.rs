//! Replicates that each draw one move at each step.
//!
//! Each replicate needs its own entries of every table, so they are looked up one by one and then worked
//! on in *quads*: vectors of four replicates. The moves of many steps are drawn first, which lets the
//! processor look them up side by side.

use sa_core::kernel::{
    Block, BlockSpec, Xoshiro, apart,
    fearless_simd::{Simd, dispatch, prelude::*, u64x4},
    seed_lanes,
};

use super::Alias;

/// The replicates in a block: one quad.
pub(crate) const WIDTH: usize = 4;

/// The steps whose moves are drawn at a time.
const BATCH: usize = 64;

/// A pair, or a state of a chain, with one of its outcomes. The end is one past the last state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub from: u32,
    pub next: u32,
    pub reward: f64,
}

/// One move of each replicate.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Moves {
    /// [`Move::from`] and [`Move::next`].
    pub ends: [[u32; 2]; WIDTH],
    pub rewards: [f64; WIDTH],
}

/// The iterates of four replicates.
pub(crate) trait Quad {
    /// Writes one replicate's iterate.
    fn read(&self, lane: usize, out: &mut [f64]);

    /// Takes a step for each stepsize, and gives the errors after it. It must be `#[inline(always)]`.
    fn advance<S: Simd>(
        &mut self,
        simd: S,
        stepsizes: &[f64],
        moves: &[Moves],
        errors: &mut [[f64; 4]],
    );
}

/// Where the moves of four replicates come from. It may carry state, such as where each trajectory is.
pub(crate) trait MoveSource {
    /// Writes the next moves, of which there are at most [`BATCH`]. It must be `#[inline(always)]`.
    fn fill<S: Simd>(&mut self, simd: S, moves: &mut [Moves]);
}

/// Moves that are drawn independently from one table.
pub(crate) struct Independent<'a> {
    table: &'a Alias<Move>,
    streams: [[u64; WIDTH]; 4],
    /// For the batch in hand.
    drawn: [[&'a Move; WIDTH]; BATCH],
}

impl<'a> Independent<'a> {
    pub fn new(spec: &BlockSpec, table: &'a Alias<Move>) -> Self {
        let replicates = (0..).map(|lane| spec.first_replicate.wrapping_add(lane));
        Self {
            table,
            streams: seed_lanes(replicates.map(|replicate| (spec.seed, replicate, 0))),
            drawn: [[table.draw(0); WIDTH]; BATCH],
        }
    }
}

impl MoveSource for Independent<'_> {
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, moves: &mut [Moves]) {
        let draw = self.table.drawer();
        let mut streams = Xoshiro::<u64x4<S>>::load(simd, self.streams);
        let drawn = &mut self.drawn[..moves.len()];
        for drawn in &mut *drawn {
            for (drawn, word) in drawn.iter_mut().zip(streams.next_vector().to_array()) {
                *drawn = draw(word);
            }
        }
        self.streams = streams.store();
        for (moves, drawn) in moves.iter_mut().zip(drawn) {
            for (lane, drawn) in drawn.iter().enumerate() {
                moves.ends[lane] = [drawn.from, drawn.next];
                moves.rewards[lane] = drawn.reward;
            }
        }
    }
}

struct Quads<S, M, Q> {
    simd: S,
    source: M,
    quad: Q,
    /// For the batch in hand.
    moves: [Moves; BATCH],
}

pub(crate) fn block<'a>(
    spec: &BlockSpec,
    source: impl MoveSource + 'a,
    quad: impl Quad + 'a,
) -> Box<dyn Block + 'a> {
    let moves = [Moves::default(); BATCH];
    dispatch!(spec.level, simd => Box::new(Quads { simd, source, quad, moves }) as Box<dyn Block>)
}

impl<S: Simd, M: MoveSource, Q: Quad> Block for Quads<S, M, Q> {
    fn width(&self) -> usize {
        WIDTH
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.quad.read(lane, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let simd = self.simd;
        let errors = errors.as_chunks_mut().0;
        for (stepsizes, errors) in stepsizes.chunks(BATCH).zip(errors.chunks_mut(BATCH)) {
            let moves = &mut self.moves[..stepsizes.len()];
            apart(
                simd,
                #[inline(always)]
                || self.source.fill(simd, moves),
            );
            apart(
                simd,
                #[inline(always)]
                || self.quad.advance(simd, stepsizes, moves, errors),
            );
        }
    }
}
