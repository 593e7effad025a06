//! The envelope from a model's own covariance. The manual's page on it has the proofs, as claims M1 to M10.

mod drift;
mod dynamics;
mod mean;
mod noise;
mod plan;
mod record;
mod response;
mod spread;
#[cfg(test)]
mod tests;
mod value;
mod walk;

use std::ops::RangeInclusive;

use dynamics::{Dynamics, Extent};
pub use plan::{Candidate, ModelPlanner, Target};
use record::{Reach, Record};
use response::{FASTEST_PACE, Responses};
use sa_core::{Cancel, Family, Stepsize, Tabular, norms::largest};
use walk::Proved;

use crate::{Envelope, FailureProbability, TheoryError};

/// For the greedy policy's sake, an envelope goes on to this step if that is cheap.
const FURTHEST_STEP: u64 = 1_000_000_000_000_000;

/// A tabular model, prepared for envelopes at any stepsize.
///
/// The noise is averaged by the model's own linear part, and not pushed all one way as in an
/// [`Envelope`] from constants. In the long run that is within a few times of the true error.
#[derive(Clone, Debug)]
pub struct KnownModel {
    dynamics: Dynamics,
    responses: Responses,
    average_after: Option<u64>,
    cancel: Cancel,
}

/// A bound on every entry's error at one step, from elsewhere. Its failure probability is the caller's
/// to add.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Restart {
    /// The step.
    pub step: u64,
    /// The bound.
    pub error: f64,
}

/// What a [`KnownModel`] proves of one stepsize. It all holds together, under one `δ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelEnvelope {
    /// A bound on the largest error of an entry, at all steps.
    pub largest: Envelope<FailureProbability>,
    /// A bound on the error of each entry, at the last step.
    pub entries: Vec<f64>,
    /// The steps on which every greedy action is optimal, to within the error of `x*`. They end where the
    /// envelope does, which is often far beyond the last step. A model with no choices, or with
    /// another state value than the maximum, has none.
    pub greedy_optimal: Option<RangeInclusive<u64>>,
}

impl KnownModel {
    /// Works out the model's response to noise. `cancel` stops this and every later call.
    ///
    /// # Errors
    ///
    /// If the table is not valid, the model forgets too slowly to be followed, or it is cancelled.
    pub fn new(table: Tabular, cancel: &Cancel) -> Result<Self, TheoryError> {
        Self::in_groups(table, usize::MAX, cancel)
    }

    fn in_groups(table: Tabular, most: usize, cancel: &Cancel) -> Result<Self, TheoryError> {
        table.check()?;
        let dynamics = Dynamics::new(table);
        Ok(Self {
            responses: Responses::new(&dynamics, most, cancel)?,
            dynamics,
            average_after: None,
            cancel: cancel.clone(),
        })
    }

    /// Beyond step `after`, if there is one, every error is that of the mean of the iterates since then.
    /// A [`Restart`] is still of the iterate, and is of no use beyond that step.
    #[must_use]
    pub fn averaged_after(self, after: Option<u64>) -> Self {
        Self {
            average_after: after,
            ..self
        }
    }

    /// Whether every noisy pair of the best policy is followed on its own. In a large model they are
    /// followed in groups, which is less sharp.
    pub fn is_dense(&self) -> bool {
        self.responses.groups.iter().all(|group| group.len() == 1)
    }

    /// The first step at which a stepsize is small enough for the envelope to begin.
    ///
    /// # Errors
    ///
    /// If there is none, or the stepsize is a custom one, or starts above 1.
    pub fn first_step(&self, stepsize: &Stepsize) -> Result<u64, TheoryError> {
        let family = family(stepsize)?;
        let most = FASTEST_PACE / self.dynamics.top_rate;
        let is_small = |step: u64| self.dynamics.top_rate * family.at(step as f64) <= FASTEST_PACE;
        let (mut low, mut high) = (0, 1 << 62);
        if !is_small(high) {
            return Err(TheoryError::NeverSmall { most });
        }
        while low < high {
            let middle = low + (high - low) / 2;
            if is_small(middle) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(low)
    }

    /// The envelope up to `last_step`, which fails with probability at most `delta` where all `restarts`
    /// hold. It starts afresh at each of those, in order, that narrows what it knows.
    ///
    /// # Errors
    ///
    /// As for [`first_step`](Self::first_step), and if it is cancelled.
    pub fn envelope(
        &self,
        stepsize: &Stepsize,
        delta: FailureProbability,
        restarts: &[Restart],
        last_step: u64,
    ) -> Result<ModelEnvelope, TheoryError> {
        let table = &self.dynamics.table;
        let has_choices = table.value.is_none() && table.states().any(|pairs| pairs.len() > 1);
        let reach = Reach {
            growth: self.growth(),
            last_step,
            furthest: if has_choices { FURTHEST_STEP } else { 0 },
            goal: f64::NEG_INFINITY,
            average_after: self.average_after,
        };
        let record = Record::new(self, (stepsize, delta), restarts, reach)?;
        // An action that is behind in every iterate is behind in their mean.
        let covers_the_mean = |&from: &u64| self.average_after.is_none_or(|after| from <= after);
        let optimal_from = (record.optimal_from.filter(covers_the_mean)).filter(|_| has_choices);
        Ok(ModelEnvelope {
            greedy_optimal: optimal_from.map(|from| from..=record.step()),
            entries: record.entries,
            largest: Envelope::of_stairs(record.stairs, delta),
        })
    }

    /// The first step, and where `x` is then.
    fn beginning(&self, stepsize: &Stepsize) -> Result<(u64, Extent), TheoryError> {
        Ok(match self.first_step(stepsize)? {
            0 => (0, self.dynamics.start()),
            first => (first, self.dynamics.sure_until(family(stepsize)?, first)),
        })
    }

    /// A large model takes longer blocks, which lose a few per cent more.
    fn growth(&self) -> f64 {
        (self.dynamics.pass_work() * 1e-6).clamp(0.03, 0.15)
    }

    /// The most that each entry is off from the true `x*`.
    fn errors(&self, extent: &Extent) -> impl Iterator<Item = f64> {
        let doubt = self.dynamics.table.fixed_point_error;
        let sides = extent.above.iter().zip(&extent.below);
        (sides.zip(&self.dynamics.rounding))
            .map(move |((above, below), lost)| above.max(*below) * (1.0 + 1e-9) + doubt + lost)
    }

    fn radius(&self, extent: &Extent) -> f64 {
        largest(self.errors(extent))
    }

    /// Claim M8: whether every action that is surely not optimal stays behind that of `π`.
    fn is_greedy_optimal(&self, proved: &Proved) -> bool {
        let Dynamics { gaps, best, .. } = &self.dynamics;
        let table = &self.dynamics.table;
        // The solver's error is that of the largest value, which may dwarf a true gap in another state.
        let tie =
            |q: usize| (2.0 * table.fixed_point_error).min(1e-9 * table.fixed_point[best[q]].abs());
        let stays_behind = |q: usize| {
            let by_leads = proved.drift.above[q] + proved.drift.below[best[q]] + proved.leads[q];
            let by_entries = proved.extent.above[q] + proved.extent.below[best[q]];
            by_leads.min(by_entries) < gaps[q] * (1.0 - 1e-9)
        };
        (0..gaps.len()).all(|q| gaps[q] <= tie(q) || stays_behind(q))
    }
}

fn family(stepsize: &Stepsize) -> Result<Family, TheoryError> {
    let family = stepsize.family().ok_or(TheoryError::CustomStepsize)?;
    match family.at(0.0) {
        value if value > 1.0 => Err(TheoryError::LargeStepsize { step: 0, value }),
        _ => Ok(family),
    }
}
