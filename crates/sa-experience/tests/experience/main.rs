//! The bounds against closed forms and the exact solver. `cargo xtask validate` counts how often they fail.

mod assumptions;
mod beyond;
mod bounds;
mod bracket;
mod counts;
mod cut_offs;
mod episodes;
mod from_start;
mod horizon;
mod learning;
mod means;
mod starts;
mod support;
