//! Replicates that each draw one move at each step.
//!
//! Each replicate needs its own entries of every table. The moves of many steps are drawn first, which
//! lets the processor look them up side by side.

use sa_core::{
    kernel::{Block, BlockSpec, Vector, fearless_simd::prelude::*},
    with_simd,
};

use super::{Alias, BlockStreams, Lanes, MOST_LANES, QUAD};

/// How many moves are drawn at a time, over all of a block's replicates.
pub(crate) const BATCH: usize = 512;

/// A pair, or a state of a chain, with one of its outcomes. The end is one past the last state.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Move {
    pub from: u32,
    pub next: u32,
    pub reward: f64,
}

impl Move {
    pub fn new(from: usize, outcome: sa_mdp::Outcome) -> Self {
        Self {
            from: from as u32,
            next: outcome.next as u32,
            reward: outcome.reward,
        }
    }

    /// The word that has the same bytes as its entry of [`Moves::ends`].
    pub fn ends_word(self) -> u64 {
        let halves = [self.from, self.next].map(u32::to_ne_bytes);
        u64::from_ne_bytes(std::array::from_fn(|byte| halves[byte / 4][byte % 4]))
    }
}

/// The moves of some steps: by step, then by replicate.
#[repr(C, align(64))]
pub(crate) struct Moves {
    /// [`Move::from`] and [`Move::next`].
    pub ends: [[u32; 2]; BATCH],
    pub rewards: [f64; BATCH],
}

impl Moves {
    /// Every move is between these ends, and pays nothing.
    pub fn all(ends: [u32; 2]) -> Self {
        Self {
            ends: [ends; BATCH],
            rewards: [0.0; BATCH],
        }
    }
}

/// The iterates of a block.
pub(crate) trait Update {
    /// Writes one replicate's iterate.
    fn read(&self, lane: usize, out: &mut [f64]);

    /// Takes a step for each stepsize, and gives the errors after it, in the order of the moves.
    fn advance(&mut self, stepsizes: &[f64], moves: &Moves, errors: &mut [f64]);
}

/// Where the moves of a block come from. It may carry state, such as where each trajectory is.
pub(crate) trait MoveSource {
    /// Writes the moves of the next steps.
    fn fill(&mut self, steps: usize, moves: &mut Moves);
}

/// Moves that are drawn independently from one table.
#[repr(C)]
pub(crate) struct Independent<'a> {
    /// Room for the batch in hand. It comes first, so that it starts a cache line.
    words: [u64; BATCH],
    scratch: [u64; BATCH],
    streams: BlockStreams,
    table: &'a Alias<Move>,
    lanes: Lanes,
}

impl<'a> Independent<'a> {
    pub fn new(spec: &BlockSpec, table: &'a Alias<Move>) -> Self {
        let lanes = Lanes::of(spec);
        Self {
            table,
            lanes,
            streams: BlockStreams::new(spec, lanes.width),
            words: [0; BATCH],
            scratch: [0; BATCH],
        }
    }

    #[inline(always)]
    fn fill_with<S: Simd>(&mut self, simd: S, steps: usize, moves: &mut Moves) {
        let width = self.lanes.width;
        // Narrower vectors multiply words more slowly than ordinary registers do.
        let by_vector = S::u64s::LEN == MOST_LANES;
        let pick = self.table.picker();
        let words = &mut self.words[..steps * width];
        for lanes in self.lanes.vectors(simd) {
            let mut streams = self.streams.load(simd, lanes.clone());
            for step in 0..steps {
                let place = &mut words[step * width + lanes.start..][..lanes.len()];
                let drawn = streams.next_word::<Vector<S>>();
                if by_vector {
                    drawn.store_slice(place);
                } else {
                    for (place, &word) in place.iter_mut().zip(drawn.as_slice()) {
                        *place = pick(word) as u64;
                    }
                }
            }
            self.streams.store(simd, lanes, streams);
        }
        if by_vector {
            self.table.draw_each(simd, words, &mut self.scratch);
        }
        let items = self.table.items();
        let quads = words.as_chunks::<QUAD>().0;
        let ends = &mut moves.ends.as_chunks_mut::<QUAD>().0[..quads.len()];
        let rewards = &mut moves.rewards.as_chunks_mut::<QUAD>().0[..quads.len()];
        for (quad, indices) in quads.iter().enumerate() {
            for (lane, &index) in indices.iter().enumerate() {
                let drawn = items[index as usize];
                ends[quad][lane] = [drawn.from, drawn.next];
                rewards[quad][lane] = drawn.reward;
            }
        }
    }
}

impl MoveSource for Independent<'_> {
    fn fill(&mut self, steps: usize, moves: &mut Moves) {
        with_simd!(self.lanes.level, simd => self.fill_with(simd, steps, moves));
    }
}

struct Batches<M, U> {
    width: usize,
    source: M,
    update: U,
    moves: Moves,
}

pub(crate) fn block<'a>(
    spec: &BlockSpec<'a>,
    source: impl MoveSource + 'a,
    update: impl Update + 'a,
) -> Box<dyn Block + 'a> {
    Box::new(Batches {
        width: Lanes::of(spec).width,
        source,
        update,
        moves: Moves::all([0; 2]),
    })
}

impl<M: MoveSource, U: Update> Block for Batches<M, U> {
    fn width(&self) -> usize {
        self.width
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.update.read(lane, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let steps = BATCH / self.width;
        let errors = errors.chunks_mut(steps * self.width);
        for (stepsizes, errors) in stepsizes.chunks(steps).zip(errors) {
            self.source.fill(stepsizes.len(), &mut self.moves);
            self.update.advance(stepsizes, &self.moves, errors);
        }
    }
}
