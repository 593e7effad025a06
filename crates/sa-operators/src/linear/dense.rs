//! Small dense matrices. What enters a simulation is computed in plain arithmetic, in a fixed order, so
//! that it is the same on every processor. Spectra come from faer, and are rounded before use.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use sa_core::{Norm, norms::largest};

fn to_faer(a: ArrayView2<f64>) -> faer::Mat<f64> {
    faer::Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[[i, j]])
}

pub(super) fn dot(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(super) fn length(a: ArrayView1<f64>) -> f64 {
    dot(a, a).sqrt()
}

pub(super) fn product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    let (mut out, b) = (
        Array2::zeros((a.nrows(), b.ncols())),
        b.as_standard_layout(),
    );
    for (mut out, a) in out.rows_mut().into_iter().zip(a.rows()) {
        a.iter()
            .zip(b.rows())
            .filter(|(a, _)| **a != 0.0)
            .for_each(|(&a, b)| out.scaled_add(a, &b));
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
        (0..both.ncols()).for_each(|j| both.swap([best, j], [column, j]));
        let pivot = &both.row(column) / both[[column, column]];
        for mut row in both.rows_mut() {
            let factor = row[column];
            row.scaled_add(-factor, &pivot);
        }
        both.row_mut(column).assign(&pivot);
    }
    both.slice_move(s![.., n..])
}

pub(super) fn solve_vector(a: ArrayView2<f64>, b: &Array1<f64>) -> Array1<f64> {
    solve(a, b.view().insert_axis(Axis(1))).remove_axis(Axis(1))
}

/// An upper bound on `‖A‖₂`, on a grid coarse enough to hide the processor. NaN if it cannot be found.
pub(super) fn spectral_norm(a: ArrayView2<f64>) -> f64 {
    if !largest(a.iter().copied()).is_finite() {
        return f64::NAN;
    }
    let norm = to_faer(a).singular_values().map_or(f64::NAN, largest);
    if norm.is_normal() {
        f64::from_bits(((norm.to_bits() >> 12) + 2) << 12)
    } else {
        norm
    }
}

/// The eigenvalue with the least real part, as its real and imaginary parts.
pub(super) fn leftmost_eigenvalue(a: ArrayView2<f64>) -> (f64, f64) {
    let values = to_faer(a)
        .eigenvalues()
        .unwrap_or_default()
        .into_iter()
        .map(|value| (value.re, value.im));
    values
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap_or((f64::NAN, 0.0))
}

/// The norm's `W` and `W⁻¹`.
pub(super) fn coordinates(norm: &Norm) -> [Array2<f64>; 2] {
    [Norm::to_coordinates, Norm::from_coordinates].map(|map| {
        let mut columns = Array2::eye(norm.dim());
        columns
            .rows_mut()
            .into_iter()
            .filter_map(|row| row.into_slice())
            .for_each(|unit| map(norm, unit));
        columns.reversed_axes()
    })
}

/// `WAW⁻¹`: the map as the norm's coordinates see it.
pub(super) fn in_coordinates(a: ArrayView2<f64>, norm: &Norm) -> Array2<f64> {
    let [w, inverse] = coordinates(norm);
    product(product(w.view(), a).view(), inverse.view())
}
