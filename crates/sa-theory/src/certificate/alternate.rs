//! The schedule for any contraction: it learns by the iteration, then holds the average still and tests it.
//!
//! Where `f` bends, as a maximum does, noise biases the average along the direction that the iteration
//! forgets most slowly. So a failed test is followed by one at the point with that bias taken out.

use sa_core::{Structure, Totals};
use serde::{Deserialize, Serialize};

use super::{
    aim::{Aim, HELD_NOISE_SHARE, PROGRESS_SHARE, growing_round, nth_share},
    window::Window,
};

/// The samples before the first test.
const FIRST_TEST: u64 = 256;

/// Tests are in earnest once the iteration has had this many times the samples that the noise alone needs.
const EARNEST_AFTER: f64 = 2.5;

/// A test is not given up before this share of its samples.
const LEAST_TRIAL: f64 = 0.1;

/// About this share of the bound on the noise is real noise, and so is in the mismatch that is seen.
const TYPICAL_NOISE: f64 = 0.6;

/// A test must leave room for this many times the bound on the noise that it will end with.
const NOISE_MARGIN: f64 = 1.2;

/// A correction is worth a test if it leaves less than this share of the residual.
const WORTHWHILE_CORRECTION: f64 = 0.85;

/// What a test is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Purpose {
    /// To show progress, on few samples and a small share of `δ`.
    Progress,
    /// To reach `ε`. If it fails, a corrected test may follow.
    Earnest,
    Corrected,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    Learn,
    /// A test of at most this many samples.
    Test {
        length: u64,
        purpose: Purpose,
    },
    /// Sampling at the early average, after a test that left this residual.
    Probe(Vec<f64>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Alternate {
    /// The samples that the iteration has taken.
    pub learnt: u64,
    stage: Stage,
    x: Vec<f64>,
    /// The average of the iterates, weighted by the step: now, and as it was at the first test.
    mean: Vec<f64>,
    early: Vec<f64>,
    test_at: u64,
    /// How many tests have been opened to show progress, and how many to reach `ε`.
    progress_tests: u32,
    earnest_tests: u32,
}

/// Whether a test is over: it has had its samples, or its point's own residual leaves too little room for
/// the noise.
fn is_over(structure: &impl Structure, test: &Window, length: u64, aim: &Aim) -> bool {
    let noise = test.noise(structure.norm());
    let share = test.count as f64 / length as f64;
    if share <= LEAST_TRIAL || noise >= 2.0 * aim.residual {
        return share >= 1.0;
    }
    let own_residual = structure.gap(&test.mismatch) - TYPICAL_NOISE * noise;
    share >= 1.0 || own_residual + NOISE_MARGIN * noise * share.sqrt() > aim.residual
}

impl Alternate {
    pub fn start(point: &[f64]) -> Self {
        Self {
            learnt: 0,
            stage: Stage::Learn,
            x: point.to_vec(),
            mean: point.to_vec(),
            early: point.to_vec(),
            test_at: FIRST_TEST,
            progress_tests: 0,
            earnest_tests: 0,
        }
    }

    pub fn fits(&self, dim: usize) -> bool {
        [&self.x, &self.mean, &self.early]
            .iter()
            .all(|point| point.len() == dim)
    }

    pub fn next(
        &mut self,
        structure: &impl Structure,
        round: &Totals,
        point: &mut [f64],
        window: &mut Option<Window>,
        aim: &mut Aim,
    ) -> u64 {
        match (&self.stage, window.take()) {
            (&Stage::Test { length, purpose }, Some(open)) => {
                if !is_over(structure, &open, length, aim) {
                    return growing_round(structure, window.insert(open).count);
                }
                if purpose == Purpose::Earnest {
                    self.stage = Stage::Probe(open.mismatch);
                    point.copy_from_slice(&self.early);
                    return 1 + self.learnt / 32;
                }
            }
            (Stage::Probe(residual), _) => {
                if let Some(corrected) = self.corrected(structure, round, residual) {
                    point.copy_from_slice(&corrected);
                    *window = Some(self.test(structure, point, aim, Purpose::Corrected));
                    return growing_round(structure, 0);
                }
            }
            _ => {
                self.learn(structure, round, aim);
                let earnest = self.learnt >= FIRST_TEST
                    && self.learnt as f64 >= EARNEST_AFTER * aim.least_samples(structure);
                if self.learnt >= self.test_at || earnest && self.earnest_tests == 0 {
                    if self.progress_tests + self.earnest_tests == 0 {
                        self.early.clone_from(&self.mean);
                    }
                    self.test_at = self.learnt.saturating_mul(2);
                    point.copy_from_slice(&self.mean);
                    let purpose = if earnest {
                        Purpose::Earnest
                    } else {
                        Purpose::Progress
                    };
                    *window = Some(self.test(structure, point, aim, purpose));
                    return growing_round(structure, 0);
                }
            }
        }
        self.stage = Stage::Learn;
        point.copy_from_slice(&self.x);
        // Each round moves the iterate by about a sixteenth of the way.
        1 + (self.learnt as f64 / (24.0 * structure.horizon())) as u64
    }

    /// A round of the iteration, at the stepsize `β/(k + β)` with `β = 1.5/λ'`.
    fn learn(&mut self, structure: &impl Structure, round: &Totals, aim: &mut Aim) {
        self.learnt += round.count;
        let count = round.count as f64;
        let beta = 1.5 * structure.horizon();
        let stepsize = beta / (self.learnt as f64 + beta);
        let weight = (2.0 * count / self.learnt as f64).min(1.0);
        for (mean, x) in self.mean.iter_mut().zip(&self.x) {
            *mean += weight * (x - *mean);
        }
        for (x, sum) in self.x.iter_mut().zip(&round.sum) {
            *x += stepsize * sum;
        }
        for (mean_square, new) in aim.mean_squares.iter_mut().zip(&round.squares) {
            *mean_square += weight * (new / count - *mean_square);
        }
    }

    fn test(
        &mut self,
        structure: &impl Structure,
        point: &[f64],
        aim: &Aim,
        purpose: Purpose,
    ) -> Window {
        let (opened, share, length) = match purpose {
            Purpose::Progress => (&mut self.progress_tests, PROGRESS_SHARE, self.learnt / 16),
            Purpose::Earnest | Purpose::Corrected => (
                &mut self.earnest_tests,
                1.0 - PROGRESS_SHARE,
                self.learnt.saturating_mul(2),
            ),
        };
        let share = share * nth_share(*opened);
        *opened += 1;
        self.stage = Stage::Test { length, purpose };
        aim.open(structure, point, share, HELD_NOISE_SHARE)
    }

    /// The average, moved along the slow direction so as to cancel that part of its residual, if that part
    /// is large. The image of the early average shows the direction, with the fast ones damped.
    fn corrected(
        &self,
        structure: &impl Structure,
        probe: &Totals,
        residual: &[f64],
    ) -> Option<Vec<f64>> {
        let image = probe
            .point
            .iter()
            .zip(&probe.sum)
            .map(|(x, sum)| x + sum / probe.count as f64);
        let slow: Vec<_> = image
            .zip(&self.mean)
            .map(|(image, mean)| image - mean)
            .collect();
        let along = |x: &[f64]| x.iter().zip(&slow).map(|(x, slow)| x * slow).sum::<f64>();
        let moved = |x: &[f64], by: f64| {
            x.iter()
                .zip(&slow)
                .map(|(x, slow)| x + by * slow)
                .collect::<Vec<_>>()
        };
        let part = along(residual) / along(&slow);
        let norm = structure.norm();
        let is_large = norm.of(&moved(residual, -part)) < WORTHWHILE_CORRECTION * norm.of(residual);
        is_large.then(|| moved(&self.mean, part * structure.horizon()))
    }
}
