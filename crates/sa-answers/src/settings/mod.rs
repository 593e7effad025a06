//! The settings of a question, as a study file, a command line or keywords give them.

mod memory;
mod resolve;
mod values;

use std::path::{Path, PathBuf};

use sa_certify::options::{Count, as_text, as_texts, from_keys};
use sa_theory::FailureProbability;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{AnswerError, Behaviour, ModelSource, Policy};

pub use memory::InMemory;
pub use resolve::Resolved;
pub(crate) use sa_certify::options::forbid;
pub use values::{Algorithm, NoiseKind, Start, StepsizeRule, Ties};

/// One case of a study. Each field is a key of a study file, and an option of the `sa` command.
///
/// [`resolve`](Self::resolve) turns it into the types that requests are made of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// A model file, or the name of a built-in problem. Without one, the constants below are the problem.
    pub model: Option<String>,
    /// The discount. 1 means a shortest-path problem.
    pub discount: Option<f64>,
    /// Whether to judge by the long-run average a step, in place of a discount.
    pub average: Option<bool>,
    /// Whether the model's numbers are costs.
    pub costs: Option<bool>,
    /// The algorithm. The default is the one that the other settings are for, or else Q-learning.
    pub algorithm: Option<Algorithm>,
    /// For SSP Q-learning: a state to which every policy returns. By default one is found.
    #[serde(deserialize_with = "as_text")]
    pub reference: Option<String>,
    /// For SSP Q-learning: the gain's stepsize over that of the Q-values.
    pub gain_ratio: Option<f64>,
    /// For TD(0): `uniform`, `optimal` or a file.
    pub policy: Option<String>,
    /// For TD(0): a file of features.
    pub features: Option<PathBuf>,
    /// A file with the distribution that pairs or states are drawn from.
    pub sampling: Option<PathBuf>,
    /// For TD(0) or a trajectory: `uniform`, or a file with the distribution of an episode's first state.
    pub start_states: Option<PathBuf>,
    /// Whether to learn along one trajectory, which begins again whenever it ends.
    pub trajectory: Option<bool>,
    /// For Q-learning along a trajectory: `uniform`, `epsilon-greedy:E` or a file.
    pub behaviour: Option<String>,
    /// For ε-greedy actions: how ties are broken. The default is at random.
    pub ties: Option<Ties>,
    /// Along a trajectory: `ω`, for the learning rate `1/n^ω` at the `n`-th visit to a pair.
    pub visit_power: Option<f64>,
    /// The size of Pareto noise that is added to every reward: the root of its moment of that `order`.
    pub reward_noise: Option<f64>,
    /// Which model to take from a table that stacks several.
    #[serde(deserialize_with = "as_text")]
    pub outcome: Option<String>,
    /// The layout of an archive: `pymdptoolbox` or `quantecon`.
    pub layout: Option<String>,
    /// The key of an archive's transitions.
    pub transitions: Option<String>,
    /// The key of an archive's rewards.
    pub rewards: Option<String>,
    /// Whether every name in a table is taken exactly as it is spelt.
    pub exact_names: Option<bool>,
    /// Which columns of a table have which role, each as `ROLE=HEADING[+HEADING…]`.
    #[serde(deserialize_with = "as_texts")]
    pub column: Option<Vec<String>>,

    /// The contraction factor.
    pub lambda: Option<f64>,
    /// The size of the noise.
    pub sigma: Option<f64>,
    /// What `sigma` bounds.
    pub noise: Option<NoiseKind>,
    /// The order of the only moment that heavy-tailed noise has, above 1 and at most 2.
    pub order: Option<f64>,
    /// The Hurst index of long-range noise, between ½ and 1.
    pub hurst: Option<f64>,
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
    /// The default number of replicates.
    pub const REPLICATES: u64 = 256;
    /// The default number of steps.
    pub const STEPS: u64 = 10_000;

    /// Settings from keys and values, such as those of a parsed command line. Nulls are left out.
    ///
    /// # Errors
    ///
    /// If a key is unknown, or its value is of the wrong type.
    pub fn from_keys(keys: &impl Serialize) -> Result<Self, AnswerError> {
        from_keys(keys)
    }

    /// Every key that there is.
    pub fn known_keys() -> Vec<String> {
        Self::default().all_keys().keys().cloned().collect()
    }

    fn all_keys(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(keys)) => keys,
            _ => Map::new(),
        }
    }

    /// The keys that are set, with their values.
    pub fn keys(&self) -> Map<String, Value> {
        let mut keys = self.all_keys();
        keys.retain(|_, value| !value.is_null());
        keys
    }

    /// The keys that are set, each with its value as the command line takes it.
    pub fn spelt(&self) -> Vec<(String, String)> {
        let keys = self.keys().into_iter();
        keys.map(|(key, value)| (key, spell(&value))).collect()
    }

    /// The `sa validate` command for these settings, quoted for a POSIX shell.
    pub fn command(&self) -> String {
        let mut words = vec!["sa".to_owned(), "validate".to_owned()];
        match self.model.clone() {
            Some(model) if model.len() > 1 && model.starts_with('-') => {
                words.push(format!("./{model}"));
            }
            model => words.extend(model),
        }
        let options = Self {
            model: None,
            ..self.clone()
        };
        for (key, value) in options.keys() {
            let texts = match &value {
                Value::Bool(set) => {
                    words.extend(set.then(|| format!("--{key}")));
                    continue;
                }
                Value::Array(items) if items.iter().all(Value::is_string) => {
                    items.iter().map(spell).collect()
                }
                value => vec![spell(value)],
            };
            for text in texts {
                if text.starts_with('-') {
                    words.push(format!("--{key}={text}"));
                } else {
                    words.extend([format!("--{key}"), text]);
                }
            }
        }
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// The failure probability.
    ///
    /// # Errors
    ///
    /// If it is not strictly between 0 and 1.
    pub fn failure_probability(&self) -> Result<FailureProbability, AnswerError> {
        let delta = self.delta.map(FailureProbability::new).transpose()?;
        Ok(delta.unwrap_or_default())
    }

    /// The seed, the replicates and the steps, with their defaults.
    pub fn counts(&self) -> [u64; 3] {
        let or = |count: Option<Count>, default| count.map_or(default, |count| count.0);
        [
            or(self.seed, 0),
            or(self.replicates, Self::REPLICATES),
            or(self.steps, Self::STEPS),
        ]
    }

    /// The same settings, with `rename(path)` in place of each file. A model's name that could be that
    /// of a built-in problem is a file if `folder` holds one of that name.
    #[must_use]
    pub fn with_files(mut self, folder: &Path, mut rename: impl FnMut(&Path) -> PathBuf) -> Self {
        let model = self.model.as_mut();
        let model = model.filter(|name| ModelSource::is_file(name, folder));
        let policy = self.policy.as_mut();
        let policy = policy.filter(|name| matches!(Policy::named(name), Policy::Given(_)));
        let behaviour = self.behaviour.as_mut();
        let behaviour =
            behaviour.filter(|name| matches!(Behaviour::named(name), Ok(Behaviour::Given(_))));
        for name in [model, policy, behaviour].into_iter().flatten() {
            *name = rename(Path::new(name)).to_string_lossy().into();
        }
        let is_file = !self.starts_uniformly();
        let sides = [
            self.features.as_mut(),
            self.sampling.as_mut(),
            self.start_states.as_mut().filter(|_| is_file),
        ];
        for path in sides.into_iter().flatten() {
            *path = rename(path);
        }
        self
    }

    /// Whether `start_states` is the word `uniform`, and not a file.
    pub fn starts_uniformly(&self) -> bool {
        (self.start_states.as_ref())
            .is_some_and(|name| name.as_os_str().eq_ignore_ascii_case("uniform"))
    }

    /// The files that the settings name.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let _ = self.clone().with_files(Path::new(""), |path| {
            files.push(path.to_owned());
            path.into()
        });
        files
    }
}

/// A value as the command line takes it.
fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spell).collect::<Vec<_>>().join(","),
        other => other.to_string().trim_end_matches(".0").to_owned(),
    }
}
