//! Live episodes beside PyDSMC, and logged ones with propensities beside vw-estimators.

use anyhow::{Result, ensure};
use sa_validate::{sa_core::significant, short};
use serde_json::Value;

use crate::harness::{Harness, header, number};

pub fn run(harness: &mut Harness) -> Result<()> {
    harness.install_package()?;
    live(&harness.script("episodes.py", &[])?)?;
    println!();
    weighted(&harness.script("propensities.py", &[])?)
}

fn interval(ends: &Value) -> Result<(f64, f64)> {
    Ok((number(&ends[0])?, number(&ends[1])?))
}

fn rounded(number: f64) -> String {
    short(significant(number, 2))
}

fn live(rows: &Value) -> Result<()> {
    header(&[
        "Work",
        "Value",
        "ε",
        "Episodes",
        "PyDSMC's",
        "Ratio",
        "Seconds",
        "PyDSMC's",
        "Ratio",
        "In the environment",
        "In the policy",
    ]);
    for row in rows.as_array().into_iter().flatten() {
        let [work, epsilon] = ["work", "epsilon"].map(|key| row[key].as_str().unwrap_or_default());
        let (low, high) = interval(&row["interval"])?;
        let (estimate, theirs) = (number(&row["estimate"])?, number(&row["their_estimate"])?);
        // Their estimate may be from a run that was cut short.
        ensure!(
            (theirs - estimate).abs() <= 2.0 * (high - low),
            "{work}: our interval is {low} to {high}, and PyDSMC's estimate {theirs}"
        );
        let both = |key| anyhow::Ok((number(&row["ours"][key])?, number(&row["theirs"][key])?));
        let (episodes, seconds) = (both("episodes")?, both("seconds")?);
        let percent = |key| anyhow::Ok(100.0 * number(&row["ours"][key])? / seconds.0);
        let about = if row["theirs"]["is_scaled"] == true {
            "about "
        } else {
            ""
        };
        println!(
            "| {work} | {} | {epsilon} | {} | {} | **{}** | {} | {about}{} | **{}** | **{:.0}%** | {:.0}% |",
            rounded(estimate),
            episodes.0,
            episodes.1,
            rounded(episodes.1 / episodes.0),
            rounded(seconds.0),
            rounded(seconds.1),
            rounded(seconds.1 / seconds.0),
            percent("environment")?,
            percent("policy")?
        );
    }
    Ok(())
}

fn weighted(rows: &Value) -> Result<()> {
    header(&[
        "Episodes × steps",
        "`certify`, ms",
        "vw-estimators, ms",
        "Ratio",
        "Width",
        "vw-estimators'",
        "Method",
    ]);
    for row in rows.as_array().into_iter().flatten() {
        let [log, methods] = ["log", "methods"].map(|key| row[key].as_str().unwrap_or_default());
        let value = number(&row["value"])?;
        let side = |name: &str| {
            let (low, high) = interval(&row[name]["interval"])?;
            ensure!(
                (low..=high).contains(&value),
                "{log}: {name} is {low} to {high}, and the true value {value}"
            );
            Ok((1e3 * number(&row[name]["seconds"])?, high - low))
        };
        let ((ours, our_width), (theirs, their_width)) = (side("ours")?, side("theirs")?);
        println!(
            "| {log} | {} | {} | **{}** | {} | {} | {methods} |",
            rounded(ours),
            rounded(theirs),
            rounded(theirs / ours),
            rounded(our_width),
            rounded(their_width)
        );
    }
    Ok(())
}
