//! The results of S. Chandak, *Concentration and Mean-Square Bounds for Contractive Stochastic
//! Approximation: A Unified Elementary Approach*, with the paper's own constants.
//!
//! The iteration is `x_{k+1} = x_k + β/(k + h)·(f(x_k) − x_k + M_{k+1})`, where `f` is a
//! `λ`-contraction. Throughout, `λ' = 1 − λ` and `e₀ = ‖x₀ − x*‖`. A theorem whose conditions fail
//! gives an error that names the condition, the value given and the value needed.

pub mod lemmas;
mod rate;
mod setting;
mod theorem_1;
mod theorem_2_5;
mod theorem_c16;
mod theorem_c18;

pub use rate::{PaperDelta, Rate};
pub use theorem_1::Theorem1;
pub use theorem_2_5::Theorem2_5;
pub use theorem_c16::TheoremC16;
pub use theorem_c18::TheoremC18;
