//! Testing an operator's declared constants directly.

use sa_core::{
    Assumptions, Distribution, Generator, Iteration, Operator, Stepsize,
    ndarray::{Array1, ArrayView1, AsArray},
    norms::largest,
    rand::Rng,
    stream,
};

use crate::{
    CHECK_FALSE_ALARM, Check, Real, ValidateError, Verdict, statistics::refutes_root_mean_square,
};

/// The samples drawn at each point, in each of two batches.
const SAMPLES: u64 = 2000;

/// The evidence against a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Refutation {
    /// The point at which it fails.
    pub point: Array1<f64>,
    /// For the contraction factor, the second point of the pair.
    pub other: Option<Array1<f64>>,
}

/// What an audit found of one claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The claim, with its numbers at the point where it fared worst.
    pub check: Check,
    /// Where it is false, if it was found to be.
    pub refutation: Option<Refutation>,
}

/// Tests an operator's declared contraction factor, noise sizes, zero mean and sure range, and gives
/// the point that refutes each false claim.
///
/// It tries the fixed point, `start`, points of a run, and extreme and random points at several
/// distances. Passing is evidence and not proof. A true statistical claim fails with probability at
/// most [`CHECK_FALSE_ALARM`].
pub fn audit<'a>(
    operator: &dyn Operator,
    start: impl AsArray<'a, f64>,
    seed: u64,
) -> Result<Vec<Finding>, ValidateError> {
    let start = start.into().to_owned();
    let assumptions = operator.assumptions(start.view())?;
    let mut auditor = Auditor {
        operator,
        rng: stream(seed, 1, 0),
        findings: Vec::new(),
        false_alarm: 0.0,
    };
    let (centre, scale) = (
        operator.fixed_point().to_owned(),
        assumptions
            .initial_error
            .max(assumptions.fixed_point_norm)
            .max(1.0),
    );

    // What a start promises holds along its run. Elsewhere, a point is held to what it promises as a start.
    let mut points = vec![(start.clone(), assumptions.clone())];
    let beta = 2.0 / assumptions.gap();
    let mut run = Iteration::new(
        operator,
        Stepsize::harmonic(beta, 2.0 * beta)?,
        &start,
        seed,
    )?;
    for steps in [1, 10, 100] {
        if run.run(steps).is_ok() && assumptions.norm.of(run.iterate()) < 1e100 {
            points.push((run.iterate().to_owned(), assumptions.clone()));
        }
    }
    let directions = auditor.directions(&assumptions);
    let around = directions.iter().flat_map(|direction| {
        [0.01, 1.0, 100.0].map(|radius| &centre + &(direction * (radius * scale)))
    });
    for point in around.chain([centre.clone()]) {
        let assumptions = operator.assumptions(point.view())?;
        points.push((point, assumptions));
    }
    auditor.false_alarm = CHECK_FALSE_ALARM / points.len() as f64;
    for (index, (point, assumptions)) in points.iter().enumerate() {
        auditor.contraction(
            assumptions,
            point,
            &directions[index % directions.len()] * (scale * [1.0, 1e-3][index % 2]),
        );
        auditor.noise(assumptions, point);
    }
    Ok(auditor.findings)
}

struct Auditor<'a> {
    operator: &'a dyn Operator,
    rng: Generator,
    findings: Vec<Finding>,
    /// For one claim at one point.
    false_alarm: f64,
}

impl Auditor<'_> {
    /// Unit vectors: all ones and its opposite, the first and the last axis, random signs, random entries.
    fn directions(&mut self, assumptions: &Assumptions) -> Vec<Array1<f64>> {
        let (norm, dim) = (&assumptions.norm, self.operator.dim());
        let direction = |kind: usize| {
            let entry = |i: usize| match kind {
                0 => 1.0,
                1 => -1.0,
                2 => f64::from(i == 0),
                3 => f64::from(i == dim - 1),
                4..9 => [-1.0, 1.0][usize::from(self.rng.random::<bool>())],
                _ => self.rng.random_range(-1.0..1.0),
            };
            let mut x: Vec<_> = (0..dim).map(entry).collect();
            norm.from_coordinates(&mut x);
            Array1::from(x.clone()) / norm.of(&x)
        };
        (0..11).map(direction).collect()
    }

    fn apply(&self, x: &Array1<f64>) -> Array1<f64> {
        let mut out = Array1::zeros(x.len());
        self.operator.apply(x.view(), out.view_mut());
        out
    }

    /// Keeps, for each claim, a refutation if there is one, and otherwise the least slack.
    fn note(
        &mut self,
        claim: &str,
        (bound, measured): (f64, f64),
        false_alarm: f64,
        refutation: Option<Refutation>,
    ) {
        let verdict = Verdict::of(refutation.is_none());
        let (claim, problem, detail) = (
            claim.to_owned(),
            "audit".to_owned(),
            "at the worst point tried".to_owned(),
        );
        let check = Check {
            claim,
            problem,
            bound: Real(bound),
            measured: Real(measured),
            verdict,
            detail,
            false_alarm,
        };
        let rank = |f: &Finding| (f.refutation.is_some(), -f.check.slack());
        let new = Finding { check, refutation };
        match self
            .findings
            .iter_mut()
            .find(|old| old.check.claim == new.check.claim)
        {
            Some(old) if rank(&new) > rank(old) => *old = new,
            Some(_) => {}
            None => self.findings.push(new),
        }
    }

    /// Follows a difference through `f`, which turns it towards the direction that shrinks least.
    fn contraction(
        &mut self,
        assumptions: &Assumptions,
        x: &Array1<f64>,
        mut difference: Array1<f64>,
    ) {
        let (norm, image, factor) = (
            &assumptions.norm,
            self.apply(x),
            assumptions.contraction_factor,
        );
        let size = norm.of(&difference);
        for _ in 0..20 {
            let other = x + &difference;
            let moved = self.apply(&other) - &image;
            let (before, after) = (norm.distance(&other, x), norm.of(&moved));
            let holds = after <= factor * before + 1e-11 * (norm.of(x) + norm.of(&image) + before);
            let refutation = (!holds).then(|| Refutation {
                point: x.clone(),
                other: Some(other),
            });
            self.note(
                "contraction factor",
                (factor, after / before),
                0.0,
                refutation,
            );
            if !after.is_normal() {
                break;
            }
            difference = moved * (size / after);
        }
    }

    /// Calls `see` with the coordinates and the norm of each of a batch of draws of `M`.
    fn draw(
        &mut self,
        assumptions: &Assumptions,
        x: &Array1<f64>,
        mut see: impl FnMut(&[f64], f64),
    ) {
        let (mean, mut noise) = (self.apply(x), vec![0.0; x.len()]);
        for _ in 0..SAMPLES {
            self.operator
                .sample(x.view(), &mut self.rng, (&mut noise).into());
            noise
                .iter_mut()
                .zip(&mean)
                .for_each(|(noise, mean)| *noise -= mean);
            let size = assumptions.norm.of(&noise);
            assumptions.norm.to_coordinates(&mut noise);
            see(&noise, size);
        }
    }

    fn noise(&mut self, assumptions: &Assumptions, x: &Array1<f64>) {
        let Assumptions { norm, noise, .. } = assumptions;
        let error = norm.distance(x, self.operator.fixed_point());
        let (radius, rounding) = (
            error + self.operator.fixed_point_error(),
            1e-11 * (norm.of(x) + norm.of(&self.apply(x))),
        );
        // The first batch only picks the coordinates that the second then tests.
        let (mut sums, mut squares) = (vec![0.0; x.len()], vec![0.0; x.len()]);
        self.draw(assumptions, x, |noise, _| {
            sums.iter_mut()
                .zip(&mut squares)
                .zip(noise)
                .for_each(|((sum, square), m)| (*sum, *square) = (*sum + m, *square + m * m));
        });
        let [biased, noisiest] =
            [sums, squares].map(|totals| position_of_largest((&totals).into()));
        let (mut sizes, mut entries, mut top_entry) =
            (Distribution::default(), Distribution::default(), 0.0);
        let (mut sum, mut square) = (0.0, 0.0);
        self.draw(assumptions, x, |noise, size| {
            sizes.record(size);
            entries.record(noise[noisiest]);
            top_entry = largest([top_entry, largest(noise.iter().copied())]);
            (sum, square) = (sum + noise[biased], square + noise[biased].powi(2));
        });

        let paper = |sure| {
            let multiplicative = noise
                .sigma(false, sure)
                .map(|sigma| sigma * norm.of(x).hypot(1.0));
            noise.sigma(true, sure).into_iter().chain(multiplicative)
        };
        let at = |refuted: bool| {
            refuted.then(|| Refutation {
                point: x.clone(),
                other: None,
            })
        };
        let allowed = |bound: f64| bound * (1.0 + 1e-9) + rounding;
        let sure = [
            (
                "sure size of the noise",
                paper(true).reduce(f64::min),
                sizes.largest(),
            ),
            (
                "sure size of a coordinate's noise",
                noise.profile.map(|p| p.size.at(radius)),
                top_entry,
            ),
            ("sure range", assumptions.sure_range, error),
        ];
        for (claim, bound, seen) in sure {
            bound.into_iter().for_each(|bound| {
                self.note(
                    claim,
                    (bound, seen),
                    0.0,
                    at(seen.is_nan() || seen > allowed(bound)),
                )
            });
        }
        let whole = paper(false)
            .chain(noise.root_mean_square.map(|growth| growth.at(radius)))
            .reduce(f64::min);
        let deviation = noise.profile.map(|p| p.deviation.at(radius));
        for (claim, bound, seen) in [
            ("mean square of the noise", whole, sizes),
            ("deviation of a coordinate's noise", deviation, entries),
        ] {
            let Some(bound) = bound else { continue };
            let refuted = refutes_root_mean_square(&seen, allowed(bound), self.false_alarm);
            self.note(
                claim,
                (bound, seen.root_mean_square()),
                CHECK_FALSE_ALARM,
                at(refuted),
            );
        }

        // With mean 0 and variance at most v, exp(tM − t²(M² + 2v)/6) has mean at most 1,
        // because exp(x − x²/6) ≤ 1 + x + x²/3.
        let Some(deviation) = deviation
            .into_iter()
            .chain(whole.map(|size| size / norm.against_max().lower()))
            .reduce(f64::min)
        else {
            return;
        };
        let (n, level, variance) = (
            SAMPLES as f64,
            (2.0 / self.false_alarm).ln(),
            allowed(deviation).powi(2).max(1e-300),
        );
        let t = (2.0 * level / (n * variance)).sqrt();
        let (bound, mean) = (
            (level / t + t * (square + 2.0 * n * variance) / 6.0) / n,
            (sum / n).abs(),
        );
        self.note(
            "zero mean",
            (bound, mean),
            CHECK_FALSE_ALARM,
            at(mean.is_nan() || mean > allowed(bound)),
        );
    }
}

fn position_of_largest(values: ArrayView1<f64>) -> usize {
    (0..values.len())
        .max_by(|&i, &j| values[i].abs().total_cmp(&values[j].abs()))
        .unwrap_or(0)
}
