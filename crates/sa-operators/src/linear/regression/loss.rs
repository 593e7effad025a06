//! The losses, as functions of a row's score `t = aᵀw`.

use sa_core::kernel::fearless_simd::{f64x4, prelude::*};
use serde::{Deserialize, Serialize};

use crate::linear::kernel::Rule;

/// The loss of a row `a` with the target `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    /// `(aᵀw − y)²/2`.
    Squared,
    /// `ln(1 + exp(aᵀw)) − y·aᵀw`, where `y` is 1 for the greater of the two labels and 0 for the other. It needs
    /// a ridge.
    Logistic,
}

impl Loss {
    /// The prediction `p(t)`. The loss has the derivative `p(t) − y`.
    #[inline(always)]
    pub(super) fn predict(self, score: f64) -> f64 {
        match self {
            Self::Squared => score,
            Self::Logistic => 1.0 / (1.0 + libm::exp(-score)),
        }
    }

    /// `p'(t)`.
    pub(super) fn curvature(self, score: f64) -> f64 {
        match self {
            Self::Squared => 1.0,
            Self::Logistic => self.predict(score) * self.predict(-score),
        }
    }

    /// `h₋` and `h₊`, between which `p'` always lies.
    pub(super) fn curvatures(self) -> (f64, f64) {
        match self {
            Self::Squared => (1.0, 1.0),
            Self::Logistic => (0.0, 0.25),
        }
    }

    /// Whether `|p(t) − y|` is always at most 1.
    pub(super) fn has_bounded_residuals(self) -> bool {
        self == Self::Logistic
    }
}

/// A loss with its penalty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Objective {
    pub loss: Loss,
    pub ridge: f64,
}

impl Rule for Objective {
    #[inline(always)]
    fn probe<S: Simd>(self, here: f64x4<S>, _: f64x4<S>) -> f64x4<S> {
        here
    }

    #[inline(always)]
    fn residuals<S: Simd>(self, simd: S, targets: f64x4<S>, scores: f64x4<S>) -> f64x4<S> {
        let mut predictions = scores.to_array();
        for it in &mut predictions {
            *it = self.loss.predict(*it);
        }
        targets - f64x4::load_array(simd, predictions)
    }

    #[inline(always)]
    fn shrunk<S: Simd>(self, w: f64x4<S>, rate: f64) -> f64x4<S> {
        w * (1.0 - rate * self.ridge)
    }
}
