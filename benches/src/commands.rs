//! Every command as a whole process, on a small model and at growing sizes.

use anyhow::Result;

use crate::harness::{Harness, built_in, header, least};

fn milliseconds(harness: &Harness, words: &str) -> Result<f64> {
    match harness.sa(words)?.0 {
        long if long > 1.0 => Ok(1e3 * long),
        _ => Ok(1e3 * least(|| Ok([harness.sa(words)?.0]))?[0]),
    }
}

pub fn run(harness: &mut Harness) -> Result<()> {
    header(&[
        "Command: ms (peak MB)",
        "30 states",
        "3,000 states",
        "30,000 states",
        "300,000 states",
    ]);
    let commands = [
        "solve",
        "bound --at 1e18 --worst-case",
        "plan --epsilon 0.1",
        "learn --epsilon 3 --residual",
        "validate --steps 100 --replicates 32",
        "validate --steps 1e4 --replicates 32 --algorithm async-q-learning",
    ];
    let mut rows = commands.map(|command| format!("| `{command}` |"));
    for states in [30, 3000, 30_000, 300_000] {
        let path = harness.export(&built_in(&format!("garnet:{states},3,6,17"))?)?;
        for (row, command) in rows.iter_mut().zip(commands) {
            let words = format!("{command} {path} --discount 0.8");
            *row += &format!(
                " {:.0} ({}) |",
                milliseconds(harness, &words)?,
                harness.sa_memory(&words)?
            );
        }
    }
    println!("{}\n", rows.join("\n"));

    header(&["`validate garnet:5,2,2`", "ms", "Peak MB"]);
    for options in ["--steps 1e5", "--steps 1e6", "--steps 100 --replicates 1e6"] {
        let words = format!("validate garnet:5,2,2 {options}");
        println!(
            "| `{options}` | {:.0} | {} |",
            milliseconds(harness, &words)?,
            harness.sa_memory(&words)?
        );
    }
    Ok(())
}
