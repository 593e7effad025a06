//! The change of variables `y = Wx` behind weighted and quadratic norms.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use crate::{Norm, NormError};

#[derive(Clone, PartialEq)]
pub(crate) enum Map {
    Identity,
    Divide(Arc<[f64]>),
    /// Upper triangular.
    Triangular(Arc<Array2<f64>>),
}

impl Map {
    /// The factor `W` of `form = WᵀW`, in plain arithmetic so that it is the same on every processor.
    pub(crate) fn cholesky(form: ArrayView2<f64>) -> Result<Self, NormError> {
        let dim = form.nrows();
        if form.ncols() != dim {
            return Err(NormError::Length {
                given: form.ncols(),
                dim,
            });
        }
        let mut w = Array2::<f64>::zeros((dim, dim));
        for row in 0..dim {
            for column in row..dim {
                let known: f64 = (0..row).map(|i| w[[i, row]] * w[[i, column]]).sum();
                let rest = form[[row, column]] - known;
                if column == row {
                    if !(rest.is_finite() && rest > 1e-14 * form[[row, row]]) {
                        return Err(NormError::NotPositiveDefinite { row, pivot: rest });
                    }
                    w[[row, row]] = rest.sqrt();
                    continue;
                }
                let skew = (form[[row, column]] - form[[column, row]]).abs();
                if skew.is_nan()
                    || skew > 1e-9 * form[[row, row]].sqrt() * form[[column, column]].sqrt()
                {
                    return Err(NormError::NotSymmetric { row, column });
                }
                w[[row, column]] = rest / w[[row, row]];
            }
        }
        Ok(Self::Triangular(Arc::new(w)))
    }

    /// Entry `i` of `Wx`.
    #[inline(always)]
    pub(crate) fn entry(&self, i: usize, x: impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Identity => x(i),
            Self::Divide(weights) => x(i) / weights[i],
            Self::Triangular(w) => (i..w.ncols()).map(|j| w[[i, j]] * x(j)).sum(),
        }
    }
}

impl Norm {
    /// Replaces `x` by its coordinates `Wx`. A vector of the wrong length becomes NaN.
    #[inline]
    pub fn to_coordinates(&self, x: &mut [f64]) {
        if x.len() != self.dim {
            x.fill(f64::NAN);
        } else if !matches!(self.map, Map::Identity) {
            for i in 0..self.dim {
                x[i] = self.map.entry(i, |j| x[j]);
            }
        }
    }

    /// Replaces coordinates `y` by the vector `W⁻¹y`. A vector of the wrong length becomes NaN.
    #[inline]
    pub fn from_coordinates(&self, y: &mut [f64]) {
        match &self.map {
            _ if y.len() != self.dim => y.fill(f64::NAN),
            Map::Identity => {}
            Map::Divide(weights) => {
                for (y, w) in y.iter_mut().zip(weights.iter()) {
                    *y *= w;
                }
            }
            Map::Triangular(w) => {
                for i in (0..self.dim).rev() {
                    let known: f64 = (i + 1..self.dim).map(|j| w[[i, j]] * y[j]).sum();
                    y[i] = (y[i] - known) / w[[i, i]];
                }
            }
        }
    }

    /// A factor `c` with `|xᵢ| ≤ c‖x‖` for every entry of every `x`. It turns an error in this norm
    /// into a plain one. For all but a custom norm it is the least such factor.
    pub fn entry_factor(&self) -> f64 {
        let stretch = match &self.map {
            Map::Identity => 1.0,
            Map::Divide(weights) => crate::largest(weights.iter().copied()),
            // The norm is Euclidean in the coordinates, so this is the longest row of W⁻¹.
            Map::Triangular(_) => {
                let mut squares = vec![0.0; self.dim];
                for j in 0..self.dim {
                    let mut column = vec![0.0; self.dim];
                    column[j] = 1.0;
                    self.from_coordinates(&mut column);
                    for (sum, entry) in squares.iter_mut().zip(column) {
                        *sum += entry * entry;
                    }
                }
                crate::largest(squares).sqrt() * (1.0 + 1e-12)
            }
        };
        stretch / self.against_max().lower()
    }

    /// The least `c` with `‖Wx‖∞ ≤ c‖x‖∞` for all `x`.
    pub fn coordinate_stretch(&self) -> f64 {
        match &self.map {
            Map::Identity => 1.0,
            Map::Divide(weights) => crate::largest(weights.iter().map(|w| w.recip())),
            Map::Triangular(w) => crate::largest(
                w.rows()
                    .into_iter()
                    .map(|row| row.iter().map(|w| w.abs()).sum()),
            ),
        }
    }
}
