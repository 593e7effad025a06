//! A start that is drawn, and estimates that the data do not support.

use sa_experience::{
    ActionSets, Conclusions, Counts, Declaration, Interval, Origin, Policy, Question, StartFrom,
    Step, Subject, certify,
    sa_theory::{rand::Rng, sa_core::stream},
};

use crate::support::{assert_near, coin_limit, counted, declared, regret_of_two, repeated, step};

fn first(state: u32, action: u32, reward: f64) -> Step {
    Step {
        origin: Origin::Start,
        ..step(state, action, reward, None)
    }
}

/// One step, which pays 0 or 1, in one of so many states.
fn one_step(states: usize, actions: u32) -> Declaration {
    let mut known = declared(1.0, 0.0, 1.0);
    known.returns = Some(Interval::new(0.0, 1.0));
    (known.states, known.actions) = (Some(states), ActionSets::Each(actions));
    known
}

/// A fair coin picks a state, which pays 1 with chance 0.2 or 0.8. The value is a half.
fn tosses(episodes: usize, seed: u64) -> Vec<Step> {
    let mut generator = stream(seed, 0, 0);
    let mut toss = |_| {
        let state = generator.random_range(0..2);
        let pays = generator.random_bool([0.2, 0.8][state as usize]);
        first(state, 0, f64::from(u8::from(pays)))
    };
    (0..episodes).map(&mut toss).collect()
}

/// Each state's value is all but known, so the interval is that of the coin, with a tenth of the event's 75 parts in
/// 110 of δ.
#[test]
fn a_drawn_start_has_the_closed_form() {
    let (poor, rich) = (step(0, 0, 0.0, None), step(1, 0, 1.0, None));
    let counts = repeated(&[
        (first(0, 0, 0.0), 70),
        (first(1, 0, 1.0), 30),
        (poor, 1_000_000),
        (rich, 1_000_000),
    ]);
    let proved = certify(&counts, &one_step(2, 1), &Question::default()).unwrap();
    let distance = (regret_of_two(100) - (0.05 * 75.0 / 110.0 * 0.1f64).ln()) / 100.0;
    assert_eq!(proved.start_from, StartFrom::Episodes(100));
    assert_near(proved.start.high, coin_limit(0.3, distance), 1e-4);
    assert_near(1.0 - proved.start.low, coin_limit(0.7, distance), 1e-4);
    assert!(proved.policy_bound <= proved.start.low && proved.policy_loss == 0.0);
}

/// Seeded. An answer misses with chance at most 0.05, so more than 17 of 100 do with chance below 10⁻⁵. The
/// planted fault declares the counted shares, with ample steps in each state, and must miss more often than that.
#[test]
fn a_drawn_start_is_covered_and_its_counted_shares_are_not() {
    let policy = || Policy::deterministic([(0, 0), (1, 0)]);
    let subjects = [
        Subject::Best,
        Subject::Policy(policy()),
        Subject::FixedPolicy(policy()),
        Subject::Logged,
    ];
    let misses =
        |proved: Conclusions| usize::from(!proved.start.contains(0.5) || proved.policy_bound > 0.5);
    for subject in subjects {
        let (mut missed, mut missed_by_fault) = (0, 0);
        for seed in 0..100 {
            let mut log = tosses(20_000, seed);
            for later in log
                .iter_mut()
                .enumerate()
                .filter(|(place, _)| place % 200 != 0)
            {
                later.1.origin = Origin::Unknown;
            }
            let counts = counted(&log);
            let mut question = Question::about(subject.clone());
            let proved = certify(&counts, &one_step(2, 1), &question).unwrap();
            question.start = Some(proved.states.iter().map(|it| it.start_share).collect());
            missed += misses(proved);
            missed_by_fault += misses(certify(&counts, &one_step(2, 1), &question).unwrap());
        }
        assert!(
            missed <= 17 && missed_by_fault > 17,
            "{missed} and {missed_by_fault}"
        );
    }
}

/// The return is a fair coin, whose standard error is known. Pooling has 3.4 to 3.6 of those on each side, where
/// the start and the steps by themselves would have (0.3 × 4.9 + 0.4 × 3.5)/0.5 = 5.7. Seeded: of 200 runs, more
/// than 26 miss at some look with chance below 10⁻⁵. With half the radius, more than that must.
#[test]
fn the_start_is_pooled_with_the_steps() {
    let (mut missed, mut missed_by_half) = (0, 0);
    for seed in 0..200 {
        let (log, mut counts) = (tosses(64_000, seed), Counts::new());
        let mut worst: f64 = 0.0;
        for steps in [2_000, 4_000, 8_000, 16_000, 32_000, 64_000] {
            counts
                .add_batch(&log[counts.steps() as usize..steps])
                .unwrap();
            let question = Question::about(Subject::Logged);
            let start = certify(&counts, &one_step(2, 1), &question).unwrap().start;
            worst = worst.max((0.5 - start.middle()).abs() / (start.width() / 2.0));
            let errors = start.width() / 2.0 / (0.5 / (steps as f64).sqrt());
            assert!(steps < 64_000 || (3.0..4.2).contains(&errors), "{errors}");
        }
        missed += usize::from(worst > 1.0);
        missed_by_half += usize::from(worst > 0.5);
    }
    assert!(
        missed <= 26 && missed_by_half > 26,
        "{missed} and {missed_by_half}"
    );
}

#[test]
fn the_answer_says_what_the_start_is() {
    let from = |steps: &[Step], start| {
        let question = Question {
            start,
            ..Question::default()
        };
        certify(&counted(steps), &one_step(2, 1), &question)
            .unwrap()
            .start_from
    };
    let (begun, later) = (first(1, 0, 1.0), step(0, 0, 0.0, None));
    assert_eq!(from(&[begun, later, begun], None), StartFrom::State(1));
    assert_eq!(from(&[later], None), StartFrom::Steps);
    assert_eq!(from(&[begun], Some(vec![1.0])), StartFrom::Given);
}

/// So the bounds of a fixed policy are the same, whichever states that were never met its table lists.
#[test]
fn shares_of_delta_depend_on_neither_the_order_nor_the_length_of_a_table() {
    let mut counts = counted(&tosses(60, 0));
    let known = declared(0.5, 0.0, 1.0);
    let ask = |counts: &Counts, listed: u32| {
        let policy = Policy::deterministic((0..listed).map(|state| (state, 0)));
        let question = Question::about(Subject::FixedPolicy(policy));
        certify(counts, &known, &question).unwrap().states[0].value
    };
    // The first epoch has no weights, so there is nothing to pool.
    let ordered = ask(&counts, 2);
    counts.forget_order();
    for listed in [2, 50] {
        assert_near(ask(&counts, listed).high, ordered.high, 1e-6);
    }
}

#[test]
fn an_untried_action_has_no_estimate_and_is_uncovered() {
    let opening = Step {
        origin: Origin::Start,
        ..step(0, 0, 1.0, Some(1))
    };
    let counts = repeated(&[(opening, 500), (step(1, 0, 1.0, None), 500)]);
    let ask = |action| {
        let policy = Policy::deterministic([(0, 0), (1, action)]);
        let question = Question::about(Subject::FixedPolicy(policy));
        certify(&counts, &declared(0.9, 0.0, 10.0), &question).unwrap()
    };
    let (tried, untried) = (ask(0), ask(1));
    assert_near(tried.start_estimate.unwrap(), 1.9, 1e-9);
    assert_eq!((tried.uncovered, untried.start_estimate), (0.0, None));
    assert_near(untried.uncovered, 0.9 / 1.9, 1e-9);
    assert_eq!(untried.pairs[0].estimate, None);
    assert_eq!(untried.pairs[1].estimate, Some(1.0));
}

/// Every action is a fair coin. With 3 tosses each the luckiest shows about 1, and with 3,000 about 0.517.
#[test]
fn the_luckiest_of_thinly_tried_actions_is_no_estimate() {
    for (states, is_ample) in [(1_000, false), (1, true)] {
        let mut generator = stream(0, 0, 0);
        let toss = |_| {
            let (state, action) = (
                generator.random_range(0..states),
                generator.random_range(0..20),
            );
            first(state, action, f64::from(generator.random_range(0..2)))
        };
        let counts = counted(&(0..60_000).map(toss).collect::<Vec<_>>());
        let known = one_step(states as usize, 20);
        let best = certify(&counts, &known, &Question::default()).unwrap();
        let learnt = Question::about(Subject::Policy(best.counted_policy()));
        for proved in [certify(&counts, &known, &learnt).unwrap(), best] {
            assert_eq!(proved.start_estimate.is_some(), is_ample);
            assert_near(proved.start_estimate.unwrap_or(0.5), 0.5, 0.05);
        }
    }
}

/// Waiting surely pays 0.5. Each of 20 gambles, tried twice, once paid as much, and none of that luck is needed.
#[test]
fn a_value_that_a_well_tried_action_earns_keeps_its_estimate() {
    let gambles =
        (1..=20).flat_map(|action| [(first(0, action, 0.5), 1), (first(0, action, 0.0), 1)]);
    let counts = repeated(&gambles.chain([(first(0, 0, 0.5), 400)]).collect::<Vec<_>>());
    let proved = certify(&counts, &one_step(1, 21), &Question::default()).unwrap();
    assert_eq!(proved.start_estimate, Some(0.5));
}

#[test]
fn a_reward_rounded_to_32_bits_counts_as_the_end_of_its_range() {
    let mut known = declared(0.9, 0.0, 0.1);
    (known.never_ends, known.states) = (true, Some(1));
    let ask = |reward| {
        certify(
            &counted(&[step(0, 0, reward, Some(0)); 500]),
            &known,
            &Question::default(),
        )
    };
    let start = ask(f64::from(0.1f32)).unwrap().start;
    assert!(start.contains(1.0) && start.high < 1.0 + 1e-12);
    assert!(ask(0.100_001).is_err());
}

#[test]
fn the_standard_error_of_one_step_is_that_of_a_mean() {
    // Each state has 400 episodes of one step. Action 0 pays 1 in 25% of state 0's and 75% of state 1's, and
    // action 1 never does.
    let mut counts = Counts::new();
    for (episode, state) in (0..400).flat_map(|it| [(it, 0), (it, 1)]) {
        let action = episode % 2;
        let pays = action == 0 && (episode % 8 == 0) == (state == 0);
        let ending = step(state, action, f64::from(u8::from(pays)), None);
        let origin = Origin::Start;
        counts.add(Step { origin, ..ending }).unwrap();
    }
    let error = |subject, start| {
        let question = Question {
            start,
            ..Question::about(subject)
        };
        certify(&counts, &declared(0.9, 0.0, 1.0), &question)
            .unwrap()
            .standard_error
    };
    let first = Policy::deterministic([(0, 0), (1, 0)]);
    let fixed = Subject::FixedPolicy(first.clone());
    let of_pairs = 0.25 * 0.75 / 400.0;
    let given = error(fixed.clone(), Some(vec![1.0, 1.0]));
    assert_near(given.unwrap().powi(2), of_pairs, 1e-12);
    assert_near(
        error(fixed, None).unwrap().powi(2),
        of_pairs + 0.0625 / 800.0,
        1e-12,
    );
    // The behaviour's 800 returns are a coin that pays one time in four.
    assert_near(
        error(Subject::Logged, None).unwrap().powi(2),
        0.25 * 0.75 / 800.0,
        1e-12,
    );
    assert_eq!(error(Subject::Policy(first), None), None);
    let untried = Policy::deterministic([(0, 0), (1, 2)]);
    assert_eq!(error(Subject::FixedPolicy(untried), None), None);
}
