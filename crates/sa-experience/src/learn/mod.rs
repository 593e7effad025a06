//! Choosing what to sample until a goal is proved. None of the choices bears on validity.

mod explorer;
mod met;
mod stand_in;
mod survey;

use std::str::FromStr;

use derive_more::{Display, From};
use sa_theory::sa_core::{CoreError, Requirement};
use serde::{Deserialize, Serialize};

use crate::{Conclusions, Criterion, Declaration, Interval, proof::average::FADING};
pub use explorer::{Environment, Explorer, Moved};
pub use stand_in::{StandIn, StandInEpisodes};
pub use survey::{Drawn, Request, Survey};

/// The error at which a run may stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display, From)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// In the units of the values.
    #[from]
    #[display("{_0}")]
    Absolute(f64),
    /// As a share of the size of the true value: the start's, or else the largest.
    #[display("{}%", sa_theory::sa_core::significant(100.0 * _0, 12))]
    Relative(f64),
}

impl Goal {
    /// The error that surely meets the goal, if the value in question lies in one of these intervals.
    pub fn error(self, values: impl IntoIterator<Item = Interval>) -> f64 {
        match self {
            Self::Absolute(error) => error,
            Self::Relative(share) => {
                let sizes = values.into_iter().map(|value| value.nearest(0.0).abs());
                share * sizes.fold(0.0, f64::max)
            }
        }
    }

    /// The same goal.
    ///
    /// # Errors
    ///
    /// Unless its number is positive.
    pub fn checked(self) -> Result<Self, CoreError> {
        let (Self::Absolute(error) | Self::Relative(error)) = self;
        Requirement::Positive.check("the error ε", error)?;
        Ok(self)
    }
}

impl FromStr for Goal {
    type Err = std::num::ParseFloatError;

    /// Reads `0.05` or `1%`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.trim().strip_suffix('%') {
            Some(percent) => Self::Relative(percent.trim().parse::<f64>()? / 100.0),
            None => Self::Absolute(text.trim().parse()?),
        })
    }
}

/// Whether to give up on the average reward. After this many `draws` a way between the parts of the process
/// would be too rare for the bounds to use, even if it came up.
fn seems_split(declared: &Declaration, proved: &Conclusions, draws: u64) -> bool {
    declared.criterion == Criterion::Average
        && draws as f64 * FADING >= 1.0
        && proved.differing_gains().is_some()
}

/// What share of the samples so far the next round adds, when the error is `ratio` times the goal.
fn growth(ratio: f64, least: f64, most: f64) -> f64 {
    // An error can fall faster than the samples grow, once they begin to pool.
    ((ratio - 1.0) / 3.0).max(least).min(most)
}
