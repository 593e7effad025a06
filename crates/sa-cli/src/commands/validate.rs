use std::{io, path::Path};

use sa_validate::{
    Case, Results, Settings, Shard, Study, StudyRun, ValidateError,
    sa_core::{Cancel, InstructionSet},
};

use crate::{
    Bar, CliError, Status,
    arguments::{Merge, Validate},
    output::{note, print, print_json, printable},
    progress::interrupt,
    tables::{bound_table, check_table, fact_table},
};

pub fn run(arguments: &Validate, json: bool) -> Result<Status, CliError> {
    let mut settings = Settings::from_keys(arguments)?;
    let is_study = |name: &mut String| {
        Path::new(name)
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    };
    let study = match settings.model.take_if(is_study) {
        Some(path) => Study::read(Path::new(&path))?.with(&settings)?,
        None => Study::from(settings),
    };
    let (out, shard) = (
        arguments.folder.out.clone(),
        arguments.shard.unwrap_or(Shard::WHOLE),
    );
    let cancel = if out.is_some() {
        interrupt()
    } else {
        Cancel::default()
    };
    let ran = StudyRun {
        shard,
        out: out.clone(),
        force: arguments.folder.force,
        cancel,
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
    finish(
        &results,
        out.as_deref().filter(|_| shard == Shard::WHOLE),
        json,
    )
}

pub fn merge(arguments: &Merge, json: bool) -> Result<Status, CliError> {
    let out = arguments.folder.out.as_deref();
    finish(
        &sa_validate::merge(&arguments.sources, out, arguments.folder.force)?,
        out,
        json,
    )
}

fn finish(results: &Results, out: Option<&Path>, json: bool) -> Result<Status, CliError> {
    if json {
        print_json(&results.to_json())?;
    } else {
        print(|out| {
            results
                .cases
                .iter()
                .try_for_each(|case| write_case(out, case))?;
            check_table(out, results.cases.iter().flat_map(|case| &case.checks))
        })?;
    }
    for (case, lost) in results
        .cases
        .iter()
        .filter_map(|case| Some((case, case.divergence?)))
    {
        note(&format!(
            "{}: {} of {} replicates diverged, the first at step {}",
            case.name, lost.count, case.replicates, lost.step
        ));
    }
    out.iter()
        .for_each(|out| note(&format!("report: {}", out.join("report.html").display())));
    if results.cases.iter().all(|case| case.checks.is_empty()) {
        results
            .cases
            .iter()
            .try_for_each(|case| super::bound::require_a_bound(&case.bounds))?;
    }
    Ok(if results.passed() {
        Status::Success
    } else {
        Status::Failed
    })
}

fn write_case(out: &mut dyn io::Write, case: &Case) -> io::Result<()> {
    writeln!(
        out,
        "{}: {} replicates\n",
        printable(&case.name),
        case.replicates
    )?;
    fact_table(out, &case.facts)?;
    writeln!(out)?;
    bound_table(
        out,
        &case.at,
        &[("rms", &case.rms_error), ("largest", &case.quantiles.max)],
        &case.bounds,
    )?;
    for bound in &case.bounds {
        bound
            .vacuous
            .iter()
            .try_for_each(|why| writeln!(out, "{} is vacuous: {why}", bound.name))?;
        bound.coverage.iter().try_for_each(|seen| {
            writeln!(
                out,
                "{} was crossed by {} of {} runs",
                bound.name, seen.crossed, seen.runs
            )
        })?;
    }
    writeln!(out)
}
