//! A horizon, as a counted model that has a copy of each state for each step. "Claim H1" is in `docs/unrolled.md`.

use std::ops::Range;

use super::{Counted, Edge, Known, Pair};
use crate::{Declaration, ExperienceError, Interval};

/// The most states and edges that all the copies may have together. They then take about 2 GB.
const MOST_ENTRIES: usize = 10_000_000;

/// With more edges than this in all the copies, to go through the epochs would take minutes.
const MOST_BY_EPOCH: usize = 200_000;

/// What a model that was unrolled keeps of the process itself.
#[derive(Clone, Debug)]
pub(super) struct Unrolled {
    pub one_step: Counted,
    /// By the number of steps to go, from 0: the range of the returns.
    returns: Vec<Interval>,
}

/// Refuses a horizon whose copies of so many states and edges would not fit.
pub(crate) fn check_horizon(horizon: u32, entries: usize) -> Result<(), ExperienceError> {
    let longest = MOST_ENTRIES / entries.max(1);
    if horizon as usize > longest {
        return Err(ExperienceError::HorizonTooLong { horizon, longest });
    }
    Ok(())
}

impl Counted {
    /// Claim H1. With a horizon, the model in which each state, pair and edge has a copy for each step, and all the
    /// copies of a pair have its samples. Those of the first step come first, and so keep their numbers.
    pub fn unrolled(self, declared: &Declaration) -> Result<Self, ExperienceError> {
        let Some(horizon) = declared.horizon else {
            return Ok(self);
        };
        let (steps, states) = (horizon as usize, self.end());
        check_horizon(horizon, states + self.edges.len())?;
        let end = (steps * states) as u32;
        let mut pairs = Vec::with_capacity(steps * self.pairs.len());
        let mut edges = Vec::with_capacity(steps * self.edges.len());
        let (mut first_pair, mut first_edge) = (vec![0], vec![0]);
        for step in 0..steps {
            let moved = |places: &'_ [u32], by: usize| -> Vec<u32> {
                places[1..].iter().map(|place| place + by as u32).collect()
            };
            first_pair.extend(moved(&self.first_pair, pairs.len()));
            first_edge.extend(moved(&self.first_edge, edges.len()));
            let (own, following) = ((step * states) as u32, ((step + 1) * states) as u32);
            pairs.extend(self.pairs.iter().map(|&pair| Pair {
                state: own + pair.state,
                ..pair
            }));
            // Nothing counts after the last step, so it does not matter there where a step went.
            let is_last = following == end;
            edges.extend(self.edges.iter().map(|&edge| Edge {
                next: if is_last || edge.next as usize == states {
                    end
                } else {
                    following + edge.next
                },
                is_cut_off: edge.is_cut_off && !is_last,
                ..edge
            }));
        }
        let returns = (0..=horizon).map(|left| declared.returns_within(left) * self.known.sign);
        Ok(Self {
            known: Known {
                can_end: true,
                outside: self.known.outside.hull(Interval::point(0.0)),
                ..self.known
            },
            pairs,
            edges,
            first_pair,
            first_edge,
            seen: self.seen.repeat(steps),
            has_untried: self.has_untried.repeat(steps),
            untried_rewards: (0..steps)
                .flat_map(|step| {
                    let ranges = self.untried_rewards.iter();
                    ranges.map(move |&(state, range)| (step * states + state, range))
                })
                .collect(),
            has_cut_offs: self.has_cut_offs,
            edge_of: self.edge_of.clone(),
            scale: self.scale,
            unrolled: Some(Box::new(Unrolled {
                returns: returns.collect(),
                one_step: self,
            })),
        })
    }

    /// The horizon, if it was unrolled.
    pub fn horizon(&self) -> Option<usize> {
        self.unrolled.as_ref().map(|it| it.returns.len() - 1)
    }

    /// Whether it has too many copies for errors to be pooled, or policies frozen.
    pub fn is_slow_by_epoch(&self) -> bool {
        self.unrolled.is_some() && self.edges.len() > MOST_BY_EPOCH
    }

    /// How many copies it has of each state, pair and edge.
    pub fn copies(&self) -> usize {
        self.horizon().unwrap_or(1)
    }

    /// The model as it was before any unrolling. Its numbers are those of the first step's copies.
    pub fn one_step(&self) -> &Self {
        self.unrolled.as_ref().map_or(self, |it| &it.one_step)
    }

    /// The copies of the states at a step, counted from 0. Past the last there are none.
    pub fn states_at(&self, step: usize) -> Range<usize> {
        let states = self.one_step().end();
        step * states..self.end().min((step + 1) * states)
    }

    /// The state of which this one is a copy.
    pub fn original(&self, state: usize) -> u32 {
        (state % self.one_step().end()) as u32
    }

    /// The range of the returns from a state, which is narrower if few steps are left. From the end, they are 0.
    #[inline]
    pub fn returns_from(&self, state: usize) -> Interval {
        match &self.unrolled {
            Some(it) => it.returns[it.returns.len() - 1 - state / it.one_step.end()],
            None => self.known.returns,
        }
    }

    /// By pair of [`one_step`](Self::one_step): the sum of some numbers over its copies.
    pub fn over_copies(&self, by_pair: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.one_step().pairs.len()];
        for copy in by_pair[..self.pairs.len()].chunks(sums.len()) {
            for (sum, number) in sums.iter_mut().zip(copy) {
                *sum += number;
            }
        }
        sums
    }
}
