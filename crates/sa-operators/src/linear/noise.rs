//! The noise of linear TD(0). The manual's page on the operators has the proofs.
//!
//! In coordinates `y = Wθ`, a move changes `y` by `u(r + gᵀy)`, with `g = γv(s') − v(s)`. That is
//! `u(δ* + gᵀe)` for `e = y − y*`, and its mean is `−Ce` for the drift `C = αWAW⁻¹`.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use sa_core::{Growth, Noise, Profile, norms::largest};

use super::dense::{dot, length, product, spectral_norm};
use crate::draw::Move;

/// The largest value and the mean square of `|u|·x` over the moves, by coordinate and in norm.
struct Term {
    top: Array1<f64>,
    squares: Array1<f64>,
    top_norm: f64,
}

impl Term {
    fn new(moves: &[(f64, Move)], u: ArrayView2<f64>, x: impl Fn(&Move) -> f64) -> Self {
        let mut term = Self {
            top: Array1::zeros(u.ncols()),
            squares: Array1::zeros(u.ncols()),
            top_norm: 0.0,
        };
        for (p, step) in moves {
            let u = u.row(step.from as usize);
            let x = x(step).abs();
            term.top
                .zip_mut_with(&u, |top, u| *top = largest([*top, u * x]));
            term.squares
                .zip_mut_with(&u, |sum, u| *sum += p * (u * x).powi(2).max(1e-300));
            term.top_norm = largest([term.top_norm, length(u) * x]);
        }
        term
    }

    fn top_entry(&self) -> f64 {
        largest(self.top.iter().copied())
    }

    fn deviation(&self) -> f64 {
        largest(self.squares.iter().copied()).sqrt()
    }

    fn root_mean_square(&self) -> f64 {
        self.squares.sum().sqrt()
    }
}

/// The terms for `x = δ*`, `x = ‖g‖₂` and `x = r`.
pub(super) struct Terms {
    at_fixed_point: Term,
    slope: Term,
    reward: Term,
    /// `√K`, where `K = ‖E[‖u‖²ggᵀ]‖`: how fast the root mean square of a step grows with the error.
    step_slope: f64,
}

/// `√K`. The sum over the moves goes through the states, so that it takes no `d²` for each move.
fn step_slope(moves: &[(f64, Move)], discount: f64, u: ArrayView2<f64>, v: ArrayView2<f64>) -> f64 {
    let lengths: Vec<_> = v.rows().into_iter().map(length).collect();
    let squares: Vec<_> = u.rows().into_iter().map(|row| dot(row, row)).collect();
    let mut by_state = Array2::zeros(v.dim());
    let mut g = Array1::zeros(v.ncols());
    let mut uncancelled = 0.0;
    for (p, step) in moves {
        let (state, next) = (step.from as usize, step.next as usize);
        let weight = p * squares[state];
        g.assign(&v.row(next));
        g.zip_mut_with(&v.row(state), |g, here| *g = discount * *g - here);
        by_state.row_mut(next).scaled_add(weight * discount, &g);
        by_state.row_mut(state).scaled_add(-weight, &g);
        uncancelled += weight * length(g.view()) * (lengths[state] + lengths[next]);
    }
    let rounding = f64::EPSILON * (moves.len() + v.nrows() + 8) as f64 * uncancelled;
    (spectral_norm(product(v.t(), by_state.view()).view()) + rounding).sqrt()
}

impl Terms {
    /// `values` is `Φθ*`.
    pub fn new(
        moves: &[(f64, Move)],
        discount: f64,
        u: ArrayView2<f64>,
        v: ArrayView2<f64>,
        values: ArrayView1<f64>,
    ) -> Self {
        let change = |m: &Move| {
            v.row(m.next as usize)
                .iter()
                .zip(v.row(m.from as usize))
                .map(|(next, here)| (discount * next - here).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        Self {
            at_fixed_point: Term::new(moves, u, |m| {
                m.reward + discount * values[m.next as usize] - values[m.from as usize]
            }),
            slope: Term::new(moves, u, change),
            reward: Term::new(moves, u, |m| m.reward),
            step_slope: step_slope(moves, discount, u, v),
        }
    }

    /// A bound on `‖W(sample − θ)‖∞`, as a function of `‖θ‖`.
    pub fn sample_bound(&self) -> Growth {
        Growth::linear(self.reward.top_entry(), self.slope.top_entry())
    }

    /// The root mean square of a whole step, where `doubt` is the error of the `θ*` in use.
    pub fn step(&self, doubt: f64) -> Growth {
        // The second is the trace of the same matrix.
        let slope = self.step_slope.min(self.slope.root_mean_square());
        Growth::linear(
            self.at_fixed_point.root_mean_square() + slope * doubt,
            slope,
        )
    }

    /// `offset` is `‖αb‖`, and `doubt` the error of the `θ*` in use.
    pub fn noise(&self, drift: ArrayView2<f64>, offset: f64, doubt: f64) -> Noise {
        let growth = |at_zero: f64, slope: f64| Growth::linear(at_zero + slope * doubt, slope);
        let size_slope = largest(
            self.slope
                .top
                .iter()
                .zip(drift.rows())
                .map(|(top, row)| top + length(row)),
        );
        Noise {
            multiplicative_in_mean: Some(libm::hypot(
                self.reward.root_mean_square(),
                self.slope.root_mean_square(),
            )),
            root_mean_square: Some(growth(
                self.at_fixed_point.root_mean_square(),
                self.slope.root_mean_square(),
            )),
            profile: Some(Profile {
                deviation: growth(self.at_fixed_point.deviation(), self.slope.deviation()),
                size: growth(self.at_fixed_point.top_entry(), size_slope),
                noisy_coordinates: drift.nrows(),
            }),
            ..Noise::multiplicative(libm::hypot(
                self.reward.top_norm + offset,
                self.slope.top_norm + spectral_norm(drift),
            ))
        }
    }
}
