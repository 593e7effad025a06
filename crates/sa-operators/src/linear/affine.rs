use ndarray::{Array1, Array2, ArrayView2};
use sa_core::{Contraction, CoreError, Norm, norms::largest};

use super::dense;
use crate::OperatorError;

/// `f(x) = Ax + b` as a contraction in `norm`, with its factor and its fixed point derived.
///
/// The factor is the induced norm of `A` for `ℓ1`, `ℓ2`, `ℓ∞`, their weighted forms and quadratic norms.
/// For other `ℓp` it is the Riesz–Thorin bound, and for your own norm it comes from the equivalences.
///
/// ```
/// use sa_operators::{Operator, affine, ndarray::array, sa_core::{NoiseModel, Norm}};
///
/// let map = affine(array![[0.25, 0.25], [0.0, 0.5]], array![1.0, 1.0], Norm::max(2)?)?;
/// let operator = map.with_noise(NoiseModel::gaussian(0.1)?);
/// assert_eq!(operator.fixed_point(), array![2.0, 2.0]);
/// assert_eq!(operator.assumptions(array![0.0, 0.0].view())?.contraction_factor, 0.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the sizes do not match the norm, an entry is not finite, or the map does not contract in
/// the norm.
pub fn affine(
    matrix: Array2<f64>,
    offset: Array1<f64>,
    norm: Norm,
) -> Result<Contraction, OperatorError> {
    let dim = norm.dim();
    CoreError::check_point("the offset", offset.view(), dim)?;
    CoreError::check_length("a column of the matrix", matrix.nrows(), dim)?;
    for row in matrix.rows() {
        CoreError::check_point("a row of the matrix", row, dim)?;
    }
    let factor = induced_norm(dense::in_coordinates(matrix.view(), &norm).view(), &norm);
    if factor.is_nan() || factor >= 1.0 {
        return Err(OperatorError::NotContracting { factor });
    }
    let fixed_point = dense::solve_vector((Array2::eye(dim) - &matrix).view(), &offset);
    let entries: Vec<_> = matrix
        .indexed_iter()
        .filter(|(_, a)| **a != 0.0)
        .map(|((i, j), &a)| (i, j, a))
        .collect();
    let contraction =
        Contraction::with_fixed_point(norm, factor, &fixed_point, move |x, mut out| {
            out.assign(&offset);
            for &(i, j, a) in &entries {
                out[i] += a * x[j];
            }
        });
    Ok(contraction?)
}

fn induced_norm(a: ArrayView2<f64>, norm: &Norm) -> f64 {
    let row_sums =
        |a: ArrayView2<f64>| largest(a.outer_iter().map(|row| row.iter().map(|a| a.abs()).sum()));
    let (one, max) = (row_sums(a.t()), row_sums(a));
    let two = || dense::spectral_norm(a).min((one * max).sqrt());
    let between = |low: f64, high: f64, share: f64| {
        if low == high {
            low
        } else {
            libm::pow(low, share) * libm::pow(high, 1.0 - share)
        }
    };
    match norm.exponent() {
        Some(1.0) => one,
        Some(f64::INFINITY) => max,
        Some(p) if p < 2.0 => between(one, two(), 2.0 / p - 1.0),
        Some(p) => between(two(), max, 2.0 / p),
        None => {
            let euclidean = norm.against_euclidean();
            let cube = norm.against_max();
            (two() * euclidean.upper() / euclidean.lower()).min(max * cube.upper() / cube.lower())
        }
    }
}
