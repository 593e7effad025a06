//! Whether the declared fixed point is one.
//!
//! An operator may turn any residual into a large `fixed_point_error`, which would then excuse any
//! measured error. So the residual itself is held to a limit.

use sa_core::{Assumptions, Operator, ndarray::Array1};

use super::{Finding, Reading, apply, with_rounding};

/// The residual allowed for a computed fixed point, as a share of the problem's size.
const COMPUTED: f64 = 1e-9;

/// The residual allowed for a fixed point typed with six decimals, or six digits if it is below 1.
const TYPED: f64 = 1e-6;

/// An experiment tolerates a rough fixed point whose error is within these shares of the
/// problem's size and of the least bound.
const ROUGH_OF_SIZE: f64 = 1e-3;
const ROUGH_OF_BOUND: f64 = 0.1;

/// The residual `‖f(x*) − x*‖`, and what it may be.
#[derive(Clone, Debug)]
pub struct FixedPointTest {
    point: Array1<f64>,
    residual: f64,
    /// The larger of `‖x*‖` and the distance from the start.
    size: f64,
    allowed: f64,
    declared_error: f64,
}

impl FixedPointTest {
    /// Measures the residual of the declared fixed point.
    pub fn new(operator: &dyn Operator, assumptions: &Assumptions) -> Self {
        let point = operator.fixed_point().to_owned();
        let norm = &assumptions.norm;
        let declared_error = operator.fixed_point_error();
        let size = norm
            .of(&point)
            .max(assumptions.initial_error - declared_error);
        Self {
            residual: norm.distance(&apply(operator, &point), &point),
            allowed: TYPED * norm.of(&point).min(1.0) + COMPUTED * size + f64::EPSILON,
            size,
            declared_error,
            point,
        }
    }

    /// Whether the residual is within what it may be.
    pub fn finding(&self) -> Finding {
        let mut finding = Reading::sure("fixed point", self.allowed, self.residual, self.allowed)
            .at(&self.point, None);
        finding.check.detail = "how far f moves the declared fixed point".into();
        finding
    }

    /// Whether the declared error accounts for the residual, as a contraction with `1 − λ = gap` proves.
    /// Bounds allow for that error, so they hold however rough such a point is.
    pub fn is_accounted_for(&self, gap: f64) -> bool {
        self.residual <= with_rounding(gap * self.declared_error, 0.0)
    }

    /// Whether it is too far off for measuring errors against `least_bound`.
    pub fn spoils(&self, least_bound: f64) -> bool {
        // A contraction moves a point by at most twice its error.
        let is_declared = self.residual <= 2.0 * self.declared_error;
        let is_slight = self.residual <= ROUGH_OF_SIZE * self.size
            && self.declared_error <= ROUGH_OF_BOUND * least_bound;
        !(self.residual <= self.allowed || (is_declared && is_slight))
    }
}
