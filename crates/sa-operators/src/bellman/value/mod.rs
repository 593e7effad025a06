//! A state's value other than the best of its Q-values, such as their log-sum-exp.
//!
//! Its formula is recorded once for each state, as a list of steps. The kernel replays those on vector lanes,
//! and the solver goes through them backwards for the slopes.

mod audit;
mod elementary;
mod fixed_point;
mod formula;
mod term;

use std::ops::Range;

use rand::Rng;
use sa_core::{
    ConvexValue,
    kernel::{Lane, Scalar, fearless_simd::Level},
    stream, with_simd,
};

use crate::Mdp;
pub(super) use audit::audit;
pub(super) use fixed_point::fixed_point;
use formula::{Formula, Operand, Step, is_sum};
pub use term::Term;

/// Gives the value of a state from its number and its Q-values.
pub(super) type Rule<'a> = &'a dyn for<'t> Fn(usize, &[Term<'t>]) -> Term<'t>;

/// The formula of each state. It takes and gives numbers that are to be maximised, so costs are negated.
#[derive(Debug)]
pub(super) struct StateValue {
    steps: Vec<Step>,
    /// By state: its steps, its value, and whether that is a sum.
    by_state: Vec<(Range<usize>, Operand, bool)>,
    most_steps: usize,
    /// As its author declared.
    pub is_convex: bool,
}

impl StateValue {
    pub fn record(mdp: &Mdp, rule: Rule, is_convex: bool) -> Self {
        let (mut steps, mut by_state) = (Vec::new(), Vec::new());
        let (mut latest, mut most_steps) = (0, 0);
        for state in 0..mdp.state_count() {
            let (own, value) = match mdp.pairs(state).len() {
                0 => (Vec::new(), Operand::constant(0.0)),
                actions => term::record(actions, |q| rule(state, q)),
            };
            most_steps = most_steps.max(own.len());
            // States in a row often have the same steps.
            if steps[latest..] != own {
                latest = steps.len();
                steps.extend(own);
            }
            by_state.push((latest..steps.len(), value, is_sum(&steps[latest..], value)));
        }
        Self {
            steps,
            by_state,
            most_steps,
            is_convex,
        }
    }

    #[inline(always)]
    pub fn formula(&self, state: usize) -> Formula<'_> {
        let (steps, value, is_sum) = &self.by_state[state];
        Formula {
            steps: &self.steps[steps.clone()],
            value: *value,
            is_sum: *is_sum,
        }
    }

    /// Room for the results of any state's steps, as [`Formula::replay`] takes it.
    pub fn results<L: Lane, const N: usize>(&self, lane: L) -> Vec<[L::Float; N]> {
        vec![[lane.splat(1.0); N]; self.most_steps + 1]
    }

    /// A state's value, and the results of its steps.
    fn trace(&self, state: usize, q: &[f64]) -> (f64, Vec<[f64; 1]>) {
        let formula = self.formula(state);
        let mut results = vec![[1.0]; formula.steps.len() + 1];
        let [value] = with_simd!(Level::baseline(), simd => {
            formula.replay(Scalar(simd), q.as_chunks().0, &mut results)
        });
        (value, results)
    }

    /// Writes the derivatives that the chain rule gives, and returns the most that rounding moves the value. Where
    /// the sides of a maximum or minimum tie, they need not be a subgradient: `max + min` gets 2 and 0.
    fn derivatives(&self, state: usize, q: &[f64], slopes: &mut [f64]) -> f64 {
        let results = self.trace(state, q).1;
        (self.formula(state)).slopes(q, results.as_flattened(), slopes)
    }
}

/// The model envelope is given this only if it [is convex](StateValue::is_convex).
impl ConvexValue for StateValue {
    fn of(&self, state: usize, q: &[f64]) -> f64 {
        self.trace(state, q).0
    }

    /// The gradient at a point close by, where nothing ties. What its tangent lacks at `q` counts as rounding.
    fn slopes(&self, state: usize, q: &[f64], slopes: &mut [f64]) -> f64 {
        /// How far off that point is, in roundings of the value.
        const DISTANCE: f64 = 1e6;
        let rounding = self.derivatives(state, q, slopes);
        let (distance, mut rng) = ((DISTANCE * rounding).max(1e-100), stream(0, 0, 0));
        let near = Vec::from_iter(q.iter().map(|q| q + distance * rng.random::<f64>()));
        let rounding = rounding + self.derivatives(state, &near, slopes);
        let rise: f64 = (0..q.len()).map(|a| slopes[a] * (q[a] - near[a])).sum();
        rounding + (self.of(state, q) - self.of(state, &near) - rise).abs()
    }
}
