#![doc = include_str!("../README.md")]

mod commands;
mod options;
mod outcome;
mod output;
mod progress;
mod terminal;
mod tips;

use std::{ffi::OsString, process::ExitCode};

use clap::FromArgMatches;
pub use commands::Held;
pub use options::{Certify, Command, Compare, Save};
pub use outcome::{AnyAnswer, Outcome};
pub use progress::Bar;
pub use sa_validate::check_table;
use terminal::Cli;
pub use terminal::command;

/// How a command ended. Its number is the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It did what was asked.
    Success = 0,
    /// A check failed, or a run ended without reaching `ε`.
    Failed = 1,
    /// The input is bad, or no bound covers the problem.
    Refused = 2,
    /// A validation was interrupted.
    Interrupted = 130,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// Runs a command line, whose first word is the program's name.
///
/// Results go to standard output, and messages to standard error. `learn`, `evaluate`, and `validate` with `--out`,
/// take over Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> Status {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let parse = |matches| Ok((Cli::from_arg_matches(&matches)?, matches));
    let (cli, matches) = match command().try_get_matches_from(&arguments).and_then(parse) {
        Ok(parsed) => parsed,
        Err(error) => {
            let error = tips::with_tip(error, &arguments);
            // There is nowhere left to report a failure to print.
            let _ = error.print();
            return if error.use_stderr() {
                Status::Refused
            } else {
                Status::Success
            };
        }
    };
    let spelling = sa_answers::OptionKey::spell_with(output::flag);
    let status = cli.run(&matches).unwrap_or_else(|error| {
        output::note(&format!("error: {error}"));
        Status::Refused
    });
    sa_answers::OptionKey::spell_with(spelling);
    status
}
