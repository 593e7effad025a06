//! Claims M4 and M5: how the variances of `z` and `Δ` respond to the noise of the policy's pairs.
//!
//! Nothing here depends on the stepsize or on the size of the noise, so it is worked out once.

use std::borrow::Cow;

use sa_core::{Cancel, CoreError, norms::largest};

use super::{
    dynamics::{Dynamics, Extent},
    value::Tangent,
};
use crate::TheoryError;

/// The largest pace that the responses cover, and the stride of their first stages.
pub(super) const FASTEST_PACE: f64 = 0.125;

/// The stages that have that stride. By their end a pair's own noise has mostly faded.
const SHORT_STAGES: usize = 24;

/// Each `κ`, as a multiple of the rate at which `z` forgets.
const FORGETTING: [f64; 10] = [1.5, 1.15, 0.85, 0.68, 0.55, 0.42, 0.3, 0.15, 0.04, 0.0];

/// The most multiplications, and the most entries of one matrix. Beyond either, pairs share a column.
const MOST_WORK: f64 = 4e9;
const MOST_ENTRIES: usize = 1 << 19;

/// The most stages, however small the model.
const MOST_STAGES: usize = 4_000_000;

/// The response to noise whose past is discounted at one rate.
#[derive(Clone, Debug)]
pub(super) struct Response {
    /// `κ`.
    pub forgetting: f64,
    /// For `z`, for `Δ`, and for the sum of `z` over the steps.
    pub weights: [Weights; 3],
    /// The weight of all later stages, for the noisiest group.
    pub rest: f64,
    /// The same for the sum of `z`. It may be infinite.
    pub rest_of_sums: f64,
    /// The largest `ρₙ‖Rₙ1‖²`, which bounds the square of one draw's effect.
    pub peak: f64,
}

impl Response {
    /// `Σ hₙρₙRₙ`, which is about `(A − κ)⁻¹`: by pair, then by group.
    pub fn sums(&self) -> &[f64] {
        &self.weights[2].entries
    }
}

/// `W`: what each group's noise adds to each pair's variance.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    /// By pair, then by group.
    pub entries: Vec<f64>,
    /// By group: the sum over the pairs.
    pub totals: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Responses {
    /// The noisy pairs of `π`. In a model that is small enough each is a group of its own.
    pub groups: Vec<Vec<usize>>,
    /// By pair: whether `π` can lead from it to one of those, or it is one.
    pub is_live: Vec<bool>,
    /// About the rate at which `z` forgets, per unit of pace.
    pub rate: f64,
    pub by_forgetting: Vec<Response>,
}

impl Dynamics {
    /// By state: the mean under `π` of a matrix's rows. It has a row of `width` entries for each pair.
    fn mean_rows<'a>(&self, width: usize, matrix: &'a [f64]) -> Vec<Cow<'a, [f64]>> {
        let row = |pair: usize| &matrix[pair * width..][..width];
        let of_state = |tangent: &Tangent| match tangent.taken[..] {
            [] => Cow::default(),
            [(pair, _)] => row(pair).into(),
            _ => (0..width).map(|at| tangent.mean(|q| row(q)[at])).collect(),
        };
        self.tangents.iter().map(of_state).collect()
    }

    /// `to = (I − stride·A) from`, for such matrices.
    fn stage(&self, stride: f64, width: usize, from: &[f64], to: &mut [f64]) {
        let row = |pair: usize| &from[pair * width..][..width];
        let means = self.mean_rows(width, from);
        for (pair, to) in to.chunks_exact_mut(width).enumerate() {
            let moved = stride * self.rates[pair];
            for (to, from) in to.iter_mut().zip(row(pair)) {
                *to = (1.0 - moved) * from;
            }
            for outcome in self.table.outcomes(pair) {
                let weight = moved * self.table.discount * outcome.probability;
                for (to, from) in to.iter_mut().zip(&*means[outcome.next]) {
                    *to += weight * from;
                }
            }
        }
    }

    /// By pair: whether it is among `sources`, or `π` can lead from it to one.
    fn leading_to(&self, sources: &[usize]) -> Vec<bool> {
        let mut earlier = vec![Vec::new(); self.dim()];
        for pair in 0..self.dim() {
            let outcomes = self.table.outcomes(pair).iter();
            for &(next, _) in outcomes.flat_map(|outcome| &self.tangents[outcome.next].taken) {
                earlier[next].push(pair);
            }
        }
        let mut leads = vec![false; self.dim()];
        let mut waiting = sources.to_vec();
        while let Some(pair) = waiting.pop() {
            if !std::mem::replace(&mut leads[pair], true) {
                waiting.append(&mut earlier[pair]);
            }
        }
        leads
    }

    /// `aₘ`, the largest entry of `(I − stride·A)ᵐ 1` on the live pairs, from `m = 0` until
    /// `is_enough(m, aₘ)`.
    fn fading(
        &self,
        is_live: &[bool],
        stride: f64,
        is_enough: impl Fn(f64, f64) -> bool,
    ) -> Vec<f64> {
        let most =
            ((MOST_WORK / 4.0 / self.sweep_work()) as usize).clamp(SHORT_STAGES, MOST_STAGES);
        let mut now: Vec<_> = is_live.iter().map(|&live| f64::from(live)).collect();
        let mut next = now.clone();
        let mut sizes = vec![1.0];
        loop {
            self.stage(stride, 1, &now, &mut next);
            std::mem::swap(&mut now, &mut next);
            let (stage, size) = (sizes.len(), largest(now.iter().copied()));
            sizes.push(size);
            if stage >= most || is_enough(stage as f64, size) {
                return sizes;
            }
        }
    }
}

/// The strides `hₙ` of the stages: the short ones, and then the long.
struct Stages {
    long_stride: f64,
    /// `aₘ` before each long stage, and after the last.
    sizes: Vec<f64>,
    /// The same for the short stages.
    short_sizes: Vec<f64>,
}

impl Stages {
    fn count(&self) -> usize {
        SHORT_STAGES + self.sizes.len() - 1
    }

    fn stride(&self, stage: usize) -> f64 {
        if stage < SHORT_STAGES {
            FASTEST_PACE
        } else {
            self.long_stride
        }
    }

    /// `ρₙ = Π 1/(1 − κhₘ)`, over `m ≤ n`.
    fn growth(&self, forgetting: f64, stage: usize) -> f64 {
        let short = SHORT_STAGES.min(stage + 1);
        let log = |count: usize, stride: f64| count as f64 * libm::log1p(-forgetting * stride);
        libm::exp(-log(short, FASTEST_PACE) - log(stage + 1 - short, self.long_stride))
    }

    /// A response with no weights yet, unless the later stages outgrow this `κ`.
    fn response(&self, forgetting: f64, dim: usize, groups: usize) -> Option<Response> {
        let (last, sizes) = self.sizes.split_last()?;
        let before = self.growth(forgetting, SHORT_STAGES - 1);
        let (mut growth, mut sum, mut plain_sum, mut peak) = (before, 0.0, 0.0, 0f64);
        for (stage, size) in self.short_sizes[..SHORT_STAGES].iter().enumerate() {
            peak = peak.max(self.growth(forgetting, stage) * size * size);
        }
        for size in sizes
            .iter()
            .map(|size| size * self.short_sizes[SHORT_STAGES])
        {
            growth /= 1.0 - forgetting * self.long_stride;
            sum += self.long_stride * growth * size * size;
            plain_sum += self.long_stride * growth * size;
            peak = peak.max(growth * size * size);
        }
        let plain_ratio = growth / before * last;
        let ratio = plain_ratio * last;
        let weights = Weights {
            entries: vec![0.0; dim * groups],
            totals: vec![0.0; groups],
        };
        (ratio < 0.99).then(|| Response {
            forgetting,
            weights: [weights.clone(), weights.clone(), weights],
            rest_of_sums: if plain_ratio < 0.99 {
                plain_sum * plain_ratio / (1.0 - plain_ratio)
            } else {
                f64::INFINITY
            },
            rest: sum * ratio / (1.0 - ratio),
            peak,
        })
    }
}

impl Responses {
    /// `most_groups` is a limit beyond those of work and memory.
    pub fn new(
        dynamics: &Dynamics,
        most_groups: usize,
        cancel: &Cancel,
    ) -> Result<Self, TheoryError> {
        const FADED: f64 = 1e-8;
        let dim = dynamics.dim();
        let policy = (0..dim).filter(|&pair| dynamics.shares[pair] > 0.0);
        let mut sources: Vec<_> = policy.filter(|&pair| dynamics.is_noisy(pair)).collect();
        let is_live = dynamics.leading_to(&sources);

        // The rate and the stages are free choices: the proof holds for any.
        let sizes = dynamics.fading(&is_live, 1.0, |_, size| size <= FADED);
        let left = sizes[sizes.len() - 1].clamp(FADED, 1.0);
        let rate = -libm::expm1(libm::log(left) / (sizes.len() - 1) as f64);
        let long_stride = (0.05 / rate.abs()).clamp(FASTEST_PACE, 1.0);
        let log_kept = libm::log1p(-FORGETTING[0] * rate * long_stride);
        let is_enough = |stage, size: f64| size * size <= 1e-4 * libm::exp(stage * log_kept);
        let stages = Stages {
            long_stride,
            sizes: dynamics.fading(&is_live, long_stride, is_enough),
            short_sizes: dynamics.fading(&is_live, FASTEST_PACE, |stage, _| {
                stage >= SHORT_STAGES as f64
            }),
        };

        let affordable = MOST_WORK / (stages.count() as f64 * dynamics.sweep_work());
        let most_groups = most_groups.min(affordable as usize).min(MOST_ENTRIES / dim);
        let noise = dynamics.noise(&Extent::uniform(dim, 0.0));
        sources.sort_by(|&a, &b| noise[a].variance.total_cmp(&noise[b].variance));
        let count = sources.len().min(most_groups.max(1));
        let first = |group: usize| group * sources.len() / count;
        let group = |group| sources[first(group)..first(group + 1)].to_vec();

        let response = |multiple: &f64| stages.response(multiple * rate, dim, count);
        let mut responses = Self {
            groups: (0..count).map(group).collect(),
            is_live,
            rate,
            by_forgetting: FORGETTING.iter().filter_map(response).collect(),
        };
        if responses.by_forgetting.is_empty() {
            return Err(TheoryError::ForgetsTooSlowly);
        }
        if count > 0 {
            responses.weigh(dynamics, &stages, cancel)?;
        }
        Ok(responses)
    }

    /// Adds up `hₙρₙ` times the entries of each `Rₙ`, and their squares. Stages are summed in runs, each of which
    /// takes the `ρ` of its last.
    fn weigh(
        &mut self,
        dynamics: &Dynamics,
        stages: &Stages,
        cancel: &Cancel,
    ) -> Result<(), CoreError> {
        let width = self.groups.len();
        let mut now = vec![0.0; dynamics.dim() * width];
        let (mut next, mut sums) = (now.clone(), [(); 3].map(|()| now.clone()));
        for (group, pairs) in self.groups.iter().enumerate() {
            for pair in pairs {
                now[pair * width + group] = 1.0;
            }
        }
        // Within a group of several, nothing is known to cancel between two rows.
        let overlap = |pairs: &Vec<usize>| if pairs.len() > 1 { 2.0 } else { 0.0 };
        let overlaps: Vec<_> = self.groups.iter().map(overlap).collect();
        let mut end_of_run = 0;
        for stage in 0..stages.count() {
            if cancel.is_cancelled() {
                return Err(CoreError::Cancelled);
            }
            let stride = stages.stride(stage);
            let row = |pair: usize| &now[pair * width..][..width];
            for (sum, entry) in sums[0].iter_mut().zip(&now) {
                *sum += stride * entry * entry;
            }
            for (sum, entry) in sums[2].iter_mut().zip(&now) {
                *sum += stride * entry;
            }
            let rows = sums[1].chunks_exact_mut(width).enumerate();
            let means = dynamics.mean_rows(width, &now);
            for (pair, sums) in rows.filter(|(pair, _)| dynamics.shares[*pair] < 1.0) {
                let entries = row(pair).iter().zip(&*means[dynamics.states[pair]]);
                for ((sum, overlap), (own, mean)) in sums.iter_mut().zip(&overlaps).zip(entries) {
                    *sum += stride * ((own - mean) * (own - mean) + overlap * own * mean);
                }
            }
            if stage == end_of_run || stage + 1 == stages.count() {
                self.add(&mut sums, |forgetting| stages.growth(forgetting, stage));
                end_of_run = stage + 1 + stage / 24;
            }
            dynamics.stage(stride, width, &now, &mut next);
            std::mem::swap(&mut now, &mut next);
        }
        for weights in self.by_forgetting.iter_mut().flat_map(|it| &mut it.weights) {
            for (entry, group) in weights.entries.iter().zip((0..width).cycle()) {
                weights.totals[group] += entry;
            }
        }
        Ok(())
    }

    /// Moves the sums of a run of stages into every response.
    fn add(&mut self, sums: &mut [Vec<f64>; 3], growth: impl Fn(f64) -> f64) {
        for response in &mut self.by_forgetting {
            let growth = growth(response.forgetting);
            for (weights, sums) in response.weights.iter_mut().zip(&*sums) {
                for (weight, sum) in weights.entries.iter_mut().zip(sums) {
                    *weight += growth * sum;
                }
            }
        }
        for sums in sums {
            sums.fill(0.0);
        }
    }
}
