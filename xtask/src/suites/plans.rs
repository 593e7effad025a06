//! Measured plans against fresh runs, and worst-case plans that rest on a refinement.
//!
//! Each measured plan is run afresh `1000/δ` times. The share of runs that miss must be at most `δ`, `ε` must be
//! within 1.3 times the real quantile, and two thirds of `ε` must be refuted. Its alternatives, and a plan from
//! a band, may miss no more often, and are refuted if they stop after a thirtieth of their steps. Each refined envelope is
//! tested at its planned stepsize, and again with a fact that overstates how fast the run forgets.

use super::trial::{ALL_TIME, MEAN, Trial};
use anyhow::Context;
use sa_core::{Assumptions, Distribution, Refinements, Replicates, Stepsize};
use sa_operators::{AsyncQLearning, Mdp, QLearning};
use sa_theory::{FailureProbability, Guarantee};
use sa_validate::{
    Check, ValidateError,
    report::Section,
    sa_answers::{
        AnswerError, Goal, PlanRequest, Watch,
        sa_mdp::{Transition, problems},
    },
};

use super::tools::{BIN_RATIO, Estimate, caught, drop_vacuous, operator, settings, share_of_runs};

/// Each problem's name, its keys and its goal.
const MEASURED: [(&str, &str, Goal); 7] = [
    (
        "forest, RVI Q-learning",
        "model = 'forest'; average = true",
        Goal::Error(0.1),
    ),
    ("coin", "model = 'coin'", Goal::Error(0.5)),
    (
        "frozen-lake at 0.99",
        "model = 'frozen-lake'; discount = 0.99",
        Goal::Error(0.15),
    ),
    (
        "forest, one pair at a time",
        "model = 'forest'; algorithm = 'async-q-learning'",
        Goal::Budget(1000),
    ),
    ("boyan", "model = 'boyan'", Goal::Error(3.0)),
    (
        "a reward that short runs never see",
        "model = 'rare-reward:0.01,100'; discount = 0.5",
        Goal::Error(1.0),
    ),
    (
        "random-walk-5 at δ = 0.005",
        "model = 'random-walk-5'; delta = 0.005",
        Goal::Budget(100),
    ),
];

pub fn run(scale: u64) -> anyhow::Result<Section> {
    let mut section = Section::default();
    for (name, keys, goal) in MEASURED {
        let plan = PlanRequest::new(settings(keys)?.resolve()?, goal).answer(&Watch::default())?;
        let (Some(delta), true) = (plan.delta, plan.measured) else {
            anyhow::bail!("no plan was measured for {name}");
        };
        let runs = scale * (1000.0 / delta) as u64;
        let errors = last_errors(keys, Replicates::new(plan.stepsize, plan.steps, runs))?;
        let ratio = Estimate::exact(plan.error)
            .over(Estimate::quantile(&errors, 1.0 - delta), |ratio| ratio);
        section.checks.extend([
            misses(name, &errors, plan.error, delta),
            ratio.within(1.0..=1.3, "ε over the real quantile", name),
            caught(
                "two thirds of the error",
                misses(name, &errors, plan.error / 1.5, delta),
            ),
        ]);
    }
    other_plans(&mut section, scale)?;
    refined(&mut section, scale)?;
    Ok(section)
}

/// The alternatives of a measured plan, and a plan whose effort is too small to test it, so that it rests on a band.
fn other_plans(section: &mut Section, scale: u64) -> anyhow::Result<()> {
    let keys = "model = 'forest'; discount = 0.95";
    let (epsilon, delta) = (0.9, FailureProbability::default().get());
    let plan = |effort| {
        let mut request = PlanRequest::new(settings(keys)?.resolve()?, Goal::Error(epsilon));
        request.effort = effort;
        anyhow::Ok(request.answer(&Watch::default())?)
    };
    let mut test = |kind: &str, stepsize: &Stepsize, steps: u64, polyak: Option<u64>| {
        let name = format!("forest at 0.95, {kind}");
        let check = |part: u64| {
            let runs = Replicates::new(stepsize.clone(), steps / part, scale * 2000);
            let errors = last_errors(keys, runs.average_after(polyak.map(|it| it / part)))?;
            anyhow::Ok(misses(&name, &errors, epsilon, delta))
        };
        let early = caught("a thirtieth of the steps", check(30)?);
        section.checks.extend([check(1)?, early]);
        anyhow::Ok(())
    };

    let found = plan(0.3)?.alternatives;
    for (kind, other) in [
        ("at a constant rate", found.constant_rate),
        ("averaged", found.averaged),
    ] {
        let other = other.with_context(|| format!("no plan was found {kind}"))?;
        test(kind, &other.stepsize, other.steps, other.polyak)?;
    }
    let proved = plan(0.002)?;
    anyhow::ensure!(proved.band.is_some(), "the plan does not rest on a band");
    test("from a band", &proved.stepsize, proved.steps, None)
}

/// The last errors of fresh runs on a problem.
pub fn last_errors(keys: &str, runs: Replicates) -> Result<Distribution, ValidateError> {
    let (operator, start) = operator(keys)?;
    let summary = runs.checkpoints([]).start(&start).run(&*operator)?;
    Ok(summary.errors()[0].clone())
}

/// The claim that at most a share `delta` of runs end above `error`. A bin that reaches above it counts.
fn misses(problem: &str, errors: &Distribution, error: f64, delta: f64) -> Check {
    let above = errors.histogram().filter(|bin| bin.0 * BIN_RATIO > error);
    let (missed, runs) = (above.map(|bin| bin.1).sum(), errors.count());
    let claim = "share of runs that miss a measured plan";
    share_of_runs(claim, problem, missed, runs, delta)
}

/// A patient stays a while and leaves, with a last step through a state that only loops.
fn ward_with_a_sink() -> Result<Mdp, AnswerError> {
    let (ward, home, dead, sink) = (0, 1, 2, 3);
    let rows = [
        (ward, ward, 0.9, 0.0),
        (ward, home, 0.07, 1.0),
        (ward, dead, 0.03, 0.0),
        (home, sink, 1.0, 0.0),
        (dead, sink, 1.0, 0.0),
        (sink, sink, 1.0, 0.0),
    ];
    let row = |(state, next, p, reward)| Transition::new(state, 0, next, p, reward);
    Ok(Mdp::from_transitions(rows.map(row))?.episodic())
}

/// Each refined envelope at its planned stepsize, with a fault that the same run must catch. Each fault
/// overstates how fast the iteration forgets.
fn refined(section: &mut Section, scale: u64) -> anyhow::Result<()> {
    let (steps, replicates) = (100_000, 128 * scale);
    let all_time = (FailureProbability::default().into(), ALL_TIME);
    let mut test = |trial: Trial, (guarantee, claim), fault, falsify: fn(&mut Assumptions)| {
        let mut case = trial.clone().planned(guarantee)?.experiment().run()?;
        drop_vacuous(&mut case, |other| other != claim);
        section.cases.push(case);
        let faulty = trial.changed(falsify).planned(guarantee)?;
        (section.checks).extend(faulty.catching(&[MEAN], fault, |_| ())?);
        anyhow::Ok(())
    };

    let shares = [0.5, 0.3, 0.1, 0.05, 0.04, 0.01];
    let uneven = AsyncQLearning::new(problems::forest(3, 0.1)?, 0.5, Some(&shares))?;
    let uneven = Trial::new("one pair, drawn unevenly", uneven, steps, replicates)?;
    let fault = "every pair as often as the commonest";
    test(uneven, all_time, fault, |facts| {
        if let Some(it) = &mut facts.noise.refinements.asynchrony {
            it.least_rate = it.greatest_rate;
            it.least_gap = it.greatest_rate * (1.0 - it.contraction_factor);
        }
    })?;

    let sink = QLearning::new(ward_with_a_sink()?, 1.0)?;
    let sink = Trial::new("a last step through a sink", sink, steps, replicates)?;
    test(sink, all_time, "a stay of one step", |facts| {
        facts.contraction_factor = 0.0;
        facts.noise.refinements = Refinements::default();
    })?;

    let boyan = Trial::of("boyan in mean square", "model = 'boyan'", steps, replicates)?;
    let in_mean = (Guarantee::MeanSquare, MEAN);
    test(
        boyan,
        in_mean,
        "ten times the strong monotonicity",
        |facts| {
            if let Some(it) = &mut facts.noise.refinements.pull {
                it.strength = (10.0 * it.strength).min(1.0);
            }
        },
    )
}
