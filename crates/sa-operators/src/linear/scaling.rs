//! Finding the norm and the scale `α` in which `I − αA` contracts.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2};
use sa_core::{
    Norm,
    norms::{NormError, largest},
};

use super::dense::{self, product};
use crate::OperatorError;

pub(super) struct Scaling {
    pub norm: Norm,
    pub alpha: f64,
    pub factor: f64,
}

/// `gram` is `Φᵀdiag(μ)Φ`.
pub(super) fn find(a: ArrayView2<f64>, gram: ArrayView2<f64>) -> Result<Scaling, OperatorError> {
    let size = largest(gram.iter().copied());
    let shrunk = &gram - &Array2::from_diag(&(&gram.diag() * 1e-12));
    let dependent = match Norm::quadratic(shrunk.view()) {
        Err(NormError::NotPositiveDefinite { row, .. }) => Some(row + 1),
        _ => None,
    };
    // If A + Aᵀ is positive definite, as it is on the policy's own distribution, no eigenvalue is needed.
    if dependent.is_none()
        && Norm::quadratic((&a + &a.t()).view()).is_ok()
        && let Ok(scaling) = best_scale(a, Norm::euclidean(a.nrows())?)
    {
        return Ok(scaling);
    }
    let (real, imaginary) = dense::leftmost_eigenvalue(a);
    // Dependent features put an eigenvalue at 0, so only a clearly negative one outranks them.
    let diverges = real < -1e-9 * size;
    match dependent {
        Some(column) if !diverges => Err(OperatorError::DependentFeatures { column }),
        _ if real <= 0.0 => Err(OperatorError::Unstable { real, imaginary }),
        _ => best_scale(a, Norm::quadratic(lyapunov(a, size).view())?),
    }
}

/// Minimises `‖I − αA‖`, which is convex in `α`, by golden section in `ln α`.
fn best_scale(a: ArrayView2<f64>, norm: Norm) -> Result<Scaling, OperatorError> {
    let c = dense::in_coordinates(a, &norm);
    // The rounding of α makes the search meet many points twice.
    let mut known = BTreeMap::new();
    let mut factor = |alpha: f64| {
        *known
            .entry(alpha.to_bits())
            .or_insert_with(|| dense::spectral_norm((Array2::eye(a.nrows()) - &c * alpha).view()))
    };
    // Three digits, so that α is the same on every processor.
    let round = |log: f64| sa_core::significant(libm::exp(log), 3);
    let top = libm::log(2.0 / dense::spectral_norm(c.view()));
    let (mut low, mut high) = (top - 16.0, top);
    while high - low > 0.002 {
        let inner = 0.382 * (high - low);
        if factor(round(low + inner)) < factor(round(high - inner)) {
            high -= inner
        } else {
            low += inner
        }
    }
    let alpha = round(low);
    match factor(alpha) {
        factor if factor < 1.0 => Ok(Scaling {
            norm,
            alpha,
            factor,
        }),
        factor => Err(OperatorError::NotContracting { factor }),
    }
}

/// `S` with `AᵀS + SA` a multiple of `I`, scaled to a largest entry of 1, by Smith's doubling method.
fn lyapunov(a: ArrayView2<f64>, shift: f64) -> Array2<f64> {
    let eye = Array2::<f64>::eye(a.nrows());
    let inverse = dense::solve((&eye + &a / shift).view(), eye.view());
    let mut s = product(inverse.t(), inverse.view());
    let mut power = &inverse * 2.0 - &eye;
    for _ in 0..64 {
        if largest(power.iter().copied()) < 1e-10 {
            break;
        }
        s = &s + &product(product(power.t(), s.view()).view(), power.view());
        power = product(power.view(), power.view());
    }
    (&s + &s.t()) / (2.0 * largest(s.iter().copied()))
}
