//! One bound at some steps.

use sa_core::{Assumptions, Stepsize};
use sa_theory::{Bound, BoundName, FailureProbability, Guarantee, Split};
use serde::{Serialize, Serializer};

use crate::{AnswerError, BestFrom, Real};

/// One bound at some steps, or the reason that it does not apply.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BoundCurve {
    /// Its name, such as `theorem-2.5`.
    pub name: String,
    /// Whether it is the paper's, rather than an envelope.
    pub from_paper: bool,
    /// Whether it applies. If so there is an `error`, and if not a `reason`.
    pub applies: bool,
    /// The bound at each step, in the problem's norm, not squared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub error: Vec<Real>,
    /// The same as a bound on every value and Q-value, where `error` is not one already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plain_error: Vec<Real>,
    /// Why it does not apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What to change, if it has blown up at one of the steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The failure probability of an all-time bound. A mean-square bound has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta: Option<f64>,
    /// For an envelope that [has them](Bound::split) at every step: its bounds on the two parts of `x = z + ξ`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitCurve>,
}

/// An envelope's [`Split`] at each step, in the problem's norm.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SplitCurve {
    /// The bound on `‖ξ‖`.
    pub averaged_noise: Vec<Real>,
    /// The bound on `‖z − x*‖`.
    pub auxiliary: Vec<Real>,
    /// Whether each coordinate of `ξ` forgets at the rate at which it is drawn.
    pub by_coordinate: Vec<bool>,
}

impl SplitCurve {
    fn of(bound: &dyn Bound, at: &[u64]) -> Option<Self> {
        let splits: Vec<Split> = at
            .iter()
            .map(|&step| bound.split(step))
            .collect::<Option<_>>()?;
        (!splits.is_empty()).then(|| Self {
            averaged_noise: splits.iter().map(|it| Real(it.averaged_noise)).collect(),
            auxiliary: splits.iter().map(|it| Real(it.auxiliary)).collect(),
            by_coordinate: splits.iter().map(|it| it.by_coordinate).collect(),
        })
    }
}

pub(super) fn by_name<S: Serializer>(
    bounds: &[BoundCurve],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(bounds.iter().map(|bound| (&bound.name, bound)))
}

impl BoundCurve {
    /// A bound at the steps `at`, or the reason that there is none.
    pub fn new(
        name: String,
        from_paper: bool,
        bound: Result<&dyn Bound, impl ToString>,
        at: &[u64],
    ) -> Self {
        let (reason, bound) = (bound.as_ref().err().map(ToString::to_string), bound.ok());
        let delta = match bound.map(|bound| bound.guarantee()) {
            Some(Guarantee::AllTime(delta)) => Some(delta.get()),
            _ => None,
        };
        let error = match bound {
            Some(bound) => at.iter().map(|&step| Real(bound.error(step))).collect(),
            None => Vec::new(),
        };
        Self {
            name,
            from_paper,
            applies: bound.is_some(),
            error,
            plain_error: Vec::new(),
            reason,
            hint: bound
                .and_then(|bound| at.iter().find_map(|&step| bound.hint(step).map(Into::into))),
            delta,
            split: bound.and_then(|bound| SplitCurve::of(bound, at)),
        }
    }

    /// Whether it rests on simulated runs alone.
    pub fn is_measured(&self) -> bool {
        self.name == BestFrom::MeasuredBand.to_string()
    }

    /// Whether it bounds a moment of the noise's own order, and not the mean square.
    pub fn is_of_a_moment(&self) -> bool {
        self.name == BoundName::MomentEnvelope.to_string()
    }

    /// Sets [`plain_error`](Self::plain_error) from [`Units::plain_factor`](crate::Units::plain_factor).
    pub fn add_plain_error(&mut self, factor: f64) {
        self.plain_error = self.error.iter().map(|x| Real(x.0 * factor)).collect();
    }
}

/// Every bound at the steps `at`, or the reason that it does not apply.
pub fn bounds_at(
    assumptions: &Assumptions,
    stepsize: &Stepsize,
    delta: FailureProbability,
    restarts: bool,
    at: &[u64],
) -> Vec<BoundCurve> {
    averaged_bounds_at(assumptions, (stepsize, None), delta, restarts, at)
}

pub(super) fn averaged_bounds_at(
    assumptions: &Assumptions,
    (stepsize, polyak): (&Stepsize, Option<u64>),
    delta: FailureProbability,
    restarts: bool,
    at: &[u64],
) -> Vec<BoundCurve> {
    let last = at.iter().copied().max().unwrap_or(0);
    let curve = |name: BoundName| {
        let bound = name.build_averaged(assumptions, stepsize, delta, last, polyak);
        BoundCurve::new(name.to_string(), name.is_from_paper(), bound.as_deref(), at)
    };
    BoundName::for_problem(assumptions, restarts)
        .map(curve)
        .collect()
}

/// Checks that some bound applies.
///
/// # Errors
///
/// If none does, with the reason of the most general one.
pub fn require_a_bound(bounds: &[BoundCurve]) -> Result<(), AnswerError> {
    if bounds.iter().any(|bound| bound.applies) {
        return Ok(());
    }
    match bounds.iter().find(|bound| !bound.from_paper) {
        Some(BoundCurve {
            name,
            reason: Some(reason),
            ..
        }) => Err(AnswerError::NoBound {
            reason: format!("{name} {reason}"),
        }),
        _ => Ok(()),
    }
}
