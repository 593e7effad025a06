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
