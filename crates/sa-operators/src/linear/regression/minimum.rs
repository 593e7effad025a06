//! The minimiser. Newton's method finds it, and its gradient alone proves how close it is.

use ndarray::{Array1, ArrayView1};
use sa_core::norms::largest;

use super::{data::Data, loss::Objective};
use crate::linear::dense::{dot, length, solve_vector};

const MOST_NEWTON_STEPS: usize = 200;
const MOST_HALVINGS: usize = 40;

#[derive(Clone, Debug)]
pub(super) struct Minimum {
    pub point: Array1<f64>,
    /// Bounds the length of the true gradient there.
    pub gradient: f64,
    /// Bounds the distance to the true minimiser.
    pub error: f64,
}

impl Minimum {
    pub fn of(data: &Data, strong_convexity: f64) -> Self {
        let mut point = Array1::zeros(data.features.ncols());
        let mut gradient = data.gradient(point.view());
        for _ in 0..MOST_NEWTON_STEPS {
            if length(gradient.view()) <= rounding(data, point.view()) {
                break;
            }
            let Some(better) = newton_step(data, &point, &gradient) else {
                break;
            };
            (point, gradient) = better;
        }
        let gradient = length(gradient.view()) + rounding(data, point.view());
        Self {
            point,
            gradient,
            error: gradient / strong_convexity,
        }
    }
}

/// Bounds the rounding of a row's gradient at `w`, of their mean, and of the lengths of those.
fn rounding(data: &Data, w: ArrayView1<f64>) -> f64 {
    let Objective { loss, ridge } = data.objective;
    let size = length(w);
    let uncancelled = data.rows().zip(&data.targets).map(|(a, y)| {
        length(a) * (length(a) * size + loss.predict(dot(a, w)).abs() + y.abs()) + ridge * size
    });
    2.0 * data.rounding() * largest(uncancelled)
}

/// The next point and its gradient, if halving Newton's step enough shortens the gradient.
fn newton_step(
    data: &Data,
    point: &Array1<f64>,
    gradient: &Array1<f64>,
) -> Option<(Array1<f64>, Array1<f64>)> {
    let Objective { loss, ridge } = data.objective;
    let mut hessian = data.gram(|a| loss.curvature(dot(a, point.view())));
    hessian.diag_mut().mapv_inplace(|entry| entry + ridge);
    let step = solve_vector(hessian.view(), gradient);
    let shares = std::iter::successors(Some(1.0), |share: &f64| Some(share / 2.0));
    shares.take(MOST_HALVINGS).find_map(|share| {
        let next = point - &step * share;
        let there = data.gradient(next.view());
        let wanted = (1.0 - share / 4.0) * length(gradient.view());
        (length(there.view()) <= wanted).then_some((next, there))
    })
}
