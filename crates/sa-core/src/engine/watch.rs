//! Following one block's errors: checkpoints, limits and divergence.

use std::ops::{Range, RangeInclusive};

use super::{Divergence, Summary};

/// A bound that the error is checked against at every step. A closure of the step is one.
pub trait Limit: Sync {
    /// The bound on the error after `step` steps.
    fn at(&self, step: u64) -> f64;

    /// A value that the bound is not below on these steps. Override it if you can do so quickly.
    fn least(&self, steps: RangeInclusive<u64>) -> f64 {
        steps.map(|step| self.at(step)).fold(f64::INFINITY, f64::min)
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
        let (mut ends, mut least, mut step) = (Vec::new(), Vec::new(), 0);
        for &checkpoint in checkpoints {
            while step < checkpoint {
                let end = checkpoint.min(step.saturating_add(1 + step / 128));
                least.extend(limits.iter().map(|limit| limit.least(step + 1..=end)));
                ends.push(end);
                step = end;
            }
        }
        Self { limits, ends, least }
    }
}

/// The state of one block against the stairs. Its buffers serve one block after another.
#[derive(Default)]
pub(super) struct Watch {
    width: usize,
    step: u64,
    stair: usize,
    /// By lane: the bits of the largest error in the stretch at hand.
    top: Vec<u64>,
    /// By lane.
    diverged_at: Vec<Option<u64>>,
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
        (self.width, self.step, self.stair) = (width, 0, 0);
        refill(&mut self.top, width);
        refill(&mut self.diverged_at, width);
        refill(&mut self.crossed, width * stairs.limits.len());
        refill(&mut self.peak, width * stairs.limits.len());
        self.recorded.clear();
    }

    /// Takes in the errors of the next steps, a row of lanes for each.
    #[inline(always)]
    pub(super) fn observe(&mut self, mut errors: &[f64], stairs: &Stairs, checkpoints: &[u64]) {
        let width = self.width;
        let (mut left, mut checkpoint) =
            ((errors.len() / width) as u64, self.recorded.len() / width);
        while left > 0 {
            let end = stairs.ends[self.stair];
            let steps = left.min(end - self.step);
            let rows;
            (rows, errors) = errors.split_at(steps as usize * width);
            self.compare(rows, stairs);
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

    #[inline(always)]
    fn compare(&mut self, rows: &[f64], stairs: &Stairs) {
        // Errors are ordered as their bits are, with NaN on top.
        if let [top] = &mut self.top[..] {
            *top = rows.iter().fold(0, |top, error| top.max(error.to_bits()));
        } else {
            self.top.fill(0);
            for row in rows.chunks_exact(self.width) {
                self.top
                    .iter_mut()
                    .zip(row)
                    .for_each(|(top, error)| *top = error.to_bits().max(*top));
            }
        }
        let highest = f64::from_bits(self.top.iter().fold(0, |all, &top| all.max(top)));
        if !highest.is_finite() {
            self.note_divergence(rows);
        }
        let count = stairs.limits.len();
        for (index, &least) in stairs.least[self.stair * count..][..count].iter().enumerate() {
            let inverse = least.recip();
            for (peak, &top) in self.peak[index * self.width..].iter_mut().zip(&self.top) {
                let ratio = f64::from_bits(top) * inverse;
                *peak = if ratio > *peak { ratio } else { *peak };
            }
            if highest > least || highest.is_nan() {
                self.look_closely(rows, index, stairs.limits[index], least);
            }
        }
    }

    #[cold]
    fn note_divergence(&mut self, rows: &[f64]) {
        for (row, step) in rows.chunks_exact(self.width).zip(self.step + 1..) {
            for lane in (0..self.width).filter(|&lane| !row[lane].is_finite()) {
                self.diverged_at[lane].get_or_insert(step);
                self.top[lane] = f64::INFINITY.to_bits();
            }
        }
    }

    #[cold]
    fn look_closely(&mut self, rows: &[f64], index: usize, limit: &dyn Limit, least: f64) {
        for (lane, crossed) in
            self.crossed[index * self.width..][..self.width].iter_mut().enumerate()
        {
            if !*crossed && f64::from_bits(self.top[lane]) > least {
                let mut errors = rows[lane..].iter().step_by(self.width).zip(self.step + 1..);
                *crossed = errors.any(|(&error, step)| {
                    error.is_nan() || error > least && error > limit.at(step)
                });
            }
        }
    }

    /// Adds the finished block, whose first lanes hold `replicates`.
    pub(super) fn report(&self, replicates: Range<u64>, summary: &mut Summary) {
        let count = (replicates.end - replicates.start) as usize;
        for (errors, row) in summary.errors.iter_mut().zip(self.recorded.chunks_exact(self.width)) {
            row[..count].iter().for_each(|&error| errors.record(error));
        }
        for (index, crossings) in summary.crossings.iter_mut().enumerate() {
            for lane in (index * self.width..).take(count) {
                crossings.count += u64::from(self.crossed[lane]);
                crossings.peak_ratio.record(self.peak[lane]);
            }
        }
        for (replicate, step) in replicates.clone().zip(&self.diverged_at) {
            step.iter()
                .for_each(|&step| summary.diverged(Divergence { step, replicate, count: 1 }));
        }
        summary.finish(replicates);
    }
}
