//! How often anything that is concluded from counts is wrong, at any look.

mod beyond;
mod episodes;
mod faults;
pub mod world;

use super::tools::caught;
use anyhow::Result;
use sa_core::stream;
use sa_experience::{
    Counts, Declaration, ExperienceError, Explorer, Goal, QTable, Question, StandIn, Subject,
    Survey, certify,
    sa_mdp::{Mdp, Transition, problems},
    test_assumptions,
};
use sa_validate::Check;
use sa_validate::report::Section;

use super::certificates::Runs;
use world::{Behaviour, World};

/// The default δ, with which every question here is asked.
const DELTA: f64 = 0.05;

/// The numbers of steps after which the counts are looked at.
const EARLY: &[u64] = &[10, 30, 100, 300, 1_000];
const LATE: &[u64] = &[2_000, 10_000];

pub fn run(effort: u64) -> Result<Section> {
    use Asked::{Best, Fixed, Logged, Table};
    let count = 300 * effort;
    let built_in = |name: &str, discount| World::new(&problems::by_name(name, None)?.mdp, discount);
    let tied = || built_in("tied-actions:2,12", 0.5);
    let garnet = || built_in("garnet:3,2,2,1", 0.7);
    let mut checks = Vec::new();
    let mut walk = |name, world: World, asked: Asked, looks| {
        checks.push(runs(count, |seed| asked.walk(&world, looks, seed))?.check(name, 1.0));
        anyhow::Ok(())
    };
    walk("many tied actions", tied()?, Best, EARLY)?;
    let undeclared = tied()?.undeclared()?;
    walk("many tied actions, not declared", undeclared, Best, EARLY)?;
    let rare = built_in("rare-reward:0.003,1000", 0.9)?;
    walk("a rare large reward", rare, Best, EARLY)?;
    let far = World::new(&far_states()?, 0.9)?.undeclared()?;
    walk("states that are seldom seen", far, Best, EARLY)?;
    let random_walk = built_in("random-walk-5", 1.0)?;
    walk("a table at discount 1", random_walk, Table, EARLY)?;
    walk("pooled best values and floors", garnet()?, Best, LATE)?;
    walk("a table's pooled floor", garnet()?, Table, LATE)?;
    let jittered = garnet()?.with_jitter(0.5);
    walk("a fixed policy, continuous rewards", jittered, Fixed, LATE)?;
    walk(
        "the logged behaviour",
        garnet()?.undeclared()?,
        Logged,
        LATE,
    )?;
    let world = garnet()?;
    checks.push(runs(count, |seed| surveyed(&world, seed))?.check("a simulator", 1.0));
    checks.push(runs(count, |seed| explored(&world, seed))?.check("exploring by episodes", 1.0));
    checks.extend(faults::checks(effort)?);
    checks.extend(episodes::checks(effort)?);
    checks.extend(beyond::checks(effort)?);
    Ok(checks.into())
}

fn runs(count: u64, run: impl Fn(u64) -> Result<f64> + Sync + Send) -> Result<Runs> {
    // Every declaration here is true, so to refuse one is to be wrong.
    let ratio = |seed| match run(seed) {
        Err(error)
            if matches!(
                error.downcast_ref(),
                Some(
                    ExperienceError::Contradiction { .. }
                        | ExperienceError::ReturnOutOfRange { .. }
                )
            ) =>
        {
            Ok(f64::INFINITY)
        }
        ratio => ratio,
    };
    Runs::new(DELTA, count, ratio)
}

/// The check of some runs, and that of the same runs with a planted fault. `run` goes from a seed, and whether
/// to plant the fault, to the worst error in radii.
fn both(
    name: &str,
    fault: &str,
    count: u64,
    run: impl Fn(u64, bool) -> Result<f64> + Sync,
) -> Result<[Check; 2]> {
    let check = |is_faulty| anyhow::Ok(runs(count, |seed| run(seed, is_faulty))?.check(name, 1.0));
    Ok([check(false)?, caught(fault, check(true)?)])
}

#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Best,
    /// About the counted model's own Q-values.
    Table,
    /// About the uniform policy, as one fixed in advance and as the behaviour.
    Fixed,
    Logged,
}

impl Asked {
    fn walk(self, world: &World, looks: &[u64], seed: u64) -> Result<f64> {
        let behaviour = if self == Self::Logged {
            Behaviour::Uniform
        } else {
            Behaviour::Adversary
        };
        world.walk(behaviour, looks, seed, |counts| {
            let question = Question::about(self.subject(world, counts)?);
            // An alarm on a true assumption is wrong too.
            if test_assumptions(counts, &world.declared, &question.subject)?.is_some() {
                return Ok(f64::INFINITY);
            }
            world.judge(
                &certify(counts, &world.declared, &question)?,
                matches!(self, Self::Fixed | Self::Logged),
            )
        })
    }

    fn subject(self, world: &World, counts: &Counts) -> Result<Subject> {
        Ok(match self {
            Self::Best => Subject::Best,
            Self::Table => {
                let pairs = certify(counts, &world.declared, &Question::default())?.pairs;
                Subject::Table(QTable::new(
                    pairs.iter().map(|q| (q.state, q.action, q.counted)),
                )?)
            }
            Self::Fixed => Subject::FixedPolicy(world.uniform_policy()?),
            Self::Logged => Subject::Logged,
        })
    }
}

/// Both actions of state 0 pay nothing. Rarely, one leads to a state that pays 1 for ever, and the other
/// to one that pays −1.
fn far_states() -> Result<Mdp> {
    let row = Transition::new;
    Ok(Mdp::from_transitions([
        row(0, 0, 0, 0.995, 0.0),
        row(0, 0, 1, 0.005, 0.0),
        row(0, 1, 0, 0.995, 0.0),
        row(0, 1, 2, 0.005, 0.0),
        row(1, 0, 1, 1.0, 1.0),
        row(2, 0, 2, 1.0, -1.0),
    ])?)
}

/// A survey of a model that has run to its end.
pub fn survey(model: &StandIn, declared: Declaration, epsilon: f64, seed: u64) -> Result<Survey> {
    let mut survey = Survey::new(declared, Goal::Absolute(epsilon), Default::default())?;
    let mut generator = stream(seed, 0, 0);
    while let requests @ [_, ..] = &survey.ask(u64::MAX)[..] {
        survey.tell(&model.draw(requests, &mut generator)?)?;
    }
    Ok(survey)
}

fn surveyed(world: &World, seed: u64) -> Result<f64> {
    let survey = survey(&world.model, world.declared.clone(), 0.3, seed)?;
    world.judge(&survey.conclusions()?, false)
}

fn explored(world: &World, seed: u64) -> Result<f64> {
    let mut explorer = Explorer::new(
        world.declared.clone(),
        Question::default(),
        Goal::Absolute(0.2),
        seed,
    )?;
    let mut environment = world.environment(seed)?;
    let mut worst: f64 = 0.0;
    while !explorer.is_done() {
        explorer.round(&mut environment)?;
        if let Some(proved) = explorer.conclusions() {
            worst = worst.max(world.judge(proved, false)?);
        }
    }
    Ok(worst)
}
