//! Every stated constant, against the exact contraction ratio and the exact noise, by enumeration.

use sa_operators::{
    AsyncQLearning, LinearTd, Loss, Mdp, Objective, Operator, OperatorError, QLearning, Regression,
    Term, Transition, affine,
    ndarray::{Array1, Array2, array},
    problems,
    rand::Rng,
    sa_core::{Generator, NoiseAssumption, NoiseModel, Norm, norms::largest, stream},
};

/// The law of a sample at a point, as independent parts. Each part lists probabilities and vectors,
/// and a sample is the sum of one vector from each part.
type Law = Vec<Vec<(f64, Array1<f64>)>>;

fn unit(dim: usize, index: usize, value: f64) -> Array1<f64> {
    Array1::from_shape_fn(dim, |i| if i == index { value } else { 0.0 })
}

fn targets(mdp: &Mdp, discount: f64, q: &Array1<f64>, pair: usize) -> Vec<(f64, f64)> {
    targets_by(best, mdp, discount, q, pair)
}

fn best(q: &[f64]) -> f64 {
    q.iter().copied().fold(f64::MIN, f64::max)
}

fn targets_by(
    value: fn(&[f64]) -> f64,
    mdp: &Mdp,
    discount: f64,
    q: &Array1<f64>,
    pair: usize,
) -> Vec<(f64, f64)> {
    let sign = mdp.objective().sign();
    let value = |state| {
        if state == mdp.end() {
            0.0
        } else {
            sign * value(&Vec::from_iter(mdp.pairs(state).map(|pair| sign * q[pair])))
        }
    };
    mdp.outcomes(pair)
        .map(|o| (o.probability, o.reward + discount * value(o.next)))
        .collect()
}

/// The worst ratio of truth to claim for: λ, a coordinate's deviation and size, the root mean square,
/// and the multiplicative and additive σ.
fn ratios(operator: &dyn Operator, law: impl Fn(&Array1<f64>) -> Law) -> [f64; 6] {
    let (dim, mut rng, mut worst) = (operator.dim(), stream(0, 0, 0), [0.0; 6]);
    let norm = operator.assumptions(operator.fixed_point()).unwrap().norm;
    let mean = |law: &Law| {
        law.iter()
            .flatten()
            .fold(Array1::zeros(dim), |sum, (p, x)| sum + x * *p)
    };
    let mut offset = |trial: usize| {
        let entry = |_| {
            if trial.is_multiple_of(3) {
                rng.random_range(-1.0..1.0)
            } else {
                [-1.0, 1.0][usize::from(rng.random_bool(0.6))]
            }
        };
        let mut x: Vec<f64> = (0..dim).map(entry).collect();
        norm.from_coordinates(&mut x);
        Array1::from(x) * [1e-3, 0.3, 3.0, 1e4][trial % 4]
    };
    for trial in 0..300 {
        let (x, step) = (&operator.fixed_point() + offset(trial), offset(trial + 1));
        let (stated, parts) = (operator.assumptions(x.view()).unwrap(), law(&x));
        let (image, mut applied) = (mean(&parts), x.clone());
        operator.apply(x.view(), applied.view_mut());
        assert!(norm.distance(&image, &applied) <= 1e-11 * (1.0 + norm.of(&x)));
        let ratio = norm.distance(&mean(&law(&(&x + &step))), &image) / norm.of(&step);

        // Every joint outcome, with its probability and its noise.
        let joint = parts.iter().fold(vec![(1.0, -image)], |all, part| {
            all.iter()
                .flat_map(|(p, sum)| part.iter().map(move |(q, y)| (p * q, sum + y)))
                .collect()
        });
        let (mut variances, mut size, mut square, mut top) = (vec![0.0; dim], 0f64, 0.0, 0f64);
        for (p, noise) in joint {
            let mut y = noise.to_vec();
            norm.to_coordinates(&mut y);
            variances
                .iter_mut()
                .zip(&y)
                .for_each(|(variance, y)| *variance += p * y * y);
            (size, square, top) = (
                size.max(largest(y)),
                square + p * norm.of(&noise).powi(2),
                top.max(norm.of(&noise)),
            );
        }
        let (r, noise, slack) = (
            norm.distance(&x, operator.fixed_point()),
            &stated.noise,
            1e-11 * (1.0 + norm.of(&x)),
        );
        let (profile, grown) = (noise.profile.unwrap(), norm.of(&x).hypot(1.0));
        let sigma = |assumption| {
            let derived = || stated.sigma(assumption);
            noise.stated(assumption).or_else(derived).unwrap()
        };
        let whole = (noise.root_mean_square.unwrap().at(r))
            .min(sigma(NoiseAssumption::MultiplicativeInMean) * grown);
        if let Some(rates) = noise.refinements.asynchrony {
            let deviation = largest(variances.iter().copied()).sqrt();
            assert!(deviation <= rates.greatest_rate.sqrt() * rates.deviation.at(r) + slack);
            // The rarest pair is the first.
            assert!(variances[0].sqrt() <= rates.least_rate.sqrt() * rates.deviation.at(r) + slack);
        }
        if let Some(pull) = noise.refinements.pull {
            // ⟨e, f(x) − x⟩ by polarisation, and E‖sample − x‖² as the squared mean plus the variance.
            let step = norm.distance(&applied, &x);
            let inner =
                (norm.distance(&applied, operator.fixed_point()).powi(2) - r * r - step * step)
                    / 2.0;
            assert!(
                inner <= -pull.strength * r * r + r * (slack + 2.0 * operator.fixed_point_error())
            );
            assert!((step * step + square).sqrt() <= pull.step.at(r) + slack);
        }
        let found = [
            (ratio, stated.contraction_factor + 1e-7),
            (largest(variances).sqrt(), profile.deviation.at(r)),
            (size, profile.size.at(r)),
            (square.sqrt(), whole),
            (top, sigma(NoiseAssumption::Multiplicative) * grown),
            (top, noise.additive.unwrap_or(f64::INFINITY)),
        ];
        worst = std::array::from_fn(|i| largest([worst[i], found[i].0 / (found[i].1 + slack)]));
    }
    worst
}

/// Three states with one or two actions, whose probabilities are often lopsided. Each pair may end.
fn random_model(rng: &mut Generator, must_end: bool) -> Mdp {
    let (mut rows, scale) = (Vec::new(), [0.0, 0.1, 5.0][rng.random_range(0..3)]);
    for (state, action) in [(0, 0), (0, 1), (1, 0), (2, 0)] {
        let weights: Vec<f64> = (0..rng.random_range(1..4))
            .map(|_| rng.random::<f64>().powi(3) + 0.01)
            .collect();
        for (i, weight) in weights.iter().enumerate() {
            let next =
                Some(rng.random_range(0..4)).filter(|&next| next < 3 && !(must_end && i == 0));
            rows.push(Transition {
                state,
                action,
                next,
                probability: weight / weights.iter().sum::<f64>(),
                reward: scale * rng.random_range(-1.0..1.0),
            });
        }
    }
    Mdp::from_transitions(rows)
        .unwrap()
        .with_objective([Objective::Rewards, Objective::Costs][rng.random_range(0..2)])
}

/// No ratio may exceed 1, and over the problems each must reach its figure in `close`.
fn assert_true_and_tight(all: impl Iterator<Item = [f64; 6]>, close: [f64; 6]) {
    let worst = all.fold([0.0; 6], |worst, ratios| {
        std::array::from_fn(|i| largest([worst[i], ratios[i]]))
    });
    assert!(
        worst
            .iter()
            .zip(close)
            .all(|(ratio, close)| (close..=1.0 + 1e-9).contains(ratio)),
        "{worst:?}"
    );
}

#[test]
fn synchronous_q_learning_discounted_and_shortest_path() {
    for discount in [0.8, 1.0] {
        let mut rng = stream(1, 0, 0);
        let models = (0..40)
            .map(|_| random_model(&mut rng, discount == 1.0))
            .chain([problems::detour()]);
        let all = models.map(|mdp| {
            let operator = QLearning::new(mdp, discount).unwrap();
            let (mdp, dim) = (operator.mdp(), operator.mdp().pair_count());
            let part = |q: &Array1<f64>, pair| {
                targets(mdp, discount, q, pair)
                    .into_iter()
                    .map(|(p, y)| (p, unit(dim, pair, y)))
                    .collect()
            };
            ratios(&operator, |q| (0..dim).map(|pair| part(q, pair)).collect())
        });
        assert_true_and_tight(all, [0.99, 0.99, 0.99, 0.9, 0.9, 0.9]);
    }
}

#[test]
fn other_state_values() {
    type Case = (
        fn(Mdp, f64) -> Result<QLearning, OperatorError>,
        fn(&[f64]) -> f64,
    );
    let cases: [Case; 3] = [
        (
            |mdp, discount| QLearning::soft(mdp, discount, 0.7),
            |q| {
                best(q)
                    + 0.7
                        * q.iter()
                            .map(|x| ((x - best(q)) / 0.7).exp())
                            .sum::<f64>()
                            .ln()
            },
        ),
        (
            |mdp, discount| QLearning::expected_sarsa(mdp, discount, &[0.25, 0.75, 1.0, 1.0]),
            |q| 0.25 * q[0] + 0.75 * q[q.len() - 1],
        ),
        (
            |mdp, discount| {
                QLearning::with_value(mdp, discount, |_, q| {
                    (Term::max_of(q) - 3.0).min(q[0] - 2.0)
                })
            },
            |q| (best(q) - 3.0).min(q[0] - 2.0),
        ),
    ];
    for (operator, value) in cases {
        let mut rng = stream(4, 0, 0);
        let all = [0.8, 1.0].repeat(10).into_iter().map(|discount| {
            let operator = operator(random_model(&mut rng, discount == 1.0), discount).unwrap();
            let (mdp, dim) = (operator.mdp(), operator.mdp().pair_count());
            let targets =
                |q: &Array1<f64>, pair| targets_by(value, mdp, discount, q, pair).into_iter();
            let mut q = Array1::zeros(dim);
            for _ in 0..20_000 {
                q = Array1::from_shape_fn(dim, |pair| targets(&q, pair).map(|(p, y)| p * y).sum());
            }
            let (off, claimed) = (
                largest(&q - &operator.fixed_point()),
                operator.fixed_point_error(),
            );
            assert!(off <= claimed + 1e-11 && claimed < 1e-7, "{off} {claimed}");
            let part = |q: &_, pair| {
                targets(q, pair)
                    .map(|(p, y)| (p, unit(dim, pair, y)))
                    .collect()
            };
            ratios(&operator, |q| (0..dim).map(|pair| part(q, pair)).collect())
        });
        assert_true_and_tight(all, [0.9, 0.9, 0.9, 0.5, 0.5, 0.5]);
    }
}

#[test]
fn a_state_value_that_no_bound_covers_is_refused() {
    type Value = for<'t> fn(usize, &[Term<'t>]) -> Term<'t>;
    let boltzmann_mean: Value = |_, q| {
        let weights = || q.iter().map(|x| (x - Term::max_of(q)).exp());
        weights().zip(q).map(|(weight, x)| weight * x).sum::<Term>() / weights().sum::<Term>()
    };
    let cases: [(Value, &str); 4] = [
        (boltzmann_mean, "falls when one of them rises"),
        (|_, q| 1.1 * Term::max_of(q), "does not rise by c"),
        (|_, q| (q[0] - q[1]).ln() * 0.0 + q[0], "is not finite"),
        (|_, q| q[0].min(q[1]), "is not convex"),
    ];
    for (value, fault) in cases {
        let refused =
            QLearning::with_convex_value(problems::frozen_lake(), 0.9, value).unwrap_err();
        assert!(refused.to_string().contains(fault), "{refused}");
    }
    let concave = QLearning::with_value(problems::frozen_lake(), 0.9, cases[3].0).unwrap();
    assert!(concave.tabular(concave.fixed_point()).is_none());
}

#[test]
fn one_pair_at_a_time() {
    for discount in [0.8, 1.0] {
        let mut rng = stream(2, 0, 0);
        let all = (0..40).map(|trial| {
            let mu = [[0.25; 4], [0.01, 0.09, 0.1, 0.8]][trial % 2];
            let operator =
                AsyncQLearning::new(random_model(&mut rng, discount == 1.0), discount, Some(&mu))
                    .unwrap();
            let moves = |q: &Array1<f64>, pair: usize| -> Vec<_> {
                targets(operator.mdp(), discount, q, pair)
                    .into_iter()
                    .map(|(p, y)| (mu[pair] * p, q + unit(4, pair, y - q[pair])))
                    .collect()
            };
            ratios(&operator, |q| {
                vec![(0..4).flat_map(|pair| moves(q, pair)).collect()]
            })
        });
        assert_true_and_tight(all, [0.99, 0.9, 0.9, 0.7, 0.8, 0.6]);
    }
}

#[test]
fn linear_td_in_euclidean_and_quadratic_norms() {
    let (mut rng, mut norms) = (stream(3, 0, 0), std::collections::BTreeSet::new());
    let all = (0..150).filter_map(|trial| {
        let (mdp, mu) = (random_model(&mut rng, false), [0.1, 0.85, 0.05]);
        let chain = mdp.under_policy(&mdp.uniform_policy()).unwrap();
        let features =
            Array2::from_shape_simple_fn((3, 1 + trial % 3), || rng.random_range(-1.0..1.0));
        let td = LinearTd::new(&chain, 0.95, features.view(), Some(&mu)).ok()?;
        norms.insert(td.assumptions(td.fixed_point()).unwrap().norm.to_string());
        let moves = |theta: &Array1<f64>, state: usize| -> Vec<_> {
            let values = features.dot(theta);
            let step = |(p, y): (f64, f64)| {
                (
                    mu[state] * p,
                    theta + &features.row(state) * (td.scale() * (y - values[state])),
                )
            };
            targets(&chain, 0.95, &values, state)
                .into_iter()
                .map(step)
                .collect()
        };
        Some(ratios(&td, |theta| {
            vec![(0..3).flat_map(|state| moves(theta, state)).collect()]
        }))
    });
    assert_true_and_tight(all, [0.99, 0.9, 0.9, 0.9, 0.9, 0.0]);
    assert_eq!(Vec::from_iter(norms), ["quadratic", "ℓ2"]);
}

#[test]
fn textbook_factors() {
    let factor = |operator: &dyn Operator| {
        operator
            .assumptions(operator.fixed_point())
            .unwrap()
            .contraction_factor
    };
    let detour = QLearning::new(problems::detour(), 1.0).unwrap();
    let weights = detour
        .assumptions(detour.fixed_point())
        .unwrap()
        .norm
        .weights()
        .unwrap()
        .to_vec();
    assert!(
        (weights[0] - 2.0).abs() + (weights[1] - 100.0).abs() + (factor(&detour) - 0.99).abs()
            < 1e-8
    );
    assert!(
        (factor(&AsyncQLearning::new(problems::witness(4).unwrap(), 0.9, None).unwrap()) - 0.975)
            .abs()
            < 1e-14
    );

    // The columns sum to 0.3 and 0.8, and the rows to 0.7 and 0.4. AᵀA has trace 0.45 and determinant 0.01.
    let spectral = (0.225 + (0.225f64.powi(2) - 0.01).sqrt()).sqrt();
    let norms = [
        (1.0, 0.8),
        (2.0, spectral),
        (4.0, (0.7 * spectral).sqrt()),
        (f64::INFINITY, 0.7),
    ];
    for (p, expected) in norms {
        let map = affine(
            array![[0.1, -0.6], [-0.2, 0.2]],
            array![1.0, 0.0],
            Norm::lp(p, 2).unwrap(),
        )
        .unwrap();
        assert!(
            (factor(&map.with_noise(NoiseModel::bounded(1.0).unwrap())) - expected).abs() < 1e-11,
            "{p}"
        );
    }
    let shear = |norm| affine(array![[0.5, 4.0], [0.0, 0.5]], array![0.0, 0.0], norm).map(drop);
    assert_eq!(
        shear(Norm::max(2).unwrap()),
        Err(OperatorError::NotContracting { factor: 4.5 })
    );
    assert_eq!(
        shear(Norm::max(2).unwrap().weighted(&[10.0, 1.0]).unwrap()),
        Ok(())
    );
}

#[test]
fn textbook_td_problems() {
    let td = |name, discount| {
        let model = problems::by_name(name, None).unwrap();
        LinearTd::new(
            &model.mdp,
            discount,
            model.features.unwrap().view(),
            model.sampling.as_deref(),
        )
    };
    assert!(
        Norm::max(4).unwrap().distance(
            td("boyan", 1.0).unwrap().fixed_point(),
            &[-24.0, -16.0, -8.0, 0.0]
        ) < 1e-9
    );
    assert!(matches!(td("baird", 0.99), Err(OperatorError::Unstable { real, .. }) if real < 0.0));
    // A = (1·(1 − 0.99·2) + 2·(2 − 0.99·0.99·2))/2.
    assert!(
        matches!(td("divergent-td", 0.99), Err(OperatorError::Unstable { real, .. }) if (real + 0.4502).abs() < 1e-12)
    );
    let chain = problems::garnet(3, 1, 3, 0).unwrap();
    let twice = LinearTd::new(
        &chain,
        0.9,
        array![[0.1, 1.0, 0.3], [0.2, 0.0, 0.6], [0.7, 1.0, 2.1]].view(),
        None,
    );
    assert_eq!(
        twice.map(drop),
        Err(OperatorError::DependentFeatures { column: 3 })
    );
}

#[test]
fn sgd_for_regression() {
    let cases = [
        (Loss::Squared, 0.0),
        (Loss::Squared, 0.7),
        (Loss::Logistic, 0.05),
        (Loss::Logistic, 2.0),
    ];
    for (loss, ridge) in cases {
        let mut rng = stream(7, 0, 0);
        let all = (0..24).map(|case| {
            let (rows, dim, scale) = (4 + case % 5, 1 + case % 3, [0.1, 1.0, 10.0][case / 8]);
            let entry = |_| scale * rng.random_range(-1.0f64..1.0).powi(3);
            let features = Array2::from_shape_fn((rows, dim), entry);
            let targets = Array1::from_shape_fn(rows, |row| match loss {
                Loss::Logistic => f64::from(row % 3 == 0),
                _ => rng.random_range(-2.0..2.0),
            });
            let sgd = Regression::new(&features, &targets, loss, ridge).unwrap();
            let sample = |w: &Array1<f64>, row: usize| {
                let score = features.row(row).dot(w);
                let predicted = match loss {
                    Loss::Logistic => (1.0 + (score / 2.0).tanh()) / 2.0,
                    _ => score,
                };
                let gradient = &features.row(row) * (predicted - targets[row]) + w * ridge;
                (1.0 / rows as f64, w - gradient * sgd.learning_rate_scale())
            };
            ratios(&sgd, |w| {
                vec![(0..rows).map(|row| sample(w, row)).collect()]
            })
        });
        // At the minimiser, the three sizes are exact. No additive σ is stated.
        assert_true_and_tight(all, [0.99, 0.9, 0.9, 0.9, 0.0, 0.0]);
    }
}
