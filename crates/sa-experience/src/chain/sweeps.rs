//! Gauss–Seidel sweeps of a chain, forwards and backwards, with the slowest mode summed at once.
//!
//! Each round trip adds a term to the solution. Once a term is `λ` times the one before, all the rest come
//! to `λ/(1 − λ)` times it. So a chain that mixes or drifts quickly takes a few trips at any discount.

use rayon::prelude::*;

use super::Moves;

/// Threads sweep blocks of this many states. A block sees the others as they were before the sweep, so
/// that no result depends on the number of threads.
const BLOCK: usize = 8_192;

/// The pace is measured over this many round trips.
const WINDOW: usize = 3;

/// Elimination costs about this many round trips for each move that a state has.
const TRIPS_PER_MOVE: f64 = 10.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unknowns {
    Values,
    Visits,
}

#[derive(Clone, Copy)]
enum Direction {
    Forwards,
    Backwards,
}

/// A move to another state. Its weight is its discounted probability, once any stay is over.
#[derive(Clone, Copy)]
struct Move {
    from: u32,
    to: u32,
    weight: f64,
}

/// The moves from some states, in their order. Flat lists spare the processor from guessing where a state's
/// moves stop.
#[derive(Default)]
struct Block {
    /// To an earlier state of the block, to a later one, and to another block.
    back: Vec<Move>,
    ahead: Vec<Move>,
    away: Vec<Move>,
    /// By state: the discounted length of a stay there.
    stays: Vec<f64>,
}

impl Block {
    fn new(first: usize, states: usize, discount: f64, moves: &Moves) -> Self {
        let own = first..states.min(first + BLOCK);
        let mut block = Self::default();
        let mut row = Vec::new();
        for state in own.clone() {
            row.clear();
            moves(state, &mut row);
            // The chance to leave keeps digits that 1 less the chance to stay would lose.
            let others = row.iter().filter(|&&(to, _)| to as usize != state);
            let leaving: f64 = others.clone().map(|&(_, share)| share).sum();
            let stay = if row.is_empty() {
                1.0
            } else {
                (1.0 - discount + discount * leaving).recip()
            };
            block.stays.push(stay);
            for &(to, share) in others.filter(|&&(to, share)| share > 0.0 && (to as usize) < states)
            {
                let list = if !own.contains(&(to as usize)) {
                    &mut block.away
                } else if (to as usize) < state {
                    &mut block.back
                } else {
                    &mut block.ahead
                };
                list.push(Move {
                    from: state as u32,
                    to,
                    weight: discount * share * stay,
                });
            }
        }
        block
    }

    /// Adds to `new`, which begins at the block's `first` state, what each state's moves are worth.
    fn gather(&self, direction: Direction, first: usize, old: &[f64], new: &mut [f64]) {
        let stale = match direction {
            Direction::Forwards => &self.ahead,
            Direction::Backwards => &self.back,
        };
        for list in [&self.away, stale] {
            for step in list {
                new[step.from as usize - first] += step.weight * old[step.to as usize];
            }
        }
        let fresh = |step: &Move| {
            new[step.from as usize - first] += step.weight * new[step.to as usize - first];
        };
        match direction {
            Direction::Forwards => self.back.iter().for_each(fresh),
            Direction::Backwards => self.ahead.iter().rev().for_each(fresh),
        }
    }

    /// Adds to `new` the visits that the block's states pass on.
    fn scatter(&self, direction: Direction, old: &[f64], new: &mut [f64]) {
        let stale = match direction {
            Direction::Forwards => &self.back,
            Direction::Backwards => &self.ahead,
        };
        for step in stale {
            new[step.to as usize] += step.weight * old[step.from as usize];
        }
        let mut fresh =
            |step: &Move| new[step.to as usize] += step.weight * new[step.from as usize];
        match direction {
            Direction::Forwards => self.ahead.iter().for_each(&mut fresh),
            Direction::Backwards => self.back.iter().rev().for_each(&mut fresh),
        }
    }
}

pub(super) struct Sweeps {
    blocks: Vec<Block>,
    /// The most round trips that are worth making.
    patience: f64,
}

impl Sweeps {
    pub fn new(states: usize, discount: f64, moves: &Moves) -> Self {
        let blocks: Vec<_> = (0..states.div_ceil(BLOCK))
            .into_par_iter()
            .map(|index| Block::new(index * BLOCK, states, discount, moves))
            .collect();
        let count = |block: &Block| block.back.len() + block.ahead.len() + block.away.len();
        let moves = states + blocks.iter().map(count).sum::<usize>();
        Self {
            blocks,
            patience: TRIPS_PER_MOVE * moves as f64 / states as f64,
        }
    }

    /// The solution and then 0 for the end, unless it looks like taking longer than elimination.
    pub fn solve(&self, unknowns: Unknowns, given: &[f64], accuracy: f64) -> Option<Vec<f64>> {
        let mut term = given.to_vec();
        if unknowns == Unknowns::Values {
            self.lengthen_by_stays(&mut term);
        }
        let mut between = term.clone();
        let mut next = vec![0.0; given.len()];
        self.sweep(unknowns, Direction::Forwards, &next, &mut between);
        self.sweep(unknowns, Direction::Backwards, &between, &mut term);
        let mut total = Vec::with_capacity(given.len() + 1);
        total.extend(&term);

        let mut unexplained = Vec::new();
        loop {
            between.fill(0.0);
            next.fill(0.0);
            self.sweep(unknowns, Direction::Forwards, &term, &mut between);
            self.sweep(unknowns, Direction::Backwards, &between, &mut next);
            let tail = Tail::new(&term, &next, accuracy);
            let is_done = tail.error <= accuracy;
            let multiple = if is_done { tail.multiple } else { 1.0 };
            for (total, next) in total.iter_mut().zip(&next) {
                *total += multiple * next;
            }
            if is_done {
                break;
            }
            unexplained.push(tail.unexplained);
            if !self.is_promising(&unexplained, tail.error / accuracy) {
                return None;
            }
            std::mem::swap(&mut term, &mut next);
        }
        if unknowns == Unknowns::Visits {
            self.lengthen_by_stays(&mut total);
        }
        total.push(0.0);
        Some(total)
    }

    /// Whether the error will fall by a `factor` in time. The slowest mode may hide the pace, so that is
    /// taken from what each trip has left `unexplained`.
    fn is_promising(&self, unexplained: &[f64], factor: f64) -> bool {
        let Some([earlier, .., latest]) = unexplained.last_chunk::<{ WINDOW + 1 }>() else {
            return true;
        };
        let fall = libm::log(earlier / latest) / WINDOW as f64;
        libm::log(factor) < fall * self.patience && (unexplained.len() as f64) < 2.0 * self.patience
    }

    fn lengthen_by_stays(&self, vector: &mut [f64]) {
        for (block, part) in self.blocks.iter().zip(vector.chunks_mut(BLOCK)) {
            for (entry, stay) in part.iter_mut().zip(&block.stays) {
                *entry *= stay;
            }
        }
    }

    fn sweep(&self, unknowns: Unknowns, direction: Direction, old: &[f64], new: &mut [f64]) {
        if unknowns == Unknowns::Values {
            let parts = new.par_chunks_mut(BLOCK).zip(&self.blocks).enumerate();
            return parts.for_each(|(index, (new, block))| {
                block.gather(direction, index * BLOCK, old, new);
            });
        }
        for step in self.blocks.iter().flat_map(|block| &block.away) {
            new[step.to as usize] += step.weight * old[step.from as usize];
        }
        for block in &self.blocks {
            block.scatter(direction, old, new);
        }
    }
}

/// What two terms in a row say of the rest of the series.
struct Tail {
    /// The multiple of the second term that stands for it and all later ones.
    multiple: f64,
    /// About the residual that this leaves.
    error: f64,
    /// How far the second term is from a multiple of the first.
    unexplained: f64,
}

impl Tail {
    fn new(term: &[f64], next: &[f64], accuracy: f64) -> Self {
        // In units of the accuracy, the squares neither overflow nor vanish.
        let unit = accuracy.recip();
        let mut product = 0.0;
        let mut square = 0.0;
        for (term, next) in term.iter().zip(next) {
            product += (unit * term) * (unit * next);
            square += (unit * term) * (unit * term);
        }
        let ratio = product / square;
        let larger = |old: f64, new: f64| if new > old { new } else { old };
        let mut size = 0.0;
        let mut unexplained = 0.0;
        for (term, next) in term.iter().zip(next) {
            size = larger(size, next.abs());
            unexplained = larger(unexplained, (next - ratio * term).abs());
        }
        let summed = (1.0 - ratio).recip();
        let (multiple, error) = if !square.is_finite() {
            (1.0, f64::NAN)
        } else if ratio < 1.0 && unexplained * summed < size {
            (summed, unexplained * summed)
        } else {
            (1.0, size)
        };
        Self {
            multiple,
            error,
            unexplained,
        }
    }
}
