//! The options of each command: the groups of [`Settings`] that it takes, and its own.
//!
//! The command line, Python's keywords and the reference all come from here.

#![allow(
    rustdoc::broken_intra_doc_links,
    reason = "the help has defaults in brackets"
)]

use std::path::PathBuf;

use clap::{Arg, Args, Subcommand, ValueHint};
use sa_answers::{
    Algorithm, CertifySettings, Count, Settings,
    sa_certify::compare::CompareSettings,
    sa_certify::options::{
        as_numbers, as_text, as_texts, choices, finite,
        groups::{
            AVERAGING, BOUNDS, CONSTANTS, HEAVY_TAILS, MODEL, RUN, SIMULATION, STEPSIZE, TRAJECTORY,
        },
    },
};
use sa_validate::Shard;
use serde::{Deserialize, Deserializer, de::IntoDeserializer};

/// A command with its options. As JSON it is `{"solve": {"model": "forest"}}`.
#[derive(Subcommand, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Command {
    /// The exact values, Q-values and policy, with a bound on their error
    Solve(Solve),
    /// How far off the iterate can be after k steps
    Bound(Bound),
    /// The stepsize and the number of steps that guarantee an error
    Plan(Plan),
    /// Learn from samples until the error is provably small
    Learn(Learn),
    /// How good a policy is, proved from simulated episodes
    Evaluate(Evaluate),
    /// What a log of transitions proves about values, a policy or a Q-table
    Certify(Certify),
    /// Whether a log proves one policy better than another
    Compare(Compare),
    /// Test every bound that applies against simulated replicates
    Validate(Validate),
    /// Merge the shards of a validation
    Merge(Merge),
    /// List the built-in problems
    Problems {},
}

impl Command {
    /// The settings, if it takes any of their groups.
    pub fn settings_mut(&mut self) -> Option<&mut Settings> {
        match self {
            Self::Solve(Solve { settings, .. })
            | Self::Bound(Bound { settings, .. })
            | Self::Plan(Plan { settings, .. })
            | Self::Learn(Learn { settings, .. })
            | Self::Evaluate(Evaluate { settings, .. })
            | Self::Validate(Validate { settings, .. }) => Some(settings),
            Self::Certify(_) | Self::Compare(_) | Self::Merge(_) | Self::Problems {} => None,
        }
    }
}

/// The groups that describe an iteration, and some more.
fn iteration_and(more: &[&str]) -> Vec<Arg> {
    Settings::options(
        &[
            &[
                MODEL,
                CONSTANTS,
                TRAJECTORY,
                HEAVY_TAILS,
                STEPSIZE,
                AVERAGING,
                RUN,
            ],
            more,
        ]
        .concat(),
    )
}

/// Where to save.
#[derive(Args, Default, Deserialize)]
pub struct Save {
    /// Also save the result as CSV
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace that file even if it holds something else or a better result, unless it is an input
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
}

/// How much to simulate.
#[derive(Args, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Simulating {
    /// Simulate nothing, and give only what is proved for the worst case
    #[arg(long)]
    pub worst_case: bool,
    /// Simulate F times as much [default: 1, which takes a few seconds at most]
    #[arg(long, value_name = "F", value_parser = finite)]
    pub effort: Option<f64>,
}

/// The help of [`Save`], for a command that saves more than a table.
fn saving(place: &'static str, out: &'static str, force: &'static str) -> impl Fn(Arg) -> Arg {
    move |option| match option.get_long() {
        Some("out") => option.value_name(place).help(out),
        Some("force") => option.help(force),
        _ => option,
    }
}

fn saving_a_study() -> impl Fn(Arg) -> Arg {
    saving(
        "DIR",
        "The folder for results.json, results.csv, report.html and the plots",
        "Replace what another study left in that folder, once this one has finished",
    )
}

#[derive(Args, Deserialize)]
#[command(args = Settings::options(&[MODEL]))]
pub struct Solve {
    /// Count only the first H rewards. The discount is then 1 unless given, whatever the model holds
    #[arg(long, value_name = "H")]
    pub horizon: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
    #[arg(skip)]
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Args, Deserialize)]
#[command(args = iteration_and(&[BOUNDS]))]
#[command(mut_args = saving(
    "PATH",
    "Also save the curves as CSV and SVG: NAME.csv or NAME.svg for both, or else a folder",
    "Replace those files even if they hold something else, unless one is an input",
))]
pub struct Bound {
    /// The steps at which to give the bounds [default: 1e3,1e4,1e5,1e6]
    #[arg(long, value_name = "K,…", value_delimiter = ',')]
    pub at: Option<Vec<Count>>,
    #[command(flatten)]
    #[serde(flatten)]
    pub simulating: Simulating,
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
    #[arg(skip)]
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Args, Default, Deserialize)]
#[command(args = iteration_and(&[]))]
#[serde(default, rename_all = "kebab-case")]
pub struct Plan {
    /// The error to guarantee in every value and Q-value, such as 0.05, or 1% of the largest value; with constants or RVI, in the problem's norm
    #[arg(long, value_name = "E")]
    #[serde(deserialize_with = "as_text")]
    pub epsilon: Option<String>,
    /// Instead, find the least error that this budget guarantees
    #[arg(long, value_name = "K", visible_alias = "budget")]
    pub steps: Option<Count>,
    /// Instead, plan for the greedy policy to lose at most E from the start
    #[arg(long, value_name = "E", value_parser = finite)]
    pub loss: Option<f64>,
    /// Guarantee it in root mean square, not with probability 1 − δ
    #[arg(long, visible_alias = "rms")]
    pub mean_square: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub simulating: Simulating,
    #[arg(skip)]
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Args, Default, Deserialize)]
#[command(args = Settings::options(&[MODEL, HEAVY_TAILS, RUN]))]
#[serde(default, rename_all = "kebab-case")]
pub struct Learn {
    /// The error to certify in every value and Q-value, such as 0.05, or 1% of the largest value; with --start-states, in the value and the policy's loss from there
    #[arg(long, value_name = "E", required = true)]
    #[serde(deserialize_with = "as_text")]
    pub epsilon: Option<String>,
    /// Count only the first H rewards. The discount is then 1 unless given, whatever the model holds
    #[arg(long, value_name = "H")]
    pub horizon: Option<Count>,
    /// Only reset and step, until the policy loses at most E from the start (--start-states, or the model's)
    #[arg(long)]
    pub episodes: bool,
    /// Run the iteration and stop by the residual certificate, rather than count outcomes
    #[arg(long)]
    pub residual: bool,
    /// Audit a Q-table (state,action,value, or an .npy of states by actions) and its greedy policy
    #[arg(long, value_name = "FILE")]
    pub q: Option<PathBuf>,
    /// The most samples that any pair may draw; with --episodes, the most steps in all [default: no limit]
    #[arg(long, value_name = "N")]
    pub max_samples: Option<Count>,
    /// For the residual certificate, in place of a range: every pair's rewards r have E|r − CENTRE|^ORDER ≤ SIZE^ORDER
    #[arg(long, value_name = "ORDER,SIZE[,CENTRE]")]
    #[serde(deserialize_with = "as_numbers")]
    pub reward_moment: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
    #[arg(skip)]
    #[serde(flatten)]
    pub settings: Settings,
}

/// The settings that `evaluate` takes. It runs no algorithm, so most of their groups are not for it.
fn model_and_seed() -> Vec<Arg> {
    let keys = "model discount costs start_states outcome layout transitions rewards exact_names column delta seed";
    let is_taken = |option: &Arg| keys.split(' ').any(|key| option.get_id() == key);
    let options = Settings::options(&[MODEL, RUN])
        .into_iter()
        .filter(is_taken);
    let described = options.map(|option| match option.get_id().as_str() {
        "model" => option.help("A model file, - for standard input, or a built-in problem. It stands in for a simulator"),
        "start_states" => option.help("Where episodes start: a CSV file or uniform [default: the model's own start, or else its first state]"),
        "delta" => option.help("The probability that the interval is wrong [default: 0.05]"),
        _ => option,
    });
    described.map(|option| option.help_heading(None)).collect()
}

#[derive(Args, Default, Deserialize)]
#[command(args = model_and_seed())]
#[serde(default, rename_all = "kebab-case")]
pub struct Evaluate {
    /// The policy: a table, uniform or optimal
    #[arg(long, value_name = "FILE", alias = "policy", value_hint = ValueHint::FilePath, required = true)]
    pub fixed_policy: Option<String>,
    /// Half the interval's width at which to stop, such as 0.05, or 1% of the value. Needed, or else a cap
    #[arg(long, value_name = "E")]
    #[serde(deserialize_with = "as_text")]
    pub epsilon: Option<String>,
    /// Count only the first H rewards. The discount is then 1 unless given, whatever the model holds
    #[arg(long, value_name = "H")]
    pub horizon: Option<Count>,
    /// The most steps in all [default: no limit]
    #[arg(long, value_name = "N")]
    pub max_samples: Option<Count>,
    /// The most episodes [default: no limit]
    #[arg(long, value_name = "N")]
    pub max_episodes: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
    #[arg(skip)]
    #[serde(flatten)]
    pub settings: Settings,
}

/// The options of `certify`.
#[derive(Args, Deserialize)]
#[command(mut_args = saving(
    "DIR",
    "The folder for certificate.csv, counts.json and report.html",
    "Replace those files even if they were edited or count other steps, unless they are inputs",
))]
pub struct Certify {
    /// What to read, and what to prove.
    #[command(flatten)]
    #[serde(flatten)]
    pub settings: CertifySettings,
    /// Where to save.
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
}

/// The options of `compare`.
#[derive(Args, Deserialize)]
#[command(mut_args = saving(
    "DIR",
    "The folder for comparison.csv and report.html",
    "Replace those files even if they were edited, unless they are inputs",
))]
pub struct Compare {
    /// What to read, and what to compare.
    #[command(flatten)]
    #[serde(flatten)]
    pub settings: CompareSettings,
    /// Where to save.
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
}

/// The settings that `validate` takes. It has an `algorithm` of its own, which may be a list.
fn simulation_of_any_algorithm() -> Vec<Arg> {
    let mut options = iteration_and(&[BOUNDS, SIMULATION]);
    options.retain(|option| option.get_id() != "algorithm");
    options
}

/// A list of names, or one text with commas between them.
fn as_algorithms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Algorithm>, D::Error> {
    let Some(texts) = as_texts(deserializer)? else {
        return Ok(Vec::new());
    };
    if texts.is_empty() {
        return Err(serde::de::Error::invalid_length(0, &"at least one name"));
    }
    let names = texts.iter().flat_map(|text| text.split(','));
    names
        .map(|name| Algorithm::deserialize(name.into_deserializer()))
        .collect()
}

#[derive(Args, Deserialize)]
#[command(args = simulation_of_any_algorithm(), mut_args = saving_a_study())]
pub struct Validate {
    /// The algorithm, or several to run on equal numbers of samples: --steps and --polyak then count the steps of the one that draws most [default: the one that the other options are for, or else q-learning]
    #[arg(long = "algorithm", value_name = "A,…", value_delimiter = ',', value_parser = choices::<Algorithm>())]
    #[serde(rename = "algorithm", default, deserialize_with = "as_algorithms")]
    pub algorithms: Vec<Algorithm>,
    /// Run only share I of N, counted from 1, for sa merge
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
    #[arg(skip)]
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Args, Deserialize)]
#[command(mut_args = saving_a_study())]
pub struct Merge {
    /// The folders that hold the shards
    #[arg(value_name = "DIR", required = true)]
    #[serde(default)]
    pub sources: Vec<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    pub save: Save,
}
