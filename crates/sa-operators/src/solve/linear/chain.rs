//! The transition matrix of a policy, copied out of the model so that it is read in one run.

use crate::solve::{
    blocks::{BLOCK, fold_row, map_blocks},
    model::{Model, NONE},
};

/// Which of the two systems with the matrix `A = I − γP` is meant.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::solve) enum Side {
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

/// A Markov chain with a discount. As in a [`Model`], vectors have a last entry, 0, for the end.
pub(in crate::solve) struct Chain {
    pub(super) blocks: Vec<Rows>,
    pub(super) states: usize,
    pub(super) outcomes: usize,
    pub(super) discount: f64,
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
    pub fn iter(&self) -> impl Iterator<Item = (&[u32], &[f64])> {
        self.first.windows(2).map(|ends| self.between(ends[0], ends[1]))
    }

    #[inline]
    fn between(&self, start: u32, end: u32) -> (&[u32], &[f64]) {
        let range = start as usize..end as usize;
        (&self.next[range.clone()], &self.probability[range])
    }

    /// Takes the rows of `policy`: in place if they have the same lengths as the old ones.
    fn follow(&mut self, model: &Model, policy: &[u32]) -> Change {
        let change = self.patch(model, policy).unwrap_or_else(|| {
            self.copy(model, policy);
            Change::Successors
        });
        if change == Change::Successors {
            self.ends = self.next.contains(&(model.end() as u32));
        }
        change
    }

    fn patch(&mut self, model: &Model, policy: &[u32]) -> Option<Change> {
        let mut change = (self.policy.len() == policy.len()).then_some(Change::Nothing)?;
        for (row, (old, &pair)) in self.policy.iter_mut().zip(policy).enumerate() {
            if std::mem::replace(old, pair) != pair {
                let (next, probability) = row_of(model, pair);
                let range = self.first[row] as usize..self.first[row + 1] as usize;
                if range.len() != next.len() {
                    return None;
                }
                let same = self.next[range.clone()].iter().eq(next);
                change = change.max(if same { Change::Probabilities } else { Change::Successors });
                self.next[range.clone()].copy_from_slice(next);
                self.probability[range].copy_from_slice(probability);
            }
        }
        Some(change)
    }

    fn copy(&mut self, model: &Model, policy: &[u32]) {
        policy.clone_into(&mut self.policy);
        let rows = policy.iter().map(|&pair| row_of(model, pair));
        let mut outcomes = 0;
        self.first.clear();
        self.first.push(0);
        self.first.extend(rows.clone().map(|(next, _)| {
            outcomes += next.len() as u32;
            outcomes
        }));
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

fn row_of<'a>(model: &'a Model, pair: u32) -> (&'a [u32], &'a [f64]) {
    if pair == NONE { (&[], &[]) } else { model.row(pair as usize) }
}

impl Chain {
    /// A chain of the model's size, with no rows until it [follows](Self::follow) a policy.
    pub fn new(model: &Model) -> Self {
        Self {
            blocks: vec![Rows::default(); model.end().div_ceil(BLOCK)],
            states: model.end(),
            outcomes: model.outcome_count() / (model.pair_count() / model.end().max(1)).max(1),
            discount: model.discount,
        }
    }

    /// Takes the rows of `policy`. A state without a pair ends.
    pub fn follow(&mut self, model: &Model, policy: &[u32]) -> Change {
        let blocks = self.blocks.iter_mut().zip(policy.chunks(BLOCK));
        let changes = map_blocks(self.outcomes, blocks, |_, (rows, part)| rows.follow(model, part));
        self.outcomes = self.blocks.iter().map(|rows| rows.next.len()).sum();
        changes.into_iter().max().unwrap_or(Change::Nothing)
    }

    /// Whether a sample of the rows suggests that factoring is cheap: each has one outcome, or
    /// leads only to nearby states and to those that the row before it leads to.
    pub(super) fn looks_thin(&self) -> bool {
        const SAMPLES: usize = 50;
        const NEARBY: usize = 16;
        let thin = |state: usize| {
            let (row, before) = (self.row(state).0, self.row(state - 1).0);
            let known =
                |next: &u32| state.abs_diff(*next as usize) <= NEARBY || before.contains(next);
            row.len() == 1 || row.len() <= 2 * NEARBY && row.iter().all(known)
        };
        let sample = (1..self.states).step_by(self.states / SAMPLES + 1);
        sample.filter(|&state| !thin(state)).count() <= SAMPLES / 10
    }

    /// A state's next states and their probabilities.
    #[inline]
    pub(super) fn row(&self, state: usize) -> (&[u32], &[f64]) {
        let rows = &self.blocks[state / BLOCK];
        rows.between(rows.first[state % BLOCK], rows.first[state % BLOCK + 1])
    }

    /// Sets `product` to `Ax` or `Aᵀx`. The diagonal of `A` is never formed by subtraction.
    pub(super) fn multiply(&self, side: Side, x: &[f64], product: &mut [f64]) {
        let kept = |next: &[u32]| if next.is_empty() { 1.0 } else { 1.0 - self.discount };
        if side == Side::Values {
            let blocks = self.blocks.iter().zip(product.chunks_mut(BLOCK));
            map_blocks(self.outcomes, blocks, |first, (rows, product)| {
                for ((row, entry), here) in rows.iter().zip(product).zip(&x[first..]) {
                    let fall = fold_row(row, 0.0, |sum, next, p| sum + p * (here - x[next]));
                    *entry = kept(row.0) * here + self.discount * fall;
                }
            });
            return;
        }
        product.fill(0.0);
        for (state, (next, p)) in self.blocks.iter().flat_map(Rows::iter).enumerate() {
            let mut outflow = kept(next) * x[state];
            for (&next, p) in next.iter().zip(p).filter(|(next, _)| **next as usize != state) {
                let flow = self.discount * p * x[state];
                product[next as usize] -= flow;
                outflow += flow;
            }
            product[state] += outflow;
        }
        product[self.states] = 0.0;
    }

    /// The most terms in one entry of a product.
    pub(super) fn most_terms(&self, side: Side) -> usize {
        let mut terms: Vec<_> = (0..self.states).map(|state| self.row(state).0.len()).collect();
        if side == Side::Visits {
            for &next in self.blocks.iter().flat_map(|rows| &rows.next) {
                if let Some(terms) = terms.get_mut(next as usize) {
                    *terms += 1;
                }
            }
        }
        terms.into_iter().max().unwrap_or(0)
    }
}
