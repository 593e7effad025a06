//! Running a study, or a shard of it, with its progress saved.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use sa_core::{Cancel, Monitor, Summary};

use super::{Settings, Study};
use crate::{
    Experiment, Problem, Results, Shard, ValidateError,
    claims::Claims,
    store::{Folder, Saved},
};

const MOST_REPLICATES: u64 = 1_000_000_000_000;
const MOST_STEPS: u64 = 1_000_000_000_000_000;

/// Hears from a study while it runs.
pub trait Progress: Sync {
    /// A case begins, with this many steps to take over all its unfinished replicates.
    fn begin(&self, _case: &str, _steps: u64) {}

    /// This many more steps have been taken.
    fn advance(&self, _steps: u64) {}

    /// Something that the user should know.
    fn note(&self, _message: &str) {}
}

impl Progress for () {}

/// How to run a [`Study`].
#[derive(Clone)]
pub struct StudyRun<'a> {
    /// The share of each case's replicates to run.
    pub shard: Shard,
    /// The folder for results. With one, progress is saved there, and resumed from there.
    pub out: Option<PathBuf>,
    /// Whether to replace what another study left in that folder.
    pub force: bool,
    /// Stops the run. The finished replicates are saved first.
    pub cancel: Cancel,
    /// Hears of progress.
    pub progress: &'a dyn Progress,
}

impl Default for StudyRun<'_> {
    /// The whole study, with no file written.
    fn default() -> Self {
        Self {
            shard: Shard::WHOLE,
            out: None,
            force: false,
            cancel: Cancel::default(),
            progress: &(),
        }
    }
}

/// The state of the run, and when it is next to be saved.
struct Recorder<'a> {
    run: &'a StudyRun<'a>,
    folder: Option<Folder>,
    state: Mutex<(Saved, Instant, Result<(), ValidateError>)>,
}

impl Recorder<'_> {
    /// Applies a change, then saves if that is due or forced. A failure to save stops the run.
    fn update(&self, force: bool, change: impl FnOnce(&mut Saved)) {
        let (saved, due, outcome) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(saved);
        let begun = Instant::now();
        if let Some(folder) = self
            .folder
            .as_ref()
            .filter(|_| outcome.is_ok() && (force || begun >= *due))
        {
            *outcome = folder.save(saved).inspect_err(|_| self.run.cancel.cancel());
            // Saving takes at most a fiftieth of the time.
            *due = Instant::now() + Duration::from_millis(250).max(50 * begun.elapsed());
        }
    }
}

struct CaseMonitor<'a>(&'a Recorder<'a>, usize, &'a Claims);

impl Monitor for CaseMonitor<'_> {
    fn advanced(&self, steps: u64) {
        self.0.run.progress.advance(steps);
    }

    fn finished(&self, summary: &Summary) {
        self.0
            .update(false, |saved| saved.record(self.1, self.2, summary));
    }
}

impl StudyRun<'_> {
    /// Runs the study on rayon's current pool. A whole study with a folder also leaves its results and
    /// its report there; a shard leaves one file, for [`merge`](crate::merge).
    pub fn run(&self, study: &Study) -> Result<Results, ValidateError> {
        let names = study.case_names();
        for settings in &study.cases {
            let [_, replicates, steps] = settings.counts();
            let limits = [
                (
                    "replicates",
                    replicates,
                    self.shard.count()..=MOST_REPLICATES,
                    "from 1, or the number of shards, to 1e12",
                ),
                ("steps", steps, 1..=MOST_STEPS, "from 1 to 1e15"),
            ];
            if let Some((key, value, _, expected)) = limits
                .into_iter()
                .find(|(_, value, range, _)| !range.contains(value))
            {
                return Err(ValidateError::Value {
                    key,
                    expected,
                    value: value.to_string(),
                });
            }
        }
        let mut saved = Saved::new(study, self.shard, self.out.is_some())?;
        let folder = self
            .out
            .as_ref()
            .map(|out| Folder::claim(out, &mut saved, self.force))
            .transpose()?;
        let resumed = saved.summaries();
        let recorder = Recorder {
            run: self,
            folder,
            state: Mutex::new((saved, Instant::now(), Ok(()))),
        };
        let mut cases = study.cases.iter().zip(&names).enumerate();
        let ran = cases.try_for_each(|(index, (settings, name))| {
            self.case(&recorder, index, name, settings, resumed.get(index))
        });
        recorder.update(true, |_| {});

        let (saved, _, outcome) = recorder
            .state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        outcome.and(ran)?;
        let results = Results::judge(&saved);
        if let Some(folder) = recorder.folder.filter(|_| self.shard == Shard::WHOLE) {
            folder.publish(&results)?;
        }
        Ok(results)
    }

    fn case(
        &self,
        recorder: &Recorder,
        index: usize,
        name: &str,
        settings: &Settings,
        resumed: Option<&Summary>,
    ) -> Result<(), ValidateError> {
        let [seed, replicates, steps] = settings.counts();
        let range = self.shard.of(replicates);
        let (wanted, done) = (
            range.end - range.start,
            resumed.map_or(0, Summary::replicates),
        );
        if done > 0 {
            self.progress.note(&format!(
                "{name}: resuming, with {done} of {wanted} replicates finished"
            ));
        }
        if done == wanted {
            return Ok(());
        }
        let problem = Problem::load(settings)?;
        problem
            .notes()
            .iter()
            .for_each(|note| self.progress.note(note));
        let (operator, start) = problem.operator()?;
        let stepsize = settings.stepsize_for(&operator.assumptions(start.view())?, steps)?;
        let experiment = Experiment::new(name, &*operator, stepsize)
            .start(&start)
            .steps(steps)
            .replicates(replicates)
            .seed(seed);
        let experiment = experiment
            .delta(settings.failure_probability()?)
            .restarts(settings.restart == Some(true));
        let (_, summary) = experiment.run_with(|claims, engine| {
            let claims = Claims {
                command: Some(settings.command()),
                ..claims.clone()
            };
            let monitor = CaseMonitor(recorder, index, &claims);
            let engine = resumed
                .cloned()
                .into_iter()
                .fold(engine, |engine, summary| engine.resume(summary));
            self.progress
                .begin(name, (wanted - done).saturating_mul(steps));
            Ok(engine
                .only(range)
                .cancel_on(self.cancel.clone())
                .monitor(&monitor)
                .run(&*operator)?)
        })?;
        match summary.replicates() {
            finished if finished < wanted => Err(ValidateError::Cancelled { finished }),
            _ => Ok(()),
        }
    }
}
