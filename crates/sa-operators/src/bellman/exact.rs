//! The Bellman operator of a known model: its fixed point, and its constants in each of its norms.

use itertools::Itertools;
use ndarray::{Array1, ArrayView1, ArrayViewMut1};
use rayon::prelude::*;
use sa_core::{
    Assumptions, CoreError, Growth, Norm, OtherNorm, Tabular, TabularOutcome, norms::largest,
};
use std::iter::zip;

use super::{
    ModelSampler,
    noise::{Constants, PairNoise, sample_caps, worst},
    times::state_weights,
    value::fixed_point,
};
use crate::{Criterion, OperatorError, mdp::Outcome, solve::solve_to};

#[derive(Clone, Debug)]
pub(super) struct Exact {
    pub sampler: ModelSampler,
    /// The norm that errors are measured in.
    pub norm: Norm,
    pub fixed_point: Array1<f64>,
    /// In the plain max norm, and so in a weighted one too, whose weights are at least 1.
    pub error: f64,
}

/// An algorithm's constants in one norm.
#[derive(Clone, Debug)]
struct View {
    norm: Norm,
    constants: Constants,
    /// The largest `1/w`.
    scale: f64,
    /// For the noise of a turn.
    sample_caps: [Growth; 2],
}

/// An algorithm's constants in the norm of its errors, and in that of the times to a spent state.
#[derive(Clone, Debug)]
pub(super) struct Views {
    own: View,
    /// It has only the pairs with a positive time.
    live: Option<View>,
}

impl Exact {
    pub fn new(sampler: ModelSampler) -> Result<Self, OperatorError> {
        let structure = &sampler.structure;
        let (mdp, discount) = (&sampler.mdp, structure.discount);
        let (fixed_point, error) = match &sampler.value {
            Some(value) => fixed_point(value, mdp, discount, sampler.longest_time())?,
            None => solve_to(mdp, discount, 1e-12).map(|it| (it.q_values, it.error_bound))?,
        };
        let norm = match (sampler.criterion, &structure.times) {
            (Criterion::Total, Some(times)) => structure.norm.clone().weighted(&times[..])?,
            _ => structure.norm.clone(),
        };
        Ok(Self {
            norm,
            fixed_point: fixed_point.into(),
            error,
            sampler,
        })
    }

    pub fn apply(&self, q: ArrayView1<f64>, mut out: ArrayViewMut1<f64>) {
        let ModelSampler { mdp, structure, .. } = &self.sampler;
        let values = self.sampler.values(q);
        for (pair, out) in out.iter_mut().enumerate() {
            *out = mdp
                .outcomes(pair)
                .map(|o| o.probability * (o.reward + structure.discount * values[o.next]))
                .sum();
        }
    }

    /// The noise of each pair that has a positive weight. A state without one counts as the end.
    pub fn pair_noise(&self, by_pair: &[f64]) -> Vec<PairNoise> {
        let ModelSampler { mdp, structure, .. } = &self.sampler;
        let weights = state_weights(mdp, by_pair);
        // A state's value at `Q = 0` counts as a part of the reward that leads there.
        let offsets = self.sampler.offsets();
        let values = zip(self.sampler.values(self.fixed_point.view()), &offsets);
        let values: Vec<_> = values.map(|(value, offset)| value - offset).collect();
        let redirected = |outcome: Outcome| Outcome {
            next: if weights[outcome.next] > 0.0 {
                outcome.next
            } else {
                mdp.end()
            },
            reward: outcome.reward + structure.discount * offsets[outcome.next],
            ..outcome
        };
        let noise = |scratch: &mut Vec<_>, pair| {
            scratch.clear();
            scratch.extend(mdp.outcomes(pair).map(redirected));
            PairNoise::new(
                pair,
                scratch,
                by_pair[pair],
                structure.discount,
                &values,
                &weights,
            )
        };
        let pairs: Vec<_> = (0..mdp.pair_count())
            .filter(|&pair| by_pair[pair] > 0.0)
            .collect();
        let least = (mdp.pair_count() << 14).div_ceil(mdp.outcome_count());
        pairs
            .into_par_iter()
            .with_min_len(least)
            .map_init(Vec::new, noise)
            .collect()
    }

    /// `derive(pairs, λ)` gives an algorithm's constants from the noise of the pairs, and from the Bellman
    /// operator's own factor.
    pub fn views(
        &self,
        derive: impl Fn(&[PairNoise], f64) -> Result<Constants, OperatorError>,
    ) -> Result<Views, OperatorError> {
        let view = |norm: Norm, by_pair: &[f64]| {
            let pairs = self.pair_noise(by_pair);
            let factor = match norm.weights() {
                Some(_) => worst(&pairs, |n| n.mean_weight) * (1.0 + 4.0 * f64::EPSILON),
                None => self.sampler.structure.discount,
            };
            Ok::<_, OperatorError>(View {
                norm,
                constants: derive(&pairs, factor)?,
                scale: worst(&pairs, |n| n.scale),
                sample_caps: sample_caps(&pairs),
            })
        };
        let own = match self.norm.weights() {
            Some(weights) => view(self.norm.clone(), weights)?,
            None => view(self.norm.clone(), &vec![1.0; self.norm.dim()])?,
        };
        let live = self.sampler.times_to_spent.as_deref().and_then(|times| {
            let weights: Vec<_> = times.iter().copied().filter(|&time| time > 0.0).collect();
            let norm = Norm::max(weights.len()).ok()?.weighted(&weights).ok()?;
            view(norm, times).ok()
        });
        Ok(Views { own, live })
    }

    /// The model of runs from `start`, which draw every pair at each step or one by `rates`.
    pub fn tabular(&self, views: &Views, start: ArrayView1<f64>, rates: Option<&[f64]>) -> Tabular {
        let ModelSampler { mdp, structure, .. } = &self.sampler;
        let sign = mdp.objective().sign();
        let signed = |x: ArrayView1<f64>| x.iter().map(|x| sign * x).collect();
        let (mut first_outcomes, mut outcomes) = (vec![0], Vec::new());
        for pair in 0..mdp.pair_count() {
            outcomes.extend(mdp.outcomes(pair).map(|outcome| TabularOutcome {
                next: outcome.next,
                probability: outcome.probability,
                reward: sign * outcome.reward,
            }));
            first_outcomes.push(outcomes.len());
        }
        // The weights are at least 1, and a step lowers their mean by the share `1 − λ`.
        let horizon = match self.norm.weights() {
            Some(weights) => {
                largest(weights.iter().copied()) / (1.0 - views.own.constants.contraction_factor)
            }
            None => (1.0 - structure.discount).recip(),
        };
        let (low, high) = self.sampler.range.for_start(start);
        let [low, high] = [low, high].map(|end| sign * end * (1.0 + 1e-12));
        // The end is one more state, with no pairs.
        let first_pairs = mdp.first_pairs().iter().map(|&pair| pair as usize);
        Tabular {
            first_pairs: first_pairs.chain([mdp.pair_count()]).collect(),
            first_outcomes,
            outcomes,
            value: self.sampler.value.clone().map(|value| value as _),
            discount: structure.discount,
            horizon,
            rates: rates.map(Into::into),
            fixed_point: signed(self.fixed_point.view()),
            fixed_point_error: self.error,
            start: signed(start),
            range: [low.min(high), low.max(high)],
        }
    }

    /// The constants, with what this start adds to them.
    pub fn assumptions(
        &self,
        views: &Views,
        start: ArrayView1<f64>,
    ) -> Result<Assumptions, CoreError> {
        CoreError::check_point("the start", start, self.norm.dim())?;
        let interval = self.sampler.range.for_start(start);
        let mut assumptions =
            views
                .own
                .assumptions(start, self.fixed_point.view(), self.error, interval);
        assumptions.check()?;
        if let (Some(live), Some(times)) = (&views.live, &self.sampler.times_to_spent) {
            let other = self.on_live_pairs(live, times, start, interval);
            if other.is_some() && assumptions.sure_range.is_some() {
                let mut furthest = furthest(self.fixed_point.view(), interval);
                for pair in times.iter().positions(|&time| time == 0.0) {
                    furthest[pair] = 0.0;
                }
                let range =
                    sure_range(&self.norm, &furthest, self.error, assumptions.initial_error);
                assumptions.sure_range = Some(range);
            }
            assumptions.noise.refinements.other_norm = other.map(|(other, factor)| {
                Box::new(OtherNorm {
                    assumptions: other,
                    factor,
                    for_initial_error: assumptions.initial_error,
                })
            });
        }
        Ok(assumptions)
    }

    /// The assumptions in the second norm, and the factor from it to the first. The spent pairs must start
    /// at 0, where they then stay.
    fn on_live_pairs(
        &self,
        view: &View,
        times: &[f64],
        start: ArrayView1<f64>,
        interval: (f64, f64),
    ) -> Option<(Assumptions, f64)> {
        if zip(start, times).any(|(&q, &time)| time == 0.0 && q != 0.0) {
            return None;
        }
        let live = || (0..times.len()).filter(|&pair| times[pair] > 0.0);
        let start = Array1::from_iter(live().map(|pair| start[pair]));
        let fixed_point = Array1::from_iter(live().map(|pair| self.fixed_point[pair]));
        let assumptions = view.assumptions(start.view(), fixed_point.view(), self.error, interval);
        let own_weight = |pair: usize| self.norm.weights().map_or(1.0, |all| all[pair]);
        let factor =
            largest(live().map(|pair| times[pair] / own_weight(pair))) * (1.0 + 4.0 * f64::EPSILON);
        assumptions.check().is_ok().then_some((assumptions, factor))
    }
}

/// How far each Q-value can be from its true one, within an interval.
fn furthest(fixed_point: ArrayView1<f64>, (low, high): (f64, f64)) -> Array1<f64> {
    fixed_point.mapv(|q| largest([high - q, q - low]))
}

fn sure_range(norm: &Norm, furthest: &Array1<f64>, doubt: f64, initial_error: f64) -> f64 {
    (norm.of(furthest) * (1.0 + 1e-12) + doubt).max(initial_error)
}

impl View {
    /// `doubt` is the error of the fixed point, and the interval holds 0, every Q-value and every sample.
    fn assumptions(
        &self,
        start: ArrayView1<f64>,
        fixed_point: ArrayView1<f64>,
        doubt: f64,
        (low, high): (f64, f64),
    ) -> Assumptions {
        let initial_error = self.norm.distance(start, fixed_point) + doubt;
        let span = (high - low) * (1.0 + 1e-12);
        let furthest = span.is_finite().then(|| furthest(fixed_point, (low, high)));
        let sure_range = furthest.map(|it| sure_range(&self.norm, &it, doubt, initial_error));
        let mut noise = self.constants.noise.clone();
        if let Some(profile) = &mut noise.profile {
            [profile.deviation.cap, profile.size.cap] = self.constants.caps.map(|cap| cap.at(span));
            let size = profile.size.at(sure_range.unwrap_or(f64::INFINITY));
            noise.additive = size.is_finite().then_some(size);
        }
        if let Some(asynchrony) = &mut noise.refinements.asynchrony {
            asynchrony.deviation.cap = self.scale * span;
        }
        if let Some(turns) = &mut noise.refinements.turns {
            [turns.noise.deviation.cap, turns.noise.size.cap] =
                self.sample_caps.map(|cap| cap.at(span));
        }
        Assumptions {
            norm: self.norm.clone(),
            contraction_factor: self.constants.contraction_factor,
            initial_error,
            fixed_point_norm: self.norm.of(fixed_point) + doubt,
            noise,
            sure_range,
        }
    }
}
