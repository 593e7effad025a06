//! Drawing a trajectory.

use rand::RngCore;
use sa_core::{
    Generator,
    kernel::{BlockSpec, fearless_simd::Simd},
    stream,
};

use super::Chain;
use crate::draw::{Alias, Move, MoveSource, Moves, moves::WIDTH};

/// A move from a pair to a state, and the same as a kernel takes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Drawn {
    pub plain: Move,
    pub for_kernel: Move,
}

/// The tables from which a chain's moves are drawn.
#[derive(Clone, Debug)]
pub(crate) struct Walk {
    /// By state. One without actions is never entered, and has an empty table.
    moves: Vec<Alias<Drawn>>,
    restart: Alias<usize>,
}

impl Walk {
    /// `for_kernel(state, move)` gives the form that the kernel takes.
    pub fn new(chain: &Chain, for_kernel: impl Fn(usize, Move) -> Move) -> Self {
        let table = |state: usize| {
            let drawn = chain.strides[state].iter().map(|stride| {
                let plain = Move {
                    from: stride.pair as u32,
                    next: stride.outcome.next as u32,
                    reward: stride.outcome.reward,
                };
                (
                    stride.outcome.probability,
                    Drawn {
                        plain,
                        for_kernel: for_kernel(state, plain),
                    },
                )
            });
            Alias::new(&drawn.collect::<Vec<_>>())
        };
        Self {
            moves: (0..chain.end()).map(table).collect(),
            restart: Alias::new(&chain.restarts().collect::<Vec<_>>()),
        }
    }

    /// The first state of an episode.
    #[inline(always)]
    pub fn start(&self, rng: &mut Generator) -> usize {
        *self.restart.draw(rng.next_u64())
    }

    /// The state that a move leaves the trajectory in.
    #[inline(always)]
    pub fn after(&self, step: Move, rng: &mut Generator) -> usize {
        match step.next as usize {
            next if next < self.moves.len() => next,
            _ => self.start(rng),
        }
    }

    /// Draws a move from `state`, and moves that on.
    #[inline(always)]
    pub fn step(&self, state: &mut usize, rng: &mut Generator) -> &Drawn {
        let drawn = self.moves[*state].draw(rng.next_u64());
        *state = self.after(drawn.plain, rng);
        drawn
    }

    /// The trajectories of a block's replicates.
    pub fn source<'a>(&'a self, spec: &BlockSpec) -> impl MoveSource + use<'a> {
        let lanes = std::array::from_fn(|lane| {
            let mut rng = stream(spec.seed, spec.first_replicate.wrapping_add(lane as u64), 0);
            (self.start(&mut rng), rng)
        });
        Walkers { walk: self, lanes }
    }
}

struct Walkers<'a> {
    walk: &'a Walk,
    lanes: [(usize, Generator); WIDTH],
}

impl MoveSource for Walkers<'_> {
    #[inline(always)]
    fn fill<S: Simd>(&mut self, _: S, moves: &mut [Moves]) {
        for moves in moves {
            for (lane, (state, rng)) in self.lanes.iter_mut().enumerate() {
                let step = self.walk.step(state, rng).for_kernel;
                moves.ends[lane] = [step.from, step.next];
                moves.rewards[lane] = step.reward;
            }
        }
    }
}
