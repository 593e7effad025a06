//! Small models with published or closed-form answers, and input that must be refused.

mod solve_support;

use sa_mdp::{
    Mdp, Objective, problems,
    solve::{SolveError, StateList, solve, solve_to, termination_weights},
};
use solve_support::{assert_values, assert_within, model, solved, uniform_chain};

const INF: f64 = f64::INFINITY;

fn problem(name: &str) -> Mdp {
    problems::by_name(name, None).unwrap().mdp
}

fn states(names: &[&str]) -> StateList {
    StateList {
        names: names.iter().map(|&name| name.into()).collect(),
        count: names.len(),
    }
}

#[test]
fn forest_is_not_stopped_when_its_policy_settles() {
    assert_values(&problem("forest"), 0.9, &[26.244, 29.484, 33.484]);
    assert_values(&problem("forest"), 0.96, &[74.6496, 78.1056, 82.1056]);
}

#[test]
fn equal_rewards_have_no_span_to_divide_by() {
    for reward in [1.0, 0.0] {
        let rows = [
            (0, 0, 1, 1.0),
            (0, 1, 0, 1.0),
            (1, 0, 0, 0.3),
            (1, 0, 1, 0.7),
        ];
        let mdp = model(rows.map(|(state, action, next, p)| (state, action, next, p, reward)));
        assert_values(&mdp, 0.9, &[10.0 * reward; 2]);
    }
}

#[test]
fn a_discount_near_one_meets_no_cap() {
    assert_values(&model([(0, 0, 0, 1.0, 1.0)]), 0.999, &[1000.0]);
}

#[test]
fn the_bound_grows_honestly_where_the_discount_is_barely_representable() {
    let solution = solve(&model([(0, 0, 0, 1.0, 1.0)]), 0.999_999_999_999).unwrap();
    assert_within(&solution.values, &[1e12], solution.error_bound);
    assert!(solution.error_bound < 1e9);
}

#[test]
fn a_state_without_rows_is_the_end() {
    for discount in [0.0, 0.9, 1.0] {
        let solution = assert_values(&model([(0, 0, 1, 1.0, 5.0)]), discount, &[5.0, 0.0]);
        assert_eq!(solution.policy, [Some(0), None]);
    }
}

#[test]
fn probabilities_that_miss_one_create_no_value() {
    for third in [0.333_333_333_333_333_4, f64::from(1.0_f32 / 3.0)] {
        let rows = (0..3).flat_map(|state| (0..3).map(move |next| (state, 0, next, third, 1.0)));
        assert_values(&model(rows), 0.9999, &[10_000.0; 3]);
    }
}

#[test]
fn outcomes_with_one_next_state_both_count() {
    assert_values(
        &model([(0, 0, 0, 0.5, -1.0), (0, 0, 0, 0.5, -100.0)]),
        0.9,
        &[-505.0],
    );
}

#[test]
fn values_of_any_size_keep_their_digits() {
    for size in [1e-250, 1e99] {
        let mdp = model([
            (0, 0, 1, 1.0, size),
            (1, 0, 0, 0.5, 0.0),
            (1, 0, 2, 0.5, 0.0),
        ]);
        assert_values(&mdp, 1.0, &[2.0 * size, size]);
        assert_values(&mdp, 0.5, &[size * 8.0 / 7.0, size * 2.0 / 7.0]);
    }
}

#[test]
fn a_huge_penalty_costs_only_its_own_rounding() {
    let solution = solved(&model([(0, 0, 0, 1.0, 1.0), (0, 1, 0, 1.0, -1e9)]), 0.9999);
    assert_within(
        &solution.q_values,
        &[1e4, 9999.0 - 1e9],
        solution.error_bound,
    );
    assert!(solution.error_bound < 1e-5);
}

#[test]
fn a_swap_that_may_end() {
    let rows = [(0, 1, 0.9), (0, 2, 0.1), (1, 0, 0.9), (1, 2, 0.1)];
    assert_values(
        &model(rows.map(|(s, next, p)| (s, 0, next, p, -10.0))),
        1.0,
        &[-100.0; 2],
    );
}

#[test]
fn a_costly_loop_with_no_exit_is_infinite() {
    let rows = [(0, 0, 1), (0, 1, 3), (1, 0, 2), (2, 0, 1)];
    let mdp = model(rows.map(|(state, action, next)| (state, action, next, 1.0, 1.0)));
    let costs = assert_values(
        &mdp.clone().with_objective(Objective::Costs),
        1.0,
        &[1.0, INF, INF],
    );
    assert_eq!((costs.policy[0], costs.q_values[0]), (Some(1), INF));
    assert_values(&mdp, 1.0, &[INF, INF, INF, 0.0]);
}

#[test]
fn staying_for_ever_without_rewards_is_worth_zero() {
    let mdp = model([
        (0, 0, 2, 1.0, 1.0),
        (0, 1, 1, 1.0, 0.0),
        (1, 0, 0, 1.0, 0.0),
    ]);
    let solution = assert_values(&mdp.with_objective(Objective::Costs), 1.0, &[0.0, 0.0]);
    assert_eq!(solution.policy[0], Some(1));
    assert!(solution.values.iter().all(|value| value.is_sign_positive()));
}

#[test]
fn a_cycle_of_gain_and_loss_is_decided_by_its_sum() {
    let cycle = |loss| {
        [
            (0, 0, 1, 1.0, 1.0),
            (1, 0, 0, 1.0, loss),
            (2, 0, 3, 1.0, 1.0),
        ]
    };
    let error = solve(&model(cycle(-1.0)), 1.0).unwrap_err();
    assert_eq!(
        error,
        SolveError::NoLimit {
            states: states(&["0", "1"])
        }
    );
    assert_values(&model(cycle(-0.999_999)), 1.0, &[INF, INF, 1.0]);
    assert_values(&model(cycle(-1.000_001)), 1.0, &[-INF, -INF, 1.0]);
    let with_exit = model(cycle(-1.000_001).into_iter().chain([(1, 1, 3, 1.0, -5.0)]));
    assert_values(&with_exit, 1.0, &[-4.0, -5.0]);
}

#[test]
fn a_gamble_between_infinities_is_refused() {
    let rows = [
        (0, 1, 0.5, 0.0),
        (0, 2, 0.5, 0.0),
        (1, 1, 1.0, 1.0),
        (2, 2, 1.0, -1.0),
    ];
    let error = solve(&model(rows.map(|(s, next, p, r)| (s, 0, next, p, r))), 1.0).unwrap_err();
    assert_eq!(
        error,
        SolveError::OpposedInfinities {
            states: states(&["0"])
        }
    );
}

#[test]
fn the_policy_crosses_a_lake_where_all_safe_moves_tie() {
    for name in ["frozen-lake-no-slip", "frozen-lake-8x8-no-slip"] {
        let lake = problem(name);
        let solution = assert_values(&lake, 1.0, &[1.0]);
        let (mut state, mut total) = (0, 0.0);
        for _ in 0..lake.state_count() {
            if let Some(&Some(pair)) = solution.policy.get(state) {
                let outcome = lake.outcomes(pair).next().unwrap();
                (state, total) = (outcome.next, total + outcome.reward);
            }
        }
        assert_eq!((state, total), (lake.end(), 1.0));
    }
}

#[test]
fn slippery_lakes() {
    assert_values(&problems::frozen_lake(), 1.0, &[14.0 / 17.0]);
    // Pushing against the top wall and then the right one never risks a hole.
    assert_values(&problems::frozen_lake_8x8(), 1.0, &[1.0]);
}

#[test]
fn sutton_and_bartos_walks_and_grids() {
    let short: Vec<_> = (0..=5).map(|i| f64::from(i) / 6.0).collect();
    assert_values(&problem("random-walk-5"), 1.0, &short);
    let long: Vec<_> = (1..=19).map(|i| f64::from(i - 10) / 10.0).collect();
    let walk = solved(&problem("random-walk-19"), 1.0);
    assert_within(&walk.values[1..], &long, walk.error_bound);
    assert_values(
        &uniform_chain(&problem("grid-4x4")),
        1.0,
        &[0.0, -14.0, -20.0, -22.0],
    );
    let grid = problem("grid-5x5");
    assert_within(
        &solved(&uniform_chain(&grid), 0.9).values,
        &[3.3, 8.8, 4.4, 5.3, 1.5],
        0.05,
    );
    assert_within(
        &solved(&grid, 0.9).values,
        &[22.0, 24.4, 22.0, 19.4, 17.5],
        0.05,
    );
}

#[test]
fn boyans_chain() {
    let values: Vec<_> = (0..=12).map(|state| -2.0 * f64::from(state)).collect();
    assert_values(&problem("boyan"), 1.0, &values);
}

#[test]
fn bertsekass_spider_and_fly() {
    assert_values(
        &problem("spider-and-fly:0.25"),
        1.0,
        &[0.0, 2.0, 8.0 / 3.0, 34.0 / 9.0],
    );
    assert_values(
        &problem("spider-and-fly:0.4"),
        1.0,
        &[0.0, 2.5, 2.5, 25.0 / 6.0],
    );
}

#[test]
fn wainwrights_hard_model() {
    for discount in [0.6, 0.9, 0.99] {
        let solution = solved(&problems::wainwright(discount).unwrap(), discount);
        let paying = 0.75 / (1.0 - discount);
        let first = discount * paying;
        let expected = [first, first, paying, paying, paying, paying, 0.0, 0.0];
        assert_within(&solution.q_values, &expected, solution.error_bound);
    }
}

#[test]
fn bad_numbers_are_refused() {
    for bad in [-0.1, f64::NAN, INF] {
        assert!(matches!(
            solve(&problems::coin(), bad),
            Err(SolveError::BadDiscount { .. })
        ));
        let result = solve_to(&problems::coin(), 0.9, bad);
        assert!(matches!(result, Err(SolveError::BadTolerance { .. })));
    }
    assert_eq!(
        solve(&problems::coin(), 1.5),
        Err(SolveError::BadDiscount { discount: 1.5 })
    );
}

#[test]
fn a_total_past_the_largest_double_is_refused() {
    let mdp = model([(0, 0, 0, 1.0, 1e100), (0, 0, 1, 1e-250, 0.0)]);
    assert_eq!(solve(&mdp, 1.0), Err(SolveError::Overflow));
}

#[test]
fn termination_weights_of_a_rare_detour() {
    assert_within(
        &termination_weights(&problems::detour()).unwrap(),
        &[2.0, 100.0],
        1e-10,
    );
}

#[test]
fn a_state_that_only_loops_ends_the_episodic_model() {
    let mdp = model([(0, 0, 1, 1.0, 1.0), (1, 0, 1, 1.0, 0.0)]);
    assert_eq!(
        termination_weights(&mdp),
        Err(SolveError::CanAvoidEnd {
            states: states(&["1"])
        })
    );
    assert_eq!(termination_weights(&mdp.episodic()), Ok(vec![1.0]));
    let nothing_left = model([(0, 0, 0, 1.0, 0.0)]).episodic();
    assert_eq!(termination_weights(&nothing_left), Ok(vec![]));
    for discount in [0.5, 1.0] {
        assert_eq!(
            assert_values(&nothing_left, discount, &[0.0]).policy,
            [None]
        );
    }
}

#[test]
fn avoiding_the_end_names_the_first_states_and_counts_the_rest() {
    assert_eq!(
        termination_weights(&problem("grid-4x4"))
            .unwrap_err()
            .to_string(),
        "a policy can avoid the end for ever by staying in states 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 \
         and 4 more"
    );
}
