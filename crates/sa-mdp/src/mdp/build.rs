//! Checking a list of transitions and packing it into an [`Mdp`].

use std::collections::HashSet;

use rayon::slice::ParallelSliceMut;

use super::{Mdp, MdpError, Names, Objective};
use crate::memory::with_capacity;

/// The most states, the most actions and the most transitions that a model may have.
pub const MAX_SIZE: usize = 100_000_000;

/// The largest size of a reward or cost. It keeps squared values and variances finite.
pub const MAX_REWARD: f64 = 1e100;

/// How far a pair's probabilities may sum from 1. They are then divided by their sum.
pub const SUM_TOLERANCE: f64 = 1e-5;

/// What [`TransitionColumns::next`] holds when the episode ends.
pub const END: u32 = u32::MAX;

/// One row of a transition table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// The state in which the action is taken.
    pub state: usize,
    /// The action.
    pub action: usize,
    /// The next state, or `None` if the episode ends.
    pub next: Option<usize>,
    /// The probability of this outcome.
    pub probability: f64,
    /// The reward, or the cost.
    pub reward: f64,
}

impl Transition {
    /// A move to the state `next`.
    pub fn new(state: usize, action: usize, next: usize, probability: f64, reward: f64) -> Self {
        Self {
            state,
            action,
            next: Some(next),
            probability,
            reward,
        }
    }
}

impl Mdp {
    /// Builds a model from transitions in any order. States are numbered from 0.
    ///
    /// A pair's outcomes keep their order, and those of probability 0 are dropped. Its
    /// probabilities must sum to 1 within 10⁻⁵, and are divided by their sum.
    ///
    /// # Errors
    /// If a number is out of range, a pair's probabilities do not sum to 1, or the model is empty or too large.
    ///
    /// # Examples
    /// ```
    /// use sa_mdp::{Mdp, Transition};
    ///
    /// let row = Transition { state: 0, action: 0, next: Some(1), probability: 1.0, reward: 5.0 };
    /// let mdp = Mdp::from_transitions([row])?;
    /// assert!(mdp.pairs(1).is_empty(), "a state without rows is the end");
    /// # Ok::<(), sa_mdp::MdpError>(())
    /// ```
    pub fn from_transitions(rows: impl IntoIterator<Item = Transition>) -> Result<Self, MdpError> {
        let transitions = rows.into_iter();
        check_size("transitions", transitions.size_hint().0)?;
        let mut rows = TransitionColumns::with_capacity(transitions.size_hint().0);
        for transition in transitions {
            rows.push(transition)?;
        }
        Ok(rows.build()?)
    }

    /// Points every outcome that enters a state without actions at [`Mdp::end`].
    pub(super) fn redirect_to_end(&mut self) {
        let end = self.end() as u32;
        let acts: Vec<bool> = self.first_pair.windows(2).map(|w| w[0] < w[1]).collect();
        for next in &mut self.next {
            if acts.get(*next as usize) != Some(&true) {
                *next = end;
            }
        }
    }
}

/// Refuses a count above [`MAX_SIZE`].
///
/// # Errors
/// [`MdpError::TooLarge`], which names `what` was counted.
#[inline]
pub fn check_size(what: &'static str, count: usize) -> Result<(), MdpError> {
    if count > MAX_SIZE {
        Err(MdpError::TooLarge { what, count })
    } else {
        Ok(())
    }
}

/// An error, with the position among the [`TransitionColumns`] of the one that shows it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{error}")]
pub struct RowError {
    /// The row, unless the fault is that of the whole table.
    pub row: Option<usize>,
    /// What is wrong.
    pub error: MdpError,
}

impl RowError {
    fn at(row: usize, error: MdpError) -> Self {
        let row = Some(row);
        Self { row, error }
    }
}

impl From<RowError> for MdpError {
    fn from(fault: RowError) -> Self {
        fault.error
    }
}

/// Unchecked transitions, by column. If they are in order, the model takes the columns over.
#[derive(Clone, Debug, Default)]
pub struct TransitionColumns {
    /// The state of each row.
    pub state: Vec<u32>,
    /// Its action.
    pub action: Vec<u32>,
    /// Its next state, or [`END`].
    pub next: Vec<u32>,
    /// Its probability.
    pub probability: Vec<f64>,
    /// Its reward.
    pub reward: Vec<f64>,
    /// More than every index in `state` and `next`, apart from [`END`].
    pub state_count: usize,
    /// The names of the states.
    pub state_names: Names,
    /// The names of the actions.
    pub action_names: Names,
}

impl TransitionColumns {
    /// No rows, with room for so many.
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            state: with_capacity(rows),
            action: with_capacity(rows),
            next: with_capacity(rows),
            probability: with_capacity(rows),
            reward: with_capacity(rows),
            ..Self::default()
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.state.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.state.is_empty()
    }

    /// Adds a row.
    ///
    /// # Errors
    /// If it would take the model past the limits.
    #[inline]
    pub fn push(&mut self, row: Transition) -> Result<(), MdpError> {
        let states = row.state.max(row.next.unwrap_or(0)).saturating_add(1);
        check_size("states", states)?;
        check_size("actions", row.action.saturating_add(1))?;
        check_size("transitions", self.state.len() + 1)?;
        self.state_count = self.state_count.max(states);
        self.state.push(row.state as u32);
        self.action.push(row.action as u32);
        self.next.push(row.next.map_or(END, |next| next as u32));
        self.probability.push(row.probability);
        self.reward.push(row.reward);
        Ok(())
    }

    /// Checks the rows and packs them into a model of rewards.
    ///
    /// # Errors
    /// As for [`Mdp::from_transitions`].
    ///
    /// # Panics
    /// If the columns differ in length, or a state is not below `state_count`.
    pub fn build(self) -> Result<Mdp, RowError> {
        self.pack(None)
    }

    /// As [`build`](Self::build), but a reward of `−∞`, or a cost of `+∞`, makes its action unavailable.
    ///
    /// # Errors
    /// As for `build`, and if that leaves a state with none of its actions.
    ///
    /// # Panics
    /// As for `build`.
    pub fn build_available(self, objective: Objective) -> Result<Mdp, RowError> {
        let marker = f64::NEG_INFINITY * objective.sign();
        Ok(self.pack(Some(marker))?.with_objective(objective))
    }

    /// Gives the probability 0 to every row of a pair that can meet the reward `marker`.
    fn rule_out(&mut self, marker: f64) -> Result<(), RowError> {
        let mut ruled_out = Vec::new();
        for row in 0..self.len() {
            if self.reward[row] == marker {
                self.reward[row] = 0.0;
                ruled_out.extend((self.probability[row] > 0.0).then_some(row));
            }
        }
        if ruled_out.is_empty() {
            return Ok(());
        }
        let pairs: HashSet<u64> = ruled_out.iter().map(|&row| self.key(row)).collect();
        let mut can_act = vec![false; self.state_count];
        for row in 0..self.len() {
            if pairs.contains(&self.key(row)) {
                self.probability[row] = 0.0;
            }
            can_act[self.state[row] as usize] |= self.probability[row] != 0.0;
        }
        for row in ruled_out {
            if !can_act[self.state[row] as usize] {
                let (state, _) = self.names(row);
                return Err(RowError::at(row, MdpError::NoAction { state, marker }));
            }
        }
        Ok(())
    }

    fn pack(mut self, marker: Option<f64>) -> Result<Mdp, RowError> {
        let lengths = [
            self.action.len(),
            self.next.len(),
            self.probability.len(),
            self.reward.len(),
        ];
        assert_eq!(lengths, [self.len(); 4], "the columns differ in length");
        if let Some(marker) = marker {
            self.rule_out(marker)?;
        }
        self.check_numbers()?;
        let sorted = self.state.iter().zip(&self.action).is_sorted();
        let origin = (!sorted || self.probability.contains(&0.0)).then(|| self.arrange(sorted));
        let count = self.state.len();
        if count == 0 {
            return Err(RowError {
                row: None,
                error: MdpError::Empty,
            });
        }
        let mut first_pair = vec![0; self.state_count + 1];
        let mut first_outcome = vec![0];
        let mut action = vec![];
        let mut start = 0;
        while start < count {
            let stop = (start + 1..count).find(|&row| self.key(row) != self.key(start));
            let stop = stop.unwrap_or(count);
            let sum: f64 = self.probability[start..stop].iter().sum();
            if (sum - 1.0).abs() > SUM_TOLERANCE {
                let (state, action) = self.names(start);
                let row = origin.map_or(start, |origin| origin[start] as usize);
                return Err(RowError::at(row, MdpError::BadSum { state, action, sum }));
            }
            if sum != 1.0 {
                for probability in &mut self.probability[start..stop] {
                    *probability /= sum;
                }
            }
            first_pair[self.state[start] as usize + 1] += 1;
            action.push(self.action[start]);
            first_outcome.push(stop as u32);
            start = stop;
        }
        for state in 0..self.state_count {
            first_pair[state + 1] += first_pair[state];
        }
        let mut mdp = Mdp {
            first_pair,
            first_outcome,
            action,
            next: self.next,
            probability: self.probability,
            reward: self.reward,
            state_names: self.state_names,
            action_names: self.action_names,
            objective: Objective::Rewards,
        };
        mdp.redirect_to_end();
        Ok(mdp)
    }

    fn check_numbers(&self) -> Result<(), RowError> {
        // A probability may be above 1: that shows in its pair's sum.
        let is_probability = |p| (0.0..f64::INFINITY).contains(p);
        let is_valid = |(p, reward): (_, &f64)| is_probability(p) && reward.abs() <= MAX_REWARD;
        let mut rows = self.probability.iter().zip(&self.reward);
        let Some(row) = rows.position(|row| !is_valid(row)) else {
            return Ok(());
        };
        let (state, action) = self.names(row);
        let error = if is_probability(&self.probability[row]) {
            MdpError::BadReward {
                state,
                action,
                reward: self.reward[row],
            }
        } else {
            MdpError::BadProbability {
                state,
                action,
                probability: self.probability[row],
            }
        };
        Err(RowError::at(row, error))
    }

    /// Drops the rows of probability 0 and sorts the rest by pair, stably.
    /// Returns where each row came from.
    fn arrange(&mut self, sorted: bool) -> Vec<u32> {
        let kept = (0..self.state.len()).filter(|&row| self.probability[row] > 0.0);
        let mut keyed: Vec<(u64, u32)> = kept.map(|row| (self.key(row), row as u32)).collect();
        if !sorted {
            keyed.par_sort_unstable();
        }
        self.state = keyed.iter().map(|&(key, _)| (key >> 32) as u32).collect();
        self.action = keyed.iter().map(|&(key, _)| key as u32).collect();
        let origin: Vec<u32> = keyed.into_iter().map(|(_, row)| row).collect();
        self.next = gather(&self.next, &origin);
        self.probability = gather(&self.probability, &origin);
        self.reward = gather(&self.reward, &origin);
        origin
    }

    #[inline]
    fn key(&self, row: usize) -> u64 {
        u64::from(self.state[row]) << 32 | u64::from(self.action[row])
    }

    fn names(&self, row: usize) -> (String, String) {
        let state = self.state_names.get(self.state[row] as usize);
        (
            state.into(),
            self.action_names.get(self.action[row] as usize).into(),
        )
    }
}

fn gather<T: Copy>(column: &[T], origin: &[u32]) -> Vec<T> {
    origin.iter().map(|&row| column[row as usize]).collect()
}
