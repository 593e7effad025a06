//! The average reward, and rewards with no range. Each run is seeded, and wrong with probability at most 10⁻⁶.

use sa_experience::{
    ActionSets, Criterion, Declaration, Drawn, ExperienceError, Explorer, FailureProbability, Goal,
    Moment, Question, StandIn, Survey, certify,
    sa_mdp::{Mdp, Transition},
    sa_theory::{rand::Rng, sa_core::stream},
};

use crate::support::{assert_near, declared, repeated, step};

fn delta() -> FailureProbability {
    FailureProbability::new(1e-6).unwrap()
}

fn model(rows: &[(usize, usize, Option<usize>, f64, f64)]) -> StandIn {
    let row = |&(state, action, next, probability, reward)| Transition {
        state,
        action,
        next,
        probability,
        reward,
    };
    StandIn::endless(&Mdp::from_transitions(rows.iter().map(row)).unwrap()).unwrap()
}

fn surveyed(model: &StandIn, goal: Goal) -> Survey {
    let mut survey = Survey::new(
        model.declaration(Criterion::Average).unwrap(),
        goal,
        delta(),
    )
    .unwrap();
    let mut generator = stream(0, 0, 0);
    while let requests @ [_, ..] = &survey.ask(u64::MAX)[..] {
        survey
            .tell(&model.draw(requests, &mut generator).unwrap())
            .unwrap();
    }
    survey
}

/// Resting in state 0 pays 1 a step. Working pays nothing, and half the time leads to a step that pays 6:
/// that is 2 a step.
fn work_or_rest() -> StandIn {
    model(&[
        (0, 0, Some(0), 1.0, 1.0),
        (0, 1, Some(0), 0.5, 0.0),
        (0, 1, Some(1), 0.5, 0.0),
        (1, 0, Some(0), 1.0, 6.0),
    ])
}

#[test]
fn a_simulator_and_episodes_both_find_the_best_gain() {
    let model = work_or_rest();
    let survey = surveyed(&model, Goal::Relative(0.01));
    let proved = survey.conclusions().unwrap();
    assert!(survey.is_certified() && proved.start.contains(2.0) && proved.policy_loss <= 0.02);
    assert_eq!(
        (proved.states[0].action, proved.differing_gains()),
        (Some(1), None)
    );

    let question = Question {
        delta: delta(),
        ..Question::default()
    };
    let declared = model.declaration(Criterion::Average).unwrap();
    let mut explorer = Explorer::new(declared, question, Goal::Absolute(0.1), 0).unwrap();
    let mut environment = model.episodes(&[1.0], stream(0, 0, 0)).unwrap();
    while !explorer.is_done() {
        explorer.round(&mut environment).unwrap();
    }
    let proved = explorer.conclusions().unwrap();
    assert!(
        explorer.is_certified()
            && proved.start.contains(2.0)
            && (1.9..=2.0).contains(&proved.policy_bound)
    );
}

#[test]
fn a_periodic_chain_has_its_gain() {
    let survey = surveyed(
        &model(&[(0, 0, Some(1), 1.0, 0.0), (1, 0, Some(0), 1.0, 1.0)]),
        Goal::Absolute(0.01),
    );
    assert!(survey.is_certified() && survey.conclusions().unwrap().start.contains(0.5));
}

#[test]
fn gains_that_differ_between_states_end_the_run() {
    let survey = surveyed(
        &model(&[(0, 0, Some(0), 1.0, 1.0), (1, 0, None, 1.0, 1.0)]),
        Goal::Absolute(0.01),
    );
    let proved = survey.conclusions().unwrap();
    assert!(!survey.is_certified() && proved.start.contains(0.0) && proved.start.contains(1.0));
    assert_near(proved.differing_gains().unwrap().width(), 1.0, 1e-5);
}

#[test]
fn a_state_that_was_never_seen_leaves_the_gain_open() {
    let counts = repeated(&[(step(0, 0, 0.5, Some(0)), 100_000)]);
    let mut known = declared(0.0, 0.0, 1.0);
    known.criterion = Criterion::Average;
    assert_eq!(
        certify(&counts, &known, &Question::default())
            .unwrap()
            .start,
        known.rewards
    );
    known.states = Some(1);
    assert!(
        certify(&counts, &known, &Question::default())
            .unwrap()
            .start
            .width()
            < 1e-3
    );
    let ended = certify(
        &repeated(&[(step(0, 0, 0.5, None), 1)]),
        &known,
        &Question::default(),
    );
    assert!(matches!(ended, Err(ExperienceError::Ended { .. })));
}

/// A reward of `1/√p` with probability `p` has a mean square of 1 and a mean of `√p`. For `p` = 0.05/n, it
/// stays unseen in `n` draws 95 times in 100, so no smaller bound could be true.
#[test]
fn a_moment_allows_for_a_reward_never_seen() {
    let counts = repeated(&[(step(0, 0, 0.0, None), 10_000)]);
    let known = Declaration::with_moment(
        0.0,
        Moment {
            order: 2.0,
            size: 1.0,
            centre: 0.0,
        },
    )
    .unwrap();
    let high = certify(&counts, &known, &Question::default())
        .unwrap()
        .start
        .high;
    assert!(high > (0.05 / 1e4f64).sqrt() && high < 0.1, "{high}");
}

/// Action `a` costs an exponential amount with mean `a + 1`, whose mean square is at most 8.
#[test]
fn unbounded_costs_are_learnt() {
    let mut known = Declaration::with_moment(
        0.5,
        Moment {
            order: 2.0,
            size: 8f64.sqrt(),
            centre: 0.0,
        },
    )
    .unwrap();
    (known.objective, known.never_ends) = (sa_experience::Objective::Costs, true);
    (known.states, known.actions) = (Some(1), ActionSets::Each(2));
    let mut survey = Survey::new(known, Goal::Absolute(0.2), delta()).unwrap();
    let mut generator = stream(0, 0, 0);
    while let Some(request) = survey.ask(1).pop() {
        let reward = -f64::from(request.action + 1) * (1.0 - generator.random::<f64>()).ln();
        survey
            .tell(&[Drawn {
                state: 0,
                action: request.action,
                reward,
                next: Some(0),
                times: 1,
            }])
            .unwrap();
    }
    let proved = survey.conclusions().unwrap();
    assert!(
        survey.is_certified()
            && proved.pairs[0].value.contains(2.0)
            && proved.pairs[1].value.contains(3.0)
    );
    assert_eq!(proved.states[0].action, Some(0));
}
