//! The settings of `certify`, as a command line or keywords give them.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint::FilePath};
use sa_formats::Input;
use sa_theory::FailureProbability;
use serde::{Deserialize, Serialize};

use super::{About, Actions, CertifyRequest, EndStates, Steps};
use crate::{
    AnswerError, keyed,
    options::{
        Count, Given, as_numbers, as_text, as_texts, finite, from_keys, goal,
        groups::{KNOWN, READING, SUBJECT},
        horizon, moment, parsed, range, reader,
    },
};

/// Each field is an option of `sa certify`, and stands for a field of [`CertifyRequest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Args)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[allow(
    rustdoc::broken_intra_doc_links,
    reason = "the help has defaults in brackets"
)]
#[non_exhaustive]
pub struct CertifySettings {
    /// Logs of transitions, or counts that --out saved; - is standard input
    #[arg(value_name = "LOG", required = true, value_hint = FilePath)]
    pub logs: Vec<PathBuf>,
    /// The discount, from 0 to 1. Needed, or else --horizon or --average
    #[arg(long, value_name = "G", value_parser = finite, help_heading = KNOWN)]
    pub discount: Option<f64>,
    /// Count only the first H rewards. The discount is then 1 unless given, and a policy may have a column step
    #[arg(long, value_name = "H", help_heading = KNOWN)]
    pub horizon: Option<Count>,
    /// Bound the long-run average reward of a step, for a process that never ends. It needs --states
    #[arg(long, help_heading = KNOWN)]
    pub average: bool,
    /// The range of every reward that can occur, seen or not. Needed, or else --reward-moment
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true, help_heading = KNOWN)]
    #[serde(deserialize_with = "as_numbers")]
    pub reward_range: Option<String>,
    /// The range of every return, from any step on and under any policy. Needed at discount 1 without --horizon
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true, help_heading = KNOWN)]
    #[serde(deserialize_with = "as_numbers")]
    pub return_range: Option<String>,
    /// In place of a range: every pair's rewards r have E|r − CENTRE|^ORDER ≤ SIZE^ORDER [default centre: 0]
    #[arg(long, value_name = "ORDER,SIZE[,CENTRE]", help_heading = KNOWN)]
    #[serde(deserialize_with = "as_numbers")]
    pub reward_moment: Option<String>,
    /// Narrower ranges of rewards for some pairs: a table of state,action,low,high
    #[arg(long, value_name = "FILE", help_heading = KNOWN)]
    pub pair_ranges: Option<PathBuf>,
    /// No episode can end
    #[arg(long, help_heading = KNOWN)]
    pub never_ends: bool,
    /// Where the log does not show a next state, that has nothing to do with the step's action, reward or next state
    #[arg(long, help_heading = KNOWN)]
    pub independent_cutoffs: bool,
    /// The column propensity holds the true probability of each action taken, and no estimate of it
    #[arg(long, value_name = "exact", help_heading = KNOWN)]
    pub propensities: Option<String>,
    /// There are at most N states besides the end [default: 1e6]
    #[arg(long, value_name = "N", help_heading = KNOWN)]
    pub states: Option<Count>,
    /// Every state has N actions, or those of a state,action table [default: "best" means of the actions tried]
    #[arg(long, value_name = "N|FILE", value_hint = FilePath, help_heading = KNOWN)]
    #[serde(deserialize_with = "as_text")]
    pub actions: Option<String>,
    /// The numbers are costs, to be minimised; ranges and results are then costs too
    #[arg(long, help_heading = KNOWN)]
    pub costs: bool,
    /// The values of a policy that may have been learnt from this log
    #[arg(long, value_name = "FILE", help_heading = SUBJECT)]
    pub policy: Option<PathBuf>,
    /// Sharper bounds for a policy that was chosen without this log; logged is the log's own behaviour
    #[arg(long, value_name = "FILE|logged", value_hint = FilePath, help_heading = SUBJECT)]
    pub fixed_policy: Option<PathBuf>,
    /// The error of a Q-table (state,action,value, or an .npy of states by actions), and its greedy policy
    #[arg(long, value_name = "FILE", help_heading = SUBJECT)]
    pub q: Option<PathBuf>,
    /// Where episodes start [default: as in the log]
    #[arg(long, value_name = "FILE", help_heading = SUBJECT)]
    pub start_states: Option<PathBuf>,
    /// The error to aim for, such as 0.05 or 1%: forecasts the data that it needs, and exits 1 until it is reached
    #[arg(long, value_name = "E")]
    #[serde(deserialize_with = "as_text")]
    pub epsilon: Option<String>,
    /// The probability that any of the bounds is wrong [default: 0.05]
    #[arg(long, value_parser = finite)]
    pub delta: Option<f64>,
    /// Print every state, and not only the 20 most visited
    #[arg(long)]
    pub all: bool,
    /// The logs follow one another in time, as they are given, so that the bounds that need an order apply
    #[arg(long, help_heading = READING)]
    pub in_order: bool,
    /// The step at which episodes were cut short, if a done column hides that
    #[arg(long, value_name = "N|none", help_heading = READING)]
    #[serde(deserialize_with = "as_text")]
    pub time_limit: Option<String>,
    /// The states that end an episode: those in which no action is seen, or those of a table
    #[arg(long, value_name = "unseen|FILE", value_hint = FilePath, help_heading = READING)]
    pub ends: Option<PathBuf>,
    /// What a vector environment did after an episode: next-step, same-step or none [default: as the rows show]
    #[arg(long, value_name = "MODE", help_heading = READING)]
    pub autoreset: Option<String>,
    /// Take ids letter for letter, however like a typo or a missing value they look
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = READING)]
    pub exact_names: Option<bool>,
    /// The columns that have a role, such as state=id or state=x+y; may be repeated
    #[arg(long, value_name = "ROLE=HEADING", help_heading = READING)]
    #[serde(deserialize_with = "as_texts")]
    pub column: Option<Vec<String>>,
}

impl CertifySettings {
    /// Settings from keys and values, such as those of a parsed command line. Nulls are left out.
    ///
    /// # Errors
    ///
    /// If a key is unknown, or its value is of the wrong type.
    pub fn from_keys(keys: &impl Serialize) -> Result<Self, AnswerError> {
        from_keys(keys)
    }

    fn about(&self) -> Result<About<'_>, AnswerError> {
        let given = Given::default()
            .with("policy", self.policy.is_some())
            .with("fixed-policy", self.fixed_policy.is_some())
            .with("q", self.q.is_some());
        given.check()?;
        Ok(match (&self.policy, &self.fixed_policy) {
            (Some(path), _) if is_word(path, "logged") => {
                let message = "`policy` must be a file (for the log's own, give `fixed-policy` logged), not logged";
                return Err(AnswerError::setting(keyed(message)));
            }
            (Some(path), _) => About::Policy(Input::from_argument(path)),
            (None, Some(path)) if is_word(path, "logged") => About::Logged,
            (None, Some(path)) => About::FixedPolicy(Input::from_argument(path)),
            (None, None) => file(&self.q).map_or(About::Best, About::Table),
        })
    }

    fn action_sets(&self) -> Result<Actions<'_>, AnswerError> {
        let Some(text) = &self.actions else {
            return Ok(Actions::Tried);
        };
        if text.trim().parse::<f64>().is_err() {
            return Ok(Actions::Listed(Input::from_argument(Path::new(text))));
        }
        let count = text.parse::<Count>().ok();
        match count.and_then(|count| u32::try_from(count.0).ok()) {
            Some(count @ 1..) => Ok(Actions::Each(count)),
            _ => Err(AnswerError::value(
                "actions",
                "a whole number from 1, or a file",
                text,
            )),
        }
    }
}

impl<'a> CertifyRequest<'a> {
    /// The request that settings stand for. Inputs in memory may then be put into its fields.
    ///
    /// # Errors
    ///
    /// If a setting has a bad value, or two exclude each other.
    pub fn new(settings: &'a CertifySettings) -> Result<Self, AnswerError> {
        let logs = settings.logs.iter().map(|path| Input::from_argument(path));
        let time_limit = "a number of steps, or none";
        let autoreset = "next-step, same-step or none";
        Ok(Self {
            steps: logs.map(Steps::Input).collect(),
            reader: reader(settings.exact_names, &settings.column)?,
            time_limit: parsed("time-limit", time_limit, &settings.time_limit, |it| {
                it.parse().ok()
            })?
            .unwrap_or_default(),
            ends: match &settings.ends {
                None => EndStates::Flagged,
                Some(path) if is_word(path, "unseen") => EndStates::Unseen,
                Some(path) => EndStates::Listed(Input::from_argument(path)),
            },
            autoreset: parsed("autoreset", autoreset, &settings.autoreset, |it| {
                it.parse().ok()
            })?,
            costs: settings.costs,
            in_order: settings.in_order,
            lists_all: settings.all,
            exact_propensities: parsed("propensities", "exact", &settings.propensities, |it| {
                it.eq_ignore_ascii_case("exact").then_some(())
            })?
            .is_some(),
            discount: settings.discount,
            horizon: horizon(settings.horizon)?,
            average: settings.average,
            reward_moment: moment(&settings.reward_moment)?,
            reward_range: range("reward-range", &settings.reward_range)?,
            pair_ranges: file(&settings.pair_ranges),
            return_range: range("return-range", &settings.return_range)?,
            never_ends: settings.never_ends,
            independent_cutoffs: settings.independent_cutoffs,
            states: settings.states.map(|count| count.0 as usize),
            actions: settings.action_sets()?,
            about: settings.about()?,
            start_states: file(&settings.start_states),
            delta: settings
                .delta
                .map(FailureProbability::new)
                .transpose()?
                .unwrap_or_default(),
            epsilon: goal(&settings.epsilon)?,
            ..Self::default()
        })
    }
}

fn file(path: &Option<PathBuf>) -> Option<Input<'_>> {
    path.as_deref().map(Input::from_argument)
}

pub(crate) fn is_word(path: &Path, word: &str) -> bool {
    path.as_os_str().eq_ignore_ascii_case(word)
}
