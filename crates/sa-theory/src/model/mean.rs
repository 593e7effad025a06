//! Claim M9: the mean of the iterates after some step, which is that of `y` plus that of `z`.

use sa_core::{Family, norms::largest};

use super::{
    KnownModel, dynamics::Extent, noise::PairNoise, response::Response, spread::dot, walk::Proved,
};

/// Bounds on the sums of the errors since the mean began. `z` may start once, and no earlier than that.
pub(super) struct Mean<'a> {
    model: &'a KnownModel,
    /// The mean is of the iterates after this step.
    pub after: u64,
    /// One whose `κ` is enough for the fall of the stepsize.
    response: Option<&'a Response>,
    of_x: Extent,
    of_y: Extent,
    /// By pair: the sum of its noise's variances, and its largest size.
    noise: Vec<PairNoise>,
    /// By pair: the bound on the sum of `z`, so far.
    of_z: Vec<f64>,
}

impl<'a> Mean<'a> {
    /// `z` starts at `first`.
    pub fn new(model: &'a KnownModel, stepsize: Family, after: u64, first: u64) -> Self {
        let dim = model.dynamics.dim();
        Self {
            model,
            after,
            response: model.response_for(stepsize, first),
            of_x: Extent::uniform(dim, 0.0),
            of_y: Extent::uniform(dim, 0.0),
            noise: vec![PairNoise::default(); dim],
            of_z: vec![0.0; dim],
        }
    }

    /// Adds the steps after `from` and up to `to`, on which `x` is in `extent`. Returns where the mean is on
    /// them. A block comes with what is proved of it, and its level for Bernstein's inequality.
    pub fn add(
        &mut self,
        [from, to]: [u64; 2],
        extent: &Extent,
        block: Option<(&Proved, f64)>,
    ) -> Extent {
        let steps = (to - from) as f64;
        let drift = block.map_or(extent, |(proved, _)| &proved.drift);
        if let Some((proved, level)) = block {
            for (sum, noise) in self.noise.iter_mut().zip(&proved.noise) {
                sum.variance += steps * noise.variance;
                sum.size = sum.size.max(noise.size);
            }
            self.of_z = match self.response {
                Some(response) => (self.model.summed_noise(response, &self.noise))
                    .map(|it| it.bernstein(level))
                    .collect(),
                None => vec![f64::INFINITY; self.noise.len()],
            };
        }
        // As more of these steps are added, a bound on the mean moves one way.
        let before = (from - self.after) as f64;
        let throughout = |sum: f64, each: f64| {
            let with = |steps: f64| (sum + steps * each) / (before + steps);
            with(1.0).max(with(steps))
        };
        let by_x = self.of_x.with(extent, throughout);
        let by_y = self.of_y.widened(&self.of_z).with(drift, throughout);
        self.of_x = self.of_x.with(extent, |sum, each| sum + steps * each);
        self.of_y = self.of_y.with(drift, |sum, each| sum + steps * each);
        by_x.within(&by_y)
    }
}

impl KnownModel {
    /// The response with the least `κ` that bounds each rise of `1/t` from `first` on. That is concave, so
    /// its slope there is enough.
    pub(super) fn response_for(&self, stepsize: Family, first: u64) -> Option<&Response> {
        let time = first as f64;
        let pace = self.dynamics.top_rate * stepsize.at(time);
        let needed = stepsize.power / (pace * (time + stepsize.h));
        let mut responses = self.responses.by_forgetting.iter().rev();
        responses.find(|it| it.forgetting >= needed && it.rest_of_sums.is_finite())
    }

    /// By pair: the moments of the sum of `z`, where `noise` has the sums of the variances.
    pub(super) fn summed_noise(
        &self,
        response: &Response,
        noise: &[PairNoise],
    ) -> impl Iterator<Item = PairNoise> {
        let (dynamics, groups) = (&self.dynamics, &self.responses.groups);
        let worst = |of: fn(&PairNoise) -> f64| -> Vec<f64> {
            let of_group = |pairs: &Vec<usize>| largest(pairs.iter().map(|&q| of(&noise[q])));
            groups.iter().map(of_group).collect()
        };
        let (variances, sizes) = (worst(|it| it.variance), worst(|it| it.size));
        let [top_variance, top_size] = [&variances, &sizes].map(|it| largest(it.iter().copied()));
        (0..dynamics.dim()).map(move |q| {
            let row = &response.sums()[q * groups.len()..][..groups.len()];
            let squares: Vec<_> = row.iter().map(|entry| entry * entry).collect();
            let rest = f64::from(self.responses.is_live[q]) * response.rest_of_sums;
            let deviation = dot(&squares, &variances).sqrt() + rest * top_variance.sqrt();
            let size = largest(row.iter().zip(&sizes).map(|(a, b)| a * b)) + rest * top_size;
            let own = match dynamics.rates[q] - response.forgetting {
                _ if dynamics.shares[q] > 0.0 || !dynamics.is_noisy(q) => 0.0,
                rate if rate > 0.0 => rate.recip(),
                _ => f64::INFINITY,
            };
            let top_rate = dynamics.top_rate;
            PairNoise {
                variance: (deviation * deviation + own * own * noise[q].variance)
                    / (top_rate * top_rate),
                size: size.max(own * noise[q].size) / top_rate,
            }
        })
    }

    /// The largest deviation of an entry under `A⁻¹ diag(sd²) A⁻ᵀ`, if the model [is dense](Self::is_dense).
    /// Where the best policy is unique, no method's error is below this over `√k` in the limit. It is a
    /// yardstick, and bounds nothing.
    pub fn limiting_deviation(&self) -> Option<f64> {
        let response = self.responses.by_forgetting.last();
        let response = response.filter(|it| self.is_dense() && it.rest_of_sums.is_finite())?;
        let noise = (self.dynamics).noise(&Extent::uniform(self.dynamics.dim(), 0.0));
        Some(largest(self.summed_noise(response, &noise).map(|it| it.variance)).sqrt())
    }
}
