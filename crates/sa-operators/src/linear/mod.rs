//! Affine maps: given outright, or as the mean of TD(0) with linear features.

mod affine;
pub(crate) mod dense;
mod kernel;
mod moments;
mod noise;
mod rounding;
mod scaling;
mod td;
mod trajectory;

pub use affine::affine;
pub(crate) use moments::largest_root_mean_squares;
pub use td::LinearTd;
pub use trajectory::TrajectoryTd;
