use ndarray::{ArrayView1, ArrayViewMut1};
use rand::RngCore;
use sa_core::{
    Assumptions, Asynchrony, CoreError, Dependence, Generator, Growth, Noise, Operator, Profile,
    Refinements, Sampler, SamplingError, Source, Stepsize, Streams, Tabular, Tally, Visits,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    BellmanStructure, ModelSampler,
    exact::{Exact, Views},
    noise::{Constants, PairNoise, growth, worst},
    one_pair,
    slots::Slots,
};
use crate::{
    Mdp, OperatorError,
    draw::{Alias, Independent, Move, normalised},
};

/// Draws one pair, and one of its outcomes, at a time, without solving the model.
///
/// Each draw is divided by its pair's probability, which makes it a sample of the whole Bellman operator:
/// the one that [`structure`](Self::structure) describes.
#[derive(Clone, Debug)]
pub struct PairSampler {
    moves: Alias<Move>,
    structure: BellmanStructure,
    rates: Vec<f64>,
}

impl PairSampler {
    /// `sampling` gives each pair of `model.mdp()` its probability `μ`. `None` is uniform.
    ///
    /// # Errors
    ///
    /// If that is not a distribution over the pairs, or leaves one out.
    pub fn new(model: &ModelSampler, sampling: Option<&[f64]>) -> Result<Self, OperatorError> {
        let mdp = &model.mdp;
        let dim = model.dim();
        let rates = sampling.map_or_else(
            || Ok(vec![1.0 / dim as f64; dim]),
            |sampling| normalised(sampling, dim),
        )?;
        if let Some(pair) = rates.iter().position(|&rate| !rate.is_normal()) {
            return Err(OperatorError::NeverDrawn {
                state: mdp.state_name(mdp.state_of(pair)).into(),
                action: mdp.action_name(pair).into(),
                probability: rates[pair],
            });
        }
        let mut moves = Vec::with_capacity(mdp.outcome_count());
        for (pair, rate) in rates.iter().enumerate() {
            let outcomes = mdp.outcomes(pair);
            moves.extend(outcomes.map(|o| (rate * o.probability, Move::new(pair, o))));
        }
        let moves = Alias::new(&moves);
        let least_rate = rates.iter().copied().fold(1.0, f64::min);
        let structure = BellmanStructure {
            least_rate,
            relative_bias: 2.0 * moves.rounding(),
            ..model.structure.clone()
        };
        Ok(Self {
            moves,
            structure,
            rates,
        })
    }

    /// The facts that a user would declare of this model and sampling, for a certificate.
    pub fn structure(&self) -> &BellmanStructure {
        &self.structure
    }
}

impl Source for PairSampler {
    fn sample_len(&self) -> usize {
        self.rates.len()
    }

    fn draw(&self, count: u64, streams: &mut Streams, tally: &mut Tally, visits: &mut Visits) {
        let values = self.structure.values(tally.point());
        // A copy of the generator can live in registers.
        let mut rng = streams.generator().clone();
        visits.one_at_a_time(self.rates.len(), count, || {
            let step = self.moves.draw(rng.next_u64());
            let pair = step.from as usize;
            let target = step.reward + self.structure.discount * values[step.next as usize];
            tally.add_single(pair, |q| (target - q) / self.rates[pair]);
            pair
        });
        *streams.generator() = rng;
    }

    fn noise_dependence(&self) -> Dependence {
        Dependence::Martingale
    }
}

/// Q-learning with one pair at each step, drawn independently from a distribution `μ`.
///
/// Its mean map is `Q + diag(μ)(TQ − Q)`, which contracts by `1 − μ_min(1 − γ)`. The choice of the pair
/// is part of the noise. Discount 1 and tabular TD(0) are as for [`QLearning`](crate::QLearning).
#[derive(Clone, Debug)]
pub struct AsyncQLearning {
    pub(super) exact: Exact,
    pub(super) rates: Vec<f64>,
    pub(super) table: Slots,
    /// As the table's kernel takes them.
    moves: Alias<Move>,
    views: Views,
}

/// `rates` is `μ`, by pair, and `doubt` is the error of the fixed point.
pub(super) fn constants(
    pairs: &[PairNoise],
    rates: &[f64],
    bellman_factor: f64,
    doubt: f64,
) -> Result<Constants, OperatorError> {
    let top = |of: fn(f64, &PairNoise) -> f64| worst(pairs, |noise| of(rates[noise.pair], noise));
    let contraction_factor = top(|mu, n| 1.0 - mu * (1.0 - n.mean_weight)) + 2.0 * f64::EPSILON;
    if contraction_factor >= 1.0 {
        return Err(OperatorError::NotContracting {
            factor: contraction_factor,
        });
    }
    let mean_slope = top(|mu, n| mu * (1.0 + n.mean_weight));
    let size_slope = top(|mu, n| 1.0 - mu + n.top_weight + mu * n.mean_weight).max(mean_slope);
    let drawn_slope = top(|_, n| 1.0 + n.rms_weight);
    let profile = Profile {
        deviation: growth(
            top(|mu, n| mu.sqrt() * n.deviation),
            top(|mu, n| mu.sqrt() * (1.0 + n.rms_weight)),
            doubt,
        ),
        size: growth(top(|_, n| n.size), size_slope, doubt),
        noisy_coordinates: pairs.len(),
    };
    let asynchrony = Asynchrony {
        least_rate: pairs.iter().map(|n| rates[n.pair]).fold(1.0, f64::min),
        greatest_rate: top(|mu, _| mu),
        contraction_factor: bellman_factor,
        least_gap: 1.0 - contraction_factor,
        deviation: growth(top(|_, n| n.deviation), drawn_slope, doubt),
    };
    let variance: f64 = pairs
        .iter()
        .map(|n| rates[n.pair] * n.deviation.powi(2).max(1e-300))
        .sum();
    let noise = Noise {
        profile: Some(profile),
        root_mean_square: Some(growth(variance.sqrt(), drawn_slope + mean_slope, doubt)),
        refinements: Refinements {
            asynchrony: Some(asynchrony),
            ..Refinements::default()
        },
        ..Noise::multiplicative(libm::hypot(
            top(|mu, n| (1.0 + mu) * n.top_reward),
            size_slope,
        ))
    };
    Ok(Constants {
        contraction_factor,
        noise,
        caps: [
            top(|mu, n| mu.sqrt() * n.scale),
            top(|mu, n| (1.0 + mu) * n.scale),
        ]
        .map(|slope| Growth::linear(0.0, slope)),
    })
}

impl AsyncQLearning {
    /// `sampling` gives each pair its probability, and `None` is uniform. At discount 1 the pairs are
    /// those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// As for [`QLearning::new`](crate::QLearning::new) and [`PairSampler::new`], and if a pair is so rare
    /// that the factor rounds to 1.
    pub fn new(mdp: Mdp, discount: f64, sampling: Option<&[f64]>) -> Result<Self, OperatorError> {
        let model = ModelSampler::new(mdp, discount)?;
        let sampler = PairSampler::new(&model, sampling)?;
        let exact = Exact::new(model)?;
        let views =
            exact.views(|pairs, factor| constants(pairs, &sampler.rates, factor, exact.error))?;
        let table = Slots::new(&exact);
        Ok(Self {
            exact,
            rates: sampler.rates,
            moves: sampler.moves.map(|step| table.to_slots(step)),
            table,
            views,
        })
    }

    /// The model, whose pairs are the coordinates.
    pub fn mdp(&self) -> &Mdp {
        &self.exact.sampler.mdp
    }

    /// `r + γV(s')`, for a move from a pair to a state.
    pub(super) fn target(&self, step: Move, q: ArrayView1<f64>) -> f64 {
        let structure = &self.exact.sampler.structure;
        let mdp = self.mdp();
        let next = step.next as usize;
        let value = if next == mdp.end() {
            0.0
        } else {
            structure.best(mdp.pairs(next).map(|pair| q[pair]))
        };
        step.reward + structure.discount * value
    }
}

impl Sampler for AsyncQLearning {
    fn dim(&self) -> usize {
        self.exact.sampler.dim()
    }

    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        let step = self.table.to_pairs(*self.moves.draw(rng.next_u64()));
        out.assign(&q);
        out[step.from as usize] = self.target(step, q);
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn sampling_error(&self) -> SamplingError {
        SamplingError::within(self.moves.rounding())
    }

    fn layout(&self, _: Level) -> BlockLayout {
        one_pair::layout(&self.table)
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        one_pair::block(&self.table, spec, Independent::new(&spec, &self.moves))
    }
}

impl Operator for AsyncQLearning {
    fn apply(&self, q: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        self.exact.apply(q, out.view_mut());
        for ((out, q), rate) in out.iter_mut().zip(q).zip(&self.rates) {
            *out = q + rate * (*out - q);
        }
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
        Some(self.exact.tabular(&self.views, start, Some(&self.rates)))
    }

    fn exact_errors(&self, start: ArrayView1<f64>, stepsize: &Stepsize, steps: &[u64]) -> Vec<f64> {
        let errors = |table| crate::linear::largest_root_mean_squares(&table, stepsize, steps);
        self.tabular(start).map(errors).unwrap_or_default()
    }
}
