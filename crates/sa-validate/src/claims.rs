//! What the theory claims of an experiment, as plain data that can be judged later or elsewhere.

use sa_core::{Assumptions, Growth, Stepsize};
use sa_theory::{Bound, BoundName, FailureProbability, Guarantee, TheoryError};
use serde::{Deserialize, Serialize};

use crate::{BoundResult, Real, short, short_up};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claims {
    pub name: String,
    pub command: Option<String>,
    pub facts: Vec<(String, String)>,
    /// The all-time ones that apply are the engine's limits, in this order.
    pub bounds: Vec<BoundResult>,
    /// By checkpoint: what the simulation's own rounding can add to an error.
    pub rounding: Vec<f64>,
}

impl BoundResult {
    pub(crate) fn new(
        name: String,
        from_paper: bool,
        bound: Result<&dyn Bound, &TheoryError>,
        at: &[u64],
    ) -> Self {
        let delta = bound.ok().and_then(|bound| match bound.guarantee() {
            Guarantee::AllTime(delta) => Some(delta.get()),
            Guarantee::MeanSquare => None,
        });
        Self {
            name,
            from_paper,
            applies: bound.is_ok(),
            error: bound
                .iter()
                .flat_map(|bound| at.iter().map(|&step| Real(bound.error(step))))
                .collect(),
            reason: bound.err().map(ToString::to_string),
            delta,
            vacuous: None,
            coverage: None,
        }
    }
}

/// Every bound at the steps `at`, or the reason that it does not apply.
pub fn bounds_at(
    assumptions: &Assumptions,
    stepsize: &Stepsize,
    delta: FailureProbability,
    restarts: bool,
    at: &[u64],
) -> Vec<BoundResult> {
    let last = at.iter().copied().max().unwrap_or(0);
    let result = |name: BoundName| {
        let bound = name.build(assumptions, stepsize, delta, last);
        BoundResult::new(name.to_string(), name.is_from_paper(), bound.as_deref(), at)
    };
    BoundName::all(restarts).map(result).collect()
}

/// The assumptions and the constants of a problem, as labelled text.
pub fn facts(assumptions: &Assumptions) -> Vec<(String, String)> {
    let Assumptions { norm, noise, .. } = assumptions;
    let growth = |g: Growth| {
        let cap = if g.cap.is_finite() {
            format!(", at most {}", short_up(g.cap))
        } else {
            String::new()
        };
        format!("{} + {}·error{cap}", short_up(g.at_zero), short_up(g.slope))
    };
    let sigma = |additive| {
        let (sure, mean) = (noise.sigma(additive, true), noise.sigma(additive, false));
        let mean = mean
            .filter(|_| mean != sure)
            .map(|sigma| format!("{} in mean square", short_up(sigma)));
        [
            sure.map(|sigma| format!("{} surely", short_up(sigma))),
            mean,
        ]
        .into_iter()
        .flatten()
        .reduce(|a, b| format!("{a}, {b}"))
    };
    let scale = norm.weights().map_or_else(String::new, |weights| {
        format!(
            ": an entry can be off by its weight, at most {}, times the error",
            short_up(sa_core::norms::largest(weights.iter().copied()))
        )
    });
    let facts = [
        ("dimension d", Some(norm.dim().to_string())),
        ("norm of errors", Some(format!("{norm}{scale}"))),
        (
            "contraction factor λ",
            Some(format!(
                "{} (1 − λ = {})",
                (assumptions.contraction_factor * 1e12).round() / 1e12,
                short(assumptions.gap())
            )),
        ),
        (
            "ζ₁, ζ₂",
            Some(format!(
                "{}, {}",
                short(norm.martingale_constant()),
                short(norm.concentration_constant())
            )),
        ),
        ("initial error", Some(short_up(assumptions.initial_error))),
        (
            "norm of the fixed point",
            Some(short_up(assumptions.fixed_point_norm)),
        ),
        ("sure range", assumptions.sure_range.map(short_up)),
        ("additive σ", sigma(true)),
        ("multiplicative σ", sigma(false)),
        (
            "deviation of a coordinate's noise",
            noise.profile.map(|profile| growth(profile.deviation)),
        ),
        (
            "size of a coordinate's noise",
            noise.profile.map(|profile| growth(profile.size)),
        ),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label.to_owned(), value?)))
        .collect()
}
