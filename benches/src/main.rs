//! Times the product beside its peers, checks that the answers agree, and prints Markdown tables.

mod algorithms;
mod average;
mod bounds;
mod bracket;
mod certified;
mod closure;
mod commands;
mod episodes;
mod harness;
mod limit;
mod log;
mod package;
mod replicates;
mod seams;
mod solve;
mod trajectory;

use anyhow::{Result, ensure};
use harness::Harness;

type Group = fn(&mut Harness) -> Result<()>;

const GROUPS: [(&str, Group); 20] = [
    ("q-learning", replicates::q_learning),
    ("baselines", replicates::baselines),
    ("operators", replicates::operators),
    ("trajectory", trajectory::run),
    ("rvi", replicates::rvi),
    ("algorithms", algorithms::run),
    ("bounds", bounds::run),
    ("limit", limit::run),
    ("certified", certified::run),
    ("closure", closure::run),
    ("solve-random", solve::random),
    ("solve-chains", solve::chains),
    ("solve-average", average::solve),
    ("bracket", bracket::run),
    ("file", solve::from_file),
    ("log", log::run),
    ("episodes", episodes::run),
    ("huge-log", log::huge),
    ("commands", commands::run),
    ("python", package::run),
];

fn main() -> Result<()> {
    let (chosen, names) = (
        std::env::args().skip(1).collect::<Vec<_>>(),
        GROUPS.map(|group| group.0),
    );
    ensure!(
        chosen.iter().all(|name| names.contains(&name.as_str())),
        "the groups are {}",
        names.join(", ")
    );
    let mut harness = Harness::new()?;
    for (name, group) in GROUPS
        .into_iter()
        .filter(|group| chosen.is_empty() || chosen.iter().any(|name| name == group.0))
    {
        println!("\n### {name}\n");
        group(&mut harness)?;
    }
    Ok(())
}
