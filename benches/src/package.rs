//! What the Python package adds to an environment's steps, and how fast it takes data in.

use anyhow::Result;

use crate::harness::{Harness, header, number};

pub fn run(harness: &mut Harness) -> Result<()> {
    harness.install_package()?;
    let times = harness.script("package.py", &[])?;
    header(&["Work", "Measured"]);

    let bare = number(&times["monitor"]["bare"])?;
    let added = 100.0 * (number(&times["monitor"]["watched"])? / bare - 1.0);
    let step = 1e6 * bare;
    println!("| `Monitor`, on a step of {step:.1} µs | adds **{added:.0}%** |");

    let learn = &times["learn"];
    let inside = 100.0 * number(&learn["inside"])? / number(&learn["whole"])?;
    let steps = &learn["steps"];
    println!("| `learn(env)`, {steps} steps | **{inside:.0}%** in the environment |");

    for (name, seconds) in times["inputs"].as_object().into_iter().flatten() {
        println!("| {name}, 5 million rows | {:.2} s |", number(seconds)?);
    }
    Ok(())
}
