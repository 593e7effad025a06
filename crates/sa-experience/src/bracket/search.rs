//! Finding a vector that one sweep proves to be a bound.
//!
//! A vector is a bound if, in every state, it is at the ceiling or one sweep lowers it strictly. Newton's
//! method finds one in a few sweeps at any discount. Where it does not, plain sweeps work down from a
//! vector that is known to be a bound, and each of them gives another.

use sa_theory::sa_core::Cancel;

use super::{
    OneSide, Rule, Side,
    fronts::Region,
    sweep::{Residual, Trial},
};
use crate::{ExperienceError, policy::Shares};

/// The most steps of the search, and the most Newton steps for one policy within a step.
const MOST_STEPS: usize = 60;
const STEPS_PER_POLICY: usize = 6;

/// A Newton step solves its system until this share of the residual is left.
const ROUGHNESS: f64 = 1e-3;

/// Newton's method may change the actions at each step, for as long as each leaves at most this share of
/// the residual.
const BRISK: f64 = 0.4;

/// How many parts each region that is settled by itself reaches beyond the unsettled ones.
const REACHES: [usize; 4] = [1, 8, 64, usize::MAX];

/// A region with at most this share of the model is settled before Newton's method has slowed down.
const SMALL_REGION: f64 = 0.1;

/// Plain sweeps stop after about this many visits to edges, though the bound may still be improving.
const SWEEP_WORK: usize = 200_000_000;
const FEWEST_SWEEPS: usize = 200;

impl Side<'_> {
    /// Searches from a guess at the values. The guess bears only on the time taken.
    pub fn solve(&self, guess: &[f64], cancel: &Cancel) -> Result<OneSide, ExperienceError> {
        let mut trial = self.trial(guess);
        for (state, value) in trial.values.iter_mut().enumerate() {
            *value = self.confined(state, *value);
        }
        let mut proved = self.ceiling.clone();
        let mut least_move = f64::INFINITY;
        let mut reaches = REACHES.iter().peekable();
        for _ in 0..MOST_STEPS {
            crate::heed(cancel)?;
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

            let can_choose = matches!(self.rule, Rule::Best);
            let is_slow = can_choose && residual.total_move > BRISK * least_move;
            least_move = least_move.min(residual.total_move);
            let region = reaches
                .peek()
                .filter(|_| can_choose)
                .map(|&&reach| Region::around_unsettled(&trial, reach))
                .filter(|region| is_slow || region.share() <= SMALL_REGION);
            if let Some(region) = region {
                self.settle_region(&mut trial, &region, cancel)?;
                reaches.next();
                least_move = f64::INFINITY;
            } else if is_slow {
                self.settle_leaders(&mut trial, residual);
            } else {
                self.newton_step(&mut trial, residual);
            }
        }
        trial.values = proved;
        self.descend(trial, cancel)
    }

    /// The bounds that one sweep gives from values that are known to be bounds.
    pub fn sweep_once(&self, bounds: &[f64]) -> OneSide {
        self.finish(self.trial(bounds), |_| true)
    }

    /// One step of policy iteration: moves to the bounds of the actions that now lead, sweeping only those.
    ///
    /// On the lower side the actions and the worst outcomes pull against each other, and to change both at
    /// once can go round in circles.
    fn settle_leaders(&self, trial: &mut Trial, mut residual: Residual) {
        let mut leaders = Vec::with_capacity(self.model.end());
        for part in &trial.parts {
            let leader = |state| self.leader(state, &part.bounds).map(|pair| pair as u32);
            leaders.extend(part.states.clone().map(leader));
        }
        let policy = Shares::of_choices(self.model, &leaders);
        let side = Side {
            rule: Rule::Follow(&policy),
            blind_rule: self.rule,
            ..self.clone()
        };
        let first = residual.largest_move;
        for _ in 0..STEPS_PER_POLICY {
            side.newton_step(trial, residual);
            residual = side.sweep(trial);
            // There is no use in settling further than the leaders are likely to last.
            if residual.ends_the_search() || residual.largest_move < ROUGHNESS * first {
                break;
            }
        }
    }

    fn newton_step(&self, trial: &mut Trial, residual: Residual) {
        let accuracy = (residual.least_margin / 8.0).max(ROUGHNESS * residual.largest_move);
        let steps = trial
            .slopes(self.model.known.discount)
            .values(&trial.moves(), accuracy);
        for (state, (value, step)) in trial.values.iter_mut().zip(steps).enumerate() {
            *value = self.confined(state, *value + step);
        }
    }

    /// The nearest value that a state may have.
    #[inline]
    pub(super) fn confined(&self, state: usize, value: f64) -> f64 {
        let ceiling = self.ceiling[state];
        if state < self.model.end() && !self.is_blind(state) && !value.is_nan() {
            value.max(self.range.low).min(ceiling)
        } else {
            ceiling
        }
    }

    /// Plain sweeps, from values that are bounds.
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
