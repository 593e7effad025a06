//! TD(λ).

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use sa_core::{
    Generator, Iterate, Norm, Requirement::UnitInterval, SamplingError, UpdateRule, norms::largest,
    significant,
};

use super::{Target, actor::Restart};
use crate::{
    LinearTd, Mdp, ModelDraws, OperatorError, QLearning,
    chain::BehaviourChain,
    linear::dense::{length, product, solve_vector, times},
    solve::Chain,
    visits::Rates,
};

/// A smaller trace is dropped. It moves nothing, and would go on to be subnormal, which is slow.
const LEAST_TRACE: f64 = 1e-200;

/// TD(λ) with accumulating traces, along one trajectory that begins again whenever it ends.
///
/// A step sets `e ← γλe + φ(s)` and `θ ← θ + rate·(r + γφ(s')ᵀθ − φ(s)ᵀθ)·e`, and an end clears `e`. It takes
/// time in proportion to the dimension. A table converges to the chain's values, whatever `λ` is. With features
/// the point depends on `λ`: it solves `ΦᵀD(I − γλP)⁻¹(r + γPΦθ − Φθ) = 0`, where `D` holds the long-run shares
/// of the states.
#[derive(Clone, Debug)]
pub struct TdLambda {
    model: ModelDraws,
    restart: Restart,
    discount: f64,
    /// `γλ`.
    decay: f64,
    target: Target,
    rates: Rates,
    features: Option<Features>,
}

#[derive(Clone, Debug)]
struct Features {
    /// By state, and then zeros for the end.
    rows: Vec<f64>,
    norm: Norm,
    /// The largest `‖φ(s)‖`.
    longest: f64,
    scale: f64,
}

/// What a run of TD(λ) keeps.
#[derive(Clone, Debug)]
pub struct Traces {
    state: usize,
    /// They already include that state.
    traces: Vec<f64>,
    /// If visits are counted: how many each entry has had, and `1/n^ω`.
    visits: Vec<u64>,
    rates: Vec<f64>,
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
                rows: features.iter().copied().collect(),
                norm: Norm::euclidean(features.ncols())?,
                longest,
                scale: significant((longest * longest).recip(), 3),
            }),
        })
    }

    /// In a chain, a state's one pair.
    #[inline(always)]
    fn pair(&self, state: usize) -> usize {
        self.model.mdp().first_pairs()[state] as usize
    }

    /// Moves to `next`, or to a new start, and returns the share of the traces that is kept.
    #[inline(always)]
    fn go_on(&self, run: &mut Traces, next: usize, rng: &mut Generator) -> f64 {
        if next == self.model.mdp().end() {
            run.state = self.restart.draw(rng);
            run.episodes += 1;
            return 0.0;
        }
        run.state = next;
        self.decay
    }

    #[inline(always)]
    fn step_in_table(
        &self,
        run: &mut Traces,
        values: &mut [f64],
        stepsize: f64,
        rng: &mut Generator,
    ) {
        let pair = self.pair(run.state);
        let (next, mut sample) = self.model.draw(pair, rng);
        if next != self.model.mdp().end() {
            sample += self.discount * values[self.pair(next)];
        }
        let change = stepsize * (sample - values[pair]);
        let kept = self.go_on(run, next, rng);
        let entries = values.iter_mut().zip(&mut run.traces);
        if run.rates.is_empty() {
            for (value, trace) in entries {
                *value += change * *trace;
                *trace = faded(*trace, kept);
            }
        } else {
            run.rates[pair] = self.rates.visit(&mut run.visits, pair, 1.0);
            for ((value, trace), rate) in entries.zip(&run.rates) {
                *value += change * rate * *trace;
                *trace = faded(*trace, kept);
            }
        }
        run.traces[self.pair(run.state)] += 1.0;
    }

    #[inline(always)]
    fn step_with(
        &self,
        features: &Features,
        run: &mut Traces,
        weights: &mut [f64],
        stepsize: f64,
        rng: &mut Generator,
    ) {
        let dim = weights.len();
        let row = |state: usize| &features.rows[state * dim..][..dim];
        let (next, reward) = self.model.draw(self.pair(run.state), rng);
        let difference = reward + self.difference(row(run.state), row(next), weights);
        let change = features.scale * stepsize * difference;
        let kept = self.go_on(run, next, rng);
        for ((weight, trace), feature) in
            weights.iter_mut().zip(&mut run.traces).zip(row(run.state))
        {
            *weight += change * *trace;
            *trace = faded(*trace, kept) + feature;
        }
    }

    /// `(γφ' − φ)ᵀθ`, in four sums side by side, whose order is the same on every processor.
    #[inline(always)]
    fn difference(&self, here: &[f64], next: &[f64], weights: &[f64]) -> f64 {
        let term = |here: f64, next: f64, weight: f64| (self.discount * next - here) * weight;
        let [here, next, weights] = [here, next, weights].map(<[f64]>::as_chunks::<4>);
        let mut sums = [0.0; 4];
        for ((here, next), weights) in here.0.iter().zip(next.0).zip(weights.0) {
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum += term(here[i], next[i], weights[i]);
            }
        }
        let mut sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        for ((&here, &next), &weight) in here.1.iter().zip(next.1).zip(weights.1) {
            sum += term(here, next, weight);
        }
        sum
    }
}

#[inline(always)]
fn faded(trace: f64, kept: f64) -> f64 {
    if trace.abs() < LEAST_TRACE {
        0.0
    } else {
        kept * trace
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
        let (state, dim) = (self.restart.draw(rng), x.len());
        let traces = match &self.features {
            Some(features) => features.rows[state * dim..][..dim].to_vec(),
            None => (0..dim)
                .map(|pair| f64::from(pair == self.pair(state)))
                .collect(),
        };
        let visits = self.rates.counts(dim);
        Traces {
            state,
            traces,
            rates: vec![0.0; visits.len()],
            visits,
            episodes: 0,
        }
    }

    #[inline(always)]
    fn step(&self, run: &mut Traces, x: &mut Iterate, _: u64, stepsize: f64, rng: &mut Generator) {
        match &self.features {
            None => self.step_in_table(run, x, stepsize, rng),
            Some(features) => self.step_with(features, run, x, stepsize, rng),
        }
    }
}
