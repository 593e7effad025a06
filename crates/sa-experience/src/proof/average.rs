//! The average reward, from bounds on the values at a discount that is nearly 1.
//!
//! At any discount, a policy's gain from any state is a mean of `(1 − γ)V` over the states in which it
//! settles. So the least and the greatest of those bound it, however slowly the process mixes.

use sa_mdp::Criterion;

use crate::{Conclusions, Declaration, Interval, StateBounds};

/// `1 − γ`. It widens the bounds by this times the span of the bias. A smaller one would lose digits.
pub(crate) const FADING: f64 = 1.0 / (1 << 20) as f64;

impl Declaration {
    /// The discount at which the bounds are worked out.
    pub(crate) fn working_discount(&self) -> f64 {
        match self.criterion {
            Criterion::Average => 1.0 - FADING,
            criterion => criterion.discount(),
        }
    }

    /// Whether an episode can end. For the average reward, none can.
    pub(crate) fn can_end(&self) -> bool {
        !self.never_ends && self.criterion != Criterion::Average
    }
}

/// Claim B13. The range of the gain, given that of each state's value. Both are in rewards to be maximised.
pub(crate) fn gain_range(
    declared: &Declaration,
    values: impl Iterator<Item = Interval>,
    is_seen: &[bool],
) -> Interval {
    let seen = is_seen.iter().filter(|&&is_seen| is_seen).count();
    if seen < declared.states.unwrap_or(crate::DEFAULT_STATES) {
        return declared.rewards * declared.objective.sign();
    }
    let values = values.zip(is_seen).filter(|&(_, &is_seen)| is_seen);
    Interval::hull_of(values.map(|(value, _)| value * FADING))
}

impl Conclusions {
    /// Claim B13. These conclusions about discounted values, or about each step of a horizon, as the declaration's own criterion has them.
    ///
    /// `is_seen` says which states came up.
    pub(crate) fn for_criterion(mut self, declared: &Declaration, is_seen: &[bool]) -> Self {
        if let Some(horizon) = declared.horizon {
            return self.at_first_step(declared, horizon);
        }
        if declared.criterion != Criterion::Average {
            return self;
        }
        let sign = declared.objective.sign();
        // In rewards to be maximised: the hulls of the values, and of the floors and the best values.
        let hull = |of: &dyn Fn(&StateBounds) -> Interval| {
            gain_range(declared, self.states.iter().map(of), is_seen)
        };
        let gain = hull(&|state| state.value * sign);
        let span = hull(&|state| Interval::new(sign * state.policy_bound, sign * state.best_bound));
        let (floor, best) = (span.low, span.high);

        self.start = gain * sign;
        let range = self.start;
        let per_step = |value: f64| range.nearest(value * FADING);
        self.start_estimate = self.start_estimate.map(per_step);
        self.standard_error = self.standard_error.map(|error| error * FADING);
        self.policy_bound = sign * floor + 0.0;
        self.policy_loss = (best - floor).max(0.0);
        self.returns = declared.rewards;
        self.untried = self.start;
        for state in &mut self.states {
            (state.estimate, state.counted) =
                (state.estimate.map(per_step), per_step(state.counted));
            state.value = self.start;
            state.best_bound = sign * best + 0.0;
            state.policy_bound = self.policy_bound;
            state.policy_loss = self.policy_loss;
        }
        // One step does not change a gain, and an action that is best with discounting need not be without.
        for pair in &mut self.pairs {
            (pair.estimate, pair.counted) = (pair.estimate.map(per_step), per_step(pair.counted));
            pair.value = self.start;
            pair.proved_optimal = false;
        }
        self
    }

    /// For the average reward: the range of the counted model's gains, if it takes up most of the interval.
    ///
    /// The gain then seems to differ between states, and more data of the same kind will not close it.
    pub fn differing_gains(&self) -> Option<Interval> {
        let acting = self.states.iter().filter(|state| state.samples > 0);
        let gains = Interval::hull_of(acting.map(|state| Interval::point(state.counted)));
        (gains.width() > self.start.width() / 2.0).then_some(gains)
    }
}
