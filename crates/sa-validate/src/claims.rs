//! What the theory claims of an experiment, as plain data that can be judged later or elsewhere.

use sa_answers::BoundCurve;
use sa_theory::{Bound, TheoryError};
use serde::{Deserialize, Serialize};

use crate::BoundResult;
pub(crate) use sa_answers::facts;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claims {
    pub name: String,
    pub command: Option<String>,
    pub facts: Vec<(String, String)>,
    /// The all-time ones that apply are the engine's limits, in this order.
    pub bounds: Vec<BoundResult>,
    /// The name and the order of each bound on a moment other than the mean square.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<(String, f64)>,
    /// By checkpoint: what the simulation's own rounding can add to an error.
    pub rounding: Vec<f64>,
    /// The distance from the start to `x*`, if it is the error that is measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_error: Option<f64>,
    /// The check that the declared fixed point failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub false_fixed_point: Option<crate::Check>,
}

impl BoundResult {
    pub(crate) fn new(
        name: String,
        from_paper: bool,
        bound: Result<&dyn Bound, &TheoryError>,
        at: &[u64],
    ) -> Self {
        let curve = BoundCurve::new(name, from_paper, bound, at);
        Self {
            name: curve.name,
            from_paper,
            applies: curve.applies,
            error: curve.error,
            reason: curve.reason,
            delta: curve.delta,
            vacuous: None,
            coverage: None,
        }
    }

    /// The bound alone, without what testing it found.
    pub fn curve(&self) -> BoundCurve {
        BoundCurve {
            name: self.name.clone(),
            from_paper: self.from_paper,
            applies: self.applies,
            error: self.error.clone(),
            plain_error: Vec::new(),
            reason: self.reason.clone(),
            hint: None,
            split: None,
            delta: self.delta,
        }
    }
}
