//! The tests of drift and of dependence on the past. Each true case alarms with probability 10⁻⁶.

use sa_experience::{
    Disagreement, Origin, Split, Step, Subject, Violation,
    sa_theory::{
        rand::Rng,
        sa_core::{Generator, stream},
    },
    test_assumptions,
};

use crate::support::{assert_near, counted, declared, step};

/// One long episode on two states. `draw` is told the time, the previous state and the state.
fn tested(
    subject: Subject,
    draw: impl Fn(usize, u32, u32, &mut Generator) -> (u32, f64, bool),
) -> Option<Violation> {
    let mut generator = stream(5, 0, 0);
    let (mut previous, mut state) = (0, 0);
    let mut log = Vec::new();
    for time in 0..40_000 {
        let (action, reward, to_one) = draw(time, previous, state, &mut generator);
        let next = u32::from(to_one);
        log.push(Step {
            origin: Origin::After(previous),
            ..step(state, action, reward, Some(next))
        });
        (previous, state) = (state, next);
    }
    test_assumptions(&counted(&log), &declared(0.9, 0.0, 2.0), &subject).unwrap()
}

#[test]
fn a_markov_process_passes() {
    assert_eq!(
        tested(Subject::Logged, |_, _, _, g| (
            0,
            g.random(),
            g.random_bool(0.4)
        )),
        None
    );
}

#[test]
fn a_drifting_probability_is_found() {
    let chance = |time, state| {
        if state == 1 && time > 25_000 {
            0.55
        } else {
            0.4
        }
    };
    let found = tested(Subject::Best, |time, _, state, g| {
        (0, 0.0, g.random_bool(chance(time, state)))
    })
    .unwrap();
    assert_eq!((found.state, found.action), (1, Some(0)));
    assert!(matches!(
        (found.split, found.on),
        (Split::FirstSteps(20_000..30_000), Disagreement::Next(_))
    ));
    assert_near((found.inside - found.outside).abs(), 0.15, 0.04);
}

#[test]
fn a_drifting_reward_is_found() {
    let found = tested(Subject::Best, |time, _, _, g| {
        (0, g.random::<f64>() + time as f64 / 2e5, g.random_bool(0.4))
    });
    assert_eq!(found.unwrap().on, Disagreement::Reward);
}

#[test]
fn a_hidden_memory_is_found() {
    let found = tested(Subject::Best, |_, previous, _, g| {
        (0, 0.0, g.random_bool([0.4, 0.55][previous as usize]))
    });
    assert!(matches!(found.unwrap().split, Split::After(_)));
}

#[test]
fn a_behaviour_that_learns_is_no_fixed_policy() {
    let learning = |time: usize, _, _, g: &mut Generator| {
        let action = u32::from(g.random_bool(time as f64 / 40_000.0));
        (action, f64::from(action), g.random_bool(0.5))
    };
    assert_eq!(tested(Subject::Best, learning), None);
    assert_eq!(tested(Subject::Logged, learning).unwrap().action, None);
}
