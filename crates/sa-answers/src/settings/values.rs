//! The values of settings, as files and the command line spell them.

use clap::ValueEnum;
use sa_certify::options::finite;
use serde::{Deserialize, Serialize};

/// The noise of a problem that is given by its constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum NoiseKind {
    /// `‖M‖ ≤ σ` surely.
    Additive,
    /// `‖M‖² ≤ σ²(1 + ‖x‖²)` surely.
    Multiplicative,
    /// `E‖M‖² ≤ σ²`. It is simulated as Gaussian.
    AdditiveInMean,
    /// `E‖M‖² ≤ σ²(1 + ‖x‖²)`. It is simulated as Gaussian.
    MultiplicativeInMean,
    /// Each coordinate is sub-Gaussian, with the variance proxy `σ²`. It is simulated as Gaussian.
    SubGaussian,
    /// `E‖M‖ᵖ ≤ σᵖ`, for the setting `order`. It is simulated as Pareto.
    HeavyTailed,
    /// Each coordinate is fractional Gaussian noise, with the deviation `σ` and the setting `hurst`.
    LongRange,
}

/// A way to choose `β` and `h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum StepsizeRule {
    /// The least that Theorem 1 allows.
    #[serde(rename = "theorem-1")]
    #[value(name = "theorem-1")]
    Theorem1,
    /// The least that Theorem 2.5 allows.
    #[serde(rename = "theorem-2.5")]
    #[value(name = "theorem-2.5")]
    Theorem2_5,
    /// The planner's best for the last step.
    #[serde(rename = "planned")]
    Planned,
}

/// Which of several best actions a greedy step takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Ties {
    /// The first in the model's order, as `argmax` does.
    First,
    /// Any of them, evenly.
    #[default]
    Random,
}

/// Where a run starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, a list of numbers or \"fixed-point\""
)]
pub enum Start {
    /// The same number in every coordinate.
    Level(f64),
    /// A number for each coordinate.
    Point(Vec<f64>),
    /// `"fixed-point"`.
    Named(String),
}

pub(super) fn start(text: &str) -> Result<Start, &'static str> {
    match text.split(',').map(finite).collect::<Result<Vec<_>, _>>() {
        Ok(point) if point.len() == 1 => Ok(Start::Level(point[0])),
        Ok(point) => Ok(Start::Point(point)),
        Err(_) if text == "fixed-point" => Ok(Start::Named(text.into())),
        Err(_) => Err("expected a number, numbers with commas between them, or fixed-point"),
    }
}
