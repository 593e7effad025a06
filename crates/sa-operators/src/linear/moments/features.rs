//! The second moments of TD(0) with features.

use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use sa_core::{Operator, Stepsize};

use super::recursion::{Moments, is_affordable, root_mean_squares};
use crate::linear::{
    LinearTd,
    dense::{coordinates, dot, product},
};

/// The most multiplications for making the maps.
const MOST_WORK: f64 = 1e9;

struct FeatureMoments {
    /// As from [`LinearTd::second_moment_maps`].
    maps: [Vec<f64>; 2],
    /// The norm's square, as a quadratic form.
    form: Array2<f64>,
    gap: f64,
}

impl Moments for FeatureMoments {
    fn change(&self, s: f64, moments: &Array2<f64>) -> Array2<f64> {
        let (size, entries) = (moments.nrows(), moments.iter().copied().collect::<Vec<_>>());
        let mut change = Array2::zeros((size, size));
        for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let [linear, quadratic] =
                [0, 1].map(|map| &self.maps[map][(i * size + j) * entries.len()..]);
            let terms = entries.iter().zip(linear).zip(quadratic);
            change[[i, j]] = terms.map(|((it, a), b)| (a + s * b) * it).sum();
            change[[j, i]] = change[[i, j]];
        }
        change
    }

    fn work(&self) -> f64 {
        self.maps[0].len() as f64
    }

    fn gap(&self) -> f64 {
        self.gap
    }

    fn mean_square(&self, moments: &Array2<f64>) -> f64 {
        (&self.form * &moments.slice(s![..-1, ..-1])).sum()
    }
}

impl LinearTd {
    /// The root-mean-square error at each of `steps`, which must rise, as far as the work allows.
    pub(in crate::linear) fn root_mean_squares(
        &self,
        start: ArrayView1<f64>,
        stepsize: &Stepsize,
        steps: &[u64],
    ) -> Vec<f64> {
        let entries = (start.len() as f64 + 1.0).powi(4);
        if !is_affordable(entries) || entries * self.weighed_moves.len() as f64 > MOST_WORK {
            return Vec::new();
        }
        let [w, _] = coordinates(&self.norm);
        let method = FeatureMoments {
            maps: self.second_moment_maps(),
            form: product(w.t(), w.view()),
            gap: 1.0 - self.factor,
        };
        let error = (&start - &self.fixed_point()).to_vec();
        root_mean_squares(&method, &error, stepsize, steps)
    }

    /// With `e = (θ − θ*, 1)`, a move adds `s·uvᵀe`, and so `Σ = E eeᵀ` gains `s` times the first of these
    /// maps of it and `s²` times the second. Each has a row and a column for each entry of `Σ`.
    fn second_moment_maps(&self) -> [Vec<f64>; 2] {
        let dim = self.features.ncols();
        let size = dim + 1;
        let mut maps = [(); 2].map(|()| Array2::zeros((size * size, size * size)));
        for (probability, step) in &self.weighed_moves {
            let row = |state: u32| self.features.row(state as usize);
            let change = self.discount * &row(step.next) - row(step.from);
            let (mut u, mut v) = (Array1::zeros(size), Array1::zeros(size));
            u.slice_mut(s![..dim])
                .assign(&(self.scale() * &row(step.from)));
            v.slice_mut(s![..dim]).assign(&change);
            v[dim] = step.reward + dot(change.view(), self.fixed_point());
            let b = u.insert_axis(Axis(1)) * v;
            for ((i, k), first) in b.indexed_iter() {
                for j in 0..size {
                    maps[0][[i * size + j, k * size + j]] += probability * first;
                    maps[0][[j * size + i, j * size + k]] += probability * first;
                }
                for ((j, l), second) in b.indexed_iter() {
                    maps[1][[i * size + j, k * size + l]] += probability * first * second;
                }
            }
        }
        maps.map(|map| map.into_iter().collect())
    }
}
