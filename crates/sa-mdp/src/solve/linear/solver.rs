//! Solving a chain's system with the cheapest factors that will do.

use super::{
    Matrix, Side,
    factor::Factors,
    krylov::{Convergence, Pace, System},
    matrix::{Change, Shape},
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
    /// The order of the last factors, if only probabilities have changed since.
    order: Option<Order>,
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
    pub(super) fn forget(&mut self, change: Change) {
        if change >= Change::Probabilities
            && let Some(factors) = self.factors.take()
        {
            self.order = Some(factors.order);
        }
        if change == Change::Successors {
            self.order = None;
        }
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
                let order = self.order.take().unwrap_or_else(|| Order::new(chain));
                self.factors = Some(Factors::new(chain, order, self.effort));
            }
            let factors = self.factors.as_ref();
            if let Some(factors) = factors.filter(|factors| factors.exact) {
                factors.solve(side, b, x, &mut work);
                return None;
            }
            let shallow = factors.is_some_and(|factors| factors.order.is_shallow());
            let pace = match self.effort {
                0 => Pace {
                    steps: 40,
                    share: 1e-2,
                },
                _ if shallow || self.effort >= MOST_EFFORT => Pace {
                    steps: 400,
                    share: 0.9,
                },
                _ => Pace {
                    steps: 30,
                    share: 1e-2,
                },
            };
            match (System {
                chain,
                factors,
                side,
                work: &mut work,
            })
            .solve(b, x, accuracy, pace)
            {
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
                    self.forget(Change::Probabilities);
                }
            }
        }
    }
}
