//! Single claims, in cases that the random models do not reach.

use super::{
    by_hand::{ByHand, discounted},
    *,
};
use crate::{Declaration, Step};

#[test]
fn two_sides_share_their_risk() {
    let risks = Risks::two_sided(0.05);
    assert_eq!((risks.lower, risks.upper), (0.025, Some(0.025)));
}

/// Claim P8 needs `θ ≥ 0`.
#[test]
fn a_weight_that_is_negative_or_not_finite_counts_as_0() {
    let it = ByHand::new(discounted(), &[(0, 1.0, None, 10)]);
    for (weight, counted) in [
        (2.0, 2.0),
        (-2.0, 0.0),
        (f64::INFINITY, 0.0),
        (f64::NAN, 0.0),
    ] {
        let mut pool = Pool::new(&it.model, 0.0);
        pool.absorb(&it.model, vec![weight; 2], &it.sums(), &[7.0]);
        let totals = pool.totals(&it.model, &it.start).0;
        assert_eq!(totals, [10.0 * counted, 7.0 * counted]);
        assert_eq!(pool.largest, [counted; 2]);
    }
}

#[test]
fn the_surplus_of_the_start_is_measured_from_its_shares() {
    let it = ByHand::new(discounted(), &[(0, 0.0, None, 1), (1, 0.0, None, 1)]);
    let mut pool = Pool::new(&it.model, 0.0);
    pool.absorb(&it.model, vec![0.0, 0.0, 1.0], &it.sums(), &[3.0, 1.0]);
    // Those shares would put 1 and 3 of the four episodes there.
    for start in [[0.25, 0.75], [10.0, 30.0]] {
        assert_eq!(pool.totals(&it.model, &start).1, [2.0, -2.0, 0.0]);
    }
}

/// Claim P13.
#[test]
fn the_top_is_measured_from_the_mean_with_what_cut_offs_hide() {
    // Two steps in three pay −1 and stay, and the rest pay 0 and end, so the value is −1. Only the first kind came
    // up, always cut off, which is at the distance ln 1.5. The counted mean target is −1 too, so ε = 0.
    let declared = Declaration {
        rewards: Interval::new(-1.0, 0.0),
        ..discounted()
    };
    let mut it = ByHand::new(declared, &[(0, -1.0, Some(Step::UNKNOWN_STATE), 10)]);
    it.model.known.cut_offs_may_end = false;
    it.levels.distances[0] = libm::log(1.5);
    it.bracket.states[0] = Interval::point(-1.0);
    let most = it.expansion().sampling_errors[0].high;
    assert!((0.0..TOLERANCE).contains(&most), "{most}");
}

/// The largest `weights·x` over `x` in a box with `pooled·x ≤ most`. It is at a corner, or where an edge of the box
/// meets the constraint.
fn by_vertices(weights: &[f64], pooled: &[f64], ranges: &[Interval], most: f64) -> f64 {
    let mut highest = f64::NEG_INFINITY;
    for corner in 0..1 << ranges.len() {
        let end = |(bit, range): (usize, &Interval)| [range.low, range.high][corner >> bit & 1];
        let x: Vec<_> = ranges.iter().enumerate().map(end).collect();
        let room = most - dot(pooled, &x);
        if room >= 0.0 {
            highest = highest.max(dot(weights, &x));
        }
        for (free, range) in ranges.iter().enumerate() {
            let step = room / pooled[free];
            if range.contains(x[free] + step) {
                highest = highest.max(dot(weights, &x) + weights[free] * step);
            }
        }
    }
    highest
}

/// Claim P11, by duality.
#[test]
fn the_pooled_interval_solves_its_linear_programme() {
    for seed in 0..300 {
        let mut generator = stream(seed, 0, 0);
        // Quarters, so that there are zeros and ties.
        let mut draw = || [(); 5].map(|()| f64::from(generator.random_range(-8..=8)) / 4.0);
        let (weights, pooled, truth) = (draw(), draw(), draw());
        let mut around =
            |centre: f64| Interval::new(-generator.random::<f64>(), generator.random()) + centre;
        let (ranges, sum) = (truth.map(&mut around), around(dot(&pooled, &truth)));
        let mut constraint = Constraint::on(sum);
        for unknown in 0..5 {
            constraint.add(weights[unknown], pooled[unknown], ranges[unknown]);
        }
        let found = constraint.wanted();
        let high = by_vertices(&weights, &pooled, &ranges, sum.high);
        let low = -by_vertices(&weights, &pooled, &ranges.map(|it| -it), -sum.low);
        for excess in [found.high - high, low - found.low] {
            assert!((0.0..TOLERANCE).contains(&excess), "{excess} at {seed}");
        }
    }
}

/// 100 terms of `size`, which could not have been below `least`.
fn equal_terms(size: f64, least: f64) -> Terms {
    Terms {
        squares: 100.0 * size * size,
        groups: vec![(100.0 * size * size, Interval::point(size))],
        possible: Interval::new(least, size),
    }
}

#[test]
fn the_weights_of_the_rates_fall_off_past_the_usual_steps() {
    // These squares are those of 10¹⁰ steps.
    let found = equal_terms(1e4, -1.0).bound(1.0, Prior::usual(), 0.01);
    let ratio = found / tau(&[1e4; 100], -1.0, 0.01);
    assert!((1.0..1.01).contains(&ratio), "{ratio}");
}

#[test]
fn a_rate_that_could_just_lose_its_stake_is_left_out() {
    // That rate is t₁₀. With so great a surprise the next has all the wealth, which gives τ a closed form.
    let rate = |j: f64| (12.0 / libm::exp2(j / 2.0)).sqrt();
    let surprise = 1e6;
    let shift = (12.0 + 2.0 * surprise) / 12.0;
    let prior = Prior::for_steps(1e4 * shift, 1e8 * shift, surprise);
    let found = equal_terms(1.0, -(1.0 + 1e-12) / rate(10.0)).bound(1.0, prior, 0.01);

    // It is 16 places before the 27 rates that have even weights.
    let total = 27.0 + 8.0 * (std::f64::consts::PI.powi(2) / 6.0 - 1.25);
    let weight = (2.0_f64 / 18.0).powi(2) / total;
    let exact = (surprise - libm::log(0.01 * weight)) / rate(11.0) + 50.0 * rate(11.0);
    assert!((1.0..1.000_001).contains(&(found / exact)), "{found}");
}
