//! The command line, and showing a command's outcome on the terminal.

use std::io;

use clap::{ArgMatches, CommandFactory, Parser, Subcommand, parser::ValueSource, value_parser};
use sa_answers::{
    AnswerError, Settings, Watch,
    sa_certify::options::Given,
    sa_core::{Cancel, InstructionSet},
};
use sa_validate::ValidateError;

use crate::{
    Bar, Command, Held, Outcome, Status,
    output::{note, print},
    progress::interrupt,
};

/// Error bounds, step plans and stopping rules for Q-learning, TD(0) and other noisy fixed-point iterations
#[derive(Parser)]
#[command(
    name = "sa",
    version,
    after_help = "Exit codes: 0 success; 1 a failed check, or ε not reached; 2 bad input, or no bound applies; 130 validation interrupted"
)]
pub struct Cli {
    #[command(subcommand)]
    action: Action,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// The threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024), help_heading = "General")]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Action {
    #[command(flatten)]
    Answer(Box<Command>),
    /// Print shell completions
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Command(#[from] ValidateError),
    #[error("could not write the results: {0}")]
    Output(#[from] io::Error),
    #[error("could not start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// The definition of the command line, for generating its reference.
pub fn command() -> clap::Command {
    Cli::command().mut_subcommands(|command| command.allow_negative_numbers(true))
}

impl Cli {
    /// Does what it says. `matches` are those that it was made from.
    pub fn run(self, matches: &ArgMatches) -> Result<Status, CliError> {
        let mut command = match self.action {
            Action::Answer(command) => *command,
            Action::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command(), "sa", &mut script);
                print(|out| out.write_all(&script))?;
                return Ok(Status::Success);
            }
        };
        if let Some((_, matches)) = matches.subcommand() {
            complete(&mut command, matches).map_err(ValidateError::from)?;
        }
        let Some(threads) = self.threads else {
            return answer(command, self.json);
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
        pool.build()?.install(|| answer(command, self.json))
    }
}

/// Checks the options against each other, and reads the groups of settings.
fn complete(command: &mut Command, matches: &ArgMatches) -> Result<(), AnswerError> {
    let is_given = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let ids = matches.ids().map(clap::Id::as_str).filter(is_given);
    Given::new(ids.map(|id| id.replace('_', "-"))).check_command()?;
    if let Some(settings) = command.settings_mut() {
        *settings = Settings::from_matches(matches)?;
    }
    Ok(())
}

fn answer(command: Command, as_json: bool) -> Result<Status, CliError> {
    let simulates = matches!(command, Command::Validate(_));
    // Ctrl-C ends any other command at once, as it has no work to keep.
    let cancel = match &command {
        Command::Learn(_) | Command::Evaluate(_) => interrupt(),
        Command::Validate(options) if options.save.out.is_some() => interrupt(),
        _ => Cancel::default(),
    };
    let outcome = command.run(Held::default(), &Watch::new(&Bar::default(), cancel));
    match outcome {
        Ok(outcome) => {
            if simulates {
                let (threads, set) = (rayon::current_num_threads(), InstructionSet::default());
                note(&format!("ran on {threads} threads with {set}"));
            }
            return show(outcome, as_json);
        }
        Err(ValidateError::Answer(AnswerError::Cancelled)) => {
            note("interrupted before the first sample")
        }
        Err(ValidateError::Cancelled { finished }) => note(&format!(
            "interrupted, with {finished} replicates of this case saved: the same command goes on from there"
        )),
        Err(error) => return Err(error.into()),
    }
    Ok(Status::Interrupted)
}

fn show(outcome: Outcome, as_json: bool) -> Result<Status, CliError> {
    if as_json {
        print(|out| outcome.answer.json(out).and_then(|()| writeln!(out)))?;
    } else {
        print(|out| outcome.answer.text(out))?;
    }
    for message in outcome.notes.iter().chain(&outcome.shortfall) {
        note(message);
    }
    if let Some(report) = outcome.report {
        note(&format!("report: {}", report.display()));
    }
    match outcome.unsaved.map(Into::into).or(outcome.no_bound) {
        Some(error) => Err(error.into()),
        None if outcome.failed => Ok(Status::Failed),
        None => Ok(Status::Success),
    }
}
