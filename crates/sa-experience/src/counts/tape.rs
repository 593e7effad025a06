//! The first steps, one by one, so that they can be replayed.

use std::sync::Arc;

use super::Counts;
use sa_mdp::{Origin, Step};

/// So many steps are kept, at 4 bytes each, and 8 more where a reward varies.
pub const MOST_REPLAYED: usize = 1 << 22;

/// A step is the number of its outcome, with these two marks.
const BEGINS: u32 = 1 << 31;
const HAS_OWN_REWARD: u32 = 1 << 30;
const OUTCOME: u32 = !(BEGINS | HAS_OWN_REWARD);

/// A beginning of the steps of counts in time order. It is not saved with them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tape(Arc<Recording>);

#[derive(Clone, Debug, Default)]
struct Recording {
    steps: Vec<u32>,
    /// The rewards that differ from their outcome's first.
    rewards: Vec<f64>,
    /// How many steps came before the first start that was drawn and not played.
    unplayed_after: Option<u32>,
}

impl Tape {
    /// Notes a start that was not played.
    pub fn skip_start(&mut self) {
        let recording = Arc::make_mut(&mut self.0);
        recording
            .unplayed_after
            .get_or_insert(recording.steps.len() as u32);
    }
}

impl Counts {
    /// Keeps the next steps for replay, given their `outcomes`, unless the tape has missed any before them.
    #[inline]
    pub(super) fn record(&mut self, steps: &[Step], outcomes: &[u32]) {
        let held = self.tape.0.steps.len();
        if !self.is_ordered() || held as f64 != self.steps || held == MOST_REPLAYED {
            return;
        }
        let recording = Arc::make_mut(&mut self.tape.0);
        let kept = steps.iter().zip(outcomes).take(MOST_REPLAYED - held);
        // Whether a reward is the first of its outcome is often a toss-up, so nothing here branches on that.
        let mut own = recording.rewards.len();
        recording.rewards.resize(own + steps.len(), 0.0);
        recording.steps.extend(kept.map(|(step, &outcome)| {
            let begins = step.origin == Origin::Start;
            let differs = step.reward != self.outcomes[outcome as usize].rewards.base;
            recording.rewards[own] = step.reward;
            own += usize::from(differs);
            outcome | (u32::from(begins) * BEGINS) | (u32::from(differs) * HAS_OWN_REWARD)
        }));
        recording.rewards.truncate(own);
    }

    /// The place and the state of each start on the tape. Those after one that was not played are no fair sample.
    pub(crate) fn taped_starts(&self) -> impl Iterator<Item = (usize, u32)> + '_ {
        let fair = self.tape.0.unplayed_after.unwrap_or(u32::MAX) as usize;
        let steps = self.tape.0.steps.iter().enumerate().take(fair);
        let begun = steps.filter(|&(_, word)| word & BEGINS != 0);
        begun.map(|(place, word)| (place, self.outcomes[(word & OUTCOME) as usize].state))
    }

    /// How many steps can be replayed.
    pub(crate) fn taped_steps(&self) -> usize {
        self.tape.0.steps.len()
    }

    /// Those from the `first` on: each one's outcome, and its reward unless that is the outcome's first.
    pub(crate) fn taped(&self, first: usize) -> impl Iterator<Item = (u32, Option<f64>)> + '_ {
        let Recording { steps, rewards, .. } = &*self.tape.0;
        let (earlier, later) = steps.split_at(first.min(steps.len()));
        let has_own = |word: u32| word & HAS_OWN_REWARD != 0;
        let mut place = earlier.iter().filter(|&&word| has_own(word)).count();
        later.iter().map(move |&word| {
            let own = rewards.get(place).copied().filter(|_| has_own(word));
            place += usize::from(has_own(word));
            (word & OUTCOME, own)
        })
    }

    /// The steps that are kept for replay, as bytes. The stored form of the counts leaves them out.
    pub fn tape_to_bytes(&self) -> Vec<u8> {
        let Recording {
            steps,
            rewards,
            unplayed_after,
        } = &*self.tape.0;
        let words = [steps.len() as u32, unplayed_after.unwrap_or(u32::MAX)]
            .into_iter()
            .chain(steps.iter().copied());
        let rewards = rewards.iter().flat_map(|reward| reward.to_le_bytes());
        words.flat_map(u32::to_le_bytes).chain(rewards).collect()
    }

    /// Takes back what [`tape_to_bytes`](Self::tape_to_bytes) gave for these counts, and says whether it fits them.
    pub fn restore_tape(&mut self, bytes: &[u8]) -> bool {
        let Some(recording) = Recording::from_bytes(bytes) else {
            return false;
        };
        let is_known = |word: &u32| ((word & OUTCOME) as usize) < self.outcomes.len();
        let fits =
            recording.steps.len() as f64 <= self.steps && recording.steps.iter().all(is_known);
        if fits && self.is_ordered() {
            self.tape = Tape(Arc::new(recording));
        }
        fits
    }
}

impl Recording {
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (unplayed_after, rest) = rest.split_first_chunk()?;
        let unplayed_after = Some(u32::from_le_bytes(*unplayed_after)).filter(|&it| it != u32::MAX);
        let (steps, rewards) = rest.split_at_checked(4 * u32::from_le_bytes(*length) as usize)?;
        let (steps, rewards) = (steps.as_chunks().0.iter(), rewards.as_chunks().0.iter());
        let steps: Vec<_> = steps.copied().map(u32::from_le_bytes).collect();
        let rewards: Vec<_> = rewards.copied().map(f64::from_le_bytes).collect();
        let wanted = steps.iter().filter(|&word| word & HAS_OWN_REWARD != 0);
        (wanted.count() == rewards.len() && steps.len() <= MOST_REPLAYED).then_some(Self {
            steps,
            rewards,
            unplayed_after,
        })
    }
}
