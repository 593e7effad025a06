//! What a trajectory adds to the recursion, which then follows `x + s·g(x, y)` in place of `x`. The manual's
//! page on noise has the proof.

use sa_core::Mixing;

/// The constants of a trajectory. Radii and results are in multiples of `unit`.
#[derive(Clone, Copy)]
pub(super) struct Trajectory {
    pub mixing: Mixing,
    pub unit: f64,
    /// The greatest `μ_q`.
    pub greatest_rate: f64,
}

/// A stepsize, with the one before it. Before the first comes the first again.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub before: f64,
    pub now: f64,
    pub is_first: bool,
}

impl Trajectory {
    /// How far the shifted iterate is from the iterate, at an error of `r` and after the stepsize `before`.
    pub fn shift(&self, before: f64, r: f64) -> f64 {
        before * self.mixing.correction.at(r * self.unit) / self.unit
    }

    /// The largest error that is possible when the shifted iterate is within `shifted` of `x*`.
    pub fn radius(&self, before: f64, shifted: f64, range: f64) -> f64 {
        let room = 1.0 - before * self.mixing.correction.slope;
        let implicit = if room > 0.0 {
            (shifted + before * self.mixing.correction.at_zero / self.unit) / room
        } else {
            f64::INFINITY
        };
        implicit.min(shifted + self.shift(before, range))
    }

    /// The bias of the shifted iterate's step, per unit of stepsize.
    pub fn bias(&self, steps: Steps, r: f64) -> f64 {
        let mixing = &self.mixing;
        let r = r * self.unit;
        let fall = steps.before / steps.now - 1.0 + 4.0 * f64::EPSILON;
        let of_shift = (mixing.mean_slope * steps.before + fall) * mixing.correction.at(r);
        let of_move = mixing.correction_slope * steps.now * mixing.step.at(r);
        (of_shift + of_move + mixing.leak.at(r)) / self.unit
    }

    /// The deviation that stands for those of all the states, once they are averaged along the trajectory.
    pub fn deviation(&self, steps: Steps, r: f64) -> f64 {
        let mixing = &self.mixing;
        let r = r * self.unit;
        let here = mixing.deviation.at(r) / self.unit;
        let moved = mixing.deviation.slope * steps.now * mixing.step.at(r) / self.unit;
        let reweighing = if steps.is_first {
            mixing.averaging_time
        } else {
            2.0 * steps.now * mixing.scaled_averaging_time * self.greatest_rate.sqrt()
        };
        (here * here * (1.0 + reweighing) + mixing.averaging_time * moved * (2.0 * here + moved))
            .sqrt()
    }
}
