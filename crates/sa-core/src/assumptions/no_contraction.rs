//! What is known of a mean map that is not a contraction. `docs/average.md` has the proofs.

use serde::{Deserialize, Serialize};

use crate::{CoreError, Requirement::*};

/// How a bound's refusal ends, for a run that is offered for its measured error alone.
pub const MEASURED_ONLY: &str = "so this run can only be measured";

/// What stands in place of Assumption 1. The paper's theorems then do not apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InsteadOfContraction {
    /// A contraction, steered by one slow number. The envelopes apply.
    Coupling(Coupling),
    /// Nothing: runs can be measured, but every bound refuses.
    Nothing {
        /// The condition that fails, as words that follow "needs".
        needs: String,
    },
}

/// Two timescales. The iterate is `(y, g)`, in the larger of `‖y‖` and `|g|`, and
///
/// - for each `g`, `y` samples a contraction whose fixed point `y_g` moves no faster than `g` does;
/// - `g` moves by `ratio` times the stepsize times `v(y)`, without noise;
/// - `v` has the Lipschitz constant `sensitivity`, and `v(y_g)` falls with `g` at a slope of at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coupling {
    /// `1 − λ`, for the contraction factor `λ` of `y`.
    pub fast_gap: f64,
    /// `L`, which is at least 1.
    pub sensitivity: f64,
    /// `ρ`: the slow stepsize over the fast one.
    pub ratio: f64,
}

/// How a bound `a` on the error without the averaged noise moves, when `b` bounds that noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relaxation {
    /// Above its level, `a` closes at least this share of the distance, per unit of stepsize.
    pub slowest: f64,
    /// Below its level, it closes at most this share.
    pub fastest: f64,
    /// Its level is this times `b`.
    pub level: f64,
    /// It starts at this times the initial error.
    pub start: f64,
}

impl Coupling {
    /// The coupling with the ratio at which the envelope takes about the fewest steps.
    pub fn balanced(fast_gap: f64, sensitivity: f64) -> Self {
        Self {
            fast_gap,
            sensitivity,
            ratio: fast_gap / (sensitivity * (3.0 + 4.0 * sensitivity)),
        }
    }

    /// The ratio must be below this for the envelope to decay.
    pub fn ratio_limit(&self) -> f64 {
        self.fast_gap / (self.sensitivity * (self.sensitivity + 1.0))
    }

    /// One recursion that covers both timescales. Its slowest rate is positive only below the
    /// [limit](Self::ratio_limit).
    pub fn relaxation(&self) -> Relaxation {
        let Self {
            fast_gap,
            sensitivity,
            ratio,
        } = *self;
        let pull = ratio * sensitivity;
        // The error of `g` is held within `weight` times that of `y`. Any weight between the
        // sensitivity and `heaviest` is sound.
        let heaviest = fast_gap / pull - 1.0;
        let weight = f64::min(4.0 * sensitivity / 3.0, (sensitivity + heaviest) / 2.0);
        let fast_rate = fast_gap - pull * (1.0 + weight);
        let slow_rate = ratio - pull / weight;
        let fast_level = (1.0 - fast_gap + pull) / fast_rate;
        let slow_level = pull / weight / slow_rate;
        Relaxation {
            slowest: fast_rate.min(slow_rate),
            fastest: fast_rate.max(slow_rate),
            level: (1.0 + weight) * fast_level.max(slow_level),
            start: 2.0 * (1.0 + weight),
        }
    }

    pub(crate) fn check(&self) -> Result<(), CoreError> {
        UpToOne.check("the gap of the fast timescale", self.fast_gap)?;
        UpToOne.check("one over the sensitivity", self.sensitivity.recip())?;
        let share = self.ratio / self.ratio_limit();
        Probability.check(
            "the ratio of the stepsizes, as a share of its limit,",
            share,
        )?;
        Positive.check("the rate of the slow timescale", self.relaxation().slowest)?;
        Ok(())
    }
}
