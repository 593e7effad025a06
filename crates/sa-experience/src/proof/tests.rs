//! The levels, the shares of `δ` and the allowances of the bracket, against the manual's formulas.

use libm::{lgamma, log};

use super::{
    bracket::{Bracket, Rule, Side, backup::Backups},
    budget::{Budget, Focus},
    counted::Counted,
    levels::{Levels, divisor},
    start::Start,
};
use crate::{
    ActionSets, Cancel, Counts, Declaration, Drawn, Interval, Question, Step, policy::Shares,
};

/// The steps of one pair of state 0, each with its next state and how often it came up. They all pay `reward`.
fn one_pair(outcomes: &[(Option<u32>, u64)], reward: f64, declared: &Declaration) -> Counted {
    let drawn = |&(next, times): &(Option<u32>, u64)| Drawn {
        state: 0,
        action: 0,
        reward,
        next,
        times,
    };
    let counts = Counts::from_totals(&outcomes.iter().map(drawn).collect::<Vec<_>>());
    Counted::new(&counts.unwrap(), declared, 0).unwrap()
}

fn declared(states: usize) -> Declaration {
    let mut declared = Declaration::new(0.5, Interval::new(0.0, 1.0)).unwrap();
    (declared.states, declared.actions) = (Some(states), ActionSets::Each(1));
    declared
}

/// The levels of a model with one pair.
fn at_distance(distance: f64) -> Levels {
    Levels {
        distances: vec![distance],
        onward: Vec::new(),
        targets_are_returns: false,
    }
}

/// `ρ_m(n)`.
fn regret(m: f64, n: f64) -> f64 {
    lgamma(0.5) + lgamma(n + m / 2.0) - lgamma(m / 2.0) - lgamma(n + 0.5)
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        (found / expected - 1.0).abs() < 1e-6,
        "{found} for {expected}"
    );
}

#[test]
fn levels_are_those_of_claims_b1_to_b5() {
    // With the end there are N = 10 next states, of which 45 pairs and 120 triples.
    let mut declared = declared(9);
    let shown = [(Some(0), 50), (Some(1), 30), (None, 10)];
    let model = one_pair(&shown, 1.0, &declared);
    let level = |levels: Levels| 90.0 * levels.distances[0];
    assert_near(
        level(Levels::fixed(&model, |_| 0.01)),
        log(100.0) + regret(2.0, 90.0),
    );
    assert_near(
        level(Levels::uniform(&model, 0.01)),
        log(12.0 * 100.0 * 120.0) + regret(4.0, 90.0),
    );

    // The end counts as shown, though it was not.
    let cut_off = [
        (Some(0), 50),
        (Some(1), 30),
        (Some(Step::UNKNOWN_STATE), 10),
    ];
    let with_cut_offs = log(11.0 * 20.0 * 100.0 * 120.0) + regret(5.0, 90.0);
    assert_near(
        level(Levels::uniform(&one_pair(&cut_off, 1.0, &declared), 0.01)),
        with_cut_offs,
    );

    declared.independent_cutoffs = true;
    let model = one_pair(&cut_off, 1.0, &declared);
    let (fixed, uniform) = (
        Levels::fixed(&model, |_| 0.01),
        Levels::uniform(&model, 0.01),
    );
    assert!(!fixed.targets_are_returns && !uniform.targets_are_returns);
    assert_near(80.0 * fixed.onward[0], log(200.0) + regret(2.0, 80.0));
    assert_near(
        80.0 * uniform.onward[0],
        log(6.0 * 200.0 * 45.0) + regret(3.0, 80.0),
    );
    assert_near(level(fixed), log(200.0) + regret(2.0, 90.0));
    assert_near(level(uniform), with_cut_offs + log(2.0));
}

#[test]
fn the_pairs_shares_sum_to_at_most_one() {
    for pairs in [1, 20_000, 20_001, 300_000] {
        let total: f64 = (1..=pairs).map(|j| divisor(Some(pairs), j).recip()).sum();
        assert!((0.95..1.0 + 1e-9).contains(&total), "{total}");
    }
    // The harmonic sum to n is at most 1 + ln n.
    assert!(divisor(None, 7) / 7.0 >= 1.0 + log(1e8));
}

#[test]
fn the_events_of_an_answer_share_one_delta() {
    let question = Question::default();
    for focus in [
        Focus::Safest,
        Focus::Values,
        Focus::Gain,
        Focus::Learnt,
        Focus::Fixed,
    ] {
        for actions in [ActionSets::Tried, ActionSets::Each(1), ActionSets::Each(2)] {
            let mut declared = Declaration {
                actions,
                ..declared(1)
            };
            let model = one_pair(&[(None, 1)], 1.0, &declared);
            let it = Budget::new(&question, focus, &declared, &model);
            let mut total = it.best + it.best_pool + it.state_pools + it.uniform;
            total += it.frozen_pools + it.frozen_replays + it.policy + it.policy_pool;
            if declared.actions == ActionSets::Each(2)
                && !matches!(focus, Focus::Values | Focus::Gain)
            {
                declared.masks_lapsed = true;
                let later = Budget::new(&question, focus, &declared, &model);
                total += later.best + later.best_pool;
            }
            assert_near(total, question.delta.get());
            assert_near(it.of_pairs(1.0) + it.start, 1.0);
        }
    }
}

#[test]
fn a_loss_has_its_closed_form() {
    // A state that always ended may stay with probability 1 − e^(−β/n), and each visit loses 0.3.
    let model = one_pair(&[(None, 100)], 1.0, &declared(1));
    let (levels, policy) = (at_distance(0.2), Shares::of_choices(&model, &[Some(0)]));
    let side = Side::of_bonus(&model, &levels, &policy, &[0.3], vec![2.0, 0.0]);
    let loss = side.solve(&[0.0; 2], &Cancel::default()).unwrap().states[0];
    let exact = 0.3 / (1.0 - 0.5 * -libm::expm1(-0.2));
    assert!((exact..exact + 1e-4).contains(&loss), "{loss} for {exact}");

    // Or it may go to a state that was never seen, and lose the whole range of returns.
    let declared = Declaration {
        rewards: Interval::new(-1.0, 1.0),
        ..declared(2)
    };
    let model = one_pair(&[(None, 100)], 1.0, &declared);
    let side = Side::of_bonus(&model, &levels, &policy, &[0.3], vec![4.0, 0.0]);
    let loss = side.solve(&[0.0; 2], &Cancel::default()).unwrap().states[0];
    assert_near(loss, 0.3 + 0.5 * 4.0 * -libm::expm1(-0.2));

    // So may every step that was cut off.
    let model = one_pair(&[(Some(Step::UNKNOWN_STATE), 100)], 1.0, &declared);
    let side = Side::of_bonus(&model, &levels, &policy, &[1.5], vec![4.0, 0.0]);
    let loss = side.solve(&[0.0; 2], &Cancel::default()).unwrap().states[0];
    assert_near(loss, 1.5 + 0.5 * 4.0);
}

#[test]
fn a_pair_is_widened_by_its_bias_and_rounding() {
    let mut model = one_pair(&[(None, 100)], 0.5, &declared(1));
    (model.pairs[0].bias, model.pairs[0].rounding) = (0.125, 0.0625);
    let bracket = Bracket::new(
        &model,
        &at_distance(1e-14),
        Rule::Best,
        &[0.0; 2],
        &Cancel::default(),
    );
    let value = bracket.unwrap().states[0];
    assert_near(value.low, 0.3125);
    assert_near(value.high, 0.6875);
}

#[test]
fn an_untried_action_allows_for_rounding() {
    // It can do no better than to pay 1 and end, as the one state is worth less than 0.
    let declared = Declaration {
        rewards: Interval::new(-1.0, 1.0),
        ..declared(1)
    };
    let model = one_pair(&[(None, 100)], -1.0, &declared);
    let bracket = Bracket::new(
        &model,
        &at_distance(0.01),
        Rule::Best,
        &[0.0; 2],
        &Cancel::default(),
    );
    let most = bracket.unwrap().untried.high;
    assert!(most > 1.0 && most < 1.0 + 1e-12, "{most}");

    // So does its part in the bound on a state.
    let levels = at_distance(0.01);
    let side = Side::upper(&model, &levels, Rule::Best);
    let backed = side.backed(None, side.later(&[-1.0, 0.0]), &Backups::new(0..0));
    assert!(backed.bound > 1.0 && backed.bound < 1.0 + 1e-12);
}

#[test]
fn a_given_start_allows_for_rounding() {
    // Each of the last 31 terms is half of the first one's last digit, so the plain sum loses them all.
    let model = one_pair(&[(Some(31), 1)], 1.0, &declared(32));
    let start = Start {
        model: &model,
        shares: &[1.0 / 32.0; 32],
        distance: None,
    };
    for size in [2f64.powi(-40), 1.0, 2f64.powi(40)] {
        let value = |state| {
            size * if state == 0 {
                32.0
            } else {
                16.0 * f64::EPSILON
            }
        };
        let excess = (start.most(value, 0.0) - size) / (size * f64::EPSILON);
        assert!((15.5..100.0).contains(&excess), "{excess}");
    }
}
