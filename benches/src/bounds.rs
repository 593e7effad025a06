//! How long `sa bound` and `sa plan` take as whole processes, beside their limits on two cores.

use anyhow::{Context, Result};
use sa_validate::short;
use serde_json::Value;

use crate::harness::{Harness, SIZE, header};

/// A command, and the seconds that it may take.
#[rustfmt::skip]
const ROWS: [(&str, Option<f64>); 10] = [
    ("bound frozen-lake --discount 0.99 --at 1e4,1e6,1e8,1e10", Some(10.0)),
    ("bound frozen-lake-8x8 --discount 0.99 --at 1e4,1e6,1e8,1e10", Some(10.0)),
    ("bound river-swim --discount 0.99 --at 1e4,1e6,1e8,1e10", Some(10.0)),
    ("bound garnet:50,4,3 --discount 0.99 --at 1e4,1e6,1e8,1e10", Some(10.0)),
    ("bound garnet:50,4,3 --discount 0.95 --power 0.7 --polyak 1e4 --at 1e6,1e8", Some(10.0)),
    ("bound garnet:50,4,3 --discount 0.95 --trajectory --at 1e6", Some(10.0)),
    ("bound garnet:250,4,3 --discount 0.95 --at 1e8 --worst-case", Some(2.0)),
    ("plan frozen-lake-8x8 --discount 0.99 --epsilon 0.001", Some(10.0)),
    ("plan frozen-lake --discount 0.95 --loss 0.01", Some(10.0)),
    ("bound garnet:25000,4,3 --discount 0.95 --at 1e8 --worst-case", None),
];

/// A plan's steps, or the best bound at the last step.
fn answer(printed: &[u8]) -> Result<String> {
    let json: Value = serde_json::from_slice(printed)?;
    Ok(match json["best"].as_array().and_then(|best| best.last()) {
        Some(bound) => bound.as_f64().map_or_else(|| "no bound".into(), short),
        None => short(json["steps"].as_f64().context("no answer")?) + " steps",
    })
}

pub fn run(harness: &mut Harness) -> Result<()> {
    header(&["`sa`, with 2 threads", "Answer", "Seconds", "Limit"]);
    // The row without a limit has no smaller size.
    for (command, limit) in ROWS
        .into_iter()
        .filter(|row| SIZE == 1.0 || row.1.is_some())
    {
        let mut words = format!("{command} --threads 2 --json");
        if SIZE < 1.0 && !command.contains("--worst-case") {
            words += &format!(" --effort {}", SIZE * SIZE);
        }
        let (seconds, printed) = harness.sa(&words)?;
        let limit = match limit {
            Some(limit) if seconds > limit => format!("{limit}, **missed**"),
            Some(limit) => limit.to_string(),
            None => "none".into(),
        };
        println!(
            "| `{command}` | {} | **{seconds:.1}** | {limit} |",
            answer(&printed)?
        );
    }
    Ok(())
}
