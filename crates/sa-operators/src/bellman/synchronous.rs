use ndarray::{ArrayView1, ArrayViewMut1};
use sa_core::{
    Assumptions, CoreError, Generator, Noise, Operator, Profile, Sampler, SamplingError, Stepsize,
    Streams, Tabular, Tally, delegate,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    ModelSampler, Term,
    exact::{Exact, Views},
    noise::{Constants, PairNoise, growth, sample_caps, worst},
};
use crate::{Mdp, OperatorError};

/// Synchronous Q-learning: at each step every pair draws one outcome, and moves towards `r + γV(s')`.
///
/// Below discount 1 it contracts by `γ` in the max norm. At discount 1 it is stochastic shortest path
/// Q-learning, and contracts by `1 − 1/max w` in `max |Q|/w`, where `w` is the longest expected time to
/// the end. On a model with one action in each state, it is tabular TD(0).
#[derive(Clone, Debug)]
pub struct QLearning {
    exact: Exact,
    views: Views,
}

/// `doubt` is the error of the fixed point.
pub(super) fn constants(pairs: &[PairNoise], contraction_factor: f64, doubt: f64) -> Constants {
    let top = |of: fn(&PairNoise) -> f64| worst(pairs, of);
    let length = |of: fn(&PairNoise) -> f64| {
        pairs
            .iter()
            .map(|noise| of(noise).powi(2).max(1e-300))
            .sum::<f64>()
            .sqrt()
    };
    let profile = Profile {
        deviation: growth(top(|n| n.deviation), top(|n| n.deviation_slope), doubt),
        size: growth(top(|n| n.size), top(|n| n.size_slope), doubt),
        noisy_coordinates: pairs
            .iter()
            .filter(|n| n.reward_size > 0.0 || n.size_slope > 0.0)
            .count(),
    };
    let noise = Noise {
        profile: Some(profile),
        root_mean_square: Some(growth(
            length(|n| n.deviation),
            length(|n| n.deviation_slope),
            doubt,
        )),
        ..Noise::multiplicative(libm::hypot(top(|n| n.reward_size), profile.size.slope))
    };
    Constants {
        contraction_factor,
        noise,
        caps: sample_caps(pairs),
    }
}

impl QLearning {
    /// Solves the model, and derives the constants. At discount 1 every policy must end.
    ///
    /// # Errors
    ///
    /// As for [`ModelSampler::new`], and if the model cannot be solved.
    pub fn new(mdp: Mdp, discount: f64) -> Result<Self, OperatorError> {
        Self::of(ModelSampler::new(mdp, discount)?)
    }

    /// Q-learning in which `value(state, q)` takes the place of the best of a state's Q-values `q`. It has the
    /// vector kernel, the fixed point, the constants, and every bound that is made from those.
    ///
    /// The value must never fall when a Q-value rises, and must rise by `c` when all do. That is tested at
    /// some thousands of points, which can refute it but not prove it. Costs are negated before it sees them.
    ///
    /// ```
    /// use sa_operators::{QLearning, Term, problems};
    ///
    /// // Mostly the best action, but one time in ten the worst.
    /// let careful = QLearning::with_value(problems::frozen_lake(), 0.9, |_state, q| {
    ///     let worst = q.iter().fold(q[0], |worst, q| worst.min(q));
    ///     0.9 * Term::max_of(q) + 0.1 * worst
    /// });
    /// assert!(careful.is_ok());
    /// assert!(QLearning::with_value(problems::frozen_lake(), 0.9, |_, q| q[0] * 2.0 - q[1]).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and if the test refutes the value.
    pub fn with_value(
        mdp: Mdp,
        discount: f64,
        value: impl for<'t> Fn(usize, &[Term<'t>]) -> Term<'t>,
    ) -> Result<Self, OperatorError> {
        Self::of(ModelSampler::new(mdp, discount)?.with_value(&value, false)?)
    }

    /// As [`with_value`](Self::with_value), for a value that is also convex. It has the model envelope too.
    ///
    /// # Errors
    ///
    /// As `with_value`.
    pub fn with_convex_value(
        mdp: Mdp,
        discount: f64,
        value: impl for<'t> Fn(usize, &[Term<'t>]) -> Term<'t>,
    ) -> Result<Self, OperatorError> {
        Self::of(ModelSampler::new(mdp, discount)?.with_value(&value, true)?)
    }

    fn of(sampler: ModelSampler) -> Result<Self, OperatorError> {
        let exact = Exact::new(sampler)?;
        let views = exact.views(|pairs, factor| Ok(constants(pairs, factor, exact.error)))?;
        Ok(Self { exact, views })
    }

    /// The model, whose pairs are the coordinates. At discount 1 it is [`Mdp::episodic`].
    pub fn mdp(&self) -> &Mdp {
        &self.exact.sampler.mdp
    }
}

impl Sampler for QLearning {
    delegate! { self => self.exact.sampler;
        fn dim() -> usize;
        fn sample(q: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>);
        fn sample_many(count: u64, streams: &mut Streams, tally: &mut Tally);
        fn sampling_error() -> SamplingError;
        fn layout(level: Level) -> BlockLayout;
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        self.exact.sampler.block(spec)
    }
}

impl Operator for QLearning {
    fn apply(&self, q: ArrayView1<f64>, out: ArrayViewMut1<f64>) {
        self.exact.apply(q, out);
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.exact.fixed_point.view()
    }

    fn fixed_point_error(&self) -> f64 {
        self.exact.error
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        self.exact.assumptions(&self.views, start)
    }

    fn tabular(&self, start: ArrayView1<f64>) -> Option<Tabular> {
        let is_convex = (self.exact.sampler.value.as_ref()).is_none_or(|value| value.is_convex);
        is_convex.then(|| self.exact.tabular(&self.views, start, None))
    }

    fn exact_errors(&self, start: ArrayView1<f64>, stepsize: &Stepsize, steps: &[u64]) -> Vec<f64> {
        let errors = |table| crate::linear::largest_root_mean_squares(&table, stepsize, steps);
        self.tabular(start).map(errors).unwrap_or_default()
    }
}
