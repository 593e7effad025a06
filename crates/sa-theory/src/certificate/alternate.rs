//! The schedule for any contraction: it learns by the iteration, then holds the average still and tests it.
//!
//! Where `f` bends, as a maximum does, noise biases the average along the direction that the iteration
//! forgets most slowly. So a failed test is followed by one at the point with that bias taken out.

use sa_core::{Structure, Tally};

use super::{
    aim::{Aim, PROGRESS_SHARE, growing_round, nth_share},
    window::Window,
};

/// The samples before the first test.
const FIRST_TEST: u64 = 256;

enum Stage {
    Learn,
    /// A test of at most this many samples, and whether a corrected one may follow it.
    Test {
        length: u64,
        may_correct: bool,
    },
    /// Sampling at the early average, after a test that left this residual.
    Probe(Vec<f64>),
}

pub(super) struct Alternate {
    /// The samples that the iteration has taken.
    pub learnt: u64,
    stage: Stage,
    x: Vec<f64>,
    /// The average of the iterates, weighted by the step: now, and as it was at the first test.
    mean: Vec<f64>,
    early: Vec<f64>,
    test_at: u64,
    /// How many tests have been opened: to show progress, and in earnest.
    tests: [u32; 2],
}

impl Alternate {
    pub fn start(point: &[f64]) -> Self {
        let [x, mean, early] = [point; 3].map(<[f64]>::to_vec);
        Self {
            learnt: 0,
            stage: Stage::Learn,
            x,
            mean,
            early,
            test_at: FIRST_TEST,
            tests: [0; 2],
        }
    }

    pub fn next(
        &mut self,
        structure: &impl Structure,
        tally: &mut Tally,
        window: &mut Option<Window>,
        aim: &mut Aim,
    ) -> u64 {
        match (&self.stage, window.take()) {
            (
                &Stage::Test {
                    length,
                    may_correct,
                },
                Some(open),
            ) => {
                // Give up once the point's own residual leaves too little room for the noise.
                let (noise, share) = (
                    open.noise(structure.norm()),
                    open.count as f64 / length as f64,
                );
                let hopeless = share > 0.1
                    && noise < 2.0 * aim.residual
                    && structure.gap(&open.mismatch) - 0.6 * noise + 1.2 * noise * share.sqrt()
                        > aim.residual;
                if share < 1.0 && !hopeless {
                    return growing_round(structure, window.insert(open).count);
                }
                if may_correct {
                    self.stage = Stage::Probe(open.mismatch);
                    tally.point.copy_from_slice(&self.early);
                    return 1 + self.learnt / 32;
                }
            }
            (Stage::Probe(residual), _) => {
                if let Some(point) = self.corrected(structure, tally, residual) {
                    tally.point = point;
                    *window = Some(self.test(structure, &tally.point, aim, true, false));
                    return growing_round(structure, 0);
                }
            }
            _ => {
                self.learn(structure, tally, aim);
                let earnest =
                    self.learnt >= FIRST_TEST && self.learnt as f64 >= 2.5 * aim.floor(structure);
                if self.learnt >= self.test_at || earnest && self.tests[1] == 0 {
                    if self.tests == [0; 2] {
                        self.early.clone_from(&self.mean);
                    }
                    self.test_at = self.learnt.saturating_mul(2);
                    tally.point.copy_from_slice(&self.mean);
                    *window = Some(self.test(structure, &tally.point, aim, earnest, earnest));
                    return growing_round(structure, 0);
                }
            }
        }
        self.stage = Stage::Learn;
        tally.point.copy_from_slice(&self.x);
        // Each round moves the iterate by about a sixteenth of the way.
        1 + (self.learnt as f64 / (24.0 * structure.horizon())) as u64
    }

    /// A round of the iteration, at the stepsize `β/(k + β)` with `β = 1.5/λ'`.
    fn learn(&mut self, structure: &impl Structure, tally: &Tally, aim: &mut Aim) {
        let (count, beta) = (tally.count as f64, 1.5 * structure.horizon());
        self.learnt += tally.count;
        let (stepsize, weight) = (
            beta / (self.learnt as f64 + beta),
            (2.0 * count / self.learnt as f64).min(1.0),
        );
        self.mean
            .iter_mut()
            .zip(&self.x)
            .for_each(|(mean, x)| *mean += weight * (x - *mean));
        self.x
            .iter_mut()
            .zip(&tally.sum)
            .for_each(|(x, sum)| *x += stepsize * sum);
        aim.mean_squares
            .iter_mut()
            .zip(&tally.squares)
            .for_each(|(v, new)| *v += weight * (new / count - *v));
    }

    fn test(
        &mut self,
        structure: &impl Structure,
        point: &[f64],
        aim: &Aim,
        earnest: bool,
        may_correct: bool,
    ) -> Window {
        let (share, length) = if earnest {
            (1.0 - PROGRESS_SHARE, self.learnt.saturating_mul(2))
        } else {
            (PROGRESS_SHARE, self.learnt / 16)
        };
        let index = &mut self.tests[usize::from(earnest)];
        *index += 1;
        self.stage = Stage::Test {
            length,
            may_correct,
        };
        aim.open(structure, point, share * nth_share(*index - 1), 0.5)
    }

    /// The average, moved along the slow direction so as to cancel that part of its residual, if that part
    /// is large. The image of the early average shows the direction, with the fast ones damped.
    fn corrected(
        &self,
        structure: &impl Structure,
        probe: &Tally,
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
        let (part, norm) = (along(residual) / along(&slow), structure.norm());
        let is_large = norm.of(&moved(residual, -part)) < 0.85 * norm.of(residual);
        is_large.then(|| moved(&self.mean, part * structure.horizon()))
    }
}
