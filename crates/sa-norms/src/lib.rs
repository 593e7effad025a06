#![doc = include_str!("../README.md")]

mod constants;
mod coordinates;
mod error;
mod evaluate;
mod span;
mod stored;

use std::{fmt, sync::Arc};

pub use constants::Equivalence;
use coordinates::Map;
pub use error::NormError;
pub use evaluate::{LEAST_SUM_OF_SQUARES, euclidean_length, largest};
pub use ndarray;
use ndarray::{ArrayView1, ArrayView2, AsArray};

type NormFn = dyn Fn(ArrayView1<f64>) -> f64 + Send + Sync;

#[derive(Clone)]
enum Base {
    /// `ℓp`; `p` is infinite for the max norm.
    Lp(f64),
    /// `(max − min)/2`.
    HalfSpan,
    Custom {
        of: Arc<NormFn>,
        euclidean: Equivalence,
        max: Equivalence,
    },
}

impl PartialEq for Base {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Lp(ours), Self::Lp(theirs)) => ours == theirs,
            (Self::HalfSpan, Self::HalfSpan) => true,
            (Self::Custom { of: ours, .. }, Self::Custom { of: theirs, .. }) => {
                Arc::ptr_eq(ours, theirs)
            }
            _ => false,
        }
    }
}

/// A norm on `ℝᵈ`, of the form `‖x‖ = plain(Wx)`. It is cheap to clone.
///
/// The entries of `Wx` are the *coordinates* of `x`. `W` is the identity unless the norm is weighted
/// or quadratic. A [custom](Self::custom) norm equals only its clones, and cannot be serialised.
#[derive(Clone, PartialEq)]
pub struct Norm {
    dim: usize,
    base: Base,
    map: Map,
}

impl Norm {
    /// The `ℓp` norm, for `1 ≤ p ≤ ∞`.
    ///
    /// # Errors
    ///
    /// If `p` is below 1, or `dim` is 0.
    pub fn lp(p: f64, dim: usize) -> Result<Self, NormError> {
        if p.is_nan() || p < 1.0 {
            return Err(NormError::Exponent(p));
        }
        Self::plain(Base::Lp(p), dim)
    }

    /// The max norm, `ℓ∞`.
    ///
    /// # Errors
    ///
    /// If `dim` is 0.
    pub fn max(dim: usize) -> Result<Self, NormError> {
        Self::lp(f64::INFINITY, dim)
    }

    /// The Euclidean norm, `ℓ2`.
    ///
    /// # Errors
    ///
    /// If `dim` is 0.
    pub fn euclidean(dim: usize) -> Result<Self, NormError> {
        Self::lp(2.0, dim)
    }

    /// `√(xᵀSx)`, for a symmetric positive definite `S`. For `‖Wx‖₂`, pass `WᵀW`.
    ///
    /// # Errors
    ///
    /// If the matrix is empty, or is not square, symmetric and positive definite.
    pub fn quadratic(form: ArrayView2<f64>) -> Result<Self, NormError> {
        Ok(Self {
            map: Map::cholesky(form)?,
            ..Self::euclidean(form.nrows())?
        })
    }

    /// Your own norm, with its equivalence constants against `ℓ2` and against `ℓ∞`.
    ///
    /// The constants are taken on trust, after a check on the unit vectors and on `(1, …, 1)`.
    ///
    /// ```
    /// use sa_norms::{Equivalence, Norm};
    ///
    /// // |x₀| + ‖x‖∞ lies between ‖x‖∞ and 2‖x‖∞.
    /// let max = Equivalence::new(1.0, 2.0)?;
    /// let euclidean = Equivalence::new(0.5, 2.0)?;
    /// let norm = Norm::custom(4, euclidean, max, |x| x[0].abs() + sa_norms::largest(x.iter().copied()))?;
    /// assert_eq!(norm.concentration_constant(), 4.0);
    /// # Ok::<(), sa_norms::NormError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `dim` is 0, or that check fails.
    pub fn custom(
        dim: usize,
        euclidean: Equivalence,
        max: Equivalence,
        of: impl Fn(ArrayView1<f64>) -> f64 + Send + Sync + 'static,
    ) -> Result<Self, NormError> {
        let norm = Self::plain(
            Base::Custom {
                of: Arc::new(of),
                euclidean,
                max,
            },
            dim,
        )?;
        let units = (0..dim.min(64)).map(|i| (0..dim).map(|j| f64::from(i == j)).collect());
        for x in units.chain([vec![1.0; dim]]) {
            let value = norm.of(&x);
            euclidean.check(value, x.iter().sum::<f64>().sqrt())?;
            max.check(value, 1.0)?;
        }
        Ok(norm)
    }

    /// This norm of `x / weights`: a large weight makes its entry count for less.
    ///
    /// # Errors
    ///
    /// If the norm is not plain, or the weights are not one positive number for each entry.
    pub fn weighted<'a>(self, weights: impl AsArray<'a, f64>) -> Result<Self, NormError> {
        let weights = weights.into();
        if !matches!(self.map, Map::Identity) || self.is_half_span() {
            return Err(NormError::AlreadyWeighted);
        }
        if weights.len() != self.dim {
            return Err(NormError::Length {
                given: weights.len(),
                dim: self.dim,
            });
        }
        if let Some(index) = weights.iter().position(|w| !(w.is_normal() && *w > 0.0)) {
            return Err(NormError::Weight {
                index,
                value: weights[index],
            });
        }
        Ok(Self {
            map: Map::Divide(weights.iter().copied().collect()),
            ..self
        })
    }

    fn plain(base: Base, dim: usize) -> Result<Self, NormError> {
        if dim == 0 {
            return Err(NormError::Empty);
        }
        Ok(Self {
            dim,
            base,
            map: Map::Identity,
        })
    }

    /// The dimension `d`.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Whether this is `ℓ∞` without weights.
    pub fn is_max(&self) -> bool {
        matches!(
            (&self.base, &self.map),
            (Base::Lp(f64::INFINITY), Map::Identity)
        )
    }

    /// The `p` of the plain norm: infinite for a max norm, 2 for a quadratic one, and otherwise `None`.
    pub fn exponent(&self) -> Option<f64> {
        match self.base {
            Base::Lp(p) => Some(p),
            Base::HalfSpan | Base::Custom { .. } => None,
        }
    }

    /// The weights, if the norm has them.
    pub fn weights(&self) -> Option<&[f64]> {
        match &self.map {
            Map::Divide(weights) => Some(weights),
            _ => None,
        }
    }
}

impl fmt::Display for Norm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.map {
            Map::Triangular(_) => return f.write_str("quadratic"),
            Map::Divide(_) => f.write_str("weighted ")?,
            Map::Identity => {}
        }
        match self.base {
            Base::Lp(f64::INFINITY) => f.write_str("max"),
            Base::Lp(p) => write!(f, "ℓ{p}"),
            Base::HalfSpan => f.write_str("half-span"),
            Base::Custom { .. } => f.write_str("custom"),
        }
    }
}

impl fmt::Debug for Norm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} norm in dimension {}", self.dim)
    }
}
