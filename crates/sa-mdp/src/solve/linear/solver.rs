//! Solving a chain's system with the cheapest factors that will do.

use super::{
    Matrix, Side,
    factor::Factors,
    krylov::{Convergence, Pace, System},
    matrix::Shape,
    order::Order,
};

/// The most memory that factors may take, as a multiple of the first allowance.
const MOST_EFFORT: usize = 64;

/// A solve of more steps than this earns the next chain better factors, up to [`AMPLE_EFFORT`].
const MANY_STEPS: usize = 12;
const AMPLE_EFFORT: usize = 16;

/// Solves the systems of one chain after another.
#[derive(Default)]
pub(super) struct Solver {
    factors: Option<Factors>,
    /// The memory allowed to the next factors. At 0 there are none.
    effort: usize,
}

impl Solver {
    /// A solver that begins with factors, whatever the shape of the chain.
    pub(super) fn factoring() -> Self {
        Self {
            effort: 1,
            ..Self::default()
        }
    }

    /// Drops what a change of the chain has made stale.
    pub(super) fn forget(&mut self) {
        self.factors = None;
    }

    /// Whether it holds exact factors of the present chain.
    pub(super) fn is_ready(&self) -> bool {
        self.factors.as_ref().is_some_and(|factors| factors.exact)
    }

    /// Improves `x` until the residual is within `accuracy`, or is only rounding, and returns
    /// `None`; or returns the residual at which it stalled.
    pub fn solve(
        &mut self,
        chain: &Matrix,
        side: Side,
        b: &[f64],
        x: &mut [f64],
        accuracy: f64,
    ) -> Option<f64> {
        if self.effort == 0 && chain.shape() != Shape::Wide {
            self.effort = 1;
        }
        let mut work = vec![0.0; chain.states];
        loop {
            if self.factors.is_none() && self.effort > 0 {
                self.factors = Some(Factors::new(chain, Order::new(chain), self.effort));
            }
            let factors = self.factors.as_ref();
            if let Some(factors) = factors.filter(|factors| factors.exact) {
                factors.solve(side, b, x, &mut work);
                return None;
            }
            let shallow = factors.is_some_and(|factors| factors.order.is_shallow());
            let (steps, share) = match self.effort {
                0 => (40, 1e-2),
                _ if shallow || self.effort >= MOST_EFFORT => (400, 0.9),
                _ => (30, 1e-2),
            };
            let mut system = System {
                chain,
                factors,
                side,
                work: &mut work,
            };
            match system.solve(b, x, accuracy, Pace { steps, share }) {
                Convergence::Solved { steps } => {
                    if steps > MANY_STEPS && !shallow && (1..AMPLE_EFFORT).contains(&self.effort) {
                        self.effort *= 4;
                    }
                    return None;
                }
                Convergence::Slow { residual } if self.effort >= MOST_EFFORT => {
                    return Some(residual);
                }
                Convergence::Slow { .. } => {
                    self.effort = (4 * self.effort).max(1);
                    self.forget();
                }
            }
        }
    }
}
