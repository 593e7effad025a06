//! Building models from transitions and from arrays.

mod mdp_support;

use mdp_support::{assert_close, assert_refused, values};
use ndarray::{Array3, ArrayView, Dimension, array};
use sa_mdp::{Layout, MAX_SIZE, Mdp, MdpError, Objective, Transition};

const INF: f64 = f64::INFINITY;

fn row(state: usize, action: usize, next: usize, probability: f64, reward: f64) -> Transition {
    Transition {
        state,
        action,
        next: Some(next),
        probability,
        reward,
    }
}

#[test]
fn bad_numbers_are_refused() {
    for p in [f64::NAN, INF, -INF, -0.25] {
        let result = Mdp::from_transitions([row(3, 2, 0, 1.0, 0.0), row(3, 2, 0, p, 0.0)]);
        assert_refused(result, &["state 3, action 2", &format!("probability {p}")]);
    }
    for reward in [f64::NAN, INF, -INF, 1.1e100, -1.1e100] {
        let result = Mdp::from_transitions([row(0, 0, 0, 1.0, reward)]);
        assert!(matches!(result, Err(MdpError::BadReward { .. })));
    }
    assert_refused(
        Mdp::from_transitions([row(0, 0, 0, 1.0, 1.0); 2]),
        &["sum to 2,"],
    );
    assert_eq!(Mdp::from_transitions([]), Err(MdpError::Empty));
    assert_eq!(
        Mdp::from_transitions([row(0, 0, 0, 0.0, 1.0)]),
        Err(MdpError::Empty)
    );
}

#[test]
fn sizes_past_the_limit_are_refused_at_once() {
    let too_large = |result| matches!(result, Err(MdpError::TooLarge { .. }));
    for n in [MAX_SIZE, u32::MAX as usize, usize::MAX] {
        for row in [
            row(n, 0, 0, 1.0, 0.0),
            row(0, n, 0, 1.0, 0.0),
            row(0, 0, n, 1.0, 0.0),
        ] {
            assert!(too_large(Mdp::from_transitions([row])));
        }
    }
    assert!(too_large(Mdp::from_transitions(std::iter::repeat(row(
        0, 0, 0, 1.0, 0.0
    )))));
}

#[test]
fn outcomes_keep_their_order_and_stay_apart() {
    let rows = [
        row(1, 0, 2, 0.25, -100.0),
        row(0, 0, 1, 1.0, 0.0),
        row(1, 0, 1, 0.0, 7.0),
        row(1, 0, 0, 0.5, 3.0),
        row(1, 0, 2, 0.25, -1.0),
    ];
    let mdp = Mdp::from_transitions(rows).unwrap();
    let outcomes: Vec<_> = mdp.outcomes(1).map(|o| (o.next, o.reward)).collect();
    assert_eq!(outcomes, [(mdp.end(), -100.0), (0, 3.0), (mdp.end(), -1.0)]);
}

#[test]
fn rounded_probabilities_are_made_to_sum_to_one() {
    for third in [f64::from(1.0_f32 / 3.0), 0.333_333_333_333_333_4] {
        let mdp = Mdp::from_transitions([row(0, 0, 0, third, 1.0); 3]).unwrap();
        assert_close(&values(&mdp, 0.9), &[10.0], 1e-11);
    }
}

/// pymdptoolbox's forest, as `P[action, state, next]`.
fn forest() -> Array3<f64> {
    array![
        [[0.1, 0.9, 0.0], [0.1, 0.0, 0.9], [0.1, 0.0, 0.9]],
        [[1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 0.0, 0.0]]
    ]
}

fn toolbox<D: Dimension>(p: &Array3<f64>, r: ArrayView<'_, f64, D>) -> Result<Mdp, MdpError> {
    Mdp::from_arrays(p.view(), r, Layout::Pymdptoolbox, Objective::Rewards)
}

#[test]
fn every_shape_of_rewards_gives_the_same_forest() {
    let (p, r) = (forest(), array![[0.0, 0.0], [0.0, 1.0], [4.0, 2.0]]);
    let mdp = toolbox(&p, r.view()).unwrap();
    assert_close(&values(&mdp, 0.9), &[26.244, 29.484, 33.484], 1e-9);

    let full = Array3::from_shape_fn((2, 3, 3), |(action, state, _)| r[[state, action]]);
    let by_state = full.view().permuted_axes([1, 0, 2]);
    let q = p.view().permuted_axes([1, 0, 2]);
    for same in [
        toolbox(&p, r.t()),
        toolbox(&p, full.view()),
        toolbox(&p, by_state),
        Mdp::from_arrays(q, r.view(), Layout::QuantEcon, Objective::Rewards),
        Mdp::from_arrays(q, by_state, Layout::QuantEcon, Objective::Rewards),
    ] {
        assert_eq!(same.as_ref(), Ok(&mdp));
    }
    // Waiting is optimal, so its rewards alone give the same values.
    let waiting = toolbox(&p, r.column(0)).unwrap();
    assert_close(&values(&waiting, 0.9), &[26.244, 29.484, 33.484], 1e-9);
}

#[test]
fn zero_rows_and_infinities_rule_actions_out() {
    let mut p = forest();
    p[[1, 0, 0]] = 0.0;
    let r = array![[0.0, 9.0], [-INF, 1.0], [4.0, 2.0]];
    let costs = -&r;
    let as_costs = Mdp::from_arrays(
        p.view(),
        costs.view(),
        Layout::Pymdptoolbox,
        Objective::Costs,
    );
    for mdp in [toolbox(&p, r.view()).unwrap(), as_costs.unwrap()] {
        let pairs: Vec<_> = (0..mdp.pair_count()).map(|q| mdp.action_name(q)).collect();
        assert_eq!(pairs, ["0", "1", "0", "1"]);
    }
    assert_refused(toolbox(&p, costs.view()), &["state 1, action 0", "inf"]);
    assert_refused(
        toolbox(&p, array![0.0, -INF, 0.0].view()),
        &["state 1 has no available action"],
    );
    assert_refused(
        toolbox(&p, array![0.0, 0.0, f64::NAN].view()),
        &["state 2", "NaN"],
    );
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    let r = array![0.0, 0.0, 0.0];
    let result = Mdp::from_arrays(
        forest().view(),
        r.view(),
        Layout::QuantEcon,
        Objective::Rewards,
    );
    assert_refused(result, &["[2, 3, 3]", "quantecon"]);
    assert_refused(
        toolbox(&forest(), array![1.0, 2.0].view()),
        &["[2]", "3 states"],
    );
    assert_refused(
        toolbox(&forest(), Array3::zeros((2, 3, 2)).view()),
        &["[2, 3, 2]"],
    );
    assert_eq!(
        toolbox(&Array3::zeros((0, 3, 3)), r.view()),
        Err(MdpError::Empty)
    );
    assert_eq!("QuantEcon".parse(), Ok(Layout::QuantEcon));
    assert_refused("scipy".parse::<Layout>(), &["scipy", "pymdptoolbox"]);
}
