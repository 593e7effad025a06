//! What to measure in live episodes, and when to stop.

use sa_experience::{Declaration, Goal, Interval};
use sa_mdp::{Criterion, MAX_REWARD, Objective};
use sa_theory::FailureProbability;
use serde::Deserialize;

use super::Evaluation;
use crate::{
    AnswerError,
    compare::Compared,
    options::{self, Count, as_numbers, as_text, goal, range},
};

/// Asks for the mean return of one policy's episodes, or for the difference of two policies'.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvaluateRequest {
    /// The range of every episode's return. Where an episode is cut off, what it had left to earn must lie in it
    /// too, or between it and 0.
    pub returns: Interval,
    /// The range of every reward. One outside it is refused.
    pub rewards: Interval,
    /// Whether an episode that ends is refused.
    pub never_ends: bool,
    /// The discount, by default 1.
    pub discount: f64,
    /// How many rewards of an episode count, if not all.
    pub horizon: Option<u32>,
    /// Whether the numbers are rewards or costs.
    pub objective: Objective,
    /// Half the width at which to stop. A comparison also stops once it is decided, and a percentage is then of the
    /// baseline's value.
    pub epsilon: Option<Goal>,
    /// The failure probability.
    pub delta: FailureProbability,
    /// The most steps in all.
    pub max_samples: Option<u64>,
    /// The most episodes, of both policies together.
    pub max_episodes: Option<u64>,
    /// What the answer calls the policies and the environment.
    pub names: Compared,
}

/// A request as keywords give it: `return-range`, `reward-range`, `never-ends`, `discount`, `horizon`, `costs`,
/// `epsilon`, `delta`, `max-samples` and `max-episodes`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct EvaluateKeys {
    #[serde(deserialize_with = "as_numbers")]
    return_range: Option<String>,
    #[serde(deserialize_with = "as_numbers")]
    reward_range: Option<String>,
    never_ends: bool,
    discount: Option<f64>,
    horizon: Option<Count>,
    costs: bool,
    #[serde(deserialize_with = "as_text")]
    epsilon: Option<String>,
    delta: Option<f64>,
    max_samples: Option<Count>,
    max_episodes: Option<Count>,
}

impl EvaluateRequest {
    /// A request with every default, for undiscounted returns in this range.
    pub fn new(returns: Interval) -> Self {
        Self {
            returns,
            rewards: Interval::around(0.0, MAX_REWARD),
            never_ends: false,
            discount: 1.0,
            horizon: None,
            objective: Objective::Rewards,
            epsilon: None,
            delta: FailureProbability::default(),
            max_samples: None,
            max_episodes: None,
            names: Compared {
                policy: "the policy".into(),
                baseline: "the baseline".into(),
                data: "live episodes".into(),
            },
        }
    }

    /// The request that keys stand for.
    ///
    /// # Errors
    ///
    /// If a key has a bad value, or the returns have no range.
    pub fn from_keys(keys: &EvaluateKeys) -> Result<Self, AnswerError> {
        let discount = keys.discount.unwrap_or(1.0);
        let horizon = options::horizon(keys.horizon)?;
        let mut returns = range("return-range", &keys.return_range)?;
        let rewards = range("reward-range", &keys.reward_range)?;
        if let Some(rewards) = rewards.filter(|_| discount != 1.0 || horizon.is_some()) {
            let mut declared = Declaration::new(discount, rewards)?;
            (declared.horizon, declared.returns) = (horizon, returns);
            declared.never_ends = keys.never_ends;
            returns = Some(declared.return_range()?);
        }
        let mut request = Self::new(returns.ok_or(AnswerError::Missing {
            key: "return-range",
            why: "(or `reward-range`, with a `discount` below 1 or a `horizon`), as no episodes can rule out a rare \
                  large return",
        })?);
        request.rewards = rewards.unwrap_or(request.rewards);
        Ok(Self {
            objective: Objective::Rewards.or_costs(keys.costs),
            never_ends: keys.never_ends,
            discount,
            horizon,
            epsilon: goal(&keys.epsilon)?,
            delta: (keys.delta.map(FailureProbability::new).transpose()?).unwrap_or_default(),
            max_samples: keys.max_samples.map(|count| count.0),
            max_episodes: keys.max_episodes.map(|count| count.0),
            ..request
        })
    }

    /// Begins to evaluate one policy, with up to so many episodes running at once.
    ///
    /// # Errors
    ///
    /// If a field has a bad value, or nothing says when to stop.
    pub fn evaluate(&self, lanes: usize) -> Result<Evaluation, AnswerError> {
        if self.epsilon.is_none() && !self.is_capped() {
            return Err(AnswerError::Missing {
                key: "epsilon",
                why: "(or `max-episodes` or `max-samples`) to know when to stop",
            });
        }
        self.check(1)?;
        Ok(Evaluation::new(self.clone(), lanes, false))
    }

    /// Begins to compare a policy with a baseline, likewise.
    ///
    /// Two equal policies are never told apart. So with no `epsilon` and no cap, it stops once their difference is
    /// known to a thousandth of the range of returns.
    ///
    /// # Errors
    ///
    /// If a field has a bad value.
    pub fn compare(&self, lanes: usize) -> Result<Evaluation, AnswerError> {
        self.check(2)?;
        let mut request = self.clone();
        if self.epsilon.is_none() && !self.is_capped() {
            request.epsilon = Some(Goal::Absolute(self.returns.width() / 1e3));
        }
        Ok(Evaluation::new(request, lanes, true))
    }

    /// What an unfinished episode has left to earn lies in this. It may end at any step, and then earn 0 more.
    pub(super) fn remainders(&self) -> Interval {
        self.returns.hull(Interval::point(0.0))
    }

    fn is_capped(&self) -> bool {
        self.max_samples.is_some() || self.max_episodes.is_some()
    }

    fn check(&self, policies: u64) -> Result<(), AnswerError> {
        let Interval { low, high } = self.returns;
        if !(low <= high && self.returns.magnitude() <= MAX_REWARD) {
            let expected = "two numbers of ordinary size, the lower first";
            let value = format!("{low:e},{high:e}");
            return Err(AnswerError::value("return-range", expected, value));
        }
        Criterion::from_discount(self.discount)?;
        options::horizon(self.horizon.map(|steps| Count(steps.into())))?;
        self.epsilon.map(Goal::checked).transpose()?;
        let caps = [
            ("max-samples", self.max_samples),
            ("max-episodes", self.max_episodes),
        ];
        for (key, cap) in caps {
            if let Some(cap) = cap.filter(|&cap| cap < policies) {
                let expected = "at least 1 for each policy";
                return Err(AnswerError::value(key, expected, cap.to_string()));
            }
        }
        Ok(())
    }
}
