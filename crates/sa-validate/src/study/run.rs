//! Running a study, or a shard of it, with its progress saved.

use std::{collections::BTreeMap, path::PathBuf};

use sa_answers::{
    AnswerError, Count, ErrorKind, InMemory, Progress, Resolved, Setup, Stall, Units, Watch,
};
use sa_core::{Cancel, Monitor, Summary};

use super::{Study, forecast::Forecaster, identity, inputs::Inputs, recorder::Recorder};
use crate::{
    Experiment, Problem, Results, Settings, Shard, ValidateError,
    claims::Claims,
    store::{Folder, Saved},
};

const MOST_REPLICATES: u64 = 1_000_000_000_000;
const MOST_STEPS: u64 = 1_000_000_000_000_000;

/// How to run a [`Study`].
#[derive(Clone, derive_more::Debug)]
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
    #[debug(skip)]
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

/// One case, ready to run.
struct Job {
    index: usize,
    name: String,
    /// The command that reproduces it, unless some of its inputs are in memory.
    command: Option<String>,
    settings: Resolved,
}

impl Job {
    /// `settings` are those that it was made from.
    fn restart_uniformly(
        &mut self,
        settings: &Settings,
        in_memory: &InMemory,
    ) -> Result<(), AnswerError> {
        let mut settings = settings.clone();
        identity::restart_uniformly(&mut settings);
        self.command = self.command.as_ref().map(|_| settings.command());
        self.settings = settings.resolve_with(in_memory.clone())?;
        Ok(())
    }
}

struct CaseMonitor<'a> {
    progress: &'a dyn Progress,
    recorder: &'a Recorder,
    index: usize,
    claims: Claims,
    setup: Setup,
}

impl Monitor for CaseMonitor<'_> {
    fn advanced(&self, steps: u64) {
        self.progress.advance(steps);
    }

    fn finished(&self, summary: &Summary) {
        self.recorder.update(|saved| {
            saved.record(self.index, &self.claims, summary);
            saved.setups.insert(self.index, self.setup.clone());
        });
    }
}

/// The settings with the defaults that results record.
fn completed(settings: &Settings, resolved: &Resolved) -> Settings {
    let mut completed = settings.clone();
    completed.seed = Some(Count(resolved.seed));
    completed.replicates = Some(Count(resolved.replicates));
    completed.steps = Some(Count(resolved.steps));
    completed.delta = Some(resolved.delta.get());
    completed
}

impl StudyRun<'_> {
    /// Runs the study on rayon's current pool. A whole study with a folder also leaves its results and
    /// its report there; a shard leaves one file, for [`merge`](crate::merge).
    ///
    /// # Errors
    ///
    /// If a case cannot be set up, the folder is not free, or the run is cancelled.
    pub fn run(&self, study: &Study) -> Result<Results, ValidateError> {
        self.run_with(study, &InMemory::default())
    }

    /// As [`run`](Self::run), with inputs in memory for every case. A case that names a file as well
    /// is refused.
    ///
    /// # Errors
    ///
    /// As `run`.
    pub fn run_with(&self, study: &Study, in_memory: &InMemory) -> Result<Results, ValidateError> {
        let unnamed = in_memory.model.as_ref().map_or("affine", |_| "model");
        let mut jobs = Vec::new();
        let mut cases = Vec::new();
        for (settings, name) in study.cases.iter().zip(study.case_names(unnamed)) {
            let resolved = settings.resolve_with(in_memory.clone())?;
            self.check_counts(&resolved)?;
            cases.push(completed(settings, &resolved));
            jobs.push(Job {
                index: jobs.len(),
                name,
                command: in_memory.is_empty().then(|| settings.command()),
                settings: resolved,
            });
        }
        let files = cases.iter().flat_map(Settings::files);
        let mut inputs = Inputs::read(files)?;
        let mut saved = Saved {
            fingerprint: String::new(),
            title: study.title.clone(),
            description: study.description.clone(),
            study: cases.iter().map(Settings::keys).collect(),
            shard: self.shard,
            cases: Vec::new(),
            setups: BTreeMap::new(),
        };
        let mut folder = None;
        if let Some(out) = &self.out {
            for index in identity::begun_with_uniform_restarts(out, &cases, &mut inputs, in_memory)
            {
                identity::restart_uniformly(&mut cases[index]);
                jobs[index].restart_uniformly(&study.cases[index], in_memory)?;
                self.progress.note(&format!(
                    "{}: this folder's episodes start in a uniform state, and go on so; in another \
                     folder they would start at the problem's own start",
                    jobs[index].name
                ));
            }
            saved.fingerprint = identity::fingerprint(&cases, &mut inputs, in_memory);
            folder = Some(Folder::claim(out, &mut saved, self.force, &inputs.paths())?);
        }
        let resumed: Vec<_> = saved.cases.iter().map(|case| case.1.clone()).collect();
        let steps_left = |job: &Job| {
            let range = self.shard.of(job.settings.replicates);
            let done = resumed.get(job.index).map_or(0, Summary::replicates);
            (range.end - range.start).saturating_sub(done) as f64 * job.settings.steps as f64
        };
        let forecasting = StudyRun {
            progress: &Forecaster::new(self.progress, jobs.iter().map(steps_left).sum()),
            shard: self.shard,
            out: self.out.clone(),
            force: self.force,
            cancel: self.cancel.clone(),
        };
        let saved = Recorder::record(saved, folder.as_ref(), &self.cancel, |recorder| {
            for job in jobs {
                let resumed = resumed.get(job.index);
                forecasting.case(job, &inputs, recorder, resumed)?;
            }
            Ok(())
        })?;
        let results = Results::judge(&saved);
        match folder {
            Some(folder) if self.shard == Shard::WHOLE => folder.publish(&results)?,
            Some(folder) => folder.clear_superseded(&results.fingerprint)?,
            None => {}
        }
        Ok(results)
    }

    fn check_counts(&self, settings: &Resolved) -> Result<(), AnswerError> {
        let refuse = |key, expected, value: u64| {
            let value = value.to_string();
            Err(AnswerError::Value {
                key,
                expected,
                value,
            })
        };
        if !(self.shard.count()..=MOST_REPLICATES).contains(&settings.replicates) {
            let expected = "from 1, or the number of shards, to 1e12";
            return refuse("replicates", expected, settings.replicates);
        }
        if !(1..=MOST_STEPS).contains(&settings.steps) {
            return refuse("steps", "from 1 to 1e15", settings.steps);
        }
        Ok(())
    }

    fn case(
        &self,
        job: Job,
        inputs: &Inputs,
        recorder: &Recorder,
        resumed: Option<&Summary>,
    ) -> Result<(), ValidateError> {
        let Job {
            name, mut settings, ..
        } = job;
        let range = self.shard.of(settings.replicates);
        let wanted = range.end - range.start;
        let done = resumed.map_or(0, Summary::replicates);
        if done > 0 {
            let note = format!("{name}: resuming, with {done} of {wanted} replicates finished");
            self.progress.note(&note);
        }
        if done == wanted {
            return Ok(());
        }
        let watch = Watch {
            progress: self.progress,
            cancel: self.cancel.clone(),
        };
        inputs.supply(&mut settings.problem)?;
        let problem = match Problem::open(&settings.problem, settings.delta, &watch) {
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                return Err(ValidateError::Cancelled { finished: done });
            }
            problem => problem?,
        };
        let run = problem.run().averaged_after(settings.polyak);
        let (operator, start, update) = problem.operator_with_update()?;
        let assumptions = operator.assumptions(start.view())?;
        let units = Units::new(update, &assumptions.norm);
        let Resolved { delta, steps, .. } = settings;
        let stepsize = settings.stepsize.stepsize(&assumptions, delta, steps)?;
        let stall = Stall::find(
            &assumptions,
            Some((&*operator, start.view())),
            &stepsize,
            steps,
        );
        let setup = Setup::new(&assumptions, units, &stepsize).of_run(run, stall);
        let experiment = Experiment::new(&name, &*operator, stepsize.clone())
            .start(&start)
            .steps(steps)
            .replicates(settings.replicates)
            .seed(settings.seed)
            .delta(delta)
            .average_after(settings.polyak)
            .restarts(settings.restart);
        let (_, summary) = experiment.run_with(|claims, mut engine| {
            let mut claims = claims.clone();
            claims.command = job.command;
            units.explain(&stepsize, &mut claims.facts);
            claims.facts.extend(setup.run_facts());
            let monitor = CaseMonitor {
                progress: self.progress,
                recorder,
                index: job.index,
                claims,
                setup,
            };
            if let Some(summary) = resumed {
                engine = engine.resume(summary.clone());
            }
            self.progress
                .begin(&name, (wanted - done).saturating_mul(steps));
            let engine = engine.only(range).cancel_on(self.cancel.clone());
            Ok(engine.monitor(&monitor).run(&*operator)?)
        })?;
        match summary.replicates() {
            finished if finished < wanted => Err(ValidateError::Cancelled { finished }),
            _ => Ok(()),
        }
    }
}
