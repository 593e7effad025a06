//! The project's tasks: `cargo xtask validate`, `docs`, `sharpness` and `bench`.

mod docs;
mod sharpness;
mod suites;
mod validate;

use std::{
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Result, ensure};
use clap::Parser;
use sa_cli::Status;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Test every bound by simulation, and write the report
    Validate {
        /// The suites to run [default: all]
        #[arg(value_parser = validate::names())]
        suites: Vec<String>,
        /// Run ten times the replicates
        #[arg(long)]
        full: bool,
        /// The folder for the report [default: target/validation]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Then do what `docs --check` does, with these results
        #[arg(long, conflicts_with_all = ["suites", "full", "out"])]
        check_docs: bool,
    },
    /// Regenerate the generated pages, and build the manual into target/manual
    Docs {
        /// Fail if a generated page is stale, instead of rewriting it
        #[arg(long)]
        check: bool,
        /// Make only docs/commands.md, which needs no simulation
        #[arg(long)]
        reference: bool,
    },
    /// Regenerate only the tables of docs/sharpness.md, and the README's headlines
    Sharpness {
        /// The tables to make [default: all]
        #[arg(value_parser = sharpness::names())]
        tables: Vec<String>,
        /// Fail if one is stale, instead of rewriting it
        #[arg(long)]
        check: bool,
    },
    /// Time the product beside its peers. Needs Python 3.11 or later
    Bench {
        /// The groups to run [default: all]
        groups: Vec<String>,
    },
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap_or(Path::new("."))
}

fn cargo<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    ensure!(
        command
            .args(arguments)
            .current_dir(root())
            .status()?
            .success(),
        "{command:?} failed"
    );
    Ok(())
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Validate {
            suites,
            full,
            out,
            check_docs,
        } => {
            let out = out.unwrap_or_else(validate::folder);
            validate::run(&suites, full, &out).and_then(|report| {
                let status = validate::print(&report, &out)?;
                if check_docs {
                    docs::task(&report, true)
                } else {
                    Ok(status)
                }
            })
        }
        Task::Docs { check, reference } if reference => docs::update(docs::reference(), check),
        Task::Docs { check, .. } => validate::run(&[], false, &validate::folder())
            .and_then(|report| docs::task(&report, check)),
        Task::Sharpness { tables, check } => {
            sharpness::files(&tables).and_then(|files| docs::update(files, check))
        }
        Task::Bench { groups } => {
            let run = ["run", "--release", "--package", "sa-benches", "--"]
                .into_iter()
                .chain(groups.iter().map(String::as_str));
            cargo(["build", "--release", "--package", "sa-cli"])
                .and_then(|()| cargo(run))
                .map(|()| Status::Success)
        }
    };
    outcome
        .unwrap_or_else(|error| {
            eprintln!("error: {error}");
            Status::Refused
        })
        .into()
}
