//! The exact mean-square error of TD(0), against closed forms and sums over every path.

use ndarray::array;
use sa_core::{Operator, Stepsize};
use sa_mdp::{Mdp, Transition, problems};
use sa_operators::{AsyncQLearning, LinearTd, QLearning};

const DISCOUNT: f64 = 0.8;

/// By state: the next state, its probability and the reward.
const MOVES: [[(usize, f64, f64); 2]; 2] = [
    [(0, 0.25, 1.0), (1, 0.75, -1.0)],
    [(0, 0.5, 3.0), (1, 0.5, 0.0)],
];

fn chain() -> Mdp {
    let of_state =
        |state: usize| MOVES[state].map(|(next, p, r)| Transition::new(state, 0, next, p, r));
    Mdp::from_transitions([0, 1].into_iter().flat_map(of_state)).unwrap()
}

fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = |(a, b): (&f64, &f64)| (a / b - 1.0).abs() < tolerance;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} against {expected:?}"
    );
}

#[test]
fn a_table_has_the_mean_square_of_all_its_paths() {
    const STEPS: u64 = 6;
    let (start, rates) = ([2.0, -1.0], [0.25, 0.75]);
    let stepsize = Stepsize::harmonic(2.0, 3.0).unwrap();
    let every = QLearning::new(chain(), DISCOUNT).unwrap();
    let one = AsyncQLearning::new(chain(), DISCOUNT, Some(&rates)).unwrap();
    for (operator, draws_all) in [(&every as &dyn Operator, true), (&one, false)] {
        let mut paths = vec![(1.0, start)];
        for s in (0..STEPS).map(|step| stepsize.at(step)) {
            let branch = |&(weight, x): &(f64, [f64; 2])| {
                let moved = |state: usize, outcome: usize| {
                    let (next, p, reward) = MOVES[state][outcome];
                    (p, x[state] + s * (reward + DISCOUNT * x[next] - x[state]))
                };
                [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(a, b)| {
                    if draws_all {
                        let ((p, first), (q, second)) = (moved(0, a), moved(1, b));
                        return (weight * p * q, [first, second]);
                    }
                    let ((p, value), mut x) = (moved(a, b), x);
                    x[a] = value;
                    (weight * rates[a] * p, x)
                })
            };
            paths = paths.iter().flat_map(branch).collect();
        }
        let rms = |state: usize| {
            let error = |x: &[f64; 2]| x[state] - operator.fixed_point()[state];
            let squares = paths.iter().map(|(weight, x)| weight * error(x).powi(2));
            squares.sum::<f64>().sqrt()
        };
        let found = operator.exact_errors((&start[..]).into(), &stepsize, &[STEPS]);
        assert_near(&found, &[rms(0).max(rms(1))], 1e-9);
    }
}

/// A custom stepsize is followed one step at a time.
#[test]
fn leaps_agree_with_single_steps() {
    let features = array![[1.0, 0.5], [0.2, 1.0]];
    let operators: [Box<dyn Operator>; 3] = [
        Box::new(QLearning::new(chain(), DISCOUNT).unwrap()),
        Box::new(AsyncQLearning::new(chain(), DISCOUNT, None).unwrap()),
        Box::new(LinearTd::new(&chain(), DISCOUNT, features.view(), None).unwrap()),
    ];
    let (start, steps) = (array![30.0, -5.0], [10, 300, 4000, 20_000]);
    for operator in operators {
        for (beta, h, power) in [
            (20.0, 40.0, 1.0),
            (1.0, 2.0, 0.3),
            (0.002, 1.0, 0.0),
            (0.3, 1.0, 0.0),
        ] {
            let built_in = Stepsize::polynomial(beta, h, power).unwrap();
            let custom = Stepsize::custom(move |step| beta / (step as f64 + h).powf(power));
            let [by_leaps, by_steps] =
                [built_in, custom].map(|it| operator.exact_errors(start.view(), &it, &steps));
            assert_eq!(by_steps.len(), steps.len());
            assert_near(&by_leaps, &by_steps, 1e-5);
        }
    }
}

/// A coin's error at discount 1/2 obeys `V⁺ = (1 − s/2)²V + s²/4`.
#[test]
fn a_coin_has_its_closed_forms_at_any_horizon() {
    let toss = |reward| Transition::new(0, 0, 0, 0.5, reward);
    let coin = QLearning::new(Mdp::from_transitions([0.0, 1.0].map(toss)).unwrap(), 0.5).unwrap();
    let last = 1e15;
    for (beta, power, variance) in [
        (4.0, 1.0, 4.0 / (3.0 * last)),
        (1.0, 0.6, 1e-9 / 4.0),
        (0.05, 0.0, 0.05 * 0.05 / 4.0 / (1.0 - 0.975 * 0.975)),
    ] {
        let stepsize = Stepsize::polynomial(beta, 8.0, power).unwrap();
        let found = coin.exact_errors(array![0.0].view(), &stepsize, &[last as u64]);
        assert_near(&found, &[f64::sqrt(variance)], 1e-5);
    }
}

#[test]
fn a_table_with_choices_has_none() {
    let forest = QLearning::new(problems::forest(3, 0.1).unwrap(), DISCOUNT).unwrap();
    let stepsize = Stepsize::constant(0.1).unwrap();
    assert!((forest.exact_errors(forest.fixed_point(), &stepsize, &[1])).is_empty());
}
