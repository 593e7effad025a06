//! The command line. Options serialise to the keys of a study file.

mod certify;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint::FilePath, value_parser};
use sa_answers::sa_experience::Goal;
use sa_validate::{Count, Shard, Start};
use serde::Serialize;

pub use certify::Certify;

fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|x: &f64| x.is_finite())
        .ok_or("expected a finite number, such as 0.9 or 1e-3")
}

fn goal(text: &str) -> Result<Goal, &'static str> {
    match text.parse() {
        Ok(goal @ (Goal::Absolute(error) | Goal::Relative(error))) if error.is_finite() => Ok(goal),
        _ => Err("expected a finite number, such as 0.05, or a percentage, such as 1%"),
    }
}

fn start(text: &str) -> Result<Start, &'static str> {
    match text.split(',').map(finite).collect::<Result<Vec<_>, _>>() {
        Ok(point) if point.len() == 1 => Ok(Start::Level(point[0])),
        Ok(point) => Ok(Start::Point(point)),
        Err(_) if text == "fixed-point" => Ok(Start::Named(text.into())),
        Err(_) => Err("expected a number, numbers with commas between them, or fixed-point"),
    }
}

/// Error bounds, step plans and stopping rules for Q-learning, TD(0) and other noisy fixed-point iterations
#[derive(Parser)]
#[command(
    name = "sa",
    version,
    after_help = "Exit codes: 0 success; 1 a failed check, or ε not reached; 2 bad input, or no bound applies; 130 validation interrupted"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// The threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024), help_heading = "General")]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// The exact values, Q-values and policy, with a bound on their error
    Solve(Solve),
    /// How far off the iterate can be after k steps
    Bound(Bound),
    /// The stepsize and the number of steps that guarantee an error
    Plan(Plan),
    /// Learn from samples until the error is provably small
    Learn(Learn),
    /// What a log of transitions proves about values, a policy or a Q-table
    Certify(Box<Certify>),
    /// Test every bound that applies against simulated replicates
    Validate(Validate),
    /// Merge the shards of a validation
    Merge(Merge),
    /// List the built-in problems
    Problems,
    /// Print shell completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Model")]
#[serde(rename_all = "kebab-case")]
pub struct ModelOptions {
    /// A model file (a table, .npz or Gymnasium JSON), - for standard input, or a built-in problem; for validate, also a study (.toml)
    #[arg(value_hint = FilePath)]
    pub model: Option<String>,
    /// The discount; 1 means shortest path. Needed unless the model holds one
    #[arg(long, value_name = "G", value_parser = finite)]
    discount: Option<f64>,
    /// Judge by the long-run average a step, in place of a discount
    #[arg(long, num_args = 0, default_missing_value = "true")]
    average: Option<bool>,
    /// The model's numbers are costs, to be minimised
    #[arg(long, num_args = 0, default_missing_value = "true")]
    costs: Option<bool>,
    /// The algorithm [default: the one that the other options are for, or else q-learning]
    #[arg(long, value_parser = ["q-learning", "async-q-learning", "td0", "rvi-q-learning", "ssp-q-learning"])]
    algorithm: Option<String>,
    /// For ssp-q-learning: a state to which every policy returns [default: one is found]
    #[arg(long, value_name = "STATE")]
    reference: Option<String>,
    /// For ssp-q-learning: the gain's stepsize over that of the Q-values [default: what suits the envelope]
    #[arg(long, value_name = "R", value_parser = finite)]
    gain_ratio: Option<f64>,
    /// The policy to evaluate: uniform, optimal or a CSV file [default: uniform]
    #[arg(long, value_hint = FilePath)]
    policy: Option<String>,
    /// Features for linear TD(0)
    #[arg(long, value_name = "CSV")]
    features: Option<PathBuf>,
    /// The distribution that pairs or states are drawn from, one at a time
    #[arg(long, value_name = "CSV")]
    sampling: Option<PathBuf>,
    /// Where episodes start: a CSV file or uniform; without --trajectory, TD(0) then draws states as often as they are visited [default: the model's own start, or else uniform]
    #[arg(long, value_name = "CSV")]
    start_states: Option<PathBuf>,
    /// Which model to take from a table with an idoutcome column
    #[arg(long, value_name = "N")]
    outcome: Option<String>,
    /// The order of an archive's axes
    #[arg(long, value_parser = ["pymdptoolbox", "quantecon"], ignore_case = true)]
    layout: Option<String>,
    /// The key of an archive's transition probabilities
    #[arg(long, value_name = "KEY")]
    transitions: Option<String>,
    /// The key of an archive's rewards
    #[arg(long, value_name = "KEY")]
    rewards: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    tables: Tables,
}

/// How every table is read.
#[derive(Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Tables {
    /// Take ids letter for letter, however like a slip or a missing value they look
    #[arg(long, num_args = 0, default_missing_value = "true")]
    exact_names: Option<bool>,
    /// The columns that have a role, such as state=id or state=x+y; may be repeated
    #[arg(long, value_name = "ROLE=HEADING")]
    column: Option<Vec<String>>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Constants, in place of a model")]
#[serde(rename_all = "kebab-case")]
pub struct Constants {
    /// The contraction factor
    #[arg(long, value_name = "L", value_parser = finite)]
    lambda: Option<f64>,
    /// The size of the noise M
    #[arg(long, value_name = "S", value_parser = finite)]
    sigma: Option<f64>,
    /// ‖M‖² ≤ S² or ‖M‖² ≤ S²(1 + ‖x‖²): surely, or only in mean. Or each coordinate is sub-Gaussian, or E‖M‖^P ≤ S^P, or each is fractional Gaussian noise
    #[arg(long, value_parser = ["additive", "multiplicative", "additive-in-mean", "multiplicative-in-mean", "sub-gaussian", "heavy-tailed", "long-range"])]
    noise: Option<String>,
    /// The Hurst index of long-range noise, between 0.5 and 1
    #[arg(long, value_name = "H", value_parser = finite)]
    hurst: Option<f64>,
    /// max, a number P ≥ 1, weighted-max, weighted-P or quadratic
    #[arg(long)]
    norm: Option<String>,
    /// The dimension
    #[arg(long, value_name = "D")]
    dim: Option<Count>,
    /// A bound on ‖x₀ − x*‖
    #[arg(long, value_name = "E", value_parser = finite)]
    initial_error: Option<f64>,
    /// A bound on ‖x*‖. Needed with multiplicative noise
    #[arg(long, value_name = "X", value_parser = finite)]
    fixed_point_norm: Option<f64>,
}

#[derive(Args, Serialize)]
#[command(
    next_help_heading = "Stepsize, B/(k + H)^P (with features, the learning rate is this times the scale shown)"
)]
pub struct Stepsize {
    /// [default: 2/(1 − λ), or 1 with another power]
    #[arg(long, value_name = "B", value_parser = finite)]
    beta: Option<f64>,
    /// [default: what makes the first stepsize 1/2, which is 2B at power 1]
    #[arg(long, value_name = "H", value_parser = finite)]
    h: Option<f64>,
    /// From 0 to 1 [default: 1]
    #[arg(long, value_name = "P", value_parser = finite)]
    power: Option<f64>,
    /// A constant stepsize
    #[arg(long, value_name = "S", value_parser = finite)]
    constant: Option<f64>,
    /// The least B and H that a theorem allows, or the planner's best for the last step
    #[arg(long, value_name = "RULE", value_parser = ["theorem-1", "theorem-2.5", "planned"])]
    stepsize: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Run")]
pub struct Run {
    /// The probability with which an all-time bound or a certificate may fail [default: 0.05]
    #[arg(long, value_parser = finite)]
    delta: Option<f64>,
    /// A number for every coordinate, a list with one for each, or fixed-point [default: 0]
    #[arg(long, value_parser = start, allow_hyphen_values = true)]
    start: Option<Start>,
    /// The seed of the random numbers, where any are drawn [default: 0]
    #[arg(long)]
    seed: Option<Count>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Trajectories and heavy tails")]
#[serde(rename_all = "kebab-case")]
pub struct Draws {
    /// Learn along one trajectory, which begins again at --start-states whenever it ends
    #[arg(long, num_args = 0, default_missing_value = "true")]
    trajectory: Option<bool>,
    /// How Q-learning acts along it: uniform, a policy file or epsilon-greedy:E [default: uniform]
    #[arg(long, visible_alias = "behavior")]
    behaviour: Option<String>,
    /// Which of several best actions epsilon-greedy takes: the first, as argmax does, or any evenly [default: random]
    #[arg(long, value_parser = ["first", "random"])]
    ties: Option<String>,
    /// Along it, give the n-th visit to a pair the learning rate 1/n^W
    #[arg(long, value_name = "W", value_parser = finite)]
    visit_power: Option<f64>,
    /// Add Pareto noise X to every reward, with E|X|^P = S^P
    #[arg(long, value_name = "S", value_parser = finite)]
    reward_noise: Option<f64>,
    /// The order of the moment of --reward-noise or --noise heavy-tailed, above 1 and at most 2
    #[arg(long, value_name = "P", value_parser = finite)]
    order: Option<f64>,
}

/// What bound, plan and validate share.
#[derive(Args, Serialize)]
pub struct IterationOptions {
    #[command(flatten)]
    #[serde(flatten)]
    pub model: ModelOptions,
    #[command(flatten)]
    #[serde(flatten)]
    constants: Constants,
    #[command(flatten)]
    #[serde(flatten)]
    draws: Draws,
    #[command(flatten)]
    #[serde(flatten)]
    stepsize: Stepsize,
    #[command(flatten)]
    #[serde(flatten)]
    run: Run,
}

#[derive(Args)]
pub struct Save {
    /// Also save the result as CSV
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace that file even if it holds something else or a better result, unless it is an input
    #[arg(long, requires = "out")]
    pub force: bool,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Solve {
    #[command(flatten)]
    pub save: Save,
    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Bound {
    /// The steps at which to give the bounds
    #[arg(
        long,
        value_name = "K,…",
        value_delimiter = ',',
        default_value = "1e3,1e4,1e5,1e6"
    )]
    pub at: Vec<Count>,
    /// Add Theorems 1 and 2.5, restarted where the stepsize has become small enough
    #[arg(long)]
    pub restart: bool,
    /// Also save the curves as CSV and SVG: NAME.csv or NAME.svg for both, or else a folder
    #[arg(long, value_name = "PATH")]
    pub out: Option<PathBuf>,
    /// Replace those files even if they hold something else, unless one is an input
    #[arg(long, requires = "out")]
    pub force: bool,
    #[command(flatten)]
    pub iteration: IterationOptions,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Plan {
    /// The error to guarantee in every value and Q-value, such as 0.05, or 1% of the largest value; with constants or RVI, in the problem's norm
    #[arg(long, value_name = "E", value_parser = goal, required_unless_present = "steps")]
    pub epsilon: Option<Goal>,
    /// Instead, find the least error that this budget guarantees
    #[arg(
        long,
        value_name = "K",
        conflicts_with = "epsilon",
        visible_alias = "budget"
    )]
    pub steps: Option<Count>,
    /// Guarantee it in root mean square, not with probability 1 − δ
    #[arg(long, visible_alias = "rms", conflicts_with = "delta")]
    pub mean_square: bool,
    /// Give only the worst-case plan, and simulate nothing
    #[arg(long)]
    pub worst_case: bool,
    #[command(flatten)]
    pub iteration: IterationOptions,
}

#[derive(Args, Serialize)]
#[command(allow_negative_numbers = true)]
#[serde(rename_all = "kebab-case")]
pub struct Learn {
    /// The error to certify in every value and Q-value, such as 0.05, or 1% of the largest value
    #[arg(long, value_name = "E", value_parser = goal)]
    #[serde(skip)]
    pub epsilon: Goal,
    /// Only reset and step, until the policy loses at most E from the start (--start-states, or the model's)
    #[arg(long, conflicts_with_all = ["residual", "q"])]
    #[serde(skip)]
    pub episodes: bool,
    /// Run the iteration and stop by the residual certificate, rather than count outcomes
    #[arg(long)]
    #[serde(skip)]
    pub residual: bool,
    /// Audit a Q-table (state,action,value, or an .npy of states by actions) and its greedy policy
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub q: Option<PathBuf>,
    /// The most samples that any pair may draw; with --episodes, the most steps in all [default: no limit]
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    pub max_samples: Option<Count>,
    /// For the residual certificate, in place of a range: every pair's rewards r have E|r − CENTRE|^ORDER ≤ SIZE^ORDER
    #[arg(long, value_name = "ORDER,SIZE[,CENTRE]", conflicts_with = "episodes")]
    #[serde(skip)]
    pub reward_moment: Option<String>,
    /// Add Pareto noise X to every reward, with E|X|^P = S^P; the residual certificate then takes a moment
    #[arg(long, value_name = "S", value_parser = finite, conflicts_with = "episodes")]
    reward_noise: Option<f64>,
    /// The order of the moment of --reward-noise, above 1 and at most 2
    #[arg(long, value_name = "P", value_parser = finite)]
    order: Option<f64>,
    /// Accepted, so that a script may pass every command the same run options.
    #[arg(long, hide = true, value_parser = finite)]
    beta: Option<f64>,
    #[arg(long, hide = true, value_parser = finite)]
    h: Option<f64>,
    #[command(flatten)]
    #[serde(skip)]
    pub save: Save,
    #[command(flatten)]
    #[serde(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    #[serde(flatten)]
    run: Run,
}

#[derive(Args)]
pub struct Folder {
    /// The folder for results.json, results.csv, report.html and the plots
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace what another study left in that folder, once this one has finished
    #[arg(long, requires = "out")]
    pub force: bool,
}

#[derive(Args, Serialize)]
#[command(allow_negative_numbers = true)]
pub struct Validate {
    /// The independent runs [default: 256]
    #[arg(long, value_name = "R")]
    replicates: Option<Count>,
    /// The steps of each [default: 1e4]
    #[arg(long, value_name = "K")]
    steps: Option<Count>,
    /// Add Theorems 1 and 2.5, restarted where the stepsize has become small enough
    #[arg(long, num_args = 0, default_missing_value = "true")]
    restart: Option<bool>,
    /// Run only share I of N, counted from 1, for sa merge
    #[arg(long, value_name = "I/N", requires = "out")]
    #[serde(skip)]
    pub shard: Option<Shard>,
    #[command(flatten)]
    #[serde(skip)]
    pub folder: Folder,
    #[command(flatten)]
    #[serde(flatten)]
    pub iteration: IterationOptions,
}

#[derive(Args)]
pub struct Merge {
    /// The folders that hold the shards
    #[arg(value_name = "DIR", required = true)]
    pub sources: Vec<PathBuf>,
    #[command(flatten)]
    pub folder: Folder,
}
