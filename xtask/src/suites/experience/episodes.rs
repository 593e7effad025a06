//! Whole episodes and replay, under behaviours that try to break them, each beside the shortcut that it does break.

use anyhow::{Context, Result};
use sa_core::{Generator, rand::Rng, stream};
use sa_experience::{
    Contender, Counts, Declaration, Episodes, Interval, Origin, Policy, Question, Step, Subject,
    certify, compare,
    sa_mdp::{Mdp, problems},
};
use sa_validate::Check;

use super::{
    DELTA, both, runs,
    world::{Behaviour, World, coin, radii, step},
};
use crate::suites::tools::caught;

type Run = fn(&mut Generator, bool) -> Result<f64>;

/// What is checked, the fault that is planted in it, the runs, and how one goes with the fault or without.
#[rustfmt::skip]
const TRAPS: [(&str, &str, u64, Run); 5] = [
    ("episodes that run side by side", "episodes numbered as they finish", 100, side_by_side),
    ("episodes that are cut off in debt", "partial returns that are not clipped", 200, in_debt),
    ("a discounted replay, with steps withheld", "a discounted replay in any order", 60, withheld_with_discount),
    ("a replay of a policy that mostly does as logged", "walkers given the steps that others decline", 200, declined),
    ("propensities, with episodes gambled on in turn", "weighted partial returns, looked at often", 100, gambled),
];

pub fn checks(effort: u64) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (name, fault, count, run) in TRAPS {
        let seeded = |seed, is_faulty| run(&mut stream(seed, 0, 0), is_faulty);
        checks.extend(both(name, fault, count * effort, seeded)?);
    }
    let in_any_order = runs(60 * effort, |seed| {
        withheld(&mut stream(seed, 0, 0), 1.0, false)
    })?;
    checks.push(in_any_order.check("a replay in any order, with steps withheld", 1.0));

    let mdp = problems::garnet(30, 2, 3, 0)?;
    let (name, count) = ("a replay under a behaviour that adapts", 300 * effort);
    let replayed = runs(count, |seed| adapting(&mdp, seed, false))?;
    checks.push(replayed.check(name, 1.0));
    checks.push(caught(
        "the replay's radius cut to a fifth",
        replayed.check(name, 0.2),
    ));
    checks.push(
        runs(count / 3, |seed| adapting(&mdp, seed, true))?
            .check("twins under a behaviour that adapts", 1.0),
    );
    Ok(checks)
}

/// The uniform policy's value or, for `twins`, its difference from the same policy.
fn adapting(mdp: &Mdp, seed: u64, twins: bool) -> Result<f64> {
    let world = World::new(mdp, 0.7)?;
    let question = Question::about(Subject::FixedPolicy(world.uniform_policy()?));
    let (declared, truth) = (&world.declared, world.uniform_value()?);
    world.walk(
        Behaviour::Adversary,
        &[1_000, 3_000, 6_000],
        seed,
        |counts| {
            if twins {
                let contender = Contender {
                    subject: &question.subject,
                    episodes: None,
                };
                return Ok(radii(
                    compare(Some(counts), declared, &question, [contender; 2])?.difference,
                    0.0,
                ));
            }
            let proved = certify(counts, declared, &question)?;
            let replayed = proved.from_episodes.of(sa_experience::Method::Replay);
            Ok(radii(replayed.context("there was no replay")?.value, truth))
        },
    )
}

/// What a fault's bound comes to: above 1 if bets on some first of the `draws` refute their true `mean`. It is
/// written apart from the library's, as that refuses to be misused.
fn refuted(draws: impl IntoIterator<Item = f64>, mean: f64) -> f64 {
    let stakes = [0.9, 0.45, 0.22, 0.11, 0.05, 0.02];
    let mut wealth = stakes.map(|_| DELTA / 2.0 / stakes.len() as f64);
    let mut most: f64 = 0.0;
    for draw in draws {
        for (wealth, stake) in wealth.iter_mut().zip(stakes) {
            *wealth *= 1.0 + stake * (draw / mean - 1.0);
        }
        most = most.max(wealth.iter().sum::<f64>().min(2.0));
    }
    most
}

/// The step of a process with one state, at some time in its episode.
fn step_at(time: u32, action: u32, reward: f64, ends: bool) -> Step {
    let origin = if time == 0 {
        Origin::Start
    } else {
        Origin::After(0)
    };
    step(0, action, reward, (!ends).then_some(0), origin)
}

fn totals(low: f64, high: f64) -> Result<Declaration> {
    let mut declared = Declaration::new(1.0, Interval::new(low, high))?;
    declared.returns = Some(declared.rewards);
    Ok(declared)
}

/// Half of the episodes are won at once, and the others are lost after ten steps.
fn side_by_side(generator: &mut Generator, is_faulty: bool) -> Result<f64> {
    let wins: Vec<_> = (0..200).map(|_| coin(generator)).collect();
    if is_faulty {
        return Ok(refuted(wins.into_iter().filter(|&win| win == 1.0), 0.5));
    }
    let mut episodes = Episodes::new(&totals(0.0, 1.0)?).context("no returns")?;
    let mut worst: f64 = 0.0;
    for time in 0..10 {
        for (lane, &win) in (0..)
            .zip(&wins)
            .filter(|&(_, &win)| time == 0 || win == 0.0)
        {
            episodes.add(lane, &step_at(time, 0, win, win == 1.0 || time == 9), 1.0);
        }
        worst = worst.max(radii(episodes.bound(DELTA)?.value, 0.5));
    }
    Ok(worst)
}

/// Each episode pays −1, and then wins that back one time in ten. Every second is cut off in between.
fn in_debt(generator: &mut Generator, is_faulty: bool) -> Result<f64> {
    let mut episodes = Episodes::new(&totals(-1.0, 1.0)?).context("no returns")?;
    let mut unclipped = Vec::new();
    for number in 0..100 {
        let won = f64::from(u8::from(generator.random_bool(0.1)));
        episodes.add(0, &step_at(0, 0, -1.0, false), 1.0);
        if number % 2 == 0 {
            episodes.add(0, &step_at(1, 0, won, true), 1.0);
        }
        unclipped.push(if number % 2 == 0 { won } else { -1.0 });
    }
    Ok(match is_faulty {
        true => refuted(unclipped, 0.1),
        false => radii(episodes.bound(DELTA)?.value, -0.9),
    })
}

fn withheld_with_discount(generator: &mut Generator, is_faulty: bool) -> Result<f64> {
    withheld(generator, 0.2, is_faulty)
}

/// From state 0, half of the episodes go straight to the coin in state 1. The others come to it later, through a gate
/// of their own. The behaviour tosses the coin first. It then shows a gate only if a late walker would use up a loss there.
fn withheld(generator: &mut Generator, discount: f64, is_faulty: bool) -> Result<f64> {
    const WALKERS: usize = 1_000;
    let (first_gate, gates) = (3, 5_000);
    let unplaced = |state, next| step(state, 0, 0.0, Some(next), Origin::Unknown);
    let toss = |generator: &mut Generator| step(1, 0, coin(generator), None, Origin::Unknown);
    let mut log: Vec<_> = (0..WALKERS).map(|_| toss(generator)).collect();
    let (mut used, mut in_any_order) = (0, Vec::new());
    for _ in 0..WALKERS {
        let mut weight = discount;
        if generator.random() {
            log.push(unplaced(0, 1));
        } else {
            let gate = first_gate + generator.random_range(0..gates);
            log.extend([unplaced(0, 2), unplaced(2, gate)]);
            if log[used].reward == 1.0 {
                in_any_order.push(0.0);
                continue;
            }
            log.push(unplaced(gate, 1));
            weight = discount.powi(3);
        }
        in_any_order.push(weight * log[used].reward);
        used += 1;
    }
    log.extend((0..WALKERS).map(|_| toss(generator)));
    let truth = (discount + discount.powi(3)) / 4.0;
    if is_faulty {
        return Ok(refuted(in_any_order, truth));
    }
    let mut declared = Declaration::new(discount, Interval::new(0.0, 1.0))?;
    declared.returns = Some(declared.rewards);
    let policy = Policy::deterministic((0..first_gate + gates).map(|state| (state, 0)));
    let question = Question {
        start: Some(vec![1.0]),
        ..Question::about(Subject::FixedPolicy(policy))
    };
    let mut counts = Counts::new();
    counts.add_batch(&log)?;
    Ok(radii(certify(&counts, &declared, &question)?.start, truth))
}

/// The behaviour takes either of two actions evenly, and the action is what it pays. The policy takes action 0 half of
/// the time, and otherwise does as logged.
fn declined(generator: &mut Generator, is_faulty: bool) -> Result<f64> {
    let actions: Vec<_> = (0..400).map(|_| coin(generator)).collect();
    if is_faulty {
        // Every step with action 0 is taken by a walker that waits for just that.
        return Ok(refuted((0..200).map(|_| coin(generator)), 0.25));
    }
    let mut counts = Counts::new();
    for action in actions {
        counts.add(step_at(0, action as u32, action, true))?;
    }
    let policy = Policy::new([(0, 0, 0.75), (0, 1, 0.25)])?;
    let declared = Declaration::new(0.0, Interval::new(0.0, 1.0))?;
    let proved = certify(
        &counts,
        &declared,
        &Question::about(Subject::FixedPolicy(policy)),
    )?;
    let replayed = proved.from_episodes.of(sa_experience::Method::Replay);
    Ok(radii(replayed.context("there was no replay")?.value, 0.25))
}

/// Every episode earns 1 of at most 2 in its first step, and nothing after. Its ratio then doubles or dies at each step.
/// The behaviour plays on with the latest episode that has not died, until one has doubled ten times.
fn gambled(generator: &mut Generator, is_faulty: bool) -> Result<f64> {
    const EPISODES: u64 = 3_000;
    let policy = Policy::deterministic([(0, 0)]);
    let mut episodes = Episodes::weighted(&totals(0.0, 2.0)?, &policy).context("no returns")?;
    for lane in 0..EPISODES {
        episodes.add(lane, &step_at(0, 0, 1.0, false), 1.0);
    }
    let mut weighted = vec![1.0; EPISODES as usize];
    for lane in (0..EPISODES).rev() {
        let ratio = &mut weighted[lane as usize];
        while (1.0..1_000.0).contains(ratio) {
            let action = coin(generator);
            episodes.add(lane, &step_at(1, action as u32, 0.0, false), 0.5);
            *ratio *= 2.0 * (1.0 - action);
        }
        if *ratio > 0.0 {
            break;
        }
    }
    Ok(match is_faulty {
        true => refuted(weighted, 1.0),
        false => radii(episodes.bound(DELTA)?.value, 1.0),
    })
}
