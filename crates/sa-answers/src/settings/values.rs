//! The values of settings, as files and the command line spell them.

use serde::{Deserialize, Serialize};

/// The learning algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    /// Every pair at each step.
    QLearning,
    /// One pair at each step.
    AsyncQLearning,
    /// Policy evaluation, tabular or with features.
    Td0,
    /// For the average reward: every pair at each step, less the value of one state.
    RviQLearning,
    /// For the average reward: every pair at each step, less a gain that is learnt more slowly.
    SspQLearning,
}

impl Algorithm {
    /// Whether choosing it implies the average reward.
    pub fn is_for_average(self) -> bool {
        matches!(self, Self::RviQLearning | Self::SspQLearning)
    }
}

/// The noise of a problem that is given by its constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepsizeRule {
    /// The least that Theorem 1 allows.
    #[serde(rename = "theorem-1")]
    Theorem1,
    /// The least that Theorem 2.5 allows.
    #[serde(rename = "theorem-2.5")]
    Theorem2_5,
    /// The planner's best for the last step.
    #[serde(rename = "planned")]
    Planned,
}

/// Which of several best actions a greedy step takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
