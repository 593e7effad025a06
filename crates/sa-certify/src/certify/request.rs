//! What is asked, before anything is read.

use std::path::PathBuf;

use sa_experience::{ActionSets, Declaration, Goal, Interval, Moment};
use sa_formats::{
    Input, Reader,
    log::{Autoreset, TimeLimit},
};
use sa_mdp::{Criterion, MAX_REWARD};
use sa_theory::FailureProbability;

use super::{NamedCounts, SavedLogs};
use crate::{AnswerError, options::Given};

/// Some steps to count.
#[derive(Clone, Copy, Debug)]
pub enum Steps<'a> {
    /// A log, or counts that were saved. Its content tells which.
    Input(Input<'a>),
    /// Counts that the caller keeps. As they grow, all the answers to one question hold together.
    Counts(&'a NamedCounts),
}

/// The actions that each state has.
#[derive(Clone, Copy, Debug, Default)]
pub enum Actions<'a> {
    /// They are not known, so "best" means the best of those that were tried.
    #[default]
    Tried,
    /// Every state has this many, whatever they are called.
    Each(u32),
    /// Those of a table with the columns `state` and `action`.
    Listed(Input<'a>),
}

/// The states that end an episode, besides what a log's flags say.
#[derive(Clone, Copy, Debug, Default)]
pub enum EndStates<'a> {
    /// None.
    #[default]
    Flagged,
    /// Those in which no action is seen.
    Unseen,
    /// Those of a table with the column `state`.
    Listed(Input<'a>),
}

/// What the bounds are to be about.
#[derive(Clone, Copy, Debug, Default)]
pub enum About<'a> {
    /// The best values, and the best policy that the data can defend. Without actions, `Logged`.
    #[default]
    Best,
    /// The best values, the error of this Q-table, and its greedy policy.
    Table(Input<'a>),
    /// A policy that may have been learnt from these steps.
    Policy(Input<'a>),
    /// A policy that was chosen without them.
    FixedPolicy(Input<'a>),
    /// The behaviour that took them, which must have been one fixed policy.
    Logged,
}

impl About<'_> {
    /// What an answer calls the policy.
    pub(crate) fn name(&self) -> String {
        match *self {
            Self::Best => "the safest policy that the data suggest".into(),
            Self::Table(input) => format!("the greedy policy of {}", name_of(input)),
            Self::Policy(input) | Self::FixedPolicy(input) => name_of(input),
            Self::Logged => "the logged behaviour".into(),
        }
    }
}

/// Asks what some steps prove. Any [`Input`] may be a file, standard input, or columns in memory.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CertifyRequest<'a> {
    /// The logs and counts. No step may be in two of them.
    pub steps: Vec<Steps<'a>>,
    /// Whether they follow one another in time. Only the first may then be counts.
    pub in_order: bool,
    /// How every table is read.
    pub reader: Reader,
    /// The step at which episodes were cut short, for a log that does not mark it.
    pub time_limit: TimeLimit,
    /// The states that end an episode in a log.
    pub ends: EndStates<'a>,
    /// What a vector environment did after an episode. By default the rows tell.
    pub autoreset: Option<Autoreset>,
    /// Whether the numbers are costs, though no heading says so.
    pub costs: bool,

    /// The discount. It is needed, unless there is a horizon, which makes it 1, or the average reward is meant.
    pub discount: Option<f64>,
    /// How many rewards count, from the first, if not all.
    pub horizon: Option<u32>,
    /// Whether the average reward is meant. Every value is then the gain.
    pub average: bool,
    /// A moment of every pair's rewards, in place of their range.
    pub reward_moment: Option<Moment>,
    /// The range of every reward. Without it, the error shows the range seen.
    pub reward_range: Option<Interval>,
    /// Narrower ranges for some pairs, in the columns `state`, `action`, `low` and `high`.
    pub pair_ranges: Option<Input<'a>>,
    /// The range of every return, from any step on and under any policy.
    pub return_range: Option<Interval>,
    /// Whether no episode can end.
    pub never_ends: bool,
    /// Whether being cut off has nothing to do with a step's action, reward or next state.
    pub independent_cutoffs: bool,
    /// Whether each log's column of propensities holds the true probability of the action that was taken.
    pub exact_propensities: bool,
    /// The most states that there are besides the end.
    pub states: Option<usize>,
    /// The actions of each state.
    pub actions: Actions<'a>,
    /// With [`Actions::Each`]: the actions of those states that turned out to have only some, in the
    /// columns `state` and `action`. If counts show an action that one forbids, none of them restricts anything.
    pub masks: Option<Input<'a>>,

    /// What the bounds are about.
    pub about: About<'a>,
    /// Where episodes begin, in the columns `state` and `probability`. By default, as the episodes show.
    pub start_states: Option<Input<'a>>,
    /// The probability that any of the bounds is wrong.
    pub delta: FailureProbability,
    /// An error to aim for. The answer then says about how many steps it needs.
    pub epsilon: Option<Goal>,
    /// Whether the answer's text lists every state, and not only the most visited.
    pub lists_all: bool,
    /// Whether to forecast the bounds against the data even without `epsilon`, as a report does. That is
    /// left out beyond 20,000 different transitions, where it would take many times as long as the bounds.
    pub forecast: bool,
    /// Whether the answer's counts will neither be saved nor asked about again. A log that is the only
    /// input then gets no fingerprint, which spares about a seventh of the work of reading it.
    pub discards_counts: bool,
    /// The logs whose saved counts the answer's are to replace.
    pub replaces: SavedLogs,
    /// The logs from which a fixed policy was learnt, by their [fingerprints](super::NamedCounts::fingerprints). Their steps are refused. A
    /// certificate's saved table needs none, as the counts beside it are read.
    pub fitted_to: SavedLogs,
    /// For ids that were dicts: the keys whose values are their parts, in order. They are saved with the counts.
    pub key_orders: Vec<Vec<String>>,
    /// How many steps the caller has left out of the logs, which the answer reports.
    pub left_out: u64,
}

impl<'a> CertifyRequest<'a> {
    /// The files that it would read, with `-` for standard input.
    pub fn files(&self) -> Vec<PathBuf> {
        let file = |input| match input {
            Input::Path(path) => Some(path.into()),
            Input::Stdin => Some("-".into()),
            _ => None,
        };
        self.inputs().into_iter().filter_map(file).collect()
    }

    /// What an answer calls the steps.
    pub(crate) fn data_name(&self) -> String {
        let first = match self.steps.first() {
            Some(&Steps::Input(input)) => name_of(input),
            _ => "the steps counted".into(),
        };
        match self.steps.len() {
            ..2 => first,
            all => format!("{first} and {} more", all - 1),
        }
    }

    /// The discount, unless it is needed and not given.
    pub(super) fn discount(&self) -> Result<f64, AnswerError> {
        let implied = (self.average || self.horizon.is_some()).then_some(1.0);
        self.discount.or(implied).ok_or(AnswerError::Missing {
            key: "discount",
            why: "to add the rewards up; 1 means their plain total",
        })
    }

    fn inputs(&self) -> Vec<Input<'a>> {
        let mut inputs = Vec::new();
        for steps in &self.steps {
            if let Steps::Input(input) = steps {
                inputs.push(*input);
            }
        }
        if let EndStates::Listed(input) = self.ends {
            inputs.push(input);
        }
        if let Actions::Listed(input) = self.actions {
            inputs.push(input);
        }
        if let About::Table(input) | About::Policy(input) | About::FixedPolicy(input) = self.about {
            inputs.push(input);
        }
        inputs.extend(self.masks);
        inputs.extend(self.pair_ranges);
        inputs.extend(self.start_states);
        inputs
    }

    /// Refuses what is wrong whatever the inputs hold, before a long log is read.
    pub(super) fn check(&self) -> Result<(), AnswerError> {
        if self.steps.is_empty() {
            return Err(AnswerError::setting("a log is needed, or counts"));
        }
        refuse_two_pipes(&self.files())?;
        for input in self.inputs() {
            if let Input::Path(path) = input {
                path.metadata().map_err(AnswerError::io(path))?;
            }
        }
        self.epsilon.map(Goal::checked).transpose()?;
        let declared = self.declaration()?;
        if self.bounds_rewards() {
            declared.return_range()?;
        }
        Ok(())
    }

    /// Whether the rewards have a declared range or moment.
    pub(crate) fn bounds_rewards(&self) -> bool {
        self.reward_range.is_some() || self.reward_moment.is_some()
    }

    /// What is declared without any table. Until a range of rewards is, any reward will do.
    pub(crate) fn declaration(&self) -> Result<Declaration, AnswerError> {
        let given = Given::default()
            .with("average", self.average)
            .with("discount", self.discount.is_some())
            .with("horizon", self.horizon.is_some())
            .with("return-range", self.return_range.is_some())
            .with("q", matches!(self.about, About::Table(_)))
            .with("reward-moment", self.reward_moment.is_some())
            .with("reward-range", self.reward_range.is_some())
            .with("start-states", self.start_states.is_some())
            .with("propensities", self.exact_propensities)
            .with("pair-ranges", self.pair_ranges.is_some());
        given.check()?;
        // A table of returns needs no discount, and any other log is refused once it has been read.
        let may_be_returns = matches!(self.about, About::Logged) && self.return_range.is_some();
        let discount = match self.discount() {
            Err(_) if may_be_returns => 1.0,
            discount => discount?,
        };
        Criterion::from_discount(discount)?;
        let any = Interval::around(0.0, MAX_REWARD);
        let mut declared = match self.reward_moment {
            Some(moment) => Declaration::with_moment(discount, moment)?,
            None => Declaration::new(discount, self.reward_range.unwrap_or(any))?,
        };
        if self.average {
            declared.criterion = Criterion::Average;
        }
        declared.horizon = self.horizon;
        declared.returns = self.return_range;
        declared.never_ends = self.never_ends;
        declared.independent_cutoffs = self.independent_cutoffs;
        declared.exact_propensities = self.exact_propensities;
        declared.states = self.states;
        if let Actions::Each(count) = self.actions {
            declared.actions = ActionSets::Each(count);
        }
        Ok(declared)
    }
}

pub(super) fn name_of(input: Input<'_>) -> String {
    input.name().display().to_string()
}

pub(crate) fn refuse_two_pipes(files: &[PathBuf]) -> Result<(), AnswerError> {
    if files.iter().filter(|file| file.as_os_str() == "-").count() > 1 {
        let message = "only one of the inputs can be standard input";
        return Err(AnswerError::setting(message));
    }
    Ok(())
}
