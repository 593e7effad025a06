//! A tabular algorithm's whole model, as plain data.

use std::{fmt, ops::Range, sync::Arc};

use crate::{CoreError, Requirement::*};

/// One outcome of a pair of a [`Tabular`] model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TabularOutcome {
    /// The next state. One without pairs is worth 0.
    pub next: usize,
    /// Its probability.
    pub probability: f64,
    /// The reward.
    pub reward: f64,
}

/// A state's value, if it is not the largest of the state's entries. It must be convex, never fall when an
/// entry rises, and rise by `c` when all do.
pub trait ConvexValue: fmt::Debug + Send + Sync {
    /// The value of a state that has pairs, given its entries.
    fn of(&self, state: usize, entries: &[f64]) -> f64;

    /// Writes a subgradient there to `slopes`, which are then a distribution. Returns the most that
    /// rounding moves the value.
    fn slopes(&self, state: usize, entries: &[f64], slopes: &mut [f64]) -> f64;
}

/// Q-learning on a known model, from a given start, by independent draws: a pair that is drawn moves by
/// the stepsize towards `r + γ max x(s', ·)`. With one pair in each state it is TD(0). Costs are negated.
#[derive(Clone, Debug)]
pub struct Tabular {
    /// The first pair of each state, and then the number of pairs.
    pub first_pairs: Vec<usize>,
    /// The first outcome of each pair, and then the number of outcomes.
    pub first_outcomes: Vec<usize>,
    /// The outcomes, pair by pair.
    pub outcomes: Vec<TabularOutcome>,
    /// What takes the place of the maximum, if anything does.
    pub value: Option<Arc<dyn ConvexValue>>,
    /// `γ`, up to 1.
    pub discount: f64,
    /// A bound on the expected discounted number of steps, from any pair and under any policy.
    pub horizon: f64,
    /// The probability `μ` of each pair, if one is drawn at each step. Otherwise all are.
    pub rates: Option<Vec<f64>>,
    /// The computed `x*`.
    pub fixed_point: Vec<f64>,
    /// The most that an entry of it is off.
    pub fixed_point_error: f64,
    /// `x₀`.
    pub start: Vec<f64>,
    /// An interval that surely holds every entry of every iterate, if no stepsize is above 1. Its ends
    /// may be infinite.
    pub range: [f64; 2],
}

impl Tabular {
    /// The number of pairs.
    pub fn dim(&self) -> usize {
        self.start.len()
    }

    /// The pairs of each state.
    pub fn states(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.first_pairs.windows(2).map(|ends| ends[0]..ends[1])
    }

    /// The outcomes of a pair.
    #[inline]
    pub fn outcomes(&self, pair: usize) -> &[TabularOutcome] {
        &self.outcomes[self.first_outcomes[pair]..self.first_outcomes[pair + 1]]
    }

    /// Checks that the parts fit together, and that every number is in range.
    ///
    /// # Errors
    ///
    /// Names the first that does not.
    pub fn check(&self) -> Result<(), CoreError> {
        let dim = self.dim();
        let divides = |firsts: &[usize], total| {
            firsts.is_sorted() && firsts.first() == Some(&0) && firsts.last() == Some(&total)
        };
        let is_a_state = |outcome: &TabularOutcome| outcome.next < self.states().len();
        let fits = divides(&self.first_pairs, dim)
            && divides(&self.first_outcomes, self.outcomes.len())
            && self.first_outcomes.len() == dim + 1
            && self.rates.as_ref().is_none_or(|rates| rates.len() == dim)
            && self.outcomes.iter().all(is_a_state);
        if !fits {
            return Err(CoreError::Misshapen);
        }
        Positive.check("the number of pairs", dim as f64)?;
        CoreError::check_point("the start", (&self.start).into(), dim)?;
        CoreError::check_point("the fixed point", (&self.fixed_point).into(), dim)?;
        UnitInterval.check("the discount", self.discount)?;
        Positive.check("the horizon", self.horizon)?;
        NonNegative.check("the error of the fixed point", self.fixed_point_error)?;
        for &rate in self.rates.iter().flatten() {
            UpToOne.check("a pair's probability", rate)?;
        }
        for outcome in &self.outcomes {
            NonNegative.check("an outcome's probability", outcome.probability)?;
            Finite.check("a reward", outcome.reward)?;
        }
        let [low, high] = self.range;
        if !self.start.iter().all(|x| (low..=high).contains(x)) {
            return Err(CoreError::Range { low, high });
        }
        Ok(())
    }
}
