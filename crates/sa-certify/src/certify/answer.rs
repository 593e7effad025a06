//! What some steps prove, or why they prove nothing.

pub(super) use crate::present::is_vacuous;
use itertools::Itertools;
use sa_experience::{
    Conclusions, Declaration, Forecast, Goal, PairBounds, Split, StateBounds, Subject, Violation,
};
use sa_report::in_full;

use super::NamedCounts;
use crate::present::{Horizon, Schedule};

/// Whole episodes stand in for a certificate that is withdrawn only if they leave at most this share of the range open.
const TELLING: f64 = 0.5;

/// What some steps prove. States and actions are numbered as in `counted.names`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CertifyAnswer {
    /// The bounds, or why there are none.
    pub verdict: CertifyVerdict,
    /// Every step, with the names.
    pub counted: NamedCounts,
    /// What was declared.
    pub declared: Declaration,
    /// What the bounds are about.
    pub subject: Subject,
    /// What the user calls the policy, and the steps.
    pub policy: String,
    /// Such as `visits.csv`.
    pub data: String,
    /// Whether its text lists every state.
    pub lists_all: bool,
    /// The probability that any of the bounds is wrong.
    pub delta: f64,
    /// Whether the order of any steps was known, so that the assumptions could be tested.
    pub is_tested: bool,
    /// The tool in whose layout every log was written, if there is one.
    pub layout: Option<&'static str>,
    /// All that the bounds rest on, in words.
    pub assumes: Vec<String>,
}

/// Bounds, or the reason for giving none.
#[derive(Clone, Debug)]
pub enum CertifyVerdict {
    /// Nothing contradicts the assumptions.
    Proved(Box<ProvedBounds>),
    /// The steps refute them.
    Withdrawn(Withdrawal),
}

/// Bounds that all hold together, except with probability `δ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProvedBounds {
    /// The bounds.
    pub proved: Conclusions,
    /// Why some method is left out, if it is.
    pub notes: Vec<String>,
    /// What would narrow them, in words.
    pub advice: Vec<String>,
    /// The bounds against the amount of data, if that was asked for.
    pub forecast: Option<Forecast>,
    /// How far an `ε` is, if one was given.
    pub needs: Option<Needs>,
}

/// Why there is no certificate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Withdrawal {
    /// What was found.
    pub violation: Violation,
    /// The same in words.
    pub message: String,
}

impl Withdrawal {
    /// Whether what whole episodes prove `alone` still stands, and says something. It needs no Markov state, but a
    /// process that does not drift.
    pub(crate) fn spares(&self, alone: &Conclusions) -> bool {
        let mut intervals = alone.from_episodes.intervals.iter();
        let drifts = matches!(self.violation.split, Split::FirstSteps(_))
            || intervals.any(|(_, it)| it.drifts);
        !drifts && alone.start.width() <= TELLING * alone.returns.width()
    }

    /// The same as a note, where only the counts are withdrawn.
    pub(crate) fn of_counts(&self) -> String {
        format!(
            "all that rests on the states is withdrawn, and only whole episodes are used: {}",
            self.message
        )
    }
}

/// About how many steps in all an error needs, with the same behaviour. It is no guarantee.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Needs {
    /// The error.
    pub epsilon: Goal,
    /// Whether half the start's interval is within it and, unless a policy was given, the loss too.
    pub reached: bool,
    /// For the start's interval, or `None` if no more of the same steps would do.
    pub steps_for_start: Option<f64>,
    /// Likewise for the loss, unless a policy was given.
    pub steps_for_loss: Option<Option<f64>>,
}

/// Where a part of the width of the start's interval comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WidthSource {
    /// The state.
    pub state: u32,
    /// The action, or `None` for all that was never tried there.
    pub action: Option<u32>,
    /// How many times it was tried.
    pub samples: u64,
    /// About what share of the width it causes.
    pub share: f64,
}

pub(super) fn is_policy(subject: &Subject) -> bool {
    !matches!(subject, Subject::Best | Subject::Table(_))
}

pub(super) fn rests_on_counts(proved: &Conclusions) -> bool {
    let is_of_episodes = |method| proved.from_episodes.of(method).is_some();
    !proved.states.is_empty() && !proved.methods().into_iter().all(is_of_episodes)
}

impl ProvedBounds {
    /// Whether the start's interval is all but the whole range of returns.
    pub fn is_vacuous(&self) -> bool {
        is_vacuous(self.proved.start.width(), self.proved.returns)
    }

    /// Whether the counts gave either end of the start's interval, so that the sources of their width are its own.
    pub(super) fn rests_on_counts(&self) -> bool {
        rests_on_counts(&self.proved)
    }

    /// The states in their own order if there are at most so many, and else the most visited first.
    pub(super) fn most_visited(&self, most: usize) -> Vec<(u32, &StateBounds)> {
        let mut states: Vec<_> = (0..).zip(&self.proved.states).collect();
        if states.len() > most {
            states.sort_by_key(|(_, bounds)| std::cmp::Reverse(bounds.samples));
        }
        states
    }

    /// The pairs that were tried in a state.
    pub fn pairs_of(&self, state: u32) -> &[PairBounds] {
        let pairs = &self.proved.pairs;
        let first = pairs.partition_point(|pair| pair.state < state);
        &pairs[first..pairs.partition_point(|pair| pair.state <= state)]
    }

    /// Whether the policy's action in a state is proved optimal.
    pub fn is_proved_optimal(&self, state: u32) -> bool {
        let action = self.proved.states[state as usize].action;
        let mut pairs = self.pairs_of(state).iter();
        pairs.any(|pair| Some(pair.action) == action && pair.proved_optimal)
    }

    /// The largest sources of the width, at most so many, with the largest first.
    pub fn sources(&self, most: usize) -> Vec<WidthSource> {
        let tried = self.proved.pairs.iter().map(|pair| WidthSource {
            state: pair.state,
            action: Some(pair.action),
            samples: pair.samples,
            share: pair.width_share,
        });
        let untried = (0..)
            .zip(&self.proved.states)
            .map(|(state, bounds)| WidthSource {
                state,
                action: None,
                samples: 0,
                share: bounds.untried_share,
            });
        let sources = tried.chain(untried).filter(|it| it.share > 0.0).enumerate();
        let largest = sources.k_largest_by(most, |a, b| {
            a.1.share.total_cmp(&b.1.share).then(b.0.cmp(&a.0))
        });
        largest.map(|(_, source)| source).collect()
    }
}

impl CertifyAnswer {
    /// The bounds, unless they were withdrawn.
    pub fn certificate(&self) -> Option<&ProvedBounds> {
        match &self.verdict {
            CertifyVerdict::Proved(certificate) => Some(certificate),
            CertifyVerdict::Withdrawn(_) => None,
        }
    }

    /// The horizon, if there is one, with the policy by step.
    pub fn horizon(&self) -> Option<Horizon> {
        Some(Horizon {
            steps: self.declared.horizon?,
            discount: self.declared.criterion.discount(),
            schedule: self.schedule(),
        })
    }

    /// With a horizon: the policy's action, or its likeliest, at each step.
    pub(super) fn schedule(&self) -> Option<Schedule> {
        let by_step = &self.certificate()?.proved.schedule;
        let names = &self.counted.names;
        let action = |action| names.actions.name(action).into();
        let is_known = self.counted.has_actions && !by_step.is_empty();
        is_known.then(|| Schedule::new(names.states.names().into(), by_step.clone(), action))
    }

    /// Why this is not what was asked for, if the bounds were withdrawn or `ε` is not reached.
    pub fn shortfall(&self) -> Option<String> {
        match &self.verdict {
            CertifyVerdict::Withdrawn(withdrawal) => Some(format!(
                "the certificate is withdrawn: {}",
                withdrawal.message
            )),
            CertifyVerdict::Proved(certificate) => {
                let needs = certificate.needs.filter(|needs| !needs.reached)?;
                let epsilon = goal_in_full(needs.epsilon);
                Some(format!("ε = {epsilon} is not reached; the bounds hold"))
            }
        }
    }
}

/// A goal as the user would write it.
pub(crate) fn goal_in_full(goal: Goal) -> String {
    match goal {
        Goal::Absolute(error) => in_full(error),
        Goal::Relative(_) => goal.to_string(),
    }
}
