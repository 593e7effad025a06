//! Why a table cannot be taken as a log.

/// Why a table cannot be taken as a log, or what has to be asked about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LogFault {
    /// A model was given in place of a log.
    #[error("no array holds the states of a log. If this is a model, use solve or learn")]
    Model,
    /// The file is JSON.
    #[error(
        "a log is not read from JSON: save it as CSV. If this is Gymnasium's model, use solve or learn"
    )]
    Json,
    /// The table has the columns of a model.
    #[error(
        "the column `{heading}` makes this look like a model, not a log of transitions: use solve or learn. \
         If it is a log, give `column` ignore={heading}"
    )]
    Probabilities { heading: String },
    /// The rows seem to stand for several draws each.
    #[error(
        "the column `{heading}` looks like a count of repeated rows, and a log needs a row for each step. \
         If it has one, give `column` ignore={heading}"
    )]
    Counts { heading: String },
    /// No row is a whole step.
    #[error("the log holds no step whose outcome is known")]
    NoSteps,
    /// One file was given twice.
    #[error("this log is given twice, but each step may count only once")]
    GivenTwice,
    /// A step appears twice.
    #[error(
        "this row repeats the step on line {first}, as in a sample from a replay buffer, but each step may count only once"
    )]
    RepeatedStep { first: usize },
    /// One log has rewards, and another costs.
    #[error("one log holds rewards, and another costs")]
    RewardsAndCosts,
    /// The next state is missing from a row that no flag explains.
    #[error(
        "the next state is missing, and no flag says why: add a column `terminated` or `truncated`, \
         or give `column` ignore={heading} to take it from the next row"
    )]
    NoNextState { heading: String },
    /// The next state must come from the next row, and the order is unknown.
    #[error(
        "there is no column of next states, and the rows are not in time order: \
         add one, or columns that tell each row's episode and step"
    )]
    Unordered,
    /// The next state must come from the next row, and the rows seem to have been shuffled.
    #[error(
        "there is no column of next states, and the rows seem not to be in time order, as {sign}: \
         add a column `next_state`, or a column `step` that numbers the rows in the order in which they happened"
    )]
    Shuffled { sign: &'static str },
    /// The log ends in rows of zeros that seem to be no steps.
    #[error(
        "the last {rows} rows hold only zeros, like the unfilled part of a buffer: leave them out \
         (in Stable-Baselines3, keep the rows before `buffer.pos`). If they are true steps, add a column `step` that numbers the rows"
    )]
    Unfilled { rows: u64 },
    /// A vector environment's resets cannot be undone, as no flag marks them.
    #[error(
        "the next state in each episode's last row may be a vector environment's reset to the following start, and no flag \
         says how the episode stopped: add the columns `terminated` and `truncated`. If every row is a true step, give `autoreset` none"
    )]
    UnflaggedResets,
    /// The `done` flags seem to include a time limit.
    #[error(
        "`{heading}` may hide a time limit, which is no ending: no episode is longer than {step} steps, and {episodes} stopped there. \
         If that was a limit, give `time-limit` {step}; if every `{heading}` is a true ending, give `time-limit` none"
    )]
    HiddenTimeLimit {
        heading: String,
        step: u64,
        episodes: u64,
    },
    /// The `done` flags may include a time limit, and the steps of an episode cannot be counted.
    #[error(
        "`{heading}` may hide a time limit, which is no ending, and the rows are in no order that tells each one's step. \
         If every `{heading}` is a true ending, give `time-limit` none. If not, add a column `truncated`, \
         or give `time-limit` N and give `ends` the states that end an episode"
    )]
    StepsUnknown { heading: String },
    /// An episode goes on past the time limit that was given.
    #[error(
        "an episode goes on at step {step}, so that is not the time limit: give `time-limit` the right number"
    )]
    PastTimeLimit { step: u64 },
    /// The rows after an episode may or may not be steps.
    #[error(
        "the row after each episode may be no true step, but a vector environment's reset or the padding of the final state: \
         if so, give `autoreset` next-step. If an episode's last next state is the following one's first, \
         give same-step, and otherwise none"
    )]
    UnclearAutoreset,
    /// The log seems to hold false steps, and its order does not tell which they are.
    #[error(
        "the log seems to hold the false step that a vector environment makes after each episode, and the rows are \
         in no order that tells which those are: add a column `worker` that names the environment. \
         If every row is a true step, give `autoreset` none"
    )]
    FalseStepsUnknown,
}
