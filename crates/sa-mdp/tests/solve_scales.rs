//! Models whose numbers differ by many digits: each state is solved on its own scale.

mod solve_support;

use std::ops::ControlFlow;

use sa_mdp::{
    Criterion, Mdp, Objective, problems,
    solve::{Solution, SolveError, solve, solve_with},
};
use solve_support::{Row, model, uniform_chain};

const PENALTIES: [f64; 6] = [1e5, 1e9, 1e12, 1e20, 1e30, 1e90];

/// The value is within its own bound of `exact`, and that bound has seven digits.
#[track_caller]
fn assert_own(solution: &Solution, state: usize, exact: f64) {
    let (value, error) = (solution.values[state], solution.value_error(state));
    let reference = 4.0 * f64::EPSILON * exact.abs();
    assert!(
        (value - exact).abs() <= error + reference,
        "{value} ± {error}, not {exact}"
    );
    assert!(error <= 1e-7 * exact.abs(), "{value} ± {error}");
}

fn rows(mdp: &Mdp, end: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for pair in 0..mdp.pair_count() {
        for o in mdp.outcomes(pair) {
            let next = if o.next == mdp.end() { end } else { o.next };
            let action = mdp.actions()[pair] as usize;
            rows.push((mdp.state_of(pair), action, next, o.probability, o.reward));
        }
    }
    rows
}

#[test]
fn a_ruinous_state_does_not_blur_the_others() {
    for penalty in PENALTIES {
        for (discount, staying) in [
            (0.9, 10.0),
            (0.999, 1e3),
            (1.0 - 1.0 / 1048576.0, 1048576.0),
        ] {
            for objective in [Objective::Rewards, Objective::Costs] {
                let sign = objective.sign();
                let trap = model([
                    (0, 0, 0, 1.0, sign),
                    (0, 1, 2, 1.0, sign * 5.0),
                    (0, 2, 1, 1.0, 0.0),
                    (1, 0, 2, 1.0, -sign * penalty),
                ])
                .with_objective(objective);
                let solution = solve(&trap, discount).unwrap();
                assert_own(&solution, 0, sign * staying);
                assert_own(&solution, 1, -sign * penalty);
                assert_eq!(solution.actions(&trap), [Some(0), Some(0), None]);
                assert!((solution.q_values[1] - sign * 5.0).abs() <= solution.q_error(1));
                assert!(solution.q_error(1) < 1e-7 * staying);
            }
        }
    }
}

#[test]
fn the_lake_keeps_its_value_beside_a_trap() {
    let mut lake = rows(&problems::frozen_lake(), 17);
    lake.extend([(0, 4, 16, 1.0, 0.0), (16, 0, 16, 1.0, -1e9)]);
    let lake = model(lake);
    assert!((solve(&lake, 0.99).unwrap().values[0] - 0.542_026).abs() < 1e-6);
    assert_own(&solve(&lake, 1.0).unwrap(), 0, 14.0 / 17.0);
}

/// A state that can be avoided changes no other value, whether it is a ruin or a prize.
#[test]
fn large_models_keep_their_values_beside_a_huge_one() {
    let cases = [
        (problems::frozen_lake_8x8(), 1.0),
        (problems::frozen_lake_8x8(), 0.99),
        (problems::garnet(3000, 3, 4, 1).unwrap(), 0.999),
        (
            uniform_chain(&problems::garnet(3000, 3, 4, 1).unwrap()),
            0.95,
        ),
        (problems::river_swim(5000).unwrap(), 0.9999),
        (problems::forest(5000, 0.1).unwrap(), 0.99),
        (problems::spider_and_fly(0.25, 2000).unwrap(), 1.0),
    ];
    for (plain, discount) in cases {
        let expected = solve(&plain, discount).unwrap();
        let (huge, sign) = (plain.state_count(), plain.objective().sign());
        let acting = || (0..huge).filter(|&state| !plain.pairs(state).is_empty());
        for size in [-1e12, -1e30, 1e15] {
            let mut rows = rows(&plain, huge + 1);
            rows.push((huge, 0, huge + 1, 1.0, sign * size));
            if size < 0.0 {
                rows.extend(acting().map(|state| (state, 9, huge, 1.0, 0.0)));
            }
            let mdp = model(rows).with_objective(plain.objective());
            let found = solve(&mdp, discount).unwrap();
            for state in acting() {
                let (value, error) = (found.values[state], found.value_error(state));
                let gap = (value - expected.values[state]).abs();
                assert!(
                    gap <= error + expected.value_error(state),
                    "{state}: {value}"
                );
                assert!(
                    error <= 1e-7 * value.abs().max(1.0),
                    "{size} at {discount}: {error}"
                );
                let chosen = found.policy[state].unwrap();
                assert!((found.q_values[chosen] - value).abs() <= error + found.q_error(chosen));
            }
        }
    }
}

#[test]
fn a_rare_ruin_or_prize_counts_for_what_it_is_worth() {
    // 2⁻⁵⁰ times 2⁵⁰ is 1, and the sure action pays a little less or a little more.
    let (rare, huge) = (0.5f64.powi(50), 2f64.powi(50));
    for sign in [-1.0, 1.0] {
        for discount in [0.5, 1.0] {
            for (edge, action) in [(-1e-4, 0), (1e-4, 1)] {
                let gamble = model([
                    (0, 0, 1, rare, 0.0),
                    (0, 0, 2, 1.0 - rare, 0.0),
                    (0, 1, 2, 1.0, sign * discount + edge),
                    (1, 0, 2, 1.0, sign * huge),
                ]);
                let solution = solve(&gamble, discount).unwrap();
                assert_own(&solution, 0, sign * discount + f64::max(edge, 0.0));
                assert_eq!(solution.actions(&gamble)[0], Some(action));
            }
        }
    }
}

#[test]
fn every_scale_of_a_ladder_has_its_digits() {
    // Each state stays for 10 units, quits for 5, or drops to the next, far smaller, scale.
    let unit = |state: usize| 1e80 / 1e13f64.powi(state as i32);
    let ladder = model((0..20).flat_map(|state| {
        [
            (state, 0, 20, 1.0, 5.0 * unit(state)),
            (state, 1, state + 1, 1.0, 0.0),
            (state, 2, state, 1.0, unit(state)),
        ]
    }));
    let solution = solve(&ladder, 0.9).unwrap();
    for state in 0..20 {
        assert_own(&solution, state, 10.0 * unit(state));
        assert_eq!(solution.actions(&ladder)[state], Some(2));
    }
}

#[test]
fn a_shortest_path_passes_a_ruin_that_leads_back() {
    for penalty in PENALTIES {
        // A step right costs 1 and a step left earns 1/2, so the loop loses.
        let corridor = (0..50).flat_map(|s: usize| {
            let right = if s == 49 { 51 } else { s + 1 };
            let left = (s > 0).then(|| (s, 1, s - 1, 1.0, 0.5));
            [(s, 0, right, 1.0, -1.0), (s, 2, 50, 1.0, 0.0)]
                .into_iter()
                .chain(left)
        });
        let solution = solve(&model(corridor.chain([(50, 0, 0, 1.0, -penalty)])), 1.0).unwrap();
        for state in 0..50 {
            assert_own(&solution, state, state as f64 - 50.0);
        }
    }
}

#[test]
fn a_loop_that_gains_is_found_beside_a_ruin() {
    let rows = [
        (0, 0, 1, 1.0, 2.0),
        (1, 0, 0, 1.0, -1.0),
        (1, 1, 2, 1.0, 0.0),
        (2, 0, 0, 1.0, -1e30),
    ];
    assert_eq!(solve(&model(rows), 1.0).unwrap().values, [f64::INFINITY; 3]);
}

#[test]
fn a_penalty_on_one_action_widens_only_its_own_bound() {
    let mdp = model([(0, 0, 0, 1.0, 1.0), (0, 1, 0, 1.0, -1e30)]);
    let solution = solve(&mdp, 0.9).unwrap();
    assert_own(&solution, 0, 10.0);
    assert!(solution.q_error(0) < 1e-8 && solution.q_error(1) >= 9.0);
}

#[test]
fn a_solve_stops_at_whichever_round_it_is_told_to() {
    let mut lake = rows(&problems::frozen_lake(), 17);
    lake.extend([(0, 4, 16, 1.0, 0.0), (16, 0, 17, 1.0, -1e15)]);
    let lake = model(lake);
    for criterion in [Criterion::Discounted(0.99), Criterion::Total] {
        let run = |last: u64| {
            let mut rounds = 0;
            let outcome = solve_with(&lake, criterion, 1e-10, |progress| {
                rounds = progress.rounds;
                if rounds < last {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            (outcome, rounds)
        };
        let (whole, rounds) = run(u64::MAX);
        assert_eq!(whole, solve(&lake, criterion.discount()));
        assert!(rounds > 3);
        for last in 1..=rounds {
            assert_eq!(run(last), (Err(SolveError::Cancelled), last));
        }
    }
}
