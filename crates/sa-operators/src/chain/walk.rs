//! Drawing a trajectory.
//!
//! Each move waits for the one before, so all that a move needs is in one cache line, with where to draw
//! the next. A block's trajectories take turns, and the processor works on many at once.

use rand::RngCore;
use sa_core::{
    kernel::{BlockSpec, Vector, WIDEST, fearless_simd::prelude::*},
    with_simd,
};

use super::BehaviourChain;
use crate::{
    draw::{
        Alias, BlockStreams, Lanes, MOST_LANES, Move, MoveSource, Moves, columns, locate,
        locate_in, set_bits,
    },
    mdp::Outcome,
};

const LOW_HALF: u64 = u32::MAX as u64;

/// A move from a pair to a state, and the same as a kernel takes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Drawn {
    pub plain: Move,
    pub for_kernel: Move,
}

/// A distribution over moves: an alias table among a walk's cells. The low half is its first cell, and the
/// top half is how many it has.
pub(crate) type Fork = u64;

/// The fork of the end, which has no cells.
const END: Fork = 0;

/// Two moves, of which a remainder below the cut picks the first. It is in words, which vectors can load.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Cell {
    /// The cut, the fork that follows each move, and a spare word.
    choice: [u64; 4],
    /// As a kernel takes them: the bytes of each one's [`Moves::ends`], then the bits of each reward.
    moves: [u64; 4],
}

/// The tables from which a chain's moves are drawn.
#[derive(Clone, Debug)]
pub(crate) struct Walk {
    cells: Vec<Cell>,
    /// By cell: its own move, and the cell that owns its other one.
    owned: Vec<(Drawn, u32)>,
    /// By state, and for the end. A state without actions is never entered.
    forks: Vec<Fork>,
    restart: Alias<usize>,
}

fn fork(first: usize, length: usize) -> Fork {
    (length as u64) << 32 | first as u64
}

impl Walk {
    /// `for_kernel(state, move)` gives the form that the kernel takes.
    pub fn new(chain: &BehaviourChain, for_kernel: impl Fn(usize, Move) -> Move) -> Self {
        let mut forks = Vec::new();
        let mut count = 0;
        for strides in &chain.strides {
            forks.push(fork(count, strides.len()));
            count += strides.len();
        }
        forks.push(END);
        let mut walk = Self {
            cells: Vec::with_capacity(count),
            owned: Vec::with_capacity(count),
            forks,
            restart: Alias::new(&chain.restarts().collect::<Vec<_>>()),
        };
        for (state, strides) in chain.strides.iter().enumerate() {
            let outcomes = strides.iter().map(|stride| (stride.pair, stride.outcome));
            walk.add_fork(outcomes, |step| for_kernel(state, step));
        }
        walk
    }

    /// Adds a distribution over some outcomes, each with its pair.
    pub fn add_fork(
        &mut self,
        outcomes: impl Iterator<Item = (usize, Outcome)>,
        for_kernel: impl Fn(Move) -> Move,
    ) -> Fork {
        let first = self.cells.len();
        let mut items = Vec::new();
        for (pair, outcome) in outcomes {
            let plain = Move::new(pair, outcome);
            items.push((outcome.probability, self.owned.len()));
            let for_kernel = for_kernel(plain);
            self.owned.push((Drawn { plain, for_kernel }, 0));
        }
        for (cut, [own, other]) in Alias::new(&items).cells() {
            self.owned[own].1 = other as u32;
            let both = [own, other].map(|cell| self.owned[cell].0);
            let forks = both.map(|drawn| self.forks[drawn.plain.next as usize]);
            let ends = both.map(|drawn| drawn.for_kernel.ends_word());
            let rewards = both.map(|drawn| drawn.for_kernel.reward.to_bits());
            self.cells.push(Cell {
                choice: [cut, forks[0], forks[1], 0],
                moves: [ends[0], ends[1], rewards[0], rewards[1]],
            });
        }
        fork(first, items.len())
    }

    /// A bound on the total variation between a step, with any restart, and the chain's.
    pub fn rounding(&self) -> f64 {
        let most_cells = self.forks.iter().map(|fork| fork >> 32).max().unwrap_or(0);
        Alias::<usize>::rounding_of(most_cells as usize) + 2.0 * self.restart.rounding()
    }

    /// The first state of an episode.
    #[inline]
    pub fn start(&self, rng: &mut impl RngCore) -> usize {
        *self.restart.draw(rng.next_u64())
    }

    /// Draws a move from `state`, and moves that on.
    pub fn step(&self, state: &mut usize, rng: &mut impl RngCore) -> Drawn {
        self.step_from(self.forks[*state], state, rng)
    }

    /// Draws a move from a fork, and sets `state` to where that leaves the trajectory.
    pub fn step_from(&self, fork: Fork, state: &mut usize, rng: &mut impl RngCore) -> Drawn {
        let (index, remainder) = locate(rng.next_u64(), (fork >> 32) as usize);
        let cell = (fork & LOW_HALF) as usize + index;
        let [cut, ..] = self.cells[cell].choice;
        let (own, other) = self.owned[cell];
        let drawn = if remainder < cut {
            own
        } else {
            self.owned[other as usize].0
        };
        *state = drawn.plain.next as usize;
        if self.forks[*state] == END {
            *state = self.start(rng);
        }
        drawn
    }

    /// The trajectories of a block's replicates.
    pub fn source(&self, spec: &BlockSpec) -> Walkers<'_> {
        let lanes = Lanes::of(spec);
        let mut walkers = Walkers {
            forks: [END; WIDEST],
            cells: [0; WIDEST],
            remainders: [0; WIDEST],
            starts: [0; WIDEST],
            streams: BlockStreams::new(spec, lanes.width),
            walk: self,
            lanes,
        };
        for lane in 0..lanes.width {
            walkers.begin_episode(lane);
        }
        walkers
    }
}

/// The arrays are by replicate. They come first, so that each starts a cache line.
#[repr(C)]
pub(crate) struct Walkers<'a> {
    /// Where the next move is drawn.
    pub forks: [Fork; WIDEST],
    /// For the step in hand: the cell that its word falls in, and how far into it.
    cells: [u64; WIDEST],
    remainders: [u64; WIDEST],
    /// The state in which the episode began.
    pub starts: [usize; WIDEST],
    pub streams: BlockStreams,
    pub lanes: Lanes,
    walk: &'a Walk,
}

impl Walkers<'_> {
    #[cold]
    fn begin_episode(&mut self, lane: usize) {
        let state = self.walk.start(&mut self.streams.lane(lane));
        self.starts[lane] = state;
        self.forks[lane] = self.walk.forks[state];
    }

    /// Draws a word for each replicate, and finds its cell.
    #[inline(always)]
    fn find_cells<S: Simd>(&mut self, simd: S) {
        for lanes in self.lanes.vectors(simd) {
            let words = self.streams.next(simd, lanes.clone());
            let forks = S::u64s::from_slice(simd, &self.forks[lanes.clone()]);
            let (indices, remainders) = locate_in(Vector(simd), words, forks >> 32);
            ((forks & LOW_HALF) + indices).store_slice(&mut self.cells[lanes.clone()]);
            remainders.store_slice(&mut self.remainders[lanes]);
        }
    }

    /// Takes a move from each replicate's cell, and writes them from `first` on.
    #[inline(always)]
    fn take_moves<S: Simd>(&mut self, simd: S, first: usize, moves: &mut Moves) {
        let all = &self.walk.cells[..];
        for lanes in self.lanes.vectors(simd) {
            let mut cells = [&all[0]; MOST_LANES];
            for (cell, &index) in cells.iter_mut().zip(&self.cells[lanes.clone()]) {
                *cell = &all[index as usize];
            }
            let [cut, own_fork, other_fork, _]: [S::u64s; 4] =
                columns(simd, |lane| &cells[lane].choice);
            let [own_ends, other_ends, own_reward, other_reward]: [S::u64s; 4] =
                columns(simd, |lane| &cells[lane].moves);
            let is_own = S::u64s::from_slice(simd, &self.remainders[lanes.clone()]).simd_lt(cut);

            let places = first + lanes.start..first + lanes.end;
            let ends: S::u32s = is_own.select(own_ends, other_ends).bitcast();
            ends.store_slice(moves.ends[places.clone()].as_flattened_mut());
            let rewards: S::f64s = is_own.select(own_reward, other_reward).bitcast();
            rewards.store_slice(&mut moves.rewards[places]);
            let forks = is_own.select(own_fork, other_fork);
            forks.store_slice(&mut self.forks[lanes.clone()]);
            for lane in set_bits(forks.simd_eq(END).to_bitmask()) {
                self.begin_episode(lanes.start + lane);
            }
        }
    }
}

impl MoveSource for Walkers<'_> {
    fn fill(&mut self, steps: usize, moves: &mut Moves) {
        with_simd!(self.lanes.level, simd => for step in 0..steps {
            self.find_cells(simd);
            self.take_moves(simd, step * self.lanes.width, moves);
        });
    }
}
