//! The Bellman operator of a known model: its norm, its fixed point, and where its iterates stay.

use ndarray::{Array1, ArrayView1, ArrayViewMut1};
use rayon::prelude::*;
use sa_core::{Assumptions, CoreError, Norm, Operator, norms::largest};

use super::{
    ModelSampler,
    noise::{Constants, PairNoise},
    sampler::state_weights,
};
use crate::{OperatorError, solve::solve_to};

#[derive(Clone, Debug)]
pub(super) struct Exact {
    pub sampler: ModelSampler,
    pub norm: Norm,
    pub fixed_point: Array1<f64>,
    /// In the plain max norm, and so in the weighted one too, whose weights are at least 1.
    pub error: f64,
    /// The least and the greatest Q-value that any run can reach from 0. They may be infinite.
    limits: (f64, f64),
}

impl Exact {
    pub fn new(sampler: ModelSampler) -> Result<Self, OperatorError> {
        let mdp = &sampler.mdp;
        let structure = &sampler.structure;
        let solution = solve_to(mdp, structure.discount, 1e-12)?;
        let norm = match &structure.times {
            Some(times) => structure.norm.clone().weighted(&times[..])?,
            None => structure.norm.clone(),
        };
        // A sample r + γV stays below a level L ≥ 0 if r ≤ L at the end, and r ≤ (1 − γ)L elsewhere.
        let level = |(&next, &reward): (&u32, &f64)| {
            if next as usize == mdp.end() || reward == 0.0 {
                reward
            } else {
                reward / (1.0 - structure.discount)
            }
        };
        let levels = mdp.next_states().iter().zip(mdp.rewards()).map(level);
        let limits = levels.fold((0.0, 0.0), |(low, high), level| {
            (level.min(low), level.max(high))
        });
        Ok(Self {
            norm,
            fixed_point: solution.q_values.into(),
            error: solution.error_bound,
            limits,
            sampler,
        })
    }

    pub fn apply(&self, q: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        let values = self.sampler.structure.values(q);
        let discount = self.sampler.structure.discount;
        for (pair, out) in out.iter_mut().enumerate() {
            *out = self
                .sampler
                .mdp
                .outcomes(pair)
                .map(|o| o.probability * (o.reward + discount * values[o.next]))
                .sum();
        }
    }

    /// The noise of each pair.
    pub fn pair_noise(&self) -> Vec<PairNoise> {
        let mdp = &self.sampler.mdp;
        let structure = &self.sampler.structure;
        let by_pair = self
            .norm
            .weights()
            .map_or_else(|| vec![1.0; mdp.pair_count()], <[f64]>::to_vec);
        let weights = state_weights(mdp, &by_pair);
        let values = structure.values(self.fixed_point.view());
        let noise = |scratch: &mut Vec<_>, (pair, &weight)| {
            scratch.clear();
            scratch.extend(mdp.outcomes(pair));
            PairNoise::new(scratch, weight, structure.discount, &values, &weights)
        };
        let least = (mdp.pair_count() << 14).div_ceil(mdp.outcome_count());
        by_pair
            .par_iter()
            .enumerate()
            .with_min_len(least)
            .map_init(Vec::new, noise)
            .collect()
    }

    /// The constants, with what the sure range adds to them from this start.
    pub fn assumptions(
        &self,
        operator: &impl Operator,
        constants: &Constants,
        start: ArrayView1<f64>,
    ) -> Result<Assumptions, CoreError> {
        let mut assumptions = Assumptions::measure(
            operator,
            start,
            &self.norm,
            constants.contraction_factor,
            constants.noise.clone(),
        )?;
        // This interval holds 0, every Q-value and every sample.
        let (low, high) = start
            .iter()
            .fold(self.limits, |(low, high), &q| (q.min(low), q.max(high)));
        let span = (high - low) * (1.0 + 1e-12);
        let mut range = f64::INFINITY;
        if span.is_finite() {
            let furthest = self.fixed_point.mapv(|q| largest([high - q, q - low]));
            range = (self.norm.of(&furthest) * (1.0 + 1e-12) + self.error)
                .max(assumptions.initial_error);
            assumptions.sure_range = Some(range);
        }
        if let Some(profile) = &mut assumptions.noise.profile {
            [profile.deviation.cap, profile.size.cap] = constants.caps.map(|cap| cap.at(span));
            assumptions.noise.additive =
                Some(profile.size.at(range)).filter(|size| size.is_finite());
        }
        Ok(assumptions)
    }
}
