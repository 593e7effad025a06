//! About how much more data would do. These are forecasts, and no guarantee.

use serde::{Deserialize, Serialize};

use crate::{Conclusions, Counts, Declaration, ExperienceError, Question, certify::certify_scaled};

/// Each point of a forecast has this many times the steps of the one before.
const SPACING: f64 = 4.0;

/// It begins this many points below the present, and ends at most this many above.
const POINTS_BELOW: i32 = 3;
const POINTS_ABOVE: i32 = 10;

/// Without a goal, it ends this many points above.
const USUAL_POINTS_ABOVE: i32 = 3;

/// What so many steps would prove, if they showed the same outcomes in the same proportions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForecastPoint {
    /// The steps in all.
    pub steps: f64,
    /// Half the width of the start's interval.
    pub start_error: f64,
    /// The cap on the policy's loss.
    pub policy_loss: f64,
}

/// The bounds against the amount of data, for the behaviour that gathered it.
///
/// What was never tried is taken to stay untried, so a bound that rests on it never closes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    /// By rising steps.
    pub points: Vec<ForecastPoint>,
}

impl Forecast {
    /// Follows the bounds until both are within `goal`, or to a million times the data.
    ///
    /// # Errors
    ///
    /// As [`certify`](crate::certify).
    pub fn new(
        counts: &Counts,
        declared: &Declaration,
        question: &Question,
        goal: Option<f64>,
    ) -> Result<Self, ExperienceError> {
        let mut points = Vec::new();
        for place in -POINTS_BELOW..=POINTS_ABOVE {
            let scale = SPACING.powi(place);
            let proved = match certify_scaled(counts, declared, question, scale) {
                // Counts that chance has skewed would, if multiplied, refute a true declaration.
                Err(
                    ExperienceError::Contradiction { .. }
                    | ExperienceError::ReturnOutOfRange { .. },
                ) if place > 0 => break,
                proved => proved?,
            };
            let point = ForecastPoint {
                steps: scale * counts.steps() as f64,
                start_error: proved.start.width() / 2.0,
                policy_loss: proved.policy_loss,
            };
            points.push(point);
            let is_met = |goal| point.start_error.max(point.policy_loss) <= goal;
            if place >= USUAL_POINTS_ABOVE && goal.is_none_or(is_met) {
                break;
            }
        }
        Ok(Self { points })
    }

    /// Allows for what whole episodes `proved` from so many `steps`. Their error falls as the root of the data.
    pub fn allow_for(&mut self, proved: &Conclusions, steps: f64) {
        if self.points.is_empty() {
            let point = |place| ForecastPoint {
                steps: steps * SPACING.powi(place),
                start_error: proved.returns.width() / 2.0,
                policy_loss: proved.policy_loss,
            };
            self.points
                .extend((-POINTS_BELOW..=POINTS_ABOVE).map(point));
        }
        for point in &mut self.points {
            for (_, bounds) in &proved.from_episodes.intervals {
                let passing =
                    (bounds.value.width() - bounds.lasting) * (steps / point.steps).sqrt();
                point.start_error = point.start_error.min((bounds.lasting + passing) / 2.0);
            }
        }
    }

    /// About how many steps in all bring a bound within `goal`, if any number here does.
    pub fn steps_for(&self, goal: f64, bound: impl Fn(&ForecastPoint) -> f64) -> Option<f64> {
        let place = self.points.iter().position(|point| bound(point) <= goal)?;
        let after = &self.points[place];
        let Some(before) = self.points[..place].last() else {
            return Some(after.steps);
        };
        // Between two points, a bound falls about as a power of the steps.
        let least = bound(after).max(bound(before) / SPACING.powi(2));
        let part = libm::log(bound(before) / goal) / libm::log(bound(before) / least);
        Some(before.steps * libm::pow(SPACING, part.min(1.0)))
    }
}
