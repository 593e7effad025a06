//! Looking for two points that `f` does not bring close enough.

use sa_core::{Operator, ndarray::Array1};

use super::{
    Finding, Findings, Reading, Site, apply,
    directions::{MOST_SEARCHED, most_stretched},
    is_finite,
};

pub(super) const CLAIM: &str = "contraction factor";

/// How often a difference is followed through `f`.
const FOLLOWED: usize = 20;

/// A short step, as a share of the problem's scale.
const NEAR: f64 = 1e-3;

/// The Jacobians of an audit have about this many entries in all, but there is always one.
const JACOBIAN_ENTRIES: usize = 1 << 22;

pub(super) fn test(
    operator: &dyn Operator,
    sites: &[Site],
    directions: &[Array1<f64>],
    scale: f64,
    findings: &mut Findings,
) {
    let dim = operator.dim();
    let jacobians = (JACOBIAN_ENTRIES / dim.saturating_mul(dim)).max(1);
    let searched_every = sites.len().div_ceil(jacobians);
    for (index, (site, direction)) in sites.iter().zip(directions.iter().cycle()).enumerate() {
        let length = if index % 2 == 0 { scale } else { NEAR * scale };
        let mut differences = vec![direction * length];
        if index % searched_every == 0 {
            let map = |x: &Array1<f64>| apply(operator, x);
            let step = NEAR * scale;
            for worst in most_stretched(&site.assumptions.norm, map, &site.point, step) {
                differences.extend([&worst * step, &worst * -step]);
            }
        }
        for difference in differences {
            follow(operator, site, scale, difference, |mut finding| {
                if dim > MOST_SEARCHED {
                    finding.check.detail +=
                        "; the dimension is too large to search for the worst direction";
                }
                findings.keep(finding);
            });
        }
    }
}

/// The finding for a point at or near which `f` overflows.
pub(super) fn untested(site: &Site) -> Finding {
    let factor = site.assumptions.contraction_factor;
    let mut reading = Reading::sure(CLAIM, factor, factor, factor);
    reading.evidence.beyond = true;
    let mut finding = reading.at(&site.point, None);
    finding.check.detail = "f is not finite at some points, and was not tested there".into();
    finding
}

/// Follows a difference through `f`, which turns it towards the direction that lasts longest.
fn follow(
    operator: &dyn Operator,
    site: &Site,
    scale: f64,
    mut difference: Array1<f64>,
    mut found: impl FnMut(Finding),
) {
    let (x, norm) = (&site.point, &site.assumptions.norm);
    let factor = site.assumptions.contraction_factor;
    let image = apply(operator, x);
    let size = norm.of(&difference);
    for _ in 0..FOLLOWED {
        let other = x + &difference;
        let moved = apply(operator, &other) - &image;
        let (before, after) = (norm.distance(&other, x), norm.of(&moved));
        if before == 0.0 {
            // The difference was lost in the rounding of a point far out.
            break;
        }
        if is_finite(&image) && !is_finite(&moved) {
            return found(untested(site));
        }
        // The scale stands for terms that cancel inside `f`.
        let rounding = site.rounding * (norm.of(x) + norm.of(&image) + before + scale);
        let allowed = factor + rounding / before;
        let mut finding = Reading::sure(CLAIM, factor, after / before, allowed).at(x, Some(&other));
        if !is_finite(&image) {
            finding.check.detail = "f is not finite at a point of a run".into();
        }
        found(finding);
        if !after.is_normal() {
            break;
        }
        difference = moved * (size / after);
    }
}
