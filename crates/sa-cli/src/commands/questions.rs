//! `solve`, `bound`, `plan` and `learn`.

use std::path::PathBuf;

use sa_answers::{
    Answer, AnswerError, BoundRequest, CurveFiles, Destination, Goal, LearnMethod, LearnRequest,
    OwnedInput, PlanRequest, Settings, SolveRequest, require_a_bound, sa_core::Cancel,
    sa_theory::Guarantee,
};
use sa_validate::report::bounds_svg;

use crate::{
    Bar, CliError, Status,
    arguments::{Bound, Learn, Plan, Save, Solve},
    output::{Form, note},
    progress::interrupt,
};

fn destination(save: &Save, inputs: &[PathBuf]) -> Result<Option<Destination>, AnswerError> {
    let check = |path| Destination::check(path, save.force, inputs);
    Ok(save.out.as_deref().map(check).transpose()?)
}

/// Saves and prints. Each is tried even if the other fails, so that a long run is not lost.
fn deliver(answer: &impl Answer, to: Option<Destination>, form: Form) -> Result<(), CliError> {
    let saved = to.map(|to| to.save(&answer.table())).transpose();
    form.print(answer)?;
    saved?;
    Ok(())
}

pub fn solve(arguments: &Solve, form: Form) -> Result<Status, CliError> {
    let settings = Settings::from_keys(&arguments.model)?;
    let request = SolveRequest::new(settings.resolve()?)?;
    let to = destination(&arguments.save, &settings.files())?;
    let answer = request.answer(&Bar::default().watch(Cancel::default()))?;
    deliver(&answer, to, form)?;
    Ok(Status::Success)
}

pub fn bound(arguments: &Bound, form: Form) -> Result<Status, CliError> {
    let settings = Settings::from_keys(&arguments.iteration)?;
    let at = arguments.at.iter().map(|count| count.0).collect();
    let mut request = BoundRequest::new(settings.resolve()?, at);
    request.restart = arguments.restart;
    let answer = if let Some(out) = &arguments.out {
        let files = CurveFiles::check(out, arguments.force, &settings.files())?;
        let [answer, curves] =
            request.answer_with_curves(&Bar::default().watch(Cancel::default()))?;
        files.save(&curves.table(), &bounds_svg(&curves))?;
        answer
    } else {
        request.answer(&Bar::default().watch(Cancel::default()))?
    };
    form.print(&answer)?;
    require_a_bound(&answer.bounds)?;
    Ok(Status::Success)
}

pub fn plan(arguments: &Plan, form: Form) -> Result<Status, CliError> {
    let settings = Settings::from_keys(&arguments.iteration)?.resolve()?;
    let goal = match (arguments.epsilon, arguments.steps) {
        (Some(epsilon), _) => epsilon.into(),
        (None, steps) => Goal::Budget(steps.map_or(settings.steps, |count| count.0)),
    };
    let mut request = PlanRequest::new(settings, goal);
    request.worst_case = arguments.worst_case;
    if arguments.mean_square {
        request.guarantee = Guarantee::MeanSquare;
    }
    let answer = request.answer(&Bar::default().watch(Cancel::default()))?;
    form.print(&answer)?;
    Ok(Status::Success)
}

pub fn learn(arguments: &Learn, form: Form) -> Result<Status, CliError> {
    let settings = Settings::from_keys(arguments)?;
    let resolved = settings.resolve()?;
    if resolved.stepsize.is_fixed() {
        note("learn chooses its own steps, so --beta and --h have no effect");
    }
    let mut request = LearnRequest::new(resolved, arguments.epsilon)?;
    request.max_samples = arguments.max_samples.map(|count| count.0);
    request.q = arguments.q.as_ref().map(OwnedInput::named);
    request.set_reward_moment(&arguments.reward_moment)?;
    if arguments.episodes {
        request.method = LearnMethod::Episodes;
    } else if arguments.residual {
        request.method = LearnMethod::Residual;
    }
    let mut inputs = settings.files();
    inputs.extend(arguments.q.clone());
    let to = destination(&arguments.save, &inputs)?;
    let answer = match request.answer(&Bar::default().watch(interrupt())) {
        Err(AnswerError::Cancelled) => {
            note("interrupted before the first sample");
            return Ok(Status::Interrupted);
        }
        answer => answer?,
    };
    deliver(&answer, to, form)?;
    Ok(if answer.certified {
        Status::Success
    } else {
        Status::Failed
    })
}
