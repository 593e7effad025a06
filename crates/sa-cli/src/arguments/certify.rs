//! The options of `certify`. They serialise to the keys of its settings.

use std::path::PathBuf;

use clap::{Args, ValueHint::FilePath};
use sa_answers::Count;
use serde::Serialize;

use super::{Tables, finite};

#[derive(Args, Serialize)]
#[command(allow_negative_numbers = true)]
#[serde(rename_all = "kebab-case")]
pub struct Certify {
    /// Logs of transitions, or counts that --out saved; - is standard input
    #[arg(value_name = "LOG", required = true, value_hint = FilePath)]
    logs: Vec<PathBuf>,
    /// The error to aim for, such as 0.05 or 1%: forecasts the data that it needs, and exits 1 until it is reached
    #[arg(long, value_name = "E")]
    epsilon: Option<String>,
    /// The probability that any of the bounds is wrong [default: 0.05]
    #[arg(long, value_parser = finite)]
    delta: Option<f64>,
    /// The folder for certificate.csv, counts.json and report.html
    #[arg(long, value_name = "DIR")]
    #[serde(skip)]
    pub out: Option<PathBuf>,
    /// Replace those files even if they were edited or count other steps, unless they are inputs
    #[arg(long, requires = "out")]
    #[serde(skip)]
    pub force: bool,
    #[command(flatten)]
    #[serde(flatten)]
    declared: Declared,
    #[command(flatten)]
    #[serde(flatten)]
    subject: Subject,
    #[command(flatten)]
    #[serde(flatten)]
    reading: Reading,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "What you know beforehand")]
#[serde(rename_all = "kebab-case")]
struct Declared {
    /// The discount, from 0 to 1. Needed, or else --average
    #[arg(long, value_name = "G", value_parser = finite)]
    discount: Option<f64>,
    /// Bound the long-run average reward of a step, for a process that never ends. It needs --states
    #[arg(long, conflicts_with_all = ["discount", "return_range", "q"])]
    average: bool,
    /// In place of a range: every pair's rewards r have E|r − CENTRE|^ORDER ≤ SIZE^ORDER [default centre: 0]
    #[arg(long, value_name = "ORDER,SIZE[,CENTRE]", conflicts_with_all = ["reward_range", "pair_ranges"])]
    reward_moment: Option<String>,
    /// The range of every reward that can occur, seen or not. Needed, or else --reward-moment
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true)]
    reward_range: Option<String>,
    /// The range of every return, from any step on and under any policy. Needed at discount 1
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true)]
    return_range: Option<String>,
    /// Narrower ranges of rewards for some pairs: a table of state,action,low,high
    #[arg(long, value_name = "FILE")]
    pair_ranges: Option<PathBuf>,
    /// No episode can end
    #[arg(long)]
    never_ends: bool,
    /// Where the log does not show a next state, that has nothing to do with the step's action, reward or next state
    #[arg(long)]
    independent_cutoffs: bool,
    /// There are at most N states besides the end [default: 1e6]
    #[arg(long, value_name = "N")]
    states: Option<Count>,
    /// Every state has N actions, or those of a state,action table [default: "best" means of the actions tried]
    #[arg(long, value_name = "N|FILE", value_hint = FilePath)]
    actions: Option<String>,
    /// The numbers are costs, to be minimised; ranges and results are then costs too
    #[arg(long)]
    costs: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "What to bound (by default the best values, and the safest policy)")]
#[serde(rename_all = "kebab-case")]
struct Subject {
    /// The values of a policy that may have been learnt from this log
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fixed_policy", "q"])]
    policy: Option<PathBuf>,
    /// Sharper bounds for a policy that was chosen without this log; logged is the log's own behaviour
    #[arg(long, value_name = "FILE|logged", value_hint = FilePath, conflicts_with = "q")]
    fixed_policy: Option<PathBuf>,
    /// The error of a Q-table (state,action,value, or an .npy of states by actions), and its greedy policy
    #[arg(long, value_name = "FILE")]
    q: Option<PathBuf>,
    /// Where episodes start [default: as in the log]
    #[arg(long, value_name = "FILE")]
    start_states: Option<PathBuf>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading a log")]
#[serde(rename_all = "kebab-case")]
struct Reading {
    /// The step at which episodes were cut short, if a done column hides that
    #[arg(long, value_name = "N|none")]
    time_limit: Option<String>,
    /// The states that end an episode: those in which no action is seen, or those of a table
    #[arg(long, value_name = "unseen|FILE", value_hint = FilePath)]
    ends: Option<PathBuf>,
    /// What a vector environment did after an episode: next-step, same-step or none [default: as the rows show]
    #[arg(long, value_name = "MODE")]
    autoreset: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    tables: Tables,
}
