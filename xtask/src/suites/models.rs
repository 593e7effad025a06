//! The bounds of `sa bound` on a model against fresh runs: the measured band, and the model envelope.

use anyhow::{Context, Result};
use sa_core::{Cancel, Limit, Replicates, Stepsize, Tabular};
use sa_theory::{FailureProbability, KnownModel};
use sa_validate::{
    Check, Real,
    report::{Figure, Section},
    sa_answers::{BoundAnswer, BoundRequest, Update, Watch},
};

use super::tools::{
    Estimate, bound_series, caught, figure, measured_series, operator, settings, share_of_runs,
};

const DELTA: f64 = 0.05;

/// Each problem's name and keys, for the band.
const MEASURED: [(&str, &str); 9] = [
    (
        "frozen-lake at 0.99",
        "model = 'frozen-lake'; discount = 0.99",
    ),
    ("a shortest path", "model = 'random-walk-5'"),
    (
        "one pair at a constant rate",
        "model = 'forest'; algorithm = 'async-q-learning'; constant = 0.2",
    ),
    (
        "ε-greedy, with rates by visit count",
        "model = 'forest'; discount = 0.5; trajectory = true; behaviour = 'epsilon-greedy:0.5'; visit-power = 0.7",
    ),
    (
        "features along a trajectory",
        "model = 'boyan'; trajectory = true",
    ),
    (
        "heavy tails",
        "model = 'coin'; discount = 0.5; reward-noise = 1; order = 1.8",
    ),
    (
        "the mean of the iterates",
        "model = 'forest'; constant = 0.1; polyak = 300",
    ),
    ("RVI", "model = 'forest'; average = true; beta = 20"),
    (
        "SSP",
        "model = 'forest:3,0.5'; algorithm = 'ssp-q-learning'; beta = 20",
    ),
];

/// The same for the model envelope, with a stepsize `β/(k + h)` that leaves it little slack.
const PROVED: [(&str, &str, [f64; 2]); 9] = [
    ("coin", "model = 'coin'; discount = 0.9", [20.0, 1e4]),
    (
        "ten tied actions",
        "model = 'witness:10'; discount = 0.99",
        [1e5, 1e7],
    ),
    (
        "costs",
        "model = 'forest'; costs = true; discount = 0.8",
        [10.0, 2e3],
    ),
    ("a shortest path", "model = 'random-walk-5'", [20.0, 4e3]),
    (
        "one pair at each step",
        "model = 'forest'; discount = 0.5; algorithm = 'async-q-learning'",
        [24.0, 4e3],
    ),
    (
        "the mean of the coin's iterates",
        "model = 'coin'; discount = 0.5; polyak = 1000",
        [1e5, 1e7],
    ),
    (
        "the mean of Q-learning's",
        "model = 'forest'; discount = 0.5; polyak = 4000",
        [1e5, 2e7],
    ),
    (
        "soft Q-learning",
        "model = 'garnet:5,3,2'; discount = 0.8; temperature = 0.3",
        [10.0, 2e3],
    ),
    (
        "Expected SARSA",
        "model = 'garnet:5,3,2'; discount = 0.8; algorithm = 'expected-sarsa'",
        [10.0, 2e3],
    ),
];

/// A change to the model that the envelope is told of, and the rows of [`PROVED`] that must catch it.
type Fault = (&'static str, &'static [usize], fn(&mut Tabular));

const FAULTS: [Fault; 2] = [
    (
        "a covariance from an eighth of the noise",
        &[0, 5],
        |table| {
            let mean: f64 = (table.outcomes.iter().map(|it| it.probability * it.reward)).sum();
            for outcome in &mut table.outcomes {
                outcome.reward = mean + (outcome.reward - mean) / 8.0;
            }
        },
    ),
    ("ties taken for gaps", &[1], |table| {
        for pair in 1..table.dim() {
            table.fixed_point[pair] -= 10.0;
            table.start[pair] -= 10.0;
        }
        for outcome in &mut table.outcomes[table.first_outcomes[1]..] {
            outcome.reward -= 10.0;
        }
    }),
];

pub fn run(scale: u64) -> Result<Section> {
    let mut section = Section::default();
    for (name, keys) in MEASURED {
        band(&mut section, name, keys, 2000 * scale)?;
    }
    for (row, (name, keys, [beta, h])) in PROVED.into_iter().enumerate() {
        const STEPS: u64 = 50_000;
        let stepsize = Stepsize::harmonic(beta, h)?;
        let (operator, start) = operator(keys)?;
        let table = operator.tabular(start.view()).context("no table")?;
        let check = |table: Tabular| -> Result<_> {
            let model = KnownModel::new(table, &Cancel::default())?.averaged_after(polyak(keys)?);
            let envelope =
                model.envelope(&stepsize, FailureProbability::new(DELTA)?, &[], STEPS)?;
            let runs = (keys, &stepsize, STEPS, 256 * scale);
            crossings("model-envelope", name, runs, &envelope.largest)
        };
        let (holds, slack) = check(table.clone())?;
        let claim = "model-envelope over the real quantile";
        section
            .checks
            .extend([holds, slack.within(1.0..=10.0, claim, name)]);
        for (fault, _, falsify) in FAULTS.into_iter().filter(|fault| fault.1.contains(&row)) {
            let mut table = table.clone();
            falsify(&mut table);
            section.checks.push(caught(fault, check(table)?.0));
        }
    }
    Ok(section)
}

fn polyak(keys: &str) -> Result<Option<u64>> {
    Ok(settings(keys)?.resolve()?.polyak)
}

pub fn answer(keys: &str, at: Vec<u64>) -> Result<(BoundAnswer, Stepsize)> {
    let answer = BoundRequest::new(settings(keys)?.resolve()?, at).answer(&Watch::default())?;
    let [beta, h, power] = [answer.setup.beta, answer.setup.h, answer.setup.power]
        .map(|part| part.unwrap_or(f64::NAN));
    Ok((answer, Stepsize::polynomial(beta, h, power)?))
}

/// `best` at every step, and the same cut to a fifth.
pub(super) fn band(section: &mut Section, name: &str, keys: &str, runs: u64) -> Result<()> {
    const STEPS: u64 = 2000;
    let (answer, stepsize) = answer(keys, (0..=STEPS).collect())?;
    // The runs are measured in the norm, but for a table's weights.
    let units = answer.setup.units;
    let to_plain = match units.update {
        Update::Linear { .. } | Update::LinearTraces { .. } | Update::TwoTimescales { .. } => {
            units.plain_factor().unwrap_or(1.0)
        }
        _ => 1.0,
    };
    let check = |share: f64| {
        let limit = |step: u64| share * answer.best.error[step as usize].0 / to_plain;
        crossings("best", name, (keys, &stepsize, STEPS, runs), &limit).map(|found| found.0)
    };
    let faulty = caught("a fifth of the band", check(0.2)?);
    section.checks.extend([check(1.0)?, faulty]);
    Ok(())
}

/// The claim that at most a share δ of runs ever cross a limit, and how far above the errors it ends.
fn crossings(
    bound: &str,
    problem: &str,
    (keys, stepsize, steps, runs): (&str, &Stepsize, u64, u64),
    limit: &dyn Limit,
) -> Result<(Check, Estimate)> {
    let (operator, start) = operator(keys)?;
    let mut replicates = Replicates::new(stepsize.clone(), steps, runs)
        .start(&start)
        .average_after(polyak(keys)?);
    if operator.tabular(start.view()).is_some() {
        replicates = replicates.without_weights();
    }
    let summary = replicates.checkpoints([]).limit(limit).run(&*operator)?;
    let crossed = summary.crossings()[0].count;
    let claim = format!("share of runs that ever cross {bound}");
    let check = share_of_runs(&claim, problem, crossed, runs, DELTA);
    let quantile = Estimate::quantile(&summary.errors()[0], 1.0 - DELTA);
    Ok((
        check,
        Estimate::exact(limit.at(steps)).over(quantile, |ratio| ratio),
    ))
}

/// The README's picture. It is what `sa bound` gives by default, beside runs of its own.
pub fn picture() -> Result<Figure> {
    const KEYS: &str = "model = 'frozen-lake-8x8'; discount = 0.99";
    let steps = |last: u64| {
        let all = (8..=80).map(|eighths| 10f64.powf(f64::from(eighths) / 8.0).round() as u64);
        all.filter(move |&step| step <= last)
    };
    let (answer, stepsize) = answer(KEYS, steps(u64::MAX).collect())?;
    let (operator, _) = operator(KEYS)?;
    let summary = Replicates::new(stepsize, 1_000_000, 32)
        .checkpoints(steps(1_000_000).step_by(4))
        .run(&*operator)?;
    let errors = summary.checkpoints().iter().zip(summary.errors());
    let curve = |label: &str, errors: &[Real]| {
        let points = answer.at.iter().zip(errors);
        bound_series(label, points.map(|(&step, error)| (step as f64, error.0)))
    };
    let named = |name: &str| {
        let bound = answer.bounds.iter().find(|bound| bound.name == name);
        bound.map(|bound| &bound.error).context("no such bound")
    };
    Ok(figure(
        "frozen-lake-bounds",
        "Q-learning on FrozenLake 8×8 at discount 0.99, where the values are from 0 to 1.",
        ["step k", "largest error of a Q-value"],
        vec![
            curve("the paper's Theorem C.18", named("theorem-c18")?),
            curve("all-time envelope", named("all-time-envelope")?),
            curve("sa bound's best", &answer.best.error),
            measured_series(
                "true error, 95% quantile",
                errors.map(|(&step, errors)| (step as f64, errors.quantile(1.0 - DELTA))),
            ),
        ],
    ))
}
