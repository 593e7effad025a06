//! A simulator that is sampled only where that matters from a start.

use sa_experience::{
    Conclusions, Drawn, ExperienceError, FailureProbability, Goal, Survey,
    sa_mdp::{Mdp, Transition, problems, solve::solve},
    sa_theory::sa_core::stream,
};

use crate::support::{World, assert_near};

/// A survey from state 0, of the outcomes as `alter` leaves them, and the draws that it took.
fn surveyed(
    world: &World,
    goal: Goal,
    delta: f64,
    seed: u64,
    alter: impl Fn(&mut Drawn),
) -> (Conclusions, u64) {
    let delta = FailureProbability::new(delta).unwrap();
    let mut survey =
        Survey::with_start(world.declared.clone(), Some(vec![1.0]), goal, delta).unwrap();
    let mut generator = stream(seed, 0, 0);
    while let requests @ [_, ..] = &survey.ask(u64::MAX)[..] {
        let mut drawn = world.model.draw(requests, &mut generator).unwrap();
        drawn.iter_mut().for_each(&alter);
        survey.tell(&drawn).unwrap();
    }
    assert!(survey.is_certified());
    (survey.conclusions().unwrap(), survey.counts().steps())
}

/// Whether a claim about the start is false. Where the policy has no action, it takes the last.
fn is_wrong(world: &World, proved: &Conclusions) -> bool {
    let mdp = world.model.mdp();
    let mut shares = vec![0.0; mdp.pair_count()];
    for (state, bounds) in proved.states.iter().enumerate() {
        let pairs = mdp.pairs(state);
        let chosen = bounds.action.map(|action| pairs.start + action as usize);
        chosen
            .or(pairs.last())
            .into_iter()
            .for_each(|pair| shares[pair] = 1.0);
    }
    let chain = mdp.under_policy(&shares).unwrap();
    let own = solve(&chain, world.declared.criterion.discount())
        .unwrap()
        .values[0];
    let (sign, best) = (mdp.objective().sign(), world.values[0]);
    !proved.start.contains(best)
        || sign * (proved.policy_bound - own) > 1e-6
        || sign * (best - own) > proved.policy_loss + 1e-6
}

/// It is seeded, and wrong with probability at most 0.05.
#[test]
fn two_queues_take_under_3e8_draws_from_empty() {
    let world = World::new(&problems::two_queues(100).unwrap(), 0.99);
    assert_near(world.values[0], 249.69, 0.005);
    let (proved, draws) = surveyed(&world, Goal::Relative(0.05), 0.05, 0, |_| ());
    assert!(draws <= 300_000_000, "{draws}");
    assert!(proved.policy_loss <= 0.05 * world.values[0] && !is_wrong(&world, &proved));
    let untried = proved.states.iter().filter(|state| state.samples == 0);
    assert!(untried.count() > 9_000);
    assert_eq!(proved.states[10_200].value, proved.returns);
}

/// A path on which each step is rarer and pays more, so that much of the value lies where few draws go.
fn thinning_path() -> Mdp {
    let rows = (0..12).flat_map(|state: usize| {
        let reward = 2f64.powi(state as i32);
        [(0, 0.3), (1, 0.4)]
            .into_iter()
            .flat_map(move |(action, onward)| {
                let row = |next, probability| Transition {
                    state,
                    action,
                    next: Some(next),
                    probability,
                    reward,
                };
                [row(11.min(state + 1), onward), row(0, 1.0 - onward)]
            })
    });
    Mdp::from_transitions(rows).unwrap()
}

/// The planted fault takes the states far from the start to be like those near it, in place of leaving them at the
/// range of returns. Of 30 runs at δ = 0.05, more than 10 are wrong with a probability below 10⁻⁶.
#[test]
fn what_is_left_untried_is_not_guessed_at() {
    let world = World::new(&thinning_path(), 0.9);
    let wrong = |furthest: u32| {
        let alter = |drawn: &mut Drawn| drawn.next = drawn.next.map(|next| next.min(furthest));
        let runs = (0..30).map(|seed| surveyed(&world, Goal::Relative(0.05), 0.05, seed, alter).0);
        runs.filter(|proved| is_wrong(&world, proved)).count()
    };
    let (wrong, wrong_with_fault) = (wrong(11), wrong(5));
    assert!(
        wrong <= 10 && wrong_with_fault > 10,
        "{wrong} and {wrong_with_fault}"
    );
}

#[test]
fn a_start_must_be_in_states_that_have_actions() {
    let lake = World::new(&problems::frozen_lake(), 0.9);
    let begun = |start| {
        Survey::with_start(
            lake.declared.clone(),
            Some(start),
            Goal::Absolute(0.1),
            Default::default(),
        )
    };
    let in_a_hole = (0..6).map(|state| f64::from(state / 5)).collect();
    assert_eq!(
        begun(in_a_hole).err(),
        Some(ExperienceError::StartWithoutActions { state: 5 })
    );
    for weights in [vec![], vec![2.0, -1.0], vec![f64::NAN]] {
        assert_eq!(begun(weights).err(), Some(ExperienceError::BadStart));
    }
}
