//! Blocks that measure what a kernel does not: the mean of the iterates, or any score of them.

use crate::{
    iteration::relax,
    kernel::{Block, BlockSpec},
};

/// A number that is not negative, for any iterate.
pub type Score<'a> = &'a (dyn Fn(&[f64]) -> f64 + Sync);

/// Reads the iterates of another block.
pub(super) struct ReadingBlock<'a> {
    inner: Box<dyn Block + 'a>,
    spec: BlockSpec<'a>,
    step: u64,
    /// The mean is of the iterates after this step.
    average_after: u64,
    /// With the steps at which it is wanted.
    score: Option<(Score<'a>, &'a [u64])>,
    /// By lane: the mean, or before that the iterate that was last read.
    means: Vec<Vec<f64>>,
    iterate: Vec<f64>,
}

impl<'a> ReadingBlock<'a> {
    pub(super) fn new(
        inner: Box<dyn Block + 'a>,
        spec: BlockSpec<'a>,
        average_after: Option<u64>,
        score: Option<(Score<'a>, &'a [u64])>,
    ) -> Self {
        Self {
            inner,
            spec,
            step: 0,
            average_after: average_after.unwrap_or(u64::MAX),
            score,
            means: vec![spec.start.to_vec(); spec.count],
            iterate: spec.start.to_vec(),
        }
    }

    /// The next step at which the iterates must be read.
    fn next_reading(&self) -> u64 {
        let checkpoints = self.score.map_or(&[][..], |(_, checkpoints)| checkpoints);
        let next = checkpoints.get(checkpoints.partition_point(|&step| step <= self.step));
        let of_the_mean = self.average_after.max(self.step).saturating_add(1);
        next.map_or(of_the_mean, |&step| step.min(of_the_mean))
    }

    /// Replaces the errors of this step. One that is not finite stays, as it marks a run that diverged.
    fn measure(&mut self, errors: &mut [f64]) {
        let averaged = self.step.saturating_sub(self.average_after).max(1);
        let score = (self.score).filter(|(_, wanted)| wanted.binary_search(&self.step).is_ok());
        for (lane, (mean, error)) in self.means.iter_mut().zip(errors).enumerate() {
            if averaged == 1 {
                self.inner.read(lane, mean);
            } else {
                self.inner.read(lane, &mut self.iterate);
                relax(mean, (averaged as f64).recip(), &self.iterate);
            }
            if error.is_finite() {
                *error = match score {
                    Some((score, _)) => score(mean),
                    None => self.spec.norm.distance(&mean[..], self.spec.target),
                };
            }
        }
    }
}

impl Block for ReadingBlock<'_> {
    fn width(&self) -> usize {
        self.inner.width()
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.inner.read(lane, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (width, mut done) = (self.width(), 0);
        while done < stepsizes.len() {
            let reading = self.next_reading();
            let length = (reading - self.step).min((stepsizes.len() - done) as u64);
            let end = done + length as usize;
            (self.inner).advance(
                &stepsizes[done..end],
                &mut errors[done * width..end * width],
            );
            (self.step, done) = (self.step + length, end);
            if self.step == reading {
                self.measure(&mut errors[(end - 1) * width..end * width]);
            }
        }
    }
}
