//! Q-learning along one trajectory, under a fixed behaviour.

use ndarray::{ArrayView1, ArrayViewMut1};
use sa_core::{
    Assumptions, CoreError, Dependence, Generator, Growth, Mixing, Operator, Sampler,
    SamplingError, delegate,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    AsyncQLearning, asynchronous,
    exact::Views,
    noise::{PairNoise, growth, worst},
};
use crate::{
    Mdp, OperatorError,
    chain::{BehaviourChain, Poisson, VarianceShape, Wait, Walk, measured_only},
    wrap::same_mean_as,
};

/// Q-learning along one trajectory, which begins again whenever it ends. On a model with one action in each
/// state, it is tabular TD(0).
///
/// Its mean map is that of [`AsyncQLearning`] for the behaviour's long-run shares of the pairs. The
/// envelopes cover it, and the paper's theorems do not.
///
/// ```
/// use sa_operators::{Operator, TrajectoryQLearning, problems};
/// use sa_theory::{Guarantee, Planner};
///
/// let mdp = problems::by_name("garnet:5,2,3", Some(0.5))?.mdp;
/// let operator = TrajectoryQLearning::new(mdp, 0.5, None, None)?;
/// let assumptions = operator.assumptions((&[0.0; 10]).into())?;
/// let plan = Planner::new(&assumptions, Guarantee::AllTime(Default::default())).for_error(0.1)?;
/// assert!(plan.error <= 0.1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct TrajectoryQLearning {
    pub(super) independent: AsyncQLearning,
    pub(super) walk: Walk,
    views: Views,
}

/// What the Poisson equation says of the visits to one pair.
struct PairVisits {
    /// Bounds on `|D|`, on `|J|`, and on what the equation leaves unsolved.
    excess: f64,
    surprise: f64,
    leak: f64,
    shape: VarianceShape,
    wait: Wait,
}

impl PairVisits {
    fn new(poisson: &mut Poisson, pair: usize, rate: f64) -> Option<Self> {
        let split = poisson.split(|_, stride| f64::from(stride.pair == pair))?;
        Some(Self {
            excess: split.solution.size,
            surprise: split.size,
            leak: split.solution.residual + (split.solution.mean - rate).abs(),
            shape: poisson.shape(&split.expected, &split.variance)?,
            wait: poisson.wait(pair, &split.solution),
        })
    }
}

/// `visits` and `rates` are by pair, and `doubt` is the error of the fixed point.
fn mixing(pairs: &[PairNoise], visits: &[PairVisits], rates: &[f64], doubt: f64) -> Mixing {
    let top = |of: &dyn Fn(&PairNoise, &PairVisits, f64) -> f64| {
        worst(pairs, |noise| {
            of(noise, &visits[noise.pair], rates[noise.pair])
        })
    };
    // The Lipschitz constant of one coordinate of `TQ − Q`, which is 0 at `Q*`.
    let residual = |noise: &PairNoise| 1.0 + noise.mean_weight;
    let correction_slope = top(&|n, v, _| v.excess * residual(n));
    let size = growth(
        top(&|n, _, _| n.size),
        top(&|n, v, _| n.size_slope + v.surprise * residual(n)),
        doubt,
    );
    Mixing {
        correction: Growth::linear(0.0, correction_slope),
        correction_slope,
        mean_slope: top(&|n, _, mu| mu * residual(n)),
        step: growth(
            top(&|n, _, _| n.size),
            top(&|n, _, _| 1.0 + n.top_weight),
            2.0 * doubt,
        ),
        leak: Growth::linear(0.0, top(&|n, v, _| v.leak * residual(n))),
        size,
        root_mean_square: size,
        deviation: growth(
            top(&|n, v, mu| v.shape.factors[0] * n.deviation / mu.sqrt()),
            top(&|n, v, mu| {
                (v.shape.factors[0] * n.deviation_slope + v.shape.factors[1] * residual(n))
                    / mu.sqrt()
            }),
            doubt,
        ),
        averaging_time: top(&|_, v, _| v.shape.averaging_time),
        scaled_averaging_time: top(&|_, v, mu| v.shape.averaging_time * mu.sqrt()),
    }
}

impl TrajectoryQLearning {
    /// `behaviour` gives each pair its probability within its state, and `start` each state its weight as
    /// the first of an episode. `None` is uniform. At discount 1 the pairs are those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// If the trajectory may miss a pair, or visit it only finitely often, and as for
    /// [`AsyncQLearning::new`].
    pub fn new(
        mdp: Mdp,
        discount: f64,
        behaviour: Option<&[f64]>,
        start: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let mdp = if discount == 1.0 { mdp.episodic() } else { mdp };
        let chain = BehaviourChain::visiting_every_pair(&mdp, behaviour, start)?;
        let independent = AsyncQLearning::new(mdp, discount, Some(&chain.pair_shares))?;
        let AsyncQLearning {
            exact,
            rates,
            table,
            ..
        } = &independent;
        let visits = Poisson::each(&chain, rates.len(), rates.len(), |poisson, pair| {
            PairVisits::new(poisson, pair, rates[pair])
        });
        let waits = match &visits {
            Some(visits) => visits.iter().map(|visits| visits.wait).collect(),
            None => chain.waits_by_flows(),
        };
        let views = exact.views(|pairs, factor| {
            let mut constants = asynchronous::constants(pairs, rates, factor, exact.error)?;
            constants.state_turns(pairs, &waits, factor, exact.error);
            let noise = &mut constants.noise;
            noise.dependence = Dependence::Markov;
            noise.mixing = visits
                .as_ref()
                .map(|visits| Box::new(mixing(pairs, visits, rates, exact.error)));
            if noise.mixing.is_none() && noise.refinements.turns.is_none() {
                measured_only(noise, "a behaviour that visits every pair more often");
            }
            Ok(constants)
        })?;
        let walk = Walk::new(&chain, |_, step| table.to_slots(step));
        Ok(Self {
            independent,
            walk,
            views,
        })
    }

    /// The algorithm that draws each pair independently, with the same long-run shares.
    pub fn independent(&self) -> &AsyncQLearning {
        &self.independent
    }
}

impl Sampler for TrajectoryQLearning {
    delegate! { self => self.independent;
        fn dim() -> usize;
        fn samples(steps: u64) -> u64;
        fn layout(level: Level) -> BlockLayout;
    }

    /// A step from the stationary distribution.
    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.independent.sample(q, rng, out);
    }

    fn state_len(&self) -> usize {
        1
    }

    fn start_state(&self, state: &mut [f64], rng: &mut Generator) {
        state[0] = self.walk.start(rng) as f64;
    }

    fn sample_next(
        &self,
        state: &mut [f64],
        q: ArrayView1<f64>,
        rng: &mut Generator,
        mut out: ArrayViewMut1<f64>,
    ) {
        let mut here = state[0] as usize;
        let step = self.walk.step(&mut here, rng).plain;
        state[0] = here as f64;
        out.assign(&q);
        out[step.from as usize] = self.independent.target(step, q);
    }

    fn sampling_error(&self) -> SamplingError {
        SamplingError::within(self.walk.rounding())
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        super::one_pair::block(&self.independent.table, spec, self.walk.source(&spec))
    }
}

impl Operator for TrajectoryQLearning {
    same_mean_as!(independent);

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        self.independent.exact.assumptions(&self.views, start)
    }
}
