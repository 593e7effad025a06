//! The algorithms that no theorem covers: two pictures from Sutton and Barto's *Reinforcement Learning* (second
//! edition), and the band.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use sa_core::{Iterate, Iteration, Operator, Stateful, Stepsize, UpdateRule, stream};
use sa_operators::{
    AdaptiveQLearning, DoubleQLearning, Exploration, Mdp, TdLambda, TrajectoryQLearning,
    Transition, problems,
};
use sa_validate::{
    CHECK_FALSE_ALARM,
    report::{Axis, Figure, Section},
    statistics::proportion_interval,
};

use super::{
    models::band,
    tools::{Estimate, bound_series, caught, measured_series},
};

/// Each problem's name and keys, for the band.
const MEASURED: [(&str, &str); 6] = [
    (
        "SARSA",
        "model = 'forest'; discount = 0.5; algorithm = 'sarsa'; behaviour = 'epsilon-greedy:0.5'",
    ),
    (
        "Expected SARSA, ε-greedy, with rates by visit count",
        "model = 'forest'; discount = 0.5; algorithm = 'expected-sarsa'; trajectory = true; behaviour = 'epsilon-greedy:0.5'; visit-power = 0.7",
    ),
    (
        "double Q-learning on every pair",
        "model = 'forest'; discount = 0.5; algorithm = 'double-q-learning'",
    ),
    (
        "the mean of double Q-learning along a trajectory",
        "model = 'forest'; discount = 0.5; algorithm = 'double-q-learning'; trajectory = true; constant = 0.1; polyak = 500",
    ),
    ("tabular TD(λ)", "model = 'random-walk-5'; trace = 0.8"),
    ("TD(λ) with features", "model = 'boyan'; trace = 0.5"),
];

pub fn run(scale: u64) -> Result<Section> {
    let mut section = Section::default();
    maximisation_bias(&mut section, 4000 * scale)?;
    best_trace(&mut section, 200 * scale)?;
    for (name, keys) in MEASURED {
        band(&mut section, name, keys, 1000 * scale)?;
    }
    Ok(section)
}

const EPISODES: usize = 300;

/// Example 6.7. From A, right ends at once and left leads to B, whose actions all end and pay −0.1 on average.
/// The book gives B "many" actions and a standard normal noise; here it has ten, and a binomial of variance 1.
fn gamble() -> Result<Mdp> {
    const TOSSES: u32 = 16;
    let exit = |state, action, probability, reward| Transition {
        state,
        action,
        next: None,
        probability,
        reward,
    };
    let mut rows = vec![Transition::new(0, 0, 1, 1.0, 0.0), exit(0, 1, 1.0, 0.0)];
    let mut probability = 0.5f64.powi(TOSSES as i32);
    for heads in 0..=TOSSES {
        let reward = -0.1 + (f64::from(heads) - 8.0) / 2.0;
        rows.extend((0..10).map(|action| exit(1, action, probability, reward)));
        probability *= f64::from(TOSSES - heads) / f64::from(heads + 1);
    }
    Ok(Mdp::from_transitions(rows)?)
}

/// By episode: how many runs went left. A step was in B if it moved one of B's values.
fn lefts(operator: &dyn Operator, runs: u64) -> Result<Vec<u64>> {
    let mut lefts = vec![0; EPISODES];
    for seed in 0..runs {
        let mut run = Iteration::new(operator, Stepsize::constant(0.1)?, &[0.0; 12], seed)?;
        let (mut begun, mut before) = (0, [0.0; 10]);
        while begun <= EPISODES {
            run.step()?;
            let now = std::array::from_fn(|action| run.iterate()[2 + action]);
            if now == std::mem::replace(&mut before, now) {
                begun += 1;
            } else {
                lefts[begun - 1] += 1;
            }
        }
    }
    Ok(lefts)
}

fn maximisation_bias(section: &mut Section, runs: u64) -> Result<()> {
    let (start, epsilon) = (vec![1.0, 0.0], Some(0.1));
    let fixed = TrajectoryQLearning::new(gamble()?, 1.0, None, Some(&start))?;
    let single = lefts(&AdaptiveQLearning::new(fixed, epsilon, None)?, runs)?;
    let exploration = Exploration {
        start: Some(start),
        epsilon,
        ..Exploration::default()
    };
    let double = lefts(
        &Stateful(DoubleQLearning::along(gamble()?, 1.0, &exploration)?),
        runs,
    )?;

    let check = |name: &str, lefts: &[u64], episode: usize, range: RangeInclusive<f64>| {
        let count = lefts[episode - 1];
        let [low, high] = proportion_interval(count, runs, CHECK_FALSE_ALARM / 2.0);
        let value = count as f64 / runs as f64;
        let claim = format!("share of runs that go left in episode {episode}");
        Estimate { low, value, high }.within(range, &claim, &format!("example 6.7, {name}"))
    };
    section.checks.extend([
        check("Q-learning", &single, 20, 0.75..=1.0),
        check("Q-learning", &single, EPISODES, 0.075..=0.2),
        check("double Q-learning", &double, 20, 0.05..=0.5),
        check("double Q-learning", &double, EPISODES, 0.05..=0.1),
        caught(
            "one table for two",
            check("double Q-learning", &single, 20, 0.05..=0.5),
        ),
    ]);
    let curve = |name, lefts: &[u64]| {
        let episodes = (0..=EPISODES).step_by(10).map(|episode| episode.max(1));
        measured_series(
            name,
            episodes.map(|it| (it as f64, lefts[it - 1] as f64 / runs as f64)),
        )
    };
    section.figures.push(Figure {
        name: "maximisation-bias".into(),
        caption:
            "Sutton and Barto's example 6.7, at ε = 0.1 and a rate of 0.1. Going left loses 0.1."
                .into(),
        x: Axis::linear("episode"),
        y: Axis::linear("share of runs that go left"),
        series: vec![
            curve("Q-learning", &single),
            curve("double Q-learning", &double),
            bound_series("the least, ε/2", [(1.0, 0.05), (EPISODES as f64, 0.05)]),
        ],
    });
    Ok(())
}

/// Each λ, and the largest rate that is tried with it.
const TRACES: [(f64, f64); 6] = [
    (0.0, 1.0),
    (0.4, 1.0),
    (0.8, 0.8),
    (0.9, 0.5),
    (0.95, 0.3),
    (1.0, 0.06),
];

/// The root-mean-square error over the states, averaged over the ends of the first ten episodes. A run counts
/// for at most 1, so that the few that blow up leave the mean near normal.
fn early_error(td: &TdLambda, rate: f64, runs: u64) -> Estimate {
    /// A normal mean is further off with probability 3·10⁻¹².
    const STANDARD_ERRORS: f64 = 7.0;
    let exact = td.fixed_point();
    let of_run = |replicate| {
        let (mut values, mut rng) = (vec![0.0; exact.len()], stream(0, replicate, 0));
        let mut traces = td.start(&values, &mut rng);
        let mut total = 0.0;
        for episode in 0..10 {
            while traces.episodes() == episode {
                td.step(
                    &mut traces,
                    &mut Iterate::new(&mut values, exact),
                    0,
                    rate,
                    &mut rng,
                );
            }
            let squares = values.iter().zip(exact).map(|(x, y)| (x - y) * (x - y));
            total += (squares.sum::<f64>() / exact.len() as f64).sqrt();
        }
        (total / 10.0).min(1.0)
    };
    let errors: Vec<_> = (0..runs).map(of_run).collect();
    let value = errors.iter().sum::<f64>() / runs as f64;
    let squares: f64 = errors.iter().map(|error| (error - value).powi(2)).sum();
    let margin = STANDARD_ERRORS * squares.sqrt() / runs as f64;
    Estimate {
        low: value - margin,
        value,
        high: value + margin,
    }
}

/// The least of several quantities.
fn least(estimates: impl Iterator<Item = Estimate>) -> Result<Estimate> {
    let lesser = |a: Estimate, b: Estimate| Estimate {
        low: a.low.min(b.low),
        value: a.value.min(b.value),
        high: a.high.min(b.high),
    };
    estimates.reduce(lesser).context("nothing was measured")
}

/// Figure 12.6, of TD(λ) on the walk over 19 states.
fn best_trace(section: &mut Section, runs: u64) -> Result<()> {
    let walk = problems::by_name("random-walk-19", None)?;
    let (mut series, mut bests) = (Vec::new(), Vec::new());
    for (trace, most) in TRACES {
        let td = TdLambda::tabular(walk.mdp.clone(), 1.0, trace, walk.start().as_deref(), None)?;
        let rates = (0..=10).map(|tenths| most * f64::from(tenths) / 10.0);
        let errors: Vec<_> = rates
            .map(|rate| (rate, early_error(&td, rate, runs)))
            .collect();
        bests.push(least(errors.iter().map(|it| it.1))?);
        let points = errors.iter().map(|(rate, error)| (*rate, error.value));
        series.push(measured_series(
            &format!("λ = {trace}"),
            points.filter(|it| it.1 < 0.6),
        ));
    }
    let (first, last) = (bests[0], bests[TRACES.len() - 1]);
    let between = least(bests[1..TRACES.len() - 1].iter().copied())?;
    let check = |trace: u8, end: Estimate, between| {
        let claim = format!("least error at λ = {trace}, over the least for λ between 0 and 1");
        (end.over(between, |ratio| ratio)).within(1.15..=f64::INFINITY, &claim, "random-walk-19")
    };
    section.checks.extend([
        check(0, first, between),
        check(1, last, between),
        caught("traces that do not fade", check(0, first, last)),
    ]);
    section.figures.push(Figure {
        name: "best-trace".into(),
        caption: "TD(λ) on Sutton and Barto's walk over 19 states. The best λ is neither 0 nor 1."
            .into(),
        x: Axis::linear("learning rate"),
        y: Axis::linear("root-mean-square error, over the first ten episodes"),
        series,
    });
    Ok(())
}
