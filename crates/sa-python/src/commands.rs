//! The commands of `sa`, with keywords for options.

use std::{any::TypeId, ffi::OsString};

use clap::{Arg, ValueHint};
use pyo3::prelude::*;
use sa_answers::{Count, Subject, Watch, sa_certify::options::horizon};
use sa_cli::{Command, Held};

use crate::{
    answer::PyAnswer,
    call::{Caller, Home},
    error::CallError,
    keys::Keys,
    model::{self, PyModel, TablesByKey},
};

/// Runs a command line as `sa` does, and returns its exit code.
#[pyfunction]
pub fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| sa_cli::run(arguments) as u8)
}

/// The long options of each command, other than those that all share: each one's key, group and type.
#[pyfunction]
pub fn options() -> Vec<(String, Vec<[String; 3]>)> {
    let describe = |option: &Arg| {
        let group = option.get_help_heading().unwrap_or_default();
        Some([option.get_long()?.into(), group.into(), annotation(option)])
    };
    let of = |command: &clap::Command| {
        let options = command.get_arguments().filter_map(describe);
        (command.get_name().into(), options.collect())
    };
    sa_cli::command().get_subcommands().map(of).collect()
}

/// The type of an option's keyword, in the names of `keywords.py`.
fn annotation(option: &Arg) -> String {
    let parsed = option.get_value_parser().type_id();
    let names = option
        .get_value_parser()
        .possible_values()
        .into_iter()
        .flatten();
    let names: Vec<_> = names.map(|it| format!("{:?}", it.get_name())).collect();
    if parsed == TypeId::of::<bool>() {
        "bool".into()
    } else if !names.is_empty() {
        format!("Literal[{}] | None", names.join(", "))
    } else if parsed == TypeId::of::<f64>() {
        "float | None".into()
    } else if parsed == TypeId::of::<Count>() {
        "Count | None".into()
    } else if option.get_value_hint() == ValueHint::Unknown {
        "str | float | None".into()
    } else {
        "Table".into()
    }
}

/// Answers any command but `certify`.
#[pyfunction]
pub fn ask(
    py: Python<'_>,
    command: &str,
    keys: &str,
    model: Option<PyModel>,
    tables: TablesByKey,
    caller: &Caller,
) -> PyResult<PyAnswer> {
    let mut command = Keys::parse(keys)?.command(command)?;
    let keeps_best = matches!(command, Command::Learn(_) | Command::Evaluate(_));
    caller.run(py, keeps_best, move |watch| {
        let mut held = Held::default();
        // Only these take a policy that depends on the step.
        let steps = match &command {
            Command::Solve(options) => horizon(options.horizon)?,
            Command::Evaluate(options) => horizon(options.horizon)?,
            _ => None,
        };
        if let Some(settings) = command.settings_mut() {
            held.files = settings.files();
            held.inputs = model::in_memory(settings, model, &tables, steps, watch)?;
        }
        if let (Some(table), Some(model)) = (tables.get("q"), &held.inputs.model) {
            held.q = Some(model::q_file(table, &model.mdp)?);
        }
        // Measured errors are an answer even if no bound applies.
        let measures = matches!(command, Command::Validate(_) | Command::Merge(_));
        let mut outcome = command.run(held, watch)?;
        match outcome.no_bound.take() {
            Some(error) if !measures => return Err(error),
            why => outcome.notes.extend(why.map(|why| why.to_string())),
        }
        Ok(PyAnswer::noted(outcome, watch))
    })
}

/// Answers `bound` or `plan` about the operator that `subject` makes, on the call's own threads.
pub fn ask_about(
    py: Python<'_>,
    (command, keys): (String, String),
    caller: &Caller,
    subject: impl FnOnce(&Watch, &Home) -> Result<Subject<'static>, CallError> + Send + 'static,
) -> PyResult<PyAnswer> {
    let command = Keys::parse(&keys)?.command(&command)?;
    caller.run_with(py, false, move |watch, home| {
        let mut held = Held::default();
        held.subject = Some(subject(watch, home)?);
        let mut outcome = command.run(held, watch)?;
        let answer = |outcome| Ok(PyAnswer::noted(outcome, watch));
        outcome.no_bound.take().map_or_else(|| answer(outcome), Err)
    })
}
