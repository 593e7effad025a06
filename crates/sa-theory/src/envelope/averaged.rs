//! The bound `b` on the averaged noise `‖ξ‖`, and the noise that feeds it.

use sa_core::{Assumptions, Covariance, Growth, NoiseAssumption, Stepsize, sub_gaussian_norm};

use super::{
    mixture::Mixture,
    route::{Memory, Method, Route},
    trajectory::{Steps, Trajectory},
    turns::CLOCK_SHARE,
};
use crate::{Guarantee, TheoryError};

pub(super) const NO_MOMENT: TheoryError = TheoryError::Noise {
    needed: "a bound on E‖M‖ᵖ, for that p above 1 and at most 2",
};

/// Along a trajectory, this share of `δ` covers how far the variances stray from their stationary mean.
const VARIANCE_SHARE: f64 = 0.1;

/// Sums over the past noise, each weighted as it is in `ξ`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    /// `V`: of the variances.
    pub variance: f64,
    /// `H`: of the squared sizes, which in mean square are those of the whole vector. For a heavy tail, the
    /// power is its order.
    pub squares: f64,
    /// `B`: the largest size.
    pub largest: f64,
    /// `D`: of the sizes.
    pub total: f64,
    /// Bounds on `−ln Π`, from below and from above.
    pub forgetting: (f64, f64),
    /// How many terms there are.
    pub steps: f64,
}

/// The least of what the assumptions say of one measure of the noise.
#[derive(Clone)]
struct Least {
    linear: Vec<Growth>,
    /// `σ` and `‖x*‖`, for `σ√(1 + (‖x*‖ + r)²)`.
    multiplicative: Option<(f64, f64)>,
}

impl Least {
    /// From `more`, and from `factor` times the stated `σ` of an additive and a multiplicative assumption.
    fn new(
        assumptions: &Assumptions,
        stated: [NoiseAssumption; 2],
        factor: f64,
        more: impl IntoIterator<Item = Growth>,
    ) -> Option<Self> {
        let [additive, multiplicative] = stated.map(|assumption| {
            assumptions
                .noise
                .stated(assumption)
                .map(|sigma| sigma * factor)
        });
        let linear: Vec<_> = more
            .into_iter()
            .chain(additive.map(|sigma| Growth::linear(sigma, 0.0)))
            .collect();
        let multiplicative = multiplicative.map(|sigma| (sigma, assumptions.fixed_point_norm));
        (!linear.is_empty() || multiplicative.is_some()).then_some(Self {
            linear,
            multiplicative,
        })
    }

    /// The size of the noise that a route needs.
    fn of_route(route: &Route) -> Result<Self, TheoryError> {
        use NoiseAssumption::*;
        let assumptions = route.assumptions;
        let only = |size: Growth| Self {
            linear: vec![size],
            multiplicative: None,
        };
        match (route.memory, route.guarantee) {
            (Memory::Martingale, _) => {}
            (Memory::Trajectory(mixing), Guarantee::AllTime(_)) => return Ok(only(mixing.size)),
            (Memory::Trajectory(mixing), _) => return Ok(only(mixing.root_mean_square)),
            (Memory::LongRange(covariance), _) => {
                return Ok(only(Growth::linear(covariance.deviation, 0.0)));
            }
        }
        match (route.method, route.guarantee) {
            (_, Guarantee::Moment(order)) => {
                let tail = assumptions
                    .noise
                    .heavy_tail
                    .filter(|tail| 1.0 < order && order <= tail.order);
                tail.map(|tail| only(tail.size)).ok_or(NO_MOMENT)
            }
            (Method::Monotone(it), _) => Ok(only(it.step)),
            (Method::ByTurn(turns), _) => Ok(only(turns.noise.size)),
            (_, Guarantee::MeanSquare) => Self::new(
                assumptions,
                [AdditiveInMean, MultiplicativeInMean],
                1.0,
                assumptions.mean_square_growths(),
            )
            .ok_or(TheoryError::Noise {
                needed: "a bound on E‖M‖²",
            }),
            (_, Guarantee::AllTime(_)) => {
                let to_coordinates = assumptions.norm.against_max().lower().recip();
                let size = assumptions.noise.profile.map(|profile| profile.size);
                Self::new(
                    assumptions,
                    [Additive, Multiplicative],
                    to_coordinates,
                    size,
                )
                .or(assumptions.noise.sub_gaussian.map(only))
                .ok_or(TheoryError::Noise {
                    needed: "a sure bound on the noise or a sub-Gaussian tail",
                })
            }
        }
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

/// The `σ` of sub-Gaussian noise that does not grow with the error. Each coordinate of `ξ` is then
/// sub-Gaussian too, with `V` for its variance proxy.
fn steady_proxy(route: &Route) -> Option<Growth> {
    let is_plain = matches!(
        (route.method, route.memory),
        (Method::Split, Memory::Martingale)
    );
    let sigma = route.assumptions.noise.sub_gaussian?;
    // A deviation is cut to the size of the noise, which a variance proxy must not be.
    let is_never_cut = Least::of_route(route).is_ok_and(|size| size.at(0.0) >= sigma.at(0.0));
    (is_plain && sigma.slope == 0.0 && is_never_cut).then_some(sigma)
}

#[derive(Clone)]
enum Kind {
    MeanSquare {
        zeta: f64,
        /// What one coordinate's variance is multiplied by, if the variances are to be added up too.
        coordinates: Option<f64>,
    },
    AllTime {
        upper: f64,
        mixture: Mixture,
        /// Along a trajectory: the scaled averaging time, and the mixture that bounds the sum of the variances.
        straying: Option<(f64, Mixture)>,
    },
    SubGaussian {
        upper: f64,
        mixture: Mixture,
    },
    Moment {
        order: f64,
        constant: f64,
    },
    LongRange {
        covariance: Covariance,
        /// From a coordinate's deviation to the norm.
        factor: f64,
        /// `ln(2d/δ)`, for a bound at all times.
        level: Option<f64>,
    },
}

impl Kind {
    /// `first_term` is the size of the first term of `ξ`.
    fn new(route: &Route, stepsize: &Stepsize, first_term: f64) -> Result<Self, TheoryError> {
        let assumptions = route.assumptions;
        let norm = &assumptions.norm;
        let noisy = match route.method {
            Method::ByTurn(turns) => turns.noise.noisy_coordinates.max(1),
            _ => assumptions.noisy_coordinates(),
        } as f64;
        let upper = norm.against_max().upper();
        let euclidean = norm.against_euclidean().upper();
        Ok(match (route.memory, route.guarantee) {
            (_, Guarantee::Moment(order)) => Self::Moment {
                order,
                constant: libm::exp2(2.0 - order)
                    * libm::pow(norm.martingale_constant(), order / 2.0),
            },
            (Memory::LongRange(covariance), Guarantee::MeanSquare) => Self::LongRange {
                covariance,
                factor: if covariance.gaussian {
                    sub_gaussian_norm(norm)
                } else {
                    euclidean * (norm.dim() as f64).sqrt()
                },
                level: None,
            },
            (Memory::LongRange(covariance), Guarantee::AllTime(delta)) => {
                if !covariance.gaussian {
                    let needed = "correlated noise to be Gaussian";
                    return Err(TheoryError::Noise { needed });
                }
                Self::LongRange {
                    covariance,
                    factor: upper,
                    level: Some(libm::log(2.0 * norm.dim() as f64) - libm::log(delta.get())),
                }
            }
            (memory, Guarantee::MeanSquare) => {
                let has_deviation = matches!(
                    (route.method, memory),
                    (Method::ByCoordinate(_), _) | (Method::Split, Memory::Trajectory(_))
                );
                let of_variances = has_deviation.then_some(noisy * euclidean * euclidean);
                let of_proxies = steady_proxy(route).map(|_| sub_gaussian_norm(norm).powi(2));
                Self::MeanSquare {
                    zeta: norm.martingale_constant(),
                    coordinates: of_variances.or(of_proxies),
                }
            }
            (memory, Guarantee::AllTime(delta)) => {
                // −ln Π is about `c` at the times that matter, where the density is then at its best.
                let harmonic = stepsize.family().filter(|family| family.power == 1.0);
                let c = 2.0
                    + route.forgetting().1
                        * harmonic.map_or(10.0 / route.gap(), |family| 4.0 * family.beta);
                let mixture = |share: f64| Mixture::new(noisy, share * delta.get(), c, first_term);
                let noise = &assumptions.noise;
                let is_bounded = noise.profile.is_some()
                    || noise.stated(NoiseAssumption::Multiplicative).is_some();
                let (share, straying) = match (route.method, memory) {
                    (Method::ByTurn(_), _) => (1.0 - CLOCK_SHARE, None),
                    (_, Memory::Trajectory(mixing)) => {
                        let averaging_time = mixing.scaled_averaging_time;
                        let first_term = (averaging_time * first_term * first_term).max(1e-150);
                        let of_variances =
                            Mixture::new(noisy, VARIANCE_SHARE * delta.get(), 2.0 * c, first_term);
                        (1.0 - VARIANCE_SHARE, Some((averaging_time, of_variances)))
                    }
                    _ if is_bounded => (1.0, None),
                    _ => {
                        let mixture = mixture(1.0);
                        return Ok(Self::SubGaussian { upper, mixture });
                    }
                };
                Self::AllTime {
                    upper,
                    mixture: mixture(share),
                    straying,
                }
            }
        })
    }
}

/// Turns a radius into noise, and sums of noise into `b`. Both are in multiples of [`Self::unit`].
#[derive(Clone)]
pub(super) struct Averaged {
    /// The scale of the problem, which keeps squares from overflow and underflow.
    pub unit: f64,
    size: Least,
    /// A coordinate's deviation, over the root of the rate at which it forgets.
    deviation: Option<Growth>,
    /// One over the root of the least such rate. The size times this bounds the same thing.
    size_as_deviation: f64,
    kind: Kind,
    pub trajectory: Option<Trajectory>,
    /// Whether the size is that of the whole step, and not only of its noise.
    is_whole_step: bool,
}

impl Averaged {
    pub fn new(route: &Route, stepsize: &Stepsize) -> Result<Self, TheoryError> {
        let assumptions = route.assumptions;
        let size = Least::of_route(route)?;
        let first_size = size.at(assumptions.initial_error);
        let unit = assumptions.initial_error.max(first_size).max(1e-200);
        let (least_rate, greatest_rate) = route.forgetting();
        let deviation = match (route.method, route.guarantee) {
            (Method::ByCoordinate(rates), _) => Some(rates.deviation),
            (Method::ByTurn(turns), _) => Some(turns.noise.deviation),
            (_, Guarantee::AllTime(_)) => {
                assumptions.noise.profile.map(|profile| profile.deviation)
            }
            (_, Guarantee::MeanSquare) => steady_proxy(route),
            (_, Guarantee::Moment(_)) => None,
        };
        let first_term = (stepsize.at(0) * first_size / unit).max(1e-150);
        let kind = Kind::new(route, stepsize, first_term)?;
        Ok(Self {
            unit,
            size,
            deviation,
            size_as_deviation: least_rate.sqrt().recip(),
            kind,
            trajectory: match route.memory {
                Memory::Trajectory(&mixing) => Some(Trajectory {
                    mixing,
                    unit,
                    greatest_rate,
                }),
                Memory::Martingale | Memory::LongRange(_) => None,
            },
            is_whole_step: matches!(route.method, Method::Monotone(_)),
        })
    }

    /// The [deviation](Self::deviation) and the size of the noise within radius `r`.
    pub fn noise(&self, r: f64) -> (f64, f64) {
        let size = self.size.at(r * self.unit);
        let stated = self
            .deviation
            .map_or(f64::INFINITY, |deviation| deviation.at(r * self.unit));
        (
            stated.min(size * self.size_as_deviation) / self.unit,
            size / self.unit,
        )
    }

    /// [`noise`](Self::noise) at a step, which matters along a trajectory.
    pub fn noise_at(&self, steps: Steps, r: f64) -> (f64, f64) {
        let (deviation, size) = self.noise(r);
        let Some(trajectory) = &self.trajectory else {
            return (deviation, size);
        };
        let mixing = &trajectory.mixing;
        let size = if self.is_whole_step {
            size + mixing.mean_slope * (r + trajectory.shift(steps.before, r))
        } else if matches!(self.kind, Kind::AllTime { .. }) {
            // `B` also bounds the terms of the sum of the variances.
            size.max(mixing.deviation.at(r * self.unit) / self.unit)
        } else {
            size
        };
        (trajectory.deviation(steps, r), size)
    }

    /// The power of the sizes in [`Sums::squares`], unless it is 2.
    pub fn order(&self) -> Option<f64> {
        match self.kind {
            Kind::Moment { order, .. } => Some(order),
            _ => None,
        }
    }

    /// `b`.
    pub fn bound(&self, sums: &Sums) -> f64 {
        match &self.kind {
            Kind::MeanSquare { zeta, coordinates } => {
                let added_up = coordinates.map_or(f64::INFINITY, |count| count * sums.variance);
                (zeta * sums.squares).min(added_up).sqrt()
            }
            Kind::SubGaussian { upper, mixture } => {
                upper * mixture.bound(sums.squares, 0.0, sums.forgetting)
            }
            Kind::Moment { order, constant } => libm::pow(constant * sums.squares, order.recip()),
            Kind::LongRange {
                covariance,
                factor,
                level,
            } => {
                let deviation = covariance.deviation / self.unit;
                // `min` passes over the 0/0 of no noise.
                let share = covariance.share_of_average((sums.largest / deviation).min(1.0));
                let union = |level: f64| 2.0 * (level + libm::log(sums.steps * (sums.steps + 1.0)));
                factor * deviation * (share * level.map_or(1.0, union)).sqrt()
            }
            Kind::AllTime {
                upper,
                mixture,
                straying,
            } => {
                let mut least = sums.total;
                let strayed = straying.map_or(0.0, |(averaging_time, of_variances)| {
                    let spans = (averaging_time * sums.largest).powi(2) * sums.variance;
                    let (least, most) = sums.forgetting;
                    of_variances.bound(
                        spans / 4.0 + f64::MIN_POSITIVE,
                        0.0,
                        (2.0 * least, 2.0 * most),
                    )
                });
                let variance = sums.variance + strayed;
                if variance < sums.squares {
                    least = least.min(mixture.bound(variance, sums.largest, sums.forgetting));
                }
                if mixture.least_bound(sums.squares) < least {
                    least = least.min(mixture.bound(sums.squares, 0.0, sums.forgetting));
                }
                upper * least
            }
        }
    }
}
