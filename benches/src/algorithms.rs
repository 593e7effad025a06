//! The built-in algorithms beyond Q-learning and TD(0), against Numba loops that also check their errors.

use anyhow::{Context, Result, ensure};
use sa_validate::{sa_core::Replicates, short};
use serde_json::{Value, json};

use crate::{
    harness::{Harness, SIZE, built_in, header},
    replicates::{Work, columns, random_features, under_uniform_actions},
    seams,
};

const MODEL: &str = "garnet:50,4,3";
/// Errors are compared on this one. On the larger, they are mostly those of pairs that are seldom tried.
const SMALL_MODEL: &str = "garnet:12,4,3";
const EPSILON: f64 = 0.1;
const TEMPERATURE: f64 = 0.5;
const TRACE: f64 = 0.8;
const FEATURES: usize = 8;

/// A normal difference is beyond this many of its standard errors with probability 6e-7.
const MOST_STANDARD_ERRORS: f64 = 5.0;

/// A name, the keys and the request for [`Work::new`], and the samples that a timed run draws.
type Row = (&'static str, Value, Value, f64);

fn rows(features: &str) -> [Row; 8] {
    let behaviour = format!("epsilon-greedy:{EPSILON}");
    let along = |name| json!({ "algorithm": name, "trajectory": true, "behaviour": behaviour });
    // With a smaller β the actions that are seldom tried would learn nothing.
    let exploring =
        |value| json!({ "epsilon": EPSILON, "beta": 1e4, "value": { "epsilon": value } });
    [
        (
            "soft Q-learning",
            json!({ "algorithm": "soft-q-learning", "temperature": TEMPERATURE }),
            json!({ "beta": 20, "value": { "temperature": TEMPERATURE } }),
            1e8,
        ),
        (
            "Expected SARSA, uniform policy",
            json!({ "algorithm": "expected-sarsa" }),
            json!({ "beta": 20, "value": { "epsilon": 1 } }),
            4e8,
        ),
        ("SARSA, ε-greedy", along("sarsa"), exploring(EPSILON), 2.5e7),
        (
            "Expected SARSA, ε-greedy",
            along("expected-sarsa"),
            exploring(EPSILON),
            2.5e7,
        ),
        (
            "double Q-learning, ε-greedy",
            along("double-q-learning"),
            exploring(0.0),
            2.5e7,
        ),
        (
            "double Q-learning, every pair",
            json!({ "algorithm": "double-q-learning" }),
            json!({ "beta": 40 }),
            1e8,
        ),
        (
            "tabular TD(λ)",
            json!({ "algorithm": "td-lambda", "trajectory": true, "trace": TRACE }),
            json!({ "beta": 500, "delay": 8 }),
            1e7,
        ),
        (
            "linear TD(λ), 8 features",
            json!({ "algorithm": "td-lambda", "trajectory": true, "trace": TRACE, "features": features }),
            json!({ "beta": 20, "delay": 16 * FEATURES }),
            2e7,
        ),
    ]
}

/// Compares the last errors of many short runs, and prints a row of a table.
fn agreement(work: &Work, harness: &mut Harness, samples: f64) -> Result<()> {
    let replicates = 512;
    let (stepsize, steps, request) = work.run(replicates, samples)?;
    let summary = Replicates::new(stepsize, steps, replicates).run(&*work.operator)?;
    let ours = (summary.errors().last().context("no checkpoint")?).root_mean_square();
    let answer = harness.ask(&request)?;
    let of_the_peer = |key: &str| answer[key][0].as_f64().context("the peer diverged");
    let theirs = of_the_peer("errors")?;
    // If the two are the same algorithm, they have the same standard error.
    let apart = (ours - theirs) / (2f64.sqrt() * of_the_peer("standard_errors")?);
    ensure!(
        apart.abs() < MOST_STANDARD_ERRORS,
        "{}: our error is {ours}, and the peer's {theirs}, which is {apart:.1} standard errors away",
        work.name
    );
    let (name, ours, theirs) = (&work.name, short(ours), short(theirs));
    println!("| {name} | {replicates} | {steps} | {ours} | {theirs} | {apart:.1} |");
    Ok(())
}

/// Gives `print` each algorithm on the model, with its samples.
fn for_each_row(
    harness: &mut Harness,
    model: &str,
    print: impl Fn(&Work, &mut Harness, f64) -> Result<()>,
) -> Result<()> {
    let mdp = built_in(model)?;
    let chain = under_uniform_actions(&mdp)?;
    let features = random_features(harness, mdp.state_count(), FEATURES)?;
    for (name, keys, mut request, samples) in rows(&features) {
        let mdp = if keys["trace"].is_null() {
            &mdp
        } else {
            &chain
        };
        request["peers"] = json!(["numba-algorithm"]);
        let work = Work::new(harness, name, mdp, keys, request)?;
        print(&work, harness, SIZE * samples)?;
    }
    Ok(())
}

pub fn run(harness: &mut Harness) -> Result<()> {
    println!("The last errors, on {SMALL_MODEL}.\n");
    header(&[
        "Algorithm",
        "Replicates",
        "Steps",
        "Our rms error",
        "The peer's",
        "Standard errors apart",
    ]);
    for_each_row(harness, SMALL_MODEL, agreement)?;
    println!("\nThe speed, on {MODEL}. The target is a ratio of 2.\n");
    columns();
    for_each_row(harness, MODEL, |work, harness, samples| {
        work.compare(harness, 256, samples).map(drop)
    })?;
    println!();
    seams::run(&built_in(MODEL)?)
}
