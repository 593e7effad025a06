//! Counting the steps of logs, on a thread beside the one that follows their episodes.

use std::{
    mem,
    sync::{Mutex, PoisonError, mpsc},
    thread,
};

use sa_experience::{Counts, Declaration, ExperienceError};
use sa_formats::{
    Input,
    log::{Detail, Sink, StepBatch, Vocabulary},
};
use sa_mdp::{MAX_REWARD, Step};

use super::{
    fingerprint::{Fingerprinter, MANY_LOGS, Stretches},
    request::name_of,
};
use crate::{AnswerError, Naming, Watch};

/// Steps are handed over once there are so many, as waking a thread costs as much as counting a thousand.
const STEPS_IN_A_JOB: usize = 1 << 14;

/// How many jobs may wait, which bounds the memory.
const WAITING_JOBS: usize = 4;

/// The counts and the fingerprint of each log by itself.
pub(super) struct Tally {
    pub by_log: Vec<(Counts, Fingerprinter)>,
    /// `None` if no fingerprints are taken.
    fresh: Option<Fingerprinter>,
    /// `None` if there are no other steps to compare a log's with.
    pub stretches: Option<Stretches>,
    failure: Option<ExperienceError>,
}

enum Job {
    Count { log: usize, steps: Vec<Step> },
    Restart,
}

impl Tally {
    /// For so many logs, each with a copy of the fingerprinter if there is one.
    pub fn new(logs: usize, fresh: Option<Fingerprinter>) -> Self {
        Self {
            by_log: vec![(Counts::new(), fresh.clone().unwrap_or_default()); logs],
            fresh,
            stretches: (logs > 1).then(Stretches::default),
            failure: None,
        }
    }

    /// Counts the steps that `read` sends, in their order, and returns its result.
    pub fn fill<T>(
        &mut self,
        declared: &Declaration,
        watch: &Watch,
        read: impl FnOnce(&mut Counter) -> T,
    ) -> Result<T, ExperienceError> {
        let tally = Mutex::new(&mut *self);
        let (to_reuse, spare) = mpsc::channel();
        let work = |job| {
            tally
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .work(&job);
            if let Job::Count { steps, .. } = job {
                let _ = to_reuse.send(steps);
            }
        };
        let result = thread::scope(|scope| {
            let (queue, jobs) = mpsc::sync_channel(WAITING_JOBS);
            let serve = || jobs.into_iter().for_each(work);
            let is_helped = rayon::current_num_threads() > 1
                && thread::Builder::new().spawn_scoped(scope, serve).is_ok();
            let hand_over = |job| {
                if is_helped {
                    // It only fails if the helper has panicked, which the scope passes on.
                    let _ = queue.send(job);
                } else {
                    work(job);
                }
            };
            let mut counter = Counter {
                declared,
                watch,
                hand_over: &hand_over,
                log: 0,
                steps: Vec::new(),
                spare,
            };
            let result = read(&mut counter);
            counter.flush();
            result
        });
        self.failure.take().map_or(Ok(result), Err)
    }

    fn work(&mut self, job: &Job) {
        let &Job::Count { log, ref steps } = job else {
            let stretches = self.stretches.take().map(|_| Stretches::default());
            *self = Self::new(self.by_log.len(), self.fresh.take());
            self.stretches = stretches;
            return;
        };
        if let Some(stretches) = &mut self.stretches {
            stretches.add(log, steps);
        }
        let (counts, prints) = &mut self.by_log[log];
        if self.fresh.is_some() {
            prints.add(steps);
        }
        if let Err(error) = counts.add_batch(steps) {
            self.failure.get_or_insert(error);
        }
    }

    /// Two logs that hold the same steps, and which steps in words.
    pub fn overlap(&mut self, names: &Vocabulary) -> Option<(usize, usize, String)> {
        let are_few = self.by_log.len() < MANY_LOGS;
        for (later, (_, prints)) in self.by_log.iter().enumerate().filter(|_| are_few) {
            for (earlier, (_, others)) in self.by_log[..later].iter().enumerate() {
                if let Some(steps) = prints.shared_beginning(others, names) {
                    return Some((
                        earlier,
                        later,
                        format!("the same first {steps} steps or more"),
                    ));
                }
            }
        }
        let (one, other) = self.stretches.take()?.shared()?;
        Some((one, other, "the same long stretch of steps".into()))
    }
}

/// Checks each step against the declaration, and hands it over to be counted.
pub(super) struct Counter<'a> {
    declared: &'a Declaration,
    watch: &'a Watch<'a>,
    hand_over: &'a (dyn Fn(Job) + Sync),
    /// Steps of one log that have yet to be handed over.
    log: usize,
    steps: Vec<Step>,
    /// Vectors whose steps have been counted. Fresh memory would cost a fault for each page.
    spare: mpsc::Receiver<Vec<Step>>,
}

impl Counter<'_> {
    fn flush(&mut self) {
        if !self.steps.is_empty() {
            let mut room = self.spare.try_recv().unwrap_or_default();
            room.clear();
            let steps = mem::replace(&mut self.steps, room);
            (self.hand_over)(Job::Count {
                log: self.log,
                steps,
            });
        }
    }

    #[inline]
    fn check(&self, step: &Step) -> Result<(), ExperienceError> {
        if step.reward.abs() > MAX_REWARD {
            return Err(ExperienceError::BadReward {
                reward: step.reward,
            });
        }
        self.declared.check(step)
    }
}

impl Sink for Counter<'_> {
    type Error = Refusal;

    fn steps(&mut self, batch: StepBatch<'_>) -> Result<(), Refusal> {
        // A return is checked against its own range, once the episodes are bounded.
        let is_bounded = self.declared.reward_range(0, 0).magnitude() <= MAX_REWARD;
        let are_sound = batch.detail == Detail::Returns
            || is_bounded && self.declared.plainly_allows(batch.steps);
        for (place, step) in batch.steps.iter().enumerate().take_while(|_| !are_sound) {
            self.check(step).map_err(|error| Refusal {
                error,
                place: Some((batch.input, batch.lines[place])),
            })?;
        }
        if batch.input != self.log || self.steps.len() >= STEPS_IN_A_JOB {
            self.flush();
        }
        self.log = batch.input;
        self.steps.extend_from_slice(batch.steps);
        Ok(())
    }

    fn restart(&mut self) {
        self.steps.clear();
        (self.hand_over)(Job::Restart);
    }

    fn progress(&mut self, rows: u64) -> Result<(), Refusal> {
        let staged = self.watch.stage(&format!("reading: {rows} rows"));
        staged.map_err(|_| Refusal {
            error: ExperienceError::Cancelled,
            place: None,
        })
    }
}

/// Why the counting stopped, with the log and the line at fault.
pub(super) struct Refusal {
    pub error: ExperienceError,
    pub place: Option<(usize, usize)>,
}

impl Refusal {
    pub fn explain(self, logs: &[Input], names: &Vocabulary) -> AnswerError {
        let mut error = names.explain(self.error);
        if let (AnswerError::Experience { message, .. }, Some((log, line))) =
            (&mut error, self.place)
        {
            let extension = logs[log].name().extension().unwrap_or_default();
            let has_rows = matches!(logs[log], Input::Columns { .. } | Input::Arrays { .. })
                || ["parquet", "xlsx", "npz"].iter().any(|it| extension == *it);
            let unit = if has_rows { "row" } else { "line" };
            *message = format!("{}, {unit} {line}: {message}", name_of(logs[log]));
        }
        error
    }
}
