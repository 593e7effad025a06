//! The settings of a question, as a study file, a command line or keywords give them.

mod memory;
mod resolve;
mod values;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use clap::{Arg, ArgMatches, Args, ValueHint::FilePath};
use sa_certify::options::{
    Count, Given, as_text, as_texts, choices, finite, from_keys,
    groups::{
        AVERAGING, BOUNDS, CONSTANTS, HEAVY_TAILS, MODEL, RUN, SIMULATION, STEPSIZE, TRAJECTORY,
    },
};
use sa_theory::FailureProbability;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use values::start;

use crate::{Algorithm, AnswerError, Behaviour, ModelSource, Policy};

pub use memory::InMemory;
pub use resolve::Resolved;
pub use values::{NoiseKind, Start, StepsizeRule, Ties};

/// One case of a study. Each field declares a key of a study file, an option of every command that takes
/// its group, and a keyword of Python. Their order is that of a stored case's name and command.
///
/// [`resolve`](Self::resolve) turns it into the types that requests are made of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Args)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[allow(
    rustdoc::broken_intra_doc_links,
    reason = "the help has defaults in brackets"
)]
#[non_exhaustive]
pub struct Settings {
    /// A model file (a table, .npz or Gymnasium JSON), - for standard input, or a built-in problem; for validate, also a study (.toml)
    #[arg(value_hint = FilePath, help_heading = MODEL)]
    pub model: Option<String>,
    /// The discount; 1 means shortest path. Needed unless the model holds one
    #[arg(long, value_name = "G", value_parser = finite, help_heading = MODEL)]
    pub discount: Option<f64>,
    /// Judge by the long-run average a step, in place of a discount
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = MODEL)]
    pub average: Option<bool>,
    /// The model's numbers are costs, to be minimised
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = MODEL)]
    pub costs: Option<bool>,
    /// The algorithm [default: the one that the other options are for, or else q-learning]
    #[arg(long, value_parser = choices::<Algorithm>(), help_heading = MODEL)]
    pub algorithm: Option<Algorithm>,
    /// For ssp-q-learning: a state to which every policy returns [default: one is found]
    #[arg(long, value_name = "STATE", help_heading = MODEL)]
    #[serde(deserialize_with = "as_text")]
    pub reference: Option<String>,
    /// For ssp-q-learning: the gain's stepsize over that of the Q-values [default: what suits the envelope]
    #[arg(long, value_name = "R", value_parser = finite, help_heading = MODEL)]
    pub gain_ratio: Option<f64>,
    /// For soft-q-learning: the weight of the policy's entropy, in units of reward [default: 1]
    #[arg(long, value_name = "T", value_parser = finite, help_heading = MODEL)]
    pub temperature: Option<f64>,
    /// For td-lambda: the share λ of its trace that is kept at each step, from 0 to 1 [default: 0.5]
    #[arg(long, value_name = "L", value_parser = finite, help_heading = MODEL)]
    pub trace: Option<f64>,
    /// The policy to evaluate: uniform, optimal or a CSV file [default: uniform]
    #[arg(long, value_hint = FilePath, help_heading = MODEL)]
    pub policy: Option<String>,
    /// Features for linear TD(0) or TD(λ)
    #[arg(long, value_name = "CSV", help_heading = MODEL)]
    pub features: Option<PathBuf>,
    /// The distribution that pairs or states are drawn from, one at a time
    #[arg(long, value_name = "CSV", help_heading = MODEL)]
    pub sampling: Option<PathBuf>,
    /// Where episodes start: a CSV file or uniform; learn then proves only what matters from there; without --trajectory, TD(0) draws states as often as they are visited [default: the model's own start, or else uniform]
    #[arg(long, value_name = "CSV", help_heading = MODEL)]
    pub start_states: Option<PathBuf>,
    /// Learn along one trajectory, which begins again at --start-states whenever it ends; sarsa and td-lambda always do
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = TRAJECTORY)]
    pub trajectory: Option<bool>,
    /// How actions are chosen along it: uniform, a policy file or epsilon-greedy:E [default: uniform; for sarsa and expected-sarsa, epsilon-greedy:0.1]
    #[arg(long, visible_alias = "behavior", value_hint = FilePath, help_heading = TRAJECTORY)]
    pub behaviour: Option<String>,
    /// Which of several best actions epsilon-greedy takes: the first, as argmax does, or any evenly [default: random]
    #[arg(long, value_parser = choices::<Ties>(), help_heading = TRAJECTORY)]
    pub ties: Option<Ties>,
    /// Along it, give the n-th visit to a pair the learning rate 1/n^W
    #[arg(long, value_name = "W", value_parser = finite, help_heading = TRAJECTORY)]
    pub visit_power: Option<f64>,
    /// Add Pareto noise X to every reward, with E|X|^P = S^P
    #[arg(long, value_name = "S", value_parser = finite, help_heading = HEAVY_TAILS)]
    pub reward_noise: Option<f64>,
    /// Which model to take from a table with an idoutcome column
    #[arg(long, value_name = "N", help_heading = MODEL)]
    #[serde(deserialize_with = "as_text")]
    pub outcome: Option<String>,
    /// The order of an archive's axes
    #[arg(long, value_parser = ["pymdptoolbox", "quantecon"], ignore_case = true, help_heading = MODEL)]
    pub layout: Option<String>,
    /// The key of an archive's transition probabilities
    #[arg(long, value_name = "KEY", help_heading = MODEL)]
    pub transitions: Option<String>,
    /// The key of an archive's rewards
    #[arg(long, value_name = "KEY", help_heading = MODEL)]
    pub rewards: Option<String>,
    /// Take ids letter for letter, however like a typo or a missing value they look
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = MODEL)]
    pub exact_names: Option<bool>,
    /// The columns that have a role, such as state=id or state=x+y; may be repeated
    #[arg(long, value_name = "ROLE=HEADING", help_heading = MODEL)]
    #[serde(deserialize_with = "as_texts")]
    pub column: Option<Vec<String>>,

    /// The contraction factor
    #[arg(long, value_name = "L", value_parser = finite, help_heading = CONSTANTS)]
    pub lambda: Option<f64>,
    /// The size of the noise M
    #[arg(long, value_name = "S", value_parser = finite, help_heading = CONSTANTS)]
    pub sigma: Option<f64>,
    /// ‖M‖² ≤ S² or ‖M‖² ≤ S²(1 + ‖x‖²): surely, or only in mean. Or each coordinate is sub-Gaussian, or E‖M‖^P ≤ S^P, or each is fractional Gaussian noise
    #[arg(long, value_parser = choices::<NoiseKind>(), help_heading = CONSTANTS)]
    pub noise: Option<NoiseKind>,
    /// The order of the moment of --reward-noise or --noise heavy-tailed, above 1 and at most 2
    #[arg(long, value_name = "P", value_parser = finite, help_heading = HEAVY_TAILS)]
    pub order: Option<f64>,
    /// The Hurst index of long-range noise, between 0.5 and 1
    #[arg(long, value_name = "H", value_parser = finite, help_heading = CONSTANTS)]
    pub hurst: Option<f64>,
    /// max, a number P ≥ 1, weighted-max, weighted-P or quadratic
    #[arg(long, help_heading = CONSTANTS)]
    #[serde(deserialize_with = "as_text")]
    pub norm: Option<String>,
    /// The dimension
    #[arg(long, value_name = "D", help_heading = CONSTANTS)]
    pub dim: Option<Count>,
    /// A bound on ‖x₀ − x*‖
    #[arg(long, value_name = "E", value_parser = finite, help_heading = CONSTANTS)]
    pub initial_error: Option<f64>,
    /// A bound on ‖x*‖. Needed with multiplicative noise
    #[arg(long, value_name = "X", value_parser = finite, help_heading = CONSTANTS)]
    pub fixed_point_norm: Option<f64>,

    /// The numerator [default: 2/(1 − λ), or 1 with another power]
    #[arg(long, value_name = "B", value_parser = finite, help_heading = STEPSIZE)]
    pub beta: Option<f64>,
    /// The offset [default: what makes the first stepsize 1/2, which is 2B at power 1]
    #[arg(long, value_name = "H", value_parser = finite, help_heading = STEPSIZE)]
    pub h: Option<f64>,
    /// From 0 to 1 [default: 1]
    #[arg(long, value_name = "P", value_parser = finite, help_heading = STEPSIZE)]
    pub power: Option<f64>,
    /// A constant stepsize
    #[arg(long, value_name = "S", value_parser = finite, help_heading = STEPSIZE)]
    pub constant: Option<f64>,
    /// The least B and H that a theorem allows, or the planner's best for the last step
    #[arg(long, value_name = "RULE", value_parser = choices::<StepsizeRule>(), help_heading = STEPSIZE)]
    pub stepsize: Option<StepsizeRule>,
    /// Beyond step K, take the error of the mean of the iterates since then (Polyak–Ruppert averaging)
    #[arg(long, value_name = "K", help_heading = AVERAGING)]
    pub polyak: Option<Count>,
    /// A number for every coordinate, a list with one for each, or fixed-point [default: 0]
    #[arg(long, value_parser = start, allow_hyphen_values = true, help_heading = RUN)]
    pub start: Option<Start>,
    /// The probability with which an all-time bound or a certificate may fail [default: 0.05]
    #[arg(long, value_parser = finite, help_heading = RUN)]
    pub delta: Option<f64>,
    /// Add Theorems 1 and 2.5, restarted where the stepsize has become small enough
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = BOUNDS)]
    pub restart: Option<bool>,
    /// The independent runs [default: 256]
    #[arg(long, value_name = "R", help_heading = SIMULATION)]
    pub replicates: Option<Count>,
    /// The steps of each [default: 1e4]
    #[arg(long, value_name = "K", help_heading = SIMULATION)]
    pub steps: Option<Count>,
    /// The seed of the random numbers, where any are drawn [default: 0]
    #[arg(long, help_heading = RUN)]
    pub seed: Option<Count>,
}

static DECLARED: LazyLock<Vec<Arg>> = LazyLock::new(|| {
    let all = Settings::augment_args(clap::Command::new("sa"));
    all.get_arguments().cloned().collect()
});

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

    /// The options of some [groups](sa_certify::options::groups), for a command line.
    pub fn options(groups: &[&str]) -> Vec<Arg> {
        let is_wanted =
            |option: &&Arg| (option.get_help_heading()).is_some_and(|it| groups.contains(&it));
        DECLARED.iter().filter(is_wanted).cloned().collect()
    }

    /// The settings on a command line that has only some of the [`options`](Self::options).
    ///
    /// # Errors
    ///
    /// If a value is not Unicode.
    pub fn from_matches(matches: &ArgMatches) -> Result<Self, AnswerError> {
        let mut keys = Map::new();
        for id in DECLARED.iter().map(|option| option.get_id().as_str()) {
            let Ok(Some(words)) = matches.try_get_raw(id) else {
                continue;
            };
            let words: Vec<_> = words.map(Path::new).collect();
            let value = if let Ok(number) = matches.try_get_one::<f64>(id) {
                Ok(json!(number))
            } else if let Ok(flag) = matches.try_get_one::<bool>(id) {
                Ok(json!(flag))
            } else if let Ok(start) = matches.try_get_one::<Start>(id) {
                Ok(json!(start))
            } else if let [word] = words[..] {
                serde_json::to_value(word)
            } else {
                serde_json::to_value(words)
            };
            keys.insert(id.replace('_', "-"), value.map_err(AnswerError::setting)?);
        }
        from_keys(&keys)
    }

    /// What is given here or in memory. Nothing may be in both.
    fn given(&self, inputs: &InMemory) -> Result<Given, AnswerError> {
        let mut keys: Map<String, Value> = from_keys(self)?;
        keys.retain(|_, value| *value != false);
        let mut given = Given::new(keys.keys());
        for (key, is_in_memory) in inputs.held() {
            if is_in_memory && given.has(key) {
                return Err(AnswerError::unused(
                    key,
                    "as a file when it is given in memory",
                ));
            }
            given = given.with(key, is_in_memory);
        }
        Ok(given.with("average", self.is_average()).grouped(&DECLARED))
    }

    fn is_average(&self) -> bool {
        self.average == Some(true) || self.algorithm.is_some_and(Algorithm::is_for_average)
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
