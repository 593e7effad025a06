//! A model as a source of samples, without solving it.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use ndarray::{Array1, ArrayView1, ArrayViewMut1};
use rand::RngCore;
use sa_core::{
    ConvexValue, Generator,
    Requirement::UnitInterval,
    Sampler, SamplingError, Streams, Tally,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
    norms::largest,
    with_simd,
};

use super::{
    BellmanStructure,
    paths::Paths,
    range::SureRange,
    round::{self, Workload},
    sweep, times,
    value::{Rule, StateValue, audit},
};
use crate::{
    Criterion, Mdp, OperatorError,
    draw::{Outcomes, TILE, distance},
};

/// Draws one outcome for every pair of a model: the samples of synchronous Q-learning.
///
/// A draw has 32 bits, so the probabilities of a pair with `n` outcomes move by at most `3n/2³²` in
/// total variation. Certificates allow for that.
#[derive(Clone, Debug)]
pub struct ModelSampler {
    pub(super) mdp: Mdp,
    pub(super) outcomes: Outcomes,
    pub(super) structure: BellmanStructure,
    pub(super) criterion: Criterion,
    pub(super) range: SureRange,
    /// By pair: the times until nothing more can be earned, if they give a better norm.
    pub(super) times_to_spent: Option<Arc<[f64]>>,
    /// What takes the place of the best Q-value. The structure does not know of it, so such a sampler is
    /// never handed out.
    pub(super) value: Option<Arc<StateValue>>,
    /// Made by the first certified run.
    pub(super) workload: OnceLock<Workload>,
}

impl ModelSampler {
    /// At discount 1 the model is taken as [`Mdp::episodic`], and every policy must end.
    ///
    /// # Errors
    ///
    /// If the discount is outside `[0, 1]`, there are no pairs, or at discount 1 some policy need
    /// not end.
    pub fn new(mdp: Mdp, discount: f64) -> Result<Self, OperatorError> {
        let criterion = Criterion::from_discount(UnitInterval.check("the discount", discount)?)?;
        Self::under(mdp, criterion)
    }

    /// For the average, the samples are undiscounted, and the structure certifies nothing.
    pub(super) fn under(mdp: Mdp, criterion: Criterion) -> Result<Self, OperatorError> {
        let discount = criterion.discount();
        let mdp = match criterion {
            Criterion::Total => mdp.episodic(),
            Criterion::Discounted(_) | Criterion::Average => mdp,
        };
        let actions: Vec<_> = (0..mdp.state_count())
            .map(|state| mdp.pairs(state).len())
            .collect();
        let extremes = mdp.rewards().iter().copied().minmax().into_option();
        let (low, high) = extremes.ok_or(OperatorError::NoPairs)?;
        let rewards = low..=high;
        let paths = Paths::new(&mdp);
        let range = SureRange::new(&mdp, discount, paths.as_ref(), &[]);
        let times_to_spent: Option<Arc<[f64]>> = paths
            .and_then(|paths| times::to_spent(&mdp, criterion, &paths))
            .map(Arc::from);
        let structure = match criterion {
            Criterion::Total => {
                let times = times::to_end(&mdp)?;
                BellmanStructure::shortest_path(&actions, largest(times.iter().copied()), rewards)?
                    .with_times(times.into())
            }
            Criterion::Average => BellmanStructure::shortest_path(&actions, f64::MAX, rewards)?,
            Criterion::Discounted(discount) => {
                let plain = BellmanStructure::discounted(&actions, discount, rewards)?;
                match &times_to_spent {
                    Some(times) => plain.with_times(times.clone()),
                    None => plain,
                }
            }
        };
        let outcomes = Outcomes::new(&mdp);
        let structure = BellmanStructure {
            relative_bias: 2.0 * outcomes.rounding(),
            ..structure.with_objective(mdp.objective())
        };
        Ok(Self {
            mdp,
            outcomes,
            structure,
            criterion,
            range,
            times_to_spent,
            value: None,
            workload: OnceLock::new(),
        })
    }

    /// The same with another state value, once that has passed its audit.
    pub(super) fn with_value(mut self, rule: Rule, is_convex: bool) -> Result<Self, OperatorError> {
        let value = StateValue::record(&self.mdp, rule, is_convex);
        audit(&value, &self.mdp, self.longest_time())?;
        self.value = Some(Arc::new(value));
        let offsets = self.offsets();
        if offsets.iter().any(|&offset| offset != 0.0) {
            self.range = SureRange::new(&self.mdp, self.structure.discount, None, &offsets);
            self.times_to_spent = None;
        }
        Ok(self)
    }

    /// At least the expected discounted steps, under any policy.
    pub(super) fn longest_time(&self) -> f64 {
        match (self.criterion, &self.structure.times) {
            (Criterion::Total, Some(times)) => largest(times.iter().copied()),
            _ => (1.0 - self.structure.discount).recip(),
        }
    }

    /// The value of each state, and a last 0 for the end.
    pub(super) fn values(&self, q: ArrayView1<f64>) -> Vec<f64> {
        let Some(value) = &self.value else {
            return self.structure.values(q);
        };
        let sign = self.structure.sign;
        let signed: Vec<_> = q.iter().map(|q| sign * q).collect();
        let of_state = |state| sign * value.of(state, &signed[self.mdp.pairs(state)]);
        (0..self.mdp.end()).map(of_state).chain([0.0]).collect()
    }

    /// The same where every Q-value is 0.
    pub(super) fn offsets(&self) -> Vec<f64> {
        self.values(Array1::zeros(self.dim()).view())
    }

    /// `γV` for each state and the end, signed so that it is maximised.
    pub(super) fn discounted_values(&self, q: ArrayView1<f64>) -> Vec<f64> {
        let mut values = self.values(q);
        for value in &mut values {
            *value = self.structure.discount * (self.structure.sign * *value);
        }
        values
    }

    /// The model, whose pairs are the coordinates.
    pub fn mdp(&self) -> &Mdp {
        &self.mdp
    }

    /// The facts that a user would declare of this model, for a certificate. If every policy ends, they
    /// include the longest expected time to the end.
    pub fn structure(&self) -> &BellmanStructure {
        &self.structure
    }
}

impl Sampler for ModelSampler {
    fn dim(&self) -> usize {
        self.mdp.pair_count()
    }

    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        let values = self.discounted_values(q);
        let mut draws = [0; TILE];
        with_simd!(Level::new(), simd => for chunk in &self.outcomes.chunks {
            for tile in &chunk.tiles {
                for draws in &mut draws.as_chunks_mut().0[..tile.words] {
                    let word = rng.next_u64();
                    *draws = [(word >> 32) as i32, word as i32];
                }
                let first = chunk.pairs.start + tile.pairs.start;
                chunk.for_each(tile, #[inline(always)] |place, row| {
                    let (reward, next) = row.pick(simd, draws[place.draw()]);
                    out[first + place.pair()] = self.structure.sign * (reward + values[next]);
                });
            }
        });
    }

    fn sample_many(&self, count: u64, streams: &mut Streams, tally: &mut Tally) {
        if tally.is_by_coordinate() && self.value.is_none() {
            round::draw(self, count, streams, tally);
        } else {
            tally.add_samples_of(self, count, streams);
        }
    }

    fn sampling_error(&self) -> SamplingError {
        distance::of_every_pair(&self.mdp)
    }

    fn layout(&self, level: Level) -> BlockLayout {
        sweep::layout(self, level)
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        sweep::block(self, spec)
    }
}
