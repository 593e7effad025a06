//! Looking for a jump in `f`. Two points on either side of one refute every contraction factor, but pairs that
//! are picked at random are too far apart to show a small one.

use sa_core::{Assumptions, Generator, Norm, Operator, ndarray::Array1, rand::Rng};

use super::{
    Finding, Findings, Reading, apply,
    contraction::CLAIM,
    directions::{position_of_largest, unit},
};

/// The distances of a segment's ends from the fixed point, as shares of the problem's scale.
const RADII: [f64; 4] = [0.003, 0.03, 0.3, 3.0];

/// The segments at each distance have about this many entries in all, and are this few and this many.
const SEGMENT_ENTRIES: usize = 1 << 14;
const SEGMENTS: (usize, usize) = (1, 12);

/// A segment is cut into this many pieces, and one of those again, this many times.
const PIECES: usize = 8;
const CUTS: usize = 8;

/// A smaller jump than this share of the numbers at hand is put down to rounding. That leaves room for single
/// precision, and for a map that ends an inner iteration at a tolerance.
const LEAST_JUMP: f64 = 1e-5;

/// A slope beyond this is called a jump.
const STEEP: f64 = 100.0;

/// A point and its image.
struct Knot {
    point: Array1<f64>,
    image: Array1<f64>,
}

pub(super) fn test(
    operator: &dyn Operator,
    assumptions: &Assumptions,
    scale: f64,
    mut rng: Generator,
    findings: &mut Findings,
) {
    let segments = (SEGMENT_ENTRIES / operator.dim().max(1)).clamp(SEGMENTS.0, SEGMENTS.1);
    for radius in RADII.repeat(segments) {
        let ends = [(); 2].map(|()| {
            let entries = Array1::from_shape_fn(operator.dim(), |_| rng.random_range(-1.0..1.0));
            Some(unit(&assumptions.norm, entries)? * (radius * scale) + operator.fixed_point())
        });
        if let [Some(from), Some(to)] = ends
            && let Some(finding) = search(operator, assumptions, scale, [from, to])
        {
            findings.keep(finding);
        }
    }
}

/// Closes in on a segment's largest jump, and gives the shortest piece that refutes the factor, if any does.
fn search(
    operator: &dyn Operator,
    assumptions: &Assumptions,
    scale: f64,
    mut ends: [Array1<f64>; 2],
) -> Option<Finding> {
    let (norm, factor) = (&assumptions.norm, assumptions.contraction_factor);
    let mut found = None;
    for _ in 0..CUTS {
        let knot = |index: usize| {
            let point = (&ends[1] - &ends[0]) * (index as f64 / PIECES as f64) + &ends[0];
            let image = apply(operator, &point);
            Knot { point, image }
        };
        let knots: Vec<_> = (0..=PIECES).map(knot).collect();
        let piece = oddest_piece(norm, &knots);
        let (from, to) = (&knots[piece], &knots[piece + 1]);
        let before = norm.distance(&from.point, &to.point);
        let after = norm.distance(&from.image, &to.image);
        let rounding = LEAST_JUMP * (norm.of(&from.point) + norm.of(&from.image) + scale);
        if after.is_finite() && after > factor * before + rounding {
            let reading = Reading::sure(CLAIM, factor, after / before, factor);
            let mut finding = reading.at(&from.point, Some(&to.point));
            if after > STEEP * before {
                finding.check.detail = "across what looks like a jump in f".into();
            }
            found = Some(finding);
        }
        ends = [from.point.clone(), to.point.clone()];
    }
    found
}

/// The piece over which the change of `f` is least like the usual one. The largest change would not do, as a
/// slope can hide a jump, or run against it.
fn oddest_piece(norm: &Norm, knots: &[Knot]) -> usize {
    let changes: Vec<_> = (knots.windows(2).map(|it| &it[1].image - &it[0].image)).collect();
    let median = Array1::from_shape_fn(norm.dim(), |entry| {
        let mut column: [f64; PIECES] = std::array::from_fn(|piece| changes[piece][entry]);
        *column.select_nth_unstable_by(PIECES / 2, f64::total_cmp).1
    });
    let oddness = changes.iter().map(|change| norm.distance(change, &median));
    position_of_largest(oddness)
}
