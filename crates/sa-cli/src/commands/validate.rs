//! `validate` and `merge`.

use std::path::Path;

use sa_validate::{
    Results, Settings, Shard, Study, StudyRun, ValidateError,
    sa_core::{Cancel, InstructionSet},
};

use crate::{
    Bar, CliError, Status,
    arguments::{Merge, Validate},
    output::{Form, note},
    progress::interrupt,
};

pub fn run(arguments: &Validate, form: Form) -> Result<Status, CliError> {
    let study = Study::named(Settings::from_keys(arguments)?)?;
    let out = arguments.folder.out.as_deref();
    let shard = arguments.shard.unwrap_or(Shard::WHOLE);
    let ran = StudyRun {
        shard,
        out: out.map(Into::into),
        force: arguments.folder.force,
        cancel: out.map_or_else(Cancel::default, |_| interrupt()),
        progress: &Bar::default(),
    }
    .run(&study);
    if let Err(ValidateError::Cancelled { finished }) = ran {
        note(&format!(
            "interrupted, with {finished} replicates of this case saved: the same command goes on from there"
        ));
        return Ok(Status::Interrupted);
    }
    let results = ran?;
    note(&format!(
        "ran on {} threads with {}",
        rayon::current_num_threads(),
        InstructionSet::default()
    ));
    if shard != Shard::WHOLE {
        note(&format!(
            "these are the numbers of shard {shard} alone: sa merge gives those of the study"
        ));
    }
    finish(&results, out.filter(|_| shard == Shard::WHOLE), form)
}

pub fn merge(arguments: &Merge, form: Form) -> Result<Status, CliError> {
    let out = arguments.folder.out.as_deref();
    let results = sa_validate::merge(&arguments.sources, out, arguments.folder.force)?;
    finish(&results, out, form)
}

fn finish(results: &Results, out: Option<&Path>, form: Form) -> Result<Status, CliError> {
    form.print(results)?;
    for message in results.notes() {
        note(&message);
    }
    if let Some(out) = out {
        note(&format!("report: {}", out.join("report.html").display()));
    }
    results.require_a_check()?;
    Ok(if results.passed() {
        Status::Success
    } else {
        Status::Failed
    })
}
