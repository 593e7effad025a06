//! Testing the sizes of the noise and its zero mean, from batches of samples at fixed points.

use sa_core::{Distribution, Generator, Operator, norms::largest};

use super::{
    CHECK_FALSE_ALARM, Findings, Reading, STANDARD_ERRORS, Site, apply,
    directions::position_of_largest, long_batch, refutes_root_mean_square, with_rounding,
};

/// The most numbers in each of the two short batches at a point, and the least and the most samples.
const SHORT_BATCH_NUMBERS: u64 = 2_000_000;
const SHORT_BATCH: (u64, u64) = (64, 2000);

/// A mean square has not settled while one sample makes up more than this share of it. Gaussian
/// noise gives 0.006 in a short batch; with an infinite variance the share does not fall.
const ONE_SAMPLE_SHARE: f64 = 0.02;

/// The claims about a root mean square: of the whole noise, and of its noisiest coordinate.
const IN_MEAN: [&str; 2] = [
    "mean square of the noise",
    "deviation of a coordinate's noise",
];

pub(super) fn short_batch(dim: usize) -> u64 {
    (SHORT_BATCH_NUMBERS / dim.max(1) as u64).clamp(SHORT_BATCH.0, SHORT_BATCH.1)
}

pub(super) fn test(
    operator: &dyn Operator,
    sites: &[Site],
    mut rng: Generator,
    findings: &mut Findings,
) {
    // Each claim is tested once at each point, and in up to two long batches.
    let false_alarm = CHECK_FALSE_ALARM / (sites.len() + 2) as f64;
    let probes: Vec<_> = sites
        .iter()
        .filter(|site| site.assumptions.sure_range.is_some() || Limits::new(site, 0.0).has_any())
        .map(|site| Probe::new(operator, site, false_alarm, &mut rng))
        .collect();
    let mut batches = Vec::new();
    for probe in &probes {
        let batch = probe.batch(short_batch(operator.dim()), &mut rng);
        let in_mean = (0..IN_MEAN.len()).filter_map(|claim| probe.in_mean(claim, &batch));
        for reading in probe
            .sure(&batch)
            .chain(in_mean)
            .chain(probe.zero_mean(&batch))
        {
            findings.keep(reading.at(&probe.site.point, None));
        }
        batches.push(batch);
    }
    for claim in 0..IN_MEAN.len() {
        for probe in suspects(claim, &probes, &batches) {
            let batch = probe.batch(long_batch(operator.dim()), &mut rng);
            for reading in probe.sure(&batch) {
                findings.keep(reading.at(&probe.site.point, None));
            }
            if let Some(mut reading) = probe.in_mean(claim, &batch) {
                let seen = &batch.magnitudes[claim];
                let unsettled = probe.is_unsettled(seen);
                reading.evidence.beyond =
                    unsettled || least_plausible(seen) > probe.allowed(reading.bound);
                let mut finding = reading.at(&probe.site.point, None);
                if unsettled {
                    finding.check.detail +=
                        "; a few samples make up the mean square, which may be infinite";
                }
                findings.keep(finding);
            }
        }
    }
}

/// The points that deserve a long batch: where a root mean square was furthest beyond its bound,
/// and where it had settled least.
fn suspects<'a>(claim: usize, probes: &'a [Probe<'a>], batches: &[Batch]) -> Vec<&'a Probe<'a>> {
    let seen = |index: usize| &batches[index].magnitudes[claim];
    let excess = |index: usize| {
        let bound = probes[index].limits.in_mean[claim].unwrap_or(f64::INFINITY);
        seen(index).root_mean_square() / probes[index].allowed(bound)
    };
    let share = |index: usize| largest_share(seen(index));
    let claimed = (0..probes.len()).filter(|&index| probes[index].limits.in_mean[claim].is_some());
    let beyond = claimed.clone().filter(|&index| excess(index) > 1.0);
    let unsettled = claimed.filter(|&index| probes[index].is_unsettled(seen(index)));
    let worst = [
        beyond.max_by(|&a, &b| excess(a).total_cmp(&excess(b))),
        unsettled.max_by(|&a, &b| share(a).total_cmp(&share(b))),
    ];
    worst
        .into_iter()
        .flatten()
        .map(|index| &probes[index])
        .collect()
}

/// The share of the sum of squares that the largest value makes up.
fn largest_share(seen: &Distribution) -> f64 {
    (seen.largest() / seen.root_mean_square()).powi(2) / seen.count() as f64
}

/// The root mean square, less what chance would explain if the tails are light.
fn least_plausible(seen: &Distribution) -> f64 {
    let (rms, count) = (seen.root_mean_square(), seen.count() as f64);
    let deviations = seen
        .histogram()
        .map(|(x, n)| n as f64 * ((x / rms).powi(2) - 1.0).powi(2));
    let standard_error = deviations.sum::<f64>().sqrt() / count;
    rms * (1.0 - STANDARD_ERRORS * standard_error).max(0.0).sqrt()
}

/// What is declared of the noise at one point.
struct Limits {
    size: Option<f64>,
    coordinate_size: Option<f64>,
    /// In the order of [`IN_MEAN`].
    in_mean: [Option<f64>; 2],
}

impl Limits {
    /// `radius` is at least the distance from the site to `x*`.
    fn new(site: &Site, radius: f64) -> Self {
        let noise = &site.assumptions.noise;
        let growth = libm::hypot(site.assumptions.norm.of(&site.point), 1.0);
        let least = |bounds: &[Option<f64>]| bounds.iter().flatten().copied().reduce(f64::min);
        let size = least(&[
            noise.additive,
            noise.multiplicative.map(|sigma| sigma * growth),
        ]);
        let whole = least(&[
            size,
            noise.additive_in_mean,
            noise.multiplicative_in_mean.map(|sigma| sigma * growth),
            noise.root_mean_square.map(|size| size.at(radius)),
        ]);
        // Only the greatest rate is declared, so a rarer coordinate is held to less than it promises.
        let of_one_pair = (noise.refinements.asynchrony)
            .map(|it| it.greatest_rate.sqrt() * it.deviation.at(radius));
        let deviation = noise.profile.map(|profile| profile.deviation.at(radius));
        // A sub-Gaussian σ is at least the deviation.
        let sub_gaussian = noise.sub_gaussian.map(|sigma| sigma.at(radius));
        Self {
            size,
            coordinate_size: noise.profile.map(|profile| profile.size.at(radius)),
            in_mean: [whole, least(&[deviation, of_one_pair, sub_gaussian])],
        }
    }

    /// A sure size implies a limit in mean.
    fn has_any(&self) -> bool {
        self.in_mean.iter().any(Option::is_some)
    }
}

/// What a batch of draws of `M` showed.
#[derive(Default)]
struct Batch {
    /// In the order of [`IN_MEAN`].
    magnitudes: [Distribution; 2],
    largest_coordinate: f64,
    /// Of the coordinate that looked most biased.
    sum: f64,
    sum_of_squares: f64,
}

/// The noise at one point.
struct Probe<'a> {
    operator: &'a dyn Operator,
    site: &'a Site,
    limits: Limits,
    error: f64,
    rounding: f64,
    /// For one claim in one batch.
    false_alarm: f64,
    most_biased: usize,
    noisiest: usize,
}

impl<'a> Probe<'a> {
    /// Draws a first batch, which only picks the coordinates that later ones test.
    fn new(
        operator: &'a dyn Operator,
        site: &'a Site,
        false_alarm: f64,
        rng: &mut Generator,
    ) -> Self {
        let (x, norm) = (&site.point, &site.assumptions.norm);
        let mut sums = vec![0.0; x.len()];
        let mut squares = vec![0.0; x.len()];
        draw(operator, site, short_batch(x.len()), rng, |noise, _| {
            for (index, entry) in noise.iter().enumerate() {
                sums[index] += entry;
                squares[index] += entry * entry;
            }
        });
        let error = norm.distance(x, operator.fixed_point());
        Self {
            operator,
            site,
            limits: Limits::new(site, error + operator.fixed_point_error()),
            error,
            rounding: site.rounding * (norm.of(x) + norm.of(&apply(operator, x))),
            false_alarm,
            most_biased: position_of_largest(sums),
            noisiest: position_of_largest(squares),
        }
    }

    fn batch(&self, samples: u64, rng: &mut Generator) -> Batch {
        let mut batch = Batch::default();
        draw(self.operator, self.site, samples, rng, |noise, size| {
            batch.magnitudes[0].record(size);
            batch.magnitudes[1].record(noise[self.noisiest]);
            batch.largest_coordinate =
                largest([batch.largest_coordinate, largest(noise.iter().copied())]);
            batch.sum += noise[self.most_biased];
            batch.sum_of_squares += noise[self.most_biased].powi(2);
        });
        batch
    }

    fn allowed(&self, bound: f64) -> f64 {
        with_rounding(bound, self.rounding + self.site.rounding * bound)
    }

    /// Noise that is declared to be bounded has a variance, and its bound is tested on its own.
    fn is_unsettled(&self, seen: &Distribution) -> bool {
        let is_bounded = self.limits.size.or(self.limits.coordinate_size).is_some();
        !is_bounded && seen.largest() > self.rounding && largest_share(seen) > ONE_SAMPLE_SHARE
    }

    fn sure(&self, batch: &Batch) -> impl Iterator<Item = Reading> {
        let claims = [
            (
                "sure size of the noise",
                self.limits.size,
                batch.magnitudes[0].largest(),
            ),
            (
                "sure size of a coordinate's noise",
                self.limits.coordinate_size,
                batch.largest_coordinate,
            ),
            ("sure range", self.site.assumptions.sure_range, self.error),
        ];
        claims.into_iter().filter_map(|(claim, bound, seen)| {
            bound.map(|bound| Reading::sure(claim, bound, seen, self.allowed(bound)))
        })
    }

    fn in_mean(&self, claim: usize, batch: &Batch) -> Option<Reading> {
        let bound = self.limits.in_mean[claim]?;
        let seen = &batch.magnitudes[claim];
        let refuted = refutes_root_mean_square(seen, self.allowed(bound), self.false_alarm);
        let measured = seen.root_mean_square();
        Some(Reading::tested(IN_MEAN[claim], bound, measured, refuted))
    }

    /// With mean 0 and variance at most `v`, `exp(tM − t²(M² + 2v)/6)` has mean at most 1, because
    /// `exp(x − x²/6) ≤ 1 + x + x²/3`.
    fn zero_mean(&self, batch: &Batch) -> Option<Reading> {
        let [whole, coordinate] = self.limits.in_mean;
        let through_whole =
            whole.map(|size| size / self.site.assumptions.norm.against_max().lower());
        let deviation = coordinate
            .into_iter()
            .chain(through_whole)
            .reduce(f64::min)?;
        let n = batch.magnitudes[0].count() as f64;
        let level = libm::log(2.0 / self.false_alarm);
        let variance = self.allowed(deviation).powi(2).max(1e-300);
        let t = (2.0 * level / (n * variance)).sqrt();
        let bound = (level / t + t * (batch.sum_of_squares + 2.0 * n * variance) / 6.0) / n;
        let mean = (batch.sum / n).abs();
        let refuted = mean.is_nan() || mean > self.allowed(bound);
        Some(Reading::tested("zero mean", bound, mean, refuted))
    }
}

/// Calls `see` with the coordinates and the norm of each draw of `M`.
fn draw(
    operator: &dyn Operator,
    site: &Site,
    samples: u64,
    rng: &mut Generator,
    mut see: impl FnMut(&[f64], f64),
) {
    let (x, norm) = (&site.point, &site.assumptions.norm);
    let mean = apply(operator, x);
    let mut noise = vec![0.0; x.len()];
    for _ in 0..samples {
        operator.sample(x.view(), rng, (&mut noise).into());
        for (noise, mean) in noise.iter_mut().zip(&mean) {
            *noise -= mean;
        }
        let size = norm.of(&noise);
        norm.to_coordinates(&mut noise);
        see(&noise, size);
    }
}
