//! Guessing ahead when policy iteration creeps.
//!
//! On a long chain, each round may switch only the neighbours of the states that switched in the
//! last. A leap switches a whole region around that front on trial. The caller keeps the trial only
//! in the states where it is worth more, so a bad guess costs time and nothing else.

use super::decisions::{Decisions, NONE};
use crate::graph::Predecessors;

/// A way to extend the front.
#[derive(Clone, Copy)]
enum Guess {
    /// Take the action that the nearest state of the front took, as in a threshold policy.
    Imitate,
    /// Head for the front, if it is worth more than here, as in a maze.
    Approach,
}

/// A policy to try, and how far each state is from the front.
pub(super) struct Trial {
    pub policy: Vec<u32>,
    steps: Vec<u32>,
}

/// Chooses the kind and the reach of each leap from how the last ones went.
pub(super) struct Leaps {
    /// Each guess with its reach, the next to try first.
    guesses: [(Guess, u32); 2],
    last_switches: usize,
    /// How many rounds in a row switched nearly as many states as the one before, or more.
    creeping_rounds: u32,
    failures: u32,
    rounds_to_wait: u32,
}

impl Leaps {
    pub fn new() -> Self {
        let guesses = [(Guess::Imitate, NONE), (Guess::Approach, NONE)];
        Self {
            guesses,
            last_switches: usize::MAX,
            creeping_rounds: 0,
            failures: 0,
            rounds_to_wait: 0,
        }
    }

    /// Whether to leap after a round with so many switches. Leaps begin sooner if rounds are
    /// `costly`, and become rarer after a run of failures.
    pub fn is_due(&mut self, switches: usize, costly: bool) -> bool {
        let last = std::mem::replace(&mut self.last_switches, switches);
        let creeping = switches > 0 && switches >= last - last / 4;
        self.creeping_rounds = if creeping {
            self.creeping_rounds + 1
        } else {
            0
        };
        if self.creeping_rounds < if costly { 2 } else { 3 } {
            return false;
        }
        let due = self.rounds_to_wait == 0;
        self.rounds_to_wait = self.rounds_to_wait.saturating_sub(1);
        due
    }

    /// A policy that differs from `policy` around `front`, the states that have just switched.
    pub fn propose(
        &self,
        model: &Decisions,
        predecessors: &Predecessors,
        values: &[f64],
        policy: &[u32],
        front: &[usize],
    ) -> Trial {
        let (guess, reach) = self.guesses[0];
        let mut nearest: Vec<_> = (0..model.end() as u32).collect();
        let region = predecessors.search(front.iter().copied(), reach, |from, state, _| {
            nearest[state] = nearest[from];
            matches!(guess, Guess::Imitate) || values[state] < values[nearest[from] as usize]
        });
        let mut trial = policy.to_vec();
        match guess {
            Guess::Approach => region.steer(model, |_| true, &mut trial),
            Guess::Imitate => {
                for state in region.order.iter().map(|&state| state as usize) {
                    let source = nearest[state] as usize;
                    let action = policy[source] as usize - model.pairs(source).start;
                    if let Some(pair) = model.pairs(state).nth(action) {
                        trial[state] = pair as u32;
                    }
                }
            }
        }
        Trial {
            policy: trial,
            steps: region.steps,
        }
    }

    /// Takes note of the states that kept their trial pair. To succeed, they must outnumber the
    /// front, for a plain round would have done as much.
    pub fn learn(&mut self, trial: &Trial, winners: &[usize], front: usize) {
        let reach = &mut self.guesses[0].1;
        if winners.len() > front {
            let furthest = winners
                .iter()
                .map(|&state| trial.steps[state])
                .max()
                .unwrap_or(0);
            *reach = furthest.saturating_mul(2).max(4);
            self.failures = 0;
        } else {
            let tried = trial
                .steps
                .iter()
                .filter(|&&steps| steps != NONE)
                .max()
                .unwrap_or(&0);
            *reach = if *tried < 8 { NONE } else { tried / 4 };
            self.guesses.swap(0, 1);
            self.failures += 1;
            self.rounds_to_wait = self.failures - 1;
        }
    }
}
