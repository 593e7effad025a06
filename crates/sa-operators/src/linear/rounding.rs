//! The rounding in linear TD(0). It goes with the size of the terms before they cancel, which near
//! discount 1 is far more than the size of what is left.

use ndarray::ArrayView2;
use sa_core::{Growth, norms::largest};

use super::dense::{length, product};
use crate::draw::Move;

/// Bounds in the operator's norm, as functions of `‖θ‖`.
pub(super) struct Rounding {
    /// On the error of `α(b − Aθ)`, as it is computed.
    pub of_mean: Growth,
    /// On the error of one sample.
    pub of_sample: Growth,
}

impl Rounding {
    /// The moves come state by state, and the maps are `W` and `W⁻¹`.
    pub fn new(
        moves: &[(f64, Move)],
        discount: f64,
        features: ArrayView2<f64>,
        [w, inverse]: [ArrayView2<f64>; 2],
        alpha: f64,
    ) -> Self {
        // By state: the lengths of u and v if nothing cancelled in them.
        let [u, v] = [w.t(), inverse].map(|map| {
            let sizes = product(features.mapv(f64::abs).view(), map.mapv(f64::abs).view());
            sizes.rows().into_iter().map(length).collect::<Vec<_>>()
        });
        let sizes = moves.iter().map(|(p, m)| {
            let (state, next) = (m.from as usize, m.next as usize);
            (
                p,
                [m.reward.abs(), v[state] + discount * v[next]].map(|term| alpha * u[state] * term),
            )
        });
        let mean = [0, 1].map(|i| sizes.clone().map(|(p, size)| p * size[i]).sum::<f64>());
        let top = [0, 1].map(|i| largest(sizes.clone().map(|(_, size)| size[i])));
        let most_moves = moves
            .chunk_by(|a, b| a.1.from == b.1.from)
            .map(<[_]>::len)
            .max()
            .unwrap_or(0);
        let growth = |[at_zero, slope]: [f64; 2], additions: usize| {
            let share = f64::EPSILON * (additions + 2 * features.ncols() + 8) as f64;
            Growth::linear(share * at_zero, share * slope)
        };
        Self {
            of_mean: growth(mean, features.nrows() + 2 * most_moves),
            of_sample: growth(top, 0),
        }
    }
}
