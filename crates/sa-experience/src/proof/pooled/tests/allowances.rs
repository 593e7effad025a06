//! The allowances for rounding and for linear systems that are not solved exactly. On random models they are far
//! below any tolerance, so each test here makes one of them all that stands between a bound and the truth.

use super::{
    by_hand::{ByHand, discounted},
    *,
};
use crate::Declaration;

/// An allowance must follow the units of the rewards.
const SIZES: [f64; 3] = [1.0 / (1u64 << 40) as f64, 1.0, (1u64 << 40) as f64];

/// Half of the last digit of 1, which is lost when it is added to 1.
const LOST: f64 = f64::EPSILON / 2.0;

/// An allowance must cover what can be lost, and be of that order.
#[track_caller]
fn assert_allows(allowance: f64, lost: f64) {
    assert!(
        (lost..100.0 * lost).contains(&allowance),
        "{allowance:e} for {lost:e}"
    );
}

/// 32 states that end at once.
fn endings() -> ByHand {
    let outcomes: Vec<_> = (0..32).map(|state| (state, 0.0, None, 1)).collect();
    ByHand::new(discounted(), &outcomes)
}

/// At discount 1, state 0 leads to two loops that were never seen to end, so `I − γP̂` has no inverse. Exits that are
/// too rare to show can give the loops any values from −100 to 100.
fn two_loops() -> ByHand {
    let declared = Declaration {
        returns: Some(Interval::around(0.0, 128.0)),
        ..Declaration::new(1.0, Interval::around(0.0, 100.0)).unwrap()
    };
    let outcomes = [
        (0, 9.0, Some(1), 100),
        (0, -1.0, Some(2), 900),
        (1, 0.0, Some(1), 1_000),
        (2, 0.0, Some(2), 1_000),
    ];
    let mut it = ByHand::new(declared, &outcomes);
    it.bracket.states[..3].fill(Interval::around(0.0, 100.0));
    it
}

fn set_errors(expansion: &mut Expansion, of_values: f64, local: f64) {
    let end = expansion.model.end();
    expansion.value_errors[..end].fill(Interval::around(0.0, of_values));
    expansion.local_errors.fill(Interval::around(0.0, local));
}

#[test]
fn loops_that_never_ended_keep_their_unknown_values() {
    let it = two_loops();
    let mut expansion = it.expansion();
    // With the values 100 and −100, the mean next value is −80.
    assert!(expansion.states()[1].contains(100.0) && expansion.states()[2].contains(-100.0));
    assert!(expansion.deviations[0].contains(180.0) && expansion.deviations[1].contains(-20.0));
    let squares = terms(&mut expansion, &it.pool(1.0), it.start(), None).squares;
    assert!(squares >= 100.0 * 189.0 * 189.0 + 900.0 * 21.0 * 21.0);

    // In a loop η = D − D = 0, so the table misses all of D.
    for size in SIZES {
        set_errors(&mut expansion, size, 0.0);
        let missed = expansion.table_error() - expansion.rounding;
        assert_allows(missed, size);
        assert_allows(expansion.visits(&[0.0, 1.0, 0.0, 0.0]).1, size);
    }
}

#[test]
fn visits_allow_for_rounding() {
    let it = endings();
    let mut expansion = it.expansion();
    for size in SIZES {
        // The visits are the weights. A sum of 32 products can lose the last digit of its size 32 times.
        for (of_values, local) in [(size, 0.0), (0.0, size)] {
            set_errors(&mut expansion, of_values, local);
            let error = expansion.visits(&[1.0 / 32.0; 32]).1;
            assert_allows(error, 32.0 * LOST * size);
        }
    }
}

/// The residual is that of the policy's own chain, so where that is solved it costs next to nothing.
#[test]
fn the_visits_of_a_mixed_policy_solve_its_chain() {
    for case in cases(1).filter(|case| !case.is_best) {
        let it = Setting::new(case);
        let bracket = it.bracket(Beginning::Bracket, &mut Misses::default());
        let models = (&it.model, &*it.model.without_cut_offs());
        let mut expansion = Expansion::new(models, &it.policy, it.truth(), &it.levels, &bracket);
        let error = expansion.visits(&[0.25; STATES]).1;
        assert!((0.0..TOLERANCE).contains(&error), "{error} in {case:?}");
    }
}

#[test]
fn rewards_that_were_rounded_widen_the_errors_the_sum_and_the_squares() {
    // The true rewards are within ¼ of those counted, which are ±½.
    let half = 500_000;
    let outcomes = [
        (0, 0.5, Some(1), half),
        (0, -0.5, None, half),
        (1, 0.0, None, 1),
    ];
    let mut it = ByHand::new(discounted(), &outcomes);
    it.model.pairs[0].rounding = 0.25;
    let (mut expansion, samples) = (it.expansion(), 2.0 * half as f64);
    let error = expansion.sampling_errors[0];
    assert!(error.contains(-0.25) && error.contains(0.25), "{error:?}");

    // All may have moved one way.
    let (pool, zero) = (it.pool(1024.0), Interval::default());
    let sum = Constraint::of_sum(&mut expansion, &pool, it.start(), None, zero).sum;
    assert_allows(sum.high.min(-sum.low), samples * 1024.0 * 0.25);

    // Or all outwards, to ±¾, which leaves their mean and the values as they are. Adding up the squares then rounds.
    set_errors(&mut expansion, 0.0, 0.0);
    expansion.sampling_errors.fill(zero);
    expansion.deviations.fill(zero);
    let squares = terms(&mut expansion, &pool, it.start(), None).squares;
    let ratio = squares / (samples * 768.0 * 768.0);
    assert!((1.0 + samples * LOST..1.001).contains(&ratio), "{ratio}");
}

#[test]
fn the_counted_value_of_the_start_allows_for_rounding() {
    let it = endings();
    let mut expansion = it.expansion();
    set_errors(&mut expansion, 0.0, 0.0);
    for size in SIZES {
        // The plain sum loses all the terms but the first.
        expansion.values[..32].fill(32.0 * size * LOST);
        expansion.values[0] = 32.0 * size;
        let value = Constraint::on(Interval::default()).start(&mut expansion, it.start());
        assert_allows(value.high - size, 31.0 * LOST * size);
    }
}

#[test]
fn a_sum_of_unknowns_allows_for_rounding() {
    for (size, weight) in SIZES.into_iter().flat_map(|a| SIZES.map(|b| (a, b))) {
        // The plain sum loses all the terms but the first.
        let mut constraint = Constraint::on(Interval::ALL);
        constraint.add(weight, 1.0, Interval::point(size));
        for _ in 0..31 {
            constraint.add(weight, 1.0, Interval::point(size * LOST));
        }
        let first = size * weight;
        assert_allows(constraint.wanted().high - first, 31.0 * LOST * first);
    }

    // Given 3x + y = 0, x + y/3 seems to cancel. But the rounded third is short by 2⁻⁵⁴/3, and y may be −3.
    let mut constraint = Constraint::on(Interval::default());
    constraint.add(1.0, 3.0, Interval::around(0.0, 1.0));
    constraint.add(1.0 / 3.0, 1.0, Interval::around(0.0, 3.0));
    assert!((LOST / 2.0..1e-12).contains(&constraint.wanted().high));
}
