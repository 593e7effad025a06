//! Adding up counts, and giving their states and actions other numbers.

use std::mem::take;

use foldhash::HashMap;
use sa_mdp::Origin;

use super::{Counts, History, Sums, Tape, grown, is_state};

impl Counts {
    /// Adds the counts of other draws. Unless one of the two is empty, the order is then unknown.
    pub fn merge(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        let was_empty = self.is_empty();
        // The endings of one part must not vouch for the cut-offs of the other.
        self.has_unmarked_ends |= other.has_unmarked_ends
            || !was_empty && (self.may_hide_ends() || other.may_hide_ends());
        self.count_held();
        // Each of the other's outcomes: its new number, and how far its base moves.
        let mut moves = Vec::with_capacity(other.outcomes.len());
        if was_empty {
            self.outcomes.reserve(other.outcomes.len());
            self.index.reserve(other.outcomes.len());
        }
        for old in &other.outcomes {
            let base = old.rewards.base;
            let index = self.outcome(old.state, old.action, old.next, base);
            let rewards = &mut self.outcomes[index as usize].rewards;
            rewards.merge(&old.rewards);
            moves.push((index, base - rewards.base));
        }
        add_starts(&mut self.starts, &other.starts, |state| state);
        self.steps += other.steps;
        let kept = other
            .history
            .as_ref()
            .filter(|_| was_empty && self.is_ordered());
        let keeps_outcomes = kept.is_some() && self.outcomes.len() == other.outcomes.len();
        self.tape = if keeps_outcomes {
            other.tape.clone()
        } else {
            Tape::default()
        };
        self.history = kept.map(|history| {
            let moved = |outcome: u32, sums: Sums| {
                let (index, shift) = moves[outcome as usize];
                (index, sums.shifted(shift))
            };
            let mut epochs = history.epochs.clone();
            for entry in epochs.iter_mut().flat_map(|epoch| &mut epoch.outcomes) {
                *entry = moved(entry.0, entry.1);
            }
            let mut contexts: HashMap<_, Sums> = HashMap::default();
            contexts.reserve(history.contexts.len());
            for (outcome, previous, sums) in other.contexts() {
                let (index, sums) = moved(outcome, sums);
                contexts
                    .entry((index, previous))
                    .or_default()
                    .add(sums, 1.0);
            }
            // The open epoch keeps its length, on which the weights of its steps depend.
            let mut renumbered = History::of(epochs, contexts);
            renumbered.due = history.due;
            renumbered
        });
        self.held = other.held;
        if !self.is_ordered() {
            self.count_held();
        }
    }

    /// As [`merge`](Self::merge), for counts that number their states and actions in another way. Several may get
    /// one number.
    pub fn merge_renumbered(
        &mut self,
        other: &Self,
        state: impl Fn(u32) -> u32,
        action: impl Fn(u32) -> u32,
    ) {
        self.merge(&other.clone().renumbered(state, action));
    }

    /// The same counts with other numbers. No two actions may get the same one, nor two states unless they were only
    /// ever previous ones.
    #[must_use]
    pub fn renumbered(mut self, state: impl Fn(u32) -> u32, action: impl Fn(u32) -> u32) -> Self {
        let state = |old| if is_state(old) { state(old) } else { old };
        self.index = HashMap::default();
        for outcome in &mut self.outcomes {
            (outcome.state, outcome.next) = (state(outcome.state), state(outcome.next));
            outcome.action = action(outcome.action);
            // As a merge does, so that the fingerprints of saved counts still match.
            outcome.rewards.additions += 4;
        }
        let starts = take(&mut self.starts);
        add_starts(&mut self.starts, &starts, state);
        if let Some(step) = &mut self.held {
            (step.state, step.action) = (state(step.state), action(step.action));
            if let Origin::After(previous) = &mut step.origin {
                *previous = state(*previous);
            }
        }
        let contexts = self.contexts();
        if let Some(history) = &mut self.history {
            for entry in history
                .epochs
                .iter_mut()
                .flat_map(|epoch| &mut epoch.starts)
            {
                entry.0 = state(entry.0);
            }
            let closed = take(&mut history.closed_starts);
            add_starts(&mut history.closed_starts, &closed, state);
            history.contexts.clear();
            for (outcome, previous, sums) in contexts {
                let context = history.contexts.entry((outcome, state(previous)));
                context.or_default().add(sums, 1.0);
            }
        }
        self
    }
}

/// Adds counts by state to the `totals`, under other numbers.
fn add_starts(totals: &mut Vec<f64>, starts: &[f64], state: impl Fn(u32) -> u32) {
    for (old, &count) in (0..).zip(starts).filter(|it| *it.1 > 0.0) {
        *grown(totals, state(old)) += count;
    }
}
