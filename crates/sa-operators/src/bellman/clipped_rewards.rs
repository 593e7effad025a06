//! A model whose rewards may carry heavy-tailed noise, as a certificate from a moment must be given it.

use std::ops::RangeInclusive;

use ndarray::{ArrayView1, ArrayViewMut1};
use rand::{Rng, SeedableRng};
use sa_core::{
    Generator, Pareto, Sampler, Streams, Tally,
    kernel::{Offsets, TallySection, fearless_simd::Level, share},
    with_simd,
};

use super::ModelSampler;

/// About the nanoseconds of one draw.
const DRAW_TIME: u64 = 30;

/// The samples of synchronous Q-learning, with each reward clipped to a range.
#[derive(Clone, Debug)]
pub struct ClippedRewards<'a> {
    model: &'a ModelSampler,
    /// The noise, and what it is multiplied by.
    noise: Option<(Pareto, f64)>,
    low: f64,
    high: f64,
    /// Whether the rewards are all the model's own, so that its kernel can draw them.
    is_plain: bool,
}

impl<'a> ClippedRewards<'a> {
    /// With `noise`, each reward first has an independent Pareto term added, times that size. The range is
    /// in the model's own numbers, whether rewards or costs.
    pub fn new(
        model: &'a ModelSampler,
        noise: Option<(Pareto, f64)>,
        range: RangeInclusive<f64>,
    ) -> Self {
        let (least, greatest) = model.structure.rewards;
        Self {
            model,
            noise,
            low: *range.start(),
            high: *range.end(),
            is_plain: noise.is_none() && range.contains(&least) && range.contains(&greatest),
        }
    }

    /// One draw of `r + γV(s')`.
    fn target(&self, pair: usize, values: &[f64], rng: &mut Generator) -> f64 {
        let mut left: f64 = rng.random();
        let mut reward = 0.0;
        let mut next = 0;
        for outcome in self.model.mdp.outcomes(pair) {
            (reward, next) = (outcome.reward, outcome.next);
            left -= outcome.probability;
            if left < 0.0 {
                break;
            }
        }
        if let Some((pareto, size)) = self.noise {
            reward += size * pareto.draw(rng);
        }
        reward.max(self.low).min(self.high) + self.model.structure.discount * values[next]
    }

    /// Adds `count` draws of each pair of the section, from a generator that the pair's own vector seeds.
    fn add_draws(
        &self,
        count: u64,
        values: &[f64],
        streams: &mut Streams,
        section: &mut TallySection,
    ) {
        for pair in section.coordinates() {
            let mut words = [[0; 16]];
            with_simd!(Level::new(), simd => streams.fill(simd, &mut words));
            let seed = std::array::from_fn(|i| words[0][i / 4].to_le_bytes()[i % 4]);
            let mut rng = Generator::from_seed(seed);
            let mut offsets = Offsets::NONE;
            for _ in 0..count {
                let target = self.target(pair, values, &mut rng);
                offsets.add(target - section.point()[pair], 1.0);
            }
            section.add(pair, offsets);
        }
    }
}

impl Sampler for ClippedRewards<'_> {
    fn dim(&self) -> usize {
        self.model.dim()
    }

    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        let values = self.model.structure.values(q);
        for (pair, entry) in out.iter_mut().enumerate() {
            *entry = self.target(pair, &values, rng);
        }
    }

    fn sample_many(&self, count: u64, streams: &mut Streams, tally: &mut Tally) {
        if self.is_plain {
            return self.model.sample_many(count, streams, tally);
        }
        if !tally.is_by_coordinate() {
            return tally.add_samples_of(self, count, streams);
        }
        let values = self.model.structure.values(tally.point());
        let pairs = self.dim();
        let pieces = share::piece_count(count.saturating_mul(DRAW_TIME * pairs as u64)).min(pairs);
        let ends: Vec<_> = (1..=pieces).map(|piece| pairs * piece / pieces).collect();
        let add = |streams: &mut Streams, section: &mut TallySection| {
            self.add_draws(count, &values, streams, section);
        };
        tally.add_by_sections(count, &ends, streams, |pair| pair as u64, add);
    }
}
