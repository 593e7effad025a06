//! The recursion when each coordinate moves only at its turns. The manual's page on noise has the proof.
//!
//! Which coordinate moves is then no noise at all, but only a matter of time: a coordinate forgets nearly as fast
//! as its share of the steps says, but for a slack.

use sa_core::Turns;

use super::{
    averaged::{Averaged, Sums},
    recursion::State,
};

/// This share of `δ` covers a coordinate that falls behind its turns.
pub(super) const CLOCK_SHARE: f64 = 0.01;

/// `ln 2⁶⁴`, rounded up: a stretch of steps can begin at any step that has a number.
const LOG_STARTS: f64 = 44.4;

/// The most that `ln K` is allowed to be. It slows the whole run, however small the stepsizes become.
const MOST_SLACK: f64 = 0.25;

/// A bound on an average of past levels, as the last level and what is left of the earlier ones above it.
#[derive(Clone, Copy, Default)]
struct Lagging {
    level: f64,
    excess: f64,
}

impl Lagging {
    /// A fall of the level adds to the excess, but a rise takes nothing from it.
    fn at_level(self, level: f64) -> Self {
        Self {
            level,
            excess: self.excess + (self.level - level).max(0.0),
        }
    }

    fn after(self, kept: f64) -> Self {
        Self {
            excess: kept * self.excess,
            ..self
        }
    }

    /// The average, if it was at most `before` when it came to this level.
    fn bound(self, slack: f64, before: f64) -> f64 {
        (self.level + slack * self.excess).min(before.max(self.level))
    }
}

/// What this recursion keeps beside the [`State`], whose `a` is then the whole radius.
#[derive(Clone, Copy, Default)]
pub(super) struct Lags {
    variance: Lagging,
    squares: Lagging,
    total: Lagging,
    /// `B`, before the slack.
    largest: f64,
    /// `−ln Π` of the slowest coordinate, before the slack.
    forgotten: f64,
    /// The radius before the sure range cuts it, and the highest radius so far.
    uncut: f64,
    highest: f64,
}

/// So many steps, whose stepsizes fall from `first` to `last`.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub first: f64,
    pub last: f64,
    pub steps: f64,
    /// At least `−Σ ln(1 − s)`. `None` for step 0, which `Π` leaves out.
    pub most_forgotten: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Clock {
    turns: Turns,
    /// `ϑ`.
    tilt: f64,
    /// `K`.
    slack: f64,
    /// These two are in the recursion's unit.
    initial_error: f64,
    range: f64,
}

impl Clock {
    /// For so many coordinates, of which none falls behind except with probability `delta`.
    pub fn new(
        turns: Turns,
        (coordinates, delta): (f64, f64),
        first_stepsize: f64,
        (initial_error, range): (f64, f64),
    ) -> Self {
        let level = LOG_STARTS + libm::log(coordinates * (2.0 + turns.delay)) - libm::log(delta);
        // A higher tilt gives less slack but a slower pace. This balances the two a little after the start.
        let balanced = 1.5 * (level / (0.5 + turns.delay)).sqrt() / first_stepsize.sqrt();
        let tilt = balanced.max(level / MOST_SLACK);
        Self {
            turns,
            tilt,
            slack: libm::exp(level / tilt),
            initial_error,
            range,
        }
    }

    pub fn start(&self) -> Lags {
        Lags {
            uncut: self.slack * self.initial_error,
            highest: self.initial_error,
            ..Lags::default()
        }
    }

    /// What a step of size `s` surely counts for. It is below `s`, and rises with it.
    fn pace(&self, s: f64) -> f64 {
        let u = (-libm::expm1(-self.tilt * s)).min(0.5);
        u / (self.tilt * (1.0 + u * self.turns.delay))
    }

    /// Upper bounds on the state after the stretch, and throughout it, if the radius stays within `radius`.
    pub fn advance(
        &self,
        averaged: &Averaged,
        state: &State,
        stretch: Stretch,
        radius: f64,
    ) -> (State, State) {
        let (old, slack) = (&state.lags, self.slack);
        let decay = |rate: f64| -stretch.steps * libm::log1p(-rate * self.pace(stretch.last));

        // The noise is at its level for the first stepsize throughout.
        let (deviation, size) = averaged.noise(radius);
        let s = stretch.first;
        let forgotten = decay(self.turns.least_rate);
        let kept = libm::exp(-forgotten);
        let first = Lags {
            variance: old.variance.at_level(s * deviation * deviation / (2.0 - s)),
            squares: old.squares.at_level(s * size * size / (2.0 - s)),
            total: old.total.at_level(size),
            largest: old.largest.max(s * size),
            ..*old
        };
        let last = Lags {
            variance: first.variance.after(kept * kept),
            squares: first.squares.after(kept * kept),
            total: first.total.after(kept),
            largest: (kept * old.largest).max(s * size),
            forgotten: old.forgotten + stretch.most_forgotten.map_or(0.0, |_| forgotten),
            ..*old
        };
        let before = &state.sums;
        let sums = |lags: &Lags| Sums {
            variance: lags.variance.bound(slack * slack, before.variance),
            squares: lags.squares.bound(slack * slack, before.squares),
            total: lags.total.bound(slack, before.total),
            largest: slack * lags.largest,
            forgetting: (
                (lags.forgotten - libm::log(slack)).max(0.0),
                before.forgetting.1 + stretch.most_forgotten.unwrap_or(0.0),
            ),
            steps: before.steps + stretch.steps,
        };
        let b = averaged.bound(&sums(&first));

        // The radius follows a rise of its level at once, but never above what would have held from the start.
        let gap = 1.0 - self.turns.contraction_factor;
        let level = b / gap;
        let ceiling = level.max(slack * self.initial_error + b).max(old.highest);
        let raised = (old.uncut + (b - state.b).max(0.0) / gap).min(ceiling);
        let excess = (raised - level).max(0.0);
        let uncut = level + excess * libm::exp(-decay(self.turns.least_gap / slack));
        let most = raised.min(self.range);
        let end = State {
            a: uncut.min(self.range),
            b,
            sums: sums(&last),
            before: stretch.last,
            lags: Lags {
                uncut,
                highest: old.highest.max(most),
                ..last
            },
        };
        (end, State { a: most, ..end })
    }
}
