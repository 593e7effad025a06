//! Putting the bounds together, in the user's own sign.

use crate::{
    Conclusions, ExperienceError, FromEpisodes, Interval, PairBounds, StateBounds, TableError,
    policy::Shares,
    proof::{
        best::{Best, Bounded},
        bracket::Rule,
        contradictions::check_bounds,
        counted::Counted,
        events::Events,
        policies::Judged,
    },
    tuning::{
        guess::{Guess, Guesses, uncovered},
        sources::Sources,
    },
};

/// The values that the answer is about.
pub(crate) struct Shown<'a> {
    pub values: &'a Bounded,
    pub rule: Rule<'a>,
    /// The answer's policy.
    pub policy: &'a Shares,
    pub chosen: Chosen,
}

/// How the answer's policy stands to the steps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Chosen {
    /// It may have been chosen by them.
    ByTheSteps,
    Beforehand,
    /// It took them, and its shares are those that were counted.
    AsLogged,
}

impl Events<'_> {
    pub fn summary(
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
        let guessed = &*self.guessed;
        let is_fitted = shown.chosen == Chosen::ByTheSteps;
        let (guesses, choices) = match shown.rule {
            Rule::Best => Guesses::of_best(guessed, &self.counted, self.is_sparse)?,
            Rule::Follow(policy) => (
                Guesses::of_policy(guessed, policy, is_fitted),
                self.counted.choices.clone(),
            ),
        };
        let counted = |guess: Guess, truth: Interval| signed(truth.nearest(guess.value));
        let estimate = |guess: Guess, truth| guess.is_supported.then(|| counted(guess, truth));
        let (pair_shares, untried_shares) = Sources::new(
            guessed,
            bracket,
            [shown.rule; 2],
            &self.start,
            &guesses.values,
        )
        .shares();
        let state_bounds = |state: usize| StateBounds {
            samples: model.visits_to(state) as u64,
            estimate: estimate(guesses.of_state(state), bracket.states[state]),
            counted: counted(guesses.of_state(state), bracket.states[state]),
            counted_action: choices[state].map(|pair| model.pairs[pair as usize].action),
            value: bracket.states[state] * sign,
            best_bound: signed(best.values.bracket.states[state].high),
            action: action(state),
            policy_bound: signed(policy.values.bracket.states[state].low),
            policy_loss: policy.losses[state],
            start_share: self.start[state],
            untried_share: untried_shares[state],
        };
        let pair_bounds = |pair: usize| {
            let (guess, truth) = (guesses.of_pair(pair), bracket.pairs[pair]);
            PairBounds {
                state: model.pairs[pair].state,
                action: model.pairs[pair].action,
                samples: model.pairs[pair].samples as u64,
                estimate: estimate(guess, truth),
                counted: counted(guess, truth),
                value: truth * sign,
                proved_optimal: best.gaps[pair] == 0.0,
                width_share: pair_shares[pair],
            }
        };
        let start_estimate = estimate(guesses.of_start(&self.start), shown.values.start);
        let is_logged = shown.chosen == Chosen::AsLogged;
        let standard_error = (start_estimate.is_some() && !is_fitted)
            .then(|| self.standard_error(shown.policy, is_logged, &guesses.values));
        Ok(Conclusions {
            states: model.states().map(state_bounds).collect(),
            pairs: crate::by_pair(model, pair_bounds),
            untried: bracket.untried * sign,
            start_from: self.start_from,
            start_estimate,
            standard_error,
            uncovered: uncovered(guessed, shown.policy, &self.start),
            start: shown.values.start * sign,
            best_bound: signed(best.values.start.high),
            policy_bound: signed(policy.values.start.low),
            policy_loss: policy.start_loss,
            table_error: None,
            returns: model.known.returns * sign,
            pooled: self.counts.is_ordered() && model.known.moment.is_none() && !self.is_sparse,
            from_episodes: FromEpisodes {
                floor_is_replayed: policy.is_replayed,
                ..FromEpisodes::default()
            },
            schedule: Vec::new(),
            counted_schedule: Vec::new(),
        })
    }
}

/// Claim B10. The entries are in order of their states, as rewards to be maximised.
pub(crate) fn table_error(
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
        pairs_missing: model.one_step().pairs.len(),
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
