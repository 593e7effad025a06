//! Directions to try: a fixed assortment, and those that a map stretches most.

use itertools::Itertools;
use sa_core::{
    Generator, Norm,
    ndarray::{Array1, Array2, ArrayView1},
    norms::largest,
    rand::Rng,
};

/// The largest dimension in which a Jacobian is formed: it takes 128 MB.
pub(super) const MOST_SEARCHED: usize = 4096;

/// The steps of the power method.
const POWER_STEPS: usize = 40;

/// Unit vectors: all ones and its opposite, the first and the last axis, five of random signs, and
/// two of random entries.
pub(super) fn assorted(norm: &Norm, rng: &mut Generator) -> Vec<Array1<f64>> {
    let dim = norm.dim();
    let mut all = vec![
        Array1::ones(dim),
        -Array1::ones(dim),
        axis(dim, 0),
        axis(dim, dim - 1),
    ];
    for _ in 0..5 {
        all.push(Array1::from_shape_fn(dim, |_| {
            if rng.random() { 1.0 } else { -1.0 }
        }));
    }
    for _ in 0..2 {
        all.push(Array1::from_shape_fn(dim, |_| rng.random_range(-1.0..1.0)));
    }
    all.into_iter()
        .filter_map(|coordinates| unit(norm, coordinates))
        .collect()
}

/// Unit vectors that `map` stretches most near `x`, going by differences over `step`.
///
/// For an affine map, one of them is the worst in a max norm and in `ℓ1`. In any other `ℓp` the
/// power method climbs towards it. A norm of your own gets the candidates of `ℓ1`, `ℓ2` and `ℓ∞`.
pub(super) fn most_stretched(
    norm: &Norm,
    map: impl Fn(&Array1<f64>) -> Array1<f64>,
    x: &Array1<f64>,
    step: f64,
) -> Vec<Array1<f64>> {
    if norm.dim() > MOST_SEARCHED {
        return Vec::new();
    }
    let columns = jacobian_columns(norm, map, x, step);
    let sum = |line: ArrayView1<f64>| line.iter().map(|entry| entry.abs()).sum::<f64>();
    let worst_column = position_of_largest(columns.rows().into_iter().map(sum));
    let worst_row = columns.column(position_of_largest(columns.columns().into_iter().map(sum)));
    let mut found = vec![axis(norm.dim(), worst_column), worst_row.mapv(sign)];
    let p = norm.exponent().unwrap_or(2.0);
    if p > 1.0 && p.is_finite() {
        let climbed: Vec<_> = found
            .iter()
            .map(|start| power_method(&columns, p, start.clone()))
            .collect();
        found.extend(climbed);
    }
    found
        .into_iter()
        .filter_map(|coordinates| unit(norm, coordinates))
        .collect()
}

/// The Jacobian in the norm's coordinates, transposed: row `j` is the change along coordinate `j`.
fn jacobian_columns(
    norm: &Norm,
    map: impl Fn(&Array1<f64>) -> Array1<f64>,
    x: &Array1<f64>,
    step: f64,
) -> Array2<f64> {
    let dim = norm.dim();
    let image = map(x);
    let mut columns = Array2::zeros((dim, dim));
    for (index, mut column) in columns.rows_mut().into_iter().enumerate() {
        let mut nudge = (axis(dim, index) * step).to_vec();
        norm.from_coordinates(&mut nudge);
        let mut change = ((map(&(x + &Array1::from(nudge))) - &image) / step).to_vec();
        norm.to_coordinates(&mut change);
        column.assign(&Array1::from(change));
    }
    columns
}

/// Boyd's method for the `ℓp` norm of a matrix. No step lowers `‖Ax‖/‖x‖`.
fn power_method(columns: &Array2<f64>, p: f64, mut x: Array1<f64>) -> Array1<f64> {
    let raised = |vector: Array1<f64>, power: f64| {
        let top = largest(vector.iter().copied());
        vector.mapv(|entry| sign(entry) * libm::pow(entry.abs() / top, power))
    };
    for _ in 0..POWER_STEPS {
        let mut image = Array1::zeros(x.len());
        for (column, &weight) in columns.rows().into_iter().zip(&x) {
            image.scaled_add(weight, &column);
        }
        x = raised(columns.dot(&raised(image, p - 1.0)), (p - 1.0).recip());
    }
    x
}

/// The unit vector with these coordinates, up to scale, unless they are all 0 or not numbers.
pub(super) fn unit(norm: &Norm, coordinates: Array1<f64>) -> Option<Array1<f64>> {
    let mut x = coordinates.to_vec();
    norm.from_coordinates(&mut x);
    let size = norm.of(&x);
    size.is_normal().then(|| Array1::from(x) / size)
}

fn axis(dim: usize, index: usize) -> Array1<f64> {
    Array1::from_shape_fn(dim, |i| f64::from(i == index))
}

fn sign(x: f64) -> f64 {
    if x < 0.0 { -1.0 } else { 1.0 }
}

/// Where the largest magnitude is.
pub(super) fn position_of_largest(values: impl IntoIterator<Item = f64>) -> usize {
    let index = values
        .into_iter()
        .map(f64::abs)
        .position_max_by(f64::total_cmp);
    index.unwrap_or(0)
}
