//! The average-reward solver, against mdpsolver and pymdptoolbox.

use anyhow::{Result, ensure};
use sa_validate::sa_operators::solve::solve_average;

use crate::harness::{Harness, beside_fastest, built_in, header, least, time};

const MODELS: [&str; 15] = [
    "access-control",
    "access-control:100",
    "access-control:200",
    "access-control:100,0.01",
    "two-queues:30",
    "inventory",
    "inventory:30,200",
    "garnet:200,4,100",
    "garnet:3000,10,20",
    "garnet:30000,2,2",
    "garnet:1000,4,5",
    "garnet:100000,4,5",
    "forest:1000",
    "forest:100000",
    "river-swim:1000",
];

pub fn solve(harness: &mut Harness) -> Result<()> {
    header(&["Model", "Peer", "Peer, ms", "Library, ms", "Ratio"]);
    for name in MODELS {
        let mdp = built_in(name)?;
        let path = harness.export(&mdp)?;
        let gain = mdp.objective().sign() * solve_average(&mdp)?.gain[0];
        let answer = harness.script("average.py", &[&path, &gain.to_string(), "5"])?;
        if let Some(theirs) = answer["gain"].as_f64() {
            ensure!(
                (theirs / gain - 1.0).abs() <= 1e-8,
                "{name}: our gain is {gain}, and a peer's {theirs}"
            );
        }
        let [library] = least(|| Ok([time(|| solve_average(&mdp))?.0]))?;
        println!("| {name} | {} |", beside_fastest(&answer, library));
    }
    Ok(())
}
