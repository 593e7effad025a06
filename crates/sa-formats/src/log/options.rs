//! What a log may leave open.

use std::str::FromStr;

use sa_mdp::Objective;

/// What a log may leave open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogOptions {
    /// The step at which episodes were cut short, for a log that does not mark it.
    pub time_limit: TimeLimit,
    /// The horizon. If no time limit is stated and no episode goes past it, a lone `done` there is the time limit.
    pub horizon: Option<u64>,
    /// The states that end an episode, besides what the log's flags say.
    pub ends: Ends,
    /// What a vector environment did after an episode. By default the rows tell.
    pub autoreset: Option<Autoreset>,
    /// Whether no episode can end, so that one that stops without a flag was only cut short.
    pub never_ends: bool,
    /// Whether the numbers are rewards or costs. A column named `cost` always means costs.
    pub objective: Objective,
    /// States in which actions were seen elsewhere, as in saved counts. They are not unseen.
    pub acted_in: Vec<u32>,
    /// Whether to sample each log's rows, by which logs that overlap are known.
    pub samples_rows: bool,
    /// Whether rewards are discounted, so that a false row would change a return though it pays nothing.
    pub is_discounted: bool,
    /// When the sink is also told which episode each step belongs to.
    pub follow: Follow,
    /// Whether to read a column of propensities, which must then be there.
    pub reads_propensities: bool,
}

/// When a sink gets [`FollowedStep`](super::FollowedStep)s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Follow {
    /// It never does.
    #[default]
    Never,
    /// If the log has no actions, and so can only speak for its own behaviour.
    WithoutActions,
    /// It always does.
    Always,
    /// It always does, and a log may lack states. Each row of one with a `return` and no reward is an episode.
    EvenWithoutStates,
}

/// What the rows of a log show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Each is a whole episode, and is sent as one step that earns its return.
    Returns,
    /// Each is a step, but all are sent with one state.
    Rewards,
    /// Each is a step with its state.
    #[default]
    States,
}

/// The step at which episodes were cut short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeLimit {
    /// Not stated: a log is refused if its only flag seems to hide one.
    #[default]
    Unknown,
    /// There was none, so every `done` is an ending.
    None,
    /// A `done` at this step, counted from 1, is no ending, unless its next state has ended other
    /// episodes at an earlier step.
    Steps(u64),
}

/// The states that end an episode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ends {
    /// None does by itself. Only a flag ends an episode.
    #[default]
    Flagged,
    /// Every state in which no log shows an action, unless an episode was only cut short there.
    Unseen,
    /// These, by their indices.
    States(Vec<u32>),
}

/// What a vector environment does after an episode, in Gymnasium's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autoreset {
    /// The row after an episode holds its final state, with a false action and the reward 0.
    NextStep,
    /// The next state in an episode's last row is the first state of the following episode.
    SameStep,
    /// Neither: every row is a true step.
    None,
}

/// Why a text is not the value of an option.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{text}\" is not {expected}")]
pub struct BadLogOption {
    text: String,
    expected: &'static str,
}

impl FromStr for TimeLimit {
    type Err = BadLogOption;

    /// From `none`, or a number of steps such as `200` or `1e3`.
    fn from_str(text: &str) -> Result<Self, BadLogOption> {
        match text.trim().parse::<f64>() {
            Ok(steps) if steps >= 1.0 && steps.fract() == 0.0 => Ok(Self::Steps(steps as u64)),
            _ if text.trim().eq_ignore_ascii_case("none") => Ok(Self::None),
            _ => Err(BadLogOption {
                text: text.into(),
                expected: "a number of steps, or none",
            }),
        }
    }
}

impl FromStr for Autoreset {
    type Err = BadLogOption;

    /// From `next-step`, `same-step` or `none`.
    fn from_str(text: &str) -> Result<Self, BadLogOption> {
        match &*text.to_lowercase().replace(['-', '_'], "") {
            "nextstep" => Ok(Self::NextStep),
            "samestep" => Ok(Self::SameStep),
            "none" | "disabled" => Ok(Self::None),
            _ => Err(BadLogOption {
                text: text.into(),
                expected: "next-step, same-step or none",
            }),
        }
    }
}
