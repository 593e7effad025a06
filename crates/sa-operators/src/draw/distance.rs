//! How far the draws of [`Outcomes`](super::Outcomes), which have 32 bits, are from a model's probabilities.

use sa_core::SamplingError;

use super::{
    alias,
    outcomes::{RANGE, cut_for, draws_up_to, merge, most_compared},
};
use crate::{Mdp, mdp::Outcome};

/// The distance of one draw for every pair. The pairs draw independently, so their distances add up.
pub(crate) fn of_every_pair(mdp: &Mdp) -> SamplingError {
    let mut sum = SamplingError::default();
    let mut row = Vec::new();
    for pair in 0..mdp.pair_count() {
        merge(mdp, pair, &mut row);
        let counts = if row.len() > most_compared(mdp) {
            draws_by_alias(&row)
        } else {
            draws_by_comparison(&row)
        };
        for (outcome, count) in row.iter().zip(counts) {
            let (model, drawn) = (outcome.probability, count / RANGE);
            sum.total_variation += (drawn - model).abs() / 2.0;
            sum.divergence += divergence(drawn, model);
        }
    }
    sum
}

/// A bound on `q ln(q/p) − q + p`, whose sum over the outcomes is the divergence. The first form, from
/// `ln x ≤ x − 1`, loses no digits where `q` is near `p`.
fn divergence(q: f64, p: f64) -> f64 {
    let near = (q - p) * (q - p) / p;
    if q > 3.0 * p {
        q * libm::log(q / p)
    } else {
        near
    }
}

/// How many of the 2³² draws pick each outcome. The last that any picks takes all that are left.
fn draws_by_comparison(row: &[Outcome]) -> Vec<f64> {
    let (mut below, mut taken) = (0.0, 0.0);
    let count = |outcome: &Outcome| {
        below += outcome.probability;
        draws_up_to(below) - std::mem::replace(&mut taken, draws_up_to(below))
    };
    let mut counts: Vec<_> = row.iter().map(count).collect();
    if let Some(last) = counts.iter_mut().rfind(|count| **count > 0.0) {
        *last += RANGE - taken;
    }
    counts
}

/// The same for an alias table, where a draw times the number of cells has its cell in the top half.
fn draws_by_alias(row: &[Outcome]) -> Vec<f64> {
    let draws_below = |scaled: u64| scaled.div_ceil(row.len() as u64) as f64;
    let cells = alias::cells(row.iter().map(|outcome| outcome.probability));
    let mut counts = vec![0.0; row.len()];
    for (own, (share, other)) in cells.into_iter().enumerate() {
        let first = (own as u64) << 32;
        let at_cut = draws_below(first + u64::from(cut_for(share)));
        counts[own] += at_cut - draws_below(first);
        counts[other] += draws_below(first + (1 << 32)) - at_cut;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Transition;

    fn paying(chances: &[f64]) -> Mdp {
        let row = |(reward, &probability): (u32, &f64)| Transition {
            state: 0,
            action: 0,
            next: Some(0),
            probability,
            reward: reward.into(),
        };
        Mdp::from_transitions((0..).zip(chances).map(row)).unwrap()
    }

    #[test]
    fn an_outcome_that_is_never_drawn_costs_its_probability() {
        let error = of_every_pair(&paying(&[1e-11, 1.0 - 1e-11]));
        assert!((error.total_variation / 1e-11 - 1.0).abs() < 1e-4);
        assert!((error.divergence / 1e-11 - 1.0).abs() < 1e-4);
    }

    /// 2³² is 1 more than a multiple of 3, and 4 more than one of 31. So that many outcomes get a draw more
    /// than the rest.
    #[test]
    fn even_outcomes_are_off_by_the_remainder() {
        for (outcomes, spare) in [(3, 1.0), (31, 4.0), (4, 0.0), (32, 0.0)] {
            let n = outcomes as f64;
            let error = of_every_pair(&paying(&vec![n.recip(); outcomes]));
            let total_variation = spare * (1.0 - spare / n) / RANGE;
            let chi_squared = spare * (n - spare) / (RANGE * RANGE);
            assert!((error.total_variation - total_variation).abs() <= 1e-4 * total_variation);
            assert!((error.divergence - chi_squared).abs() <= 1e-4 * chi_squared);
            let by_pinsker = (1e9 * chi_squared / 2.0).sqrt();
            assert!((error.over(1_000_000_000) - by_pinsker).abs() <= 1e-4 * by_pinsker);
        }
    }
}
