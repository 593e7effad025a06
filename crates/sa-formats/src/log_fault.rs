//! Why a table cannot be taken as a log.

use sa_mdp::OptionKey;

use crate::{Role, error::COLUMN};

const AUTORESET: OptionKey = OptionKey("autoreset");
const ENDS: OptionKey = OptionKey("ends");
const NEVER_ENDS: OptionKey = OptionKey("never-ends");
const TIME_LIMIT: OptionKey = OptionKey("time-limit");

/// Why a table cannot be taken as a log, or what has to be asked about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum LogFault {
    #[error("no array holds the states of a log. If this is a model, use solve or learn")]
    Model,
    #[error(
        "a log is not read from JSON: save it as CSV. If this is Gymnasium's model, use solve or learn"
    )]
    Json,
    #[error(
        "the column `{heading}` makes this look like a model, not a log of transitions: use solve or learn. \
         If it is a log, give {COLUMN} ignore={heading}"
    )]
    Probabilities { heading: String },
    #[error(
        "the column `{heading}` looks like a count of repeated rows, and a log needs a row for each step. \
         If it has one, give {COLUMN} ignore={heading}"
    )]
    Counts { heading: String },
    #[error("the log holds no step whose outcome is known")]
    NoSteps,
    #[error("this log is given twice, but each step may count only once")]
    GivenTwice,
    #[error(
        "this row repeats the step on line {first}, as in a sample from a replay buffer, but each step may count only once"
    )]
    RepeatedStep { first: usize },
    #[error("one log holds rewards, and another costs")]
    RewardsAndCosts,
    #[error(
        "the next state is missing, and no flag says why: add a column `terminated` or `truncated`, \
         or give {COLUMN} ignore={heading} to take it from the next row"
    )]
    NoNextState { heading: String },
    #[error(
        "there is no column of next states, and the rows are not in time order: \
         add one, or columns that tell each row's episode and step"
    )]
    Unordered,
    #[error(
        "there is no column of next states, and the rows are probably not in time order, as {sign}: \
         add a column `next_state`, or a column `step` that numbers the rows in the order in which they happened"
    )]
    Shuffled { sign: &'static str },
    #[error(
        "the last {rows} rows hold only zeros, like the unfilled part of a buffer: leave them out \
         (in Stable-Baselines3, keep the rows before `buffer.pos`). If they are true steps, add a column `step` that numbers the rows"
    )]
    Unfilled { rows: u64 },
    #[error(
        "the next state in each episode's last row may be a vector environment's reset to the following start, and no flag \
         says how the episode stopped: add the columns `terminated` and `truncated`. If every row is a true step, give {AUTORESET} none"
    )]
    UnflaggedResets,
    #[error(
        "`{heading}` may hide a time limit, which is no ending: {episodes} of the episodes that reach step {step} stop there. \
         If that was a limit, give {TIME_LIMIT} {step}; if every `{heading}` is a true ending, give {TIME_LIMIT} none"
    )]
    HiddenTimeLimit {
        heading: String,
        step: u64,
        episodes: u64,
    },
    #[error(
        "`{heading}` may hide a time limit, which is no ending, and the rows are in no order that tells each one's step. \
         If every `{heading}` is a true ending, give {TIME_LIMIT} none. If not, add a column `truncated`, \
         or give {TIME_LIMIT} N and give {ENDS} the states that end an episode"
    )]
    StepsUnknown { heading: String },
    #[error(
        "an episode goes on at step {step}, so that is not the time limit: give {TIME_LIMIT} the right number"
    )]
    PastTimeLimit { step: u64 },
    #[error(
        "the row after each episode may be no true step, but a vector environment's reset or the padding of the final state: \
         if so, give {AUTORESET} next-step. If an episode's last next state is the following one's first, \
         give same-step, and otherwise none"
    )]
    UnclearAutoreset,
    #[error(
        "the row after each episode is taken for a vector environment's reset, but many do not begin in the \
         episode's final state: if every row is a true step, give {AUTORESET} none"
    )]
    NoReset,
    #[error(
        "this row comes after its episode's ending and seems to be padding, which is no step: \
         leave such rows out, or give {ENDS} the states that end an episode"
    )]
    Padding,
    #[error(
        "an episode stops here, others stop at other lengths, and no flag says whether they ended or were cut short: \
         add a column `terminated`, or give {ENDS} the states that end one. If none can end, give {NEVER_ENDS}"
    )]
    UnflaggedStops,
    #[error(
        "`{heading}` is true wherever an episode was cut short, so an ending there cannot be told from a time limit: \
         add a column `terminated` that marks only the endings. If no such row is an ending, call the other flag `timeouts`"
    )]
    BothFlags { heading: String },
    #[error(
        "this row does not continue the one before, and the ignored column `{heading}` would explain that: \
         give {COLUMN} {role}={heading} if it is that, or else ignore={heading}"
    )]
    ExplainedBreak { heading: String, role: Role },
    #[error(
        "the rows of an episode do not continue one another, but those do in which `{heading}` is `{value}`: \
         keep only the steps that were taken. If every row is one, give {COLUMN} ignore={heading}"
    )]
    NoDraws { heading: String, value: String },
    #[error(
        "the ignored column `{heading}` seems to show where episodes end or rows are missing, which no other does: \
         give {COLUMN} {role}={heading} if so, or else ignore={heading}"
    )]
    UnreadColumn { heading: String, role: Role },
    #[error(
        "each next state is taken from the next row, but the column `{heading}` runs backwards: \
         give {COLUMN} time={heading} if it is the time, or else ignore={heading}"
    )]
    Backwards { heading: String },
    #[error(
        "the column `{heading}` is taken for the next state, but the rows that follow are not in those states: \
         give {COLUMN} ignore={heading} to take each next state from the next row"
    )]
    NextIsNoState { heading: String },
    #[error(
        "in the layout of {layout} an episode's last row only holds its final state, but this one has a reward. \
         If it is a true step, give {AUTORESET} none; if the reward means nothing, give next-step; \
         if each reward was earned on the way to its row's state, move it up one row"
    )]
    FinalReward { layout: &'static str },
    #[error("`{text}` is no type of step: write 0, 1 or 2, or FIRST, MID or LAST")]
    StepType { text: String },
    #[error(
        "a step's discount must be 0 where its episode ends, and otherwise always the same, but here it is {discount}: \
         log single steps, with the environment's own discount"
    )]
    VaryingDiscount { discount: f64 },
    #[error(
        "`{heading}` seems to mark the first row of the following episode, as in CleanRL's buffers, and not the last \
         of its own: move it up one row. If the rows run backwards, so that most episodes begin with the row that ends them, turn them round"
    )]
    LateFlags { heading: String },
    #[error(
        "in the layout of {layout} an episode's last row only holds its final state, but this one follows no step. \
         If it is a true step, give {AUTORESET} none; if such episodes are empty, give next-step"
    )]
    EmptyEpisodes { layout: &'static str },
    #[error(
        "a row's action may be the one that was taken in its state, or the one that led there: \
         give {COLUMN} action=HEADING for the first, or previous_action=HEADING for the second"
    )]
    UnclearAction,
    #[error(
        "the role previous_action is only read beside a column `step_type`: move the actions up one row"
    )]
    PreviousAction,
    #[error(
        "the log seems to hold the false step or next state that a vector environment gives after each episode, and the rows are \
         in no order that tells which those are: add a column `worker` that names the environment. \
         If every row is a true step, give {AUTORESET} none"
    )]
    FalseStepsUnknown,
}
