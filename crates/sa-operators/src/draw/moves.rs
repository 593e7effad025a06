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
    /// Takes a step for each stepsize, and gives the errors after it. It must be `#[inline(always)]`.
    fn advance<S: Simd>(
        &mut self,
        simd: S,
        stepsizes: &[f64],
        moves: &[Moves],
        errors: &mut [[f64; 4]],
    );
}

struct Quads<'a, S, Q> {
    simd: S,
    table: &'a Alias<Move>,
    streams: [[u64; WIDTH]; 4],
    quad: Q,
    /// For the batch in hand, as is the next.
    drawn: [[&'a Move; WIDTH]; BATCH],
    moves: [Moves; BATCH],
}

pub(crate) fn block<'a>(
    spec: &BlockSpec,
    table: &'a Alias<Move>,
    quad: impl Quad + 'a,
) -> Box<dyn Block + 'a> {
    let streams =
        seed_lanes((0..).map(|lane| (spec.seed, spec.first_replicate.wrapping_add(lane), 0)));
    let (drawn, moves) = ([[table.draw(0); WIDTH]; BATCH], [Moves::default(); BATCH]);
    dispatch!(spec.level, simd => Box::new(Quads { simd, table, streams, quad, drawn, moves }) as Box<dyn Block>)
}

impl<S: Simd, Q: Quad> Block for Quads<'_, S, Q> {
    fn width(&self) -> usize {
        WIDTH
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (simd, table) = (self.simd, self.table);
        for (stepsizes, errors) in stepsizes
            .chunks(BATCH)
            .zip(errors.as_chunks_mut().0.chunks_mut(BATCH))
        {
            let moves = &mut self.moves[..stepsizes.len()];
            apart(
                simd,
                #[inline(always)]
                || {
                    let (draw, mut streams) = (
                        table.drawer(),
                        Xoshiro::<u64x4<S>>::load(simd, self.streams),
                    );
                    let drawn = &mut self.drawn[..moves.len()];
                    for drawn in &mut *drawn {
                        for (drawn, word) in drawn.iter_mut().zip(streams.next_vector().to_array())
                        {
                            *drawn = draw(word);
                        }
                    }
                    self.streams = streams.store();
                    for (moves, drawn) in moves.iter_mut().zip(drawn) {
                        for (lane, drawn) in drawn.iter().enumerate() {
                            (moves.ends[lane], moves.rewards[lane]) =
                                ([drawn.from, drawn.next], drawn.reward);
                        }
                    }
                },
            );
            apart(
                simd,
                #[inline(always)]
                || self.quad.advance(simd, stepsizes, moves, errors),
            );
        }
    }
}
