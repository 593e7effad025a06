//! From each command's keywords to its request.

use std::{ffi::OsString, path::PathBuf};

use pyo3::prelude::*;
use sa_answers::{
    Answer, AnswerError, BoundRequest, Catalogue, Count, CurveFiles, Destination, Goal, InMemory,
    LearnMethod, LearnRequest, OwnedInput, PlanRequest, Resolved, Settings, SolveRequest, Watch,
    sa_experience, sa_theory::Guarantee,
};
use sa_validate::{Results, Shard, Study, StudyRun, report::bounds_svg};
use serde_json::Value;

use crate::{
    answer::PyAnswer,
    call::Caller,
    error::{CallError, bad_setting},
    keys::Keys,
    model::{self, PyModel, TablesByKey},
};

/// Runs a command line as `sa` does, and returns its exit code.
#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| sa_cli::run(arguments) as u8)
}

/// The long options of each command, other than those that all share.
#[pyfunction]
pub fn options() -> Vec<(String, Vec<String>)> {
    let mut all = Vec::new();
    for command in sa_cli::command().get_subcommands() {
        let longs = command
            .get_arguments()
            .filter_map(|option| option.get_long());
        all.push((command.get_name().into(), longs.map(String::from).collect()));
    }
    all
}

/// Answers any command but `certify`.
#[pyfunction]
pub fn ask(
    py: Python<'_>,
    command: String,
    keys: &str,
    model: Option<PyModel>,
    tables: TablesByKey,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let keys = Keys::parse(keys)?;
    caller.run(py, command == "learn", move |watch| {
        let question = Asked {
            keys,
            model,
            tables,
            watch,
        };
        match command.as_str() {
            "solve" => question.solve(),
            "bound" => question.bound(),
            "plan" => question.plan(),
            "learn" => question.learn(),
            "validate" => question.validate(),
            "merge" => question.merge(),
            "problems" => Ok(PyAnswer::new(Catalogue)),
            other => Err(bad_setting(format!("there is no command {other}")).into()),
        }
    })
}

/// Where to save, and whether to replace what is there.
pub struct Out {
    pub path: Option<PathBuf>,
    pub force: bool,
}

impl Out {
    pub fn take(keys: &mut Keys) -> Result<Self, AnswerError> {
        let path = keys.take("out")?;
        let force = keys.take_flag("force")?;
        if force && path.is_none() {
            return Err(bad_setting("`force` has no use without `out`"));
        }
        Ok(Self { path, force })
    }

    pub fn destination(&self, inputs: &[PathBuf]) -> Result<Option<Destination>, AnswerError> {
        let check = |path| Destination::check(path, self.force, inputs);
        Ok(self.path.as_deref().map(check).transpose()?)
    }
}

/// A failure to save comes with the answer, so that a long run is not lost.
pub fn deliver(answer: impl Answer + Send + Sync + 'static, to: Option<Destination>) -> PyAnswer {
    let failure = to.and_then(|to| to.save(&answer.table()).err());
    PyAnswer::new(answer).unsaved(failure.map(Into::into))
}

struct Asked<'a> {
    keys: Keys,
    model: Option<PyModel>,
    tables: TablesByKey,
    watch: &'a Watch<'a>,
}

impl Asked<'_> {
    fn settings(&self) -> Result<(Settings, InMemory), AnswerError> {
        let mut settings = self.keys.settings()?;
        let inputs = model::in_memory(&mut settings, self.model.clone(), &self.tables, self.watch)?;
        Ok((settings, inputs))
    }

    fn resolved(&self) -> Result<Resolved, AnswerError> {
        let (settings, inputs) = self.settings()?;
        settings.resolve_with(inputs)
    }

    /// Call it once the command's other keys have been taken.
    fn destination(
        &mut self,
        other_inputs: &[PathBuf],
    ) -> Result<Option<Destination>, AnswerError> {
        let out = Out::take(&mut self.keys)?;
        let inputs = self.keys.settings::<Settings>()?.files();
        out.destination(&[&inputs, other_inputs].concat())
    }

    fn solve(mut self) -> Result<PyAnswer, CallError> {
        let to = self.destination(&[])?;
        let answer = SolveRequest::new(self.resolved()?)?.answer(self.watch)?;
        let values = answer.by_state.values.clone();
        Ok(deliver(answer, to).with_values(values))
    }

    fn bound(mut self) -> Result<PyAnswer, CallError> {
        let at = match self.keys.take::<Vec<Count>>("at")? {
            Some(at) => at.iter().map(|count| count.0).collect(),
            None => BoundRequest::DEFAULT_STEPS.into(),
        };
        let out = Out::take(&mut self.keys)?;
        let request = BoundRequest::new(self.resolved()?, at);
        let answer = if let Some(path) = &out.path {
            let inputs = self.keys.settings::<Settings>()?.files();
            let files = CurveFiles::check(path, out.force, &inputs)?;
            let [answer, curves] = request.answer_with_curves(self.watch)?;
            files.save(&curves.table(), &bounds_svg(&curves))?;
            answer
        } else {
            request.answer(self.watch)?
        };
        sa_answers::require_a_bound(&answer.bounds)?;
        Ok(PyAnswer::new(answer))
    }

    fn epsilon(&mut self) -> Result<Option<sa_experience::Goal>, AnswerError> {
        let read = |value: Value| {
            let epsilon = match &value {
                Value::String(text) => text.parse().ok(),
                other => other.as_f64().map(Into::into),
            };
            epsilon.ok_or_else(|| {
                bad_setting(format!(
                    "`epsilon` must be a number or a percentage such as \"1%\", not {value}"
                ))
            })
        };
        self.keys.take("epsilon")?.map(read).transpose()
    }

    fn plan(mut self) -> Result<PyAnswer, CallError> {
        let steps = self.keys.take::<Count>("steps")?;
        let goal = match (self.epsilon()?, steps) {
            (Some(epsilon), None) => epsilon.into(),
            (None, Some(steps)) => Goal::Budget(steps.0),
            _ => return Err(bad_setting("give one of `epsilon` and `steps`").into()),
        };
        let mean_square = self.keys.take_flag("mean-square")?;
        if mean_square && self.keys.has("delta") {
            return Err(bad_setting("`delta` has no use with `mean_square`").into());
        }
        let worst_case = self.keys.take_flag("worst-case")?;
        let mut request = PlanRequest::new(self.resolved()?, goal);
        request.worst_case = worst_case;
        if mean_square {
            request.guarantee = Guarantee::MeanSquare;
        }
        Ok(PyAnswer::new(request.answer(self.watch)?))
    }

    fn learn(mut self) -> Result<PyAnswer, CallError> {
        let epsilon = self.epsilon()?;
        let needed =
            || bad_setting("`epsilon` is needed, as a number or a percentage such as \"1%\"");
        let epsilon = epsilon.ok_or_else(needed)?;
        let max_samples = self.keys.take::<Count>("max-samples")?;
        let method = match [
            self.keys.take_flag("episodes")?,
            self.keys.take_flag("residual")?,
        ] {
            [true, true] => return Err(bad_setting("`residual` has no use with `episodes`").into()),
            [true, _] => LearnMethod::Episodes,
            [_, true] => LearnMethod::Residual,
            _ => LearnMethod::default(),
        };
        let moment = self.keys.take::<Value>("reward-moment")?;
        let q_path = self.keys.take::<PathBuf>("q")?;
        let to = self.destination(q_path.as_slice())?;
        let (settings, inputs) = self.settings()?;
        let q = match (self.tables.get("q"), &inputs.model) {
            (Some(table), Some(model)) => Some(model::q_file(table, &model.mdp)?),
            _ => q_path.map(OwnedInput::named),
        };
        let resolved = settings.resolve_with(inputs)?;
        if resolved.stepsize.is_fixed() {
            let note = "learn chooses its own steps, so `beta` and `h` have no effect";
            self.watch.progress.note(note);
        }
        let mut request = LearnRequest::new(resolved, epsilon)?;
        request.max_samples = max_samples.map(|count| count.0);
        request.method = method;
        request.set_reward_moment(&moment)?;
        request.q = q;
        Ok(deliver(request.answer(self.watch)?, to))
    }

    fn validate(mut self) -> Result<PyAnswer, CallError> {
        let out = Out::take(&mut self.keys)?;
        let shard = match self.keys.take::<String>("shard")? {
            Some(_) if out.path.is_none() => return Err(bad_setting("`shard` needs `out`").into()),
            Some(text) => text.parse()?,
            None => Shard::WHOLE,
        };
        let (settings, inputs) = self.settings()?;
        let run = StudyRun {
            shard,
            out: out.path,
            force: out.force,
            cancel: self.watch.cancel.clone(),
            progress: self.watch.progress,
        };
        let results = run.run_with(&Study::named(settings)?, &inputs)?;
        if shard != Shard::WHOLE {
            self.watch.progress.note(&format!(
                "these are the numbers of shard {shard} alone: merge gives those of the study"
            ));
        }
        Ok(self.judged(results))
    }

    fn merge(mut self) -> Result<PyAnswer, CallError> {
        let sources: Vec<PathBuf> = self.keys.take("sources")?.unwrap_or_default();
        if sources.is_empty() {
            return Err(bad_setting("`folders` is empty").into());
        }
        let out = Out::take(&mut self.keys)?;
        Ok(self.judged(sa_validate::merge(
            &sources,
            out.path.as_deref(),
            out.force,
        )?))
    }

    /// The measured errors are an answer even if no bound applies.
    fn judged(&self, results: Results) -> PyAnswer {
        let unchecked = results.require_a_check().err().map(|why| why.to_string());
        for note in results.notes().into_iter().chain(unchecked) {
            self.watch.progress.note(&note);
        }
        PyAnswer::new(results)
    }
}
