//! Logs in the layouts of common tools, and the mistakes that are made with them.
//!
//! The episodes are simulated here, so the true steps are known whatever the layout.

#[path = "../../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

mod endings;
mod inputs;
mod long;
mod order;
mod padding;
mod processes;
mod questions;
mod side;
mod support;
