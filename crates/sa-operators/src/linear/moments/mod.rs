//! The exact mean-square error of TD(0) with independent draws. The manual's page on the band has the recursion
//! for `Σ = E eeᵀ`, where `e` is the error followed by a 1.

mod features;
mod recursion;
mod table;

pub(crate) use table::largest_root_mean_squares;
