//! What a bound is, and what it guarantees.

use std::{ops::RangeInclusive, sync::Arc};

use sa_core::{Assumptions, Coupling, Dependence, InsteadOfContraction, Requirement::Probability};
use serde::{Deserialize, Serialize};

use crate::TheoryError;

/// `δ`: the true probability with which an all-time bound or a certificate may fail.
///
/// The paper's `δ` is a different number, and has its own type: [`PaperDelta`](crate::paper::PaperDelta).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct FailureProbability(pub(crate) f64);

impl FailureProbability {
    /// Needs `0 < delta < 1`.
    ///
    /// # Errors
    ///
    /// If it is not so.
    pub fn new(delta: f64) -> Result<Self, TheoryError> {
        Ok(Self(Probability.check("the failure probability δ", delta)?))
    }

    /// The probability.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for FailureProbability {
    type Error = TheoryError;

    fn try_from(delta: f64) -> Result<Self, TheoryError> {
        Self::new(delta)
    }
}

impl Default for FailureProbability {
    /// 0.05.
    fn default() -> Self {
        Self(0.05)
    }
}

/// Marks a bound on the root-mean-square error. A single run may well exceed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InMean;

/// The sense in which a bound holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, derive_more::From)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantee {
    /// `√(E‖x_k − x*‖²)` is within the bound at each `k`.
    MeanSquare,
    /// `‖x_k − x*‖` is within the bound at all `k` at once, except with this probability.
    #[from]
    AllTime(FailureProbability),
    /// The `p`-th root of `E‖x_k − x*‖ᵖ` is within the bound at each `k`, for this `p`.
    Moment(f64),
}

impl From<InMean> for Guarantee {
    fn from(_: InMean) -> Self {
        Self::MeanSquare
    }
}

/// Bounds on the two parts of the iterate `x = z + ξ`. They hold in the sense of the bound that gave them, and
/// under its `δ`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Split {
    /// On `‖ξ‖`, where `ξ ← (1 − s)ξ + sM` from 0.
    pub averaged_noise: f64,
    /// On `‖z − x*‖`.
    pub auxiliary: f64,
    /// Whether each coordinate forgets at the rate `μ` at which it is drawn instead: `ξ ← (1 − sμ)ξ + sM`.
    pub by_coordinate: bool,
}

impl Split {
    /// The bound on the error that follows. An envelope that knows more can be below it.
    pub fn sum(self) -> f64 {
        self.averaged_noise + self.auxiliary
    }

    pub(crate) fn lesser(self, other: Self) -> Self {
        if other.sum() < self.sum() {
            other
        } else {
            self
        }
    }
}

/// A bound on the error as a function of the step, together with its guarantee.
pub trait Bound: Send + Sync {
    /// The bound on the error, not squared, after `step` steps. Infinite where nothing is claimed.
    fn error(&self, step: u64) -> f64;

    /// The least value of [`error`](Self::error) on these steps.
    fn least_error(&self, steps: RangeInclusive<u64>) -> f64;

    /// The bounds on `ξ` and `z` at this step. The envelopes of the last iterate have them, except along a
    /// trajectory and on two timescales, where they split something else.
    fn split(&self, _step: u64) -> Option<Split> {
        None
    }

    /// Why the bound is uselessly large at this step, and what to change, if that is known.
    fn hint(&self, _step: u64) -> Option<&'static str> {
        None
    }

    /// The sense in which it holds.
    fn guarantee(&self) -> Guarantee;
}

/// A bound of your own: the sense in which it holds, and the error as a function of the step.
#[derive(Clone, Copy, Debug)]
pub struct Formula<F>(pub Guarantee, pub F);

impl<F: Fn(u64) -> f64 + Send + Sync> Bound for Formula<F> {
    fn error(&self, step: u64) -> f64 {
        self.1(step)
    }

    fn least_error(&self, steps: RangeInclusive<u64>) -> f64 {
        sa_core::Limit::least(&self.1, steps)
    }

    fn guarantee(&self) -> Guarantee {
        self.0
    }
}

macro_rules! bound_for_pointers {
    ($($pointer:ty),*) => {$(
        impl<B: Bound + ?Sized> Bound for $pointer {
            sa_core::delegate! { self => **self;
                fn error(step: u64) -> f64;
                fn least_error(steps: RangeInclusive<u64>) -> f64;
                fn split(step: u64) -> Option<Split>;
                fn hint(step: u64) -> Option<&'static str>;
                fn guarantee() -> Guarantee;
            }
        }
    )*};
}
bound_for_pointers!(&B, Box<B>, Arc<B>);

/// The gate of every result whose proof needs noise with mean zero given the past.
pub(crate) fn require_martingale(dependence: Dependence) -> Result<(), TheoryError> {
    match dependence {
        Dependence::Martingale => Ok(()),
        Dependence::Markov => Err(TheoryError::MarkovNoise),
        Dependence::LongRange => Err(TheoryError::CorrelatedNoise),
    }
}

/// The coupling that stands in place of a contraction, if any. Without either there is no bound.
pub(crate) fn coupling(assumptions: &Assumptions) -> Result<Option<Coupling>, TheoryError> {
    match &assumptions.noise.refinements.instead_of_contraction {
        None => Ok(None),
        Some(InsteadOfContraction::Coupling(coupling)) => Ok(Some(*coupling)),
        Some(InsteadOfContraction::Nothing { needs }) => Err(TheoryError::NoContraction {
            needs: needs.clone(),
        }),
    }
}

/// Lets the engine check a type's all-time form at every step.
macro_rules! limit_for {
    ($bound:ident) => {
        impl sa_core::Limit for $bound<$crate::FailureProbability> {
            fn at(&self, step: u64) -> f64 {
                self.error(step)
            }

            fn least(&self, steps: std::ops::RangeInclusive<u64>) -> f64 {
                self.least_error(steps)
            }
        }
    };
}
pub(crate) use limit_for;
