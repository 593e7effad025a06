//! Proving that a vector is a bound.
//!
//! A vector is a bound if, in every state, it is at the ceiling or one sweep lowers it strictly. Where the search
//! finds none, plain sweeps work down from a vector that is known to be a bound, and each of them gives another.

use sa_theory::sa_core::Cancel;

use super::{OneSide, Side, sweep::Trial};
use crate::{ExperienceError, tuning::search::Search};

/// The most steps of the search.
const MOST_STEPS: usize = 60;

/// Plain sweeps stop after about this many visits to edges, though the bound may still be improving.
const SWEEP_WORK: usize = 200_000_000;
const FEWEST_SWEEPS: usize = 200;

impl Side<'_> {
    /// Claim B7: finds a `y` with `F(y) < y` wherever `y` is below the ceiling. The guess bears only on the time
    /// taken.
    pub fn solve(&self, guess: &[f64], cancel: &Cancel) -> Result<OneSide, ExperienceError> {
        if self.model.horizon().is_some() {
            return self.pass_backward(cancel);
        }
        let mut trial = self.trial(guess);
        let mut proved = self.ceiling.clone();
        let mut search = Search::default();
        for _ in 0..MOST_STEPS {
            crate::heed(cancel)?;
            for (state, value) in trial.values.iter_mut().enumerate() {
                *value = self.confined(state, *value);
            }
            let residual = self.sweep(&mut trial);
            if residual.ends_the_search() {
                return Ok(self.finish(trial, |pair| self.gives_pairs && !self.can_take(pair)));
            }
            // With discounting, any vector becomes a bound when it is lifted far enough.
            let lift = match residual.rise {
                ..0.0 => 0.0,
                rise => (rise + self.rounding) / (1.0 - self.model.known.discount),
            };
            for state in self.model.states() {
                proved[state] = proved[state].min(trial.values[state] + lift);
            }
            search.step(self, &mut trial, residual, cancel)?;
        }
        trial.values = proved;
        self.descend(trial, cancel)
    }

    /// Claim B7, `V ≤ F(y)`. The bounds that one sweep gives from values that are known to be bounds.
    pub fn sweep_once(&self, bounds: &[f64]) -> OneSide {
        self.finish(self.trial(bounds), |_| true)
    }

    /// The nearest value that a state may have.
    #[inline]
    pub fn confined(&self, state: usize, value: f64) -> f64 {
        let ceiling = self.ceiling[state];
        if state < self.model.end() && !self.is_blind(state) && !value.is_nan() {
            value.max(self.range.low).min(ceiling)
        } else {
            ceiling
        }
    }

    /// Claim B7. Plain sweeps, from values that are bounds.
    fn descend(&self, mut trial: Trial, cancel: &Cancel) -> Result<OneSide, ExperienceError> {
        for _ in 0..FEWEST_SWEEPS.max(SWEEP_WORK / (self.model.edges.len() + 100)) {
            crate::heed(cancel)?;
            let residual = self.sweep(&mut trial);
            let mut fall: f64 = 0.0;
            for (state, step) in trial.moves().into_iter().enumerate() {
                trial.values[state] += step.min(0.0);
                fall = fall.max(-step);
            }
            if residual.settled || fall <= residual.least_margin {
                break;
            }
        }
        Ok(self.finish(trial, |pair| self.gives_pairs || self.can_take(pair)))
    }
}
