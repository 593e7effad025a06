//! Facts beyond a contraction factor and a size of noise. The manual's page on the envelopes says how each
//! is used.

use serde::{Deserialize, Serialize};

use crate::{Assumptions, CoreError, Growth, InsteadOfContraction, Noise, Profile, Requirement::*};

/// Further facts about an iteration. Each gives an envelope a sharper way to go, and none is needed.
///
/// The built-in operators fill these in. If you change their other assumptions, reset these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refinements {
    /// Each coordinate moves only at a share of the steps.
    pub asynchrony: Option<Asynchrony>,
    /// No coordinate waits long for its turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<Turns>,
    /// Strong monotonicity: the mean step points towards `x*`.
    pub pull: Option<StrongMonotonicity>,
    /// The same run contracts in a second norm.
    pub other_norm: Option<Box<OtherNorm>>,
    /// `f` is not a contraction, and this holds instead. `1 − λ` is then only the rate at which the
    /// start is forgotten. Unlike the others, this must not be reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instead_of_contraction: Option<InsteadOfContraction>,
    /// Where the default stepsize starts, if at the usual 1/2 the noise would feed on the error. No bound rests
    /// on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_stepsize: Option<f64>,
}

/// `f(x) = x + diag(μ)(Tx − x)` for a contraction `T`, in a max norm that may have weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asynchrony {
    /// The least `μ_q`.
    pub least_rate: f64,
    /// The greatest `μ_q`.
    pub greatest_rate: f64,
    /// The contraction factor of `T`: the largest `λ_q`, where `|Tx − Ty|_q ≤ λ_q‖x − y‖`.
    pub contraction_factor: f64,
    /// The least `μ_q(1 − λ_q)`. The least rate times `1 − contraction_factor` will do.
    pub least_gap: f64,
    /// Coordinate `q` of the noise has a conditional deviation of at most `√μ_q` times this.
    pub deviation: Growth,
}

/// A coordinate `q` stands still but at its turns, when it moves towards an unbiased sample of `(Tx)_q`. `T` is a
/// contraction in a max norm that may have weights, with `|Tx − Ty|_q ≤ λ_q‖x − y‖`.
///
/// Each coordinate has a rate `ν_q`. Given the past, the expected steps to its next turn, with that turn, are at most
/// `(1 + delay)/ν_q`. Given that this step is its turn, those from the next step have a mean of at most `1/ν_q`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turns {
    /// The largest `λ_q`.
    pub contraction_factor: f64,
    /// The least `ν_q`.
    pub least_rate: f64,
    /// The least `ν_q(1 − λ_q)`.
    pub least_gap: f64,
    /// At least 0. Independent draws have none.
    pub delay: f64,
    /// Of a sample less `(Tx)_q`, given whose turn it is.
    pub noise: Profile,
}

impl Turns {
    fn check(self) -> Result<(), CoreError> {
        BelowOne.check("the contraction factor of T", self.contraction_factor)?;
        UpToOne.check("the least rate", self.least_rate)?;
        UpToOne.check("the least gap", self.least_gap)?;
        NonNegative.check("the delay of a turn", self.delay)?;
        self.noise.deviation.check()?;
        self.noise.size.check()
    }
}

/// `⟨x − x*, f(x) − x⟩ ≤ −c‖x − x*‖²`, in the inner product of a Euclidean or quadratic norm.
///
/// SGD on a strongly convex loss has it, and so does linear TD(0). It gives the sharpest envelope in mean square.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StrongMonotonicity {
    /// `c`, above 0 and at most 1.
    pub strength: f64,
    /// A bound on `√(E‖sample − x‖²)`: the whole step, not only its noise.
    pub step: Growth,
}

/// Another name for [`StrongMonotonicity`].
pub type Pull = StrongMonotonicity;

impl Noise {
    /// The same noise, of an iteration with this [`StrongMonotonicity`].
    #[must_use]
    pub fn strongly_monotone(mut self, strength: f64, step: Growth) -> Self {
        self.refinements.pull = Some(StrongMonotonicity { strength, step });
        self
    }
}

/// The assumptions of the same run in a second norm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherNorm {
    /// They may leave out coordinates that stay at their fixed values.
    pub assumptions: Assumptions,
    /// The first norm is at most this times the second, for every vector that is zero in those coordinates.
    pub factor: f64,
    /// The initial error, in the first norm, of the start that they are for. They are not used with any
    /// other.
    pub for_initial_error: f64,
}

impl Refinements {
    pub(crate) fn check(&self, of: &Assumptions) -> Result<(), CoreError> {
        let needs_norm = |exponent, fact, needed| {
            if of.norm.exponent() == Some(exponent) {
                Ok(())
            } else {
                Err(CoreError::WrongNorm { fact, needed })
            }
        };
        if let Some(asynchrony) = self.asynchrony {
            needs_norm(f64::INFINITY, "asynchrony", "a max norm")?;
            let greatest = UpToOne.check("the greatest rate", asynchrony.greatest_rate)?;
            UpToOne.check(
                "the least rate, as a share of the greatest,",
                asynchrony.least_rate / greatest,
            )?;
            BelowOne.check("the contraction factor of T", asynchrony.contraction_factor)?;
            UpToOne.check("the least gap", asynchrony.least_gap)?;
            asynchrony.deviation.check()?;
        }
        if let Some(turns) = self.turns {
            needs_norm(f64::INFINITY, "taking turns", "a max norm")?;
            turns.check()?;
        }
        if let Some(monotone) = self.pull {
            needs_norm(2.0, "strong monotonicity", "a Euclidean or quadratic norm")?;
            UpToOne.check("the strong monotonicity c", monotone.strength)?;
            monotone.step.check()?;
        }
        if let Some(InsteadOfContraction::Coupling(coupling)) = &self.instead_of_contraction {
            coupling.check()?;
        }
        if let Some(first) = self.first_stepsize {
            UpToOne.check("the first stepsize", first)?;
        }
        if let Some(other) = &self.other_norm {
            Positive.check("the factor between the norms", other.factor)?;
            other.assumptions.check()?;
        }
        Ok(())
    }
}
