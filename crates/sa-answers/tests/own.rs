//! Bounds and plans for an operator of the user's own, with constants and without.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sa_answers::{
    Answer, BestFrom, BoundAnswer, BoundRequest, ErrorKind, Goal, PlanRequest, Problem, Settings,
    StepsizeChoice, Subject, Watch,
    ndarray::{Array1, ArrayView1, ArrayViewMut1},
    sa_core::{
        Assumptions, Contraction, CoreError, Generator, Measured, Noise, NoiseModel, Norm,
        Operator, Sampler, Simulator, Tabular, rand::Rng, rand_distr::StandardNormal,
    },
    sa_operators::{problems, solve::solve},
};
use serde_json::json;

const RATE: f64 = 0.2;

/// `f(x) = x/2 + 1`, with standard normal noise. The fixed point is 2.
fn halving() -> impl Sampler {
    Simulator::new(1, |x, rng, mut out| {
        out[0] = x[0] / 2.0 + 1.0 + rng.sample::<f64, _>(StandardNormal);
    })
}

/// From the fixed point, the mean of the first `steps` iterates is normal with this deviation.
fn deviation_of_the_mean(steps: u64) -> f64 {
    let weight = |age: u64| 2.0 * (1.0 - (1.0 - RATE / 2.0).powi(age as i32));
    (1..=steps)
        .map(|age| weight(age).powi(2))
        .sum::<f64>()
        .sqrt()
        / steps as f64
}

fn bound(subject: &Subject, polyak: Option<u64>) -> BoundAnswer {
    let mut request = BoundRequest::on(subject, vec![2000]);
    (request.stepsize, request.polyak) = (StepsizeChoice::Constant(RATE), polyak);
    request.answer(&Watch::default()).unwrap()
}

fn text(answer: &impl Answer) -> String {
    let mut text = Vec::new();
    answer.write_text(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// A band holds 64 runs at 2,000 steps, so one below two deviations, or above ten, is rarer than 1e-6.
#[test]
fn a_sampler_and_its_fixed_point_get_the_band() {
    let subject = Subject::measured(halving(), &[2.0], &[2.0]).unwrap();
    let of_the_iterate = RATE / (1.0 - (1.0 - RATE / 2.0).powi(2)).sqrt();
    for (polyak, deviation) in [
        (None, of_the_iterate),
        (Some(0), deviation_of_the_mean(2000)),
    ] {
        let answer = bound(&subject, polyak);
        assert_eq!(answer.best.sources, [Some(BestFrom::MeasuredBand)]);
        let deviations = answer.best.error[0].0 / deviation;
        assert!((2.0..10.0).contains(&deviations), "{deviations}");
        assert_eq!(answer.bounds.iter().filter(|it| it.applies).count(), 1);
        assert_eq!(answer.setup.audit, None);
    }
}

/// The plan may miss its goal with probability δ = 0.05.
#[test]
fn and_a_measured_plan_for_the_mean() {
    let subject = Subject::measured(halving(), &[2.0], &[2.0]).unwrap();
    let mut request = PlanRequest::on(&subject, Goal::Error(0.1));
    (request.stepsize, request.polyak) = (StepsizeChoice::Constant(RATE), Some(0));
    request.effort = 0.2;
    let plan = request.answer(&Watch::default()).unwrap();
    let deviations = 0.1 / deviation_of_the_mean(plan.steps);
    assert!(
        plan.measured && (1.96..4.0).contains(&deviations),
        "{deviations}"
    );

    request.goal = Goal::Error(1e-6);
    request.effort = 0.01;
    let refusal = request.answer(&Watch::default()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NoGuarantee);
    assert!(refusal.to_string().contains("effort"), "{refusal}");
}

/// In one dimension every norm is a multiple of the plain error.
#[test]
fn a_weighted_norm_does_not_change_the_plain_error() {
    let plain = |norm: Norm| {
        let operator = Measured::new(halving(), &[2.0], norm).unwrap();
        bound(&Subject::new(operator, &[2.0]).unwrap(), None)
            .best
            .error[0]
            .0
    };
    let expected = plain(Norm::max(1).unwrap());
    for p in [2.0, f64::INFINITY] {
        let error = plain(Norm::lp(p, 1).unwrap().weighted(&[8.0]).unwrap());
        assert!((error / expected - 1.0).abs() < 1e-6, "{error} {expected}");
    }
}

/// Double Q-learning's mean target on the river, declared to be a contraction by the discount.
fn double_q_learning() -> impl Operator {
    let river = problems::river_swim(6).unwrap();
    let pairs = river.pair_count();
    let best = solve(&river, 0.9).unwrap().q_values;
    let point: Array1<f64> = best.iter().chain(&best).copied().collect();
    let target = move |x: ArrayView1<f64>, entry: usize| {
        let (own, other) = if entry < pairs {
            (0, pairs)
        } else {
            (pairs, 0)
        };
        let value = |state: usize| {
            let action = usize::from(x[own + 2 * state + 1] > x[own + 2 * state]);
            x[other + 2 * state + action]
        };
        let outcomes = river.outcomes(entry % pairs);
        (outcomes.map(|it| it.probability * (it.reward + 0.9 * value(it.next)))).sum()
    };
    let norm = Norm::max(2 * pairs).unwrap();
    let exact = Contraction::with_fixed_point(norm, 0.9, &point, move |x, mut out| {
        (out.indexed_iter_mut()).for_each(|(entry, out)| *out = target(x, entry));
    });
    exact.unwrap().with_noise(NoiseModel::bounded(1.0).unwrap())
}

#[test]
fn double_q_learning_gets_no_proved_bound_unless_the_audit_is_skipped() {
    let refusal = Subject::new(double_q_learning(), &[0.0; 24]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NoGuarantee);
    assert!(refusal.to_string().contains("a jump in f"), "{refusal}");

    let trusted = Subject::unaudited(double_q_learning(), &[0.0; 24]).unwrap();
    assert!(text(&bound(&trusted, None)).contains("skipped"));
}

#[test]
fn true_constants_get_proved_answers_that_name_the_audit() {
    let exact = Contraction::new(Norm::max(1).unwrap(), 0.5, |x, mut out| out[0] = x[0] / 2.0);
    let operator = exact.unwrap().with_noise(NoiseModel::bounded(1.0).unwrap());
    let subject = Subject::new(operator, &[1.0]).unwrap();
    let mut request = PlanRequest::on(&subject, Goal::Error(0.1));
    request.worst_case = true;
    let plan = request.answer(&Watch::default()).unwrap();
    for text in [text(&plan), text(&bound(&subject, None))] {
        assert!(text.contains("Not refuted: contraction factor"), "{text}");
        assert!(text.contains("but not prove it"));
    }
}

/// Each statistical claim fails falsely with probability at most 1e-9.
#[test]
fn no_built_in_operator_is_refuted() {
    let constants = |noise: &str, norm: &str| {
        json!({ "lambda": 0.8, "sigma": 1, "noise": noise, "norm": norm, "dim": 3,
                "initial-error": 1, "fixed-point-norm": 2 })
    };
    let (mut heavy, mut correlated) =
        (constants("heavy-tailed", "2"), constants("long-range", "2"));
    (heavy["order"], correlated["hurst"]) = (json!(1.5), json!(0.7));
    let cases = [
        json!({ "model": "frozen-lake" }),
        json!({ "model": "garnet:10,3,3", "discount": 0.999, "start": "fixed-point" }),
        json!({ "model": "river-swim", "costs": true }),
        json!({ "model": "detour", "start": [0, 100] }),
        json!({ "model": "forest", "reward-noise": 1, "order": 1.5 }),
        json!({ "model": "forest", "algorithm": "async-q-learning" }),
        json!({ "model": "frozen-lake", "trajectory": true }),
        json!({ "model": "forest", "algorithm": "soft-q-learning", "temperature": 0.01 }),
        json!({ "model": "forest", "algorithm": "expected-sarsa", "policy": "uniform" }),
        json!({ "model": "forest", "algorithm": "rvi-q-learning" }),
        json!({ "model": "forest", "algorithm": "ssp-q-learning" }),
        json!({ "model": "random-walk-5", "algorithm": "td0" }),
        json!({ "model": "boyan" }),
        json!({ "model": "boyan", "trajectory": true }),
        constants("multiplicative-in-mean", "quadratic"),
        constants("sub-gaussian", "weighted-max"),
        constants("additive", "1"),
        heavy,
        correlated,
    ];
    let refusals = cases.iter().filter_map(|keys| {
        let problem = Problem::load(&Settings::from_keys(keys).unwrap());
        let (operator, start) = problem.and_then(Problem::operator).unwrap();
        let refusal = Subject::new(operator, &start).err()?;
        Some(format!("{keys}: {refusal}"))
    });
    assert_eq!(refusals.collect::<Vec<_>>(), [""; 0]);
}

/// Counts the times that it is asked for a copy of itself.
struct Copied<'a> {
    point: Array1<f64>,
    copies: &'a AtomicU32,
}

impl Sampler for Copied<'_> {
    fn dim(&self) -> usize {
        self.point.len()
    }

    fn sample(&self, x: ArrayView1<f64>, _: &mut Generator, out: ArrayViewMut1<f64>) {
        self.apply(x, out);
    }
}

impl Operator for Copied<'_> {
    fn apply(&self, _: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        out.assign(&self.point);
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.point.view()
    }

    fn assumptions(&self, _: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        Ok(Assumptions {
            norm: Norm::max(self.dim()).unwrap(),
            contraction_factor: 0.5,
            initial_error: 1.0,
            fixed_point_norm: 1.0,
            noise: Noise::additive(1.0),
            sure_range: None,
        })
    }

    fn tabular(&self, _: ArrayView1<f64>) -> Option<Tabular> {
        self.copies.fetch_add(1, Relaxed);
        None
    }
}

#[test]
fn a_model_that_is_too_large_for_its_envelope_is_not_copied() {
    for (dim, expected) in [(250_000, 1), (250_001, 0)] {
        let (point, copies) = (Array1::ones(dim), &AtomicU32::new(0));
        let subject = Subject::unaudited(Copied { point, copies }, &vec![0.0; dim]).unwrap();
        let mut request = BoundRequest::on(&subject, vec![10]);
        request.worst_case = true;
        request.answer(&Watch::default()).unwrap();
        assert_eq!(copies.load(Relaxed), expected, "{dim}");
    }
}
