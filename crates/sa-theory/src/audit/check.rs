//! A claim that has been tested, and its verdict.

use sa_core::Real;
use serde::{Deserialize, Serialize};

/// The most probability with which a whole validation fails although every claim is true.
pub const RUN_FALSE_ALARM: f64 = 1e-6;

/// The false-alarm rate of one check, which leaves room for a thousand of them in a run.
pub const CHECK_FALSE_ALARM: f64 = RUN_FALSE_ALARM / 1000.0;

/// The outcome of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "kebab-case")]
#[display(rename_all = "lowercase")]
pub enum Verdict {
    /// The claim held.
    Pass,
    /// The claim is refuted: its confidence interval lies beyond the bound.
    #[display("FAIL")]
    Fail,
    /// The bound says nothing within the run. That is neither a pass nor a failure.
    Vacuous,
    /// The run could not tell: the estimate is beyond the bound but its interval is not, or there
    /// were too few samples for the check to fail.
    Inconclusive,
}

/// What a test found of a claim. The default is that the claim held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    /// The whole confidence interval is beyond the bound.
    pub refuted: bool,
    /// The estimate is beyond the bound.
    pub beyond: bool,
    /// The bound says nothing.
    pub vacuous: bool,
}

impl Evidence {
    /// The verdict. A refutation outranks all else: even a vacuous bound must hold.
    pub fn verdict(self) -> Verdict {
        if self.refuted {
            Verdict::Fail
        } else if self.beyond {
            Verdict::Inconclusive
        } else if self.vacuous {
            Verdict::Vacuous
        } else {
            Verdict::Pass
        }
    }
}

impl Verdict {
    /// The verdict on a claim that either held or did not.
    pub fn of(held: bool) -> Self {
        if held { Self::Pass } else { Self::Fail }
    }
}

/// One claim, tested on one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// What is claimed.
    pub claim: String,
    /// Where it was tested.
    pub problem: String,
    /// What the claim allows.
    pub bound: Real,
    /// What was seen.
    pub measured: Real,
    /// The outcome.
    pub verdict: Verdict,
    /// What the two numbers are, and anything else that the verdict rests on.
    pub detail: String,
    /// The most probability with which a true claim could have failed this check.
    pub false_alarm: f64,
}

impl Check {
    /// The bound divided by what was measured.
    pub fn slack(&self) -> f64 {
        if self.bound == self.measured {
            1.0
        } else {
            self.bound.0 / self.measured.0
        }
    }
}

/// The largest simulated error that is consistent with a bound for exact arithmetic.
pub fn with_rounding(bound: f64, rounding: f64) -> f64 {
    bound * (1.0 + 1e-9) + rounding
}
