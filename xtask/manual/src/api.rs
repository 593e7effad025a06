//! The API reference.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

/// The library crates, each after those that it depends on.
pub const CRATES: [&str; 11] = [
    "sa-norms",
    "sa-core",
    "sa-mdp",
    "sa-formats",
    "sa-operators",
    "sa-theory",
    "sa-experience",
    "sa-report",
    "sa-certify",
    "sa-answers",
    "sa-validate",
];

/// The directory that rustdoc gives a crate.
pub fn directory(name: &str) -> String {
    name.replace('-', "_")
}

/// Documents the library crates, and nothing else, and returns where.
pub fn build(root: &Path) -> Result<PathBuf> {
    let target = root.join("target");
    let cargo = |arguments: &[&str]| {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        command
            .current_dir(root)
            .env("CARGO_TARGET_DIR", &target)
            .args(arguments);
        let status = command.status().context("cannot run cargo")?;
        ensure!(status.success(), "`cargo {}` failed", arguments.join(" "));
        Ok(())
    };
    cargo(&["clean", "--doc", "--quiet"])?;
    // One at a time: rustdoc links only to crates whose pages it finds already there.
    for name in CRATES {
        cargo(&["doc", "--no-deps", "--all-features", "--package", name])?;
    }
    Ok(target.join("doc"))
}
