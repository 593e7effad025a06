//! Algorithms that keep a state of their own. Each is an [`UpdateRule`](sa_core::UpdateRule), which no theorem
//! covers.
//!
//! Each update is written over a lane type. A single run takes it with one lane, and a block with vectors.

/// Evaluates `work` with `lane` as the lane type of a single run.
macro_rules! alone {
    ($lane:ident => $work:expr) => {{
        use sa_core::kernel::{Scalar, fearless_simd};
        let level = fearless_simd::Level::baseline();
        #[cfg(target_arch = "x86_64")]
        let result = {
            let $lane = Scalar(level.as_sse2().expect("every x86-64 processor has SSE2"));
            $work
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, simd => {
            let $lane = Scalar(simd);
            $work
        });
        result
    }};
}

mod actor;
mod control;
mod double_q;
mod double_sweep;
mod on_policy;
mod row;
mod sarsa;
mod table;
mod td_lambda;
mod traces;
mod walk;

pub use actor::Exploration;
pub use double_q::DoubleQLearning;
pub use sarsa::{ExpectedSarsa, OnPolicy, Sarsa};
pub use td_lambda::{TdLambda, Traces};

use crate::Operator;

/// The point that an algorithm converges to, and a bound on its error.
#[derive(Clone, Debug)]
struct Target {
    point: Vec<f64>,
    error: f64,
}

impl Target {
    fn of(operator: &impl Operator) -> Self {
        Self {
            point: operator.fixed_point().to_vec(),
            error: operator.fixed_point_error(),
        }
    }
}
