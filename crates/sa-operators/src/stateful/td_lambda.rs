//! TD(λ).

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use sa_core::{
    Generator, Iterate, Norm,
    Requirement::UnitInterval,
    SamplingError, UpdateRule,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
    norms::largest,
    significant,
};

use super::{
    Target,
    actor::Restart,
    traces::{self, Memory},
    walk::{self, Step},
};
use crate::{
    LinearTd, Mdp, ModelDraws, OperatorError, QLearning,
    chain::BehaviourChain,
    linear::dense::{length, product, solve_vector, times},
    solve::Chain,
    visits::Rates,
};

/// TD(λ) with accumulating traces, along one trajectory that begins again whenever it ends.
///
/// A step sets `e ← γλe + φ(s)` and `θ ← θ + rate·(r + γφ(s')ᵀθ − φ(s)ᵀθ)·e`, and an end clears `e`. It takes
/// time in proportion to the dimension. A table converges to the chain's values, whatever `λ` is. With features
/// the point depends on `λ`: it solves `ΦᵀD(I − γλP)⁻¹(r + γPΦθ − Φθ) = 0`, where `D` holds the long-run shares
/// of the states.
#[derive(Clone, Debug)]
pub struct TdLambda {
    pub(super) model: ModelDraws,
    pub(super) restart: Restart,
    pub(super) discount: f64,
    /// `γλ`.
    pub(super) decay: f64,
    target: Target,
    pub(super) rates: Rates,
    pub(super) features: Option<Features>,
}

#[derive(Clone, Debug)]
pub(super) struct Features {
    /// By state, and then zeros, so that the last can be read four at a time.
    pub(super) rows: Vec<f64>,
    pub(super) norm: Norm,
    /// The largest `‖φ(s)‖`.
    longest: f64,
    pub(super) scale: f64,
}

/// What a run of TD(λ) keeps.
#[derive(Clone, Debug)]
pub struct Traces {
    pair: u64,
    memory: Memory<f64>,
    episodes: u64,
}

impl Traces {
    /// How many episodes have ended.
    pub fn episodes(&self) -> u64 {
        self.episodes
    }
}

impl TdLambda {
    /// A table, with an entry for each state that is not the end. `chain` has one action in each state: see
    /// [`Mdp::under_policy`]. `trace` is `λ`, and `start` gives each state its weight as the first of an
    /// episode, where `None` is uniform. With `visit_power` `ω`, an entry with `n` visits so far has the
    /// learning rate `1/n^ω` times the stepsize.
    ///
    /// # Errors
    ///
    /// If a number is out of range, the model is not a chain, the trajectory may visit a state only finitely
    /// often, or at discount 1 it need not end.
    pub fn tabular(
        chain: Mdp,
        discount: f64,
        trace: f64,
        start: Option<&[f64]>,
        visit_power: Option<f64>,
    ) -> Result<Self, OperatorError> {
        let decay = discount * UnitInterval.check("the trace's λ", trace)?;
        if let Some(state) = chain
            .live_states()
            .find(|&state| chain.pairs(state).len() > 1)
        {
            return Err(OperatorError::NotAChain {
                state: chain.state_name(state).into(),
                actions: chain.pairs(state).len(),
            });
        }
        let plain = QLearning::new(chain, discount)?;
        Ok(Self {
            restart: Restart::new(&BehaviourChain::visiting_every_pair(
                plain.mdp(),
                None,
                start,
            )?),
            model: ModelDraws::new(plain.mdp().clone()),
            discount,
            decay,
            target: Target::of(&plain),
            rates: Rates::new(visit_power)?,
            features: None,
        })
    }

    /// The weights of `features`, which have a row for each state, in the Euclidean norm. The learning rate is
    /// the stepsize over the largest `‖φ(s)‖²`, to three digits.
    ///
    /// # Errors
    ///
    /// If `trace` is not from 0 to 1, and as for [`TrajectoryTd::new`](crate::TrajectoryTd::new).
    pub fn linear(
        chain: &Mdp,
        discount: f64,
        trace: f64,
        features: ArrayView2<f64>,
        start: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let decay = discount * UnitInterval.check("the trace's λ", trace)?;
        let mdp = if discount == 1.0 {
            chain.episodic()
        } else {
            chain.clone()
        };
        let visited = BehaviourChain::new(&mdp, None, start)?;
        visited.require_recurrent(&mdp)?;
        let features = LinearTd::new(&mdp, discount, features, Some(&visited.shares))?.features;
        let longest = largest(features.rows().into_iter().map(length));
        Ok(Self {
            restart: Restart::new(&visited),
            target: projected(&mdp, [discount, decay], features.view(), &visited.shares),
            model: ModelDraws::new(mdp),
            discount,
            decay,
            rates: Rates::default(),
            features: Some(Features {
                rows: features.iter().copied().chain([0.0; 3]).collect(),
                norm: Norm::euclidean(features.ncols())?,
                longest,
                scale: significant((longest * longest).recip(), 3),
            }),
        })
    }
}

/// The fixed point with features, which have a last row of zeros. `shares` is `D`.
///
/// Its error is estimated, not proved: ten times the move of one round of refinement, and 10⁻⁹ of its size.
fn projected(
    mdp: &Mdp,
    [discount, decay]: [f64; 2],
    features: ArrayView2<f64>,
    shares: &[f64],
) -> Target {
    let (states, dim) = (mdp.state_count(), features.ncols());
    let mut chain = Chain::new(states, decay, |state, moves| {
        moves.extend(
            mdp.outcomes_from(state)
                .map(|o| (o.next as u32, o.probability)),
        );
    });
    // `D(I − γλP)⁻¹δ`, for the mean differences `δ` of some values, with or without the rewards.
    let mut traced = |values: ArrayView1<f64>, paid: f64| {
        let difference = |state| {
            let outcomes = mdp.outcomes_from(state);
            outcomes
                .map(|o| {
                    o.probability * (paid * o.reward + discount * values[o.next] - values[state])
                })
                .sum()
        };
        let totals = chain.values(&(0..states).map(difference).collect::<Vec<f64>>(), 0.0);
        let shares = shares[..states].iter().chain(&[0.0]);
        Array1::from_iter(shares.zip(totals).map(|(share, total)| share * total))
    };
    let mut columns = Array2::zeros(features.dim());
    for (mut column, feature) in columns.columns_mut().into_iter().zip(features.columns()) {
        column -= &traced(feature, 0.0);
    }
    let matrix = product(features.t(), columns.view());
    let mut correction = |weights: &Array1<f64>| {
        let residual = traced(times(features, weights.view()).view(), 1.0);
        solve_vector(matrix.view(), &times(features.t(), residual.view()))
    };
    let rough = correction(&Array1::zeros(dim));
    let refinement = correction(&rough);
    Target {
        error: 10.0 * length(refinement.view()) + 1e-9 * length(rough.view()),
        point: (rough + refinement).to_vec(),
    }
}

impl UpdateRule for TdLambda {
    type State = Traces;

    fn name(&self) -> &str {
        "TD(λ)"
    }

    fn fixed_point(&self) -> &[f64] {
        &self.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.target.error
    }

    fn norm(&self) -> Option<&Norm> {
        self.features.as_ref().map(|features| &features.norm)
    }

    fn learning_rate_scale(&self) -> f64 {
        self.features
            .as_ref()
            .map_or(1.0, |features| features.scale)
    }

    fn plain_error_factor(&self) -> f64 {
        (self.features.as_ref()).map_or(1.0, |features| features.longest * (1.0 + 1e-12))
    }

    fn sampling_error(&self) -> SamplingError {
        self.restart.sampling_error(&self.model)
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn start(&self, x: &[f64], rng: &mut Generator) -> Traces {
        let (pair, memory) = alone!(lane => self.begin(lane, x.len(), rng));
        Traces {
            pair,
            memory,
            episodes: 0,
        }
    }

    #[inline(always)]
    fn step(&self, run: &mut Traces, x: &mut Iterate, _: u64, stepsize: f64, rng: &mut Generator) {
        alone!(lane => {
            let step = Step::draw(lane, &self.model, Some(&self.restart), run.pair, rng);
            self.look(&mut run.memory, &step);
            self.learn(lane, &mut run.memory, x, &self.target.point, &step, stepsize);
            run.pair = step.next.first;
            run.episodes += u64::from(step.ended);
        });
    }

    fn layout(&self, _: Level) -> BlockLayout {
        walk::layout(2 * self.target.point.len())
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
        traces::block(self, spec)
    }
}
