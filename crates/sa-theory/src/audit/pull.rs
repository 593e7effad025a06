//! Testing declared strong monotonicity: that the mean step points towards `x*`, and how long a step is.

use sa_core::{Distribution, Generator, Operator, StrongMonotonicity, ndarray::Array1};

use super::{
    CHECK_FALSE_ALARM, Findings, Reading, Site, apply, noise::short_batch,
    refutes_root_mean_square, with_rounding,
};

pub(super) fn test(
    operator: &dyn Operator,
    sites: &[Site],
    mut rng: Generator,
    findings: &mut Findings,
) {
    let false_alarm = CHECK_FALSE_ALARM / sites.len() as f64;
    for site in sites {
        let Some(pull) = site.assumptions.noise.refinements.pull else {
            continue;
        };
        let length = step_length(operator, site, pull, false_alarm, &mut rng);
        for reading in strength(operator, site, pull).into_iter().chain([length]) {
            findings.keep(reading.at(&site.point, None));
        }
    }
}

/// The share of the error that a mean step leaves, along the error, is at most `1 − c`.
fn strength(operator: &dyn Operator, site: &Site, pull: StrongMonotonicity) -> Option<Reading> {
    let (x, norm) = (&site.point, &site.assumptions.norm);
    let error = x - &operator.fixed_point();
    let size = Some(norm.of(&error)).filter(|size| size.is_normal())?;
    let along = &error / size;
    let left = (apply(operator, x) - operator.fixed_point()) / size;
    // The norm's inner product, by polarisation.
    let share = (norm.of(&(&along + &left)).powi(2) - norm.distance(&along, &left).powi(2)) / 4.0;
    let doubt = 4.0 * operator.fixed_point_error() + site.rounding * (norm.of(x) + size);
    let bound = 1.0 - pull.strength;
    let claim = "strong monotonicity";
    Some(Reading::sure(
        claim,
        bound,
        share.max(0.0),
        bound + doubt / size,
    ))
}

fn step_length(
    operator: &dyn Operator,
    site: &Site,
    pull: StrongMonotonicity,
    false_alarm: f64,
    rng: &mut Generator,
) -> Reading {
    let (x, norm) = (&site.point, &site.assumptions.norm);
    let mut lengths = Distribution::default();
    let mut sample = Array1::zeros(x.len());
    for _ in 0..short_batch(x.len()) {
        operator.sample(x.view(), rng, sample.view_mut());
        lengths.record(norm.distance(&sample, x));
    }
    let radius = norm.distance(x, operator.fixed_point()) + operator.fixed_point_error();
    let bound = pull.step.at(radius);
    let allowed = with_rounding(bound, site.rounding * (norm.of(x) + bound));
    let refuted = refutes_root_mean_square(&lengths, allowed, false_alarm);
    let measured = lengths.root_mean_square();
    Reading::tested("mean square of a whole step", bound, measured, refuted)
}
