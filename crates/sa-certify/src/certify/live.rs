//! What is kept of steps that are counted live, in order to know them again.

use std::collections::{BTreeSet, VecDeque};

use sa_formats::log::Vocabulary;
use sa_mdp::Step;

use super::fingerprint::Fingerprinter;

/// So many of the first steps are kept, and so many of the last.
const EXCERPT: usize = 1024;

/// Fresh draws repeat a beginning that has so many surprises with a probability of at most 2⁻⁴⁸.
const SURPRISES: u64 = 48;

/// A lane whose first so many steps have fewer surprises is not looked at again.
const LONGEST_BEGINNING: u64 = 1 << 16;

/// The steps of some environments, each in a lane of its own.
#[derive(Clone, Debug, Default)]
pub(super) struct LiveRun {
    pub prints: Fingerprinter,
    /// A log of the run is likely to hold some of these.
    pub excerpt: (Vec<Step>, VecDeque<Step>),
    /// By lane: its beginning, until that is long enough.
    lanes: Vec<Option<Fingerprinter>>,
}

impl LiveRun {
    /// Whether the lane has luck of its own, as far as its steps show. A beginning that shows chance becomes one
    /// of the run's `marks`, so this needs no sight of any generator.
    pub fn add(
        &mut self,
        lane: usize,
        step: Step,
        names: &Vocabulary,
        marks: &mut BTreeSet<String>,
    ) -> bool {
        self.prints.add(&[step]);
        let (first, last) = &mut self.excerpt;
        if first.len() < EXCERPT {
            first.push(step);
        } else {
            last.drain(..usize::from(last.len() == EXCERPT));
            last.push_back(step);
        }

        if lane >= self.lanes.len() {
            self.lanes.resize(lane + 1, Some(Fingerprinter::default()));
        }
        let is_complete = |prints: &mut Fingerprinter| {
            prints.add(&[step]);
            prints.surprises == SURPRISES || prints.steps() == LONGEST_BEGINNING
        };
        let beginning = self.lanes[lane].take_if(is_complete);
        let telling = beginning.filter(|prints| prints.surprises == SURPRISES);
        telling.is_none_or(|prints| marks.insert(format!("steps {}", prints.so_far(names))))
    }
}
