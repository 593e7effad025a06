//! A policy's chain, with one state for each of its afterstates.
//!
//! Let the rows of `R` be the distinct ones of `P`, and let `E` give each state its own, so that `P = ER`. If `y` solves a
//! system of the small chain `RE` for the rewards `Rb`, then `b + γEy` solves that of `P` for `b`.

use itertools::{Either, Itertools};

use super::Matrix;
use crate::solve::{
    afterstates::Afterstates,
    blocks::sum_long_row,
    decisions::{Decisions, NONE},
};
use crate::{Criterion, graph::reachable};

/// The states of a policy, in *lumps* that share a row.
#[derive(Clone)]
pub(super) struct Lumps<'a> {
    model: &'a Decisions<'a>,
    pub policy: Vec<u32>,
    /// By state, and for the end. A state without a pair is in the lump of the end, which is the last.
    of_state: Vec<usize>,
    /// By lump: a pair that has its row.
    pairs: Vec<usize>,
}

impl<'a> Lumps<'a> {
    pub fn new(model: &'a Decisions, afterstates: &Afterstates, policy: &[u32]) -> Self {
        let mut numbers = vec![None; afterstates.count()];
        let mut pairs = Vec::new();
        let mut lump = |pair: u32| {
            let afterstate = afterstates.of(pair as usize);
            *numbers[afterstate].get_or_insert_with(|| {
                pairs.push(afterstates.first_pair(afterstate));
                pairs.len() - 1
            })
        };
        let by_state = policy.iter().chain(&[NONE]);
        let lumps: Vec<_> = by_state.map(|&it| (it != NONE).then(|| lump(it))).collect();
        Self {
            model,
            policy: policy.to_vec(),
            of_state: lumps.iter().map(|it| it.unwrap_or(pairs.len())).collect(),
            pairs,
        }
    }

    /// `RE`. The outcomes of a row that lead to one lump are merged.
    pub fn chain(&self, criterion: Criterion) -> Matrix {
        let mut moves: Vec<(u32, f64)> = Vec::new();
        let mut first = vec![0];
        // By lump: its latest place in `moves`.
        let mut places = vec![usize::MAX; self.pairs.len() + 1];
        for &pair in &self.pairs {
            let start = moves.len();
            let lumps = self.model.successors(pair).map(|next| self.of_state[next]);
            let outcomes = lumps.zip(self.model.row(pair).1.iter().copied());
            // Neighbours are often in one lump, and are summed more quickly in a register.
            let runs = outcomes.coalesce(|a, b| {
                if a.0 == b.0 {
                    Ok((a.0, a.1 + b.1))
                } else {
                    Err((a, b))
                }
            });
            for (lump, probability) in runs {
                if (start..moves.len()).contains(&places[lump]) {
                    moves[places[lump]].1 += probability;
                } else {
                    places[lump] = moves.len();
                    moves.push((lump as u32, probability));
                }
            }
            first.push(moves.len());
        }
        Matrix::from_moves(self.pairs.len(), criterion, |lump, list| {
            list.extend_from_slice(&moves[first[lump]..first[lump + 1]]);
        })
    }

    /// The most outcomes of any row of `R`.
    pub fn most_terms(&self) -> usize {
        let lengths = self.pairs.iter().map(|&pair| self.model.row(pair).0.len());
        lengths.max().unwrap_or(0)
    }

    /// By state, and for the end: whether the chain leads there from `start`.
    pub fn reached(&self, start: usize) -> Vec<bool> {
        // Each lump is a node too, after the states, so that its row is read once.
        let states = self.of_state.len();
        let successors = |node: usize| match self.of_state.get(node) {
            Some(&lump) => Either::Left([states + lump].into_iter()),
            None => Either::Right(self.model.successors(self.pairs[node - states])),
        };
        let mut reached = reachable(states + self.pairs.len(), [start], successors);
        reached.truncate(states);
        reached
    }

    /// `Rb`.
    pub fn means(&self, b: &[f64]) -> Vec<f64> {
        let mean = |&pair| sum_long_row(self.model.row(pair), |next, p| [p * b[next]])[0];
        self.pairs.iter().map(mean).chain([0.0]).collect()
    }

    /// Adds `γEy` to `b`.
    pub fn lift(&self, y: &[f64], discount: f64, b: &mut [f64]) {
        for (entry, &lump) in b.iter_mut().zip(&self.of_state) {
            *entry += discount * y[lump];
        }
    }

    /// `Eᵀw`: the weight on each lump.
    pub fn gather(&self, weights: &[f64]) -> Vec<f64> {
        let mut by_lump = vec![0.0; self.pairs.len() + 1];
        for (&lump, weight) in self.of_state.iter().zip(weights) {
            by_lump[lump] += weight;
        }
        by_lump
    }

    /// `Rᵀw`: the weight on each state, a step after the lumps had these.
    pub fn scatter(&self, by_lump: &[f64]) -> Vec<f64> {
        let mut weights = vec![0.0; self.of_state.len()];
        for (&pair, weight) in self.pairs.iter().zip(by_lump) {
            let (next, probability) = self.model.row(pair);
            for (&next, probability) in next.iter().zip(probability) {
                weights[next as usize] += weight * probability;
            }
        }
        weights
    }
}
