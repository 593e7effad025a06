//! A data set that has been checked, and the sums over its rows.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1};
use sa_core::{Requirement::NonNegative, norms::largest};

use super::loss::{Loss, Objective};
use crate::{
    OperatorError,
    linear::dense::{MOST_COLUMNS, dot},
};

/// Sizes for which no sum of fourth powers overflows or underflows.
const SIZES: std::ops::RangeInclusive<f64> = 1e-30..=1e30;

/// Why a data set gives no [`Regression`](super::Regression).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum RegressionError {
    #[error(
        "the features have {rows} rows and {columns} columns, but need from 1 to {} rows and from 1 to {MOST_COLUMNS} columns",
        u32::MAX
    )]
    Shape { rows: usize, columns: usize },
    #[error("the features have {rows} rows, but there are {targets} targets")]
    TargetCount { rows: usize, targets: usize },
    #[error("the feature in row {row} and column {column} (from 0) is {value}, but must be finite")]
    Feature {
        row: usize,
        column: usize,
        value: f64,
    },
    #[error("the target in row {row} (from 0) is {value}, but must be finite")]
    Target { row: usize, value: f64 },
    #[error(
        "the size of {what} is {size:e}, but must be 0 or from 1e-30 to 1e30: rescale the data"
    )]
    Size { what: &'static str, size: f64 },
    #[error("logistic regression needs labels with exactly two values, but these have {found}")]
    Classes { found: usize },
    #[error("the logistic loss is not strongly convex by itself: give `ridge` above 0")]
    NoRidge,
    #[error(
        "the loss is flat in some direction, or too nearly so for double precision: drop the columns that depend \
         on others, put the columns on one scale, or give `ridge` above {least_ridge:.0e}"
    )]
    Singular { least_ridge: f64 },
}

#[derive(Clone, Debug)]
pub(super) struct Data {
    pub features: Array2<f64>,
    /// Labels are 0 and 1.
    pub targets: Array1<f64>,
    pub objective: Objective,
}

fn check_numbers(
    features: ArrayView2<f64>,
    targets: ArrayView1<f64>,
) -> Result<(), RegressionError> {
    let (rows, columns) = features.dim();
    if !(1..=u32::MAX as usize).contains(&rows) || !(1..=MOST_COLUMNS).contains(&columns) {
        return Err(RegressionError::Shape { rows, columns });
    }
    if targets.len() != rows {
        let targets = targets.len();
        return Err(RegressionError::TargetCount { rows, targets });
    }
    if let Some(((row, column), &value)) = features.indexed_iter().find(|it| !it.1.is_finite()) {
        return Err(RegressionError::Feature { row, column, value });
    }
    match targets.indexed_iter().find(|it| !it.1.is_finite()) {
        Some((row, &value)) => Err(RegressionError::Target { row, value }),
        None => Ok(()),
    }
}

fn as_zeros_and_ones(labels: ArrayView1<f64>) -> Result<Array1<f64>, RegressionError> {
    let sorted = labels.iter().copied().sorted_by(f64::total_cmp);
    match sorted.dedup().collect_vec()[..] {
        [_, greater] => Ok(labels.mapv(|label| f64::from(label == greater))),
        ref classes => Err(RegressionError::Classes {
            found: classes.len(),
        }),
    }
}

impl Data {
    pub fn new(
        features: ArrayView2<f64>,
        targets: ArrayView1<f64>,
        loss: Loss,
        ridge: f64,
    ) -> Result<Self, OperatorError> {
        NonNegative.check("the ridge", ridge)?;
        check_numbers(features, targets)?;
        let targets = match loss {
            Loss::Squared => targets.to_owned(),
            Loss::Logistic => as_zeros_and_ones(targets)?,
        };
        if loss == Loss::Logistic && ridge == 0.0 {
            return Err(RegressionError::NoRidge.into());
        }
        for (what, size) in [
            ("the largest feature", largest(features.iter().copied())),
            ("the largest target", largest(targets.iter().copied())),
            ("the ridge", ridge),
        ] {
            if size != 0.0 && !SIZES.contains(&size) {
                return Err(RegressionError::Size { what, size }.into());
            }
        }
        Ok(Self {
            features: features.as_standard_layout().into_owned(),
            targets,
            objective: Objective { loss, ridge },
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = ArrayView1<'_, f64>> + Clone {
        self.features.outer_iter()
    }

    /// The most that rounding moves a mean over the rows, as a share of the mean size of its terms.
    pub fn rounding(&self) -> f64 {
        f64::EPSILON * (self.features.nrows() + self.features.ncols() + 16) as f64
    }

    /// Adds `factor` times the gradient of one row's loss and the penalty.
    pub fn add_gradient(
        &self,
        row: usize,
        w: ArrayView1<f64>,
        factor: f64,
        mut sum: ArrayViewMut1<f64>,
    ) {
        let Objective { loss, ridge } = self.objective;
        let a = self.features.row(row);
        let residual = loss.predict(dot(a, w)) - self.targets[row];
        ndarray::azip!((sum in &mut sum, a in a, w in w) *sum += factor * (residual * a + ridge * w));
    }

    /// The mean of those gradients.
    pub fn gradient(&self, w: ArrayView1<f64>) -> Array1<f64> {
        let mut sum = Array1::zeros(w.len());
        for row in 0..self.targets.len() {
            self.add_gradient(row, w, 1.0, sum.view_mut());
        }
        sum / self.targets.len() as f64
    }

    /// The mean of `weight(a)·aaᵀ`.
    pub fn gram(&self, weight: impl Fn(ArrayView1<f64>) -> f64) -> Array2<f64> {
        let dim = self.features.ncols();
        let mut lower = vec![0.0; dim * dim];
        for a in self.rows() {
            let (weight, a) = (weight(a), a.to_vec());
            for (j, sums) in lower.chunks_exact_mut(dim).enumerate() {
                let factor = weight * a[j];
                for (sum, a) in sums.iter_mut().zip(&a[..=j]) {
                    *sum += factor * a;
                }
            }
        }
        let count = self.targets.len() as f64;
        Array2::from_shape_fn((dim, dim), |(j, l)| {
            lower[j.max(l) * dim + j.min(l)] / count
        })
    }
}
