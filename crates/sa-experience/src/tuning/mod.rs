//! Weights, allocation, search, estimates and forecasts. A fault here can cost width or time, but cannot make a
//! bound wrong.

pub(crate) mod allocation;
pub(crate) mod estimate;
pub(crate) mod forecast;
pub(crate) mod fronts;
pub(crate) mod guess;
mod joint_weights;
pub(crate) mod likeliest;
pub(crate) mod search;
pub(crate) mod slopes;
pub(crate) mod sources;
pub(crate) mod sparse;
pub(crate) mod stakes;
mod standard_error;
pub(crate) mod surprise;
pub(crate) mod weights;
