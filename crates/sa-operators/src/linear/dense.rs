//! Small dense matrices. What enters a simulation is computed in plain arithmetic, in a fixed order, so
//! that it is the same on every processor. Spectra come from nalgebra, and are rounded before use.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use sa_core::{
    Norm,
    norms::{euclidean_length, largest},
};

/// Beyond this, the spectra take too long.
pub(super) const MOST_COLUMNS: usize = 1024;

fn to_nalgebra(a: ArrayView2<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(a.nrows(), a.ncols(), |i, j| a[[i, j]])
}

pub(super) fn dot(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn times(a: ArrayView2<f64>, x: ArrayView1<f64>) -> Array1<f64> {
    a.outer_iter().map(|row| dot(row, x)).collect()
}

pub(crate) fn length(a: ArrayView1<f64>) -> f64 {
    euclidean_length(a.iter().copied())
}

pub(crate) fn product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    let b = b.as_standard_layout();
    for (mut out, a) in out.rows_mut().into_iter().zip(a.rows()) {
        for (&a, b) in a.iter().zip(b.rows()).filter(|(a, _)| **a != 0.0) {
            out.scaled_add(a, &b);
        }
    }
    out
}

/// `A⁻¹B`, by elimination with row pivots. It is not finite if `A` is singular.
pub(super) fn solve(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    let n = a.nrows();
    let mut both = Array2::from_shape_fn((n, n + b.ncols()), |(i, j)| {
        if j < n { a[[i, j]] } else { b[[i, j - n]] }
    });
    for column in 0..n {
        let best = (column..n)
            .max_by(|&i, &j| both[[i, column]].abs().total_cmp(&both[[j, column]].abs()))
            .unwrap_or(column);
        for j in 0..both.ncols() {
            both.swap([best, j], [column, j]);
        }
        let pivot = &both.row(column) / both[[column, column]];
        for mut row in both.rows_mut() {
            let factor = row[column];
            row.scaled_add(-factor, &pivot);
        }
        both.row_mut(column).assign(&pivot);
    }
    both.slice_move(s![.., n..])
}

pub(crate) fn solve_vector(a: ArrayView2<f64>, b: &Array1<f64>) -> Array1<f64> {
    solve(a, b.view().insert_axis(Axis(1))).remove_axis(Axis(1))
}

/// An upper bound on `‖A‖₂`, on a grid coarse enough to hide the processor. NaN if it cannot be found.
pub(super) fn spectral_norm(a: ArrayView2<f64>) -> f64 {
    let size = largest(a.iter().copied());
    if !size.is_normal() {
        return if size.is_finite() {
            size * a.len() as f64
        } else {
            f64::NAN
        };
    }
    // Scaling keeps the squares from overflow and underflow.
    let scaled = &a / size;
    let squares = to_nalgebra(scaled.t().dot(&scaled).view()).symmetric_eigenvalues();
    let norm = size * largest(squares.iter().copied()).sqrt();
    if norm.is_normal() {
        f64::from_bits(((norm.to_bits() >> 12) + 2) << 12)
    } else {
        norm
    }
}

/// A lower bound on `xᵀAx` over the unit vectors.
pub(super) fn least_quadratic_form(a: ArrayView2<f64>) -> f64 {
    let values = to_nalgebra(((&a + &a.t()) / 2.0).view()).symmetric_eigenvalues();
    values.min() - 1e-12 * largest(values.iter().copied())
}

/// The eigenvalue with the least real part, as its real and imaginary parts. NaN if it cannot be found.
pub(super) fn leftmost_eigenvalue(a: ArrayView2<f64>) -> (f64, f64) {
    let a = to_nalgebra(a);
    let most_steps = 100 * a.nrows();
    // The QR iteration can stall on a matrix with much symmetry. A looser test of convergence ends that.
    let schur = [f64::EPSILON, 1e-12, 1e-8]
        .into_iter()
        .find_map(|tolerance| a.clone().try_schur(tolerance, most_steps));
    let values = schur.map(|schur| schur.complex_eigenvalues());
    let leftmost = values.iter().flatten().min_by(|a, b| a.re.total_cmp(&b.re));
    leftmost.map_or((f64::NAN, 0.0), |value| (value.re, value.im))
}

/// The norm's `W` and `W⁻¹`.
pub(super) fn coordinates(norm: &Norm) -> [Array2<f64>; 2] {
    [Norm::to_coordinates, Norm::from_coordinates].map(|map| {
        let mut columns = Array2::eye(norm.dim());
        for unit in columns
            .rows_mut()
            .into_iter()
            .filter_map(|row| row.into_slice())
        {
            map(norm, unit);
        }
        columns.reversed_axes()
    })
}

/// `WAW⁻¹`: the map as the norm's coordinates see it.
pub(super) fn in_coordinates(a: ArrayView2<f64>, norm: &Norm) -> Array2<f64> {
    let [w, inverse] = coordinates(norm);
    product(product(w.view(), a).view(), inverse.view())
}
