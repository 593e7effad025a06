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

/// How much of a chain a new policy changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::solve) enum Change {
    Nothing,
    Probabilities,
    Successors,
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
#[derive(Clone)]
pub(in crate::solve) struct Matrix {
    pub(super) blocks: Vec<Rows>,
    pub states: usize,
    pub(super) outcomes: usize,
    pub(super) criterion: Criterion,
}

const _: () = assert!(BLOCK <= 256, "a row's place in its block is a byte");

/// The rows of one block of states.
#[derive(Clone, Default)]
pub(super) struct Rows {
    policy: Vec<u32>,
    first: Vec<u32>,
    next: Vec<u32>,
    probability: Vec<f64>,
    /// The length of every row, or 0 if they differ.
    width: usize,
    /// If they differ: the rows from the shortest to the longest.
    by_length: Vec<u8>,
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

    /// As [`in_order`](Self::in_order), but rows of one length come together, so that the processor foresees where
    /// each ends.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, Row)) {
        if self.width > 0 {
            return self.in_order(visit);
        }
        for place in self.by_length.iter().map(|&place| usize::from(place)) {
            visit(
                place,
                self.between(self.first[place], self.first[place + 1]),
            );
        }
    }

    /// Calls `visit` with each row and its place. Rows of one short length get their own loop.
    #[inline(always)]
    fn in_order(&self, mut visit: impl FnMut(usize, Row)) {
        match self.width {
            1 => self.for_each_of_width::<1>(visit),
            2 => self.for_each_of_width::<2>(visit),
            3 => self.for_each_of_width::<3>(visit),
            4 => self.for_each_of_width::<4>(visit),
            5 => self.for_each_of_width::<5>(visit),
            _ => {
                for (place, row) in self.iter().enumerate() {
                    visit(place, row);
                }
            }
        }
    }

    #[inline(always)]
    fn for_each_of_width<const WIDTH: usize>(&self, mut visit: impl FnMut(usize, Row)) {
        let next = self.next.as_chunks::<WIDTH>().0.iter();
        let rows = next.zip(self.probability.as_chunks::<WIDTH>().0);
        for (place, (next, probability)) in rows.enumerate() {
            visit(place, (next, probability));
        }
    }

    #[inline]
    fn between(&self, start: u32, end: u32) -> Row<'_> {
        let range = start as usize..end as usize;
        (&self.next[range.clone()], &self.probability[range])
    }

    /// Sets `product` to these rows of `Ax`. `own` starts at their first state's entry of `x`.
    #[inline(never)]
    fn multiply(&self, discount: f64, x: &[f64], own: &[f64], product: &mut [f64]) {
        self.for_each(
            #[inline(always)]
            |place, row| {
                let here = own[place];
                let fall = fold_row(row, 0.0, |sum, next, p| sum + p * (here - x[next]));
                product[place] = leak(row.0, discount) * here + discount * fall;
            },
        );
    }

    /// Adds to `product` what these rows, which begin at the state `first`, give to `Aᵀx`.
    #[inline(never)]
    fn multiply_transposed(&self, discount: f64, first: usize, x: &[f64], product: &mut [f64]) {
        // The order of these sums shows in the fingerprints of stored runs.
        self.in_order(
            #[inline(always)]
            |place, (next, probability)| {
                let (state, here) = (first + place, x[first + place]);
                let mut outflow = leak(next, discount) * here;
                for (&next, p) in next.iter().zip(probability) {
                    if next as usize != state {
                        let flow = discount * p * here;
                        product[next as usize] -= flow;
                        outflow += flow;
                    }
                }
                product[state] += outflow;
            },
        );
    }

    /// Takes the rows of `policy`: in place if they have the same lengths as the old ones.
    fn follow(&mut self, model: &Decisions, policy: &[u32]) -> Change {
        let change = self.patch(model, policy).unwrap_or_else(|| {
            self.copy(model, policy);
            Change::Successors
        });
        if change == Change::Successors {
            self.ends = self.next.contains(&(model.end() as u32));
        }
        change
    }

    fn patch(&mut self, model: &Decisions, policy: &[u32]) -> Option<Change> {
        let mut change = (self.policy.len() == policy.len()).then_some(Change::Nothing)?;
        for (row, (old, &pair)) in self.policy.iter_mut().zip(policy).enumerate() {
            if std::mem::replace(old, pair) != pair {
                let (next, probability) = row_of(model, pair);
                let range = self.first[row] as usize..self.first[row + 1] as usize;
                if range.len() != next.len() {
                    return None;
                }
                let same = self.next[range.clone()].iter().eq(next);
                change = change.max(if same {
                    Change::Probabilities
                } else {
                    Change::Successors
                });
                self.next[range.clone()].copy_from_slice(next);
                self.probability[range].copy_from_slice(probability);
            }
        }
        Some(change)
    }

    fn find_width(&mut self) {
        let width = self.first[1];
        let is_even = self.first.windows(2).all(|ends| ends[1] - ends[0] == width);
        self.width = if is_even { width as usize } else { 0 };
        self.by_length.clear();
        if self.width == 0 {
            // The lengths of longer rows matter little.
            let mut groups = [const { Vec::new() }; 8];
            for (ends, place) in self.first.windows(2).zip(0..=u8::MAX) {
                groups[(ends[1] - ends[0]).min(7) as usize].push(place);
            }
            self.by_length.extend(groups.iter().flatten());
        }
    }

    fn copy(&mut self, model: &Decisions, policy: &[u32]) {
        policy.clone_into(&mut self.policy);
        let rows = policy.iter().map(|&pair| row_of(model, pair));
        let mut outcomes = 0;
        self.first.clear();
        self.first.push(0);
        self.first.extend(rows.clone().map(|(next, _)| {
            outcomes += next.len() as u32;
            outcomes
        }));
        self.find_width();
        self.next.clear();
        self.next.reserve(outcomes as usize);
        self.probability.clear();
        self.probability.reserve(outcomes as usize);
        for (next, probability) in rows {
            self.next.extend_from_slice(next);
            self.probability.extend_from_slice(probability);
        }
    }
}

/// What a row with these successors loses to the discount. An empty row loses everything.
#[inline]
pub(super) fn leak(next: &[u32], discount: f64) -> f64 {
    if next.is_empty() { 1.0 } else { 1.0 - discount }
}

#[inline]
fn row_of<'a>(model: &'a Decisions, pair: u32) -> Row<'a> {
    if pair == NONE {
        (&[], &[])
    } else {
        model.row(pair as usize)
    }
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
                rows.next
                    .extend(list.iter().map(|&(next, _)| next.min(end)));
                rows.probability
                    .extend(list.iter().map(|&(_, share)| share));
                rows.first.push(rows.next.len() as u32);
            }
            rows.ends = rows.next.contains(&end);
            rows.find_width();
            rows
        });
        Self {
            outcomes: blocks.iter().map(|rows| rows.next.len()).sum(),
            blocks,
            states,
            criterion,
        }
    }

    /// Takes the rows of `policy`. A state without a pair ends.
    pub fn follow(&mut self, model: &Decisions, policy: &[u32]) -> Change {
        let blocks = self.blocks.iter_mut().zip(policy.chunks(BLOCK));
        let changes = map_blocks(self.outcomes, blocks, |_, (rows, part)| {
            rows.follow(model, part)
        });
        self.outcomes = self.blocks.iter().map(|rows| rows.next.len()).sum();
        changes.into_iter().max().unwrap_or(Change::Nothing)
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
        for (rows, own) in self.blocks.iter().zip(weights.chunks(BLOCK)) {
            for ((next, probability), weight) in rows.iter().zip(own) {
                for (&next, probability) in next.iter().zip(probability) {
                    following[next as usize] += weight * probability;
                }
            }
        }
        following
    }

    /// Sets `product` to `Ax` or `Aᵀx`. The diagonal of `A` is never formed by subtraction.
    pub(super) fn multiply(&self, side: Side, x: &[f64], product: &mut [f64]) {
        if side == Side::Values {
            let blocks = self.blocks.iter().zip(product.chunks_mut(BLOCK));
            map_blocks(self.outcomes, blocks, |first, (rows, product)| {
                rows.multiply(self.criterion.discount(), x, &x[first..], product);
            });
            return;
        }
        product.fill(0.0);
        for (rows, first) in self.blocks.iter().zip((0..).step_by(BLOCK)) {
            rows.multiply_transposed(self.criterion.discount(), first, x, product);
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
