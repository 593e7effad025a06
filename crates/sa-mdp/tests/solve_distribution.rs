//! Long-run shares of steps, against closed forms and the equations that define them.

mod solve_support;

use sa_mdp::{
    Mdp, problems,
    solve::{SolveError, visiting_distribution},
};
use solve_support::{assert_within, model, uniform_chain};

fn chain(rows: impl IntoIterator<Item = (usize, usize, f64)>) -> Mdp {
    model(
        rows.into_iter()
            .map(|(state, next, p)| (state, 0, next, p, 0.0)),
    )
}

/// Every share must be right to nine digits, and so every zero exactly.
#[track_caller]
fn assert_shares(chain: &Mdp, start: &[f64], weights: &[f64]) {
    let shares = visiting_distribution(chain, start).unwrap();
    let total: f64 = weights.iter().sum();
    assert_eq!(shares.len(), weights.len());
    for (share, weight) in shares.into_iter().zip(weights) {
        assert_within(&[share], &[weight / total], 1e-9 * weight / total);
    }
}

#[test]
fn a_periodic_class_with_transient_and_unreachable_states() {
    let rows = [
        (0, 1, 1.0),
        (1, 2, 0.25),
        (1, 3, 0.75),
        (2, 1, 1.0),
        (3, 1, 1.0),
        (4, 4, 1.0),
    ];
    assert_shares(
        &chain(rows),
        &[1.0, 0.0, 0.0, 0.0, 0.0],
        &[0.0, 4.0, 1.0, 3.0, 0.0],
    );
}

#[test]
fn an_episodic_walk_restarts() {
    let walk = problems::by_name("random-walk-5", None).unwrap();
    assert_shares(
        &walk.mdp,
        &walk.start_states.unwrap(),
        &[0.0, 1.0, 2.0, 3.0, 2.0, 1.0, 0.0],
    );
}

#[test]
fn closed_classes_share_the_episodes_that_do_not_end() {
    let rows = [
        (0, 1, 0.1),
        (0, 2, 0.3),
        (0, 4, 0.6),
        (1, 1, 1.0),
        (2, 3, 1.0),
        (3, 2, 1.0),
    ];
    assert_shares(
        &chain(rows),
        &[1.0, 0.0, 0.0, 0.0, 0.0],
        &[0.0, 1.0, 1.5, 1.5, 0.0],
    );
    assert_shares(
        &chain(rows),
        &[10.0, 2.0, 0.0, 0.0, 7.0],
        &[0.0, 3.0, 1.5, 1.5, 0.0],
    );
}

#[test]
fn tiny_shares_keep_their_digits() {
    let drift = |states: usize| {
        let up = move |state: usize| (state, (state + 1).min(states - 1), 0.8);
        chain((0..states).flat_map(|state| [(state, state.saturating_sub(1), 0.2), up(state)]))
    };
    let weights: Vec<_> = (0..200).map(|state| 4.0_f64.powi(state)).collect();
    assert_shares(&drift(200), &[1.0; 200], &weights);
    let shares = visiting_distribution(&drift(5000), &[1.0; 5000]).unwrap();
    assert!(shares[0] > 0.0 && (shares[4999] - 0.75).abs() < 1e-12);
}

#[test]
fn two_wells_that_almost_never_meet() {
    let rows = [(0, 0, 1.0), (0, 1, 1e-30), (1, 1, 1.0), (1, 0, 3e-30)];
    assert_shares(&chain(rows), &[0.0, 1.0], &[3.0, 1.0]);
}

#[test]
fn a_walk_on_a_grid_visits_cells_by_their_degree() {
    const SIDE: usize = 40;
    let neighbours = |cell: usize| -> Vec<usize> {
        let gap = |other: usize| {
            (cell / SIDE).abs_diff(other / SIDE) + (cell % SIDE).abs_diff(other % SIDE)
        };
        (0..SIDE * SIDE).filter(|&other| gap(other) == 1).collect()
    };
    let degrees: Vec<_> = (0..SIDE * SIDE)
        .map(|cell| neighbours(cell).len() as f64)
        .collect();
    let steps = (0..SIDE * SIDE).flat_map(|c| neighbours(c).into_iter().map(move |next| (c, next)));
    let walk = chain(steps.map(|(cell, next)| (cell, next, 1.0 / degrees[cell])));
    assert_shares(&walk, &[1.0; SIDE * SIDE], &degrees);
}

#[test]
fn one_step_leaves_the_shares_of_random_chains_unchanged() {
    for (seed, states) in (0..60).zip([3, 10, 2000].into_iter().cycle()) {
        let branching = 1 + seed as usize / 20;
        let chain = problems::garnet(states, 1, branching, seed).unwrap();
        let shares = visiting_distribution(&chain, &vec![1.0; states]).unwrap();
        let mut later = vec![0.0; states];
        for (state, share) in shares.iter().enumerate() {
            chain
                .outcomes(state)
                .for_each(|o| later[o.next] += share * o.probability);
        }
        assert_within(&later, &shares, 1e-13);
        assert_within(&[shares.iter().sum()], &[1.0], 1e-13);
    }
}

#[test]
fn bad_input_is_refused() {
    let lake = problems::frozen_lake();
    let error = |mdp: &Mdp, start: &[f64]| visiting_distribution(mdp, start).unwrap_err();
    assert_eq!(
        error(&lake, &[1.0; 16]),
        SolveError::NotAChain {
            state: "0".into(),
            actions: 4
        }
    );
    let chain = uniform_chain(&lake);
    assert_eq!(
        error(&chain, &[1.0]),
        SolveError::StartLength {
            given: 1,
            states: 16
        }
    );
    assert_eq!(
        error(&chain, &[-1.0; 16]),
        SolveError::BadStart {
            state: "0".into(),
            value: -1.0
        }
    );
    assert!(matches!(
        error(&chain, &[f64::NAN; 16]),
        SolveError::BadStart { .. }
    ));
    let goal: Vec<_> = (0..16).map(|state| f64::from(state == 15)).collect();
    assert_eq!(error(&chain, &goal), SolveError::EmptyStart);
}
