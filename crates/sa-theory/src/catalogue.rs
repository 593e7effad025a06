//! Every bound, by name.

use std::fmt;

use sa_core::{Assumptions, Stepsize};
use serde::{Deserialize, Serialize};

use crate::{
    Bound, Envelope, FailureProbability, TheoryError,
    paper::{Theorem1, Theorem2_5, TheoremC16, TheoremC18},
};

/// The bounds on the error. Each displays as its name on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BoundName {
    /// [`Theorem1`].
    #[serde(rename = "theorem-1")]
    Theorem1,
    /// [`Theorem2_5`].
    #[serde(rename = "theorem-2.5")]
    Theorem2_5,
    /// [`TheoremC16`].
    #[serde(rename = "theorem-c16")]
    TheoremC16,
    /// [`TheoremC18`].
    #[serde(rename = "theorem-c18")]
    TheoremC18,
    /// [`Theorem1::restarted`].
    #[serde(rename = "theorem-1-restarted")]
    Theorem1Restarted,
    /// [`Theorem2_5::restarted`].
    #[serde(rename = "theorem-2.5-restarted")]
    Theorem2_5Restarted,
    /// [`Envelope::mean_square`].
    #[serde(rename = "mean-square-envelope")]
    MeanSquareEnvelope,
    /// [`Envelope::all_time`].
    #[serde(rename = "all-time-envelope")]
    AllTimeEnvelope,
    /// [`Envelope::moment`].
    #[serde(rename = "moment-envelope")]
    MomentEnvelope,
}

impl BoundName {
    /// The paper's four theorems, their two restarts if asked for, and the two envelopes.
    pub fn all(restarts: bool) -> impl Iterator<Item = Self> {
        let theorems = [
            Self::Theorem1,
            Self::Theorem2_5,
            Self::TheoremC16,
            Self::TheoremC18,
        ];
        let restarted = restarts.then_some([Self::Theorem1Restarted, Self::Theorem2_5Restarted]);
        let envelopes = [Self::MeanSquareEnvelope, Self::AllTimeEnvelope];
        itertools::chain!(theorems, restarted.into_iter().flatten(), envelopes)
    }

    /// [`all`](Self::all), and the moment envelope if the noise states a heavy tail.
    pub fn for_problem(
        assumptions: &Assumptions,
        restarts: bool,
    ) -> impl Iterator<Item = Self> + use<> {
        Self::all(restarts).chain(assumptions.noise.heavy_tail.map(|_| Self::MomentEnvelope))
    }

    /// Whether the bound is the paper's.
    pub fn is_from_paper(self) -> bool {
        !matches!(
            self,
            Self::MeanSquareEnvelope | Self::AllTimeEnvelope | Self::MomentEnvelope
        )
    }

    /// Makes the bound, for steps up to `last_step`.
    ///
    /// # Errors
    ///
    /// Names the condition of the bound that is not met.
    pub fn build(
        self,
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        delta: FailureProbability,
        last_step: u64,
    ) -> Result<Box<dyn Bound>, TheoryError> {
        self.build_averaged(assumptions, stepsize, delta, last_step, None)
    }

    /// The same for the mean of the iterates after a step, if there is one. Only the envelopes bound it.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build).
    pub fn build_averaged(
        self,
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        delta: FailureProbability,
        last_step: u64,
        after: Option<u64>,
    ) -> Result<Box<dyn Bound>, TheoryError> {
        Ok(match self {
            _ if after.is_some() && self.is_from_paper() => return Err(TheoryError::NotOfTheMean),
            Self::Theorem1 => Box::new(Theorem1::new(assumptions, stepsize)?.bound),
            Self::Theorem2_5 => Box::new(Theorem2_5::new(assumptions, stepsize, delta)?.bound),
            Self::TheoremC16 => Box::new(TheoremC16::new(assumptions, stepsize)?.bound),
            Self::TheoremC18 => Box::new(TheoremC18::new(assumptions, stepsize, delta)?.bound),
            Self::Theorem1Restarted => Box::new(Theorem1::restarted(assumptions, stepsize)?),
            Self::Theorem2_5Restarted => {
                Box::new(Theorem2_5::restarted(assumptions, stepsize, delta)?)
            }
            Self::MeanSquareEnvelope => Box::new(
                Envelope::mean_square(assumptions, stepsize, last_step)?.averaged_after(after),
            ),
            Self::MomentEnvelope => {
                Box::new(Envelope::moment(assumptions, stepsize, last_step)?.averaged_after(after))
            }
            Self::AllTimeEnvelope => Box::new(
                Envelope::all_time(assumptions, stepsize, delta, last_step)?.averaged_after(after),
            ),
        })
    }
}

impl fmt::Display for BoundName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
