//! Where to sample, and when to open a window. Nothing here bears on validity but the shares of `δ`,
//! which sum to at most 1: each choice is made from the past alone.

use sa_core::{Structure, Tally, norms::largest};

use super::window::Window;

/// Samples at one point come in multiples of this, which fill the vector unit.
const ROUND: u64 = 32;

/// The share of `δ` kept for the windows that only show progress.
const PROGRESS_SHARE: f64 = 0.05;

/// What the schedule knows of the goal and the noise.
pub(super) struct Aim {
    pub delta: f64,
    /// The residual that would end the run.
    pub residual: f64,
    /// The latest bound on a sample.
    pub sample_bound: f64,
    /// The latest mean of `Y²`, by coordinate.
    pub mean_squares: Vec<f64>,
}

impl Aim {
    /// The largest mean square, and the bound on that coordinate at which the noise would use up `share`
    /// of the residual.
    fn noisiest(&self, structure: &impl Structure, share: f64) -> (f64, f64) {
        let deviations: Vec<_> = self.mean_squares.iter().map(|v| v.sqrt()).collect();
        let (top, all) =
            (largest(deviations.iter().copied()), structure.norm().of_box(&deviations));
        (top * top, share * self.residual * if all > 0.0 { top / all } else { 1.0 })
    }

    /// Opens a window with `delta_share` of `δ`, at the rate that gets the noise down to `share` of the
    /// residual soonest.
    fn open(
        &self,
        structure: &impl Structure,
        point: &[f64],
        delta_share: f64,
        share: f64,
    ) -> Window {
        let (variance, goal) = self.noisiest(structure, share);
        Window::open(
            structure,
            point,
            self.delta * delta_share,
            (variance / goal + 1.5 * self.sample_bound).recip(),
        )
    }

    /// The samples that it would take to get the noise alone down to the residual.
    fn floor(&self, structure: &impl Structure) -> f64 {
        let (variance, goal) = self.noisiest(structure, 1.0);
        (2.0 * self.mean_squares.len() as f64 / self.delta).ln()
            * (2.0 * variance / goal + self.sample_bound)
            / goal
    }
}

/// The `index`th of a sequence of shares that sums to 1.
fn nth_share(index: u32) -> f64 {
    ((f64::from(index) + 1.0) * (f64::from(index) + 2.0)).recip()
}

/// A round for a stage that has drawn `count` samples: it grows, so that bookkeeping costs ever less.
fn growing_round(structure: &impl Structure, count: u64) -> u64 {
    let sweep = structure.samples_per_sweep();
    (ROUND * (1 + (count as f64 / sweep).sqrt() as u64 / 128)).saturating_mul(sweep.ceil() as u64)
}

pub(super) enum Schedule {
    /// For `f` affine in a summary: steer the points so that their mean summary is that of `ȳ`.
    Steer { anchor: Vec<f64>, refresh_at: u64, warm_ups: Option<u32>, summary: Vec<f64> },
    /// For any contraction: learn by the iteration, then hold its average still and test it.
    Alternate {
        x: Vec<f64>,
        mean: Vec<f64>,
        learnt: u64,
        test_at: u64,
        hold_for: u64,
        tests: [u32; 2],
    },
    /// Hold one point for ever.
    Audit,
}

impl Schedule {
    /// The schedule, its first window, and the size of its first round.
    pub fn start(
        structure: &impl Structure,
        point: &[f64],
        aim: &Aim,
        audit: bool,
    ) -> (Self, Option<Window>, u64) {
        let round = growing_round(structure, 0);
        if audit {
            return (Self::Audit, None, 8 * round);
        }
        if !structure.is_affine_in_summary() {
            let (x, mean) = (point.to_vec(), point.to_vec());
            return (
                Self::Alternate { x, mean, learnt: 0, test_at: 256, hold_for: 0, tests: [0; 2] },
                None,
                1,
            );
        }
        let window = aim.open(structure, point, PROGRESS_SHARE * nth_share(0), 1.0);
        let steer = Self::Steer {
            anchor: window.mean_summary(),
            refresh_at: 8 * round,
            warm_ups: Some(1),
            summary: vec![],
        };
        (steer, Some(window), round)
    }

    /// Whether the start has been forgotten, so that the open window shows what the run can reach.
    pub fn has_settled(&self, horizon: f64) -> bool {
        match self {
            Self::Steer { warm_ups, .. } => warm_ups.is_none(),
            Self::Alternate { learnt, .. } => *learnt as f64 >= 1e4 * horizon,
            Self::Audit => true,
        }
    }

    /// After a round, which any open window has taken in: moves the tally's point, opens or closes the
    /// window, and returns the size of the next round. `samples` counts the whole run.
    pub fn next(
        &mut self,
        structure: &impl Structure,
        tally: &mut Tally,
        window: &mut Option<Window>,
        aim: &mut Aim,
        samples: u64,
    ) -> u64 {
        let first_round = growing_round(structure, 0);
        match (self, window.as_mut()) {
            (Self::Steer { anchor, refresh_at, warm_ups, summary }, Some(open)) => {
                let round = if warm_ups.is_some() {
                    first_round
                } else {
                    growing_round(structure, open.count)
                };
                // The accumulated mismatch is paid back over the next round, which makes it a step of
                // value iteration and leaves a mismatch of order round/count.
                let gain = open.count as f64 / round as f64;
                summary.clear();
                summary.extend(
                    anchor.iter().zip(&open.mismatch).map(|(anchor, gap)| anchor + gain * gap),
                );
                tally.point.copy_from_slice(&open.mean);
                structure.move_to(&mut tally.point, summary);
                if open.count < *refresh_at {
                    return round;
                }
                if let Some(index) = *warm_ups {
                    aim.mean_squares = open.mean_squares();
                    // A window keeps the largest bound that it has seen, so the last waits for that to settle.
                    let settled = open.bound <= 2.0 * aim.sample_bound;
                    let warm = settled
                        && (samples / first_round) as f64 >= 6.0 * structure.horizon().max(10.0);
                    let share =
                        if warm { 1.0 - PROGRESS_SHARE } else { PROGRESS_SHARE * nth_share(index) };
                    *open = aim.open(structure, &tally.point, share, 0.97);
                    (*warm_ups, *refresh_at) = ((!warm).then_some(index + 1), samples);
                } else {
                    *refresh_at = open.count.saturating_mul(2);
                }
                *anchor = open.mean_summary();
                round
            }
            (Self::Alternate { x, mean, learnt, test_at, hold_for, tests }, None) => {
                let (count, beta) = (tally.count as f64, 1.5 * structure.horizon());
                *learnt += tally.count;
                let (stepsize, weight) =
                    (beta / (*learnt as f64 + beta), (2.0 * count / *learnt as f64).min(1.0));
                mean.iter_mut().zip(&*x).for_each(|(mean, x)| *mean += weight * (x - *mean));
                x.iter_mut().zip(&tally.sum).for_each(|(x, sum)| *x += stepsize * sum);
                aim.mean_squares
                    .iter_mut()
                    .zip(&tally.squares)
                    .for_each(|(v, new)| *v += weight * (new / count - *v));
                let (round, earnest) =
                    (1 + (*learnt as f64 / (16.0 * beta)) as u64, 2.5 * aim.floor(structure));
                let due = *learnt >= *test_at
                    || tests[1] == 0 && *learnt >= 256 && *learnt as f64 >= earnest;
                tally.point.copy_from_slice(if due { mean } else { x });
                if !due {
                    return round;
                }
                let earnest = *learnt as f64 >= earnest;
                let (share, index) = (
                    if earnest { 1.0 - PROGRESS_SHARE } else { PROGRESS_SHARE },
                    &mut tests[usize::from(earnest)],
                );
                *window = Some(aim.open(structure, mean, share * nth_share(*index), 0.5));
                *index += 1;
                (*hold_for, *test_at) = (
                    if earnest { learnt.saturating_mul(2) } else { *learnt / 16 },
                    learnt.saturating_mul(2),
                );
                first_round
            }
            (Self::Alternate { x, hold_for, .. }, Some(open)) => {
                // Give up once the point's own residual leaves too little room for the noise.
                let (noise, share) =
                    (open.noise(structure.norm()), open.count as f64 / *hold_for as f64);
                let hopeless = share > 0.1
                    && structure.gap(&open.mismatch) - 0.6 * noise + 1.2 * noise * share.sqrt()
                        > aim.residual;
                if share < 1.0 && !(hopeless && noise < 2.0 * aim.residual) {
                    return growing_round(structure, open.count);
                }
                tally.point.copy_from_slice(x);
                *window = None;
                1
            }
            (_, Some(open)) => growing_round(structure, open.count),
            (_, None) => {
                aim.mean_squares =
                    tally.squares.iter().map(|sum| sum / tally.count as f64).collect();
                *window = Some(aim.open(structure, &tally.point, 1.0, 0.5));
                first_round
            }
        }
    }
}
