//! Following one block's errors: checkpoints, limits and divergence.

use std::ops::{Range, RangeInclusive};

use super::{Divergence, Summary};
use crate::kernel::WIDEST;

/// A bound that the error is checked against at every step. A closure of the step is one.
pub trait Limit: Sync {
    /// The bound on the error after `step` steps.
    fn at(&self, step: u64) -> f64;

    /// A value that the bound is not below on these steps. Override it if you can do so quickly.
    fn least(&self, steps: RangeInclusive<u64>) -> f64 {
        steps
            .map(|step| self.at(step))
            .fold(f64::INFINITY, f64::min)
    }
}

impl<F: Fn(u64) -> f64 + Sync> Limit for F {
    fn at(&self, step: u64) -> f64 {
        self(step)
    }
}

/// The limits, each with its least value on each of `O(log k)` stairs.
///
/// An error below that value needs no closer look, so a limit is seldom evaluated during a run.
pub(super) struct Stairs<'a> {
    limits: &'a [&'a dyn Limit],
    /// The last step of each stair.
    ends: Vec<u64>,
    /// By stair, then by limit.
    least: Vec<f64>,
}

impl<'a> Stairs<'a> {
    pub(super) fn new(limits: &'a [&'a dyn Limit], checkpoints: &[u64]) -> Self {
        let mut ends = Vec::new();
        let mut least = Vec::new();
        let mut step = 0;
        for &checkpoint in checkpoints {
            while step < checkpoint {
                let end = checkpoint.min(step.saturating_add(1 + step / 128));
                least.extend(limits.iter().map(|limit| limit.least(step + 1..=end)));
                ends.push(end);
                step = end;
            }
        }
        Self {
            limits,
            ends,
            least,
        }
    }

    pub(super) fn ends(&self) -> &[u64] {
        &self.ends
    }

    pub(super) fn least(&self) -> &[f64] {
        &self.least
    }
}

/// The state of one block against the stairs. Its buffers serve one block after another.
#[derive(Default)]
pub(super) struct Watch {
    width: usize,
    step: u64,
    stair: usize,

    /// By lane.
    diverged_at: Vec<Option<u64>>,
    any_diverged: bool,
    /// By limit, then by lane, as is the next.
    crossed: Vec<bool>,
    peak: Vec<f64>,
    /// By checkpoint, then by lane.
    recorded: Vec<f64>,
}

impl Watch {
    pub(super) fn reset(&mut self, width: usize, stairs: &Stairs) {
        fn refill<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) {
            buffer.clear();
            buffer.resize(length, T::default());
        }
        (self.width, self.step, self.stair, self.any_diverged) = (width, 0, 0, false);

        refill(&mut self.diverged_at, width);
        refill(&mut self.crossed, width * stairs.limits.len());
        refill(&mut self.peak, width * stairs.limits.len());
        self.recorded.clear();
    }

    /// Takes in the errors of the next steps, a row of lanes for each.
    #[inline(always)]
    pub(super) fn observe(&mut self, errors: &[f64], stairs: &Stairs, checkpoints: &[u64]) {
        // A constant width keeps a row in registers.
        match self.width {
            1 => self.observe_rows(1, errors, stairs, checkpoints),
            4 => self.observe_rows(4, errors, stairs, checkpoints),
            8 => self.observe_rows(8, errors, stairs, checkpoints),
            16 => self.observe_rows(16, errors, stairs, checkpoints),
            32 => self.observe_rows(32, errors, stairs, checkpoints),
            width => self.observe_rows(width, errors, stairs, checkpoints),
        }
    }

    #[inline(always)]
    fn observe_rows(
        &mut self,
        width: usize,
        mut errors: &[f64],
        stairs: &Stairs,
        checkpoints: &[u64],
    ) {
        let mut left = (errors.len() / width) as u64;
        let mut checkpoint = self.recorded.len() / width;
        while left > 0 {
            let end = stairs.ends[self.stair];
            let steps = left.min(end - self.step);
            let rows;
            (rows, errors) = errors.split_at(steps as usize * width);
            if width <= WIDEST {
                let (mut bits, mut top) = ([0; WIDEST], [0.0; WIDEST]);
                self.compare(rows, stairs, &mut bits[..width], &mut top[..width]);
            } else {
                self.compare_wide(rows, stairs);
            }
            (self.step, left) = (self.step + steps, left - steps);
            self.stair += usize::from(self.step == end);
            if self.step == checkpoints[checkpoint] {
                let last = rows[rows.len() - width..].iter().zip(&self.diverged_at);
                self.recorded.extend(
                    last.map(|(&error, lost)| if lost.is_some() { f64::INFINITY } else { error }),
                );
                checkpoint += 1;
            }
        }
    }

    #[inline(never)]
    fn compare_wide(&mut self, rows: &[f64], stairs: &Stairs) {
        let (mut bits, mut top) = (vec![0; self.width], vec![0.0; self.width]);
        self.compare(rows, stairs, &mut bits, &mut top);
    }

    /// `bits` and `top` are zeros to work in, one for each lane.
    #[inline(always)]
    fn compare(&mut self, rows: &[f64], stairs: &Stairs, bits: &mut [i64], top: &mut [f64]) {
        let width = top.len();
        // Errors are ordered as their bits are, with NaN on top.
        for row in rows.chunks_exact(width) {
            for (bits, error) in bits.iter_mut().zip(row) {
                *bits = (error.abs().to_bits() as i64).max(*bits);
            }
        }
        let mut highest = 0;
        for (top, &bits) in top.iter_mut().zip(&*bits) {
            let bits = bits.min(f64::INFINITY.to_bits() as i64);
            (*top, highest) = (f64::from_bits(bits as u64), highest.max(bits));
        }
        let mut highest = f64::from_bits(highest as u64);
        if highest == f64::INFINITY || self.any_diverged {
            self.note_divergence(rows, top);
            highest = f64::INFINITY;
        }
        let count = stairs.limits.len();
        for (index, &least) in stairs.least[self.stair * count..][..count]
            .iter()
            .enumerate()
        {
            let inverse = least.recip();
            for (peak, top) in self.peak[index * width..][..width].iter_mut().zip(&*top) {
                let ratio = top * inverse;
                *peak = if ratio > *peak { ratio } else { *peak };
            }
            if highest > least {
                self.look_closely(rows, top, index, stairs.limits[index], least);
            }
        }
    }

    /// A replicate's error counts as infinite once it has diverged, whatever its kernel makes of NaN.
    #[cold]
    fn note_divergence(&mut self, rows: &[f64], top: &mut [f64]) {
        for (row, step) in rows.chunks_exact(self.width).zip(self.step + 1..) {
            for lane in (0..self.width).filter(|&lane| !row[lane].is_finite()) {
                self.diverged_at[lane].get_or_insert(step);
            }
        }
        for (top, _) in top
            .iter_mut()
            .zip(&self.diverged_at)
            .filter(|(_, at)| at.is_some())
        {
            *top = f64::INFINITY;
        }
        self.any_diverged = true;
    }

    #[cold]
    fn look_closely(
        &mut self,
        rows: &[f64],
        top: &[f64],
        index: usize,
        limit: &dyn Limit,
        least: f64,
    ) {
        for (lane, crossed) in self.crossed[index * self.width..][..self.width]
            .iter_mut()
            .enumerate()
        {
            if !*crossed && top[lane] > least {
                let mut errors = rows[lane..].iter().step_by(self.width).zip(self.step + 1..);
                *crossed = errors.any(|(&error, step)| {
                    let diverged = self.diverged_at[lane].is_some_and(|at| at <= step);
                    let error = if diverged { f64::INFINITY } else { error };
                    error > least && error > limit.at(step)
                });
            }
        }
    }

    /// Adds the finished block, whose first lanes hold `replicates`.
    pub(super) fn report(&self, replicates: Range<u64>, summary: &mut Summary) {
        let count = (replicates.end - replicates.start) as usize;
        for (errors, row) in summary
            .errors
            .iter_mut()
            .zip(self.recorded.chunks_exact(self.width))
        {
            for &error in row[..count].iter() {
                errors.record(error);
            }
        }
        for (index, crossings) in summary.crossings.iter_mut().enumerate() {
            for lane in (index * self.width..).take(count) {
                crossings.count += u64::from(self.crossed[lane]);
                crossings.peak_ratio.record(self.peak[lane]);
            }
        }
        for (replicate, step) in replicates.clone().zip(&self.diverged_at) {
            if let &Some(step) = step {
                summary.diverged(Divergence {
                    step,
                    replicate,
                    count: 1,
                });
            }
        }
        summary.finish(replicates);
    }
}
