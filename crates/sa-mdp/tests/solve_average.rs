//! The average-reward solver, against closed forms, linear programs and a search of all policies.

mod solve_support;

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sa_mdp::{
    Mdp, Objective,
    problems::{self, Inventory},
    solve::{AverageSolution, solve_average, solve_average_by_pairs},
};
use solve_support::{assert_within, largest, model};

/// Solves a model, and checks that the bounds say something.
#[track_caller]
fn solved(mdp: &Mdp) -> AverageSolution {
    let solution = solve_average(mdp).unwrap();
    let scale = largest(&solution.bias.values) + largest(&solution.gain) + 1.0;
    let errors = (solution.gain_error, solution.bias.value_error(0));
    assert!(
        errors.0 <= 1e-9 * scale && errors.1 <= 1e-6 * scale,
        "{errors:?} at {scale}"
    );
    solution
}

#[track_caller]
fn assert_exact(mdp: &Mdp, gain: &[f64], bias: &[f64]) -> AverageSolution {
    let solution = solved(mdp);
    assert_within(&solution.gain, gain, solution.gain_error);
    assert_within(&solution.bias.values, bias, solution.bias.value_error(0));
    solution
}

#[test]
fn a_long_cycle_has_a_sawtooth_for_its_bias() {
    let n = 1000;
    let ring = model((0..n).map(|s| (s, 0, (s + 1) % n, 1.0, f64::from(s == n - 1))));
    let bias: Vec<_> = (0..n).map(|s| (s as f64 - 499.5) / 1000.0).collect();
    assert_exact(&ring, &[0.001; 1000], &bias);
}

#[test]
fn the_end_is_a_class_that_pays_nothing() {
    // State 0 pays 5 to end, or loses 1 for ever. State 1 may gain 2 for ever, or join state 0.
    let mdp = model([
        (0, 0, 2, 1.0, 5.0),
        (0, 1, 0, 1.0, -1.0),
        (1, 0, 0, 1.0, 100.0),
        (1, 1, 1, 1.0, 2.0),
    ]);
    let solution = assert_exact(&mdp, &[0.0, 2.0, 0.0], &[5.0, 0.0, 0.0]);
    assert_eq!(solution.bias.policy, [Some(0), Some(3), None]);
    let q_values = [5.0, 4.0, f64::NEG_INFINITY, 0.0];
    assert_within(
        &solution.bias.q_values,
        &q_values,
        solution.bias.error_bound,
    );
    assert_exact(
        &mdp.with_objective(Objective::Costs),
        &[-1.0, -1.0, 0.0],
        &[0.0, 101.0],
    );
    assert_exact(&problems::frozen_lake(), &[0.0; 16], &[14.0 / 17.0]);
}

#[test]
fn the_least_chance_of_a_worse_class_is_avoided() {
    let mdp = model([
        (0, 0, 0, 1.0, 1.0),
        (0, 1, 0, 1.0, 2.0),
        (0, 1, 1, 1e-20, 2.0),
        (1, 0, 1, 1.0, 0.0),
    ]);
    assert_eq!(
        assert_exact(&mdp, &[1.0, 0.0], &[0.0, 0.0]).bias.policy[0],
        Some(0)
    );
}

#[test]
fn a_ruinous_action_hides_no_digits() {
    let mdp = model([
        (0, 0, 1, 1.0, 3.0),
        (0, 1, 1, 1.0, -1e15),
        (1, 0, 0, 1.0, 1.0),
    ]);
    assert_exact(&mdp, &[2.0, 2.0], &[0.5, -0.5]);
}

#[test]
fn large_models_keep_their_bounds() {
    // Swimming up, the chain's shares rise threefold a state, and the top has 3/7 of the one below.
    let top = (3.0 / 7.0) / (3.0 / 7.0 + 1.5);
    assert_exact(&problems::river_swim(5000).unwrap(), &[3000.0 * top], &[]);
    // Cutting at age 1 earns 1 on 0.9 of every 1.9 steps.
    assert_exact(&problems::forest(5000, 0.1).unwrap(), &[0.9 / 1.9], &[]);
    for branching in [1, 2, 5] {
        solved(&problems::garnet(5000, 3, branching, 1).unwrap());
    }
    for entry in problems::catalogue() {
        solved(&problems::by_name(entry.name, None).unwrap().mdp);
    }
}

/// A walk on a line that can be pushed either way, and is paid at both ends. Crossing against the push
/// takes about 9ⁿ steps, so the bias of the policy that heads for the nearer end is beyond rounding.
#[test]
fn two_distant_regions_that_tie_still_give_the_gain() {
    for (n, edge) in [(101, 0.0), (101, 1e-9), (2001, 0.0)] {
        let pays = |s: usize| f64::from(s == 0) + f64::from(s == n - 1) * (1.0 + edge);
        let mdp = model((0..n).flat_map(|s| {
            let (left, right) = (s.saturating_sub(1), (s + 1).min(n - 1));
            [
                (0, left, 0.9),
                (0, right, 0.1),
                (1, left, 0.1),
                (1, right, 0.9),
            ]
            .map(|(action, next, p)| (s, action, next, p, pays(s)))
        }));
        let solution = solve_average(&mdp).unwrap();
        assert!(solution.gain_error < 1e-8, "{}", solution.gain_error);
        let best = vec![8.0 / 9.0 * (1.0 + edge); n];
        assert_within(&solution.gain, &best, solution.gain_error + 1e-15);
    }
}

/// The figures are the optima of the linear programs, from SciPy's HiGHS.
#[test]
fn linear_programs_agree() {
    let queue = solved(&problems::access_control(10, 0.06).unwrap());
    assert_within(&queue.gain, &[2.7476419506; 44], 1e-8);

    // Three closed rings, which can be periodic, and twelve states that choose among them.
    let rows = (0..24).flat_map(|s: usize| (0..2).map(move |a: usize| (s, a)));
    let mdp = model(rows.flat_map(|(s, a)| {
        let ahead = |steps: usize| s / 4 * 4 + (s + steps) % 4;
        let sure = 0.75 * a as f64;
        let outcomes = if s < 12 {
            [(ahead(1), 0.25), (ahead(1), sure), (ahead(2), 0.75 - sure)]
        } else {
            [
                (7 * s + 5 * a, 0.5),
                (5 * s + a + 1, 0.25),
                (s + 3 * a + 2, 0.25),
            ]
        };
        outcomes.map(|(next, p)| (s, a, next % 24, p, ((s * s + 3 * a) % 11) as f64))
    }));
    let expected = [
        6.384615384615,
        6.384615384615,
        6.384615384615,
        6.384615384615,
        7.0,
        7.0,
        7.0,
        7.0,
        5.461538461538,
        5.461538461538,
        5.461538461538,
        5.461538461538,
        6.817847091932,
        6.724108818011,
        6.75009380863,
        6.818011257036,
        6.154221388368,
        6.8404315197,
        6.846904315197,
        6.615759849906,
        6.771857410882,
        6.235025797373,
        6.543714821764,
        6.709333958724,
    ];
    assert_within(&solved(&mdp).gain, &expected, 1e-9);
}

/// The average cost of ordering up to `top` at or below `low`, by the renewal theorem.
fn cost_of_ordering(inventory: Inventory, low: usize, top: usize) -> f64 {
    let mut chances = vec![(-inventory.demand).exp()];
    for count in 1..200 {
        chances.push(chances[count - 1] * inventory.demand / count as f64);
    }
    let period = |level: usize| -> f64 {
        let cost = |left: f64| (inventory.holding * left).max(-inventory.shortage * left);
        (0..200)
            .map(|sold| chances[sold] * cost(level as f64 - sold as f64))
            .sum()
    };
    // The expected periods that start with each amount sold since the order.
    let mut periods: Vec<f64> = Vec::new();
    for sold in 0..top - low {
        let arriving: f64 = (0..sold)
            .map(|before| periods[before] * chances[sold - before])
            .sum();
        periods.push((f64::from(sold == 0) + arriving) / (1.0 - chances[0]));
    }
    let costs = periods
        .iter()
        .enumerate()
        .map(|(sold, count)| count * period(top - sold));
    (inventory.order + costs.sum::<f64>()) / periods.iter().sum::<f64>()
}

#[test]
fn the_inventory_matches_the_best_s_s_rule() {
    let inventory = Inventory::default();
    let rules = (0..20).flat_map(|low| (low + 1..=50).map(move |top| (low, top)));
    let costs = rules.map(|(low, top)| (cost_of_ordering(inventory, low, top), low, top));
    let (cost, low, top) = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    assert_eq!((low, top), (6, 40));
    let mdp = inventory.model().unwrap();
    let solution = solved(&mdp);
    assert_within(&solution.gain, &[cost; 52], 1e-10);
    for (state, level) in solution.bias.actions(&mdp).into_iter().enumerate() {
        assert_eq!(level, Some(if state <= low + 1 { top } else { state - 1 }));
    }
}

/// A policy's gain and bias, by squaring its lazy chain.
fn by_squaring(mdp: &Mdp, policy: &[Option<usize>]) -> (Array1<f64>, Array1<f64>) {
    let size = mdp.end() + 1;
    let mut power = Array2::<f64>::eye(size);
    let mut rewards = Array1::<f64>::zeros(size);
    for (state, pair) in policy.iter().enumerate() {
        for outcome in pair.iter().flat_map(|&pair| mdp.outcomes(pair)) {
            power[[state, state]] -= outcome.probability / 2.0;
            power[[state, outcome.next]] += outcome.probability / 2.0;
            rewards[state] += outcome.probability * outcome.reward;
        }
    }
    let mut total = rewards.clone();
    for _ in 0..15 {
        total = &total + &power.dot(&total);
        power = power.dot(&power);
        for mut row in power.rows_mut() {
            let sum = row.sum();
            row /= sum;
        }
    }
    let gain = power.dot(&rewards);
    // A lazy chain takes twice as long over everything.
    let bias = (total - &gain * 32768.0) / 2.0;
    (gain, bias)
}

#[test]
fn no_policy_of_a_small_model_does_better() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(15);
    let mut uneven = 0;
    for _ in 0..400 {
        let states = rng.random_range(1..=5);
        let mut rows = Vec::new();
        for (state, action) in (0..states).flat_map(|state| [(state, 0), (state, 1)]) {
            let reward = f64::from(rng.random_range(-3..=3));
            let shares: &[f64] = if rng.random() { &[1.0] } else { &[0.25, 0.75] };
            for &share in shares {
                // Moves lean upwards, which makes several classes. The last state is the end.
                let next = rng.random_range(state / 2 * 2..states + usize::from(states % 2 == 1));
                rows.push((state, action, next, share, reward));
            }
        }
        let mdp = model(rows);
        let solution = solved(&mdp);
        let mut best = vec![f64::NEG_INFINITY; states];
        for choice in 0..1 << states {
            let policy: Vec<_> = (0..states)
                .map(|s| Some(2 * s + (choice >> s & 1)))
                .collect();
            for (best, gain) in best.iter_mut().zip(by_squaring(&mdp, &policy).0) {
                *best = best.max(gain);
            }
        }
        assert_within(&solution.gain, &best, solution.gain_error + 1e-13);
        let (gain, bias) = by_squaring(&mdp, &solution.bias.policy);
        assert_within(&gain.to_vec(), &best, 1e-12);
        assert_within(&bias.to_vec(), &solution.bias.values, 1e-9);
        for state in 0..states {
            let q_values = &solution.bias.q_values[mdp.pairs(state)];
            assert_within(&[q_values[0].max(q_values[1])], &[bias[state]], 1e-9);
        }
        uneven += usize::from(best.iter().any(|gain| (gain - best[0]).abs() > 1e-6));
    }
    assert!(uneven > 50, "only {uneven} models have several gains");
}

/// Sweeps centre these biases as they sum them. In the queue, the first choice of an anchor is a rare state.
#[test]
fn the_bias_of_a_chain_that_mixes_averages_to_nothing() {
    for name in ["garnet:150,3,5", "garnet:120,2,2", "access-control:40"] {
        let mdp = sa_mdp::problems::by_name(name, None).unwrap().mdp;
        let found = solve_average(&mdp).unwrap().bias;
        let (_, bias) = by_squaring(&mdp, &found.policy);
        assert!(found.error_bound < 1e-9, "{name}: {}", found.error_bound);
        for (found, exact) in found.values.iter().zip(bias) {
            assert!((found - exact).abs() < 1e-9, "{name}: {found} and {exact}");
        }
    }
}

/// A model of 60 states whose pairs share twelve rows of 40 outcomes. Each row keeps to one half of the states, but for
/// a chance of `crossing` to the other and one of `ending`.
fn with_afterstates(seed: u64, crossing: f64, ending: f64) -> Mdp {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut shared = Vec::new();
    for half in (0..12).map(|row| row % 2) {
        // The last row differs from an earlier one only in its second and third outcomes.
        let mut row: Vec<_> = (0..40)
            .map(|place| (30 * half + place % 30, rng.random_range(1.0..2.0)))
            .collect();
        if shared.len() == 11 {
            row.clone_from(&shared[9]);
            (row[1].1, row[2].1) = (row[2].1, row[1].1);
        } else {
            let total: f64 = row.iter().map(|outcome| outcome.1).sum();
            for outcome in &mut row {
                outcome.1 *= (1.0 - crossing - ending) / total;
            }
            row.extend([(30 * (1 - half), crossing), (60, ending)]);
            row.retain(|outcome| outcome.1 > 0.0);
        }
        shared.push(row);
    }
    let mut rows = Vec::new();
    for (state, action) in (0..60).flat_map(|state| [(state, 0), (state, 1)]) {
        let (row, reward) = (2 * rng.random_range(0..6) + state / 30, rng.random());
        rows.extend(
            shared[row]
                .iter()
                .map(|&(next, p)| (state, action, next, p, reward)),
        );
    }
    model(rows)
}

#[test]
fn pairs_that_share_their_outcomes_get_the_same_answer() {
    let built_in = ["access-control:30", "access-control:40,0.02", "inventory"];
    let built_in = built_in.map(|name| problems::by_name(name, None).unwrap().mdp);
    // One class that mixes quickly or slowly, two classes, and an end.
    let shapes = [(0.4, 0.0), (0.01, 0.0), (0.0, 0.0), (0.1, 0.01)];
    let random = (0..3).flat_map(|seed| shapes.map(|it| with_afterstates(seed, it.0, it.1)));
    for mdp in built_in.into_iter().chain(random) {
        let (shared, apart) = (solved(&mdp), solve_average_by_pairs(&mdp).unwrap());
        // Other roundings show that the rows were shared.
        assert_ne!(shared, apart);
        assert_within(
            &shared.gain,
            &apart.gain,
            shared.gain_error + apart.gain_error,
        );
        let (shared, apart) = (shared.bias, apart.bias);
        assert!(shared.error_bound < 1e-8, "{}", shared.error_bound);
        assert_within(
            &shared.q_values,
            &apart.q_values,
            shared.error_bound + apart.error_bound,
        );
        let (_, bias) = by_squaring(&mdp, &shared.policy);
        assert_within(&bias.to_vec(), &shared.values, 1e-8);
    }
}
