//! The transition matrix of a policy, copied out of the model so that it is read in one run.

use crate::solve::{
    blocks::{BLOCK, map_blocks},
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

    fn copy(&mut self, model: &Model, policy: &[u32]) {
        policy.clone_into(&mut self.policy);
        let rows = policy.iter().map(|&pair| match pair {
            NONE => (&[][..], &[][..]),
            pair => model.row(pair as usize),
        });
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
        self.ends = self.next.contains(&(model.end() as u32));
    }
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

    /// Takes the rows of `policy`, and says whether any changed. A state without a pair ends.
    pub fn follow(&mut self, model: &Model, policy: &[u32]) -> bool {
        let blocks = self.blocks.iter_mut().zip(policy.chunks(BLOCK));
        let changed = map_blocks(self.outcomes, blocks, |_, (rows, policy)| {
            let changed = rows.policy != policy;
            if changed {
                rows.copy(model, policy);
            }
            changed
        });
        self.outcomes = self.blocks.iter().map(|rows| rows.next.len()).sum();
        changed.contains(&true)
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
                for (((next, p), entry), here) in rows.iter().zip(product).zip(&x[first..]) {
                    let fall: f64 =
                        next.iter().zip(p).map(|(&s, p)| p * (here - x[s as usize])).sum();
                    *entry = kept(next) * here + self.discount * fall;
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
