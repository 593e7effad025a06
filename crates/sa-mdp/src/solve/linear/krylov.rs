//! BiCGSTAB, with incomplete factors as its preconditioner or with none.
//!
//! The vector arithmetic is written out, because library kernels choose their order of summation
//! by instruction set.

use super::{Matrix, Side, factor::Factors};
use crate::solve::blocks::{add, max_norm};

/// The slowest convergence to put up with.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The steps in a cycle, after which the true residual is checked.
    pub steps: usize,
    /// The share of the residual that a cycle may leave.
    pub share: f64,
}

/// `Ax = b` or `Aᵀx = b`.
pub(super) struct System<'a> {
    pub chain: &'a Matrix,
    pub factors: Option<&'a Factors>,
    pub side: Side,
    /// An entry for each state.
    pub work: &'a mut [f64],
}

/// How a solve ended.
pub(super) enum Convergence {
    Solved { steps: usize },
    Slow { residual: f64 },
}

impl System<'_> {
    /// Improves `x` until the residual is within `accuracy` or is only rounding, as long as it
    /// keeps up the pace.
    pub fn solve(&mut self, b: &[f64], x: &mut [f64], accuracy: f64, pace: Pace) -> Convergence {
        let rounding = 4.0 * f64::EPSILON * (4.0 + self.chain.most_terms(self.side) as f64).sqrt();
        let goal = |x: &[f64]| accuracy.max(rounding * max_norm(x));
        let mut residual = self.residual(b, x);
        let mut steps = 0;
        while max_norm(&residual) > goal(x) {
            let before = max_norm(&residual);
            let mut trial = x.to_vec();
            steps += self.cycle(residual, &mut trial, pace.steps, goal);
            residual = self.residual(b, &trial);
            let after = max_norm(&residual);
            let solved = after.is_finite() && after <= goal(&trial);
            if solved || after < before {
                x.copy_from_slice(&trial);
            }
            if !solved && (after.is_nan() || after > pace.share * before) {
                return Convergence::Slow {
                    residual: before.min(after),
                };
            }
        }
        Convergence::Solved { steps }
    }

    fn residual(&self, b: &[f64], x: &[f64]) -> Vec<f64> {
        let mut residual = vec![0.0; b.len()];
        self.chain.multiply(self.side, x, &mut residual);
        residual
            .iter_mut()
            .zip(b)
            .for_each(|(entry, b)| *entry = b - *entry);
        residual
    }

    /// Sets `step` to the factors' solution for `direction`, and `image` to its product.
    fn apply(&mut self, direction: &[f64], step: &mut [f64], image: &mut [f64]) {
        match self.factors {
            Some(factors) => factors.solve(self.side, direction, step, self.work),
            None => step.copy_from_slice(direction),
        }
        self.chain.multiply(self.side, step, image);
    }

    /// One cycle of BiCGSTAB from `x`, whose residual is given. It ends early on a breakdown, and
    /// returns the steps taken.
    fn cycle(
        &mut self,
        mut residual: Vec<f64>,
        x: &mut [f64],
        most_steps: usize,
        goal: impl Fn(&[f64]) -> f64,
    ) -> usize {
        // At unit scale, products of entries neither overflow nor vanish.
        let scale = max_norm(&residual);
        residual.iter_mut().for_each(|entry| *entry /= scale);
        // The usual shadow, the first residual, breaks down when that is confined to a few states.
        let shadow: Vec<_> = (0..x.len()).map(|i| 0.5 + scatter(i)).collect();
        let mut direction = residual.clone();
        let [mut step, mut image, mut second_image] = [(); 3].map(|()| vec![0.0; x.len()]);
        let mut rho = dot(&shadow, &residual);
        let mut advance = |length: f64, step: &[f64], image: &[f64], residual: &mut [f64]| {
            if !length.is_finite() {
                return false;
            }
            add(x, length * scale, step);
            add(residual, -length, image);
            max_norm(residual) * scale > goal(x) / 2.0
        };
        for steps in 1..=most_steps {
            self.apply(&direction, &mut step, &mut image);
            let alpha = rho / dot(&shadow, &image);
            if !advance(alpha, &step, &image, &mut residual) {
                return steps;
            }
            self.apply(&residual, &mut step, &mut second_image);
            let omega = dot(&second_image, &residual) / dot(&second_image, &second_image);
            if !advance(omega, &step, &second_image, &mut residual) {
                return steps;
            }
            let old_rho = std::mem::replace(&mut rho, dot(&shadow, &residual));
            let beta = (rho / old_rho) * (alpha / omega);
            for ((direction, residual), image) in direction.iter_mut().zip(&residual).zip(&image) {
                *direction = residual + beta * (*direction - omega * image);
            }
        }
        most_steps
    }
}

/// A number in `[0, 1)` with no simple pattern in `index`.
fn scatter(index: usize) -> f64 {
    let index = index as u32;
    f64::from(
        index
            .wrapping_mul(index ^ 0x5bd1_e995)
            .wrapping_mul(0x9e37_79b9),
    ) / 4_294_967_296.0
}

/// A dot product in four interleaved sums, which is quick and has one order everywhere.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter()
        .chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b))
        .sum()
}
