//! Claim M5: from the noise so far to bounds on `z` and `Δ`.

use sa_core::norms::largest;

use super::{
    drift::Block,
    dynamics::Dynamics,
    noise::PairNoise,
    response::{Response, Responses},
};

/// What the noise since the last start can have left in `z`.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    /// By response, then by group: `ν`, the largest discounted `s·v/μ_max`.
    variances: Vec<Vec<f64>>,
    /// By response: `η`, the largest discounted `(sm)²` of the policy's pairs.
    squared_sizes: Vec<f64>,
    /// By pair off the policy, whose noise reaches no other: its share of its own `z`.
    own: Vec<PairNoise>,
}

/// The variance of a sum of martingale differences, and the most that one of them can be, by pair.
pub(super) struct Moments {
    pub of_z: Vec<PairNoise>,
    pub of_leads: Vec<PairNoise>,
}

impl PairNoise {
    /// Bernstein's bound, which the sum exceeds with probability at most `exp(−level)`.
    pub fn bernstein(self, level: f64) -> f64 {
        let linear = level * self.size / 3.0;
        (linear + (linear * linear + 2.0 * level * self.variance).sqrt()) * (1.0 + 1e-9)
    }
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Memory {
    pub fn empty(dim: usize, responses: &Responses) -> Self {
        let count = responses.by_forgetting.len();
        Self {
            variances: vec![vec![0.0; responses.groups.len()]; count],
            squared_sizes: vec![0.0; count],
            own: vec![PairNoise::default(); dim],
        }
    }

    /// The memory after `time` more of a block with this noise. With no time it holds throughout the block.
    pub fn after(
        &self,
        (dynamics, responses): (&Dynamics, &Responses),
        noise: &[PairNoise],
        block: Block,
        time: f64,
    ) -> Self {
        let stepsize = block.fastest / dynamics.top_rate;
        let scale = stepsize / dynamics.top_rate;
        let worst = |pairs: &Vec<usize>| scale * largest(pairs.iter().map(|&q| noise[q].variance));
        let fresh: Vec<_> = responses.groups.iter().map(worst).collect();
        let size = stepsize * largest(responses.groups.iter().flatten().map(|&q| noise[q].size));

        let mut memory = self.clone();
        for (index, response) in responses.by_forgetting.iter().enumerate() {
            let kept = libm::exp(-response.forgetting * time);
            for (variance, fresh) in memory.variances[index].iter_mut().zip(&fresh) {
                *variance = (kept * *variance).max(*fresh);
            }
            memory.squared_sizes[index] = (kept * self.squared_sizes[index]).max(size * size);
        }
        let own = memory.own.iter_mut().enumerate();
        for (q, own) in own.filter(|(q, _)| dynamics.shares[*q] == 0.0) {
            let rate = dynamics.rates[q];
            let kept = libm::exp(-rate * time);
            let level = scale * noise[q].variance / (rate * (2.0 - block.fastest * rate));
            own.variance = level + kept * kept * (own.variance - level).max(0.0);
            own.size = (kept * own.size).max(stepsize * noise[q].size);
        }
        memory
    }

    pub fn moments(&self, dynamics: &Dynamics, responses: &Responses) -> Moments {
        let peaks = responses.by_forgetting.iter().zip(&self.squared_sizes);
        let squared_size = (peaks.map(|(it, size)| it.peak * size)).fold(f64::INFINITY, f64::min);
        let moments = |of_leads: bool| {
            // Every response gives a bound. Only the one with the least total is worked out.
            let rest = |response: &Response, variances: &[f64]| {
                response.rest * largest(variances.iter().copied())
            };
            let total = |&(response, variances): &(&Response, &Vec<f64>)| {
                dot(&response.weights[usize::from(of_leads)].totals, variances)
                    + dynamics.dim() as f64 * rest(response, variances)
            };
            let all = responses.by_forgetting.iter().zip(&self.variances);
            let first = (&responses.by_forgetting[0], &self.variances[0]);
            let (response, variances) =
                (all.min_by(|a, b| total(a).total_cmp(&total(b)))).unwrap_or(first);
            let (width, rest) = (variances.len(), rest(response, variances));
            let weights = &response.weights[usize::from(of_leads)].entries;
            let of_pair = |q: usize| {
                if of_leads && dynamics.shares[q] == 1.0 {
                    return PairNoise::default();
                }
                let mut taken = dynamics.tangents[dynamics.states[q]].taken.iter();
                let live_rows = f64::from(responses.is_live[q])
                    + f64::from(of_leads && taken.any(|&(pair, _)| responses.is_live[pair]));
                let shared = dot(&weights[q * width..][..width], variances) + live_rows * rest;
                PairNoise {
                    variance: self.own[q].variance + shared,
                    size: (self.own[q].size).max(live_rows.min(1.0) * squared_size.sqrt()),
                }
            };
            (0..dynamics.dim()).map(of_pair).collect()
        };
        Moments {
            of_z: moments(false),
            of_leads: moments(true),
        }
    }
}
