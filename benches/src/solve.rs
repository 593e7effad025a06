//! The exact solver, against QuantEcon and mdpsolver.

use anyhow::{Result, ensure};
use sa_validate::{sa_core::norms::largest, sa_operators::solve::solve};
use serde_json::Value;

use crate::harness::{Harness, beside_fastest, built_in, fastest, header, least, time};

fn agree(name: &str, ours: &[f64], answer: &Value) -> Result<()> {
    let theirs = answer["values"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|value| value.as_f64().unwrap_or(f64::NAN));
    let gap = largest(ours.iter().zip(theirs).map(|(ours, theirs)| ours - theirs));
    ensure!(
        gap <= 1e-8 * largest(ours.iter().copied()),
        "{name}: the values differ by {gap}"
    );
    Ok(())
}

pub fn random(harness: &mut Harness) -> Result<()> {
    in_memory(
        harness,
        &["garnet:1000,4,5", "garnet:100000,4,5", "garnet:1000000,2,3"],
        "10",
    )
}

pub fn chains(harness: &mut Harness) -> Result<()> {
    in_memory(
        harness,
        &[
            "forest:1000",
            "forest:1000000",
            "river-swim:1000",
            "river-swim:100000",
        ],
        "4",
    )
}

/// A peer's method is dropped once it has taken `limit` seconds.
fn in_memory(harness: &mut Harness, models: &[&str], limit: &str) -> Result<()> {
    header(&[
        "Model",
        "Discount",
        "Peer",
        "Peer, ms",
        "Library, ms",
        "Ratio",
    ]);
    for name in models {
        let mdp = built_in(name)?;
        let path = harness.export(&mdp)?;
        for discount in [0.9, 0.9999] {
            let answer = harness.script(
                "solve.py",
                &[&path, &discount.to_string(), "--limit", limit],
            )?;
            agree(name, &solve(&mdp, discount)?.values, &answer)?;
            let [library] = least(|| Ok([time(|| solve(&mdp, discount))?.0]))?;
            let cells = beside_fastest(&answer, library);
            println!("| {name} | {discount} | {cells} |");
        }
    }
    Ok(())
}

pub fn from_file(harness: &mut Harness) -> Result<()> {
    header(&[
        "Model of two million rows",
        "pandas and QuantEcon, ms",
        "`sa solve --json`, ms",
        "Ratio",
        "Peak MB",
    ]);
    for name in ["garnet:100000,4,5", "garnet:10000,10,20"] {
        let path = harness.export(&built_in(name)?)?;
        let answer = harness.script("solve.py", &[&path, "0.9", "--from-file"])?;
        let (peer, words) = (
            fastest(&answer)?.1,
            format!("solve {path} --discount 0.9 --json"),
        );
        let ([process], (_, printed)) =
            (least(|| Ok([harness.sa(&words)?.0]))?, harness.sa(&words)?);
        let printed: Value = serde_json::from_slice(&printed)?;
        agree(
            name,
            &(0..100)
                .map(|state| {
                    printed["values"][state.to_string()]
                        .as_f64()
                        .unwrap_or(f64::NAN)
                })
                .collect::<Vec<_>>(),
            &answer,
        )?;
        println!(
            "| {name} | {:.0} | {:.0} | **{:.1}** | {} |",
            1e3 * peer,
            1e3 * process,
            peer / process,
            harness.sa_memory(&words)?
        );
    }
    Ok(())
}
