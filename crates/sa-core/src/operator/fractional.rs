//! Fractional Gaussian noise, one step at a time. The manual's page on noise has the construction.

use std::{ops::RangeInclusive, sync::Arc};

use ndarray::{ArrayView1, ArrayViewMut1};
use ndarray_rand::rand_distr::StandardNormal;
use rand::Rng;
use sa_norms::Norm;

use super::closure::Map;
use crate::{CoreError, Covariance, Dependence, Generator, Sampler};

/// The logarithms of the rates at which the processes forget.
const LOG_RATES: RangeInclusive<i32> = -21..=8;

/// The grid of rates leaves the covariance less than this factor above the exact one.
const GRID_ERROR: f64 = 1.002;

/// An Ornstein–Uhlenbeck process with variance 1, seen at whole times.
#[derive(Clone, Copy)]
struct Process {
    keep: f64,
    fresh: f64,
    /// What its values at both ends of a step add to the noise.
    weight: f64,
}

/// Samples `f(x)` plus independent fractional Gaussian noise in each coordinate.
#[derive(Clone, derive_more::Debug)]
#[debug("{covariance:?}")]
pub(crate) struct Fractional {
    map: Arc<Map>,
    norm: Norm,
    deviation: f64,
    processes: Vec<Process>,
    /// The deviation of what the processes leave, which is independent from step to step.
    white: f64,
    pub covariance: Covariance,
}

impl Fractional {
    pub fn new(map: Arc<Map>, norm: Norm, deviation: f64, hurst: f64) -> Result<Self, CoreError> {
        let exact = Covariance::fractional(deviation, hurst)?;
        let density = hurst * (2.0 * hurst - 1.0) / libm::tgamma(exact.decay);
        let process = |log_rate: i32| {
            let rate = libm::exp(log_rate.into());
            let mut variance = density * libm::pow(rate, exact.decay);
            if log_rate == *LOG_RATES.start() {
                // The slowest stands for all that are slower still.
                variance /= -libm::expm1(-exact.decay);
            }
            Process {
                keep: libm::exp(-rate),
                fresh: (-libm::expm1(-2.0 * rate)).sqrt(),
                weight: variance.sqrt() * libm::tanh(rate / 2.0) / rate,
            }
        };
        let processes: Vec<_> = LOG_RATES.map(process).collect();
        let variance =
            |process: &Process| 2.0 * process.weight * process.weight * (1.0 + process.keep);
        let explained: f64 = processes.iter().map(variance).sum();
        Ok(Self {
            map,
            norm,
            deviation,
            processes,
            white: (1.0 - explained).max(0.0).sqrt(),
            covariance: Covariance {
                deviation: deviation * explained.max(1.0).sqrt(),
                scale: exact.scale * GRID_ERROR,
                ..exact
            },
        })
    }
}

impl Sampler for Fractional {
    fn dim(&self) -> usize {
        self.norm.dim()
    }

    fn sample(&self, x: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        let mut state = vec![0.0; self.state_len()];
        self.start_state(&mut state, rng);
        self.sample_next(&mut state, x, rng, out);
    }

    /// The noise in hand, and then the processes of each coordinate.
    fn state_len(&self) -> usize {
        self.dim() * (1 + self.processes.len())
    }

    fn start_state(&self, state: &mut [f64], rng: &mut Generator) {
        state[self.dim()..].fill_with(|| rng.sample(StandardNormal));
    }

    fn sample_next(
        &self,
        state: &mut [f64],
        x: ArrayView1<f64>,
        rng: &mut Generator,
        mut out: ArrayViewMut1<f64>,
    ) {
        let (noise, levels) = state.split_at_mut(self.dim());
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        for (noise, levels) in noise
            .iter_mut()
            .zip(levels.chunks_mut(self.processes.len()))
        {
            let mut sum = self.white * normal();
            for (level, process) in levels.iter_mut().zip(&self.processes) {
                let next = process.keep * *level + process.fresh * normal();
                sum += process.weight * (*level + next);
                *level = next;
            }
            *noise = self.deviation * sum;
        }
        self.norm.from_coordinates(noise);
        (self.map)(x, out.view_mut());
        out += &ArrayView1::from(&*noise);
    }

    fn dependence(&self) -> Dependence {
        Dependence::LongRange
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_covariance_is_that_of_fractional_noise_and_within_the_declared_one() {
        for hurst in [0.501, 0.55, 0.7, 0.9, 0.999] {
            let noise =
                Fractional::new(Arc::new(|_, _| ()), Norm::max(1).unwrap(), 1.0, hurst).unwrap();
            for lag in (0..150).map(|i| libm::exp(f64::from(i) / 4.0).round()) {
                let of_process = |(process, log_rate): (&Process, i32)| {
                    (process.weight * (1.0 + process.keep)).powi(2)
                        * libm::exp(-libm::exp(log_rate.into()) * (lag - 1.0))
                };
                let actual: f64 = noise.processes.iter().zip(LOG_RATES).map(of_process).sum();
                let declared = noise.covariance;
                assert!(
                    actual <= declared.scale * libm::pow(lag, -declared.decay),
                    "{hurst} {lag}"
                );
                if lag < 1e5 {
                    let power = |j: f64| libm::pow(j, 2.0 * hurst);
                    let exact = (power(lag + 1.0) - 2.0 * power(lag) + power(lag - 1.0)) / 2.0;
                    assert!(
                        (actual / exact - 1.0).abs() < 0.002,
                        "{hurst} {lag}: {actual} {exact}"
                    );
                }
            }
        }
    }
}
