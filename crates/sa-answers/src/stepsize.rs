//! Choosing a stepsize once the problem's constants are known.

use sa_core::{Assumptions, InsteadOfContraction, NoiseAssumption, Stepsize};
use sa_theory::{
    FailureProbability, Guarantee, Planner,
    paper::{Theorem1, Theorem2_5},
};

use crate::{AnswerError, StepsizeRule};

/// How to choose the stepsize. For linear TD(0), the learning rate is the stepsize times
/// [`Units::scale`](crate::Units::scale).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepsizeChoice {
    /// `β/(k + h)^power`, with a default for each part that is left out.
    Polynomial {
        /// The default is `2/(1 − λ)` at power 1, and otherwise 1.
        beta: Option<f64>,
        /// The default makes the first stepsize 1/2, or less where an operator asks for that, as SGD does.
        h: Option<f64>,
        /// The default is 1.
        power: Option<f64>,
    },
    /// The same at every step.
    Constant(f64),
    /// What a theorem or the planner chooses.
    Rule(StepsizeRule),
}

impl Default for StepsizeChoice {
    fn default() -> Self {
        Self::Polynomial {
            beta: None,
            h: None,
            power: None,
        }
    }
}

impl StepsizeChoice {
    /// `β/(k + h)` with the default `β` and `h`, whatever the problem.
    pub(crate) const HARMONIC: Self = Self::Polynomial {
        beta: None,
        h: None,
        power: Some(1.0),
    };

    /// Whether it leaves the planner nothing to choose.
    pub fn is_fixed(self) -> bool {
        self != Self::default() && self != Self::Rule(StepsizeRule::Planned)
    }

    /// The same choice, unless it is the default and `2/(1 − λ)` would not serve.
    fn suited_to(self, assumptions: &Assumptions) -> Self {
        /// With no rate to go by, a power below 1 converges whatever the rate is.
        const ROBUST_POWER: f64 = 0.6;
        match &assumptions.noise.refinements.instead_of_contraction {
            _ if self != Self::default() => self,
            Some(InsteadOfContraction::Nothing { .. }) => Self::Polynomial {
                beta: None,
                h: None,
                power: Some(ROBUST_POWER),
            },
            // Without a sure range, the envelope of a long stretch of large steps overflows.
            Some(InsteadOfContraction::Coupling(_)) => Self::Rule(StepsizeRule::Planned),
            None if assumptions.norm.is_half_span() => Self::Rule(StepsizeRule::Planned),
            None => self,
        }
    }

    /// The stepsize, for a run whose last step is `steps`.
    ///
    /// # Errors
    ///
    /// If a part is out of range, or the rule does not apply to the problem.
    pub fn stepsize(
        self,
        assumptions: &Assumptions,
        delta: FailureProbability,
        steps: u64,
    ) -> Result<Stepsize, AnswerError> {
        Ok(match self.suited_to(assumptions) {
            Self::Polynomial { beta, h, power } => {
                let power = power.unwrap_or(1.0);
                let beta = beta.unwrap_or_else(|| default_beta(assumptions.gap(), power));
                let first = assumptions.noise.refinements.first_stepsize.unwrap_or(0.5);
                let h = h.unwrap_or_else(|| default_h(beta / first, power));
                Stepsize::polynomial(beta, h, power)?
            }
            Self::Constant(size) => Stepsize::constant(size)?,
            Self::Rule(StepsizeRule::Theorem1) => Theorem1::least_stepsize(assumptions)?,
            Self::Rule(StepsizeRule::Theorem2_5) => Theorem2_5::least_stepsize(assumptions, delta)?,
            Self::Rule(StepsizeRule::Planned) => {
                let planner = Planner::new(assumptions, planned_guarantee(assumptions, delta));
                planner.for_budget(steps)?.stepsize
            }
        })
    }
}

/// The default stepsize or, where that is the planner's, the one that is usual for a contraction.
pub(crate) fn usual_stepsize(assumptions: &Assumptions) -> Result<Stepsize, AnswerError> {
    let choice = match StepsizeChoice::default().suited_to(assumptions) {
        StepsizeChoice::Rule(_) => StepsizeChoice::HARMONIC,
        choice => choice,
    };
    choice.stepsize(assumptions, FailureProbability::default(), 1)
}

/// What the planned stepsize is best for: the all-time bound, if the noise has one.
pub(crate) fn planned_guarantee(assumptions: &Assumptions, delta: FailureProbability) -> Guarantee {
    match assumptions.noise.heavy_tail {
        _ if has_light_tails(assumptions) => Guarantee::AllTime(delta),
        Some(tail) if tail.order < 2.0 => Guarantee::Moment(tail.order),
        _ => Guarantee::MeanSquare,
    }
}

/// Whether the noise is such that an all-time envelope can cover it.
pub(crate) fn has_light_tails(assumptions: &Assumptions) -> bool {
    let noise = &assumptions.noise;
    assumptions.sigma(NoiseAssumption::Multiplicative).is_some()
        || noise.sub_gaussian.is_some()
        || noise
            .covariance
            .is_some_and(|covariance| covariance.gaussian)
}

fn default_beta(gap: f64, power: f64) -> f64 {
    if power != 1.0 {
        return 1.0;
    }
    // Twelve digits turn 2/(1 − 0.9) into 20, which the theorems accept.
    let least = 2.0 / gap;
    let tidy = sa_core::significant(least, 12);
    if (tidy / least - 1.0).abs() < 4.0 * f64::EPSILON / gap {
        tidy
    } else {
        least
    }
}

/// The `h` for which the first stepsize is `β/divisor`.
fn default_h(divisor: f64, power: f64) -> f64 {
    if power == 0.0 {
        1.0
    } else {
        // The same on every platform, which `powf` is not.
        libm::pow(divisor, power.recip())
    }
}
