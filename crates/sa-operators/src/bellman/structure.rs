//! What a user declares of an MDP that can only be simulated, and what a residual then proves.

use std::{
    borrow::Cow,
    ops::{Range, RangeInclusive},
    sync::{Arc, OnceLock},
};

use ndarray::{Array1, ArrayView1};
use rayon::prelude::*;
use sa_core::{
    CoreError, Norm, Requirement::*, SampleLimits, Structure, kernel::share, norms::largest,
};
use serde::{Deserialize, Serialize};

use crate::{Objective, OperatorError};

/// The facts about an MDP that a certificate needs: its actions, its discount and its range of rewards.
///
/// Q-values are one vector, state by state. Errors are in the plain max norm.
///
/// Clones are one declaration: what refutes one refutes them all, and withdraws their certificates.
#[derive(Clone, Debug)]
pub struct BellmanStructure {
    pub(super) first_pair: Arc<[u32]>,
    pub(super) discount: f64,
    pub(super) rewards: (f64, f64),
    pub(super) sign: f64,
    pub(super) norm: Norm,
    /// By pair: `w` with `w ≥ 1 + γPW`, or 0 for a pair that is known to be worth 0.
    pub(super) times: Option<Arc<[f64]>>,
    pub(super) horizon: f64,
    /// The least probability with which a sample informs a pair.
    pub(super) least_rate: f64,
    pub(super) relative_bias: f64,
    pub(super) refutation: Arc<OnceLock<String>>,
}

/// What Q-values with a certified residual say about acting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// By state: the best Q-value, or 0 at the end.
    pub values: Vec<f64>,
    /// By state: the greedy action, counted from 0 among the state's own, or `None` at the end.
    pub actions: Vec<Option<usize>>,
    /// The same choices as pairs: indices into the Q-values.
    pub policy: Vec<Option<usize>>,
    /// By state: whether the greedy action is proved to be optimal.
    pub proved_optimal: Vec<bool>,
    /// The most that following the greedy policy can lose, from any state.
    #[serde(with = "sa_core::any_float")]
    pub policy_loss: f64,
}

fn checked_time(time: f64) -> Result<f64, OperatorError> {
    if (1.0..f64::INFINITY).contains(&time) {
        Ok(time)
    } else {
        Err(OperatorError::LongestTime(time))
    }
}

fn contiguous(q: ArrayView1<'_, f64>) -> Cow<'_, [f64]> {
    q.to_slice().map_or_else(|| q.to_vec().into(), Cow::from)
}

impl BellmanStructure {
    /// A discounted MDP with `actions[s]` actions in state `s`. A state with none is the end.
    ///
    /// `rewards` must hold every reward that can occur, not only those seen so far.
    ///
    /// # Errors
    ///
    /// If the discount is not in `[0, 1)`, the range is empty or unbounded, or there are no pairs
    /// or 2³² or more.
    pub fn discounted(
        actions: &[usize],
        discount: f64,
        rewards: RangeInclusive<f64>,
    ) -> Result<Self, OperatorError> {
        let horizon = (1.0 - BelowOne.check("the discount", discount)?).recip();
        let (low, high) = CoreError::check_range(rewards)?;
        let pairs = actions
            .iter()
            .fold(0usize, |sum, &count| sum.saturating_add(count));
        if pairs > u32::MAX as usize {
            return Err(OperatorError::TooManyPairs {
                pairs,
                most: u32::MAX,
            });
        }
        let ends = actions.iter().scan(0, |sum, &count| {
            *sum += count as u32;
            Some(*sum)
        });
        Ok(Self {
            first_pair: [0].into_iter().chain(ends).collect(),
            discount,
            rewards: (low, high),
            sign: 1.0,
            norm: Norm::max(pairs).map_err(|_| OperatorError::NoPairs)?,
            times: None,
            horizon,
            least_rate: 1.0,
            relative_bias: 0.0,
            refutation: Arc::default(),
        })
    }

    /// A shortest-path problem, at discount 1, that no policy can keep going for more than
    /// `longest_time` steps on average, from any state.
    ///
    /// # Errors
    ///
    /// If the time is below 1, and as for [`discounted`](Self::discounted).
    pub fn shortest_path(
        actions: &[usize],
        longest_time: f64,
        rewards: RangeInclusive<f64>,
    ) -> Result<Self, OperatorError> {
        Ok(Self {
            discount: 1.0,
            horizon: checked_time(longest_time)?,
            ..Self::discounted(actions, 0.0, rewards)?
        })
    }

    /// Declares that no policy can keep going for more than `longest_time` steps on average, from any
    /// state. Where that is less than `1/(1 − γ)`, certificates need fewer samples.
    ///
    /// # Errors
    ///
    /// If the time is below 1.
    pub fn ending_within(self, longest_time: f64) -> Result<Self, OperatorError> {
        if checked_time(longest_time)? < self.horizon {
            Ok(Self {
                horizon: longest_time,
                times: None,
                ..self
            })
        } else {
            Ok(self)
        }
    }

    pub(super) fn with_times(self, times: Arc<[f64]>) -> Self {
        Self {
            horizon: largest(times.iter().copied()),
            times: Some(times),
            ..self
        }
    }

    /// The same facts, with another range of rewards.
    ///
    /// # Errors
    ///
    /// If the range is empty or unbounded.
    pub fn with_rewards(self, rewards: RangeInclusive<f64>) -> Result<Self, OperatorError> {
        Ok(Self {
            rewards: CoreError::check_range(rewards)?,
            ..self
        })
    }

    /// Takes the rewards as costs, to be minimised.
    #[must_use]
    pub fn with_objective(self, objective: Objective) -> Self {
        Self {
            sign: objective.sign(),
            ..self
        }
    }

    /// Q-values of 0, to start from.
    pub fn zeros(&self) -> Array1<f64> {
        Array1::zeros(self.norm.dim())
    }

    fn states(&self) -> impl ExactSizeIterator<Item = Range<usize>> + '_ {
        let ends = self.first_pair.windows(2);
        ends.map(|ends| ends[0] as usize..ends[1] as usize)
    }

    /// As [`best`](Self::best). With few actions a loop would be most of the work, so it is unrolled.
    #[inline(always)]
    fn best_in(&self, q: &[f64]) -> f64 {
        match *q {
            [a] => a,
            [a, b] => self.best([a, b]),
            [a, b, c] => self.best([a, b, c]),
            [a, b, c, d] => self.best([a, b, c, d]),
            _ => self.best(q.iter().copied()),
        }
    }

    /// The best of a state's Q-values, or 0 if it has none.
    #[inline]
    pub(super) fn best(&self, q: impl IntoIterator<Item = f64>) -> f64 {
        let best = q
            .into_iter()
            .map(|q| self.sign * q)
            .reduce(|best, q| if q > best { q } else { best });
        best.map_or(0.0, |best| self.sign * best)
    }

    /// The value of each state, and a last 0 for the end.
    pub(super) fn values(&self, q: ArrayView1<f64>) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.states().len() + 1);
        self.summarise(&contiguous(q), &mut values);
        values.push(0.0);
        values
    }

    /// One sample of the Bellman operator at `q`, for `Certifier::tell`.
    ///
    /// `step(state, action)` is called once for each pair. It returns the reward, and the next state or
    /// `None` if the episode ends.
    ///
    /// # Errors
    ///
    /// If `q` is not a finite vector of the right length, or `step` fails. A reward outside the
    /// declared range, or a state that was not declared, is an error that also refutes the
    /// declaration for good.
    pub fn sample<E: From<OperatorError>>(
        &self,
        q: ArrayView1<f64>,
        mut step: impl FnMut(usize, usize) -> Result<(f64, Option<usize>), E>,
    ) -> Result<Array1<f64>, E> {
        CoreError::check_point("the Q-values", q, self.norm.dim()).map_err(OperatorError::from)?;
        let values = self.values(q);
        let states = self.states().len();
        let (low, high) = self.rewards;
        let mut sample = self.zeros();
        for (state, pairs) in self.states().enumerate() {
            for (action, pair) in pairs.enumerate() {
                let (reward, next) = step(state, action)?;
                if !(low..=high).contains(&reward) {
                    let error = OperatorError::RewardOutOfRange {
                        state,
                        action,
                        reward,
                        low,
                        high,
                    };
                    return Err(self.refute(error).into());
                }
                if let Some(next) = next.filter(|&next| next >= states) {
                    let error = OperatorError::UnknownState { next, states };
                    return Err(self.refute(error).into());
                }
                sample[pair] = reward + self.discount * values[next.unwrap_or(states)];
            }
        }
        Ok(sample)
    }

    fn refute(&self, error: OperatorError) -> OperatorError {
        self.refutation.get_or_init(|| error.to_string());
        error
    }

    /// What follows for the greedy policy of `q`, given `‖Tq − q‖∞ ≤ residual`. Nothing is proved once the
    /// declaration has been refuted.
    ///
    /// # Errors
    ///
    /// If `q` is not a finite vector of the right length, or the residual is negative or NaN.
    pub fn decide(&self, q: ArrayView1<f64>, residual: f64) -> Result<Decision, OperatorError> {
        CoreError::check_point("the Q-values", q, self.norm.dim())?;
        NonNegative.check("the residual", residual.clamp(f64::MIN, f64::MAX))?;
        let residual = if self.refutation().is_some() {
            f64::INFINITY
        } else {
            residual
        };
        let known_error = self.known_error(&q.to_vec());
        let time = |pair: usize| {
            self.times
                .as_ref()
                .map_or(self.horizon, |times| times[pair])
        };
        let error = |pair: usize| residual * time(pair) + known_error;
        let mut values = self.values(q);
        values.pop();
        let policy: Vec<_> = self
            .states()
            .zip(&values)
            .map(|(mut pairs, &value)| pairs.find(|&pair| q[pair] == value))
            .collect();
        let proved = |(mut pairs, greedy): (Range<usize>, &Option<usize>)| {
            greedy
                .is_some_and(|a| pairs.all(|b| a == b || (q[a] - q[b]).abs() > error(a) + error(b)))
        };
        let proved_optimal = self.states().zip(&policy).map(proved).collect();
        let actions = self
            .states()
            .zip(&policy)
            .map(|(pairs, greedy)| greedy.map(|pair| pair - pairs.start))
            .collect();
        Ok(Decision {
            values,
            actions,
            policy,
            proved_optimal,
            policy_loss: 2.0 * (residual * self.horizon + known_error),
        })
    }
}

impl Structure for BellmanStructure {
    fn norm(&self) -> &Norm {
        &self.norm
    }

    fn horizon(&self) -> f64 {
        self.horizon
    }

    fn known_error(&self, q: &[f64]) -> f64 {
        let times = self.times.as_deref().unwrap_or_default();
        let spent = times.iter().zip(q).filter(|(time, _)| **time == 0.0);
        largest(spent.map(|(_, &q)| q))
    }

    fn refutation(&self) -> Option<&str> {
        self.refutation.get().map(String::as_str)
    }

    fn sample_bound(&self, q: ArrayView1<f64>) -> f64 {
        self.sample_limits(q).bound
    }

    fn sample_limits(&self, q: ArrayView1<f64>) -> SampleLimits {
        if q.len() != self.norm.dim() {
            return SampleLimits {
                bound: f64::NAN,
                entries: None,
            };
        }
        let (q_low, q_high) = share::range(&contiguous(q));
        // The end's value, 0, is among these, whether or not an episode has been seen to end.
        let (v_low, v_high) = share::range(&self.values(q));
        let (low, high) = self.rewards;
        let rounding = 8.0 * f64::EPSILON * largest([q_low, q_high, low, high]);
        let lowest = low + self.discount * v_low;
        let highest = high + self.discount * v_high;
        SampleLimits {
            bound: (largest([highest - q_low, q_high - low - self.discount * v_low]) + rounding)
                / self.least_rate,
            // A draw of one pair is divided by its probability, so only its distance from `q` is bounded.
            entries: (self.least_rate == 1.0).then_some(lowest - rounding..=highest + rounding),
        }
    }

    fn gap(&self, difference: &[f64]) -> f64 {
        self.discount * share::largest_in(difference)
    }

    fn is_affine_in_summary(&self) -> bool {
        true
    }

    fn summarise(&self, q: &[f64], values: &mut Vec<f64>) {
        let together = share::STRETCH / 4;
        values.resize(self.states().len(), 0.0);
        let stretches = values.par_chunks_mut(together).enumerate();
        stretches.for_each(|(index, values)| {
            let states = self.first_pair[index * together..].windows(2);
            for (value, ends) in values.iter_mut().zip(states) {
                *value = self.best_in(&q[ends[0] as usize..ends[1] as usize]);
            }
        });
    }

    fn move_to(&self, q: &mut [f64], values: &[f64]) {
        for (value, pairs) in values.iter().zip(self.states()) {
            let shift = value - self.best_in(&q[pairs.clone()]);
            for q in &mut q[pairs] {
                *q += shift;
            }
        }
        // A pair that is known to be worth 0 goes there at once, and its samples then keep it there.
        for (q, &time) in q.iter_mut().zip(self.times.as_deref().unwrap_or_default()) {
            if time == 0.0 {
                *q = 0.0;
            }
        }
    }

    fn samples_per_sweep(&self) -> f64 {
        self.least_rate.recip()
    }

    fn relative_bias(&self) -> f64 {
        self.relative_bias
    }
}
