//! Problems on which one part of the proof is all that keeps a bound true, each with that part broken.

use super::both;
use anyhow::Result;
use sa_core::{rand::Rng, stream};
use sa_experience::{
    ActionSets, Counts, Declaration, Interval, Origin, Policy, Question, Subject, certify,
    pooled_difference, sa_mdp::problems,
};
use sa_theory::mean::{Atom, fixed_level, upper_mean};
use sa_validate::Check;

use super::{
    DELTA, runs,
    world::{Behaviour, World, coin, radii, step},
};
use crate::suites::tools::caught;

pub fn checks(effort: u64) -> Result<Vec<Check>> {
    let (name, fault) = (
        "a coin, watched at every size",
        "the level β without its regret",
    );
    let watched = both(name, fault, 3_000 * effort, watched_coin)?;
    let (name, fault) = (
        "the luckiest of 256 tied actions",
        "δ not shared among the pairs",
    );
    let luckiest = both(name, fault, 300 * effort, luckiest_action)?;
    let (name, fault) = ("a policy fitted to the noise", "the level β in place of β′");
    let fitted = both(name, fault, 40 * effort, fitted_policy)?;
    let mut checks = [watched, luckiest, fitted].concat();

    let world = World::new(&problems::garnet(4, 2, 3, 0)?, 0.8)?;
    let truth = world.uniform_value()?;
    let question = Question::about(Subject::FixedPolicy(world.uniform_policy()?));
    let pooled = runs(2_000 * effort, |seed| {
        let start =
            |counts: &Counts| anyhow::Ok(certify(counts, &world.declared, &question)?.start);
        let looks = [3_000, 6_000, 12_000, 24_000];
        world.walk(Behaviour::Uniform, &looks, seed, |counts| {
            Ok(radii(start(counts)?, truth))
        })
    })?;
    let name = "the pooled interval of a fixed policy";
    checks.extend([
        pooled.check(name, 1.0),
        caught("the pooled radius cut to a third", pooled.check(name, 0.33)),
    ]);

    let (baseline, value) = world.first_actions()?;
    let difference = |behaviour| {
        runs(300 * effort, |seed| {
            world.walk(behaviour, &[3_000, 6_000, 12_000, 24_000], seed, |counts| {
                let found = pooled_difference(counts, &world.declared, &question, &baseline)?;
                Ok(radii(found, truth - value))
            })
        })
    };
    let (name, plain) = (
        "the pooled difference of two policies",
        difference(Behaviour::Uniform)?,
    );
    checks.extend([
        plain.check(name, 1.0),
        caught("a quarter of its radius", plain.check(name, 0.25)),
        difference(Behaviour::Adversary)?.check("that difference, against an adversary", 1.0),
    ]);
    Ok(checks)
}

/// A level that is right for one sample size fails when the size is chosen by looking.
fn watched_coin(seed: u64, is_faulty: bool) -> Result<f64> {
    let mut generator = stream(seed, 0, 0);
    let (mut heads, mut tosses) = (0.0, 0.0);
    let mut worst: f64 = 0.0;
    while tosses < 1e6 {
        // Each look comes after a twentieth more tosses, which are drawn 16 or 64 at a time.
        let bits = if tosses < 1e3 { 16 } else { 64 };
        for _ in 0..1 + (tosses / 20.0 / f64::from(bits)) as u32 {
            heads += f64::from((generator.random::<u64>() >> (64 - bits)).count_ones());
            tosses += f64::from(bits);
        }
        let level = if is_faulty {
            libm::log(2.0 / DELTA)
        } else {
            fixed_level(tosses, DELTA)
        };
        let rarer = f64::min(heads, tosses - heads) / tosses;
        let atoms =
            [(0.0, 1.0 - rarer), (1.0, rarer)].map(|(value, weight)| Atom { value, weight });
        let bound = upper_mean(&atoms, 1.0, level / tosses, None).bound;
        worst = worst.max((0.5 - rarer) / (bound - rarer));
    }
    Ok(worst)
}

/// Every action pays 0 or 1 evenly. The fault gives each of them all of δ.
fn luckiest_action(seed: u64, is_faulty: bool) -> Result<f64> {
    const ACTIONS: u32 = 256;
    let mut generator = stream(seed, 0, 0);
    let mut declared = Declaration::new(0.0, Interval::new(0.0, 1.0))?;
    declared.states = Some(1);
    declared.actions = ActionSets::Each(if is_faulty { 1 } else { ACTIONS });
    // Each action is drawn for as long as that makes it look best.
    let mut actions = Vec::new();
    for action in 0..ACTIONS {
        let rewards: Vec<f64> = (0..100).map(|_| coin(&mut generator)).collect();
        let mut luckiest = (f64::NEG_INFINITY, 0);
        let mut surplus = 0.0;
        for (reward, count) in rewards.iter().zip(1..) {
            surplus += reward - 0.5;
            if surplus / (count as f64).sqrt() > luckiest.0 {
                luckiest = (surplus / (count as f64).sqrt(), count);
            }
        }
        let steps: Vec<_> = rewards[..luckiest.1]
            .iter()
            .map(|&reward| step(0, action, reward, None, Origin::Start))
            .collect();
        actions.push((luckiest.0, steps));
    }
    actions.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut counts = Counts::new();
    counts.forget_order();
    for (_, steps) in &actions[..if is_faulty { 1 } else { actions.len() }] {
        counts.add_batch(steps)?;
    }
    let proved = certify(&counts, &declared, &Question::default())?;
    Ok(proved
        .pairs
        .iter()
        .map(|pair| radii(pair.value, 0.5))
        .fold(0.0, f64::max))
}

/// The first step goes to one of many states, in each of which one action pays 1 and the other 0. The
/// policy takes the 1 only in states that came up more than their share. The fault calls that policy fixed.
fn fitted_policy(seed: u64, is_faulty: bool) -> Result<f64> {
    const STATES: u32 = 200;
    const VISITS: u32 = 20;
    let mut generator = stream(seed, 0, 0);
    let mut counts = Counts::new();
    counts.forget_order();
    let mut visits = vec![0; STATES as usize];
    for _ in 0..STATES * VISITS {
        let next = generator.random_range(0..STATES);
        visits[next as usize] += 1;
        counts.add(step(STATES, 0, 0.0, Some(next), Origin::Start))?;
    }
    let mut declared = Declaration::new(1.0, Interval::new(0.0, 1.0))?;
    declared.returns = Some(Interval::new(0.0, 1.0));
    declared.states = Some(STATES as usize + 1);
    let mut choices = vec![(STATES, 0)];
    for (state, &visits) in (0..).zip(&visits) {
        let action = u32::from(visits > VISITS);
        let last = step(state, action, f64::from(action), None, Origin::Unknown);
        counts.add_batch(&[last; 500])?;
        choices.push((state, action));
    }
    let truth = choices
        .iter()
        .map(|&(_, action)| f64::from(action))
        .sum::<f64>()
        / f64::from(STATES);
    let policy = Policy::deterministic(choices);
    let subject = if is_faulty {
        Subject::FixedPolicy(policy)
    } else {
        Subject::Policy(policy)
    };
    let proved = certify(&counts, &declared, &Question::about(subject))?;
    Ok(radii(proved.start, truth))
}
