//! Finding a vector that one sweep proves to be a bound.
//!
//! A vector is a bound if, in every state, it is at the ceiling or one sweep lowers it strictly. Newton's
//! method finds one in a few sweeps at any discount. Where it does not, plain sweeps work down from a
//! vector that is known to be a bound, and each of them gives another.

use sa_mdp::solve::Resolvent;
use sa_theory::sa_core::Cancel;

use super::{
    Rule, Side,
    backup::{Backed, Scratch},
};
use crate::{
    ExperienceError,
    policy::{LARGEST_DISCOUNT, Shares},
};

/// The most steps of the search, and the most Newton steps for one policy within a step.
const MOST_STEPS: usize = 60;
const STEPS_PER_POLICY: usize = 6;

/// Plain sweeps stop after about this many visits to edges, though the bound may still be improving.
const SWEEP_WORK: usize = 200_000_000;
const FEWEST_SWEEPS: usize = 200;

/// One side of a bracket.
pub(crate) struct OneSide {
    pub states: Vec<f64>,
    pub pairs: Vec<f64>,
    pub untried: f64,
}

/// How a sweep compares with the vector that it began from.
struct Residual {
    /// By state: what the search aims for, less the value.
    moves: Vec<f64>,
    /// The most by which the sweep raised a value that was below its ceiling.
    rise: f64,
    /// Whether every move is within the margin.
    settled: bool,
    least_margin: f64,
}

impl Residual {
    fn largest_move(&self) -> f64 {
        self.moves
            .iter()
            .fold(0.0, |most, step| most.max(step.abs()))
    }
}

impl Side<'_> {
    /// Searches from a guess at the values. The guess bears only on the time taken.
    pub fn solve(&self, guess: &[f64], cancel: &Cancel) -> Result<OneSide, ExperienceError> {
        let mut pairs = vec![Backed::default(); self.model.pairs.len()];
        let mut values: Vec<f64> = guess.iter().map(|value| self.sign * value).collect();
        self.confine(&mut values);
        let mut proved = self.ceiling.clone();
        for _ in 0..MOST_STEPS {
            crate::heed(cancel)?;
            let residual = self.sweep(&values, &mut pairs);
            if residual.rise < 0.0 && residual.settled {
                return Ok(self.finish(&values, pairs, true));
            }
            // With discounting, any vector becomes a bound when it is lifted far enough.
            let lift = match residual.rise {
                ..0.0 => 0.0,
                rise => (rise + self.rounding) / (1.0 - self.model.known.discount),
            };
            for state in self.model.states() {
                proved[state] = proved[state].min(values[state] + lift);
            }
            match self.rule {
                Rule::Best => self.settle_leaders(&mut values, &mut pairs, residual),
                Rule::Follow(_) => self.newton_step(&mut values, &pairs, &residual),
            }
        }
        self.descend(proved, pairs, cancel)
    }

    /// One step of policy iteration: moves to the bounds of the actions that now lead, sweeping only those.
    fn settle_leaders(&self, values: &mut [f64], pairs: &mut [Backed], mut residual: Residual) {
        let peak = self.peak(values);
        let mut leaders = vec![None; self.model.end()];
        for state in self.model.states().filter(|&state| !self.is_blind(state)) {
            self.combine(state, peak, pairs, |pair, _| {
                leaders[state] = pair.map(|pair| pair as u32)
            });
        }
        let policy = Shares::of_choices(self.model, &leaders);
        let side = Side {
            rule: Rule::Follow(&policy),
            blind_rule: self.rule,
            ..self.clone()
        };
        let first = residual.largest_move();
        for _ in 0..STEPS_PER_POLICY {
            side.newton_step(values, pairs, &residual);
            residual = side.sweep(values, pairs);
            // There is no use in settling further than the leaders are likely to last.
            if residual.rise < 0.0 && residual.settled || residual.largest_move() < 1e-4 * first {
                break;
            }
        }
    }

    fn newton_step(&self, values: &mut [f64], pairs: &[Backed], residual: &Residual) {
        let accuracy = (residual.least_margin / 8.0).max(1e-5 * residual.largest_move());
        let steps = self.slopes(values, pairs).values(&residual.moves, accuracy);
        for (value, step) in values.iter_mut().zip(steps) {
            *value += step;
        }
        self.confine(values);
    }

    /// The bounds that one sweep gives from values that are known to be bounds.
    pub fn sweep_once(&self, bounds: &[f64]) -> OneSide {
        let values: Vec<f64> = bounds.iter().map(|value| self.sign * value).collect();
        self.finish(
            &values,
            vec![Backed::default(); self.model.pairs.len()],
            false,
        )
    }

    fn confine(&self, values: &mut [f64]) {
        for (state, value) in values.iter_mut().enumerate() {
            let ceiling = self.ceiling[state];
            let is_free = state < self.model.end() && !self.is_blind(state) && !value.is_nan();
            *value = if is_free {
                value.max(self.range.low).min(ceiling)
            } else {
                ceiling
            };
        }
    }

    fn sweep(&self, values: &[f64], pairs: &mut [Backed]) -> Residual {
        let peak = self.peak(values);
        self.back_up(values, peak, false, pairs);
        let mut residual = Residual {
            moves: vec![0.0; values.len()],
            rise: f64::NEG_INFINITY,
            settled: true,
            least_margin: f64::INFINITY,
        };
        for state in self.model.states().filter(|&state| !self.is_blind(state)) {
            let backed = self.combine(state, peak, pairs, |_, _| ());
            let (value, ceiling) = (values[state], self.ceiling[state]);
            if value < ceiling {
                let rise = backed.bound - value;
                residual.rise = residual
                    .rise
                    .max(if rise.is_nan() { f64::INFINITY } else { rise });
            }
            let margin = backed.aim - backed.bound;
            residual.moves[state] =
                backed.aim.min(ceiling).max(self.range.low.min(ceiling)) - value;
            residual.settled &= residual.moves[state].abs() <= margin;
            residual.least_margin = residual.least_margin.min(margin);
        }
        residual
    }

    /// The chain whose moves are the slopes of a sweep.
    fn slopes(&self, values: &[f64], pairs: &[Backed]) -> Resolvent {
        let peak = self.peak(values);
        let discount = self.model.known.discount.min(LARGEST_DISCOUNT);
        let mut scratch = Scratch::default();
        Resolvent::new(self.model.end(), discount, |state, moves| {
            if self.is_blind(state) {
                return;
            }
            let backed = self.combine(state, peak, pairs, |pair, weight| {
                self.add_moves((pair, weight), (values, peak), pairs, &mut scratch, moves);
            });
            if backed.aim >= self.ceiling[state] && values[state] >= self.ceiling[state] {
                moves.clear();
            }
        })
    }

    fn descend(
        &self,
        mut values: Vec<f64>,
        mut pairs: Vec<Backed>,
        cancel: &Cancel,
    ) -> Result<OneSide, ExperienceError> {
        for _ in 0..FEWEST_SWEEPS.max(SWEEP_WORK / (self.model.edges.len() + 100)) {
            crate::heed(cancel)?;
            let residual = self.sweep(&values, &mut pairs);
            let mut fall: f64 = 0.0;
            for (value, step) in values.iter_mut().zip(residual.moves) {
                *value += step.min(0.0);
                fall = fall.max(-step);
            }
            if residual.settled || fall <= residual.least_margin {
                break;
            }
        }
        Ok(self.finish(&values, pairs, false))
    }

    /// Sweeps from a bound, unless that is `done`, and gives the results their own sign again.
    fn finish(&self, values: &[f64], mut pairs: Vec<Backed>, done: bool) -> OneSide {
        let peak = self.peak(values);
        if !(done && matches!(self.rule, Rule::Best)) {
            self.back_up(values, peak, self.bonus.is_none(), &mut pairs);
        }
        let signed = |bound: f64| self.sign * bound.min(self.range.high) + 0.0;
        let mut states = vec![0.0; values.len()];
        for state in self.model.states() {
            let mut bound = values[state];
            if !self.is_blind(state) {
                bound = bound.min(self.combine(state, peak, &pairs, |_, _| ()).bound);
            }
            states[state] = signed(bound);
        }
        OneSide {
            states,
            pairs: pairs.iter().map(|backed| signed(backed.bound)).collect(),
            untried: signed(self.untried_bound(peak) + self.rounding),
        }
    }
}
