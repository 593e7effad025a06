//! Models large enough to need threads, leaps, incomplete factors and no recursion.

mod solve_support;

use rand::{Rng, SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use sa_mdp::{
    Mdp, problems,
    solve::{SolveError, solve, termination_weights, visiting_distribution},
};
use solve_support::{Row, assert_values, assert_within, largest, model, solved, uniform_chain};

/// A model on given transitions whose optimal values are whole numbers drawn in advance.
///
/// `successor(state, action, rng)` draws one of a pair's `branching` equally likely outcomes. Each
/// reward is `V(s) − γV(s')`, less a penalty on all actions but one.
fn planted(
    states: usize,
    branching: usize,
    discount: f64,
    successor: impl Fn(usize, usize, &mut Xoshiro256PlusPlus) -> usize,
) -> (Mdp, Vec<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut values: Vec<_> = (0..states)
        .map(|_| f64::from(rng.random_range(-99..99)))
        .collect();
    values.push(0.0);
    let mut rows = vec![];
    for state in 0..states {
        let best = rng.random_range(0..3);
        for action in 0..3 {
            let penalty = if action == best {
                0.0
            } else {
                rng.random_range(0.001..1.0)
            };
            for _ in 0..branching {
                let next = successor(state, action, &mut rng);
                let reward = values[state] - discount * values[next] - penalty;
                rows.push((state, action, next, 1.0 / branching as f64, reward));
            }
        }
    }
    values.pop();
    (model(rows), values)
}

/// With these, the planted rewards are exact.
const DISCOUNTS: [f64; 3] = [0.875, 1.0 - 1.0 / 128.0, 1.0 - 1.0 / 1024.0];

fn grid_step(side: usize, cell: usize, direction: usize) -> usize {
    let (row, column) = (cell / side, cell % side);
    match direction % 4 {
        0 => row * side + column.saturating_sub(1),
        1 => (row + 1).min(side - 1) * side + column,
        2 => row * side + (column + 1).min(side - 1),
        _ => row.saturating_sub(1) * side + column,
    }
}

#[test]
fn planted_values_are_found_on_every_kind_of_graph() {
    const STATES: usize = 1600;
    type Successor = fn(usize, usize, &mut Xoshiro256PlusPlus) -> usize;
    let anywhere: Successor = |_, _, rng| rng.random_range(0..STATES);
    let or_the_end: Successor = |_, _, rng| rng.random_range(0..=STATES);
    let band: Successor = |s, _, rng| (s + rng.random_range(0..13)).saturating_sub(6) % STATES;
    let grid: Successor = |s, action, rng| grid_step(40, s, action + rng.random_range(0..3));
    let clusters: Successor = |s, _, rng| {
        let size = if rng.random_bool(0.002) { STATES } else { 200 };
        s / size * size + rng.random_range(0..size)
    };
    let kinds = [
        (1, anywhere),
        (2, anywhere),
        (8, or_the_end),
        (4, band),
        (8, grid),
        (4, clusters),
    ];
    for (branching, successor) in kinds {
        for discount in DISCOUNTS {
            let (mdp, values) = planted(STATES, branching, discount, successor);
            assert_values(&mdp, discount, &values);
        }
    }
    let (mdp, values) = planted(STATES, 8, 1.0, or_the_end);
    assert_values(&mdp, 1.0, &values);
}

#[test]
fn a_long_ring() {
    const STATES: usize = 100_000;
    let ring = model((0..STATES).map(|state| (state, 0, (state + 1) % STATES, 1.0, 1.0)));
    assert_values(&ring, 0.9, &[10.0; STATES]);
    assert_values(&ring, 1.0, &[f64::INFINITY; STATES]);
}

#[test]
fn a_slowly_absorbing_walk() {
    const LAST: usize = 30_000;
    let walk = model((1..LAST).flat_map(|s| [s - 1, s + 1].map(|next| (s, 0, next, 0.5, 1.0))));
    let times: Vec<_> = (0..LAST)
        .map(|state| (state * (LAST - state)) as f64)
        .collect();
    let solution = assert_values(&walk, 1.0, &times);
    assert_within(
        &termination_weights(&walk).unwrap(),
        &times[1..],
        1e4 * solution.error_bound,
    );
}

#[test]
fn a_shuffled_corridor_with_its_prize_at_the_far_end() {
    const STATES: usize = 50_000;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut label: Vec<_> = (0..STATES).collect();
    label.shuffle(&mut rng);
    let (discount, consolation) = (1.0 - 1.0 / 8192.0_f64, 1.0 / 64.0);
    let mut expected = vec![0.0; STATES];
    let mut rows: Vec<Row> = vec![];
    for place in 0..STATES {
        let (onward, last) = (rng.random_range(0..2), place == STATES - 1);
        let prize = f64::from(last);
        rows.push((
            label[place],
            onward,
            label[place + usize::from(!last)],
            1.0,
            prize,
        ));
        rows.push((
            label[place],
            1 - onward,
            label[place.saturating_sub(1)],
            1.0,
            consolation,
        ));
        let wait = discount.powf((STATES - 1 - place) as f64);
        expected[label[place]] = 8192.0 * wait.max(consolation);
    }
    assert_values(&model(rows), discount, &expected);
}

#[test]
fn a_long_river_matches_value_iteration() {
    let river = problems::river_swim(400).unwrap();
    let mut values = vec![0.0; 400];
    for _ in 0..4000 {
        let q = |pair| {
            river
                .outcomes(pair)
                .map(|o| o.probability * (o.reward + 0.99 * values[o.next]))
        };
        let best = |state| {
            river
                .pairs(state)
                .map(|pair| q(pair).sum())
                .fold(0.0, f64::max)
        };
        values = (0..400).map(best).collect();
    }
    assert_within(
        &solved(&river, 0.99).values,
        &values,
        1e-10 * largest(&values),
    );
    solved(&problems::river_swim(30_000).unwrap(), 0.9999);
}

#[test]
fn shortest_paths_on_a_grid() {
    const SIDE: usize = 100;
    let moves = |cell| (0..4).map(move |way| (cell, way, grid_step(SIDE, cell, way), 1.0, -1.0));
    let grid = model((1..SIDE * SIDE).flat_map(moves));
    let values: Vec<_> = (0..SIDE * SIDE)
        .map(|c| -((c / SIDE + c % SIDE) as f64))
        .collect();
    assert_values(&grid, 1.0, &values);
}

#[test]
fn ties_with_astronomical_waits_never_give_a_false_bound() {
    // Every policy wins 1 in the end, but one that drifts away takes about 9^states steps.
    for states in [5, 15, 60, 400] {
        let rows = (1..=states).flat_map(|state| {
            let (down, up, prize) = (state - 1, states.min(state + 1), f64::from(state == 1));
            let moves = move |(action, p)| {
                [
                    (state, action, down, p, prize),
                    (state, action, up, 1.0 - p, 0.0),
                ]
            };
            [(0, 0.1), (1, 0.9)].into_iter().flat_map(moves)
        });
        let solution = solve(&model(rows), 1.0).unwrap();
        assert_within(
            &solution.values[1..],
            &vec![1.0; states],
            solution.error_bound,
        );
        assert!(states > 5 || solution.error_bound < 1e-10);
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let garnet = problems::garnet(12_000, 2, 10, 3).unwrap();
    let (ending, _) = planted(13_000, 8, 0.999, |_, _, rng| {
        rng.random_range(0..13_010).min(13_000)
    });
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            let shares = visiting_distribution(&uniform_chain(&garnet), &[1.0; 12_000]).unwrap();
            (solved(&garnet, 0.9999), solved(&ending, 0.999), shares)
        })
    });
    assert!(one == three);
}

#[test]
fn probabilities_of_wildly_different_sizes_end_in_an_answer_or_an_error() {
    const STATES: usize = 300;
    for seed in 0..40 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut rows = vec![];
        for (state, action) in (0..STATES).flat_map(|state| (0..3).map(move |a| (state, a))) {
            let weights = [(); 4].map(|()| rng.random::<f64>().powi(12) + 1e-14);
            for weight in weights {
                let next = (state + STATES - 1 + rng.random_range(0..5)) % (STATES + 1);
                rows.push((
                    state,
                    action,
                    next,
                    weight / weights.iter().sum::<f64>(),
                    -1.0,
                ));
            }
        }
        match solve(&model(rows), 1.0) {
            Ok(found) => assert!(found.q_values.iter().all(|&q| q <= found.error_bound - 1.0)),
            Err(error) => {
                assert!(matches!(
                    error,
                    SolveError::IllConditioned { .. } | SolveError::Overflow
                ));
            }
        }
    }
}
