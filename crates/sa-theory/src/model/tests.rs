//! The long blocks against the recursion that they stand for, taken one step at a time with dense matrices.

use std::sync::Arc;

use proptest::prelude::*;
use sa_core::{
    Cancel, ConvexValue, Family, Stepsize, Tabular, TabularOutcome,
    ndarray::{Array1, Array2, Axis},
    norms::largest,
    rand::Rng,
    stream,
};

use super::{
    KnownModel,
    dynamics::{Dynamics, Extent},
    family,
    noise::PairNoise,
    walk::{Walk, level},
};

const DELTA: f64 = 0.05;

/// The log-sum-exp at a temperature.
#[derive(Debug)]
struct Soft(f64);

impl ConvexValue for Soft {
    fn of(&self, _: usize, entries: &[f64]) -> f64 {
        let best = entries.iter().copied().fold(f64::MIN, f64::max);
        let sum: f64 = entries.iter().map(|x| ((x - best) / self.0).exp()).sum();
        best + self.0 * sum.ln()
    }

    fn slopes(&self, state: usize, entries: &[f64], slopes: &mut [f64]) -> f64 {
        let value = self.of(state, entries);
        for (slope, x) in slopes.iter_mut().zip(entries) {
            *slope = ((x - value) / self.0).exp();
        }
        1e-14
    }
}

/// The same model with soft values, or as it is without a temperature.
fn softened(mut table: Tabular, temperature: Option<f64>) -> Tabular {
    if let Some(temperature) = temperature {
        table.value = Some(Arc::new(Soft(temperature)));
        table.range[1] *= 1.0 + temperature * 3f64.ln();
        for _ in 0..1000 {
            table.fixed_point = bellman(&table, &table.fixed_point).to_vec();
        }
    }
    table
}

fn temperatures() -> impl Strategy<Value = Option<f64>> {
    prop::sample::select(vec![None, None, Some(0.01), Some(0.5)])
}

/// `r + γV(s')`.
fn target(table: &Tabular, outcome: &TabularOutcome, x: &[f64]) -> f64 {
    let pairs = table.first_pairs[outcome.next]..table.first_pairs[outcome.next + 1];
    let value = match &table.value {
        Some(value) if !pairs.is_empty() => value.of(outcome.next, &x[pairs]),
        _ => x[pairs].iter().copied().reduce(f64::max).unwrap_or(0.0),
    };
    outcome.reward + table.discount * value
}

fn bellman(table: &Tabular, x: &[f64]) -> Array1<f64> {
    let weighed = |it: &TabularOutcome| it.probability * target(table, it, x);
    Array1::from_shape_fn(table.dim(), |q| table.outcomes(q).iter().map(weighed).sum())
}

/// Up to three states of up to three actions, and an end. Some actions copy the one before, and so tie.
fn random_table(seed: u64, discount: f64, draws_one: bool) -> Tabular {
    let mut rng = stream(seed, 0, 0);
    let states = rng.random_range(1..=3);
    let (mut first_pairs, mut first_outcomes, mut outcomes) = (vec![0], vec![0], Vec::new());
    for _ in 0..states {
        let mut own: Vec<TabularOutcome> = Vec::new();
        for _ in 0..rng.random_range(1..=3) {
            if own.is_empty() || rng.random_bool(0.7) {
                own = (0..rng.random_range(1..=3))
                    .map(|_| TabularOutcome {
                        next: rng.random_range(0..4 * states + 1) / 4,
                        probability: rng.random_range(0.05..1.0),
                        reward: rng.random_range(-1.0..1.0),
                    })
                    .collect();
                let total: f64 = own.iter().map(|it| it.probability).sum();
                own.iter_mut().for_each(|it| it.probability /= total);
            }
            outcomes.extend(&own);
            first_outcomes.push(outcomes.len());
        }
        first_pairs.push(first_outcomes.len() - 1);
    }
    let dim = first_outcomes.len() - 1;
    first_pairs.push(dim);
    let shares = Array1::from_shape_fn(dim, |_| rng.random_range(0.2..1.0));
    let horizon = 1.0 / (1.0 - discount);
    let mut table = Tabular {
        first_pairs,
        first_outcomes,
        outcomes,
        value: None,
        discount,
        horizon,
        rates: draws_one.then(|| (&shares / shares.sum()).to_vec()),
        fixed_point: vec![0.0; dim],
        fixed_point_error: 1e-12,
        start: (0..dim).map(|_| rng.random_range(-1.0..1.0)).collect(),
        range: [-horizon, horizon],
    };
    for _ in 0..1000 {
        table.fixed_point = bellman(&table, &table.fixed_point).to_vec();
    }
    table
}

/// The `Δ` of a `z`, scaled in each state to touch its bounds.
fn some_leads(dynamics: &Dynamics, bounds: &[f64], z: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut leads = Vec::new();
    for (pairs, tangent) in dynamics.table.states().zip(&dynamics.tangents) {
        let lead = |q| z(q) - tangent.mean(&z);
        let scales = pairs.clone().map(|q| bounds[q] / lead(q).abs());
        let scale = scales.fold(1e3, f64::min);
        leads.extend(pairs.map(|q| scale * lead(q)));
    }
    leads
}

/// The exact covariance of `z`, and the two noiseless iterations, as values and not as errors.
struct ByStep<'a> {
    model: &'a KnownModel,
    rates: Array1<f64>,
    /// `A`.
    pull: Array2<f64>,
    /// Takes `z` to `Δ`.
    centring: Array2<f64>,
    covariance: Array2<f64>,
    /// What some earlier draws of each pair, in the columns, can have left in `z`.
    draws: Vec<Array2<f64>>,
    high: Array1<f64>,
    low: Array1<f64>,
}

impl<'a> ByStep<'a> {
    fn new(model: &'a KnownModel, extent: &Extent) -> Self {
        let (table, dim) = (&model.dynamics.table, model.dynamics.dim());
        let rates = Array1::from(table.rates.clone().unwrap_or(vec![1.0; dim]));
        let (mut pull, mut centring) = (Array2::eye(dim), Array2::eye(dim));
        for q in 0..dim {
            for outcome in table.outcomes(q) {
                for &(next, share) in &model.dynamics.tangents[outcome.next].taken {
                    pull[[q, next]] -= table.discount * outcome.probability * share;
                }
            }
            for &(other, share) in &model.dynamics.tangents[model.dynamics.states[q]].taken {
                centring[[q, other]] -= share;
            }
        }
        let centre = Array1::from(table.fixed_point.clone());
        Self {
            model,
            pull: pull * rates.view().insert_axis(Axis(1)),
            centring,
            rates,
            covariance: Array2::zeros((dim, dim)),
            draws: Vec::new(),
            high: &centre + Array1::from(extent.above.clone()),
            low: &centre - Array1::from(extent.below.clone()),
        }
    }

    /// `b` and `c`.
    fn bounds(&self, step: u64) -> [Array1<f64>; 2] {
        let dim = self.rates.len();
        let level = level(dim, step.max(1), DELTA);
        [&Array2::eye(dim), &self.centring].map(|rows| {
            let covariance = rows.dot(&self.covariance).dot(&rows.t());
            let effects: Vec<_> = self.draws.iter().map(|it| rows.dot(it)).collect();
            Array1::from_shape_fn(dim, |q| {
                let size = largest(effects.iter().flat_map(|it| it.row(q)).copied());
                let variance = covariance[[q, q]].max(0.0);
                PairNoise { variance, size }.bernstein(level)
            })
        })
    }

    fn step(&mut self, step: u64, stepsize: Family, noise: &[PairNoise]) {
        let (dynamics, s) = (&self.model.dynamics, stepsize.at(step as f64));
        let [_, mut leads] = self.bounds(step);
        if dynamics.table.value.is_some() {
            leads = some_leads(dynamics, &leads.to_vec(), |q| f64::from(q as u32 % 2)).into();
        }
        let moved = |y: &Array1<f64>, lead: f64| {
            let image = bellman(&dynamics.table, &(y + lead * &leads).to_vec());
            y + s * &self.rates * (image - y)
        };
        (self.high, self.low) = (moved(&self.high, 1.0), moved(&self.low, -1.0));
        let kept = Array2::eye(noise.len()) - s * &self.pull;
        let diagonal =
            |of: fn(&PairNoise) -> f64| Array2::from_diag(&Array1::from_iter(noise.iter().map(of)));
        self.covariance =
            kept.dot(&self.covariance).dot(&kept.t()) + s * s * diagonal(|it| it.variance);
        self.draws.iter_mut().for_each(|it| *it = kept.dot(it));
        // Slot `i` is renewed every `4^i` steps.
        for slot in (0..5).filter(|slot| step.is_multiple_of(1 << (2 * slot))) {
            let fresh = s * diagonal(|it| it.size);
            self.draws
                .resize(self.draws.len().max(slot + 1), fresh.clone());
            self.draws[slot] = fresh;
        }
        let [spreads, _] = self.bounds(step + 1);
        let sure = dynamics.sure_until(stepsize, step + 1);
        for (q, centre) in dynamics.table.fixed_point.iter().enumerate() {
            self.high[q] = self.high[q].min(centre + sure.above[q] + spreads[q]);
            self.low[q] = self.low[q].max(centre - sure.below[q] - spreads[q]);
        }
    }
}

/// The most by which the recursion by steps exceeds what the blocks claim.
fn excess(model: &KnownModel, stepsize: &Stepsize, growth: f64, steps: u64) -> f64 {
    let (first, start) = model.beginning(stepsize).unwrap();
    let mut by_step = ByStep::new(model, &start);
    let settings = (family(stepsize).unwrap(), DELTA, growth);
    let mut walk = Walk::new(model, settings, first, start);
    let mut excess = f64::NEG_INFINITY;
    while walk.step < first + steps {
        let from = walk.step;
        let proved = walk.advance(first + steps).unwrap();
        for step in from..walk.step {
            by_step.step(step, settings.0, &proved.noise);
            let [spreads, leads] = by_step.bounds(step + 1);
            for (q, centre) in model.dynamics.table.fixed_point.iter().enumerate() {
                // The blocks cut `y` to the sure extent by their own, larger, `b`.
                let excesses = [
                    spreads[q] - proved.spreads[q],
                    leads[q] - proved.leads[q],
                    by_step.high[q] - centre - proved.drift.above[q],
                    centre - by_step.low[q] - proved.drift.below[q],
                ];
                excess = excesses.into_iter().fold(excess, f64::max);
            }
        }
    }
    excess
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn long_blocks_never_fall_below_the_recursion_by_steps(
        seed: u64,
        discount in 0.0..0.95,
        draws_one: bool,
        groups in 1usize..4,
        power in prop::sample::select(vec![0.0, 0.6, 1.0]),
        h in 5.0..2000.0,
        first in prop::sample::select(vec![0.1, 0.02, 0.004]),
        growth in 0.03..0.6,
        temperature in temperatures(),
    ) {
        let table = softened(random_table(seed, discount, draws_one), temperature);
        let model = KnownModel::in_groups(table, groups, &Cancel::default()).unwrap();
        let stepsize = Stepsize::polynomial(first * f64::powf(h, power), h, power).unwrap();
        let excess = excess(&model, &stepsize, growth, 2000);
        prop_assert!(excess < 1e-9, "{excess}");
    }

    #[test]
    fn a_convex_value_is_between_its_two_drifts(seed: u64, actions in 1usize..10, temperature in 0.01..1.0) {
        let mut rng = stream(seed, 0, 0);
        let mut numbers = |size: f64| Vec::from_iter((0..actions).map(|_| size * rng.random::<f64>()));
        let looping = |reward| TabularOutcome { next: 0, probability: 1.0, reward };
        let table = Tabular {
            first_pairs: vec![0, actions],
            first_outcomes: (0..=actions).collect(),
            outcomes: numbers(1.0).into_iter().map(looping).collect(),
            fixed_point: numbers(1.0),
            start: numbers(1.0),
            ..random_table(0, 0.5, false)
        };
        let dynamics = Dynamics::new(softened(table, Some(temperature)));
        let value = |x: &[f64]| 0.5 * Soft(temperature).of(0, x);
        let centre = &dynamics.table.fixed_point;
        for size in [0.001, 0.1, 10.0].repeat(20) {
            let [errors, bounds, z] = [size / 10.0, size, 1.0].map(&mut numbers);
            let leads = some_leads(&dynamics, &bounds, |q| z[q]);
            let x = Vec::from_iter((0..actions).map(|q| centre[q] + errors[q] + leads[q]));
            let change = value(&x) - value(centre);
            prop_assert!(change <= dynamics.highest_with_leads(&bounds)(&errors)[0] + 1e-12);
            prop_assert!(change >= dynamics.policy_errors(&errors)[0] - 1e-12);
        }
    }

    #[test]
    fn the_noise_at_any_point_of_an_extent_is_within_its_bounds(
        seed: u64,
        draws_one: bool,
        temperature in temperatures(),
    ) {
        let table = softened(random_table(seed, 0.9, draws_one), temperature);
        let model = KnownModel::new(table.clone(), &Cancel::default()).unwrap();
        let mut rng = stream(seed, 1, 0);
        let mut side = |least| (0..table.dim()).map(|_| rng.random_range(least..1.0)).collect();
        let extent = Extent { above: side(0.3), below: side(-0.3) };
        let bounds = model.dynamics.noise(&extent);
        for _ in 0..200 {
            let corner = |q: usize| if rng.random() { extent.above[q] } else { -extent.below[q] };
            let errors: Vec<_> = (0..table.dim()).map(corner).collect();
            let x: Vec<_> = errors.iter().zip(&table.fixed_point).map(|(a, b)| a + b).collect();
            let means = bellman(&table, &x);
            for (q, bound) in bounds.iter().enumerate() {
                let (rate, centre, factor) = match &table.rates {
                    Some(rates) => (rates[q], x[q], 2.0),
                    None => (1.0, means[q], 1.0),
                };
                let mut variance = 0.0;
                for outcome in table.outcomes(q) {
                    let noise = target(&table, outcome, &x) - centre;
                    prop_assert!(factor * noise.abs() <= bound.size + 1e-12);
                    variance += rate * outcome.probability * noise * noise;
                }
                prop_assert!(variance <= bound.variance + 1e-12);
            }
        }
    }
}

/// A state pays 1 and stays, or pays −3 and ends. A run that always stays gains each stepsize.
#[test]
fn with_no_range_the_luckiest_run_is_at_the_edge_of_the_sure_extent() {
    let outcome = |next, reward| TabularOutcome {
        next,
        probability: 0.5,
        reward,
    };
    let dynamics = Dynamics::new(Tabular {
        first_pairs: vec![0, 1, 1],
        first_outcomes: vec![0, 2],
        outcomes: vec![outcome(0, 1.0), outcome(1, -3.0)],
        discount: 1.0,
        fixed_point: vec![-2.0],
        start: vec![0.0],
        range: [f64::NEG_INFINITY, f64::INFINITY],
        ..random_table(0, 0.5, false)
    });
    for power in [0.0, 0.6, 1.0] {
        let stepsize = family(&Stepsize::polynomial(0.9, 3.0, power).unwrap()).unwrap();
        let mut error = 2.0;
        for step in 0..500 {
            error += stepsize.at(step as f64);
            let sure = dynamics.sure_until(stepsize, step + 1).above[0];
            assert!(error <= sure && sure < 1.01 * error, "{error} {sure}");
        }
    }
}

#[test]
fn the_comparison_catches_a_fault_in_the_covariance_or_the_ties() {
    let stepsize = Stepsize::constant(0.02).unwrap();
    let has_ties = |model: &KnownModel| {
        let dynamics = &model.dynamics;
        let ties = |q: usize| dynamics.best[q] != q && dynamics.gaps[q] == 0.0;
        (0..dynamics.dim()).any(|q| ties(q) && dynamics.is_noisy(q))
    };
    let new = |seed| KnownModel::new(random_table(seed, 0.5, false), &Cancel::default()).unwrap();
    let model = (0..).map(new).find(has_ties).unwrap();
    assert!(excess(&model, &stepsize, 0.1, 1000) < 1e-9);
    for part in 0..2 {
        let mut faulty = model.clone();
        for response in &mut faulty.responses.by_forgetting {
            (response.weights[part].entries.iter_mut()).for_each(|it| *it /= 2.0);
        }
        assert!(excess(&faulty, &stepsize, 0.1, 1000) > 1e-3);
    }
    let mut faulty = model;
    let Dynamics { gaps, best, .. } = &mut faulty.dynamics;
    (0..gaps.len()).for_each(|q| gaps[q] += f64::from(best[q] != q));
    assert!(excess(&faulty, &stepsize, 0.1, 1000) > 1e-3);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(2), ..ProptestConfig::default() })]

    /// The weight of the draws of step `i` in the sum of `z` is `sᵢUᵢ`, where `Uᵢ₋₁ = I + Uᵢ(I − sᵢA)`.
    #[test]
    fn the_sum_of_the_noise_is_within_its_moments(
        seed: u64,
        discount in 0.0..0.9,
        draws_one: bool,
        groups in 1usize..4,
        power in prop::sample::select(vec![0.0, 0.6, 1.0]),
        temperature in temperatures(),
    ) {
        const STEPS: u64 = 3000;
        let table = softened(random_table(seed, discount, draws_one), temperature);
        let model = KnownModel::in_groups(table, groups, &Cancel::default()).unwrap();
        let (dim, h) = (model.dynamics.dim(), 3000.0);
        let stepsize = Stepsize::polynomial(0.1 * f64::powf(h, power), h, power).unwrap();
        let Some(response) = model.response_for(family(&stepsize).unwrap(), 0) else {
            return Ok(());
        };
        let extent = Extent::uniform(dim, 0.1);
        let (noise, pull) = (model.dynamics.noise(&extent), ByStep::new(&model, &extent).pull);
        let mut exact = vec![PairNoise::default(); dim];
        let mut weights = Array2::<f64>::eye(dim);
        for s in (0..STEPS).rev().map(|step| stepsize.at(step)) {
            for ((q, p), weight) in weights.indexed_iter() {
                exact[q].variance += (s * weight).powi(2) * noise[p].variance;
                exact[q].size = exact[q].size.max(s * weight * noise[p].size);
            }
            weights = Array2::eye(dim) + &weights - s * weights.dot(&pull);
        }
        let summed = |it: &PairNoise| PairNoise { variance: STEPS as f64 * it.variance, ..*it };
        let sums: Vec<_> = noise.iter().map(summed).collect();
        for (bound, exact) in model.summed_noise(response, &sums).zip(exact) {
            prop_assert!(bound.variance * (1.0 + 1e-9) >= exact.variance, "{bound:?} {exact:?}");
            prop_assert!(bound.size * (1.0 + 1e-9) >= exact.size, "{bound:?} {exact:?}");
        }
    }
}
