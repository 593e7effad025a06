//! How closely to evaluate each policy, and when to stop.

use super::decisions::Decisions;

/// While the policy is changing, an evaluation leaves this share of the residual.
const FORCING: f64 = 0.03;

/// With more actions, a round costs more than its evaluation. The share is then multiplied by
/// [`FORCING`] again for every so many actions a state, up to [`MOST_FORCINGS`] times.
const ACTIONS_PER_FORCING: usize = 8;
const MOST_FORCINGS: usize = 8;

/// The accuracy shrinks by at least this each round, which makes it exact policy iteration in the end.
const SHRINK: f64 = 0.8;

/// A residual has fallen if it is below this share of the least so far.
const FALL: f64 = 0.75;

/// After so many rounds in which neither the values rose nor the residual fell, rounding has won.
const IDLE_ROUNDS: u32 = 6;

/// How often evaluations may be made [`TIGHTENING`] times closer: enough to reach rounding.
const TIGHTENINGS: u32 = 8;
const TIGHTENING: f64 = 1e3;

/// The accuracy of one run's evaluations.
pub(super) struct Pace {
    forcing: f64,
    accuracy: f64,
    tightenings_left: u32,
    has_evaluated: bool,
    headway: Headway,
}

impl Pace {
    pub fn new(model: &Decisions) -> Self {
        let forcings = model.pair_count() / (ACTIONS_PER_FORCING * model.end()).max(1);
        Self {
            forcing: (0..forcings.min(MOST_FORCINGS)).fold(FORCING, |share, _| share * FORCING),
            accuracy: f64::INFINITY,
            tightenings_left: TIGHTENINGS,
            has_evaluated: false,
            headway: Headway::default(),
        }
    }

    /// Whether the goal is met by a greedy policy, or cannot be met.
    pub fn should_stop(&mut self, residual: f64, goal: f64, is_greedy: bool) -> bool {
        let stuck = self.headway.is_stuck(residual);
        if stuck && self.accuracy > goal && self.tightenings_left > 0 {
            // Rough evaluations can hide slow progress.
            self.tightenings_left -= 1;
            self.accuracy /= TIGHTENING;
            self.headway = Headway::default();
            return false;
        }
        stuck || (residual <= goal && is_greedy)
    }

    /// The residual that the next evaluation may leave, if the policy is still changing.
    pub fn next_accuracy(&mut self, residual: f64, goal: f64) -> f64 {
        self.accuracy = (SHRINK * self.accuracy)
            .min(self.forcing * residual)
            .max(goal / 4.0);
        self.accuracy
    }

    /// Takes note of an evaluation that raised the sum of the values by `rise`.
    pub fn evaluated(&mut self, rise: f64, residual: f64, goal: f64) {
        if self.has_evaluated {
            // A sound round raises the values by at least the residual. Much less is only noise.
            self.rose(rise - goal.max(residual / 8.0));
        } else {
            // The values of the first policy are the baseline.
            self.has_evaluated = true;
            self.headway = Headway::default();
        }
    }

    /// Takes note of a rise in the sum of the values.
    pub fn rose(&mut self, rise: f64) {
        self.headway.rise += rise;
    }
}

/// Tells slow progress, which must go on, from going round in circles.
#[derive(Default)]
struct Headway {
    /// The rise in the sum of the values since the last round that made progress.
    rise: f64,
    least_residual: Option<f64>,
    idle_rounds: u32,
}

impl Headway {
    fn is_stuck(&mut self, residual: f64) -> bool {
        let fell = self
            .least_residual
            .is_none_or(|least| residual < FALL * least);
        if fell {
            self.least_residual = Some(residual);
        }
        if fell || self.rise > 0.0 {
            self.rise = 0.0;
            self.idle_rounds = 0;
        } else {
            self.idle_rounds += 1;
        }
        self.idle_rounds >= IDLE_ROUNDS
    }
}
