#![doc = include_str!("../README.md")]

mod arguments;
mod commands;
mod output;
mod progress;
mod tips;

use std::{ffi::OsString, io, process::ExitCode};

use arguments::Cli;
use clap::{CommandFactory, Parser};
use output::Form;
pub use progress::Bar;
use sa_answers::AnswerError;
use sa_validate::ValidateError;
pub use sa_validate::check_table;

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

#[derive(Debug, thiserror::Error)]
enum CliError {
    #[error(transparent)]
    Validate(#[from] ValidateError),
    #[error(transparent)]
    Answer(#[from] AnswerError),
    #[error(transparent)]
    Save(#[from] sa_answers::sa_report::SaveError),
    #[error("could not write the results: {0}")]
    Output(#[from] io::Error),
    #[error("could not start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl CliError {
    /// The keys that stand for options in its message.
    fn settings(&self) -> Vec<String> {
        match self {
            Self::Validate(error) => error.settings(),
            Self::Answer(error) => error.settings(),
            Self::Save(_) => vec!["force".into()],
            Self::Output(_) | Self::Threads(_) => Vec::new(),
        }
    }
}

/// The definition of the command line, for generating its reference.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs a command line, whose first word is the program's name.
///
/// Results go to standard output, and messages to standard error. `learn`, and `validate` with `--out`,
/// take over Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> Status {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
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
    let form = if cli.json { Form::Json } else { Form::Text };
    let run = || commands::run(&cli.command, form);
    let pool = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(usize::from(threads))
            .build()?
            .install(run)
    };
    cli.threads.map_or_else(run, pool).unwrap_or_else(|error| {
        output::note_naming(&format!("error: {error}"), &error.settings());
        Status::Refused
    })
}
