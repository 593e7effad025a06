//! One step of the recursion, and an upper bound on a block of steps.

use sa_core::Family;

use super::{
    averaged::{Averaged, Sums},
    route::{Drift, Method, Route},
    trajectory::Steps,
    turns::{CLOCK_SHARE, Clock, Lags, Stretch},
};
use crate::Guarantee;

#[derive(Clone, Copy)]
pub(super) struct State {
    /// Bounds `‖z − x*‖`.
    pub a: f64,
    /// Bounds `‖ξ‖`.
    pub b: f64,
    pub sums: Sums,
    /// The last stepsize, or the first before any step.
    pub before: f64,
    pub lags: Lags,
}

/// The constants of the recursion, in multiples of the noise model's unit.
#[derive(Clone)]
pub(super) struct Recursion {
    pub averaged: Averaged,
    /// How `a` falls, and how it rises.
    drifts: [Drift; 2],
    /// The least and the greatest rate at which a coordinate of `ξ` forgets, per unit of stepsize.
    forgetting: (f64, f64),
    /// About the least ratio of `b` to `a` at which `b` still matters.
    pub gap: f64,
    /// Infinite without a sure range.
    range: f64,
    /// For a route by turns.
    clock: Option<Clock>,
    /// No radius is below this.
    pub least_radius: f64,
}

/// Bounds on `−Σ ln(1 − g·s)` over a block.
#[derive(Clone, Copy)]
struct Decay {
    least: f64,
    most: f64,
}

impl Decay {
    /// For any `g` in a range. The terms are convex in the step, so their mean lies between the middle one
    /// and that of the ends.
    fn new((least_g, most_g): (f64, f64), span: &Span) -> Self {
        let Span {
            sizes: [first, middle, last],
            steps,
        } = *span;
        let term = |g: f64, s: f64| -libm::log1p(-g * s);
        Self {
            least: steps * term(least_g, middle),
            most: steps * (term(most_g, first) + term(most_g, last)) / 2.0,
        }
    }

    /// An upper bound on `x` after it has relaxed towards levels of at most `level`, at `speed` times
    /// this decay: the slowest fall, or the fastest rise.
    fn relax(self, speed: f64, x: f64, level: f64) -> f64 {
        let decay = speed * if x > level { self.least } else { self.most };
        if decay < 1.0 {
            x - (level - x) * libm::expm1(-decay)
        } else {
            level + (x - level) * libm::exp(-decay)
        }
    }
}

/// The steps of a block.
pub(super) struct Span {
    /// The first stepsize, the middle one and the last.
    sizes: [f64; 3],
    steps: f64,
}

impl Span {
    /// `steps` steps from step `first ≥ 1`.
    pub fn new(family: Family, first: u64, steps: u64) -> Self {
        let (first, steps) = (first as f64, steps as f64);
        let sizes = [0.0, 0.5, 1.0].map(|share| family.at(first + share * (steps - 1.0)));
        Self { sizes, steps }
    }
}

impl Recursion {
    pub fn new(route: &Route, averaged: Averaged, first: f64) -> (Self, State) {
        let assumptions = route.assumptions;
        let unit = averaged.unit;
        let error = assumptions.initial_error / unit;
        let (a, b) = match route.method {
            Method::Split | Method::ByCoordinate(_) | Method::ByTurn(_) => (error, 0.0),
            Method::Coupled(both) => (both.start * error, 0.0),
            Method::Monotone(_) => (0.0, error),
        };
        let sums = Sums {
            squares: b * b,
            ..Sums::default()
        };
        let shift = averaged
            .trajectory
            .map_or(0.0, |trajectory| trajectory.shift(first, error));
        let range = assumptions
            .sure_range
            .map_or(f64::INFINITY, |range| range / unit);
        let clock = match (route.method, route.guarantee) {
            (Method::ByTurn(turns), Guarantee::AllTime(delta)) => {
                let union = (assumptions.norm.dim() as f64, CLOCK_SHARE * delta.get());
                Some(Clock::new(turns, union, first, (error, range)))
            }
            _ => None,
        };
        let start = State {
            a: a + shift,
            b,
            sums,
            before: first,
            lags: clock.as_ref().map_or_else(Lags::default, Clock::start),
        };
        let recursion = Self {
            averaged,
            drifts: route.drifts(),
            forgetting: route.forgetting(),
            gap: route.gap() / route.forgetting().1,
            range,
            clock,
            least_radius: (assumptions.resolution() / unit).max(1e-100),
        };
        (recursion, start)
    }

    pub fn radius(&self, state: &State) -> f64 {
        let split = state.a + state.b;
        let radius = match &self.averaged.trajectory {
            Some(trajectory) => trajectory.radius(state.before, split, self.range),
            None if self.clock.is_some() => state.a,
            None => split,
        };
        radius.min(self.range).max(self.least_radius)
    }

    /// Whether the proof needs stepsizes that never rise.
    pub fn needs_falling_stepsizes(&self) -> bool {
        self.averaged.trajectory.is_some() || self.clock.is_some()
    }

    /// The bias of a step per unit of stepsize, and the sure range of what is split after it.
    fn bias_and_range(&self, steps: Steps, radius: f64) -> (f64, f64) {
        match &self.averaged.trajectory {
            Some(trajectory) => (
                trajectory.bias(steps, radius),
                self.range + trajectory.shift(steps.now, self.range),
            ),
            None => (0.0, self.range),
        }
    }

    /// One step of size `s`. `Π` leaves out the first step, which may be 1.
    pub fn step(&self, state: &State, s: f64, is_first: bool) -> State {
        let radius = self.radius(state);
        if let Some(clock) = &self.clock {
            let stretch = Stretch {
                first: s,
                last: s,
                steps: 1.0,
                most_forgotten: (!is_first).then(|| -libm::log1p(-s)),
            };
            return clock.advance(&self.averaged, state, stretch, radius).0;
        }
        let steps = Steps {
            before: state.before,
            now: s,
            is_first,
        };
        let (deviation, size) = self.averaged.noise_at(steps, radius);
        let (bias, range) = self.bias_and_range(steps, radius);
        let old = &state.sums;
        let (least, greatest) = self.forgetting;
        let keep = 1.0 - least * s;
        // This is convex in the rate, so it is largest at an end.
        let variance =
            |rate: f64| (1.0 - rate * s).powi(2) * old.variance + rate * (s * deviation).powi(2);
        let forgotten = |rate: f64| {
            if is_first {
                0.0
            } else {
                -libm::log1p(-rate * s)
            }
        };
        let sums = Sums {
            variance: variance(least).max(variance(greatest)),
            squares: match self.averaged.order() {
                Some(p) => libm::pow(keep, p) * old.squares + libm::pow(s * size, p),
                None => keep * keep * old.squares + (s * size).powi(2),
            },
            steps: old.steps + 1.0,
            largest: (keep * old.largest).max(s * size),
            total: keep * old.total + s * size,
            forgetting: (
                old.forgetting.0 + forgotten(least),
                old.forgetting.1 + forgotten(greatest),
            ),
        };
        let b = self.averaged.bound(&sums);
        let [falling, rising] = self
            .drifts
            .map(|drift| (1.0 - s) * state.a + s * (drift.remain * state.a + drift.feed * state.b));
        let a = falling.max(rising) + s * bias;
        State {
            a: a.min(range + b),
            before: s,
            b,
            sums,
            ..*state
        }
    }

    /// Upper bounds on the state after the block, and throughout it, if the radius stays within `radius`.
    pub fn block(&self, state: &State, span: &Span, radius: f64) -> (State, State) {
        let [first, _, last] = span.sizes;
        // The decay of any coordinate of `ξ`.
        let any = Decay::new(self.forgetting, span);
        if let Some(clock) = &self.clock {
            let stretch = Stretch {
                first,
                last,
                steps: span.steps,
                most_forgotten: Some(any.most),
            };
            return clock.advance(&self.averaged, state, stretch, radius);
        }
        // Of the block's steps, the first has the most noise and the most bias.
        let steps = Steps {
            before: state.before,
            now: first,
            is_first: false,
        };
        let (deviation, size) = self.averaged.noise_at(steps, radius);
        let (bias, range) = self.bias_and_range(steps, radius);
        let old = &state.sums;
        let s = first;
        let (least, greatest) = self.forgetting;
        let slowest = if least == greatest {
            any
        } else {
            Decay::new((least, least), span)
        };
        let end = Sums {
            variance: any.relax(
                2.0,
                old.variance,
                s * deviation * deviation / (2.0 - greatest * s),
            ),
            squares: match self.averaged.order() {
                Some(p) => {
                    let forgotten = -libm::expm1(p * libm::log1p(-least * s));
                    slowest.relax(p, old.squares, libm::pow(s * size, p) / forgotten)
                }
                None => slowest.relax(
                    2.0,
                    old.squares,
                    s * size * size / (least * (2.0 - least * s)),
                ),
            },
            steps: old.steps + span.steps,
            largest: slowest.relax(1.0, old.largest, 0.0).max(s * size),
            total: slowest.relax(1.0, old.total, size / least),
            forgetting: (old.forgetting.0 + any.least, old.forgetting.1 + any.most),
        };
        // Each sum moves one way through the block, so it is largest at an end.
        let most = Sums {
            variance: old.variance.max(end.variance),
            squares: old.squares.max(end.squares),
            largest: old.largest.max(end.largest),
            total: old.total.max(end.total),
            forgetting: (old.forgetting.0, end.forgetting.1),
            steps: end.steps,
        };
        let b = self.averaged.bound(&end);
        let most_b = self.averaged.bound(&most).max(state.b);
        // Both drifts have the same level.
        let Drift { rate, feed, .. } = self.drifts[0];
        let a = Decay::new((rate, self.drifts[1].rate), span).relax(
            1.0,
            state.a,
            (feed * most_b + bias) / rate,
        );
        let most_a = a.max(state.a).min(range + most_b);
        let state = |a, b, sums, before| State {
            a,
            b,
            sums,
            before,
            ..*state
        };
        let after = state(a.min(range + b), b, end, last);
        (after, state(most_a, most_b, most, first))
    }
}
