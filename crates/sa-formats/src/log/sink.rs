//! Where the steps of a log go.

use std::convert::Infallible;

use sa_mdp::Step;

use super::Detail;
use crate::ReadError;

/// Some consecutive steps of one log.
#[derive(Clone, Copy, Debug)]
pub struct StepBatch<'a> {
    /// The steps.
    pub steps: &'a [Step],
    /// The line of each, or its row in a format without lines. Both count from 1.
    pub lines: &'a [usize],
    /// The log's place among the inputs.
    pub input: usize,
    /// What its rows show.
    pub detail: Detail,
    /// The same steps with their episodes, if that was [asked for](super::Follow), and any that were left out of
    /// `steps` for being at a time limit.
    pub followed: &'a [FollowedStep],
}

/// A step, with what its episode's return needs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FollowedStep {
    /// The step. If its row may have been an ending or not, its next state is unknown.
    pub step: Step,
    /// Steps of one lane follow one another. It is a worker's or, if episodes are interleaved, an episode's.
    pub lane: u64,
    /// Whether no more steps will come in its lane.
    pub is_last: bool,
    /// The probability of its action as the log gives it, or 1 if that was not read.
    pub propensity: f64,
    /// Its line.
    pub line: usize,
}

/// Takes the steps of logs. It may be called on any thread, but on one at a time.
pub trait Sink: Send {
    /// Why it stops the reading.
    type Error: Send;

    /// Takes some steps.
    ///
    /// # Errors
    /// To refuse one. No more are sent, but the log is read to its end: the error counts only if the
    /// step proves to be a true one.
    fn steps(&mut self, batch: StepBatch<'_>) -> Result<(), Self::Error>;

    /// Forgets every step that this call of [`Reader::logs`](crate::Reader::logs) has sent.
    fn restart(&mut self);

    /// Hears how many rows have been read, over all passes. It is called every few thousand.
    ///
    /// # Errors
    /// To stop the reading at once.
    fn progress(&mut self, _rows: u64) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// Collects the steps. It should be empty at first, as a restart clears it.
impl Sink for Vec<Step> {
    type Error = Infallible;

    fn steps(&mut self, batch: StepBatch<'_>) -> Result<(), Infallible> {
        self.extend_from_slice(batch.steps);
        Ok(())
    }

    fn restart(&mut self) {
        self.clear();
    }
}

/// Why logs were not read to their end.
#[derive(Debug, thiserror::Error)]
pub enum LogError<E> {
    /// A log cannot be read, or is ambiguous.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The sink failed, or cancelled the reading.
    #[error(transparent)]
    Sink(E),
}

/// Steps are sent once there are so many.
pub(super) const BATCH_STEPS: usize = 4096;

/// A sink, with the steps that it has yet to get and the error that it gave.
pub(super) struct Outlet<'a, S: Sink> {
    sink: &'a mut S,
    steps: Vec<Step>,
    lines: Vec<usize>,
    pub followed: Vec<FollowedStep>,
    pub detail: Detail,
    input: usize,
    rows_read: u64,
    batches_sent: u64,
    /// Whether steps are thrown away, while plans are still being settled.
    pub is_muted: bool,
    refusal: Option<S::Error>,
    cancellation: Option<S::Error>,
}

impl<'a, S: Sink> Outlet<'a, S> {
    pub fn new(sink: &'a mut S) -> Self {
        Self {
            sink,
            steps: vec![],
            lines: vec![],
            followed: vec![],
            detail: Detail::default(),
            input: 0,
            rows_read: 0,
            batches_sent: 0,
            is_muted: false,
            refusal: None,
            cancellation: None,
        }
    }

    /// Starts a pass over a log.
    pub fn begin(&mut self, input: usize) {
        self.input = input;
        self.steps.clear();
        self.lines.clear();
        self.followed.clear();
    }

    #[inline]
    pub fn push(&mut self, step: Step, line: usize) {
        self.steps.push(step);
        self.lines.push(line);
        if self.steps.len() >= BATCH_STEPS {
            self.flush();
        }
    }

    /// [`push`](Self::push) for each step, with its line.
    #[inline]
    pub fn extend(
        &mut self,
        steps: impl Iterator<Item = Step>,
        lines: impl Iterator<Item = usize>,
    ) {
        self.steps.extend(steps);
        self.lines.extend(lines);
        if self.steps.len() >= BATCH_STEPS {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let has_steps = !(self.steps.is_empty() && self.followed.is_empty());
        if !self.is_muted && self.refusal.is_none() && has_steps {
            self.batches_sent += 1;
            let batch = StepBatch {
                steps: &self.steps,
                lines: &self.lines,
                input: self.input,
                detail: self.detail,
                followed: &self.followed,
            };
            self.refusal = self.sink.steps(batch).err();
        }
        self.begin(self.input);
    }

    pub fn batches_sent(&self) -> u64 {
        self.batches_sent
    }

    pub fn restart(&mut self) {
        self.sink.restart();
        self.refusal = None;
    }

    /// Reports more rows, and says whether to go on.
    pub fn advance(&mut self, rows: usize) -> bool {
        self.rows_read += rows as u64;
        if self.cancellation.is_none() {
            self.cancellation = self.sink.progress(self.rows_read).err();
        }
        self.cancellation.is_none()
    }

    pub fn check_cancelled(&mut self) -> Result<(), LogError<S::Error>> {
        self.cancellation
            .take()
            .map_or(Ok(()), |error| Err(LogError::Sink(error)))
    }

    /// The sink's refusal of a step, now that the step is known to be a true one.
    pub fn release_error(&mut self) -> Result<(), LogError<S::Error>> {
        self.refusal
            .take()
            .map_or(Ok(()), |error| Err(LogError::Sink(error)))
    }
}
