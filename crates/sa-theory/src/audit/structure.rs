//! Testing what a certificate takes as declared, from samples alone.
//!
//! Three points on a line are sampled with the same random numbers, so that most of the noise
//! cancels between them. Short batches on many lines find where each claim looks weakest, and one
//! long batch of fresh samples then tests it there.

use sa_core::{
    CoreError, Norm, Sampler, Structure,
    ndarray::{Array1, AsArray},
    norms::largest,
    stream,
};
use std::iter::zip;

use super::{
    CHECK_FALSE_ALARM, FURTHEST, Finding, Findings, ROUNDING, Reading, STANDARD_ERRORS, directions,
    long_batch,
};

/// The samples of a short batch, and those that stand in for `f` in the search for a direction.
const SHORT_BATCH: u64 = 200;
const SEARCH_BATCH: u64 = 32;

/// The steps of the run that finds a point near `x*`.
const RUN_STEPS: u64 = 2000;

/// The lengths of the lines, as multiples of the problem's scale.
const LENGTHS: [f64; 5] = [0.01, 0.1, 1.0, 10.0, 100.0];

/// The share of a line that lies before its inner point. At a half, an odd map would look affine.
const BEFORE: f64 = 1.0 / 3.0;

/// The streams of each part of the audit. A line's batch has a stream for each sample.
const DIRECTIONS: u64 = 1;
const RUN: u64 = 2;
const SHORT: u64 = 3;
const LONG: u64 = 4;

/// Tests what `structure` declares of the map that `sampler` samples, and gives the points that
/// refute each false claim. It needs neither `f` nor `x*`.
///
/// | Claim | Tests |
/// |---|---|
/// | bound on a sample | [`Structure::sample_bound`], on every sample drawn |
/// | range of a sample | how far an entry is outside the range of [`Structure::sample_limits`], if there is one |
/// | contraction | [`Structure::gap`], between two points |
/// | horizon | [`Structure::horizon`]: two points are no further apart than their residuals allow |
/// | affine | [`Structure::is_affine_in_summary`], if it is declared |
///
/// It tries lines of many lengths through `start` and through a point near `x*`. Passing is evidence
/// and not proof. A true claim fails with probability at most [`CHECK_FALSE_ALARM`].
///
/// ```
/// use sa_theory::{Declared, Norm, Simulator, audit::audit_structure, rand::Rng};
///
/// let bent = Simulator::new(1, |x, rng, mut out| out[0] = 0.9 * x[0].abs().min(5.0) + rng.random::<f64>());
/// let declared = Declared::samples_within(Norm::max(1)?, 0.9, 0.0..=5.5)?.affine();
/// let findings = audit_structure(&declared, &bent, &[0.0], 0)?;
/// let refuted: Vec<_> = findings.iter().filter(|finding| finding.refutation.is_some()).collect();
/// assert_eq!(refuted[0].check.claim, "affine");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the sampler or `start` does not have the structure's dimension, or `start` is not finite.
pub fn audit_structure<'a>(
    structure: &dyn Structure,
    sampler: &dyn Sampler,
    start: impl AsArray<'a, f64>,
    seed: u64,
) -> Result<Vec<Finding>, CoreError> {
    let start = start.into().to_owned();
    let dim = structure.norm().dim();
    CoreError::check_point("the start", start.view(), dim)?;
    CoreError::check_length("a sample", sampler.dim(), dim)?;
    let auditor = Auditor {
        structure,
        sampler,
        seed,
    };
    let mut findings = Findings::default();
    let lines = auditor.lines(start);
    let short: Vec<_> = lines
        .iter()
        .map(|line| auditor.batch(line, SHORT, SHORT_BATCH, &mut findings))
        .collect();

    let samples = long_batch(dim);
    let affine = structure.is_affine_in_summary().then_some(Claim::Affine);
    for claim in [Claim::Contraction, Claim::Horizon]
        .into_iter()
        .chain(affine)
    {
        let promise =
            |(line, batch)| (auditor.compare(claim, line, batch, samples).promise(), line);
        let Some((_, line)) = lines
            .iter()
            .zip(&short)
            .map(promise)
            .max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            continue;
        };
        let batch = auditor.batch(line, LONG, samples, &mut findings);
        let reading = auditor.compare(claim, line, &batch, samples).reading(claim);
        findings.keep(reading.at(&line[0], Some(&line[2])));
    }
    Ok(findings.0)
}

#[derive(Clone, Copy)]
enum Claim {
    Contraction,
    Horizon,
    Affine,
}

/// One end, the inner point, and the other end.
type Line = [Array1<f64>; 3];

/// The weights on a line's three samples that are averaged in a batch.
const FIRST: [f64; 3] = [1.0, 0.0, 0.0];
const LAST: [f64; 3] = [0.0, 0.0, 1.0];
const DIFFERENCE: [f64; 3] = [1.0, 0.0, -1.0];
const BEND: [f64; 3] = [BEFORE - 1.0, 1.0, -BEFORE];

/// The running moments of one weighted sum of a line's three `sample − x`, in coordinates.
struct Moments {
    weights: [f64; 3],
    count: f64,
    mean: Vec<f64>,
    /// The sums of squared deviations, by Welford's update.
    deviations: Vec<f64>,
}

impl Moments {
    fn new(weights: [f64; 3], dim: usize) -> Self {
        Self {
            weights,
            count: 0.0,
            mean: vec![0.0; dim],
            deviations: vec![0.0; dim],
        }
    }

    fn add(&mut self, moves: &[Vec<f64>; 3]) {
        self.count += 1.0;
        for (index, mean) in self.mean.iter_mut().enumerate() {
            let value: f64 = zip(self.weights, moves).map(|(w, y)| w * y[index]).sum();
            let surprise = value - *mean;
            *mean += surprise / self.count;
            self.deviations[index] += surprise * (value - *mean);
        }
    }

    /// The mean, as a vector.
    fn vector(&self, norm: &Norm) -> Array1<f64> {
        let mut mean = self.mean.clone();
        norm.from_coordinates(&mut mean);
        mean.into()
    }

    /// The norm of the box whose sides are `side(standard deviation)`.
    fn spread(&self, norm: &Norm, side: impl Fn(f64) -> f64) -> f64 {
        let deviations = self
            .deviations
            .iter()
            .map(|sum| (sum / (self.count - 1.0)).sqrt());
        norm.of_box(&deviations.map(side).collect::<Vec<_>>())
    }
}

/// The moments of [`FIRST`], [`LAST`], [`DIFFERENCE`] and [`BEND`].
type Batch = [Moments; 4];

/// A claim that `measured` is at most `bound`, but for the noise in them.
struct Comparison {
    bound: f64,
    measured: f64,
    /// What rounding and the declared bias can add.
    allowance: f64,
    /// What chance plausibly added in this batch.
    chance: f64,
    /// What chance can add in a long batch, except with the false-alarm rate.
    radius: f64,
}

impl Comparison {
    fn excess(&self) -> f64 {
        self.measured - self.bound - self.allowance
    }

    /// How near a long batch is likely to come to refuting the claim.
    fn promise(&self) -> f64 {
        (self.excess() - self.chance) / self.radius.max(f64::MIN_POSITIVE)
    }

    fn reading(&self, claim: Claim) -> Reading {
        let claim = match claim {
            Claim::Contraction => "contraction",
            Claim::Horizon => "horizon",
            Claim::Affine => "affine",
        };
        let bound = self.bound + self.allowance + self.chance.min(self.radius);
        let refuted = self.excess().is_nan() || self.excess() > self.radius;
        let mut reading = Reading::tested(claim, bound, self.measured, refuted);
        reading.evidence.beyond = self.excess() > self.chance;
        reading
    }
}

struct Auditor<'a> {
    structure: &'a dyn Structure,
    sampler: &'a dyn Sampler,
    seed: u64,
}

impl Auditor<'_> {
    fn lines(&self, start: Array1<f64>) -> Vec<Line> {
        let norm = self.structure.norm();
        let settled = self.near_fixed_point(&start);
        let scale = norm
            .of(&settled)
            .max(norm.distance(&start, &settled))
            .max(1.0);
        let assorted = directions::assorted(norm, &mut stream(self.seed, DIRECTIONS, 0));
        let mut lines = Vec::new();
        for centre in [start, settled] {
            let worst = directions::most_stretched(
                norm,
                |x| self.rough_mean(x),
                &centre,
                LENGTHS[0] * scale,
            );
            for direction in assorted.iter().chain(&worst) {
                for length in LENGTHS {
                    let at = |share: f64| &centre + &(direction * (share * length * scale));
                    // One lies across the centre, where a map often bends, and one beside it.
                    lines.push([at(-BEFORE), at(0.0), at(1.0 - BEFORE)]);
                    lines.push([at(0.0), at(BEFORE), at(1.0)]);
                }
            }
        }
        lines
    }

    /// Where a short run from `start` ends, or was before it diverged.
    fn near_fixed_point(&self, start: &Array1<f64>) -> Array1<f64> {
        let mut rng = stream(self.seed, RUN, 0);
        let beta = 2.0 * self.structure.horizon();
        let offset = beta * self.structure.samples_per_sweep();
        let mut x = start.clone();
        let mut sample = start.clone();
        for step in 0..RUN_STEPS {
            self.sampler.sample(x.view(), &mut rng, sample.view_mut());
            let next = &x + &((&sample - &x) * (beta / (step as f64 + offset)));
            let size = self.structure.norm().of(&next);
            if size.is_nan() || size > FURTHEST {
                break;
            }
            x = next;
        }
        x
    }

    /// A stand-in for `f`: the mean of a few samples, with the same random numbers at every point.
    fn rough_mean(&self, x: &Array1<f64>) -> Array1<f64> {
        let mut sum = Array1::zeros(x.len());
        let mut sample = sum.clone();
        for index in 0..SEARCH_BATCH {
            let mut rng = stream(self.seed, SHORT, index);
            self.sampler.sample(x.view(), &mut rng, sample.view_mut());
            sum += &sample;
        }
        sum / SEARCH_BATCH as f64
    }

    /// Samples a line, and holds every sample to its declared bound.
    fn batch(&self, line: &Line, part: u64, samples: u64, findings: &mut Findings) -> Batch {
        let norm = self.structure.norm();
        let mut all =
            [FIRST, LAST, DIFFERENCE, BEND].map(|weights| Moments::new(weights, norm.dim()));
        let mut moves = [(); 3].map(|()| vec![0.0; norm.dim()]);
        let limits = line
            .each_ref()
            .map(|x| self.structure.sample_limits(x.view()));
        let mut furthest = [0.0; 3];
        let mut overshoot = [0.0_f64; 3];
        for index in 0..samples {
            let rng = stream(self.seed, part, index);
            for (place, (x, y)) in line.iter().zip(&mut moves).enumerate() {
                self.sampler.sample(x.view(), &mut rng.clone(), y.into());
                for (y, x) in y.iter_mut().zip(x) {
                    if let Some(range) = &limits[place].entries {
                        overshoot[place] = overshoot[place]
                            .max(*y - range.end())
                            .max(range.start() - *y);
                    }
                    *y -= x;
                }
                norm.to_coordinates(y);
                furthest[place] = largest([furthest[place], largest(y.iter().copied())]);
            }
            for moments in &mut all {
                moments.add(&moves);
            }
        }
        for (place, (x, limits)) in line.iter().zip(limits).enumerate() {
            let rounding = ROUNDING * (limits.bound + norm.of(x));
            let bound = Reading::sure(
                "bound on a sample",
                limits.bound,
                furthest[place],
                limits.bound + rounding,
            );
            findings.keep(bound.at(x, None));
            if limits.entries.is_some() {
                findings.keep(
                    Reading::sure("range of a sample", 0.0, overshoot[place], rounding).at(x, None),
                );
            }
        }
        all
    }

    /// Sets a batch against a claim. `samples` is the size of the long batch.
    fn compare(&self, claim: Claim, line: &Line, batch: &Batch, samples: u64) -> Comparison {
        let (structure, norm) = (self.structure, self.structure.norm());
        let [first, last, difference, bend] = batch;
        let (used, bound, measured) = match claim {
            Claim::Horizon => {
                let residuals = norm.of(&first.vector(norm)) + norm.of(&last.vector(norm));
                let known = structure.known_error(&line[0].to_vec())
                    + structure.known_error(&line[2].to_vec());
                let apart =
                    (norm.distance(&line[0], &line[2]) - known).max(0.0) / structure.horizon();
                (vec![first, last], residuals, apart)
            }
            Claim::Contraction => self.against_gap(line, difference),
            Claim::Affine => self.against_gap(line, bend),
        };
        let mut comparison = Comparison {
            bound,
            measured,
            allowance: 0.0,
            chance: 0.0,
            radius: 0.0,
        };
        // Maurer and Pontil's bound, for each side of each coordinate of each mean.
        let n = samples as f64;
        let level = libm::log(4.0 * (used.len() * norm.dim()) as f64 / CHECK_FALSE_ALARM);
        for moments in used {
            let weighted = |of: &dyn Fn(&Array1<f64>) -> f64| -> f64 {
                zip(moments.weights, line)
                    .map(|(w, x)| w.abs() * of(x))
                    .sum()
            };
            let reach = weighted(&|x| structure.sample_bound(x.view()));
            let range_term = 7.0 * (2.0 * reach) * level / (3.0 * (n - 1.0));
            comparison.radius += moments.spread(norm, |deviation| {
                deviation * (2.0 * level / n).sqrt() + range_term
            });
            comparison.chance += moments.spread(norm, |deviation| {
                STANDARD_ERRORS * deviation / moments.count.sqrt()
            });
            comparison.allowance += ROUNDING * weighted(&|x| norm.of(x))
                + norm.against_max().upper() * (ROUNDING + structure.relative_bias()) * reach;
        }
        comparison
    }

    /// The moments used, the gap that the same weights on the summaries allow, and the norm of the
    /// weighted sum of `f`.
    fn against_gap<'m>(&self, line: &Line, moments: &'m Moments) -> (Vec<&'m Moments>, f64, f64) {
        let norm = self.structure.norm();
        let mut images = moments.vector(norm);
        let mut summaries = Vec::new();
        let mut summary = Vec::new();
        for (x, weight) in line.iter().zip(moments.weights) {
            images.scaled_add(weight, x);
            self.structure.summarise(&x.to_vec(), &mut summary);
            summaries.resize(summary.len(), 0.0);
            for (sum, entry) in summaries.iter_mut().zip(&summary) {
                *sum += weight * entry;
            }
        }
        (
            vec![moments],
            self.structure.gap(&summaries),
            norm.of(&images),
        )
    }
}
