//! Algorithms that keep a state of their own. Each is an [`UpdateRule`](sa_core::UpdateRule), which no theorem
//! covers.

mod actor;
mod double_q;
mod expected_sarsa;
mod on_policy;
mod sarsa;
mod td_lambda;

pub use actor::Exploration;
pub use double_q::DoubleQLearning;
pub use expected_sarsa::ExpectedSarsa;
pub use sarsa::Sarsa;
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
