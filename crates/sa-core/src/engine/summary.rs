//! What the engine keeps of finished replicates.

use std::ops::Range;

use itertools::{Itertools, chain, iproduct};
use serde::{Deserialize, Serialize};

use super::{Distribution, fingerprint::Fingerprint};
use crate::CoreError;

/// How the replicates fared against one [`Limit`](crate::Limit).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Crossings {
    /// The replicates that were above the limit at some step.
    pub count: u64,
    /// Each replicate's largest ratio of error to limit. The limit is taken at its least over
    /// stretches that span under 1% of the steps so far.
    pub peak_ratio: Distribution,
}

/// The replicates whose iterate stopped being finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Divergence {
    /// The earliest step at which one did.
    pub step: u64,
    /// The first replicate to do so at that step.
    pub replicate: u64,
    /// How many did.
    pub count: u64,
}

/// Statistics of a set of replicates. Summaries of disjoint sets merge exactly, in any order.
///
/// A summary knows which run it is of. Two are equal if their statistics are, whatever their runs.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub(super) checkpoints: Vec<u64>,
    pub(super) errors: Vec<Distribution>,
    pub(super) crossings: Vec<Crossings>,
    pub(super) divergence: Option<Divergence>,
    /// Sorted, and never touching.
    finished: Vec<Range<u64>>,
    /// A summary that was saved without this is taken on trust.
    #[serde(default)]
    pub(super) run: Option<Fingerprint>,
}

impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        self.checkpoints == other.checkpoints
            && self.errors == other.errors
            && self.crossings == other.crossings
            && self.divergence == other.divergence
            && self.finished == other.finished
    }
}

impl Summary {
    pub(super) fn empty(checkpoints: &[u64], limits: usize) -> Self {
        Self {
            checkpoints: checkpoints.to_vec(),
            errors: vec![Distribution::default(); checkpoints.len()],
            crossings: vec![Crossings::default(); limits],
            divergence: None,
            finished: Vec::new(),
            run: None,
        }
    }

    /// The steps at which errors were recorded.
    pub fn checkpoints(&self) -> &[u64] {
        &self.checkpoints
    }

    /// The errors at each checkpoint. A replicate that has diverged has an infinite error.
    pub fn errors(&self) -> &[Distribution] {
        &self.errors
    }

    /// One entry for each limit, in the order they were given.
    pub fn crossings(&self) -> &[Crossings] {
        &self.crossings
    }

    /// Whether any replicate diverged, and when.
    pub fn divergence(&self) -> Option<Divergence> {
        self.divergence
    }

    /// How many replicates are summarised.
    pub fn replicates(&self) -> u64 {
        self.finished
            .iter()
            .map(|range| range.end.saturating_sub(range.start))
            .sum()
    }

    /// The parts of `wanted` that are not summarised.
    pub fn missing(&self, wanted: Range<u64>) -> Vec<Range<u64>> {
        let edges = self
            .finished
            .iter()
            .flat_map(|range| [range.start, range.end]);
        let gaps = chain!([0], edges, [u64::MAX]).tuples();
        let gaps = gaps.map(|(start, end)| start.max(wanted.start)..end.min(wanted.end));
        gaps.filter(|gap| !gap.is_empty()).collect()
    }

    /// Adds the replicates of another summary of the same run.
    ///
    /// # Errors
    ///
    /// If it is of another run, or has a replicate that this one has. Nothing is then added.
    pub fn merge(&mut self, other: &Self) -> Result<(), CoreError> {
        let shape = |s: &Self| (s.errors.len(), s.crossings.len());
        if self.checkpoints != other.checkpoints || shape(self) != shape(other) {
            return Err(CoreError::Mismatch);
        }
        if let (Some(ours), Some(theirs)) = (&self.run, &other.run) {
            ours.check(theirs)?;
        }
        for (ours, theirs) in iproduct!(&self.finished, &other.finished) {
            let replicate = ours.start.max(theirs.start);
            if replicate < ours.end.min(theirs.end) {
                return Err(CoreError::Overlap { replicate });
            }
        }
        for (ours, theirs) in self.errors.iter_mut().zip(&other.errors) {
            ours.merge(theirs);
        }
        for (ours, theirs) in self.crossings.iter_mut().zip(&other.crossings) {
            ours.count += theirs.count;
            ours.peak_ratio.merge(&theirs.peak_ratio);
        }
        if let Some(divergence) = other.divergence {
            self.diverged(divergence);
        }
        self.run = self.run.or(other.run);
        for range in &other.finished {
            self.finish(range.clone());
        }
        Ok(())
    }

    pub(super) fn diverged(&mut self, new: Divergence) {
        let merge = |old: Divergence| Divergence {
            count: old.count + new.count,
            ..old.min(new)
        };
        self.divergence = Some(self.divergence.map_or(new, merge));
    }

    pub(super) fn finish(&mut self, range: Range<u64>) {
        self.finished.insert(
            self.finished
                .partition_point(|other| other.start < range.start),
            range,
        );
        self.finished.dedup_by(|next, last| {
            let touch = last.end == next.start;
            last.end = if touch { next.end } else { last.end };
            touch
        });
    }
}
