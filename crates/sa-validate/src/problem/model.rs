//! A model, its side files and its algorithm.

use std::path::Path;

use sa_core::{Operator, Requirement::UnitInterval, ndarray::Array2};
use sa_operators::{
    AsyncQLearning, LinearTd, Mdp, Objective, QLearning,
    mdp::Model,
    problems, read,
    solve::{Solution, StateList, solve, visiting_distribution},
};

use super::is_file_name;
use crate::{Algorithm, Settings, ValidateError};

pub(super) enum Method {
    EveryPair,
    /// With a probability for each pair, or uniformly.
    OnePair(Option<Vec<f64>>),
    /// With a probability for each state, or by the visiting distribution.
    Linear(Array2<f64>, Option<Vec<f64>>),
}

pub(super) struct Loaded {
    /// For TD(0), the chain of the policy.
    pub mdp: Mdp,
    pub discount: f64,
    pub method: Method,
    pub evaluates_policy: bool,
    pub notes: Vec<String>,
}

/// The exact answer for a model.
#[derive(Clone, Debug)]
pub struct Solved {
    /// The model, for its names. For a given policy, it is that policy's chain.
    pub mdp: Mdp,
    /// The answer. With features, its values are those of the TD fixed point, and it has no Q-values.
    pub solution: Solution,
    /// With features, the TD fixed point.
    pub weights: Option<Vec<f64>>,
    /// Whether the values are those of a given policy, so that there are no actions to choose.
    pub evaluates_policy: bool,
}

fn read_model(
    name: &str,
    settings: &Settings,
    notes: &mut Vec<String>,
) -> Result<Model, ValidateError> {
    let objective = if settings.costs == Some(true) {
        Objective::Costs
    } else {
        Objective::Rewards
    };
    let path = Path::new(name);
    if !is_file_name(name) && !path.is_file() {
        let mut model = problems::by_name(name, settings.discount)?;
        settings.forbid(
            &["outcome", "layout", "transitions", "rewards"],
            "with a built-in problem",
        )?;
        if objective == Objective::Costs {
            model.mdp = model.mdp.with_objective(objective);
        }
        return Ok(model);
    }
    let bad_layout = |value: &String| ValidateError::Value {
        key: "layout",
        expected: "`pymdptoolbox` or `quantecon`",
        value: value.clone(),
    };
    let layout = settings
        .layout
        .as_ref()
        .map(|name| name.parse().map_err(|_| bad_layout(name)))
        .transpose()?;
    let Settings {
        outcome,
        transitions,
        rewards,
        ..
    } = settings.clone();
    let model = read::model(
        path,
        &read::Options {
            outcome,
            layout,
            transitions,
            rewards,
            objective,
        },
    )?;
    let ends = StateList::new(
        &model.mdp,
        (0..model.mdp.state_count()).filter(|&state| model.mdp.pairs(state).is_empty()),
    );
    notes.extend((ends.count > 0).then(|| format!("taken as the end, for having no rows: {ends}")));
    Ok(model)
}

/// At discount 1, a state that only loops at reward 0 is the end.
fn as_discounted_by(mdp: Mdp, discount: f64) -> Mdp {
    if discount == 1.0 { mdp.episodic() } else { mdp }
}

fn chain(mdp: &Mdp, discount: f64, policy: Option<&str>) -> Result<Mdp, ValidateError> {
    let policy = match policy.map(str::to_lowercase).as_deref().zip(policy) {
        None | Some(("uniform", _)) => mdp.uniform_policy(),
        Some(("optimal", _)) => {
            let mut shares = vec![0.0; mdp.pair_count()];
            solve(mdp, discount)?
                .policy
                .into_iter()
                .flatten()
                .for_each(|pair| shares[pair] = 1.0);
            shares
        }
        Some((_, path)) => read::policy(Path::new(path), mdp)?,
    };
    Ok(as_discounted_by(mdp.under_policy(&policy)?, discount))
}

impl Loaded {
    pub fn new(name: &str, settings: &Settings) -> Result<Self, ValidateError> {
        let mut notes = Vec::new();
        let model = read_model(name, settings, &mut notes)?;
        let missing = ValidateError::Missing {
            key: "discount",
            why: "as the model holds none: give --discount, with 1 for a shortest-path problem",
        };
        let discount = UnitInterval.check(
            "the discount",
            settings.discount.or(model.discount).ok_or(missing)?,
        )?;
        let mdp = as_discounted_by(model.mdp, discount);

        let predicts = settings.policy.is_some()
            || settings.features.is_some()
            || settings.start_states.is_some()
            || model.features.is_some();
        let control = if settings.sampling.is_some() {
            Algorithm::AsyncQLearning
        } else {
            Algorithm::QLearning
        };
        let algorithm =
            settings
                .algorithm
                .unwrap_or(if predicts { Algorithm::Td0 } else { control });
        if algorithm != Algorithm::Td0 {
            settings.forbid(
                &["policy", "features", "start-states"],
                "with Q-learning: choose the algorithm td0",
            )?;
            let method = match algorithm {
                Algorithm::AsyncQLearning => Method::OnePair(
                    settings
                        .sampling
                        .as_ref()
                        .map(|path| read::pair_distribution(path, &mdp))
                        .transpose()?,
                ),
                _ => settings
                    .forbid(
                        &["sampling"],
                        "when every pair is drawn at each step: choose async-q-learning or td0",
                    )
                    .map(|()| Method::EveryPair)?,
            };
            return Ok(Self {
                mdp,
                discount,
                method,
                evaluates_policy: false,
                notes,
            });
        }

        let mdp = chain(&mdp, discount, settings.policy.as_deref())?;
        let features = settings
            .features
            .as_ref()
            .map(|path| read::features(path, &mdp))
            .transpose()?
            .or(model.features);
        let visits = |start: &[f64]| visiting_distribution(&mdp, start);
        let sampling = match (&settings.sampling, &settings.start_states) {
            (Some(_), Some(_)) => {
                return Err(ValidateError::Unused {
                    key: "start-states",
                    why: "when `sampling` is given",
                });
            }
            (Some(path), None) => Some(read::state_distribution(path, &mdp)?),
            (None, Some(path)) => Some(visits(&read::state_distribution(path, &mdp)?)?),
            (None, None) if features.is_none() => None,
            (None, None) => model
                .sampling
                .map(Ok)
                .or_else(|| model.start_states.as_deref().map(visits))
                .transpose()?,
        };
        let method = match (features, sampling) {
            (Some(features), sampling) => Method::Linear(features, sampling),
            (None, None) => Method::EveryPair,
            (None, Some(by_state)) => {
                let live: Vec<_> = (0..mdp.state_count())
                    .filter(|&state| !mdp.pairs(state).is_empty())
                    .map(|state| by_state[state])
                    .collect();
                let total = live.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                Method::OnePair(Some(live.iter().map(|share| share / total).collect()))
            }
        };
        Ok(Self {
            mdp,
            discount,
            method,
            evaluates_policy: true,
            notes,
        })
    }

    pub fn operator(self) -> Result<Box<dyn Operator>, ValidateError> {
        Ok(match self.method {
            Method::EveryPair => Box::new(QLearning::new(self.mdp, self.discount)?),
            Method::OnePair(sampling) => Box::new(AsyncQLearning::new(
                self.mdp,
                self.discount,
                sampling.as_deref(),
            )?),
            Method::Linear(features, sampling) => Box::new(LinearTd::new(
                &self.mdp,
                self.discount,
                features.view(),
                sampling.as_deref(),
            )?),
        })
    }

    /// `linear` says whether features were asked for, rather than found in a built-in problem.
    pub fn solve(self, linear: bool) -> Result<Solved, ValidateError> {
        let Self {
            mdp,
            discount,
            evaluates_policy,
            ..
        } = self;
        let (solution, weights) = match self.method {
            Method::Linear(features, sampling) if linear => {
                let td = LinearTd::new(&mdp, discount, features.view(), sampling.as_deref())?;
                let (values, error_bound) = (
                    td.values(td.fixed_point()),
                    td.fixed_point_error() * td.value_error_factor(),
                );
                (
                    Solution::new(
                        values,
                        Vec::new(),
                        vec![None; mdp.state_count()],
                        error_bound,
                    ),
                    Some(td.fixed_point().to_vec()),
                )
            }
            _ => (solve(&mdp, discount)?, None),
        };
        Ok(Solved {
            mdp,
            solution,
            weights,
            evaluates_policy,
        })
    }
}
