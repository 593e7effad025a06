//! The ways in which one set of assumptions can feed the recursion.

use itertools::Itertools;
use sa_core::{
    Assumptions, Asynchrony, Covariance, Dependence, Mixing, NoiseAssumption, Relaxation, Stepsize,
    StrongMonotonicity, Turns,
};
use std::cmp::Ordering::Equal;

use crate::{
    FailureProbability, Guarantee, TheoryError,
    bound::{coupling, require_martingale},
};

/// Each all-time route but the one that looks best keeps this share of `δ`, in case it is the best after all.
const RESERVE_SHARE: f64 = 0.01;

/// An all-time envelope that fails this seldom bounds the mean square too, if there is a sure range.
const SELDOM: f64 = 1e-12;

/// How the error is taken apart.
#[derive(Clone, Copy)]
pub(super) enum Method {
    /// `x = z + ξ`, as in the paper.
    Split,
    /// The same, with each coordinate of `ξ` forgetting at its own rate.
    ByCoordinate(Asynchrony),
    /// At all times only: the same, with each coordinate forgetting at its turns.
    ByTurn(Turns),
    /// In mean square only: no split, and the squared error is itself a sum of past steps.
    Monotone(StrongMonotonicity),
    /// The split, on two timescales: `a` covers the errors of both.
    Coupled(Relaxation),
}

/// How the noise depends on its past, with what a bound needs to know of that.
#[derive(Clone, Copy)]
pub(super) enum Memory<'a> {
    Martingale,
    Trajectory(&'a Mixing),
    LongRange(Covariance),
}

impl<'a> Memory<'a> {
    fn of(assumptions: &'a Assumptions) -> Result<Self, TheoryError> {
        let noise = &assumptions.noise;
        match noise.dependence {
            Dependence::Martingale => Ok(Self::Martingale),
            Dependence::Markov => noise
                .mixing
                .as_deref()
                .map(Self::Trajectory)
                .ok_or(TheoryError::MarkovNoise),
            Dependence::LongRange => noise
                .covariance
                .map(Self::LongRange)
                .ok_or(TheoryError::CorrelatedNoise),
        }
    }
}

/// `a ← (1 − s)a + s(remain·a + feed·b)`, which relaxes `a` towards `b·feed/rate`.
#[derive(Clone, Copy)]
pub(super) struct Drift {
    /// `1 − remain`. Neither can be had exactly from the other.
    pub rate: f64,
    pub remain: f64,
    pub feed: f64,
}

impl Drift {
    fn new(rate: f64, feed: f64) -> Self {
        Self {
            rate,
            remain: 1.0 - rate,
            feed,
        }
    }
}

/// One way to an envelope. The envelope is the least of those of all the routes.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    /// In the norm that the route works in.
    pub(super) assumptions: &'a Assumptions,
    pub(super) method: Method,
    pub(super) memory: Memory<'a>,
    pub(super) guarantee: Guarantee,
    /// In the norm that the bound is reported in, which is at most `factor` times the other.
    pub(super) reported: &'a Assumptions,
    pub(super) factor: f64,
    /// What the runs in which the route fails add to the reported bound.
    pub(super) spill: f64,
}

impl<'a> Route<'a> {
    /// Every route, the plainest first, each with the whole of the guarantee.
    pub fn all(reported: &'a Assumptions, guarantee: Guarantee) -> Result<Vec<Self>, TheoryError> {
        reported.check()?;
        let other = reported
            .noise
            .refinements
            .other_norm
            .as_deref()
            .filter(|other| other.for_initial_error == reported.initial_error)
            .filter(|other| other.assumptions.noise.dependence == reported.noise.dependence)
            .map(|other| (&other.assumptions, other.factor));
        let mut routes = Vec::new();
        for (assumptions, factor) in [(reported, 1.0)].into_iter().chain(other) {
            let refinements = &assumptions.noise.refinements;
            let by_coordinate = refinements.asynchrony.map(Method::ByCoordinate);
            let coupled = coupling(assumptions)?.map(|both| Method::Coupled(both.relaxation()));
            let turns = refinements.turns.filter(|_| coupled.is_none());
            let route = |method, memory| Self {
                assumptions,
                method,
                memory,
                guarantee,
                reported,
                factor,
                spill: 0.0,
            };
            // Given whose turn it is, the noise has mean zero.
            let by_turn =
                turns.and_then(|turns| route(Method::ByTurn(turns), Memory::Martingale).by_turn());
            let memory = match Memory::of(assumptions) {
                Ok(memory) => memory,
                // Turns need nothing else to be known of a trajectory.
                Err(TheoryError::MarkovNoise) if by_turn.is_some() || !routes.is_empty() => {
                    routes.extend(by_turn);
                    continue;
                }
                Err(error) => return Err(error),
            };
            if coupled.is_some() || matches!(guarantee, Guarantee::Moment(_)) {
                require_martingale(assumptions.noise.dependence)?;
            }
            let monotone = refinements.pull.map(Method::Monotone);
            let finest = by_coordinate.or(Some(Method::Split));
            let methods = match (guarantee, memory) {
                _ if coupled.is_some() => vec![coupled],
                (_, Memory::LongRange(_)) | (Guarantee::Moment(_), _) => vec![Some(Method::Split)],
                // A trajectory's deviations are stated for the rates of its coordinates.
                (Guarantee::MeanSquare, Memory::Trajectory(_)) => vec![finest, monotone],
                (Guarantee::MeanSquare, _) => vec![Some(Method::Split), by_coordinate, monotone],
                // Each route costs a share of δ, and the plain split is the weaker of the two.
                (Guarantee::AllTime(_), _) => vec![finest],
            };
            routes.extend(methods.into_iter().flatten().map(|it| route(it, memory)));
            routes.extend(by_turn);
        }
        Ok(routes)
    }

    /// This route by turns as an all-time one, if that gives its guarantee.
    fn by_turn(self) -> Option<Self> {
        let (guarantee, spill) = match self.guarantee {
            Guarantee::AllTime(_) => (self.guarantee, 0.0),
            Guarantee::MeanSquare => (
                Guarantee::AllTime(FailureProbability(SELDOM)),
                SELDOM.sqrt() * self.reported.sure_range?,
            ),
            Guarantee::Moment(_) => return None,
        };
        Some(Self {
            guarantee,
            spill,
            ..self
        })
    }

    /// Every route, with shares of the guarantee that let them all hold at once. The shares depend on the
    /// stepsize, but not on the step.
    pub fn together(
        reported: &'a Assumptions,
        guarantee: Guarantee,
        stepsize: &Stepsize,
    ) -> Result<Vec<Self>, TheoryError> {
        let mut routes = Self::all(reported, guarantee)?;
        if let Guarantee::AllTime(delta) = guarantee {
            // Turns tend to the same error as the other routes, but allow larger stepsizes on the way.
            let rank = |route: &Self| {
                let is_by_turn = matches!(route.method, Method::ByTurn(_));
                (!is_by_turn, route.long_run_error(stepsize), -route.gap())
            };
            let by_rank = |a: &&Self, b: &&Self| rank(a).partial_cmp(&rank(b)).unwrap_or(Equal);
            let others = routes.len() as f64 - 1.0;
            let share = |share: f64| Guarantee::AllTime(FailureProbability(share * delta.get()));
            for route in &mut routes {
                route.guarantee = share(RESERVE_SHARE);
            }
            if let Some(best) = routes.iter().position_min_by(by_rank) {
                routes[best].guarantee = share(1.0 - others * RESERVE_SHARE);
            }
        }
        Ok(routes)
    }

    /// Whether `a` and `b` bound `‖z − x*‖` and `‖ξ‖`. On the other routes they stand for something else.
    pub(super) fn splits_the_iterate(&self) -> bool {
        matches!(self.method, Method::Split | Method::ByCoordinate(_))
            && !matches!(self.memory, Memory::Trajectory(_))
    }

    /// The least and the greatest rate at which `ξ` forgets, per unit of stepsize.
    pub(super) fn forgetting(&self) -> (f64, f64) {
        match self.method {
            Method::Split | Method::Coupled(_) => (1.0, 1.0),
            Method::ByCoordinate(rates) => (rates.least_rate, rates.greatest_rate),
            Method::ByTurn(turns) => (turns.least_rate, 1.0),
            Method::Monotone(it) => (it.strength, it.strength),
        }
    }

    /// How `a` moves: at the slowest when it falls, and at the fastest when it rises.
    pub(super) fn drifts(&self) -> [Drift; 2] {
        match self.method {
            Method::Split => {
                let factor = self.assumptions.contraction_factor;
                [Drift {
                    rate: self.assumptions.gap(),
                    remain: factor,
                    feed: factor,
                }; 2]
            }
            Method::ByCoordinate(rates) => {
                let factor = rates.contraction_factor;
                let fastest = Drift::new(
                    rates.greatest_rate * (1.0 - factor),
                    rates.greatest_rate * factor,
                );
                let slowest = rates.least_gap.min(fastest.rate);
                match self.guarantee {
                    Guarantee::AllTime(_) => [
                        Drift::new(slowest, slowest * factor / (1.0 - factor)),
                        fastest,
                    ],
                    // Minkowski's inequality carries a sum over to root mean squares, but not a maximum.
                    Guarantee::MeanSquare | Guarantee::Moment(_) => {
                        [Drift::new(slowest, fastest.feed); 2]
                    }
                }
            }
            Method::ByTurn(turns) => {
                let factor = turns.contraction_factor;
                [Drift::new(turns.least_gap, turns.least_gap * factor / (1.0 - factor)); 2]
            }
            Method::Monotone(it) => [Drift::new(it.strength, 0.0); 2],
            Method::Coupled(both) => {
                [both.slowest, both.fastest].map(|rate| Drift::new(rate, rate * both.level))
            }
        }
    }

    /// The rate at which the start is forgotten, per unit of stepsize: `1 − λ` on the plain route.
    pub fn gap(&self) -> f64 {
        self.drifts()[0].rate
    }

    /// About what the envelope tends to, as a multiple of the root of the stepsize. It only ranks routes.
    fn long_run_error(&self, stepsize: &Stepsize) -> f64 {
        let deviation = match (self.method, self.assumptions.noise.profile) {
            (Method::ByCoordinate(rates), _) => rates.deviation.at(0.0),
            (Method::ByTurn(turns), _) => turns.noise.deviation.at(0.0),
            (_, Some(profile)) => profile.deviation.at(0.0),
            _ => self
                .assumptions
                .sigma(NoiseAssumption::Multiplicative)
                .unwrap_or(f64::INFINITY),
        };
        // With β/(k + h), `b` falls as 1/√k, and `a` lags behind it.
        let harmonic = stepsize.family().filter(|family| family.power == 1.0);
        let lag = harmonic.map_or(0.0, |family| 0.5 / family.beta);
        let [drift, _] = self.drifts();
        if drift.rate > lag {
            self.factor * deviation * (1.0 + drift.feed / (drift.rate - lag))
        } else {
            f64::INFINITY
        }
    }
}

/// The least of the results by `size`, or the first error if all are errors.
pub(crate) fn least_of<T>(
    results: impl IntoIterator<Item = Result<T, TheoryError>>,
    size: impl Fn(&T) -> f64,
) -> Result<T, TheoryError> {
    let better = |best, next| match (best, next) {
        (Ok(best), Ok(next)) if size(&next) < size(&best) => Ok(next),
        (Err(_), Ok(next)) => Ok(next),
        (best, _) => best,
    };
    let none = Err(TheoryError::Noise {
        needed: "some bound on the noise",
    });
    results.into_iter().reduce(better).unwrap_or(none)
}
