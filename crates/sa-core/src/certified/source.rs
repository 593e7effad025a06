//! What a certified run draws from.

use serde::{Deserialize, Serialize};

use crate::{Dependence, Sampler, Streams, Tally};

/// What a certified run draws from. Every [`Sampler`] is one, and visits every coordinate in each sample.
pub trait Source {
    /// The entries of a sample.
    fn sample_len(&self) -> usize;

    /// Adds `count` samples to the tally, or as many as `visits` allows.
    ///
    /// # Panics
    ///
    /// It may, if the tally has another dimension. A certified run checks that first.
    fn draw(&self, count: u64, streams: &mut Streams, tally: &mut Tally, visits: &mut Visits);

    /// How the noise of the samples depends on the past.
    fn noise_dependence(&self) -> Dependence;
}

impl<S: Sampler + ?Sized> Source for S {
    fn sample_len(&self) -> usize {
        self.dim()
    }

    fn draw(&self, count: u64, streams: &mut Streams, tally: &mut Tally, visits: &mut Visits) {
        self.sample_many(visits.sweeps(count), streams, tally);
    }

    fn noise_dependence(&self) -> Dependence {
        self.dependence()
    }
}

/// Counts how often each pair, or each state, is drawn, and caps that count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visits {
    counts: Vec<u64>,
    most: u64,
    limit: u64,
}

impl Visits {
    /// No draws yet. Drawing stops once some pair has had `limit` of them.
    pub fn new(limit: Option<u64>) -> Self {
        Self {
            counts: Vec::new(),
            most: 0,
            limit: limit.unwrap_or(u64::MAX),
        }
    }

    /// Changes the limit. The draws so far still count.
    pub fn set_limit(&mut self, limit: Option<u64>) {
        self.limit = limit.unwrap_or(u64::MAX);
    }

    /// The most draws that any pair has had.
    pub fn most(&self) -> u64 {
        self.most
    }

    /// Whether the limit has been reached.
    pub fn is_spent(&self) -> bool {
        self.most >= self.limit
    }

    /// Counts up to `count` draws of every pair, and returns how many the limit allows.
    pub fn sweeps(&mut self, count: u64) -> u64 {
        let allowed = count.min(self.limit.saturating_sub(self.most));
        self.most += allowed;
        allowed
    }

    /// Calls `draw`, which returns one of `pairs` pairs, up to `count` times.
    ///
    /// # Panics
    ///
    /// If it returns `pairs` or more.
    #[inline(always)]
    pub fn one_at_a_time(&mut self, pairs: usize, count: u64, mut draw: impl FnMut() -> usize) {
        self.counts.resize(pairs, 0);
        // Copies can live in registers.
        let counts = &mut self.counts[..];
        let limit = self.limit;
        let mut most = self.most;
        for _ in 0..count {
            if most >= limit {
                break;
            }
            let count = &mut counts[draw()];
            *count += 1;
            most = most.max(*count);
        }
        self.most = most;
    }
}
