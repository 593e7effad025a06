//! A certified run that draws its own samples.

use std::ops::ControlFlow;

use sa_core::{CoreError, Source, Streams, Structure};
use serde::{Deserialize, Serialize};

use super::{Certificate, Certifier};
use crate::{TheoryError, bound::require_martingale};

/// The most samples between two calls of a run's observer.
const MOST_AT_ONCE: u64 = 1 << 20;

/// A run with no budget, whose `ε` rounding forbids, still takes samples of this many entries in all while
/// they can help, so that it ends with a useful radius.
const ENTRIES_OUT_OF_REACH: u64 = 1 << 24;

/// How many samples a run may take in all, counting those that it has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Budget {
    /// As many as it needs.
    #[default]
    Unlimited,
    /// A limit on [`Certifier::samples`].
    Samples(u64),
    /// A limit on [`Certifier::most_visits`].
    Visits(u64),
}

/// Why a certified run ended. Whichever it is, [`Certifier::certificate`] is the best that was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The radius is within `ε`.
    Certified,
    /// The budget is spent.
    Spent,
    /// The observer stopped it.
    Stopped,
    /// Rounding alone adds more than `ε` to the radius, so no number of samples would reach it.
    Rounding,
}

impl<S: Structure> Certifier<S> {
    /// Samples until `ε` is reached, or the run has drawn `budget` samples in all.
    ///
    /// It returns the best certificate either way: compare its radius with `ε`.
    ///
    /// A run never takes the same draws twice. Given the new streams of its last seed, it goes on from
    /// where it left them. Given any others that it may have drawn from, it moves them to a fresh branch.
    ///
    /// # Errors
    ///
    /// As for [`run_observed`](Self::run_observed). With no budget, an `ε` that rounding forbids is
    /// [`TheoryError::OutOfReach`], with the radius that [`certificate`](Self::certificate) still has.
    pub fn run(
        &mut self,
        source: &(impl Source + ?Sized),
        streams: &mut Streams,
        budget: Option<u64>,
    ) -> Result<&Certificate, TheoryError> {
        let limit = budget.map_or(Budget::Unlimited, Budget::Samples);
        let ending = self.run_observed(source, streams, limit, |_| ControlFlow::Continue(()))?;
        if ending == Ending::Rounding && budget.is_none() {
            return Err(TheoryError::OutOfReach {
                wanted: self.state.epsilon,
                best: self.certificate().radius,
            });
        }
        Ok(self.certificate())
    }

    /// The same, with an observer that sees the run after each batch of samples and may stop it.
    ///
    /// # Errors
    ///
    /// If the source has another dimension, its noise is not a martingale, or the declaration has been
    /// refuted.
    pub fn run_observed(
        &mut self,
        source: &(impl Source + ?Sized),
        streams: &mut Streams,
        budget: Budget,
        mut observer: impl FnMut(&Self) -> ControlFlow<()>,
    ) -> Result<Ending, TheoryError> {
        CoreError::check_length("a sample", source.sample_len(), self.ask().len())?;
        require_martingale(source.noise_dependence())?;
        let (most_samples, most_visits) = match budget {
            Budget::Unlimited => (u64::MAX, None),
            Budget::Samples(most) => (most, None),
            Budget::Visits(most) => (u64::MAX, Some(most)),
        };
        self.state.visits.set_limit(most_visits);
        let samples = self.samples();
        self.state.freshness.begin(streams, samples);
        loop {
            self.refutation().map_or(Ok(()), Err)?;
            let left = most_samples.saturating_sub(self.samples());
            if self.is_certified() {
                return Ok(Ending::Certified);
            } else if left == 0 || self.state.visits.is_spent() {
                return Ok(Ending::Spent);
            } else if self.is_stopped_by_rounding(budget) {
                return Ok(Ending::Rounding);
            }
            let count = self.wanted().min(left).min(MOST_AT_ONCE);
            // The observer may save the run, and the source may panic, so the record is kept at each batch.
            self.state.freshness.leave(None);
            source.draw(count, streams, &mut self.tally, &mut self.state.visits);
            self.state.freshness.leave(Some(streams));
            self.take_in()?;
            if observer(self).is_break() && !self.is_certified() {
                return Ok(Ending::Stopped);
            }
        }
    }

    fn is_stopped_by_rounding(&self, budget: Budget) -> bool {
        let state = &self.state;
        if state.resolution <= state.epsilon {
            return false;
        }
        let entries = self.samples().saturating_mul(self.ask().len() as u64);
        state.resolution >= state.best.radius
            || budget == Budget::Unlimited && entries >= ENTRIES_OUT_OF_REACH
    }
}
