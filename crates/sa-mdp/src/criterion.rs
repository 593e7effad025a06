//! What a policy is judged by.

use serde::{Deserialize, Serialize};

use crate::solve::SolveError;

/// How the rewards of a run add up to its value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Criterion {
    /// Each step counts for this share of the one before. It is at least 0 and below 1.
    Discounted(f64),
    /// Every step until the end counts in full: a shortest-path problem.
    Total,
    /// The long-run reward a step. The end counts as a state that stays for ever and pays nothing.
    Average,
}

impl Criterion {
    /// The criterion that a discount stands for: 1 means the total.
    ///
    /// # Errors
    ///
    /// If the discount is outside `[0, 1]`.
    pub fn from_discount(discount: f64) -> Result<Self, SolveError> {
        if discount == 1.0 {
            Ok(Self::Total)
        } else if (0.0..1.0).contains(&discount) {
            Ok(Self::Discounted(discount))
        } else {
            Err(SolveError::BadDiscount { discount })
        }
    }

    /// The factor `γ` on the next state's value.
    pub fn discount(self) -> f64 {
        match self {
            Self::Discounted(discount) => discount,
            Self::Total | Self::Average => 1.0,
        }
    }
}
