//! The solver against every policy of small random models, evaluated in integer arithmetic.
//!
//! Probabilities are tenths and discounts are decimals, so the solver sees both only rounded.

mod solve_support;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sa_mdp::{
    Mdp, Objective,
    solve::{SolveError, solve_to, termination_weights},
};
use solve_support::{assert_within, largest, model};

const INF: f64 = f64::INFINITY;

/// Outcomes as `(next, tenths, reward)`. The state after the last is the end.
type Pair = Vec<(usize, i128, i128)>;

/// A discount as a numerator and a denominator.
type Ratio = (i128, i128);

/// The pairs of each state.
fn random_table(rng: &mut impl Rng, rewards: &[i128]) -> Vec<Vec<Pair>> {
    let states = rng.random_range(1..=4);
    let targets = states + usize::from(rng.random_bool(0.8));
    let mut table = vec![vec![]; states];
    for pairs in &mut table {
        for _ in 0..rng.random_range(1..=3) {
            let (mut left, mut pair) = (10, vec![]);
            while left > 0 {
                let tenths = if rng.random_bool(0.5) {
                    left
                } else {
                    rng.random_range(1..=left)
                };
                let reward = rewards[rng.random_range(0..rewards.len())];
                pair.push((rng.random_range(0..targets), tenths, reward));
                left -= tenths;
            }
            pairs.push(pair);
        }
    }
    table
}

fn to_mdp(table: &[Vec<Pair>], sign: f64) -> Mdp {
    let mut rows = vec![];
    for (state, pairs) in table.iter().enumerate() {
        for (action, pair) in pairs.iter().enumerate() {
            for &(next, tenths, reward) in pair {
                rows.push((
                    state,
                    action,
                    next,
                    tenths as f64 / 10.0,
                    sign * reward as f64,
                ));
            }
        }
    }
    model(rows).with_objective(if sign > 0.0 {
        Objective::Rewards
    } else {
        Objective::Costs
    })
}

fn determinant(rows: &[usize], columns: &[usize], entry: &dyn Fn(usize, usize) -> i128) -> i128 {
    let Some((&row, rest)) = rows.split_first() else {
        return 1;
    };
    let term = |(index, &column): (usize, &usize)| {
        let minor = determinant(rest, &without(columns, column), entry);
        (-1_i128).pow(index as u32) * entry(row, column) * minor
    };
    columns.iter().enumerate().map(term).sum()
}

fn without(states: &[usize], state: usize) -> Vec<usize> {
    states
        .iter()
        .copied()
        .filter(|&other| other != state)
        .collect()
}

/// The values of one pair a state, by Cramer's rule. NaN marks a total with no limit.
fn evaluate(policy: &[&Pair], (up, down): Ratio) -> Vec<f64> {
    let end = policy.len();
    let tenths = |from: usize, to| {
        policy[from]
            .iter()
            .filter(|o| o.0 == to)
            .map(|o| o.1)
            .sum::<i128>()
    };
    let entry = |from, to| 10 * down * i128::from(from == to) - up * tenths(from, to);
    let reward = |state: usize| down * policy[state].iter().map(|o| o.1 * o.2).sum::<i128>();
    let reach = |from: usize| {
        let mut found = vec![from];
        for _ in 0..end {
            let onward = found
                .iter()
                .filter(|&&s| s < end)
                .flat_map(|&s| policy[s])
                .map(|o| o.0);
            found.extend(onward.collect::<Vec<_>>());
            found.sort();
            found.dedup();
        }
        found
    };
    let recurs =
        |s: usize| up == down && s < end && reach(s).iter().all(|&t| reach(t).contains(&s));
    // The stationary distribution is proportional to the principal minors.
    let endless_total = |state: usize| {
        let class = reach(state);
        let minor = |s| determinant(&without(&class, s), &without(&class, s), &entry);
        let gain: i128 = class.iter().map(|&s| minor(s) * reward(s)).sum();
        let idle = class.iter().flat_map(|&s| policy[s]).all(|o| o.2 == 0);
        if idle { 0.0 } else { gain as f64 * INF }
    };
    let passing: Vec<_> = (0..end).filter(|&state| !recurs(state)).collect();
    let value = |state: usize| {
        let endless: f64 = reach(state)
            .into_iter()
            .filter(|&s| recurs(s))
            .map(endless_total)
            .sum();
        if endless != 0.0 || recurs(state) {
            return endless;
        }
        let replaced = |from, to| {
            if to == state {
                reward(from)
            } else {
                entry(from, to)
            }
        };
        determinant(&passing, &passing, &replaced) as f64
            / determinant(&passing, &passing, &entry) as f64
    };
    (0..end).map(value).collect()
}

/// The optimal values and Q-values, and whether any total has no limit.
fn enumerate(table: &[Vec<Pair>], discount: Ratio) -> (Vec<f64>, Vec<f64>, bool) {
    let (mut values, mut undefined) = (vec![-INF; table.len()], false);
    for mut code in 0..table.iter().map(Vec::len).product() {
        let mut policy = vec![];
        for pairs in table {
            policy.push(&pairs[code % pairs.len()]);
            code /= pairs.len();
        }
        for (best, value) in values.iter_mut().zip(evaluate(&policy, discount)) {
            undefined |= value.is_nan();
            *best = best.max(value);
        }
    }
    let onward = |next| discount.0 as f64 / discount.1 as f64 * values.get(next).unwrap_or(&0.0);
    let q_value = |pair: &Pair| -> f64 {
        pair.iter()
            .map(|o| o.1 as f64 * (o.2 as f64 + onward(o.0)))
            .sum::<f64>()
            / 10.0
    };
    let q_values: Vec<_> = table.iter().flatten().map(q_value).collect();
    undefined |= q_values.iter().any(|q| q.is_nan());
    (values, q_values, undefined)
}

/// Checks one model, and says whether the solver answered.
fn check(table: &[Vec<Pair>], discount: Ratio, tolerance: f64, sign: f64) -> bool {
    let mdp = to_mdp(table, sign);
    let (values, q_values, undefined) = enumerate(table, discount);
    let solution = match solve_to(&mdp, discount.0 as f64 / discount.1 as f64, tolerance) {
        Ok(solution) => solution,
        Err(SolveError::NoLimit { .. } | SolveError::OpposedInfinities { .. }) if undefined => {
            return false;
        }
        Err(error) => panic!("{error}: {table:?}"),
    };
    let signed = |values: &[f64]| values.iter().map(|value| sign * value).collect::<Vec<_>>();
    let (bound, scale) = (solution.error_bound, largest(&q_values));
    assert!(
        bound <= tolerance.max(1e-10) * 1.1 * scale + 1e-10,
        "{bound}: {table:?}"
    );
    // The reference rounds too, when it leaves the integers.
    let rounding = 2.0 * f64::EPSILON * scale;
    assert_within(&solution.values, &signed(&values), bound + rounding);
    assert_within(
        &solution.q_values,
        &signed(&q_values),
        bound + 2.0 * rounding,
    );
    assert!(
        solution
            .q_values
            .iter()
            .all(|q| q.to_bits() != (-0.0_f64).to_bits())
    );

    let pairs: Vec<_> = table.iter().flatten().collect();
    let policy: Vec<_> = solution
        .policy
        .iter()
        .flatten()
        .map(|&pair| pairs[pair])
        .collect();
    assert_within(
        &signed(&evaluate(&policy, discount)),
        &solution.values[..table.len()],
        2.0 * bound + rounding,
    );
    true
}

#[test]
fn discounted_bounds_hold_at_every_tolerance() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for round in 0..3000 {
        let table = random_table(&mut rng, &[-7, -1, 0, 0, 1, 3]);
        let discount = [(0, 1), (1, 2), (9, 10), (99, 100), (9999, 10_000)][round % 5];
        let tolerance = [1e-10, 0.0, 1e-3, 0.3][round % 4];
        assert!(check(
            &table,
            discount,
            tolerance,
            [1.0, 1.0, -1.0][round % 3]
        ));
    }
}

#[test]
fn totals_of_one_sign_are_always_answered() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for round in 0..2000 {
        let table = random_table(
            &mut rng,
            [&[0, 0, -1, -3], &[0, 0, 0, 0, 0, 2][..]][round % 2],
        );
        assert!(check(
            &table,
            (1, 1),
            [1e-10, 0.0, 0.3][round % 3],
            [1.0, -1.0][round / 2 % 2]
        ));
    }
}

#[test]
fn totals_of_mixed_sign_are_refused_only_if_one_has_no_limit() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut refused = 0;
    for round in 0..4000 {
        let table = random_table(
            &mut rng,
            [&[-1, 0, 0, 1], &[-5, -2, -1, 0, 1][..]][round % 2],
        );
        refused += usize::from(!check(&table, (1, 1), 1e-10, [1.0, 1.0, -1.0][round % 3]));
    }
    assert!((1..1000).contains(&refused), "{refused}");
}

#[test]
fn termination_weights_are_the_longest_times() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(4);
    for _ in 0..1000 {
        let table = random_table(&mut rng, &[1]);
        let (_, times, _) = enumerate(&table, (1, 1));
        match termination_weights(&to_mdp(&table, -1.0)) {
            Ok(weights) => assert_within(&weights, &times, 1e-10 * largest(&times)),
            Err(error) => {
                assert!(matches!(error, SolveError::CanAvoidEnd { .. }) && times.contains(&INF));
            }
        }
    }
}

/// Rewards that differ by up to eighteen digits. Each state is held to its own bound, and that
/// bound to the largest reward that an optimal action can lead to.
#[test]
fn each_bound_holds_on_the_scale_of_its_own_state() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut sharper = 0;
    for round in 0..6000 {
        let huge = [-1, -1, 1][round % 3] * 10_i128.pow(rng.random_range(4..=18));
        let mut table = random_table(&mut rng, &[-7, -1, -1, 0, 0, 1, huge]);
        if round % 2 == 0 {
            let last = table.len() - 1;
            table[last] = vec![vec![(last + 1, 10, huge)]];
        }
        let discount = [(1, 2), (9, 10), (999, 1000), (1, 1), (1, 1)][round % 5];
        let sign = if round % 7 < 2 { -1.0 } else { 1.0 };
        let mdp = to_mdp(&table, sign);
        let (values, q_values, undefined) = enumerate(&table, discount);
        let solution = match solve_to(&mdp, discount.0 as f64 / discount.1 as f64, 1e-10) {
            Ok(solution) => solution,
            Err(_) if undefined => continue,
            // A loop whose huge gains and losses cancel is refused.
            Err(SolveError::NoLimit { .. }) if huge > 0 => continue,
            Err(error) => panic!("{error}: {table:?}"),
        };
        let pairs: Vec<_> = table.iter().flatten().collect();
        let chosen = solution.policy.iter().flatten().map(|&pair| pairs[pair]);
        let earned = evaluate(&chosen.collect::<Vec<_>>(), discount);
        let context = format!("{discount:?} {table:?} {solution:?} {values:?}");
        let is_within = |found: f64, exact: f64, size: f64, error: f64| {
            sign * found == exact
                || (sign * found - exact).abs() <= error + 4.0 * f64::EPSILON * size
        };
        for (state, &value) in values.iter().enumerate() {
            let (found, error) = (solution.values[state], solution.value_error(state));
            assert!(is_within(found, value, value.abs(), error), "{context}");
            assert!(
                is_within(found, earned[state], value.abs(), 2.0 * error),
                "{context}"
            );
            assert!(error <= solution.error_bound);
            // A scale is a reward plus a value, so at most twice this.
            let reach = largest_in_reach(&mdp, &values, &q_values, state);
            assert!(
                value.is_infinite() || error <= 2e-7 * reach.max(1.0),
                "{state}: {context}"
            );
            sharper += usize::from(error < 1e-6 * solution.error_bound);
        }
        for (pair, &q_value) in q_values.iter().enumerate() {
            let size =
                |o: &(usize, i128, i128)| o.2.abs() as f64 + values.get(o.0).unwrap_or(&0.0).abs();
            let size = pairs[pair].iter().map(size).sum();
            let found = solution.q_values[pair];
            assert!(
                is_within(found, q_value, size, solution.q_error(pair)),
                "{context}"
            );
        }
    }
    assert!(sharper > 1000, "{sharper}");
}

/// The largest value or reward that optimal actions, or their equals in doubles, lead to.
fn largest_in_reach(mdp: &Mdp, values: &[f64], q_values: &[f64], from: usize) -> f64 {
    let mut found = vec![from];
    let mut most = 0.0_f64;
    let mut done = 0;
    while let Some(&state) = found.get(done) {
        done += 1;
        most = most.max(values[state].abs());
        for pair in mdp.pairs(state) {
            let size: f64 = mdp
                .outcomes(pair)
                .map(|o| o.reward.abs() + values.get(o.next).unwrap_or(&0.0).abs())
                .sum();
            if q_values[pair] < values[state] - 1e-12 * size {
                continue;
            }
            for outcome in mdp.outcomes(pair) {
                most = most.max(outcome.reward.abs());
                if outcome.next < values.len() && !found.contains(&outcome.next) {
                    found.push(outcome.next);
                }
            }
        }
    }
    most
}
