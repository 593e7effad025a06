//! From each command's arguments to its request, and from its answer to the terminal.

mod certify;
mod questions;
mod validate;

use sa_answers::Catalogue;

use crate::{
    CliError, Status,
    arguments::Command,
    output::{Form, print},
};

pub fn run(command: &Command, form: Form) -> Result<Status, CliError> {
    match command {
        Command::Solve(arguments) => questions::solve(arguments, form),
        Command::Bound(arguments) => questions::bound(arguments, form),
        Command::Plan(arguments) => questions::plan(arguments, form),
        Command::Learn(arguments) => questions::learn(arguments, form),
        Command::Certify(arguments) => certify::run(arguments, form),
        Command::Validate(arguments) => validate::run(arguments, form),
        Command::Merge(arguments) => validate::merge(arguments, form),
        Command::Problems => {
            form.print(&Catalogue)?;
            Ok(Status::Success)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut crate::command(), "sa", &mut script);
            print(|out| out.write_all(&script))?;
            Ok(Status::Success)
        }
    }
}
