//! What is kept of the order of the steps: counts by epoch, and by the state that came before.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Outcome, Sums};

/// The fewest steps in an epoch.
const SHORTEST_EPOCH: f64 = 100.0;

/// An epoch adds this share to the steps so far. The pooled interval renews its weights that often.
const GROWTH: f64 = 0.1;

/// With more different outcomes than this, each epoch doubles the steps, to save memory.
const MANY_OUTCOMES: usize = 50_000;

/// Once this many combinations of an outcome and a previous state are held, no step is added to them.
const MOST_CONTEXTS: usize = 1 << 19;

/// A stretch of steps whose length was decided before it began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Epoch {
    /// The steps that it was to have. The last epoch has fewer.
    pub length: f64,
    /// Whether each pair's number of steps was also decided before it began.
    pub designed: bool,
    /// What it added to each outcome.
    pub outcomes: Vec<(u32, Sums)>,
    /// How many episodes began in each state.
    pub starts: Vec<(u32, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct History {
    pub epochs: Vec<Epoch>,
    /// By outcome and previous state.
    pub contexts: HashMap<(u32, u32), Sums>,
    /// The totals when the open epoch began, by outcome and by state.
    closed_outcomes: Vec<Sums>,
    pub closed_starts: Vec<f64>,
    /// The numbers of steps at which the open epoch began, and at which it will end.
    began: f64,
    pub due: f64,
}

impl History {
    /// The history that has these epochs, and an empty open one.
    pub fn of(epochs: Vec<Epoch>, contexts: HashMap<(u32, u32), Sums>) -> Self {
        let mut history = Self {
            contexts,
            due: SHORTEST_EPOCH,
            ..Self::default()
        };
        for epoch in epochs {
            history.push(epoch);
        }
        history
    }

    pub fn push(&mut self, epoch: Epoch) {
        for &(outcome, sums) in &epoch.outcomes {
            grown(&mut self.closed_outcomes, outcome).add(sums, 1.0);
            self.began += sums.count;
        }
        for &(state, count) in &epoch.starts {
            *grown(&mut self.closed_starts, state) += count;
        }
        let growth = if self.closed_outcomes.len() > MANY_OUTCOMES {
            1.0
        } else {
            GROWTH
        };
        self.due = self.began + (growth * self.began).ceil().max(SHORTEST_EPOCH);
        if !epoch.outcomes.is_empty() {
            self.epochs.push(epoch);
        }
    }

    /// The open epoch as it stands, given the totals.
    pub fn open(&self, outcomes: &[Outcome], starts: &[f64]) -> Epoch {
        let mut epoch = Epoch {
            length: self.due - self.began,
            ..Epoch::default()
        };
        for (index, outcome) in outcomes.iter().enumerate() {
            let closed = self.closed_outcomes.get(index).copied().unwrap_or_default();
            let added = outcome.rewards.sums.less(closed);
            if added.count >= 0.5 {
                epoch.outcomes.push((index as u32, added));
            }
        }
        for (state, count) in starts.iter().enumerate() {
            let added = count - self.closed_starts.get(state).unwrap_or(&0.0);
            if added >= 0.5 {
                epoch.starts.push((state as u32, added));
            }
        }
        epoch
    }

    #[inline(always)]
    pub fn note_context(&mut self, outcome: u32, previous: u32, added: Sums) {
        // Leaving out only new combinations would select steps by their outcome.
        if self.contexts.len() < MOST_CONTEXTS {
            match self.contexts.get_mut(&(outcome, previous)) {
                Some(sums) => sums.add(added, 1.0),
                None => self.new_context(outcome, previous, added),
            }
        }
    }

    #[inline(never)]
    fn new_context(&mut self, outcome: u32, previous: u32, added: Sums) {
        self.contexts.insert((outcome, previous), added);
    }
}

/// An entry of a table, which is lengthened if it has to be.
#[inline]
pub(crate) fn grown<T: Clone + Default>(table: &mut Vec<T>, index: u32) -> &mut T {
    if index as usize >= table.len() {
        table.resize(index as usize + 1, T::default());
    }
    &mut table[index as usize]
}
