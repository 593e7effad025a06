//! The constants of SGD. The symbols and the numbered claims are those of the manual's page "The constants of SGD".

use ndarray::{Array1, ArrayView1};
use sa_core::{Growth, Noise, Profile, norms::largest, significant};

use super::{
    data::{Data, RegressionError},
    loss::Objective,
    minimum::Minimum,
};
use crate::linear::dense::{dot, least_quadratic_form, length, spectral_norm};

/// The least `μ/L` that leaves `1 − λ` a few digits.
const LEAST_RATIO: f64 = 1e-12;

/// Claim 1: every Hessian lies between `μ` and `L`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Curvature {
    /// `μ`.
    pub least: f64,
    /// `L`.
    pub greatest: f64,
    /// `α`, a little under `2/(μ + L)`.
    pub scale: f64,
    /// `‖G‖`.
    gram: f64,
}

/// What covers the rounding of a mean of squares, or of the largest eigenvalue of a mean of `aaᵀ`.
fn margin(data: &Data) -> f64 {
    1.0 + data.rounding() * data.features.ncols() as f64
}

impl Curvature {
    pub fn of(data: &Data) -> Result<Self, RegressionError> {
        let Objective { loss, ridge } = data.objective;
        let (low, high) = loss.curvatures();
        let matrix = data.gram(|_| 1.0);
        let gram = spectral_norm(matrix.view()) * margin(data);
        let flattest = least_quadratic_form(matrix.view()) - data.rounding() * matrix.diag().sum();
        let (least, greatest) = (low * flattest.max(0.0) + ridge, high * gram + ridge);
        if least <= LEAST_RATIO * greatest {
            let least_ridge = 2.0 * LEAST_RATIO * greatest;
            return Err(RegressionError::Singular { least_ridge });
        }
        Ok(Self {
            least,
            greatest,
            // Two digits are easy to type, and the same on every processor. They add at most 5%.
            scale: significant(1.9 / (least + greatest), 2),
            gram,
        })
    }

    /// Claim 2: `c = αμ`, which is also `1 − λ`. It is rounded down to digits that no processor changes.
    pub fn strength(&self) -> f64 {
        significant(self.scale * self.least * (1.0 - 1e-5), 6)
    }
}

/// For each coordinate of a vector that every row has: its largest size, and its mean square.
struct Columns {
    top: Array1<f64>,
    squares: Array1<f64>,
}

impl Columns {
    fn of(data: &Data, vector: impl Fn(usize, ArrayView1<f64>) -> Array1<f64>) -> Self {
        let mut top = Array1::<f64>::zeros(data.features.ncols());
        let mut squares = top.clone();
        for (row, a) in data.rows().enumerate() {
            let vector = vector(row, a);
            top.zip_mut_with(&vector, |top, it| *top = top.max(it.abs()));
            squares.zip_mut_with(&vector, |sum, it| *sum += it * it);
        }
        squares /= data.targets.len() as f64;
        Self { top, squares }
    }

    fn size(&self) -> f64 {
        largest(self.top.iter().copied())
    }

    fn deviation(&self) -> f64 {
        largest(self.squares.iter().copied()).sqrt()
    }

    fn root_mean_square(&self) -> f64 {
        self.squares.sum().sqrt()
    }
}

/// Claims 4 and 5, and the first stepsize that suits them.
pub(super) fn noise(data: &Data, curvature: &Curvature, minimum: &Minimum) -> Noise {
    let Objective { loss, ridge } = data.objective;
    let (_, h) = loss.curvatures();
    let gradients = Columns::of(data, |row, a| {
        let mut gradient = Array1::zeros(a.len());
        data.add_gradient(row, minimum.point.view(), 1.0, gradient.view_mut());
        gradient
    });
    let features = Columns::of(data, |_, a| a.to_owned());
    let stretched = Columns::of(data, |_, a| &a * length(a));
    let k = spectral_norm(data.gram(|a| h * (h * dot(a, a) + 2.0 * ridge)).view());

    // Each bound is about the minimiser that was found. Its gradient's bound also covers the rounding of a row's.
    let growth = |at_minimum: f64, slope: f64, cap: f64| {
        let at_zero = at_minimum + 2.0 * minimum.gradient + slope * minimum.error;
        let cap = if loss.has_bounded_residuals() {
            cap
        } else {
            f64::INFINITY
        };
        Growth {
            at_zero,
            slope,
            cap,
        }
        .times(curvature.scale * margin(data))
    };
    let deviation_slope = (stretched.deviation()).min(features.size() * curvature.gram.sqrt());
    let size_slope = stretched.size() + curvature.gram;
    let sigma = gradients.root_mean_square();
    let mut noise = Noise {
        root_mean_square: Some(growth(sigma, k.sqrt(), features.root_mean_square())),
        profile: Some(Profile {
            deviation: growth(
                gradients.deviation(),
                h * deviation_slope,
                features.deviation(),
            ),
            size: growth(gradients.size(), h * size_slope, 2.0 * features.size()),
            noisy_coordinates: data.features.ncols(),
        }),
        ..Noise::default()
    };
    let step = growth(sigma, (k + ridge * ridge).sqrt(), f64::INFINITY);

    // Far from the minimiser, the mean square falls fastest at the stepsize c/slope².
    let strength = curvature.strength();
    let fastest = strength / (step.slope * step.slope);
    noise.refinements.first_stepsize = (fastest < 0.5).then(|| significant(fastest, 2));
    noise.strongly_monotone(strength, step)
}
