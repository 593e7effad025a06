use super::dense::times;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis};
use rand::RngCore;
use sa_core::{
    Assumptions, CoreError, Declared, Dependence, Generator, Growth, Noise, Norm, Operator,
    Requirement::UnitInterval,
    Sampler, SamplingError, Source, Stepsize, Streams, Tally, Visits,
    kernel::{Block, BlockLayout, BlockSpec, WIDEST, fearless_simd::Level},
    norms::largest,
};

use super::{
    dense::{self, dot, length, product},
    kernel::{self, FeatureTable, TemporalDifference},
    noise::Terms,
    rounding::Rounding,
    scaling::{self, Scaling},
};
use crate::{
    Criterion, Mdp, OperatorError,
    draw::{Alias, Independent, Move, MoveSource, normalised},
    solve::visiting_distribution,
};

/// TD(0) with linear features, one state at each step, drawn independently from a distribution `μ`.
///
/// A sample is `θ + αφ(s)(r + γφ(s')ᵀθ − φ(s)ᵀθ)`. The scale `α` and the norm are chosen so that its mean
/// contracts, so a stepsize `s` here is a learning rate of `sα`. The iterates have no sure range.
#[derive(Clone, Debug)]
pub struct LinearTd {
    pub(super) moves: Alias<Move>,
    /// The same, each with its probability.
    pub(super) weighed_moves: Vec<(f64, Move)>,
    pub(super) discount: f64,
    rows: FeatureTable,
    /// With a last row of zeros.
    pub(crate) features: Array2<f64>,
    a: Array2<f64>,
    b: Array1<f64>,
    alpha: f64,
    pub(super) factor: f64,
    pub(super) norm: Norm,
    fixed_point: Array1<f64>,
    error: f64,
    pub(super) noise: Noise,
    /// Bounds on `‖W(sample − θ)‖∞` and on its rounding, as functions of `‖θ‖`.
    sample_bound: Growth,
    sample_rounding: Growth,
    value_factor: f64,
}

impl LinearTd {
    /// The most features that are accepted.
    pub const MOST_FEATURES: usize = dense::MOST_COLUMNS;

    /// `chain` has one action in each state: see [`Mdp::under_policy`]. `features` has a row for each
    /// state. `sampling` is `μ`, by state; `None` is the long-run share of steps, from a uniform start.
    ///
    /// # Errors
    ///
    /// If the model is not a chain, the features or the sampling do not fit it, the features are
    /// dependent or too many, or TD(0) diverges.
    pub fn new(
        chain: &Mdp,
        discount: f64,
        features: ArrayView2<f64>,
        sampling: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let episodic =
            match Criterion::from_discount(UnitInterval.check("the discount", discount)?)? {
                Criterion::Total => Some(chain.episodic()),
                Criterion::Discounted(_) | Criterion::Average => None,
            };
        let chain = episodic.as_ref().unwrap_or(chain);
        let features = padded(chain, features)?;
        let moves = moves(chain, sampling)?;
        let dim = features.ncols();

        // By state: μ(s), then the sums over its moves of μp·r and of μp·(φ(s) − γφ(s')).
        let mut mass = Array1::<f64>::zeros(features.nrows());
        let mut rewards = Array2::zeros((features.nrows(), 1));
        let mut changes = Array2::zeros(features.dim());
        for &(p, Move { from, next, reward }) in &moves {
            let (state, next) = (from as usize, next as usize);
            mass[state] += p;
            rewards[[state, 0]] += p * reward;
            changes.row_mut(state).scaled_add(p, &features.row(state));
            changes
                .row_mut(state)
                .scaled_add(-p * discount, &features.row(next));
        }
        let a = product(features.t(), changes.view());
        let b = product(features.t(), rewards.view()).remove_axis(Axis(1));
        let gram = product(
            features.t(),
            (&features * &mass.insert_axis(Axis(1))).view(),
        );
        gram.rows()
            .into_iter()
            .try_for_each(|row| CoreError::check_point("the features' squares", row, dim))?;
        let Scaling {
            norm,
            alpha,
            factor,
        } = scaling::find(a.view(), gram.view())?;

        let fixed_point = dense::solve_vector(a.view(), &b);

        // In coordinates y = Wθ, a sample moves y by u(s)·(r + (γv(s') − v(s))ᵀy).
        let [w, inverse] = dense::coordinates(&norm);
        let u = product(features.view(), w.t()) * alpha;
        let v = product(features.view(), inverse.view());
        let values = times(features.view(), fixed_point.view());
        let drift = dense::in_coordinates(a.view(), &norm) * alpha;
        let terms = Terms::new(&moves, discount, u.view(), v.view(), values.view());

        let doubt = Rounding::new(
            &moves,
            discount,
            features.view(),
            [w.view(), inverse.view()],
            alpha,
        );
        let factor = factor + doubt.of_mean.slope;
        if factor.is_nan() || factor >= 1.0 {
            return Err(OperatorError::NotContracting { factor });
        }
        let residual = alpha * (&b - times(a.view(), fixed_point.view()));
        let error = (norm.of(&residual) + doubt.of_mean.at(norm.of(&fixed_point))) / (1.0 - factor);
        // A contraction is strongly monotone with c = 1 − λ at least.
        let strength = dense::least_quadratic_form(drift.view()) - doubt.of_mean.slope;
        let noise = terms
            .noise(drift.view(), alpha * norm.of(&b), error)
            .strongly_monotone(strength.max(1.0 - factor).min(1.0), terms.step(error));
        Ok(Self {
            moves: Alias::new(&moves),
            weighed_moves: moves.clone(),
            rows: FeatureTable::new((w != Array2::<f64>::eye(dim)).then_some(u.view()), v.view()),
            noise,
            sample_bound: terms.sample_bound(),
            sample_rounding: doubt.of_sample,
            value_factor: largest(v.rows().into_iter().map(length)) * (1.0 + 1e-12),
            discount,
            features,
            a,
            b,
            alpha,
            factor,
            norm,
            fixed_point,
            error,
        })
    }

    /// The scale `α` of the update.
    pub fn scale(&self) -> f64 {
        self.alpha
    }

    /// Each state's value `φ(s)ᵀθ`. The end's is 0. All are NaN if `weights` has the wrong length.
    pub fn values(&self, weights: ArrayView1<f64>) -> Vec<f64> {
        if weights.len() != self.dim() {
            return vec![f64::NAN; self.features.nrows() - 1];
        }
        let mut values = times(self.features.view(), weights).to_vec();
        values.pop();
        values
    }

    /// The most that a state's value can be off, per unit of error in the operator's norm.
    pub fn value_error_factor(&self) -> f64 {
        self.value_factor
    }

    /// The same samples for a certified run, with visits counted by the state that each is drawn in.
    pub fn by_state(&self) -> impl Source + '_ {
        ByState(self)
    }

    pub(super) fn update(&self, step: &Move, theta: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        let here = self.features.row(step.from as usize);
        let next = self.features.row(step.next as usize);
        out.assign(&theta);
        out.scaled_add(
            self.alpha * (step.reward + self.discount * dot(next, theta) - dot(here, theta)),
            &here,
        );
    }

    pub(super) fn block_from<'a>(
        &'a self,
        spec: BlockSpec<'a>,
        source: impl MoveSource + 'a,
    ) -> Box<dyn Block + 'a> {
        let rule = TemporalDifference(self.discount);
        kernel::block(&self.rows, self.alpha, rule, &self.norm, spec, source)
    }

    /// The facts that a user would declare, for a certificate.
    ///
    /// # Errors
    ///
    /// If the contraction factor is not below 1, which [`new`](Self::new) rules out.
    pub fn structure(&self) -> Result<Declared, OperatorError> {
        let norm = self.norm.clone();
        let exact = self.sample_bound;
        let rounding = self.sample_rounding;
        let bound = Growth::linear(
            exact.at_zero + rounding.at_zero,
            exact.slope + rounding.slope,
        );
        // `max` passes over the 0/0 of a model without rewards.
        let bias = (rounding.at_zero / bound.at_zero).max(rounding.slope / bound.slope)
            + 2.0 * self.moves.rounding();
        let declared = Declared::new(self.norm.clone(), self.factor, move |theta| {
            bound.at(norm.of(theta))
        })?;
        Ok(declared
            .affine()
            .biased_by(bias)
            .with_noise_slope(self.noise.root_mean_square.map_or(0.0, |noise| noise.slope)))
    }
}

struct ByState<'a>(&'a LinearTd);

impl Source for ByState<'_> {
    fn sample_len(&self) -> usize {
        self.0.dim()
    }

    fn draw(&self, count: u64, streams: &mut Streams, tally: &mut Tally, visits: &mut Visits) {
        visits.one_at_a_time(self.0.features.nrows(), count, || {
            let step = self.0.moves.draw(streams.generator().next_u64());
            tally.add_with(|theta, out| self.0.update(step, theta, out));
            step.from as usize
        });
    }

    fn noise_dependence(&self) -> Dependence {
        Dependence::Martingale
    }
}

/// The features with those of the end set to 0, and one more row of zeros.
fn padded(chain: &Mdp, features: ArrayView2<f64>) -> Result<Array2<f64>, OperatorError> {
    let states = chain.state_count();
    let dim = features.ncols();
    CoreError::check_length("a column of features", features.nrows(), states)?;
    if dim > LinearTd::MOST_FEATURES {
        return Err(OperatorError::TooManyFeatures {
            given: dim,
            most: LinearTd::MOST_FEATURES,
        });
    }
    Norm::euclidean(dim)?;
    let mut padded = Array2::zeros((states + 1, dim));
    for state in 0..states {
        match chain.pairs(state).len() {
            0 => continue,
            1 => CoreError::check_point("a feature", features.row(state), dim)?,
            actions => {
                return Err(OperatorError::NotAChain {
                    state: chain.state_name(state).into(),
                    actions,
                });
            }
        }
        padded.row_mut(state).assign(&features.row(state));
    }
    Ok(padded)
}

/// Every move that can be drawn, with its probability. Weight on the end is shared out among the rest.
fn moves(chain: &Mdp, sampling: Option<&[f64]>) -> Result<Vec<(f64, Move)>, OperatorError> {
    let states = chain.state_count();
    let mu = match sampling {
        Some(sampling) => normalised(sampling, states)?,
        None => visiting_distribution(chain, &vec![1.0 / states as f64; states])?,
    };
    let live = || chain.live_states().filter(|&state| mu[state] > 0.0);
    let total = live().map(|state| mu[state]).sum::<f64>();
    let mut moves = Vec::new();
    for state in live() {
        for outcome in chain.outcomes_from(state) {
            let share = mu[state] / total * outcome.probability;
            moves.push((share, Move::new(state, outcome)));
        }
    }
    if moves.is_empty() {
        Err(OperatorError::NoPairs)
    } else {
        Ok(moves)
    }
}

impl Sampler for LinearTd {
    fn dim(&self) -> usize {
        self.b.len()
    }

    fn sample(&self, theta: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.update(self.moves.draw(rng.next_u64()), theta, out);
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn sampling_error(&self) -> SamplingError {
        SamplingError::within(self.moves.rounding())
    }

    fn layout(&self, _: Level) -> BlockLayout {
        BlockLayout::of_width(WIDEST)
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        self.block_from(spec, Independent::new(&spec, &self.moves))
    }
}

impl Operator for LinearTd {
    fn apply(&self, theta: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        for (i, out) in out.iter_mut().enumerate() {
            *out = theta[i] + self.alpha * (self.b[i] - dot(self.a.row(i), theta));
        }
    }

    fn fixed_point(&self) -> ArrayView1<'_, f64> {
        self.fixed_point.view()
    }

    fn fixed_point_error(&self) -> f64 {
        self.error
    }

    fn exact_errors(&self, start: ArrayView1<f64>, stepsize: &Stepsize, steps: &[u64]) -> Vec<f64> {
        if start.len() != self.dim() || !steps.is_sorted() {
            return Vec::new();
        }
        self.root_mean_squares(start, stepsize, steps)
    }

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        Assumptions::measure(self, start, &self.norm, self.factor, self.noise.clone())
            .and_then(kernel::within_reach)
    }

    fn learning_rate_scale(&self) -> f64 {
        self.alpha
    }

    fn plain_error_factor(&self) -> f64 {
        self.value_factor
    }
}
