use std::path::PathBuf;

use sa_core::{Assumptions, Stepsize};
use sa_theory::{
    FailureProbability, Guarantee, Planner,
    paper::{Theorem1, Theorem2_5},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::values::{Algorithm, Count, NoiseKind, Start, StepsizeRule, as_text};
use crate::{Experiment, ValidateError};

/// One case of a study. Each field is a key of a study file, and an option of the `sa` command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// A model file, or the name of a built-in problem. Without one, the constants below are the problem.
    pub model: Option<String>,
    /// The discount. 1 means a shortest-path problem.
    pub discount: Option<f64>,
    /// Whether the model's numbers are costs.
    pub costs: Option<bool>,
    /// The algorithm. The default is the one that the other settings are for, or else Q-learning.
    pub algorithm: Option<Algorithm>,
    /// For TD(0): `uniform`, `optimal` or a file.
    pub policy: Option<String>,
    /// For TD(0): a file of features.
    pub features: Option<PathBuf>,
    /// A file with the distribution that pairs or states are drawn from.
    pub sampling: Option<PathBuf>,
    /// For TD(0): a file with the distribution of an episode's first state.
    pub start_states: Option<PathBuf>,
    /// Which model to take from a table that stacks several.
    #[serde(deserialize_with = "as_text")]
    pub outcome: Option<String>,
    /// The layout of an archive: `pymdptoolbox` or `quantecon`.
    pub layout: Option<String>,
    /// The key of an archive's transitions.
    pub transitions: Option<String>,
    /// The key of an archive's rewards.
    pub rewards: Option<String>,

    /// The contraction factor.
    pub lambda: Option<f64>,
    /// The size of the noise.
    pub sigma: Option<f64>,
    /// What `sigma` bounds.
    pub noise: Option<NoiseKind>,
    /// `max` or a number `p`, either of which may follow `weighted-`; or `quadratic`.
    #[serde(deserialize_with = "as_text")]
    pub norm: Option<String>,
    /// The dimension.
    pub dim: Option<Count>,
    /// `‖x₀ − x*‖`.
    pub initial_error: Option<f64>,
    /// `‖x*‖`.
    pub fixed_point_norm: Option<f64>,

    /// `β` in `β/(k + h)^power`. The default is `2/(1 − λ)` at power 1, and otherwise 1.
    pub beta: Option<f64>,
    /// `h`. The default makes the first stepsize 1/2, which is `2β` at power 1.
    pub h: Option<f64>,
    /// The power. The default is 1.
    pub power: Option<f64>,
    /// A constant stepsize.
    pub constant: Option<f64>,
    /// A rule that chooses `β` and `h`.
    pub stepsize: Option<StepsizeRule>,
    /// The start. The default is 0.
    pub start: Option<Start>,
    /// The failure probability. The default is 0.05.
    pub delta: Option<f64>,
    /// Whether to add Theorems 1 and 2.5 restarted at `k₀`.
    pub restart: Option<bool>,
    /// The replicates.
    pub replicates: Option<Count>,
    /// The steps of each.
    pub steps: Option<Count>,
    /// The seed. The default is 0.
    pub seed: Option<Count>,
}

impl Settings {
    /// Settings from keys and values, such as those of a parsed command line. Nulls are left out.
    pub fn from_keys(keys: &impl Serialize) -> Result<Self, ValidateError> {
        let parse = |keys| {
            let mut keys: Map<_, _> = serde_json::from_value(serde_json::to_value(keys)?)?;
            keys.retain(|_, value| !value.is_null());
            serde_json::from_value(keys.into())
        };
        parse(keys).map_err(|error: serde_json::Error| ValidateError::Settings {
            message: error.to_string(),
        })
    }

    /// Every key, with null for those that are not set.
    pub(crate) fn all_keys(&self) -> Map<String, Value> {
        serde_json::to_value(self)
            .and_then(serde_json::from_value)
            .unwrap_or_default()
    }

    /// The keys that are set.
    pub(crate) fn keys(&self) -> Map<String, Value> {
        self.all_keys()
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .collect()
    }

    /// An error if any of `keys` is set.
    pub(crate) fn forbid(
        &self,
        keys: &[&'static str],
        why: &'static str,
    ) -> Result<(), ValidateError> {
        let set = self.keys();
        keys.iter()
            .find(|key| set.contains_key(**key))
            .map_or(Ok(()), |key| Err(ValidateError::Unused { key, why }))
    }

    /// The `sa validate` command for these settings, quoted for a POSIX shell.
    pub fn command(&self) -> String {
        let mut words = vec!["sa".to_owned(), "validate".to_owned()];
        for (key, value) in self.keys() {
            match (key.as_str(), spell(&value)) {
                ("model", model) if model.starts_with('-') => words.push(format!("./{model}")),
                ("model", model) => words.push(model),
                _ if value.is_boolean() => {
                    words.extend((value == true).then(|| format!("--{key}")))
                }
                (_, text) if text.starts_with('-') => words.push(format!("--{key}={text}")),
                (_, text) => words.extend([format!("--{key}"), text]),
            }
        }
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// The failure probability.
    pub fn failure_probability(&self) -> Result<FailureProbability, ValidateError> {
        Ok(self
            .delta
            .map(FailureProbability::new)
            .transpose()?
            .unwrap_or_default())
    }

    /// The seed, the replicates and the steps, with their defaults.
    pub fn counts(&self) -> [u64; 3] {
        [
            (self.seed, 0),
            (self.replicates, Experiment::REPLICATES),
            (self.steps, Experiment::STEPS),
        ]
        .map(|(count, default)| count.map_or(default, |count| count.0))
    }

    /// Whether the settings leave the planner no stepsize to choose.
    pub fn fixes_stepsize(&self) -> bool {
        self.stepsize
            .is_some_and(|rule| rule != StepsizeRule::Planned)
            || [self.beta, self.h, self.power, self.constant]
                .iter()
                .any(Option::is_some)
    }

    /// The stepsize, for a run whose last step is `steps`.
    pub fn stepsize_for(
        &self,
        assumptions: &Assumptions,
        steps: u64,
    ) -> Result<Stepsize, ValidateError> {
        let delta = self.failure_probability()?;
        if let Some(rule) = self.stepsize {
            self.forbid(
                &["beta", "h", "power", "constant"],
                "with a `stepsize` rule",
            )?;
            let plan = |guarantee| {
                Planner::new(assumptions, guarantee)
                    .for_budget(steps)
                    .map(|plan| plan.stepsize)
            };
            return Ok(match rule {
                StepsizeRule::Theorem1 => Theorem1::least_stepsize(assumptions),
                StepsizeRule::Theorem2_5 => Theorem2_5::least_stepsize(assumptions, delta),
                StepsizeRule::Planned if assumptions.noise.sigma(false, true).is_some() => {
                    plan(Guarantee::AllTime(delta))
                }
                StepsizeRule::Planned => plan(Guarantee::MeanSquare),
            }?);
        }
        if let Some(size) = self.constant {
            self.forbid(&["beta", "h", "power"], "with a constant stepsize")?;
            return Ok(Stepsize::constant(size)?);
        }
        // Twelve digits turn 2/(1 − 0.9) into 20, which the theorems accept.
        let least = 2.0 / assumptions.gap();
        let tidy = Some(sa_core::significant(least, 12))
            .filter(|tidy| (tidy / least - 1.0).abs() < 4.0 * f64::EPSILON / assumptions.gap());
        let power = self.power.unwrap_or(1.0);
        let beta = self.beta.unwrap_or(if power == 1.0 {
            tidy.unwrap_or(least)
        } else {
            1.0
        });
        let h = self.h.unwrap_or(if power == 0.0 {
            1.0
        } else {
            (2.0 * beta).powf(power.recip())
        });
        Ok(Stepsize::polynomial(beta, h, power)?)
    }
}

/// A value as the command line takes it.
pub(super) fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spell).collect::<Vec<_>>().join(","),
        other => other.to_string().trim_end_matches(".0").to_owned(),
    }
}
