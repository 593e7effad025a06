//! One step of the recursion, and an upper bound on a block of steps.

use sa_core::{Assumptions, Family};

use super::averaged::{Averaged, Sums};

#[derive(Clone, Copy)]
pub(super) struct State {
    /// Bounds `‖z − x*‖`.
    pub a: f64,
    /// Bounds `‖ξ‖`.
    pub b: f64,
    pub sums: Sums,
}

/// The constants of the recursion, in multiples of the noise model's unit.
#[derive(Clone)]
pub(super) struct Recursion {
    pub averaged: Averaged,
    /// `λ` and `1 − λ`, as neither can be had exactly from the other.
    factor: f64,
    pub gap: f64,
    /// Infinite without a sure range.
    range: f64,
    /// No radius is below this.
    pub floor: f64,
}

/// Bounds on `−Σ ln(1 − g·s)` over a block, from below and from above.
#[derive(Clone, Copy)]
struct Decay(f64, f64);

impl Decay {
    /// The terms are convex in the step, so their mean lies between the middle one and that of the ends.
    fn new(g: f64, [first, middle, last]: [f64; 3], steps: f64) -> Self {
        let term = |s: f64| -(-g * s).ln_1p();
        Self(
            steps * term(middle),
            steps * (term(first) + term(last)) / 2.0,
        )
    }

    /// An upper bound on `x` after it has relaxed towards levels of at most `level`, at `speed` times
    /// this decay: the slowest fall, or the fastest rise.
    fn relax(self, speed: f64, x: f64, level: f64) -> f64 {
        let decay = speed * if x > level { self.0 } else { self.1 };
        if decay < 1.0 {
            x - (level - x) * (-decay).exp_m1()
        } else {
            level + (x - level) * (-decay).exp()
        }
    }
}

/// The stepsizes of a block.
pub(super) struct Span {
    first: f64,
    fast: Decay,
    slow: Decay,
}

impl Recursion {
    pub fn new(assumptions: &Assumptions, averaged: Averaged) -> (Self, State) {
        let unit = averaged.unit;
        let floor = (assumptions.resolution() / unit).max(1e-100);
        let range = assumptions
            .sure_range
            .map_or(f64::INFINITY, |range| range / unit);
        let start = State {
            a: assumptions.initial_error / unit,
            b: 0.0,
            sums: Sums::default(),
        };
        (
            Self {
                averaged,
                factor: assumptions.contraction_factor,
                gap: assumptions.gap(),
                range,
                floor,
            },
            start,
        )
    }

    pub fn radius(&self, state: &State) -> f64 {
        (state.a + state.b).min(self.range).max(self.floor)
    }

    /// One step of size `s`. `Π` leaves out the first step, which may be 1.
    pub fn step(&self, state: &State, s: f64, is_first: bool) -> State {
        let (deviation, size) = self.averaged.noise(self.radius(state));
        let old = &state.sums;
        let keep = 1.0 - s;
        let forgotten = if is_first { 0.0 } else { -(-s).ln_1p() };
        let sums = Sums {
            variance: keep * keep * old.variance + (s * deviation).powi(2),
            squares: keep * keep * old.squares + (s * size).powi(2),
            largest: (keep * old.largest).max(s * size),
            total: keep * old.total + s * size,
            forgetting: (old.forgetting.0 + forgotten, old.forgetting.1 + forgotten),
        };
        let b = self.averaged.bound(&sums);
        let a = keep * state.a + self.factor * s * (state.a + state.b);
        State {
            a: a.min(self.range + b),
            b,
            sums,
        }
    }

    /// The stepsizes of `steps` steps from step `first ≥ 1`.
    pub fn span(&self, family: Family, first: u64, steps: u64) -> Span {
        let first = first as f64;
        let steps = steps as f64;
        let sizes = [0.0, 0.5, 1.0].map(|share| family.at(first + share * (steps - 1.0)));
        Span {
            first: sizes[0],
            fast: Decay::new(1.0, sizes, steps),
            slow: Decay::new(self.gap, sizes, steps),
        }
    }

    /// Upper bounds on the state after the block, and throughout it, if the radius stays within `radius`.
    pub fn block(&self, state: &State, span: &Span, radius: f64) -> (State, State) {
        let (deviation, size) = self.averaged.noise(radius);
        let old = &state.sums;
        let s = span.first;
        let end = Sums {
            variance: span
                .fast
                .relax(2.0, old.variance, s * deviation * deviation / (2.0 - s)),
            squares: span
                .fast
                .relax(2.0, old.squares, s * size * size / (2.0 - s)),
            largest: span.fast.relax(1.0, old.largest, 0.0).max(s * size),
            total: span.fast.relax(1.0, old.total, size),
            forgetting: (
                old.forgetting.0 + span.fast.0,
                old.forgetting.1 + span.fast.1,
            ),
        };
        // Each sum moves one way through the block, so it is largest at an end.
        let most = Sums {
            variance: old.variance.max(end.variance),
            squares: old.squares.max(end.squares),
            largest: old.largest.max(end.largest),
            total: old.total.max(end.total),
            forgetting: (old.forgetting.0, end.forgetting.1),
        };
        let b = self.averaged.bound(&end);
        let most_b = self.averaged.bound(&most).max(state.b);
        let a = span
            .slow
            .relax(1.0, state.a, self.factor * most_b / self.gap);
        let most_a = a.max(state.a).min(self.range + most_b);
        (
            State {
                a: a.min(self.range + b),
                b,
                sums: end,
            },
            State {
                a: most_a,
                b: most_b,
                sums: most,
            },
        )
    }
}
