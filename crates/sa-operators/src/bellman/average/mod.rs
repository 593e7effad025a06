//! Q-learning for the average reward. `docs/average.md` has the proofs.

mod block;
mod overlap;
mod rvi;
mod ssp;

use ndarray::{Array1, ArrayView1, ArrayViewMut1, s};
use sa_core::{
    Assumptions, CoreError, Generator, InsteadOfContraction, Noise, Norm, Operator, Sampler,
    SamplingError, delegate,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
    norms::largest,
};

use super::{exact::Exact, synchronous::constants};
use crate::{
    Mdp, OperatorError,
    solve::{AverageSolution, StateList, solve_average_by_pairs},
};

/// Below this rate of forgetting, rounding hides the fixed point, and no bound is claimed.
const LEAST_GAP: f64 = 1e-12;

/// What keeps undiscounted Q-values from growing by the gain at every step.
#[derive(Clone, Copy, Debug)]
enum Offset {
    /// The value of the reference state is taken from every target.
    ReferenceValue,
    /// The iterate's last entry is. It moves by `ratio` times the stepsize times the reference value.
    LearntGain { ratio: f64 },
}

/// Synchronous Q-learning for the long-run average reward: [RVI](Self::rvi) or [SSP](Self::ssp).
///
/// Each runs on any model that never ends and has one best gain. Where the condition of its envelope
/// fails, its assumptions say so, and every bound refuses with that reason.
///
/// ```
/// use sa_operators::{AverageQLearning, Operator, problems};
///
/// let rvi = AverageQLearning::rvi(problems::forest(3, 0.1)?)?;
/// // Every pair goes to state 0 with probability 0.1 or more.
/// let assumptions = rvi.assumptions(rvi.fixed_point())?;
/// assert!((assumptions.contraction_factor - 0.9).abs() < 1e-12);
/// assert!((rvi.gain(rvi.fixed_point()) - 3.24).abs() < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct AverageQLearning {
    /// The undiscounted Bellman operator, on the Q-values alone.
    exact: Exact,
    reference: usize,
    offset: Offset,
    /// For the whole iterate, as are the next two.
    norm: Norm,
    fixed_point: Array1<f64>,
    contraction_factor: f64,
    noise: Noise,
}

/// Solves a model that suits these algorithms.
fn solved(mdp: &Mdp) -> Result<AverageSolution, OperatorError> {
    let first = mdp.live_states().next().ok_or(OperatorError::NoPairs)?;
    let ends = |&state: &usize| mdp.outcomes_from(state).any(|o| o.next == mdp.end());
    let states = StateList::new(mdp, mdp.live_states().filter(ends));
    if states.count > 0 {
        return Err(OperatorError::EndsUnderAverage { states });
    }
    let solution = solve_average_by_pairs(mdp)?;
    let differs = |&state: &usize| {
        (solution.gain[state] - solution.gain[first]).abs() > 2.0 * solution.gain_error
    };
    match mdp.live_states().find(differs) {
        None => Ok(solution),
        Some(other) => Err(OperatorError::SeveralGains {
            states: [first, other].map(|state| mdp.state_name(state).into()),
            gains: [first, other].map(|state| solution.gain[state]),
        }),
    }
}

impl AverageQLearning {
    /// For SSP Q-learning, the gain's stepsize over that of the Q-values.
    pub fn gain_ratio(&self) -> Option<f64> {
        match self.offset {
            Offset::ReferenceValue => None,
            Offset::LearntGain { ratio } => Some(ratio),
        }
    }

    /// An iterate's estimate of the best gain.
    ///
    /// # Panics
    ///
    /// If `x` is shorter than the dimension.
    pub fn gain(&self, x: ArrayView1<f64>) -> f64 {
        match self.offset {
            Offset::ReferenceValue => self.reference_value(x),
            Offset::LearntGain { .. } => x[self.pairs()],
        }
    }

    fn pairs(&self) -> usize {
        self.exact.sampler.dim()
    }

    fn reference_value(&self, x: ArrayView1<f64>) -> f64 {
        let sampler = &self.exact.sampler;
        let pairs = sampler.mdp.pairs(self.reference);
        sampler.structure.best(pairs.map(|pair| x[pair]))
    }

    /// Turns the Bellman operator's targets, at the start of `out`, into this algorithm's.
    fn shift(&self, x: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        let gain = self.gain(x);
        for target in out.iter_mut().take(self.pairs()) {
            *target -= gain;
        }
        if let Offset::LearntGain { ratio } = self.offset {
            out[self.pairs()] = gain + ratio * self.reference_value(x);
        }
    }

    /// By pair: bounds on `r + PV − gain − Q` at the computed fixed point, rounding included.
    fn residuals(exact: &Exact, gain: f64) -> Vec<(f64, f64)> {
        let (mdp, q_values) = (&exact.sampler.mdp, &exact.fixed_point);
        let mut targets = q_values.clone();
        exact.apply(q_values.view(), targets.view_mut());
        let size = largest(q_values.iter().copied()) + gain.abs();
        let range = |pair: usize| {
            let outcomes = mdp.outcomes(pair);
            let roundings = 2.0 * (outcomes.len() + 4) as f64;
            let slack = roundings * f64::EPSILON * (size + largest(outcomes.map(|o| o.reward)));
            let residual = targets[pair] - gain - q_values[pair];
            (residual - slack, residual + slack)
        };
        (0..mdp.pair_count()).map(range).collect()
    }

    /// The noise of synchronous Q-learning, which an offset does not change.
    fn noise(exact: &Exact, weights: &[f64], instead: Option<InsteadOfContraction>) -> Noise {
        let mut noise = constants(&exact.pair_noise(weights), 1.0, exact.error).noise;
        noise.refinements.instead_of_contraction = instead;
        noise
    }
}

impl Sampler for AverageQLearning {
    delegate! { self => self.exact.sampler;
        fn samples(steps: u64) -> u64;
        fn sampling_error() -> SamplingError;
        fn layout(level: Level) -> BlockLayout;
    }

    fn dim(&self) -> usize {
        self.norm.dim()
    }

    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        let targets = out.slice_mut(s![..self.pairs()]);
        self.exact.sampler.sample(x, rng, targets);
        self.shift(x, out);
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        block::block(self, spec)
    }
}

impl Operator for AverageQLearning {
    fn apply(&self, x: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        self.exact.apply(x, out.slice_mut(s![..self.pairs()]));
        self.shift(x, out);
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.fixed_point.view()
    }

    fn fixed_point_error(&self) -> f64 {
        self.exact.error
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let noise = self.noise.clone();
        let mut assumptions =
            Assumptions::measure(self, start, &self.norm, self.contraction_factor, noise)?;
        if self.norm.is_half_span() {
            // Rounding is relative to the entries, however small their span.
            let size = largest(self.fixed_point.iter().copied());
            assumptions.fixed_point_norm = size + self.exact.error;
        }
        Ok(assumptions)
    }
}
