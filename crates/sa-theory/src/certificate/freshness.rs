//! Keeping a run from taking the same draws twice, whichever streams its calls are given.

use std::collections::BTreeSet;

use sa_core::Streams;
use serde::{Deserialize, Serialize};

/// What a run knows of the randomness that it has used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Freshness {
    /// The streams as the last call left them, unless samples have been taken since.
    left: Option<Streams>,
    seeds: BTreeSet<u64>,
    /// Whether samples were told to the run. They may have come from any seed.
    outside_draws: bool,
}

impl Freshness {
    pub fn note_outside_draws(&mut self) {
        self.left = None;
        self.outside_draws = true;
    }

    /// Moves `streams` to where none of their draws has been taken, if they are not provably there.
    /// `samples` counts the run's samples so far.
    pub fn begin(&mut self, streams: &mut Streams, samples: u64) {
        let unseen = self.seeds.insert(streams.seed()) && !self.outside_draws;
        match self.left.take() {
            _ if unseen || samples == 0 => {}
            Some(left) if left == *streams => {}
            // Going on from the last call makes a run in several calls the same as a run in one.
            Some(left) if *streams == Streams::new(left.seed()) => *streams = left,
            // The count never repeats once a sample has been taken, so neither does the branch.
            _ => *streams = streams.branch(samples),
        }
        self.leave(Some(streams));
    }

    /// Records where the streams are, or that this is unknown.
    pub fn leave(&mut self, streams: Option<&Streams>) {
        self.left = streams.cloned();
    }
}
