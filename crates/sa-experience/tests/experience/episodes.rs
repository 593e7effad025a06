//! Whole episodes, replay and comparisons. Each interval here is wrong with a probability of at most 0.05, and is seeded.

use sa_experience::{
    Contender, Counts, Declaration, Episodes, ExperienceError, Interval, Method, NotReplayed,
    Objective, Origin, Policy, Question, StartFrom, Step, Subject, certify, certify_with_episodes,
    compare,
    sa_theory::{rand::Rng, sa_core::stream},
};

use crate::support::{counted, declared};

/// A corridor of so many places, in each of which the state also shows one of `WIDTH` sides, at random. Action 1 pays 1
/// with probability 0.7, and action 0 with 0.4. The behaviour takes either evenly.
const LENGTH: u32 = 6;
const WIDTH: u32 = 60;

fn corridor(episodes: u32, seed: u64) -> Vec<Step> {
    let mut generator = stream(seed, 0, 0);
    let mut log = Vec::new();
    for _ in 0..episodes {
        let (mut state, mut origin) = (generator.random_range(0..WIDTH), Origin::Start);
        for place in 1..=LENGTH {
            let action = generator.random_range(0..2);
            let reward = f64::from(u8::from(generator.random_bool([0.4, 0.7][action as usize])));
            let next = place * WIDTH + generator.random_range(0..WIDTH);
            log.push(Step {
                state,
                action,
                reward,
                next: (place < LENGTH).then_some(next),
                origin,
            });
            (state, origin) = (next, Origin::After(state));
        }
    }
    log
}

/// The policy that takes action 1 in so many first places.
fn bold_for(places: u32) -> Policy {
    Policy::deterministic(
        (0..LENGTH * WIDTH).map(|state| (state, u32::from(state / WIDTH < places))),
    )
}

fn fixed(places: u32) -> Question {
    Question::about(Subject::FixedPolicy(bold_for(places)))
}

fn of_corridor(discount: f64) -> Declaration {
    Declaration {
        returns: Some(Interval::new(0.0, LENGTH.into())),
        ..declared(discount, 0.0, 1.0)
    }
}

fn followed(mut episodes: Episodes, log: &[Step]) -> Episodes {
    log.iter().for_each(|step| episodes.add(0, step, 0.5));
    episodes
}

#[test]
fn replay_is_several_times_narrower_than_sparse_counts() {
    let counts = counted(&corridor(3_000, 0));
    for (discount, truth) in [(1.0, 4.2), (0.5, 0.7 * 63.0 / 32.0)] {
        let proved = certify(&counts, &of_corridor(discount), &fixed(LENGTH)).unwrap();
        assert!(proved.start.contains(truth), "{:?}", proved.start);
        assert_eq!(proved.methods(), [Method::Replay; 2]);
        assert_eq!(proved.policy_bound, proved.start.low);

        let saved: Counts = serde_json::from_value(serde_json::to_value(&counts).unwrap()).unwrap();
        let alone = certify(&saved, &of_corridor(discount), &fixed(LENGTH)).unwrap();
        assert!(alone.start.width() > 3.0 * proved.start.width());

        let mut restored = saved;
        assert!(!restored.restore_tape(&[1, 0, 0, 0, 0, 0, 0, 0, 255, 255, 255, 0]));
        assert!(restored.restore_tape(&counts.tape_to_bytes()));
        assert_eq!(
            certify(&restored, &of_corridor(discount), &fixed(LENGTH))
                .unwrap()
                .start,
            proved.start
        );
    }
}

#[test]
fn costs_give_the_same_replay() {
    let counts = counted(&corridor(1_000, 1));
    let costs = Declaration {
        objective: Objective::Costs,
        ..of_corridor(1.0)
    };
    let proved = certify(&counts, &costs, &fixed(2)).unwrap();
    assert_eq!(
        proved.start,
        certify(&counts, &of_corridor(1.0), &fixed(2))
            .unwrap()
            .start
    );
    assert_eq!(proved.policy_bound, proved.start.high);
    assert!(proved.start.contains(3.0));
}

#[test]
fn a_given_start_is_replayed_from_there() {
    let mut start = vec![0.0; (4 * WIDTH) as usize];
    start.extend([1.0; WIDTH as usize]);
    let question = Question {
        start: Some(start),
        ..fixed(LENGTH)
    };
    let proved = certify(&counted(&corridor(3_000, 2)), &of_corridor(1.0), &question).unwrap();
    assert!(
        proved.start.contains(1.4) && proved.start.width() < 0.5,
        "{:?}",
        proved.start
    );
}

#[test]
fn a_log_that_is_sorted_by_its_starts_is_not_replayed() {
    // Half of the starts always win, and they come first.
    let episode = |state| Step {
        state,
        action: 0,
        reward: f64::from(u8::from(state < 50)),
        next: None,
        origin: Origin::Start,
    };
    let log: Vec<_> = (0..2_000)
        .map(|number| episode(number / 1_000 * 50 + number % 50))
        .collect();
    let declared = declared(0.0, 0.0, 1.0);
    let policy = Policy::deterministic((0..100).map(|state| (state, 0)));
    let proved = certify(
        &counted(&log),
        &declared,
        &Question::about(Subject::FixedPolicy(policy)),
    )
    .unwrap();
    assert_eq!(
        proved.from_episodes.not_replayed,
        Some(NotReplayed::StartsDrift)
    );

    let own = followed(Episodes::new(&declared).unwrap(), &log)
        .bound(0.05)
        .unwrap();
    assert!(own.drifts && own.value.contains(0.5) && own.value.width() < 0.1);
}

#[test]
fn own_and_weighted_returns_hold_their_values() {
    let (log, mut declared) = (corridor(3_000, 3), of_corridor(1.0));
    let own = followed(Episodes::new(&declared).unwrap(), &log);
    let proved = certify_with_episodes(
        &counted(&log),
        Some(&own),
        &declared,
        &Question::about(Subject::Logged),
    )
    .unwrap();
    assert_eq!(proved.methods(), [Method::Episodes; 2]);
    // Six coins of 0.55 have a deviation of 1.22, so the normal interval is 0.087 wide.
    assert!(
        proved.start.contains(3.3) && proved.start.width() < 2.0 * 0.087,
        "{:?}",
        proved.start
    );
    assert_eq!(proved.start_from, StartFrom::Episodes(3_000));

    declared.exact_propensities = true;
    let rows = (0..LENGTH * WIDTH).flat_map(|state| [(state, 0, 0.4), (state, 1, 0.6)]);
    let policy = Policy::new(rows).unwrap();
    let weighted = followed(Episodes::weighted(&declared, &policy).unwrap(), &log);
    let value = weighted.bound(0.05).unwrap().value;
    assert!(
        value.contains(6.0 * 0.58) && value.width() < 0.4,
        "{value:?}"
    );

    let mut understated = Episodes::weighted(&declared, &policy).unwrap();
    log.iter().for_each(|step| understated.add(0, step, 0.3));
    assert_eq!(
        understated.bound(0.05),
        Err(ExperienceError::FalsePropensities)
    );
}

#[test]
fn an_unfinished_episode_counts_at_its_worst_and_a_return_out_of_range_is_refused() {
    let log: Vec<_> = corridor(2_000, 4)
        .into_iter()
        .filter(|step| step.state < 5 * WIDTH)
        .collect();
    let bounds = followed(Episodes::new(&of_corridor(1.0)).unwrap(), &log)
        .bound(0.05)
        .unwrap();
    assert!(bounds.value.low < 5.0 * 0.55 && bounds.value.high == 6.0 && bounds.estimate.is_none());

    let within_five = Declaration {
        horizon: Some(5),
        ..of_corridor(1.0)
    };
    let bounds = followed(Episodes::new(&within_five).unwrap(), &log)
        .bound(0.05)
        .unwrap();
    assert!(bounds.value.contains(5.0 * 0.55) && bounds.value.width() < 0.2);

    let narrow = Declaration {
        returns: Some(Interval::new(0.0, 4.0)),
        ..of_corridor(1.0)
    };
    let refused = followed(Episodes::new(&narrow).unwrap(), &log).bound(0.05);
    assert!(matches!(
        refused,
        Err(ExperienceError::EpisodeOutOfRange { value: 5.0, .. })
    ));
}

#[test]
fn returns_that_contradict_the_counts_withdraw_them() {
    // The state hides the time. Every episode earns 1 in its third and last step, but the counts see a coin at each step.
    let step = |time| Step {
        state: 0,
        action: 0,
        reward: f64::from(u8::from(time == 2)),
        next: (time < 2).then_some(0),
        origin: if time == 0 {
            Origin::Start
        } else {
            Origin::After(0)
        },
    };
    let (log, declared) = ([0, 1, 2].map(step).repeat(5_000), declared(0.5, 0.0, 1.0));
    let own = followed(Episodes::new(&declared).unwrap(), &log);
    let question = Question::about(Subject::Logged);
    assert!(
        certify(&counted(&log), &declared, &question)
            .unwrap()
            .start
            .contains(0.5)
    );
    let proved = certify_with_episodes(&counted(&log), Some(&own), &declared, &question).unwrap();
    assert!(proved.from_episodes.contradict_counts && proved.states.is_empty());
    assert!(proved.start.contains(0.25) && proved.start.width() < 0.01);
}

#[test]
fn twins_decide_what_two_intervals_cannot() {
    let (counts, declared) = (counted(&corridor(1_500, 5)), of_corridor(1.0));
    let subjects = [6, 5].map(|places| Subject::FixedPolicy(bold_for(places)));
    let contenders = subjects.each_ref().map(|subject| Contender {
        subject,
        episodes: None,
    });
    let compared = compare(Some(&counts), &declared, &Question::default(), contenders).unwrap();
    let subtracted = compared.sides[0].start - compared.sides[1].start;
    assert!(compared.difference.contains(0.3) && compared.difference.width() < subtracted.width());
    assert_eq!(compared.methods, [Some(Method::Replay); 2]);
}

#[test]
fn a_frozen_policy_gives_a_floor_that_the_counts_cannot() {
    let (counts, declared) = (counted(&corridor(6_000, 6)), of_corridor(1.0));
    let proved = certify(&counts, &declared, &Question::default()).unwrap();
    assert_eq!(proved.methods()[0], Method::Replay);
    // Every state of a place is as likely as another, and a state without an action may earn nothing.
    let earns = |state: &sa_experience::StateBounds| {
        state
            .action
            .map_or(0.0, |action| [0.4, 0.7][action as usize])
    };
    let truth = proved.states.iter().map(earns).sum::<f64>() / f64::from(WIDTH);
    assert!(
        proved.policy_bound <= truth && proved.policy_bound > 6.0 * 0.4,
        "{} for {truth}",
        proved.policy_bound
    );
}

#[test]
fn episodes_that_are_written_as_they_finish_give_no_false_replay() {
    // Half are won at once. The others are lost after a while, so a crowd of workers writes some wins first.
    let step = |state, reward, next, origin| Step {
        state,
        action: 0,
        reward,
        next,
        origin,
    };
    let win = [step(0, 1.0, None, Origin::Start)];
    let loss = [
        step(0, 0.0, Some(1), Origin::Start),
        step(1, 0.0, None, Origin::After(0)),
    ];
    let log = [
        win.repeat(18),
        [&win[..], &loss].concat().repeat(32),
        loss.repeat(18),
    ]
    .concat();
    let declared = Declaration {
        returns: Some(Interval::new(0.0, 1.0)),
        ..declared(0.99, 0.0, 1.0)
    };
    let question = Question::about(Subject::FixedPolicy(Policy::deterministic([
        (0, 0),
        (1, 0),
    ])));
    let proved = certify(&counted(&log), &declared, &question).unwrap();
    assert_eq!(
        proved.from_episodes.not_replayed,
        Some(NotReplayed::EarlyStepsDiffer)
    );
    assert!(proved.start.contains(0.5));
}
