//! One module for each command.

mod answer;
mod bound;
mod learn;
mod plan;
mod solve;
mod validate;

use sa_validate::{Problem, Settings, ValidateError, sa_operators::problems};
use serde_json::json;

use crate::{
    CliError, Status,
    arguments::Command,
    output::{note, print, print_json},
    tables::table,
};

pub fn run(command: &Command, json: bool) -> Result<Status, CliError> {
    match command {
        Command::Solve(arguments) => solve::run(arguments, json),
        Command::Bound(arguments) => bound::run(arguments, json),
        Command::Plan(arguments) => plan::run(arguments, json),
        Command::Learn(arguments) => learn::run(arguments, json),
        Command::Validate(arguments) => validate::run(arguments, json),
        Command::Merge(arguments) => validate::merge(arguments, json),
        Command::Problems => list_problems(json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut crate::command(), "sa", &mut script);
            print(|out| out.write_all(&script))?;
            Ok(Status::Success)
        }
    }
}

/// Loads the problem, and says how it was read.
fn load(settings: &Settings) -> Result<Problem<'_>, ValidateError> {
    let problem = Problem::load(settings)?;
    problem.notes().iter().for_each(|message| note(message));
    Ok(problem)
}

fn list_problems(json: bool) -> Result<Status, CliError> {
    let all = problems::catalogue().iter();
    if json {
        let entry = |p: &problems::Entry| json!({ "name": p.name, "parameters": p.parameters, "discount": p.discount, "description": p.description });
        print_json(&json!({ "problems": all.map(entry).collect::<Vec<_>>() }))?;
    } else {
        let header = ["name", "discount", "parameters (name:a,b)", "description"].map(String::from);
        let rows = all.map(|p| {
            [
                p.name.into(),
                p.discount.to_string(),
                p.parameters.into(),
                p.description.into(),
            ]
        });
        print(|out| table(out, [header].into_iter().chain(rows)))?;
    }
    Ok(Status::Success)
}
