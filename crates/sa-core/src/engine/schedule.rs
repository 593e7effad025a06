//! Handing blocks of replicates to threads.

use std::{
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rayon::prelude::*;

use super::{
    Replicates, Summary,
    grouping::Grouping,
    watch::{Stairs, Watch},
};
use crate::{
    CoreError,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level, level_for, vector_width},
    with_simd,
};

/// How long a thread keeps finished replicates to itself.
const MERGE_EVERY: Duration = Duration::from_millis(50);

/// Coordinate updates between looks at the cancel flag, or reports of progress.
const WORK_PER_REPORT: usize = 1 << 22;

type MakeBlock<'a, 'b> = &'b (dyn Fn(BlockSpec<'a>) -> Box<dyn Block + 'a> + Sync);

struct Job<'a, 'b> {
    run: &'b Replicates<'b>,
    spec: BlockSpec<'a>,
    make: MakeBlock<'a, 'b>,
    stairs: Stairs<'b>,
    width: u64,
    /// The replicates that a thread takes at once.
    batch: u64,
    /// In reverse order.
    waiting: Mutex<Vec<Range<u64>>>,
    total: Mutex<Summary>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // Rayon passes the panic that poisoned it on to the caller.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds to `total` the replicates that it lacks.
pub(super) fn run<'a>(
    run: &Replicates,
    spec: BlockSpec<'a>,
    layout_for: &dyn Fn(Level) -> BlockLayout,
    make: MakeBlock<'a, '_>,
    stairs: Stairs,
    total: Summary,
) -> Result<Summary, CoreError> {
    let mut waiting = total.missing(run.range.clone());
    waiting.reverse();

    let count: u64 = waiting.iter().map(|range| range.end - range.start).sum();
    let threads = rayon::current_num_threads() as u64;
    // Threads that cannot share a block split the replicates, which may leave each too few for a wide vector.
    let workers = if layout_for(spec.level).divisible {
        1
    } else {
        threads
    };
    let level = level_for(spec.level, count.div_ceil(workers) as usize);
    let Grouping { width, share } =
        Grouping::new(count, threads, layout_for(level), vector_width(level));
    let blocks = count.div_ceil(width);
    let block_work = run.steps().saturating_mul(width * spec.start.len() as u64);
    let job = Job {
        run,
        spec: BlockSpec {
            share,
            level,
            ..spec
        },
        make,
        stairs,
        width,
        batch: width
            * (WORK_PER_REPORT as u64 / block_work)
                .min(blocks / (8 * threads))
                .max(1),
        waiting: Mutex::new(waiting),
        total: Mutex::new(total),
    };
    // The scope puts a lone shared block on the pool, where joining is cheap.
    match blocks.min(threads) {
        1 if job.spec.share => rayon::scope(|_| job.work())?,
        workers => (0..workers).into_par_iter().try_for_each(|_| job.work())?,
    }
    Ok(job
        .total
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner))
}

impl Job<'_, '_> {
    fn take(&self) -> Option<Range<u64>> {
        let mut waiting = lock(&self.waiting);
        let range = waiting.pop().filter(|_| !self.run.cancel.is_cancelled())?;
        let end = range.end.min(range.start.saturating_add(self.batch));
        waiting.extend((end < range.end).then_some(end..range.end));
        Some(range.start..end)
    }

    fn work(&self) -> Result<(), CoreError> {
        let empty = || Summary::empty(&self.run.checkpoints, self.run.limits.len());
        let mut own = empty();
        let mut merged = Instant::now();
        let mut watch = Watch::default();
        let mut errors = Vec::new();
        while let Some(batch) = self.take() {
            for first in batch.clone().step_by(self.width as usize) {
                let replicates = first..batch.end.min(first + self.width);
                let count = (replicates.end - first) as usize;
                let mut block = (self.make)(BlockSpec {
                    first_replicate: first,
                    count,
                    ..self.spec
                });
                if self.run_block(&mut *block, count as u64, &mut watch, &mut errors)? {
                    watch.report(replicates, &mut own);
                }
            }
            if merged.elapsed() > MERGE_EVERY {
                self.hand_in(&std::mem::replace(&mut own, empty()))?;
                merged = Instant::now();
            }
        }
        self.hand_in(&own)
    }

    fn hand_in(&self, own: &Summary) -> Result<(), CoreError> {
        let mut total = lock(&self.total);
        total.merge(own)?;
        self.run.monitor.finished(&total);
        Ok(())
    }

    /// Returns whether the block ran to its end.
    fn run_block(
        &self,
        block: &mut dyn Block,
        count: u64,
        watch: &mut Watch,
        errors: &mut Vec<f64>,
    ) -> Result<bool, CoreError> {
        let run = self.run;
        let width = block.width();
        let mut stepsizes = [0.0; 256];
        let per_report = (WORK_PER_REPORT / (width * self.spec.start.len())).max(1);
        let segment = per_report.min(1024 / width).clamp(1, stepsizes.len());
        errors.resize(segment * width, 0.0);
        watch.reset(width, &self.stairs);

        let (mut step, mut reported) = (0, 0);
        while step < run.steps() {
            if run.cancel.is_cancelled() {
                return Ok(false);
            }
            let length = (run.steps() - step).min(segment as u64) as usize;
            let stepsizes = &mut stepsizes[..length];
            let errors = &mut errors[..length * width];
            with_simd!(self.spec.level, _ => {
                run.stepsize.fill(step, stepsizes)?;
                block.advance(stepsizes, errors);
                watch.observe(errors, &self.stairs, &run.checkpoints);
                Ok::<_, CoreError>(())
            })?;
            step += length as u64;
            if step - reported >= per_report as u64 || step == run.steps() {
                run.monitor.advanced((step - reported) * count);
                reported = step;
            }
        }
        Ok(true)
    }
}
