//! What turns the theory's stepsizes and errors into the numbers that a user types and reads.

use sa_core::{Assumptions, InsteadOfContraction, Norm, Operator, Stepsize, norms::largest};
use sa_operators::Exploration;
use sa_theory::audit::AuditSummary;
use serde::{Deserialize, Serialize};

use crate::{Run, Stall, short, short_up};

/// What one step of an operator is, in the algorithm that a user would write.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Update {
    /// Every coordinate moves by the stepsize, as in synchronous Q-learning.
    Whole,
    /// Tabular TD(0) in which every state moves by the stepsize.
    EveryState,
    /// One pair or state is drawn, and moves by the stepsize of that step.
    OneEntry,
    /// One pair moves, by the stepsize over a power of its count of visits.
    ByVisits {
        /// That power.
        power: f64,
    },
    /// RVI Q-learning: every pair moves, and the first state's value is taken from each target.
    Relative,
    /// SSP Q-learning: every pair moves, and so does the gain.
    TwoTimescales {
        /// The gain's stepsize over that of the Q-values.
        gain_ratio: f64,
    },
    /// TD(0) with linear features.
    Linear {
        /// The learning rate for a stepsize of 1.
        scale: f64,
        /// The most that a state's value can be off, per unit of error.
        value_factor: f64,
    },
    /// Tabular TD(λ): every state moves, by the stepsize times its trace.
    Traces,
    /// TD(λ) with linear features.
    LinearTraces {
        /// The learning rate for a stepsize of 1.
        scale: f64,
        /// The most that a state's value can be off, per unit of error.
        value_factor: f64,
    },
    /// SGD, whose errors are those of its weights, in the norm.
    Gradient {
        /// The learning rate for a stepsize of 1.
        scale: f64,
    },
}

/// The factors between the theory's units and the user's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Units {
    /// The learning rate is the stepsize times this. It is 1 but for TD with features, and SGD.
    pub scale: f64,
    /// In a weighted or quadratic norm, the most that an entry can be off, per unit of error.
    pub entry_factor: Option<f64>,
    /// With features, the most that a state's value can be off, per unit of error.
    pub value_factor: Option<f64>,
    /// What a step is.
    pub update: Update,
}

/// The most that an entry of `x` can be when `‖x‖ = 1`, unless the norm is a plain one.
pub(crate) fn entry_factor(norm: &Norm) -> Option<f64> {
    let is_plain =
        norm.weights().is_none() && !matches!(&*norm.to_string(), "quadratic" | "custom");
    (!is_plain).then(|| norm.entry_factor())
}

impl Update {
    /// A step along a trajectory that moves one entry.
    pub(crate) fn along(exploration: &Exploration) -> Self {
        (exploration.visit_power).map_or(Self::OneEntry, |power| Self::ByVisits { power })
    }

    /// As much as an operator itself tells: whether its learning rate is a multiple of its stepsize.
    pub fn of(operator: &dyn Operator) -> Self {
        let scale = operator.learning_rate_scale();
        if operator.descends_a_gradient() {
            return Self::Gradient { scale };
        }
        if scale == 1.0 {
            return Self::Whole;
        }
        let value_factor = operator.plain_error_factor();
        Self::Linear {
            scale,
            value_factor,
        }
    }
}

impl Units {
    /// The units of an algorithm whose errors are measured in `norm`.
    pub fn new(update: Update, norm: &Norm) -> Self {
        let (scale, value_factor) = match update {
            Update::Linear {
                scale,
                value_factor,
            }
            | Update::LinearTraces {
                scale,
                value_factor,
            } => (scale, Some(value_factor)),
            Update::Gradient { scale } => (scale, None),
            _ => (1.0, None),
        };
        Self {
            scale,
            entry_factor: entry_factor(norm),
            value_factor,
            update,
        }
    }

    /// What an error is multiplied by to bound that of every value and Q-value, if it is in a
    /// weighted or quadratic norm, or is that of the weights of features.
    pub fn plain_factor(&self) -> Option<f64> {
        self.value_factor.or(self.entry_factor)
    }

    /// What an error is multiplied by to bound that of every value and Q-value. There is no such
    /// factor for RVI Q-learning, whose errors leave a constant open, nor for SGD, which has no values.
    pub fn to_plain_values(&self) -> Option<f64> {
        let has_values = !matches!(self.update, Update::Relative | Update::Gradient { .. });
        has_values.then(|| self.plain_factor().unwrap_or(1.0))
    }

    /// The learning rate at a stepsize, as a formula.
    fn rate(&self, stepsize: &Stepsize) -> String {
        let scaled = stepsize.family().and_then(|family| {
            let beta = sa_core::significant(self.scale * family.beta, 9);
            Stepsize::polynomial(beta, family.h, family.power).ok()
        });
        match scaled {
            Some(rate) => rate.to_string(),
            None => format!("{} times the stepsize", self.scale),
        }
    }

    /// A stepsize, with its learning rate where that differs.
    pub fn describe(&self, stepsize: &Stepsize) -> String {
        match self.update {
            Update::Linear { .. } | Update::LinearTraces { .. } | Update::Gradient { .. } => {
                format!("{stepsize} (a learning rate of {})", self.rate(stepsize))
            }
            _ => stepsize.to_string(),
        }
    }

    /// What a user must know to run a stepsize, as a label and its text.
    pub fn learning_rate(&self, stepsize: &Stepsize) -> Option<(String, String)> {
        let scaled = |rule: &str| {
            let (rate, scale) = (self.rate(stepsize), short(self.scale));
            format!("{rate} in {rule}: the stepsize times the scale α = {scale}")
        };
        let text = match self.update {
            Update::Whole => return None,
            Update::EveryState => format!("{stepsize}, for every state at each step"),
            Update::OneEntry => format!(
                "{stepsize}, for the one entry drawn; k counts all steps, not that entry's visits"
            ),
            Update::ByVisits { power } => {
                format!("1/n^{power} times the stepsize, at the n-th visit to an entry")
            }
            Update::Relative => {
                format!("{stepsize}, for every pair, towards r + V(s') − V(first state)")
            }
            Update::TwoTimescales { gain_ratio } => format!(
                "{stepsize}, for every pair, towards r − g + V(s') with V(reference) read as 0; \
                 g += {gain_ratio:e}·rate·V(reference)"
            ),
            Update::Traces => {
                format!(
                    "{stepsize} in V += rate·(TD error)·e, with accumulating traces e; k counts all steps"
                )
            }
            Update::LinearTraces { .. } => {
                scaled("θ += rate·(TD error)·e, with accumulating traces e")
            }
            Update::Linear { .. } => scaled("θ += rate·(TD error)·φ(s)"),
            Update::Gradient { .. } => scaled("w −= rate·(one row's gradient)"),
        };
        Some(("learning rate".into(), text))
    }

    /// Adds the learning rate after the stepsize among `facts`, and what an error means for values.
    pub fn explain(&self, stepsize: &Stepsize, facts: &mut Vec<(String, String)>) {
        let values = self.value_factor.map(|factor| {
            let text = format!(
                "each is off by at most {} times the error",
                short_up(factor)
            );
            ("values of the states".into(), text)
        });
        let added: Vec<_> = self
            .learning_rate(stepsize)
            .into_iter()
            .chain(values)
            .collect();
        facts.retain(|fact| !added.contains(fact));
        let place = facts.iter().position(|(label, _)| label == "stepsize");
        let place = place.map_or(facts.len(), |place| place + 1);
        facts.splice(place..place, added);
    }
}

/// The stepsize `beta/(k + h)^power` of a run, and the norm that its errors are in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// `β`.
    pub beta: Option<f64>,
    /// `h`.
    pub h: Option<f64>,
    /// The power.
    pub power: Option<f64>,
    /// The contraction factor, unless the operator states none.
    pub lambda: Option<f64>,
    /// The norm's name.
    pub norm: String,
    /// The largest weight of a weighted norm.
    pub largest_weight: Option<f64>,
    /// The factors to the learning rate and to plain errors.
    #[serde(flatten)]
    pub units: Units,
    /// How the samples are drawn. Results that were saved without it have none.
    #[serde(default)]
    pub run: Option<Run>,
    /// Whether the stepsize is too small to learn by the last step.
    #[serde(default)]
    pub stall: Option<Stall>,
    /// For an operator whose constants its user has stated: what the audit found, or that it was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit: Option<AuditSummary>,
}

impl Setup {
    /// Describes a stepsize on a problem.
    pub fn new(assumptions: &Assumptions, units: Units, stepsize: &Stepsize) -> Self {
        let family = stepsize.family();
        let weights = assumptions.norm.weights();
        // Where only the noise rules out every bound, the mean map still has a factor.
        let instead = &assumptions.noise.refinements.instead_of_contraction;
        let states_none = assumptions.contraction_factor == 0.0
            && matches!(instead, Some(InsteadOfContraction::Nothing { .. }));
        Self {
            beta: family.map(|family| family.beta),
            h: family.map(|family| family.h),
            power: family.map(|family| family.power),
            lambda: (!states_none).then_some(assumptions.contraction_factor),
            norm: assumptions.norm.to_string(),
            largest_weight: weights.map(|weights| largest(weights.iter().copied())),
            units,
            run: None,
            stall: None,
            audit: None,
        }
    }

    /// The same, with the run that it is for and what the stepsize does to that.
    #[must_use]
    pub fn of_run(self, run: Run, stall: Option<Stall>) -> Self {
        Self {
            run: Some(run),
            stall,
            ..self
        }
    }

    /// The run, any audit and any stall, as labelled text.
    pub fn run_facts(&self) -> impl Iterator<Item = (String, String)> {
        let run = (self.run.as_ref()).map(|run| ("run".into(), run.to_string()));
        let stall = self
            .stall
            .map(|stall| ("warning".into(), stall.to_string()));
        let audit = (self.audit.as_ref()).map(|audit| ("audit".into(), audit.to_string()));
        run.into_iter().chain(audit).chain(stall)
    }
}
