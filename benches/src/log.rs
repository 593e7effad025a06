//! From a log to a certificate, against polars or pandas and then Numba's sweeps of the bracket.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::harness::{Harness, fastest, header, least};

const ROWS: usize = 10_000_000;
/// The log's first rows, for a second reading of the memory.
const FEWER_ROWS: usize = 2_500_000;
const DISCOUNT: &str = "0.99";
const POLICY: &str = "policy.csv";

/// Each log's name in `log.py`, its states, and its name in the table.
const SHAPES: [(&str, usize, &str); 2] = [
    ("narrow", 100, "400 pairs, rewards 0 or 1"),
    ("wide", 10_000, "40,000 pairs, real rewards, episode ids"),
];
const FORMATS: [(&str, &str); 2] = [("csv", "CSV"), ("parquet", "Parquet")];

pub fn run(harness: &mut Harness) -> Result<()> {
    header(&[
        "Log of ten million rows",
        "Counted fastest by",
        "Counting, ms",
        "Numba sweeps, ms",
        "`sa certify --json`, ms",
        "Ratio",
        "pandas counting, ms",
        "Ratio to that",
        "A fixed policy that mixes, with replay, over that time",
        "Peak MB at 2.5 million rows",
        "At ten million",
    ]);
    for (shape, states, description) in SHAPES {
        write_policy(harness, states)?;
        let short_logs = write(harness, shape, FEWER_ROWS)?;
        let logs = write(harness, shape, ROWS)?;
        for (place, (_, format)) in FORMATS.iter().enumerate() {
            let label = format!("{description}, {format}");
            compare(harness, &label, &logs[place], &short_logs[place])?;
        }
        logs.iter()
            .chain(&short_logs)
            .try_for_each(fs::remove_file)?;
    }
    Ok(())
}

/// The same walk through a million states, from its file to its saved certificate.
pub fn huge(harness: &mut Harness) -> Result<()> {
    let (log, out) = (harness.path("huge.csv"), harness.path("huge"));
    harness.script("log.py", &["write", "huge", &ROWS.to_string(), &log])?;
    header(&[
        "Log of ten million rows",
        "`sa certify --out`, s",
        "Saved counts, MB",
    ]);
    let (seconds, _) = harness.sa(&format!("{} --out {out}", certify(&log)))?;
    let saved = fs::metadata(format!("{out}/counts.json"))?.len() as f64;
    println!(
        "| A million states, CSV | {seconds:.1} | {:.0} |",
        saved / 1e6
    );
    fs::remove_file(log)?;
    Ok(fs::remove_dir_all(out)?)
}

fn certify(log: &str) -> String {
    format!("certify {log} --discount {DISCOUNT} --reward-range 0,1")
}

/// A policy that may take any of the four actions, so that a replay uses every step.
fn write_policy(harness: &Harness, states: usize) -> Result<()> {
    let mut table = String::from("state,action,probability\n");
    for (state, action) in (0..4 * states).map(|pair| (pair / 4, pair % 4)) {
        let probability = if action == state % 4 { 0.7 } else { 0.1 };
        table += &format!("{state},{action},{probability}\n");
    }
    Ok(fs::write(harness.path(POLICY), table)?)
}

/// Writes a log in each format, and returns the paths.
fn write(harness: &Harness, shape: &str, rows: usize) -> Result<[String; 2]> {
    let paths = FORMATS.map(|(extension, _)| harness.path(&format!("{shape}-{rows}.{extension}")));
    let [csv, parquet] = &paths;
    harness.script("log.py", &["write", shape, &rows.to_string(), csv, parquet])?;
    Ok(paths)
}

fn compare(harness: &Harness, label: &str, log: &str, short_log: &str) -> Result<()> {
    let words = |log| certify(log) + " --json";
    let fixed = format!("{} --fixed-policy {}", words(log), harness.path(POLICY));
    let answer = harness.script("log.py", &["time", log, DISCOUNT])?;
    let certificate = serde_json::from_slice(&harness.sa(&words(log))?.1)?;
    agree(&certificate, &answer).context(label.to_owned())?;
    let [process, replayed] = least(|| Ok([harness.sa(&words(log))?.0, harness.sa(&fixed)?.0]))?;

    let (counter, counting) = fastest(&answer)?;
    let sweeps = answer["sweeps"].as_f64().context("no sweeps were timed")?;
    let ways = answer["seconds"].as_object().into_iter().flatten();
    let pandas = ways
        .filter(|(name, _)| name.starts_with("pandas"))
        .filter_map(|(_, seconds)| seconds.as_f64())
        .fold(f64::INFINITY, f64::min);
    println!(
        "| {label} | {counter} | {:.0} | {:.0} | {:.0} | **{:.1}** | {:.0} | **{:.1}** | {:.2} | {} | {} |",
        1e3 * counting,
        1e3 * sweeps,
        1e3 * process,
        (counting + sweeps) / process,
        1e3 * pandas,
        pandas / process,
        replayed / process,
        harness.sa_memory(&words(short_log))?,
        harness.sa_memory(&words(log))?
    );
    Ok(())
}

/// Both must have counted the same model, and both brackets must hold its values.
fn agree(certificate: &Value, answer: &Value) -> Result<()> {
    ensure!(certificate["samples"] == ROWS, "not every row was counted");
    let states = answer["visits"]
        .as_array()
        .context("the peer saw no states")?;
    for state in 0..states.len() {
        let ours = |key: &str| certificate[key][state.to_string()].as_f64();
        let theirs = |key: &str| answer[key][state].as_f64();
        let visits = ours("visits").unwrap_or(0.0);
        ensure!(
            Some(visits) == theirs("visits"),
            "the visits to state {state} differ"
        );
        if visits == 0.0 {
            continue;
        }
        let (value, their_value) =
            (ours("counted_values").zip(theirs("values"))).context("no value")?;
        ensure!(
            (value - their_value).abs() <= 1e-6 * value.abs(),
            "state {state} is worth {value}, or {their_value}"
        );
        for (low, high) in [
            (ours("lower"), ours("upper")),
            (theirs("lower"), theirs("upper")),
        ] {
            ensure!(
                low.zip(high)
                    .is_some_and(|(low, high)| (low..=high).contains(&value)),
                "state {state} is worth {value}, which is not between {low:?} and {high:?}"
            );
        }
    }
    Ok(())
}
