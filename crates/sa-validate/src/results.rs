//! What a validation finds.

use serde::{Deserialize, Serialize};

use crate::{Check, Real, Verdict};

/// How many checks had each verdict. It displays as one line.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, derive_more::Display,
)]
#[display(
    "{passed} passed, {failed} failed, {vacuous} vacuous, {inconclusive} inconclusive{}",
    if passed + failed == 0 { ": nothing was shown to hold" } else { "" }
)]
pub struct VerdictCounts {
    /// The checks that could have failed, and did not.
    pub passed: usize,
    /// Those that failed.
    pub failed: usize,
    /// Those whose bound said nothing.
    pub vacuous: usize,
    /// Those that the run could not decide.
    pub inconclusive: usize,
}

impl VerdictCounts {
    /// Counts the verdicts of some checks.
    pub fn of<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Self {
        let mut counts = Self::default();
        for check in checks {
            match check.verdict {
                Verdict::Pass => counts.passed += 1,
                Verdict::Fail => counts.failed += 1,
                Verdict::Vacuous => counts.vacuous += 1,
                Verdict::Inconclusive => counts.inconclusive += 1,
            }
        }
        counts
    }
}

/// How many runs stayed within an all-time bound at every step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// The runs.
    pub runs: u64,
    /// Those that crossed the bound at some step.
    pub crossed: u64,
    /// The share that is promised never to cross: `1 − δ`.
    pub promised: f64,
    /// A confidence interval for the share that never crosses, each end at the check's false-alarm rate.
    pub interval: [f64; 2],
}

/// One bound at a case's checkpoints, or the reason that it does not apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundResult {
    /// Its name, such as `theorem-2.5`.
    pub name: String,
    /// Whether it is the paper's, rather than an envelope.
    pub from_paper: bool,
    /// Whether it applies. If so there is an `error`, and if not a `reason`.
    pub applies: bool,
    /// The bound at each checkpoint, not squared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error: Vec<Real>,
    /// Why it does not apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The failure probability of an all-time bound. A mean-square bound has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delta: Option<f64>,
    /// Why it says nothing within the run, if so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vacuous: Option<String>,
    /// For an all-time bound, once it has been tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

/// The spread of the error over the replicates, at each checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantiles {
    /// The 5% quantile.
    pub q05: Vec<Real>,
    /// The 25% quantile.
    pub q25: Vec<Real>,
    /// The median.
    pub q50: Vec<Real>,
    /// The 75% quantile.
    pub q75: Vec<Real>,
    /// The 95% quantile.
    pub q95: Vec<Real>,
    /// The largest error.
    pub max: Vec<Real>,
}

/// One experiment, judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The problem, and what sets this case apart from the others of its study.
    pub name: String,
    /// The command that reproduces it, if it can be run from the command line.
    pub command: Option<String>,
    /// The assumptions and constants used, as labelled text.
    pub facts: Vec<(String, String)>,
    /// The replicates.
    pub replicates: u64,
    /// The checkpoints. The last step is among them.
    pub at: Vec<u64>,
    /// The root-mean-square error at each.
    pub rms_error: Vec<Real>,
    /// The spread of the error at each.
    pub quantiles: Quantiles,
    /// Every bound, whether or not it applies.
    pub bounds: Vec<BoundResult>,
    /// The replicates that diverged, if any did.
    pub divergence: Option<sa_core::Divergence>,
    /// One for each bound that applies, and a last that fails if the declared fixed point is false.
    pub checks: Vec<Check>,
}

impl Case {
    /// Whether no check failed.
    pub fn passed(&self) -> bool {
        self.checks
            .iter()
            .all(|check| check.verdict != Verdict::Fail)
    }
}
