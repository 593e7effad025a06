//! Runs whose samples are not plain independent draws from the model.

use super::{Data, OwnedInput};
use crate::{Algorithm, AnswerError, Ties};

/// How the actions of a trajectory are chosen.
#[derive(Clone, Debug)]
pub enum Behaviour {
    /// Every action of a state is as likely as any other.
    Uniform,
    /// Each pair's probability within its state.
    Given(Data<Vec<f64>>),
    /// Uniformly with this probability, and otherwise greedily. No envelope covers it.
    EpsilonGreedy(f64),
}

impl Behaviour {
    /// `uniform`, `epsilon-greedy:E` or a file.
    ///
    /// # Errors
    ///
    /// If `E` is missing, or is not above 0 and at most 1.
    pub fn named(name: &str) -> Result<Self, AnswerError> {
        let lower = name.trim().to_lowercase();
        let (kind, epsilon) = lower.split_once(':').unwrap_or((&lower, ""));
        match kind {
            "uniform" if epsilon.is_empty() => Ok(Self::Uniform),
            "epsilon-greedy" | "epsilon_greedy" => match epsilon.trim().parse() {
                Ok(epsilon) if 0.0 < epsilon && epsilon <= 1.0 => Ok(Self::EpsilonGreedy(epsilon)),
                _ => Err(AnswerError::Value {
                    key: "behaviour",
                    expected: "epsilon-greedy:E, with E above 0 and at most 1",
                    value: name.into(),
                }),
            },
            _ => Ok(Self::Given(Data::File(OwnedInput::named(name)))),
        }
    }
}

/// A run along one trajectory, which begins again whenever it ends.
#[derive(Clone, Debug, Default)]
pub struct Trajectory {
    /// For learning Q-values. The default is the uniform one, or for SARSA and Expected SARSA ε-greedy at 0.1.
    pub behaviour: Option<Behaviour>,
    /// For ε-greedy actions.
    pub ties: Ties,
    /// `ω`, if the `n`-th visit to a pair is to have the learning rate `1/n^ω` times the stepsize.
    pub visit_power: Option<f64>,
}

impl Trajectory {
    /// Whether the algorithm only runs along a trajectory. A trace alone chooses TD(λ).
    pub(crate) fn is_implied(algorithm: Option<Algorithm>, trace: Option<f64>) -> bool {
        algorithm.map_or(trace.is_some(), |it| it.row().needs_trajectory)
    }

    /// The same, with the algorithm's own behaviour if it has none.
    pub(crate) fn for_algorithm(self, algorithm: Option<Algorithm>) -> Self {
        let epsilon = algorithm.and_then(|it| it.row().epsilon);
        Self {
            behaviour: self.behaviour.or(epsilon.map(Behaviour::EpsilonGreedy)),
            ..self
        }
    }
}

/// A Pareto term `X` that is added to every reward, with `E|X|^order = size^order`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RewardNoise {
    /// Above 1 and at most 2.
    pub order: f64,
    /// The root of that moment.
    pub size: f64,
}
