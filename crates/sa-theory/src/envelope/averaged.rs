//! The bound `b` on the averaged noise `‖ξ‖`, and the noise that feeds it.

use sa_core::{Assumptions, Growth, NoiseAssumption, Stepsize};

use super::{
    mixture::Mixture,
    route::{Method, Route},
};
use crate::{Guarantee, TheoryError};

/// Sums over the past noise, each weighted as it is in `ξ`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    /// `V`: of the variances.
    pub variance: f64,
    /// `H`: of the squared sizes, which in mean square are those of the whole vector.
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
        match (route.method, route.guarantee) {
            (Method::Whole(pull), _) => Ok(Self {
                linear: vec![pull.step],
                multiplicative: None,
            }),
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
                .ok_or(TheoryError::Noise {
                    needed: "a sure bound on the noise",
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

#[derive(Clone)]
enum Kind {
    MeanSquare {
        zeta: f64,
        /// How many coordinates have noise, if their variances are to be added up too.
        coordinates: Option<f64>,
    },
    AllTime {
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
    /// A coordinate's deviation, over the root of the rate at which it forgets.
    deviation: Option<Growth>,
    /// One over the root of the least such rate. The size times this bounds the same thing.
    size_as_deviation: f64,
    kind: Kind,
}

impl Averaged {
    pub fn new(route: &Route, stepsize: &Stepsize) -> Result<Self, TheoryError> {
        let assumptions = route.assumptions;
        let noisy = assumptions.noisy_coordinates() as f64;
        let size = Least::of_route(route)?;
        let first_size = size.at(assumptions.initial_error);
        let unit = assumptions.initial_error.max(first_size).max(1e-200);
        let (least_rate, greatest_rate) = route.forgetting();
        let deviation = match (route.method, route.guarantee) {
            (Method::ByCoordinate(rates), _) => Some(rates.deviation),
            (_, Guarantee::AllTime(_)) => {
                assumptions.noise.profile.map(|profile| profile.deviation)
            }
            (_, Guarantee::MeanSquare) => None,
        };
        let kind = match route.guarantee {
            Guarantee::MeanSquare => Kind::MeanSquare {
                zeta: assumptions.norm.martingale_constant(),
                coordinates: deviation.map(|_| noisy),
            },
            Guarantee::AllTime(delta) => {
                // −ln Π is about `c` at the times that matter, where the density is then at its best.
                let harmonic = stepsize.family().filter(|family| family.power == 1.0);
                let c = 2.0
                    + greatest_rate
                        * harmonic.map_or(10.0 / route.gap(), |family| 4.0 * family.beta);
                let first_term = (stepsize.at(0) * first_size / unit).max(1e-150);
                Kind::AllTime {
                    upper: assumptions.norm.against_max().upper(),
                    mixture: Mixture::new(noisy, delta.get(), c, first_term),
                }
            }
        };
        Ok(Self {
            unit,
            size,
            deviation,
            size_as_deviation: least_rate.sqrt().recip(),
            kind,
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

    /// `b`.
    pub fn bound(&self, sums: &Sums) -> f64 {
        match &self.kind {
            Kind::MeanSquare { zeta, coordinates } => {
                let added_up = coordinates.map_or(f64::INFINITY, |count| count * sums.variance);
                (zeta * sums.squares).min(added_up).sqrt()
            }
            Kind::AllTime { upper, mixture } => {
                let mut least = sums.total;
                if sums.variance < sums.squares {
                    least = least.min(mixture.bound(sums.variance, sums.largest, sums.forgetting));
                }
                if mixture.least_bound(sums.squares) < least {
                    least = least.min(mixture.bound(sums.squares, 0.0, sums.forgetting));
                }
                upper * least
            }
        }
    }
}
