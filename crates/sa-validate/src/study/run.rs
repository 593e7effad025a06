//! Running a study, or a shard of it, with its progress saved.

use std::{collections::BTreeMap, path::PathBuf};

use sa_answers::{
    Algorithm, AnswerError, Count, ErrorKind, InMemory, Progress, Resolved, Setup, Stall, Units,
    Watch,
};
use sa_core::{Cancel, Monitor, Summary};

use super::{
    Study, forecast::Forecaster, identity, inputs::Inputs, line_up::LineUp, recorder::Recorder,
};
use crate::{
    Experiment, Problem, Race, Results, Settings, Shard, ValidateError,
    claims::Claims,
    store::{Folder, Saved},
};

const MOST_REPLICATES: u64 = 1_000_000_000_000;
pub(crate) const MOST_STEPS: u64 = 1_000_000_000_000_000;

/// How to run a [`Study`].
///
/// A study is known by its settings and by the bytes of its inputs, wherever they lie, pipes included. Each
/// input is read once, at the start, so a later change to it has no effect. Beyond 1 GiB of inputs, a file is
/// read again for its case, and the run stops if it has changed.
///
/// A study that has run for two seconds, and has as long to go, gives a forecast of its steps and its time. It
/// does so again each time it has run ten times as long. `sa` prints it on standard error, whether or not that
/// is a terminal.
///
/// # In a folder
///
/// A finished replicate is saved within a quarter of a second, or later if saving is slow, and on cancelling.
/// Every file is written whole or not at all, unless it has a second hard link or another owner.
///
/// A running study holds a lock on `.sa-running` in its folder, which its own shards share. On a file system
/// without locks, nothing stops two studies that start together.
///
/// A folder that holds a study of a built-in problem with uniform restarts, saved when that was the default,
/// goes on with them and says so. To add shards to it in another folder, give `start-states` as `uniform` for
/// those cases.
#[derive(Clone, derive_more::Debug)]
pub struct StudyRun<'a> {
    /// The share of each case's replicates to run.
    pub shard: Shard,
    /// The folder for results. With one, progress is saved there, and resumed from there.
    pub out: Option<PathBuf>,
    /// Whether to replace what another study left in that folder, a damaged copy of this shard, or a
    /// `results.csv` that was edited. The rest of another study is removed once this run has finished.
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
    /// Those of a race.
    checkpoints: Option<Vec<u64>>,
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
        for (settings, name) in study.cases.iter().zip(study.case_names(unnamed)) {
            jobs.push(self.job(jobs.len(), name, settings, in_memory)?);
        }
        let inputs = Inputs::read(study.cases.iter().flat_map(Settings::files))?;
        self.run_jobs(study, jobs, inputs, in_memory, None)
    }

    /// Runs the one case of `study` with each of `algorithms`, on equal numbers of samples. Otherwise it is as
    /// [`run_with`](Self::run_with). For operators of your own, see [`race`](crate::race()).
    ///
    /// `steps` and `polyak` count the steps of the algorithm that draws the most. An option that only some of
    /// the algorithms use goes to those.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), and if the study has several cases, an algorithm is named twice, or none has a
    /// use for an option.
    pub fn race(
        &self,
        study: &Study,
        algorithms: &[Algorithm],
        in_memory: &InMemory,
    ) -> Result<Results, ValidateError> {
        let [shared] = &study.cases[..] else {
            let expected = "one algorithm, for a study with several cases";
            return Err(AnswerError::value("algorithm", expected, "a list").into());
        };
        self.check_counts(shared)?;
        let inputs = Inputs::read(shared.files())?;
        // Each case says how its inputs were read when it runs.
        let silent = Watch::new(&(), self.cancel.clone());
        let line_up = LineUp::new(study, shared, algorithms, in_memory, &inputs, &silent)?;
        let mut jobs = Vec::new();
        for (index, entrant) in line_up.race.entrants.iter().enumerate() {
            let (settings, own) = (&line_up.study.cases[index], &line_up.in_memory[index]);
            jobs.push(Job {
                checkpoints: Some(entrant.steps.clone()),
                ..self.job(index, entrant.name.clone(), settings, own)?
            });
        }
        self.run_jobs(&line_up.study, jobs, inputs, in_memory, Some(&line_up.race))
    }

    fn job(
        &self,
        index: usize,
        name: String,
        settings: &Settings,
        in_memory: &InMemory,
    ) -> Result<Job, AnswerError> {
        let resolved = settings.resolve_with(in_memory.clone())?;
        self.check_counts(settings)?;
        Ok(Job {
            index,
            name,
            command: in_memory.is_empty().then(|| settings.command()),
            settings: resolved,
            checkpoints: None,
        })
    }

    fn run_jobs(
        &self,
        study: &Study,
        mut jobs: Vec<Job>,
        mut inputs: Inputs,
        in_memory: &InMemory,
        race: Option<&Race>,
    ) -> Result<Results, ValidateError> {
        let cases = study.cases.iter().zip(&jobs);
        let mut cases: Vec<_> = cases
            .map(|(it, job)| completed(it, &job.settings))
            .collect();
        let mut saved = Saved {
            fingerprint: String::new(),
            title: study.title.clone(),
            description: study.description.clone(),
            study: cases.iter().map(Settings::keys).collect(),
            shard: self.shard,
            cases: Vec::new(),
            setups: BTreeMap::new(),
            race: race.cloned(),
        };
        let mut folder = None;
        if let Some(out) = &self.out {
            let begun = match race {
                None => identity::begun_with_uniform_restarts(out, &cases, &mut inputs, in_memory),
                Some(_) => Vec::new(),
            };
            for index in begun {
                identity::restart_uniformly(&mut cases[index]);
                jobs[index].restart_uniformly(&study.cases[index], in_memory)?;
                self.progress.note(&format!(
                    "{}: this folder's episodes start in a uniform state, and go on so; in another \
                     folder they would start at the problem's own start",
                    jobs[index].name
                ));
            }
            saved.fingerprint = identity::fingerprint(&cases, &mut inputs, in_memory);
            if race.is_some() {
                saved.fingerprint = identity::of_a_race(&saved.fingerprint);
            }
            folder = Some(Folder::claim(out, &mut saved, self.force, &inputs.paths())?);
        }
        let resumed: Vec<_> = saved.cases.iter().map(|case| case.1.clone()).collect();
        let steps_left = |job: &Job| {
            let range = self.shard.of(job.settings.replicates);
            let done = resumed.get(job.index).map_or(0, Summary::replicates);
            (range.end - range.start).saturating_sub(done) as f64 * job.settings.steps as f64
        };
        let left = jobs.iter().map(|job| (&*job.name, steps_left(job)));
        let forecasting = StudyRun {
            progress: &Forecaster::new(self.progress, left, race),
            ..self.clone()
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

    fn check_counts(&self, settings: &Settings) -> Result<(), AnswerError> {
        let [_, replicates, steps] = settings.counts();
        if !(self.shard.count()..=MOST_REPLICATES).contains(&replicates) {
            let expected = "from 1, or the number of shards, to 1e12";
            return Err(AnswerError::value("replicates", expected, replicates));
        }
        if !(1..=MOST_STEPS).contains(&steps) {
            return Err(AnswerError::value("steps", "from 1 to 1e15", steps));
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
        let watch = Watch::new(self.progress, self.cancel.clone());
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
        let mut experiment = Experiment::new(&name, &*operator, stepsize.clone())
            .start(&start)
            .without_audit()
            .steps(steps)
            .replicates(settings.replicates)
            .seed(settings.seed)
            .delta(delta)
            .average_after(settings.polyak)
            .restarts(settings.restart);
        if let Some(steps) = &job.checkpoints {
            experiment = experiment.checkpoints(steps);
        }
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
