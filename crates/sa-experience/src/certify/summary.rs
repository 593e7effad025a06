//! Putting the bounds together, in the user's own sign.

use super::{
    Conclusions, PairBounds, StateBounds, TableError, Work,
    best::{Best, Bounded},
    estimate::check_bounds,
    policies::Judged,
};
use crate::{ExperienceError, bracket::Rule, counted::Counted, sources::Sources};

/// The values that the answer is about.
pub(super) struct Shown<'a> {
    pub values: &'a Bounded,
    pub estimate: &'a [f64],
    pub rule: Rule<'a>,
}

impl Work<'_> {
    pub(super) fn summary(
        &self,
        shown: &Shown,
        best: &Best,
        policy: &Judged,
        action: impl Fn(usize) -> Option<u32>,
    ) -> Result<Conclusions, ExperienceError> {
        let model = self.model;
        // Bounds that contradict each other must not be shown as a loss of 0.
        check_bounds(model, &best.values, &self.start)?;
        check_bounds(model, &policy.values, &self.start)?;
        let sign = model.known.sign;
        // Adding 0 turns −0 into 0.
        let signed = |value: f64| sign * value + 0.0;
        let bracket = &shown.values.bracket;
        let (pair_shares, untried_shares) =
            Sources::new(model, bracket, shown.rule, &self.start, shown.estimate).shares();
        let state_bounds = |state: usize| StateBounds {
            samples: model.visits_to(state) as u64,
            estimate: signed(shown.estimate[state]),
            value: bracket.states[state] * sign,
            best_bound: signed(best.values.bracket.states[state].high),
            action: action(state),
            policy_bound: signed(policy.values.bracket.states[state].low),
            policy_loss: policy.losses[state],
            start_share: self.start[state],
            untried_share: untried_shares[state],
        };
        let pair_bounds = |pair: usize| PairBounds {
            state: model.pairs[pair].state,
            action: model.pairs[pair].action,
            samples: model.pairs[pair].samples as u64,
            estimate: signed(model.mean_target(pair, shown.estimate)),
            value: bracket.pairs[pair] * sign,
            proved_optimal: best.gaps[pair] == 0.0,
            width_share: pair_shares[pair],
        };
        let start_estimate = self
            .start
            .iter()
            .zip(shown.estimate)
            .map(|(share, v)| share * v)
            .sum();
        Ok(Conclusions {
            states: model.states().map(state_bounds).collect(),
            pairs: (0..model.pairs.len()).map(pair_bounds).collect(),
            untried: bracket.untried * sign,
            start_estimate: signed(start_estimate),
            start: shown.values.start * sign,
            policy_bound: signed(policy.values.start.low),
            policy_loss: policy.start_loss,
            table_error: None,
            returns: model.known.returns * sign,
            pooled: self.counts.is_ordered() && model.known.moment.is_none(),
        })
    }
}

/// The entries are in order of their states, as rewards to be maximised.
pub(super) fn table_error(
    model: &Counted,
    best: &Best,
    entries: impl Iterator<Item = (u32, u32, f64)>,
) -> TableError {
    let bracket = &best.values.bracket;
    let mut error = TableError {
        at_least: 0.0,
        at_most: 0.0,
        worst: None,
        states_left_out: 0,
        pairs_missing: model.pairs.len(),
    };
    let mut last_left_out = None;
    for (state, action, value) in entries {
        if model.pairs_of(state as usize).is_empty() {
            error.states_left_out += usize::from(last_left_out.replace(state) != Some(state));
            continue;
        }
        let pair = model.find(state as usize, action);
        error.pairs_missing -= usize::from(pair.is_some());
        let truth = pair.map_or(bracket.untried, |q| bracket.pairs[q]);
        error.at_most = error.at_most.max((truth + -value).magnitude());
        let at_least = (truth.nearest(value) - value).abs();
        if at_least > error.at_least {
            (error.at_least, error.worst) = (at_least, Some((state, action)));
        }
    }
    error
}
