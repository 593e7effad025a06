//! Following `Σ⁺ = Σ + s·change(Σ)` over very many steps.

use ndarray::{Array1, Array2, Axis, s};
use sa_core::{Family, Stepsize, norms::largest};

/// The most multiplications for one list of steps.
const MOST_WORK: f64 = 2e9;

/// A recursion is not begun unless the work allows this many changes.
const FEWEST_CHANGES: f64 = 1000.0;

/// A leap is taken in 1, 2, … and this many equal strides.
const ORDER: usize = 4;

/// The changes that this takes, since the first is shared. A shorter leap would save nothing.
const LEAP_CHANGES: u64 = 7;

/// The most relative error of one leap, by its own estimate.
const TOLERANCE: f64 = 1e-6;

/// A *memory* is a stretch over which the mean fades by `e` to this power.
const MEMORY: f64 = 20.0;

/// The second moments of a linear method.
pub(super) trait Moments {
    /// What a step of size `s` adds to `Σ`, over `s`.
    fn change(&self, s: f64, moments: &Array2<f64>) -> Array2<f64>;

    /// The multiplications of one change.
    fn work(&self) -> f64;

    /// At most the rate at which the mean error fades, per unit of stepsize.
    fn gap(&self) -> f64;

    /// The mean square that is reported.
    fn mean_square(&self, moments: &Array2<f64>) -> f64;
}

/// Whether it is worth beginning a recursion whose changes take this work.
pub(super) fn is_affordable(work: f64) -> bool {
    work * FEWEST_CHANGES <= MOST_WORK
}

/// The root-mean-square error at each of `steps`, which must rise, as far as the work allows.
pub(super) fn root_mean_squares(
    method: &dyn Moments,
    first_error: &[f64],
    stepsize: &Stepsize,
    steps: &[u64],
) -> Vec<f64> {
    let mut walk = Walk {
        method,
        stepsize,
        // Making and adding the matrices counts too.
        changes_left: MOST_WORK / (method.work() + 500.0),
    };
    let (mut now, mut moments) = (0, of_a_point(first_error));
    let at = |&step: &u64| {
        if let Some(from) = walk.start_afresh(now, step, first_error.len()) {
            (now, moments) = (from, of_a_point(&vec![0.0; first_error.len()]));
        }
        walk.advance(&mut moments, now, step)?;
        now = step;
        Some(method.mean_square(&moments).abs().sqrt())
    };
    steps.iter().map_while(at).collect()
}

fn of_a_point(error: &[f64]) -> Array2<f64> {
    let e: Array1<f64> = error.iter().copied().chain([1.0]).collect();
    &e.view().insert_axis(Axis(1)) * &e
}

struct Walk<'a> {
    method: &'a dyn Moments,
    stepsize: &'a Stepsize,
    changes_left: f64,
}

impl Walk<'_> {
    /// The step one memory before `end`, if all before that is forgotten by then. Noise that grows with the
    /// error can undo the forgetting. It does so most at the largest stepsizes, so those are tried.
    fn start_afresh(&mut self, now: u64, end: u64, dim: usize) -> Option<u64> {
        let (family, memory) = (self.stepsize.family()?, MEMORY / self.method.gap());
        if family.sum(now..end) < 4.0 * memory {
            return None;
        }
        let lengths = || std::iter::successors(Some(1u64), |&n| n.checked_add(n / 8 + 1));
        let first = lengths().find(|&n| family.sum(now..now.saturating_add(n)) >= memory)?;
        let last = lengths().find(|&n| family.sum(end.saturating_sub(n)..end) >= memory)?;
        // With a 0 in place of the 1, `Σ` is what remains of a unit error in every direction.
        let mut remains = Array2::eye(dim + 1);
        remains[[dim, dim]] = 0.0;
        let before = self.method.mean_square(&remains);
        self.advance(&mut remains, now, now.checked_add(first)?)?;
        let is_forgotten = self.method.mean_square(&remains) < before * libm::exp(-MEMORY);
        end.checked_sub(last).filter(|_| is_forgotten)
    }

    /// Nothing if the work runs out, or `Σ` overflows.
    fn advance(&mut self, moments: &mut Array2<f64>, mut now: u64, end: u64) -> Option<()> {
        // Nothing is known of a custom stepsize between the steps that a leap looks at.
        let family = self.stepsize.family();
        let mut length = LEAP_CHANGES as f64;
        while now < end {
            if self.changes_left < 0.0 || !moments.iter().all(|it| it.is_finite()) {
                return None;
            }
            let steps = (length as u64).min(end - now);
            let Some(family) = family.filter(|_| steps > LEAP_CHANGES) else {
                let s = self.stepsize.at(now);
                let change = self.change(s, moments);
                moments.scaled_add(s, &change);
                (now, length) = (now + 1, 1.02 * length);
                continue;
            };
            let (next, error) = self.leap(family, moments, now, steps as f64);
            if error <= TOLERANCE {
                (*moments, now) = (next, now + steps);
            }
            // The error goes as the fourth power of the length. One that is not a number shortens the leap.
            let room = 0.9 * (TOLERANCE / error).sqrt().sqrt();
            length = steps as f64 * if room > 0.2 { room.min(2.0) } else { 0.2 };
        }
        Some(())
    }

    fn change(&mut self, s: f64, moments: &Array2<f64>) -> Array2<f64> {
        self.changes_left -= 1.0;
        self.method.change(s, moments)
    }

    /// `Σ` after `steps` more steps, and an estimate of its relative error. A *stride* of `m` steps adds `m` times
    /// the first one's change. The result is smooth in `m`, and exact at `m = 1`, to which Neville's scheme
    /// extrapolates.
    fn leap(
        &mut self,
        family: Family,
        moments: &Array2<f64>,
        now: u64,
        steps: f64,
    ) -> (Array2<f64>, f64) {
        let strides: [f64; ORDER] = std::array::from_fn(|i| steps / (i + 1) as f64);
        let s = family.at(now as f64);
        let first = self.change(s, moments) * s;
        let mut ends: [_; ORDER] = std::array::from_fn(|i| {
            let mut end = moments + &first * strides[i];
            for taken in 1..=i {
                let s = family.at(now as f64 + taken as f64 * strides[i]);
                let change = self.change(s, &end);
                end.scaled_add(strides[i] * s, &change);
            }
            end
        });
        for degree in 1..ORDER {
            for i in 0..ORDER - degree {
                let (long, short) = (strides[i], strides[i + degree]);
                let beyond = (&ends[i + 1] - &ends[i]) * ((short - 1.0) / (long - short));
                ends[i] = beyond + &ends[i + 1];
            }
        }
        let [best, next_best, ..] = ends;
        let error = relative_size(&(&best - &next_best), &best);
        (best, error)
    }
}

/// The size of a change of `Σ`. Its last row is the mean error, whose scale is the root of the others'.
fn relative_size(change: &Array2<f64>, moments: &Array2<f64>) -> f64 {
    let squares = s![..-1, ..-1];
    // The rounding of a mean would swamp anything smaller.
    let scale = largest(moments.slice(squares).iter().copied()).max(1e-200);
    let of_squares = largest(change.slice(squares).iter().copied()) / scale;
    of_squares + largest(change.slice(s![-1, ..]).iter().copied()) / scale.sqrt()
}
