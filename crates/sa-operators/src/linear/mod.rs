//! Affine maps, TD(0) with linear features, and SGD for linear and logistic regression.

mod affine;
pub(crate) mod dense;
mod kernel;
mod moments;
mod noise;
mod regression;
mod rounding;
mod scaling;
mod td;
mod trajectory;

pub use affine::affine;
pub(crate) use moments::largest_root_mean_squares;
pub use regression::{Loss, Regression, RegressionError};
pub use td::LinearTd;
pub use trajectory::TrajectoryTd;
