//! Logs of transitions, and the side files that go with them.
//!
//! [`Reader::logs`] streams [`Step`]s to a [`Sink`]. A reading of a log stands when it accounts for every row.
//! The plainest is tried first. If the rows call for another, such as one that sorts them or passes over false
//! ones, the sink is told to start afresh and the log is read again.
//!
//! ```
//! use sa_formats::{Input, Reader, log::{LogOptions, Vocabulary}};
//!
//! let bytes = b"s,a,r,sp,terminated\nhome,walk,-1,work,0\nwork,rest,5,home,1\n";
//! let mut vocabulary = Vocabulary::default();
//! let mut steps = vec![];
//! let inputs = [Input::Bytes { name: "day", bytes }];
//! let summary = Reader::default().logs(&inputs, &LogOptions::default(), &mut vocabulary, &mut steps)?;
//! assert!(summary.in_time_order);
//! assert_eq!(steps[0].next, vocabulary.states.find("work"));
//! assert_eq!(steps[1].next, None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # How a log is read
//!
//! Each row continues the one before it under the same worker and episode id, or something explains the break: a
//! flag, a new id, a count of steps that starts again or skips, or a known layout. The rows are then true steps, in
//! order within each episode.
//!
//! | Where breaks are unexplained | What happens |
//! |---|---|
//! | Sorting by episode and time, a fixed time limit, or workers in turn would leave none | That reading is taken, with a note. |
//! | An ignored column or a reset could explain them | You are asked, and the option is named. |
//! | Neither, as in a shuffled log | The rows are true steps, and only bounds that need no order are used. Without next states, it is refused. |
//!
//! **That does not order the episodes.** If they are sorted by length or return, or their ids are out of order, and
//! no time column mends that, only bounds that a sort cannot break are used.
//!
//! | You are also asked when | Answer with |
//! |---|---|
//! | A lone flag falls at one length only, or piles up at one | `--time-limit N` or `none` |
//! | Episodes of varying lengths have no flag, and may end | a column `terminated`, `--ends` or `--never-ends` |
//! | An ignored column runs backwards, and next states come from the next rows | `--column time=HEADING` or `ignore=HEADING` |
//! | The row after each flag may be a vector environment's reset | `--autoreset` |
//!
//! **No row is left out because of its outcome.** A row whose next state the log does not show is a step to an
//! unknown state. If those are a time limit's, every row at that step is left out, endings too.
//!
//! A negated flag, such as `not_done` or `masks`, is refused. A column `discount`, which is 0 at an ending and
//! otherwise constant, is read only in a layout or by `--column`.
//!
//! # Layouts
//!
//! These are chosen by their headings, and the answer names them.
//!
//! | Tool | Known by | Convention |
//! |---|---|---|
//! | TorchRL | `next.reward`, with `next.done` or `next.terminated` | The flags under `next` count, and those at the root do not. |
//! | RLDS | `is_last`, with `is_first` or `is_terminal` | The last row only holds the final state. Unless it `is_terminal`, the episode was cut short. |
//! | dm_env | `step_type` | A row's reward and discount were earned on the way to it. Its action is the one that led there if `FIRST` rows have none, or else the one taken there. If the rows cannot tell, give `--column action=…` or `previous_action=…`. |
//! | TF-Agents | `step_type`, `next_step_type` | A `LAST` row only holds the final state. |
//! | Acme, steps | `start_of_episode`, `discount` | The row before each start only holds the final state. |
//! | Acme, transitions | `observation`, `next_observation`, `discount` | Single steps only: varying discounts are refused. |
//! | Stable-Baselines3 | `observations`, `dones`, `timeouts` | An ending is `dones` without `timeouts`. A buffer of several environments has a worker for each. |
//! | d3rlpy | `terminals`, `timeouts` | `terminals` marks only endings. |
//! | Minari | `observations`, `terminations` | There is one more observation than actions, or a row of padding. |
//! | RLlib | `obs`, `new_obs`, `eps_id` | Its random ids are out of order. |
//!
//! A reward in a row that should only hold a final state raises a question. So does a log that ends in rows of zeros,
//! as a buffer does until it is full, if they do not continue it or are too many to be chance.
//!
//! # Endings and time limits
//!
//! | The log has | A row is an ending if |
//! |---|---|
//! | `terminated` and `truncated` | `terminated` is true, even if both are |
//! | `dones` and `timeouts` | `dones` is true and `timeouts` is not |
//! | `done` and `truncated` | `done` is true, unless it is true at every truncation |
//! | `done` or `terminated` alone | it is true, unless that is at step `N` of `--time-limit N` |
//! | no flag | `--ends` names its next state |
//!
//! In the two exceptions, such a row is an ending only if its next state has ended other episodes, and none has gone
//! on from it. If next states cannot tell, every row at that step is left out. A `terminated` that falls at one
//! length is trusted if its pairs always end, as when the state tells the time. In a shuffled log, a lone flag in
//! states that others go on from raises the question too. Episodes that were cut short at varying lengths need a
//! column `truncated`. Several logs are judged together too, so each may be one episode.
//!
//! A flag that falls in each episode's first row, as in CleanRL's buffers, is refused. In a log without flags that
//! may end, so is an ignored column that seems to mark the endings, such as `died`, or to name the episodes.
//!
//! # Logs without next states
//!
//! An episode that stops without ending has an unknown last step, and so has the row before a gap. There is a gap
//! where the count of steps skips, where evenly spaced times do, and where row numbers start again. Many such steps
//! make the bounds wide: log the next state, or see `--independent-cutoffs`.
//!
//! No row can contradict the one before it, so without a `step` or `time` column the order is listed among the things
//! assumed. The log is refused if it shows one of these signs, and a column `step` settles the doubt.
//!
//! - Row numbers (a column that is unnamed, `index` or `row`) fall at over a quarter of the rows.
//! - Each episode's rows are scattered through the log, or the ids run backwards.
//! - Many rows share a time, and no id says whose each is.
//! - The states or rewards come in blocks, with 300 or more rows before the last.
//! - There are no episode ids, and Pearson's test on 500 or more steps finds each state independent of the row
//!   before.
//!
//! An ignored column that counts the steps and skips some must be given a role, and so must one that seems to name
//! the units, such as `user_id`. If episodes that can end are interleaved, and no column names the worker, the order
//! is not used.
//!
//! # Vector environments
//!
//! With either kind of reset, the row after a flag continues the flagged one, as it does in a run that was only cut
//! into days. So such rows are true steps, unless they lead elsewhere than the other rows of their pairs, at a
//! false-alarm rate of about 1 in 1,000, or act in states that only endings reach. A run that was cut into ten or
//! more pieces has one start.
//!
//! A reset can be undone only where a flag marks it, and only in time order. Otherwise the log is refused, and `none`
//! says that every row is a true step. Resets in a log without order are not always seen, so log the worker or the
//! episode.
//!
//! # Steps that would count twice
//!
//! These are refused:
//!
//! - a file that is given twice;
//! - among fewer than 10 logs, two that begin alike, for 100 steps or more and nearly all of the shorter;
//! - logs that are equal, where chance does not explain it, or where they are all the inputs and have 10 steps or
//!   more;
//! - two logs that have equal rows wherever they have the same row number, the same episode and time, or the same
//!   episode, as slices, samples and filtered parts of one log do;
//! - two logs with the same steps in another order, if fresh draws would agree so with a chance below 1%;
//! - two logs that share a few hundred consecutive steps anywhere, if about a fifth of the outcomes there differ from
//!   their pair's last, and likewise a log that holds the first or last thousand steps of a monitor beside it;
//! - saved counts beside any log that these rules set against one that they hold, except by a shared stretch;
//! - a log in which episode ids, steps, times or row numbers (also a data frame's index) recur on equal rows, unless
//!   they recur on other rows too, as when several runs each count from 0;
//! - a log with a column of counts or probabilities.
//!
//! Rows are compared on a sample of a few thousand keys of each log, or a thousand in saved counts, and are copies if
//! fresh draws would agree so with a chance of about one in a million. So a small overlap of large logs can pass, and
//! so does a sample of rows without their keys. The same rules refuse a saved `certificate.csv` as the
//! `--fixed-policy` of steps that it was learnt from, while its `counts.json` is beside it.
//!
//! # Time and memory
//!
//! A log is streamed, and is read again if its rows call for another reading. Memory grows with the states, and by a
//! few bytes with each episode, or more if it has a name or is interleaved. A log that has to be sorted is held
//! whole, at 56 bytes a row. The first 4 million steps are kept for replay, at 4 bytes each, or 12 where a reward
//! varies. A pipe is copied to a temporary file. Ignored columns are judged on up to 32,768 rows.
//!
//! | Stage | Runs on |
//! |---|---|
//! | Parsing CSV, and converting columns in memory | every core |
//! | Decoding Parquet | one core at a time |
//! | Following the episodes, which needs the rows in order | one core |
//! | Counting, which needs the steps in order | one core |
//!
//! The stages run side by side, and the answer is the same on any number of threads. The counts grow with the
//! different transitions, and with the logarithm of the rows.

mod columns;
mod copies;
mod decode;
mod endings;
mod evidence;
mod findings;
mod ignored;
mod keys;
mod layout;
mod lengths;
mod options;
mod order;
mod outcomes;
mod pairing;
mod pass;
mod reading;
mod resets;
mod revise;
mod rows;
mod sample;
mod shuffle;
mod shuffle_signs;
mod sink;
mod source;
mod states;
mod steps;
mod track_ids;
mod unfilled;
mod walk;

use std::{fs::File, io};

use tempfile::NamedTempFile;

pub use crate::{
    labels::{Labels, Vocabulary},
    log_fault::LogFault,
    side::{PairRange, PairValue},
};
pub use keys::{KeyedRows, RowSamples};
pub use options::{Autoreset, BadLogOption, Detail, Ends, Follow, LogOptions, TimeLimit};
pub use sa_mdp::{Origin, Step};
pub use sink::{FollowedStep, LogError, Sink, StepBatch};

use crate::{
    Input, Objective, ReadError, Reader,
    error::{Failure, list},
};
use lengths::JointEndings;
use pass::{Pass, Report, Tried};
use reading::Reading;
use sink::Outlet;
use states::StateSet;

/// What is known about some logs once they have been read.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LogSummary {
    /// How many steps the sink holds.
    pub steps: u64,
    /// Whether the sink had them in the order in which they happened. Never so for several logs.
    pub in_time_order: bool,
    /// Whether the first step of every episode is marked [`Origin::Start`].
    pub starts_known: bool,
    /// Whether the numbers are rewards or costs.
    pub objective: Objective,
    /// The states that were only ever reached as an ending.
    pub ending_states: Vec<u32>,
    /// The states that an episode went on to, but in which no action was seen. Their value is unknown.
    pub unseen_states: Vec<u32>,
    /// Sentences for the user, on what was assumed, ignored or left out.
    pub notes: Vec<String>,
    /// What holds of each log by itself, in the order of the inputs.
    pub logs: Vec<LogTraits>,
    /// Likewise a sample of each log's rows, if [`LogOptions::samples_rows`] asks for it.
    pub samples: Vec<RowSamples>,
    /// How many steps were left out, as their outcome cannot be told.
    pub left_out: u64,
}

/// What holds of one log among several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogTraits {
    /// The tool in whose layout it was read, if its headings show one.
    pub layout: Option<&'static str>,
    /// Whether the first step of every episode is marked [`Origin::Start`].
    pub starts_known: bool,
    /// Whether a column marks its endings.
    pub has_flags: bool,
    /// Whether the sink had its steps in the order in which they happened.
    pub in_time_order: bool,
    /// Whether its next states were read from the next rows, with no time to confirm their order.
    pub order_is_assumed: bool,
    /// Whether it has a column of actions. If not, every step has the action `0`.
    pub has_actions: bool,
    /// Whether its rows have states, or are steps at all.
    pub detail: Detail,
}

impl Reader {
    /// Reads logs, and hands each step in them to `sink` once.
    ///
    /// States and actions get their indices from `vocabulary`. Memory grows with the rows only if a
    /// log has to be sorted. A pipe is copied to a temporary file, as it may have to be read again.
    ///
    /// # Errors
    /// If a log cannot be read or is ambiguous, or if the sink fails. The sink's steps are then void.
    pub fn logs<S: Sink>(
        &self,
        inputs: &[Input<'_>],
        options: &LogOptions,
        vocabulary: &mut Vocabulary,
        sink: &mut S,
    ) -> Result<LogSummary, LogError<S::Error>> {
        let logs = Log::prepare(inputs, options)?;
        let mut outlet = Outlet::new(sink);
        let mut pass = Pass {
            reader: self,
            options,
            vocabulary,
            ends: StateSet::default(),
        };
        pass.ends = match &options.ends {
            Ends::Flagged => StateSet::default(),
            Ends::States(states) => states.iter().copied().collect(),
            Ends::Unseen => pass.unseen_states(&logs, &mut outlet)?,
        };

        let mut settled: Vec<(Reading, Report)> = vec![];
        let mut joint = JointEndings::default();
        for log in &logs {
            let mut reading = Reading::first(options);
            let mut report = loop {
                let sent_before = outlet.batches_sent();
                match pass.run(log, &reading, &mut outlet)? {
                    Tried::Stands(report) => break *report,
                    Tried::Try(revised) => reading = revised,
                }
                if outlet.batches_sent() > sent_before {
                    // The earlier logs go with it. They are sent again once every reading stands.
                    outlet.restart();
                    outlet.is_muted = !settled.is_empty();
                }
            };
            outlet.release_error()?;
            joint.merge(std::mem::take(&mut report.joint));
            settled.push((reading, report));
        }
        if std::mem::take(&mut outlet.is_muted) {
            for (log, (reading, _)) in logs.iter().zip(&settled) {
                pass.run(log, reading, &mut outlet)?;
                outlet.release_error()?;
            }
        }
        let reports = settled.into_iter().map(|(_, report)| report);
        let summary = summarise(&logs, reports.collect(), options, vocabulary)?;
        if let [first, _, ..] = &logs[..] {
            let refusal = joint.check(summary.unseen_states.is_empty());
            refusal.map_err(|failure| first.error(failure))?;
        }
        Ok(summary)
    }
}

fn summarise(
    logs: &[Log<'_>],
    reports: Vec<Report>,
    options: &LogOptions,
    vocabulary: &Vocabulary,
) -> Result<LogSummary, ReadError> {
    let mut summary = LogSummary {
        in_time_order: matches!(&reports[..], [only] if only.traits.in_time_order),
        starts_known: reports.iter().all(|report| report.traits.starts_known),
        objective: reports
            .first()
            .map_or(options.objective, |report| report.objective),
        ..LogSummary::default()
    };
    let lacks_flags = reports.iter().any(|report| !report.traits.has_flags);
    let mut acted: StateSet = options.acted_in.iter().copied().collect();
    let mut reached = StateSet::default();
    let mut ended = StateSet::default();
    for (log, report) in logs.iter().zip(reports) {
        if report.objective != summary.objective {
            return Err(log.error(LogFault::RewardsAndCosts));
        }
        summary.logs.push(report.traits);
        summary.samples.push(report.samples);
        summary.left_out += report.counted.at_limit;
        summary.steps += report.counted.steps;
        summary.notes.extend(report.notes);
        acted.extend(report.counted.acted.iter());
        reached.extend(report.counted.reached.iter());
        ended.extend(report.counted.ended.iter());
    }
    if let Some(log) = logs.first().filter(|_| summary.steps == 0) {
        return Err(log.error(LogFault::NoSteps));
    }
    summary.ending_states = ended
        .iter()
        .filter(|&s| !acted.contains(s) && !reached.contains(s))
        .collect();
    summary.unseen_states = reached.iter().filter(|&s| !acted.contains(s)).collect();
    let may_end_unseen = lacks_flags && options.ends == Ends::Flagged && !options.never_ends;
    if may_end_unseen && !summary.unseen_states.is_empty() {
        let names: Vec<_> = summary
            .unseen_states
            .iter()
            .map(|&s| vocabulary.states.name(s).into())
            .collect();
        summary.notes.push(format!(
            "no column marks the end of an episode, and no action was seen in {}, so the value there is unknown. \
             Does an episode end there? Then give {} unseen, or a file of the states that end one",
 list(&names), sa_mdp::OptionKey("ends")
        ));
    }
    Ok(summary)
}

/// One log, which can be read more than once.
struct Log<'a> {
    /// Its place among the inputs.
    index: usize,
    input: Input<'a>,
    /// What came through a pipe.
    copy: Option<NamedTempFile>,
    needs_states: bool,
}

impl<'a> Log<'a> {
    fn prepare(inputs: &[Input<'a>], options: &LogOptions) -> Result<Vec<Self>, ReadError> {
        let mut logs: Vec<Self> = vec![];
        let mut files = foldhash::HashSet::default();
        for (index, &input) in inputs.iter().enumerate() {
            let mut log = Self {
                index,
                input,
                copy: None,
                needs_states: options.follow != Follow::EvenWithoutStates,
            };
            if let Input::Path(path) = input
                && path.canonicalize().is_ok_and(|file| !files.insert(file))
            {
                return Err(log.error(LogFault::GivenTwice));
            }
            log.copy = copy_of_pipe(input).map_err(|error| log.error(error))?;
            logs.push(log);
        }
        Ok(logs)
    }

    fn error(&self, failure: impl Into<Failure>) -> ReadError {
        failure.into().in_file(self.input.name())
    }
}

fn copy_of_pipe(input: Input<'_>) -> io::Result<Option<NamedTempFile>> {
    let mut pipe: Box<dyn io::Read> = match input {
        Input::Stdin => Box::new(io::stdin()),
        Input::Path(path) if !path.metadata()?.is_file() => Box::new(File::open(path)?),
        _ => return Ok(None),
    };
    let mut copy = NamedTempFile::new()?;
    // One byte past the limit is enough to have it refused.
    io::copy(
        &mut io::Read::take(&mut pipe, crate::MAX_TEXT_BYTES + 1),
        &mut copy,
    )?;
    Ok(Some(copy))
}
