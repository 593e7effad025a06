//! From each command's options to its request and its outcome, for the terminal and Python alike.

use std::path::{Path, PathBuf};

use sa_answers::{
    Answer, AnswerError, BoundRequest, Catalogue, CertifyAnswer, CertifyRequest, CurveFiles,
    Destination, EvaluateModelRequest, Goal, InMemory, LearnMethod, LearnRequest, OwnedInput,
    PlanRequest, Resolved, SolveRequest, Subject, Watch,
    certify::CertifyFolder,
    require_a_bound,
    sa_certify::compare::{Accept, CompareFolder, CompareRequest},
    sa_certify::options::{goal, horizon, moment},
    sa_theory::Guarantee,
};
use sa_validate::{Results, Shard, Study, StudyRun, ValidateError, report::bounds_svg};

use crate::{
    Outcome,
    options::{
        Bound, Certify, Command, Compare, Evaluate, Learn, Merge, Plan, Save, Solve, Validate,
    },
};

/// What a front end holds in memory, in place of files.
#[derive(Default)]
#[non_exhaustive]
pub struct Held {
    /// A model, and what goes with it.
    pub inputs: InMemory,
    /// For `bound` and `plan`: an operator, in place of a model.
    pub subject: Option<Subject<'static>>,
    /// A Q-table to audit.
    pub q: Option<OwnedInput>,
    /// The files that any of them were read from, which are never replaced.
    pub files: Vec<PathBuf>,
}

impl Command {
    /// Answers, and saves if it was asked to.
    ///
    /// # Errors
    ///
    /// If there is no answer.
    pub fn run(mut self, mut held: Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        if let Some(settings) = self.settings_mut() {
            held.files.extend(settings.files());
        }
        match self {
            Self::Solve(options) => options.run(held, watch),
            Self::Bound(options) => options.run(held, watch),
            Self::Plan(options) => options.run(held, watch),
            Self::Learn(options) => options.run(held, watch),
            Self::Evaluate(options) => options.run(held, watch),
            Self::Certify(options) => {
                let mut request = CertifyRequest::new(&options.settings)?;
                request.discards_counts = true;
                Ok(options.run(request, |_| Ok(()), watch)?)
            }
            Self::Compare(options) => {
                let mut request = CompareRequest::new(&options.settings)?;
                request.request.discards_counts = true;
                Ok(options.run(&request, &|_| Ok(()), watch)?)
            }
            Self::Validate(options) => options.run(&held, watch),
            Self::Merge(Merge { sources, save }) => {
                let out = save.out.as_deref();
                Ok(judged(sa_validate::merge(&sources, out, save.force)?, out))
            }
            Self::Problems {} => Ok(Outcome::new(Catalogue)),
        }
    }
}

impl Save {
    /// The place to save to, if there is one, for a run that reads `inputs`.
    ///
    /// # Errors
    ///
    /// Those of `check`, such as [`Destination::check`].
    pub fn place<T, E: Into<AnswerError>>(
        &self,
        inputs: &[PathBuf],
        check: fn(&Path, bool, &[PathBuf]) -> Result<T, E>,
    ) -> Result<Option<T>, AnswerError> {
        let check = |path| check(path, self.force, inputs).map_err(E::into);
        self.out.as_deref().map(check).transpose()
    }
}

impl Solve {
    fn run(self, held: Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        let mut request = SolveRequest::new(self.settings.resolve_with(held.inputs)?)?;
        request.model.horizon = horizon(self.horizon)?;
        let to = self.save.place(&held.files, Destination::check)?;
        let answer = request.answer(watch)?;
        Ok(Outcome {
            values: Some(answer.by_state.values.clone()),
            ..Outcome::new(answer).saved(to)
        })
    }
}

impl Bound {
    fn request<P>(&self, settings: Resolved<P>) -> BoundRequest<P> {
        let at = match &self.at {
            Some(at) => at.iter().map(|count| count.0).collect(),
            None => BoundRequest::DEFAULT_STEPS.into(),
        };
        let mut request = BoundRequest::new(settings, at);
        request.worst_case = self.simulating.worst_case;
        request.effort = self.simulating.effort.unwrap_or(request.effort);
        request
    }

    fn run(self, held: Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        let files = self.save.place(&held.files, CurveFiles::check)?;
        let opened;
        let request = match &held.subject {
            Some(subject) => self.request(self.settings.resolve_about(subject)?),
            None => {
                let request = self.request(self.settings.resolve_with(held.inputs)?);
                opened = request.open(watch)?;
                request.about(&opened)
            }
        };
        let answer = if let Some(files) = files {
            let [answer, curves] = request.answer_with_curves(watch)?;
            files.save(&curves.table(), &bounds_svg(&curves))?;
            answer
        } else {
            request.answer(watch)?
        };
        Ok(Outcome {
            no_bound: require_a_bound(&answer.bounds).err().map(Into::into),
            ..Outcome::new(answer)
        })
    }
}

impl Plan {
    fn run(self, held: Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        let budget = self.steps.map(|steps| Goal::Budget(steps.0));
        let goal = goal(&self.epsilon)?.map(Goal::from).or(budget);
        let goal = goal.or(self.loss.map(Goal::Loss));
        let goal = goal.ok_or(AnswerError::Missing {
            key: "epsilon",
            why: "or else `steps` or `loss`: give one of them",
        })?;
        let answer = match &held.subject {
            Some(subject) => {
                (self.request(self.settings.resolve_about(subject)?, goal)).answer(watch)
            }
            None => (self.request(self.settings.resolve_with(held.inputs)?, goal)).answer(watch),
        };
        Ok(Outcome::new(answer?))
    }

    fn request<P>(&self, settings: Resolved<P>, goal: Goal) -> PlanRequest<P> {
        let mut request = PlanRequest::new(settings, goal);
        request.worst_case = self.simulating.worst_case;
        request.effort = self.simulating.effort.unwrap_or(request.effort);
        if self.mean_square {
            request.guarantee = Guarantee::MeanSquare;
        }
        request
    }
}

impl Learn {
    fn run(self, mut held: Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        let epsilon = goal(&self.epsilon)?.ok_or(AnswerError::Missing {
            key: "epsilon",
            why: "as a number, or a percentage such as 1%",
        })?;
        let mut request = LearnRequest::new(self.settings.resolve_with(held.inputs)?, epsilon)?;
        request.model.horizon = horizon(self.horizon)?;
        request.max_samples = self.max_samples.map(|count| count.0);
        request.q = held.q.or(self.q.as_ref().map(OwnedInput::named));
        request.reward_moment = moment(&self.reward_moment)?;
        if self.episodes {
            request.method = LearnMethod::Episodes;
        } else if self.residual {
            request.method = LearnMethod::Residual;
        }
        held.files.extend(self.q);
        let to = self.save.place(&held.files, Destination::check)?;
        let answer = request.answer(watch)?;
        Ok(Outcome {
            failed: !answer.certified,
            ..Outcome::new(answer).saved(to)
        })
    }
}

impl Evaluate {
    fn run(mut self, mut held: Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        self.settings.policy = self.fixed_policy.or(self.settings.policy);
        held.files.extend(self.settings.files());
        let mut request = EvaluateModelRequest::new(self.settings.resolve_with(held.inputs)?)?;
        request.model.horizon = horizon(self.horizon)?;
        request.epsilon = goal(&self.epsilon)?;
        request.max_samples = self.max_samples.map(|count| count.0);
        request.max_episodes = self.max_episodes.map(|count| count.0);
        let to = self.save.place(&held.files, Destination::check)?;
        Ok(Outcome::of_evaluation(request.answer(watch)?).saved(to))
    }
}

impl Certify {
    /// Answers a request that was made from its settings, and saves the answer if `accept` does.
    ///
    /// # Errors
    ///
    /// If there is no answer, or it is not accepted.
    pub fn run(
        &self,
        mut request: CertifyRequest,
        accept: impl FnOnce(&CertifyAnswer) -> Result<(), AnswerError>,
        watch: &Watch,
    ) -> Result<Outcome, AnswerError> {
        let folder = self.save.place(&request.files(), CertifyFolder::check)?;
        if let Some(folder) = &folder {
            folder.prepare(&mut request);
        }
        let answer = request.answer(watch)?;
        accept(&answer)?;
        let saved = folder.map(|folder| folder.save(&answer)).transpose();
        let (why, is_withdrawn) = (answer.shortfall(), answer.certificate().is_none());
        let mut outcome = Outcome::new(answer);
        outcome.failed = why.is_some();
        if is_withdrawn {
            outcome.notes.extend(why);
        } else {
            outcome.shortfall = why;
        }
        Ok(outcome.with_report(saved))
    }
}

impl Compare {
    /// Answers a request that was made from its settings, and saves the answer, if `accept` does the steps.
    ///
    /// # Errors
    ///
    /// If there is no answer, or the steps are not accepted.
    pub fn run(
        &self,
        request: &CompareRequest,
        accept: Accept,
        watch: &Watch,
    ) -> Result<Outcome, AnswerError> {
        let folder = self.save.place(&request.files(), CompareFolder::check)?;
        let answer = request.answer_if(accept, watch)?;
        let saved = folder.map(|folder| folder.save(&answer)).transpose();
        let failed = answer.withdrawn.is_some();
        Ok(Outcome {
            failed,
            ..Outcome::new(answer)
        }
        .with_report(saved))
    }
}

impl Validate {
    fn run(mut self, held: &Held, watch: &Watch) -> Result<Outcome, ValidateError> {
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let run = StudyRun {
            shard,
            out: self.save.out.clone(),
            force: self.save.force,
            cancel: watch.cancel.clone(),
            progress: watch.progress,
        };
        self.settings.algorithm = self.algorithms.first().copied();
        let study = Study::named(self.settings)?;
        let results = if self.algorithms.len() > 1 {
            run.race(&study, &self.algorithms, &held.inputs)?
        } else {
            run.run_with(&study, &held.inputs)?
        };
        if shard == Shard::WHOLE {
            return Ok(judged(results, self.save.out.as_deref()));
        }
        watch.progress.note(&format!(
            "these are the numbers of shard {shard} alone: sa merge gives those of the study"
        ));
        Ok(judged(results, None))
    }
}

fn judged(results: Results, folder: Option<&Path>) -> Outcome {
    Outcome {
        notes: results.notes(),
        report: folder.map(|folder| folder.join("report.html")),
        no_bound: results.require_a_check().err(),
        failed: !results.passed(),
        ..Outcome::new(results)
    }
}
