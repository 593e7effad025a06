//! The exact mean-square error of linear TD(0) with independent draws. The manual's page on the band has
//! the recursion.

use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use sa_core::{Operator, Stepsize};

use super::{
    LinearTd,
    dense::{coordinates, dot, product},
};

/// The most multiplications. The recursion takes every step.
const MOST_WORK: f64 = 1e9;

impl LinearTd {
    /// The root-mean-square error at each of `steps`, which must rise, as far as the work allows.
    pub(super) fn root_mean_squares(
        &self,
        start: ArrayView1<f64>,
        stepsize: &Stepsize,
        steps: &[u64],
    ) -> Vec<f64> {
        let dim = start.len();
        let size = dim + 1;
        // One step multiplies the table by the entries of `Σ`.
        let step_work = 2.0 * (size as f64).powi(4);
        if step_work * self.weighed_moves.len().max(1000) as f64 > MOST_WORK {
            return Vec::new();
        }
        let [linear, quadratic] = self.second_moment_maps();
        let mut error = Array1::ones(size);
        error
            .slice_mut(s![..dim])
            .assign(&(&start - &self.fixed_point()));
        let mut moments: Vec<_> =
            (error.iter().flat_map(|a| error.iter().map(move |b| a * b))).collect();
        let mut next = moments.clone();

        let [w, _] = coordinates(&self.norm);
        let form = product(w.t(), w.view());
        let affordable = |step: &&u64| **step as f64 * step_work <= MOST_WORK;
        let mut now = 0;
        let advance = |&step: &u64| {
            for s in (now..step).map(|step| stepsize.at(step)) {
                let rows = linear
                    .chunks_exact(size * size)
                    .zip(quadratic.chunks_exact(size * size));
                for ((next, own), (linear, quadratic)) in next.iter_mut().zip(&moments).zip(rows) {
                    let terms = linear.iter().zip(quadratic).zip(&moments);
                    *next = own + s * terms.map(|((a, b), it)| (a + s * b) * it).sum::<f64>();
                }
                std::mem::swap(&mut moments, &mut next);
            }
            now = step;
            let terms = form
                .indexed_iter()
                .map(|((i, j), it)| it * moments[i * size + j]);
            terms.sum::<f64>().abs().sqrt()
        };
        steps.iter().take_while(affordable).map(advance).collect()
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
