//! The replicates' own iterates, in place of statistics of their errors.

use ndarray::Array2;
use rayon::prelude::*;

use super::Replicates;
use crate::{CoreError, Sampler, kernel::BlockSpec};

/// Where each replicate ended, with a row for each in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Iterates {
    /// The last iterate.
    pub last: Array2<f64>,
    /// The Polyak–Ruppert average: the mean of the iterates after the burn-in.
    pub average: Array2<f64>,
}

impl Replicates<'_> {
    /// Runs the same replicates as [`run`](Self::run), and returns their last iterates and the means of
    /// those after the first `burn_in` steps. It needs neither `f` nor `x*`, and ignores limits and
    /// summaries.
    ///
    /// # Errors
    ///
    /// If the start is not a finite point of the right length, the burn-in leaves no step, the iterates
    /// do not fit in memory, a replicate diverges, or the run is cancelled.
    pub fn iterates<S: Sampler + ?Sized>(
        &self,
        sampler: &S,
        burn_in: u64,
    ) -> Result<Iterates, CoreError> {
        let dim = sampler.dim();
        let start = self.checked_start(dim)?;
        let averaged = self.steps().saturating_sub(burn_in) as f64;
        crate::Requirement::Positive.check("the number of steps after the burn-in", averaged)?;
        let norm = CoreError::max_norm(dim)?;
        let replicates = self.range.end.saturating_sub(self.range.start);
        let too_many = || CoreError::TooManyIterates { replicates, dim };
        let zeros = || {
            let length = usize::try_from(replicates).ok()?.checked_mul(dim)?;
            let mut numbers = Vec::new();
            numbers.try_reserve_exact(length).ok()?;
            numbers.resize(length, 0.0);
            Some(numbers)
        };
        let mut last = zeros().ok_or_else(too_many)?;
        let mut average = zeros().ok_or_else(too_many)?;

        let spec = self.spec(&start, &start, &norm);
        let width = sampler.layout(spec.level).width;
        self.on_pool(|| {
            let blocks = last
                .par_chunks_mut(width * dim)
                .zip(average.par_chunks_mut(width * dim));
            let outcomes: Vec<_> = blocks
                .enumerate()
                .map(|(index, (last, average))| {
                    let first_replicate = self.range.start + (index * width) as u64;
                    let spec = BlockSpec {
                        first_replicate,
                        count: last.len() / dim,
                        ..spec
                    };
                    self.follow(sampler, spec, burn_in, last, average)
                })
                .collect();
            // In order, so that the error does not depend on the threads.
            outcomes.into_iter().collect::<Result<(), _>>()
        })?;
        let rows = |numbers| {
            Array2::from_shape_vec((replicates as usize, dim), numbers).map_err(|_| too_many())
        };
        Ok(Iterates {
            last: rows(last)?,
            average: rows(average)?,
        })
    }

    /// Runs one block, and writes its replicates' rows.
    fn follow<S: Sampler + ?Sized>(
        &self,
        sampler: &S,
        spec: BlockSpec,
        burn_in: u64,
        last: &mut [f64],
        average: &mut [f64],
    ) -> Result<(), CoreError> {
        const MOST_AT_ONCE: usize = 256;
        let mut block = sampler.block(spec);
        let mut stepsizes = [0.0; MOST_AT_ONCE];
        let mut errors = vec![0.0; MOST_AT_ONCE * block.width()];
        let (mut step, mut reported) = (0, 0);
        while step < self.steps() {
            if self.cancel.is_cancelled() {
                return Err(CoreError::Cancelled);
            }
            let length = burn_in.saturating_sub(step).clamp(1, MOST_AT_ONCE as u64) as usize;
            self.stepsize.fill(step, &mut stepsizes[..length])?;
            let width = block.width();
            block.advance(&stepsizes[..length], &mut errors[..length * width]);
            step += length as u64;
            for (lane, row) in last.chunks_exact_mut(spec.start.len()).enumerate() {
                block.read(lane, row);
            }
            if !sa_norms::largest(last.iter().copied()).is_finite() {
                return Err(CoreError::Diverged { step });
            }
            if step > burn_in {
                crate::iteration::relax(average, ((step - burn_in) as f64).recip(), last);
            }
            if step - reported >= MOST_AT_ONCE as u64 || step == self.steps() {
                self.monitor.advanced((step - reported) * spec.count as u64);
                reported = step;
            }
        }
        Ok(())
    }
}
