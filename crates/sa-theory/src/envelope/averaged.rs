//! The bound `b` on the averaged noise `‖ξ‖`, and the noise that feeds it.

use sa_core::{Assumptions, Growth, Stepsize};

use crate::{Guarantee, TheoryError};

/// Sums over the past noise, each weighted as it is in `ξ`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    /// `V`: of the variances.
    pub variance: f64,
    /// `H`: of the squared sizes.
    pub squares: f64,
    /// `B`: the largest size.
    pub largest: f64,
    /// `D`: of the sizes.
    pub total: f64,
    /// Bounds on `−ln Π`, from below and from above.
    pub forgetting: (f64, f64),
}

/// The least of what the assumptions say of one measure of the noise.
#[derive(Clone)]
struct Least {
    linear: Vec<Growth>,
    /// `σ` and `‖x*‖`, for `σ√(1 + (‖x*‖ + r)²)`.
    multiplicative: Option<(f64, f64)>,
}

impl Least {
    fn new(
        assumptions: &Assumptions,
        sure: bool,
        factor: f64,
        more: impl IntoIterator<Item = Growth>,
    ) -> Option<Self> {
        let sigma = |additive| {
            assumptions
                .noise
                .sigma(additive, sure)
                .map(|sigma| sigma * factor)
        };
        let linear: Vec<_> = more
            .into_iter()
            .chain(sigma(true).map(|sigma| Growth::linear(sigma, 0.0)))
            .collect();
        let multiplicative = sigma(false).map(|sigma| (sigma, assumptions.fixed_point_norm));
        (!linear.is_empty() || multiplicative.is_some()).then_some(Self {
            linear,
            multiplicative,
        })
    }

    fn at(&self, r: f64) -> f64 {
        // Past 1e8, adding the 1 is more than the square root would, and it cannot overflow.
        let root = |x: f64| {
            if x < 1e8 {
                (1.0 + x * x).sqrt()
            } else {
                x + 1.0
            }
        };
        let paper = self
            .multiplicative
            .map_or(f64::INFINITY, |(sigma, star)| sigma * root(star + r));
        self.linear
            .iter()
            .fold(paper, |least, growth| least.min(growth.at(r)))
    }
}

/// Half the width, in logarithms, of the band of rates that the bound averages over.
const BAND: f64 = 1.0 / 3.0;
/// With `w = BAND`, rates spread evenly in logarithm over `t·e^(±w)` have the mean `t·sinh(w)/w`.
/// Their mean square is `w·coth(w)` times the squared mean, and the top is `we^w/sinh(w)` times the
/// mean. The last two are rounded up.
const LOG_MEAN_RATE: f64 = 0.018_450_411_276_25;
const SQUARE_RATIO: f64 = 1.036_766;
const TOP_RATIO: f64 = 1.370_099;

/// The mixture of exponential martingales: rates `θe^(−u)`, where `u ≥ 0` has density `c/(u + c)²`.
#[derive(Clone, Copy)]
struct Mixture {
    /// `ln(2d/δ) − ln(2wc)`.
    level: f64,
    log_theta: f64,
    c: f64,
}

impl Mixture {
    /// A bound on each coordinate of `ξ`, given that its cumulant at rate `t` is at most
    /// `t²·variance/(2(1 − t·largest/3))`.
    fn bound(
        &self,
        variance: f64,
        largest: f64,
        (least_forgetting, most_forgetting): (f64, f64),
    ) -> f64 {
        if variance == 0.0 || variance == f64::INFINITY {
            return variance;
        }
        let level = |u: f64| self.level + 2.0 * (u + self.c).ln();
        let spread = SQUARE_RATIO * variance / 2.0;
        let edge = TOP_RATIO * largest / 3.0;
        let mut rate = ((spread / level(most_forgetting + 1.0)).sqrt() + edge).recip();
        // The band must lie among the rates of the mixture.
        let mut u = least_forgetting + self.log_theta - rate.ln() + LOG_MEAN_RATE;
        if u < BAND {
            (rate, u) = (rate * (u - BAND).exp(), BAND);
        }
        let room = 1.0 - rate * edge;
        if room > 0.0 {
            level(u + (most_forgetting - least_forgetting)) / rate + rate * spread / room
        } else {
            f64::INFINITY
        }
    }
}

#[derive(Clone)]
enum Kind {
    MeanSquare {
        zeta: f64,
    },
    AllTime {
        deviation: Option<Growth>,
        upper: f64,
        mixture: Mixture,
    },
}

/// Turns a radius into noise, and sums of noise into `b`. Both are in multiples of [`Self::unit`].
#[derive(Clone)]
pub(super) struct Averaged {
    /// The scale of the problem, which keeps squares from overflow and underflow.
    pub unit: f64,
    size: Least,
    kind: Kind,
}

impl Averaged {
    pub fn new(
        assumptions: &Assumptions,
        stepsize: &Stepsize,
        guarantee: Guarantee,
    ) -> Result<Self, TheoryError> {
        let norm = &assumptions.norm;
        let profile = assumptions.noise.profile;
        let noisy = profile.map_or(norm.dim(), |p| p.noisy_coordinates.max(1)) as f64;
        let max = norm.against_max();
        let times = |g: Growth, c: f64| Growth {
            at_zero: c * g.at_zero,
            slope: c * g.slope,
            cap: c * g.cap,
        };
        let size = match guarantee {
            Guarantee::MeanSquare => {
                let all_coordinates = norm.against_euclidean().upper() * noisy.sqrt();
                let derived = profile.into_iter().flat_map(|p| {
                    [
                        times(p.size, max.upper()),
                        times(p.deviation, all_coordinates),
                    ]
                });
                Least::new(
                    assumptions,
                    false,
                    1.0,
                    derived.chain(assumptions.noise.root_mean_square),
                )
                .ok_or(TheoryError::Noise {
                    needed: "a bound on E‖M‖²",
                })?
            }
            Guarantee::AllTime(_) => Least::new(
                assumptions,
                true,
                max.lower().recip(),
                profile.map(|p| p.size),
            )
            .ok_or(TheoryError::Noise {
                needed: "a sure bound on the noise",
            })?,
        };
        let first_size = size.at(assumptions.initial_error);
        let unit = assumptions.initial_error.max(first_size).max(1e-200);
        let kind = match guarantee {
            Guarantee::MeanSquare => Kind::MeanSquare {
                zeta: norm.martingale_constant(),
            },
            Guarantee::AllTime(delta) => {
                // −ln Π is about `c` at the times that matter, where the density is then at its best.
                let beta = stepsize
                    .family()
                    .filter(|family| family.power == 1.0)
                    .map(|family| family.beta);
                let c = 2.0 + beta.map_or(10.0 / assumptions.gap(), |beta| 4.0 * beta);
                let level = (2.0 * noisy).ln() - delta.get().ln() - (2.0 * BAND * c).ln();
                let first_term = (stepsize.at(0) * first_size / unit).max(1e-150);
                let log_theta = (8.0 * (level + 2.0 * c.ln()).sqrt() / first_term).ln();
                let mixture = Mixture {
                    level,
                    log_theta,
                    c,
                };
                Kind::AllTime {
                    deviation: profile.map(|p| p.deviation),
                    upper: max.upper(),
                    mixture,
                }
            }
        };
        Ok(Self { unit, size, kind })
    }

    /// The deviation and the size of the noise within radius `r`. In mean square they are one number.
    pub fn noise(&self, r: f64) -> (f64, f64) {
        let size = self.size.at(r * self.unit);
        let deviation = match self.kind {
            Kind::AllTime {
                deviation: Some(deviation),
                ..
            } => deviation.at(r * self.unit).min(size),
            _ => size,
        };
        (deviation / self.unit, size / self.unit)
    }

    /// `b`.
    pub fn bound(&self, sums: &Sums) -> f64 {
        match &self.kind {
            Kind::MeanSquare { zeta } => (zeta * sums.variance).sqrt(),
            Kind::AllTime { upper, mixture, .. } => {
                let mut least = sums
                    .total
                    .min(mixture.bound(sums.squares, 0.0, sums.forgetting));
                if sums.variance < sums.squares {
                    least = least.min(mixture.bound(sums.variance, sums.largest, sums.forgetting));
                }
                upper * least
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_band_constants_match_their_formulas() {
        assert!((LOG_MEAN_RATE - (BAND.sinh() / BAND).ln()).abs() < 1e-12);
        assert!((0.0..1e-6).contains(&(SQUARE_RATIO - BAND / BAND.tanh())));
        assert!((0.0..1e-6).contains(&(TOP_RATIO - BAND * BAND.exp() / BAND.sinh())));
    }

    /// The bound claims that the mixture has reached `2d/δ`. Integrate it and see.
    #[test]
    fn the_mixture_reaches_its_threshold_at_the_bound() {
        let threshold = 4000f64;
        let c = 80.0;
        let log_theta = 3.0;
        let mixture = Mixture {
            level: threshold.ln() - (2.0 * BAND * c).ln(),
            log_theta,
            c,
        };
        for (variance, largest, forgetting) in [
            (1.0, 0.0, 0.0),
            (1e-4, 0.0, 0.0),
            (0.01, 0.2, 30.0),
            (1.0, 0.01, 900.0),
        ] {
            let integral = |xi: f64| -> f64 {
                let term = |u: f64| {
                    let t = (log_theta + forgetting - u).exp();
                    let cumulant = t * t * variance / (2.0 * (1.0 - t * largest / 3.0));
                    if t < 1e6 && t * largest < 3.0 {
                        (t * xi - cumulant).exp() * c / (u + c).powi(2)
                    } else {
                        0.0
                    }
                };
                (0..1_000_000)
                    .map(|i| term((f64::from(i) + 0.5) * 1e-3) * 1e-3)
                    .sum()
            };
            let b = mixture.bound(variance, largest, (forgetting, forgetting));
            assert!(
                integral(b) >= threshold && integral(0.6 * b) < threshold,
                "{variance} {largest}"
            );
        }
    }
}
