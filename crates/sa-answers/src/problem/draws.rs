//! Runs whose samples are not plain independent draws from the model.

use sa_core::Operator;
use sa_operators::{AdaptiveQLearning, TrajectoryQLearning, TrajectoryTd};

use super::{Data, Loaded, Method, OwnedInput};
use crate::{AnswerError, Ties, Update, settings::forbid};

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
    /// For Q-learning. The default is the uniform one.
    pub behaviour: Option<Behaviour>,
    /// For ε-greedy actions.
    pub ties: Ties,
    /// `ω`, if the `n`-th visit to a pair is to have the learning rate `1/n^ω` times the stepsize.
    pub visit_power: Option<f64>,
}

/// A Pareto term `X` that is added to every reward, with `E|X|^order = size^order`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RewardNoise {
    /// Above 1 and at most 2.
    pub order: f64,
    /// The root of that moment.
    pub size: f64,
}

/// A [`Trajectory`] whose files have been read.
#[derive(Clone, Debug)]
pub(crate) struct Along {
    pub behaviour: Option<Vec<f64>>,
    pub start: Option<Vec<f64>>,
    pub epsilon: Option<f64>,
    pub ties: Ties,
    pub visit_power: Option<f64>,
}

impl Along {
    pub fn operator(self, loaded: Loaded) -> Result<(Box<dyn Operator>, Update), AnswerError> {
        let discount = loaded.criterion.discount();
        let start = self.start.as_deref();
        if let Method::Linear(features, _) = &loaded.method {
            forbid(
                &[("visit-power", self.visit_power.is_some())],
                "with features",
            )?;
            let td = TrajectoryTd::new(&loaded.mdp, discount, features.view(), start)?;
            let update = Update::Linear {
                scale: td.learning_rate_scale(),
                value_factor: td.plain_error_factor(),
            };
            return Ok((Box::new(td), update));
        }
        let fixed =
            TrajectoryQLearning::new(loaded.mdp, discount, self.behaviour.as_deref(), start)?;
        if self.epsilon.is_none() && self.visit_power.is_none() {
            return Ok((Box::new(fixed), Update::OneEntry));
        }
        let update = self
            .visit_power
            .map_or(Update::OneEntry, |power| Update::ByVisits { power });
        let adaptive = AdaptiveQLearning::new(fixed, self.epsilon, self.visit_power)?;
        let adaptive = match self.ties {
            Ties::First => adaptive.taking_the_first_of_ties(),
            Ties::Random => adaptive,
        };
        Ok((Box::new(adaptive), update))
    }
}
