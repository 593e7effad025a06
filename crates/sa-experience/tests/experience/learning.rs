//! Sampling until a goal is met. Each run is seeded, and wrong with probability at most δ = 10⁻⁶.

use sa_experience::{
    Criterion, Drawn, ExperienceError, Explorer, FailureProbability, Goal, Interval, Question,
    StandIn, Survey,
    sa_mdp::{Mdp, Transition, problems, solve::solve},
    sa_theory::sa_core::stream,
};

use crate::support::{World, assert_near};

fn delta() -> FailureProbability {
    FailureProbability::new(1e-6).unwrap()
}

fn surveyed(world: &World, mut survey: Survey, batch: u64) -> Survey {
    let mut generator = stream(0, 0, 0);
    loop {
        let requests = survey.ask(batch);
        if requests.is_empty() {
            return survey;
        }
        assert!(requests.iter().map(|request| request.times).sum::<u64>() <= batch);
        survey
            .tell(&world.model.draw(&requests, &mut generator).unwrap())
            .unwrap();
    }
}

fn survey(world: &World, goal: Goal) -> Survey {
    Survey::new(world.declared.clone(), goal, delta()).unwrap()
}

#[test]
fn a_model_declares_the_tightest_returns_that_its_paths_allow() {
    for discount in [0.99, 1.0] {
        let lake = World::new(&problems::frozen_lake(), discount).declared;
        let returns = lake.returns.unwrap();
        assert!(returns.contains(0.0) && returns.contains(1.0) && returns.width() < 1.0 + 1e-8);
        assert_eq!((lake.states, lake.never_ends), (Some(11), false));
    }
    let spider = StandIn::new(&problems::spider_and_fly(0.25, 5).unwrap());
    assert_eq!(
        spider.declaration(Criterion::Total),
        Err(ExperienceError::NoReturnRange)
    );
}

#[test]
fn a_survey_stops_with_every_value_within_its_goal() {
    let world = World::new(&problems::frozen_lake(), 0.99);
    let largest = world.values.iter().copied().fold(0.0, f64::max);
    for (goal, error) in [
        (Goal::Absolute(0.001), 0.001),
        ("5%".parse().unwrap(), 0.05 * largest),
    ] {
        let done = surveyed(&world, survey(&world, goal), 10_000_000);
        assert!(done.is_certified() && done.radius() <= error);
        for (pair, value) in done
            .conclusions()
            .unwrap()
            .pairs
            .iter()
            .zip(&world.q_values)
        {
            assert_near(pair.value.middle(), *value, done.radius());
        }
    }
}

#[test]
fn a_limit_caps_the_draws_of_every_pair() {
    let world = World::new(&problems::frozen_lake(), 0.99);
    let done = surveyed(
        &world,
        survey(&world, Goal::Absolute(1e-3)).with_limit(100),
        77,
    );
    assert_eq!((done.is_certified(), done.most_draws()), (false, 100));
    assert!(done.conclusions().unwrap().start.width() < 1.0);
}

#[test]
fn a_constant_added_to_the_rewards_does_not_change_the_cost() {
    let mdp = problems::garnet(10, 2, 3, 0).unwrap();
    let cost = |shift: f64| {
        let rows = (0..20).flat_map(|pair| {
            mdp.outcomes(pair).map(move |outcome| Transition {
                state: pair / 2,
                action: pair % 2,
                next: Some(outcome.next),
                probability: outcome.probability,
                reward: outcome.reward + shift,
            })
        });
        let world = World::new(&Mdp::from_transitions(rows).unwrap(), 0.99);
        surveyed(&world, survey(&world, Goal::Absolute(1.0)), u64::MAX)
            .counts()
            .steps() as f64
    };
    // Rounding may move one draw, after which the two runs are merely alike.
    assert_near(cost(1_000.0) / cost(0.0), 1.0, 0.15);
}

#[test]
fn a_draw_that_breaks_the_declaration_withdraws_all_that_was_proved() {
    let world = World::new(&problems::coin(), 0.9);
    let good = Drawn {
        state: 0,
        action: 0,
        reward: 1.0,
        next: Some(0),
        times: 1,
    };
    for bad in [
        Drawn {
            reward: 2.0,
            ..good
        },
        Drawn {
            next: Some(3),
            ..good
        },
        Drawn { next: None, ..good },
        Drawn { times: 99, ..good },
    ] {
        let mut survey = survey(&world, Goal::Absolute(0.1));
        survey
            .tell(
                &world
                    .model
                    .draw(&survey.ask(u64::MAX), &mut stream(0, 0, 0))
                    .unwrap(),
            )
            .unwrap();
        assert!(survey.tell(&[bad]).is_err() && survey.tell(&[good]).is_err());
        assert!(
            survey.conclusions().is_err()
                && survey.radius().is_infinite()
                && survey.ask(9).is_empty()
        );
    }
}

#[test]
fn an_explorer_stops_with_a_policy_that_loses_little() {
    let world = World::new(&problems::frozen_lake(), 0.95);
    let mdp = world.model.mdp();
    let question = Question {
        delta: delta(),
        ..Question::default()
    };
    let mut explorer =
        Explorer::new(world.declared.clone(), question, Goal::Absolute(0.08), 0).unwrap();
    let mut environment = world.model.episodes(&[1.0], stream(0, 0, 0)).unwrap();
    while !explorer.is_done() {
        explorer.round(&mut environment).unwrap();
    }
    let proved = explorer.conclusions().unwrap();
    let mut shares = vec![0.0; mdp.pair_count()];
    for (state, bounds) in proved.states.iter().enumerate() {
        if let Some(action) = bounds.action {
            shares[mdp.pairs(state).start + action as usize] = 1.0;
        }
    }
    let earned = solve(&mdp.under_policy(&shares).unwrap(), 0.95)
        .unwrap()
        .values[0];
    assert!(explorer.is_certified() && proved.policy_loss <= 0.08);
    assert!(Interval::new(proved.policy_bound, proved.start.high).contains(earned));
    assert!(world.values[0] - earned <= proved.policy_loss);
}
