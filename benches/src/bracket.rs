//! The bracket on the best values, against Numba sweeps and against Storm on an interval MDP.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use anyhow::{Context, Result, ensure};
use sa_validate::{
    sa_answers::sa_experience::{
        ActionSets, Counts, Declaration, Drawn, Interval, Question, Request, StandIn,
        bound_best_values, certify,
    },
    sa_core::{norms::largest, stream},
    sa_operators::{Mdp, solve::solve},
    short,
};
use serde_json::{Value, json};

use crate::harness::{Harness, built_in, fastest, header, least, time};

/// About 10³, 3 × 10⁴ and 10⁶ pairs.
const MODELS: [&str; 7] = [
    "garnet:250,4,5",
    "garnet:7500,4,5",
    "garnet:250000,4,5",
    "river-swim:500",
    "river-swim:15000",
    "river-swim:500000",
    "forest:15000",
];
const DISCOUNTS: [f64; 3] = [0.9, 0.99, 0.999];

/// The pairs take turns at these numbers of draws.
const DRAWS: [u64; 5] = [1_000, 250, 4_000, 500, 2_000];

/// A peer is dropped once it has taken this many times as long as the product, and this many seconds. It is
/// then not tried at a higher discount.
const LIMIT_RATIO: f64 = 4.5;
const LEAST_LIMIT: f64 = 3.0;

/// The sweeps stop when none moves a value by this share of the largest, as Storm does by default.
const TOLERANCE: f64 = 1e-6;

pub fn run(harness: &mut Harness) -> Result<()> {
    header(&[
        "Model",
        "Pairs",
        "Discount",
        "Numba, ms",
        "Storm, ms",
        "`bound_best_values`, ms",
        "Ratio",
        "All of `certify`, ms",
    ]);
    MODELS.iter().try_for_each(|name| compare(harness, name))
}

fn compare(harness: &Harness, name: &str) -> Result<()> {
    let model = StandIn::new(&built_in(name)?);
    let mdp = model.mdp();
    let path = harness.path("outcomes");
    let counts = Counts::from_totals(&draw(&model, &path)?)?;
    let question = Question::default();

    let mut ours = Vec::new();
    let mut cases = Vec::new();
    for discount in DISCOUNTS {
        let declared = declaration(mdp, discount)?;
        let bound = || bound_best_values(&counts, &declared, question.delta);
        let found = bound()?;
        let truth = solve(mdp, discount)?.values;
        let tolerance = TOLERANCE * largest(truth.iter().copied());
        ensure!(
            holds(&found.states, &truth, 0.0),
            "{name}: a value is outside the bracket"
        );
        let [seconds] = least(|| Ok([time(bound)?.0]))?;
        let limit = LEAST_LIMIT.max(LIMIT_RATIO * seconds);
        cases.push(json!({
            "discount": discount,
            "rewards": [declared.rewards.low, declared.rewards.high],
            "delta": question.delta.get(),
            "share": found.pair_risk,
            "tolerance": tolerance,
            "limit": limit,
        }));
        let (whole, _) = time(|| certify(&counts, &declared, &question))?;
        ours.push(Case {
            discount,
            found: found.states,
            truth,
            slack: tolerance / (1.0 - discount),
            seconds,
            whole,
            limit,
        });
    }

    let answers = harness.script("bracket.py", &[&path, &Value::from(cases).to_string()])?;
    for (place, case) in ours.iter().enumerate() {
        let cells = case.cells(&answers[place], &format!("{path}.{place}"));
        let cells = cells.with_context(|| format!("{name} at discount {}", case.discount))?;
        println!("| {name} | {} | {cells} |", mdp.pair_count());
    }
    Ok(())
}

/// What the product found at one discount.
struct Case {
    discount: f64,
    found: Vec<Interval>,
    truth: Vec<f64>,
    /// How far a peer may stop short of the answer that it tends to.
    slack: f64,
    /// The times of the bracket and of all of `certify`, and what a peer is allowed.
    seconds: f64,
    whole: f64,
    limit: f64,
}

impl Case {
    /// Checks the peers' bounds, which are in files that begin with `stem`, and gives the rest of the row.
    fn cells(&self, answer: &Value, stem: &str) -> Result<String> {
        let mut cells = vec![self.discount.to_string()];
        for peer in ["numba", "storm"] {
            let Some(seconds) = answer["seconds"][peer].as_f64() else {
                cells.push("dropped".into());
                continue;
            };
            let theirs = read_bounds(&format!("{stem}.{peer}"))?;
            ensure!(
                holds(&theirs, &self.truth, self.slack),
                "a value is outside {peer}'s bounds"
            );
            ensure!(
                peer != "numba" || agree(&self.found, &theirs, self.slack),
                "the bracket is not that of the sweeps"
            );
            cells.push(short(1e3 * seconds));
        }
        cells.push(short(1e3 * self.seconds));
        cells.push(match fastest(answer) {
            Ok((_, peer)) => format!("**{:.1}**", peer / self.seconds),
            Err(_) => format!("**over {:.0}**", (self.limit / self.seconds).floor()),
        });
        cells.push(short(1e3 * self.whole));
        Ok(cells.join(" | "))
    }
}

/// The states, the actions and the range of rewards, and that no episode ends.
fn declaration(mdp: &Mdp, discount: f64) -> Result<Declaration> {
    let rewards = mdp.rewards().iter().map(|&reward| Interval::point(reward));
    let mut declared = Declaration::new(discount, rewards.fold(Interval::EMPTY, Interval::hull))?;
    declared.never_ends = true;
    declared.states = Some(mdp.state_count());
    declared.actions = ActionSets::Each(mdp.pairs(0).len() as u32);
    Ok(declared)
}

/// Draws every pair, and writes the table that `bracket.py` reads.
fn draw(model: &StandIn, path: &str) -> Result<Vec<Drawn>> {
    let mdp = model.mdp();
    let mut generator = stream(0, 0, 0);
    let mut file = BufWriter::new(File::create(path)?);
    let mut all = Vec::new();
    for state in 0..mdp.state_count() {
        for (action, pair) in (0..).zip(mdp.pairs(state)) {
            let request = Request {
                state: state as u32,
                action,
                times: DRAWS[pair % DRAWS.len()],
            };
            let drawn = model.draw(&[request], &mut generator)?;
            for outcome in mdp.outcomes(pair) {
                let same = drawn.iter().find(|it| it.next == Some(outcome.next as u32));
                let row = [
                    state as f64,
                    f64::from(action),
                    outcome.next as f64,
                    same.map_or(0.0, |it| it.times as f64),
                    outcome.reward,
                    outcome.probability,
                ];
                file.write_all(row.map(f64::to_ne_bytes).as_flattened())?;
            }
            all.extend(drawn);
        }
    }
    file.flush()?;
    Ok(all)
}

fn read_bounds(path: &str) -> Result<Vec<Interval>> {
    let bytes = std::fs::read(path)?;
    let numbers: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&it| f64::from_ne_bytes(it))
        .collect();
    let (low, high) = numbers.split_at(numbers.len() / 2);
    Ok(low
        .iter()
        .zip(high)
        .map(|(&low, &high)| Interval::new(low, high))
        .collect())
}

fn holds(bounds: &[Interval], truth: &[f64], slack: f64) -> bool {
    let mut both = bounds.iter().zip(truth);
    bounds.len() == truth.len()
        && both.all(|(it, &value)| (it.nearest(value) - value).abs() <= slack)
}

/// Whether no end of ours is outside the sweeps', nor further inside than they stopped short, but for a
/// thousandth of the width.
fn agree(ours: &[Interval], swept: &[Interval], slack: f64) -> bool {
    ours.iter().zip(swept).all(|(ours, swept)| {
        let allowed = Interval::new(0.0, slack) + Interval::around(0.0, 1e-3 * swept.width());
        allowed.contains(ours.low - swept.low) && allowed.contains(swept.high - ours.high)
    })
}
