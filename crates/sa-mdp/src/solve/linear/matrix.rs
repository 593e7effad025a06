//! The transition matrix of a policy, copied out of the model so that it is read in one run.

use crate::solve::{
    blocks::{BLOCK, Row, fold_row, map_blocks},
    decisions::{Decisions, NONE},
};
use crate::{Criterion, memory::zeros};

/// Which of the two systems with the matrix `A = I − γP` is meant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    /// `Ax = b`: the expected total of `b`, from each state.
    Values,
    /// `Aᵀx = b`: the expected number of visits to each state, when `b` is the start.
    Visits,
}

/// A hint at how cheap a chain is to factor. It affects only the time taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// States lead only to nearby ones, and to those that their neighbours lead to.
    Narrow,
    /// States have one outcome. There is no fill, but memory is read at random.
    Deterministic,
    Wide,
}

/// A Markov chain with a discount. As in a [`Decisions`], vectors have a last entry, 0, for the end.
pub(in crate::solve) struct Matrix {
    pub(super) blocks: Vec<Rows>,
    pub(super) states: usize,
    pub(super) outcomes: usize,
    pub(super) criterion: Criterion,
}

/// The rows of one block of states.
#[derive(Clone, Default)]
pub(super) struct Rows {
    policy: Vec<u32>,
    first: Vec<u32>,
    next: Vec<u32>,
    probability: Vec<f64>,
    /// Whether any row may lead to the end.
    pub ends: bool,
}

impl Rows {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.first
            .windows(2)
            .map(|ends| self.between(ends[0], ends[1]))
    }

    #[inline]
    fn between(&self, start: u32, end: u32) -> Row<'_> {
        let range = start as usize..end as usize;
        (&self.next[range.clone()], &self.probability[range])
    }

    /// Takes the rows of `policy`, and says whether they are new.
    fn follow(&mut self, model: &Decisions, policy: &[u32]) -> bool {
        if self.policy == policy {
            return false;
        }
        policy.clone_into(&mut self.policy);
        self.first = vec![0];
        self.next.clear();
        self.probability.clear();
        for &pair in policy {
            if pair != NONE {
                let (next, probability) = model.row(pair as usize);
                self.next.extend_from_slice(next);
                self.probability.extend_from_slice(probability);
            }
            self.first.push(self.next.len() as u32);
        }
        self.ends = self.next.contains(&(model.end() as u32));
        true
    }
}

/// What a row with these successors loses to the discount. An empty row loses everything.
#[inline]
pub(super) fn leak(next: &[u32], discount: f64) -> f64 {
    if next.is_empty() { 1.0 } else { 1.0 - discount }
}

impl Matrix {
    /// A chain of the model's size, with no rows until it [follows](Self::follow) a policy.
    pub fn new(model: &Decisions) -> Self {
        Self {
            blocks: vec![Rows::default(); model.end().div_ceil(BLOCK)],
            states: model.end(),
            outcomes: model.outcome_count() / (model.pair_count() / model.end().max(1)).max(1),
            criterion: model.criterion,
        }
    }

    /// The chain in which `moves(state, list)` lists the next states, each with its probability. One of `states`
    /// or more is the end, and so is an empty list.
    pub(super) fn from_moves(
        states: usize,
        criterion: Criterion,
        moves: impl Fn(usize, &mut Vec<(u32, f64)>) + Sync,
    ) -> Self {
        let end = states as u32;
        let blocks = map_blocks(8 * states, (0..states).step_by(BLOCK), |first, _| {
            let mut rows = Rows::default();
            let mut list = Vec::new();
            rows.first.push(0);
            for state in first..states.min(first + BLOCK) {
                list.clear();
                moves(state, &mut list);
                list.retain(|&(_, share)| share > 0.0);
                if list.is_empty() {
                    list.push((end, 1.0));
                }
                for &(next, share) in &list {
                    rows.next.push(next.min(end));
                    rows.probability.push(share);
                }
                rows.first.push(rows.next.len() as u32);
            }
            rows.ends = rows.next.contains(&end);
            rows
        });
        Self {
            outcomes: blocks.iter().map(|rows| rows.next.len()).sum(),
            blocks,
            states,
            criterion,
        }
    }

    /// Takes the rows of `policy`, and says whether any is new. A state without a pair ends.
    pub fn follow(&mut self, model: &Decisions, policy: &[u32]) -> bool {
        let blocks = self.blocks.iter_mut().zip(policy.chunks(BLOCK));
        let changes = map_blocks(self.outcomes, blocks, |_, (rows, part)| {
            rows.follow(model, part)
        });
        self.outcomes = self.blocks.iter().map(|rows| rows.next.len()).sum();
        changes.contains(&true)
    }

    /// Judges the chain by a sample of its rows.
    pub(super) fn shape(&self) -> Shape {
        const SAMPLES: usize = 50;
        const NEARBY: usize = 16;
        let mostly = |holds: &dyn Fn(usize) -> bool| {
            let sample = (1..self.states).step_by(self.states / SAMPLES + 1);
            sample.filter(|&state| !holds(state)).count() <= SAMPLES / 10
        };
        let narrow = |state: usize| {
            let (row, before) = (self.row(state).0, self.row(state - 1).0);
            let known = |s: &u32| state.abs_diff(*s as usize) <= NEARBY || before.contains(s);
            row.len() <= 2 * NEARBY && row.iter().all(known)
        };
        if mostly(&narrow) {
            Shape::Narrow
        } else if mostly(&|state| self.row(state).0.len() <= 1) {
            Shape::Deterministic
        } else {
            Shape::Wide
        }
    }

    /// A state's next states and their probabilities.
    #[inline]
    pub fn row(&self, state: usize) -> Row<'_> {
        let rows = &self.blocks[state / BLOCK];
        rows.between(rows.first[state % BLOCK], rows.first[state % BLOCK + 1])
    }

    /// Whether it looks dear to factor.
    pub fn is_wide(&self) -> bool {
        self.shape() == Shape::Wide
    }

    /// Whether any state may lead to the end.
    pub fn may_end(&self) -> bool {
        self.blocks.iter().any(|rows| rows.ends)
    }

    /// Where some weight on the states is after one step, without the discount.
    pub fn carry(&self, weights: &[f64]) -> Vec<f64> {
        let mut following = zeros(weights.len());
        for ((next, probability), weight) in self.blocks.iter().flat_map(Rows::iter).zip(weights) {
            for (&next, probability) in next.iter().zip(probability) {
                following[next as usize] += weight * probability;
            }
        }
        following
    }

    /// Sets `product` to `Ax` or `Aᵀx`. The diagonal of `A` is never formed by subtraction.
    pub(super) fn multiply(&self, side: Side, x: &[f64], product: &mut [f64]) {
        let discount = self.criterion.discount();
        if side == Side::Values {
            let blocks = self.blocks.iter().zip(product.chunks_mut(BLOCK));
            map_blocks(self.outcomes, blocks, |first, (rows, product)| {
                for ((entry, here), row) in product.iter_mut().zip(&x[first..]).zip(rows.iter()) {
                    let fall = fold_row(row, 0.0, |sum, next, p| sum + p * (here - x[next]));
                    *entry = leak(row.0, discount) * here + discount * fall;
                }
            });
            return;
        }
        product.fill(0.0);
        let rows = self.blocks.iter().flat_map(Rows::iter);
        for (state, ((next, probability), here)) in rows.zip(x).enumerate() {
            let mut outflow = leak(next, discount) * here;
            for (&next, p) in next.iter().zip(probability) {
                if next as usize != state {
                    let flow = discount * p * here;
                    product[next as usize] -= flow;
                    outflow += flow;
                }
            }
            product[state] += outflow;
        }
        product[self.states] = 0.0;
    }

    /// The most terms in one entry of a product.
    pub(super) fn most_terms(&self, side: Side) -> usize {
        let rows = self.blocks.iter().flat_map(|rows| rows.first.windows(2));
        let lengths = rows.map(|ends| (ends[1] - ends[0]) as usize);
        if side == Side::Values {
            return lengths.max().unwrap_or(0);
        }
        let mut terms: Vec<_> = lengths.collect();
        for &next in self.blocks.iter().flat_map(|rows| &rows.next) {
            if let Some(terms) = terms.get_mut(next as usize) {
                *terms += 1;
            }
        }
        terms.into_iter().max().unwrap_or(0)
    }
}
