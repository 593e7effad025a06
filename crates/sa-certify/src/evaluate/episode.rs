//! The return of one episode, while it runs.

use sa_experience::Interval;
use sa_report::in_full;

use super::{EvaluateRequest, Turn};
use crate::{AnswerError, OptionKey, present::span};

/// A reward or a return may pass its range by this share of the range's size, as sums in single precision do. It is
/// then clipped.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub(super) struct Episode {
    pub turn: Turn,
    pub steps: u64,
    /// The discounted sum of its rewards.
    pub earned: f64,
    /// The discount of its next reward.
    weight: f64,
    /// Where its return must lie, if at each step so far what was left to earn lay in the range (claim L3).
    pub possible: Interval,
}

/// Whether a number is in a range, but for rounding.
fn is_about_in(range: Interval, value: f64, size: f64) -> bool {
    (range + Interval::around(0.0, ROUNDING * size)).contains(value)
}

impl Episode {
    pub fn new(turn: Turn, returns: Interval) -> Self {
        Self {
            turn,
            steps: 0,
            earned: 0.0,
            weight: 1.0,
            possible: returns,
        }
    }

    /// Adds a step's reward, and says whether it was the last that counts.
    pub fn earn(
        &mut self,
        reward: f64,
        ended: bool,
        request: &EvaluateRequest,
    ) -> Result<bool, AnswerError> {
        let rewards = request.rewards;
        if !is_about_in(rewards, reward, rewards.magnitude()) {
            let (reward, low, high) =
                (in_full(reward), in_full(rewards.low), in_full(rewards.high));
            return Err(self.fault(format!(
                "had the reward {reward}, outside the range of rewards, {low} to {high}"
            )));
        }
        if ended && request.never_ends {
            return Err(self.fault("ended, though it was declared that none can".into()));
        }
        self.steps += 1;
        self.earned += self.weight * reward;
        self.weight *= request.discount;
        let is_last = ended || request.horizon.is_some_and(|it| self.steps >= it.into());
        if !is_last {
            let possible = self.left(request) + self.earned;
            self.check(possible.nearest(request.returns.middle()), request)?;
            self.possible = self.possible.intersect(possible);
        }
        Ok(is_last)
    }

    /// What it may still earn.
    pub fn left(&self, request: &EvaluateRequest) -> Interval {
        request.remainders() * self.weight
    }

    /// Whether its return can be this, if the range held from each of its steps on.
    pub fn allows(&self, total: f64, request: &EvaluateRequest) -> bool {
        is_about_in(self.possible, total, request.returns.magnitude())
    }

    /// Refuses a return outside the range.
    pub fn check(&self, total: f64, request: &EvaluateRequest) -> Result<(), AnswerError> {
        let returns = request.returns;
        if is_about_in(returns, total, returns.magnitude()) {
            return Ok(());
        }
        let (earned, returns) = (in_full(self.earned), span(returns));
        Err(self.fault(format!(
            "has a return of {earned} after {} steps, which breaks the range of returns, {returns}: give \
             {} a range that every episode surely keeps to",
            self.steps, OptionKey("return-range")
        )))
    }

    fn fault(&self, what: String) -> AnswerError {
        let whose = if self.turn.is_baseline {
            "baseline"
        } else {
            "policy"
        };
        let number = self.turn.number + 1;
        AnswerError::inputs(format!("the {whose}'s episode {number} {what}"))
    }
}
