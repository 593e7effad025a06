//! Watching the generators and the seeds of environments, for random numbers that serve twice.
//!
//! A generator's state fixes all its numbers to come. So two calls that draw their way to the same state share
//! their luck. The caller reads the generators when it is asked to, and this decides what the readings show.

use std::collections::{BTreeMap, BTreeSet};

use sa_report::StableHash;
use serde::{Deserialize, Serialize};

/// What to tell a user whose environment repeats its random numbers.
pub const REPEATED_LUCK: &str = "the environment drew random numbers that it had drawn before, so the same luck would \
    count twice. Seed it only once, by reset(seed=...): take any fixed seed out of its own `reset` and `step`, and give \
    each copy its own seed";

/// An episode is watched until so many of its steps have drawn.
const DRAWS: u32 = 8;

/// A reading costs more than a toy environment's step. So only so many steps and resets are watched, some more for
/// each environment, and then one of each for every so many episodes.
const FIRST_STEPS: f64 = 1024.0;
const FIRST_RESETS: f64 = 256.0;
const CALLS_FOR_EACH: f64 = 32.0;
const EPISODES_FOR_A_CALL: f64 = 256.0;

/// A generator after a call of `reset` or `step`.
#[derive(Clone, Debug)]
pub struct GeneratorReading {
    /// The one environment that has it, unless they share it.
    pub lane: Option<usize>,
    /// Where that keeps it.
    pub place: String,
    /// A hash of its state.
    pub state: u64,
    /// Whether the call changed it, or `None` if the call made it.
    pub has_moved: Option<bool>,
    /// Whether it has drawn nothing since it was seeded.
    pub is_unused: bool,
}

impl GeneratorReading {
    fn mark(&self) -> u64 {
        let mut hash = StableHash(self.state);
        hash.bytes(self.place.as_bytes());
        hash.0
    }

    /// A step that seeds a generator in place may have drawn from it first, as when it ends with a reset.
    fn has_drawn(&self, is_step: bool) -> bool {
        match self.has_moved {
            Some(has_moved) => has_moved && (is_step || !self.is_unused),
            None => !self.is_unused,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Lane {
    /// A seed that no step has used yet, with the marks of the generators as it left them.
    seed: Option<(String, Vec<u64>)>,
    /// Likewise the marks of what the last reset drew.
    drawn: Vec<u64>,
    /// Whether it repeats the random numbers of an earlier seed.
    is_replaying: bool,
}

/// The luck that some environments have used, each in a lane of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Luck {
    lanes: Vec<Lane>,
    /// The seeds under which steps were taken, each with the marks of the generators as it left them, if they were read.
    seeds: BTreeMap<String, Vec<u64>>,
    /// The marks of the states that draws have led to, and the places of those generators.
    used: BTreeSet<u64>,
    active: BTreeSet<String>,
    /// Whether a seed that came again left the generators as they had not been before.
    ignores_seeds: bool,
    has_repeated: bool,
    was_reset: bool,
    watches_next: bool,
    draws_left: u32,
    steps_left: f64,
    resets_left: f64,
}

impl Luck {
    /// For so many environments. Steps were taken under these `seeds` before.
    pub fn new(lanes: usize, seeds: impl IntoIterator<Item = String>) -> Self {
        Self {
            lanes: vec![Lane::default(); lanes],
            seeds: seeds.into_iter().map(|seed| (seed, Vec::new())).collect(),
            draws_left: DRAWS,
            steps_left: FIRST_STEPS + CALLS_FOR_EACH * lanes as f64,
            resets_left: FIRST_RESETS + CALLS_FOR_EACH * lanes as f64,
            ..Self::default()
        }
    }

    /// Whether some random numbers have served twice, so that the steps prove nothing.
    pub fn has_repeated(&self) -> bool {
        self.has_repeated
    }

    /// Whether a lane's steps are to count. They are not while it repeats an earlier seed's numbers.
    pub fn is_counting(&self, lane: usize) -> bool {
        self.lanes.get(lane).is_some_and(|lane| !lane.is_replaying)
    }

    /// The seeds under which steps were taken.
    pub fn seeds(&self) -> impl Iterator<Item = &String> {
        self.seeds.keys()
    }

    /// What [counts](crate::NamedCounts::identify) that share any of this luck have in common.
    pub fn marks(&self) -> impl Iterator<Item = String> {
        let seeds = self.seeds().map(|seed| format!("seed {seed}"));
        seeds.chain(self.used.iter().map(|mark| format!("{mark:x}")))
    }

    /// Some lanes are about to be reset, each with its seed if it gets one. Returns whether to read the generators.
    pub fn begin_reset(&mut self, seeds: &[(usize, Option<String>)]) -> bool {
        let mut given = seeds.iter().filter_map(|it| it.1.as_ref());
        self.begin_episode() || given.any(|seed| self.seeds.contains_key(seed))
    }

    /// They have been reset. Returns the seeds that repeat earlier numbers. Luck is not used up until a step is
    /// taken, so a reset may be made again.
    pub fn end_reset(
        &mut self,
        seeds: &[(usize, Option<String>)],
        readings: &[GeneratorReading],
    ) -> Vec<String> {
        self.was_reset = true;
        let mut by_lane: BTreeMap<Option<usize>, Vec<_>> = BTreeMap::new();
        for reading in readings {
            by_lane.entry(reading.lane).or_default().push(reading);
            if reading.has_drawn(false) {
                self.active.insert(reading.place.clone());
            }
        }
        let of = |lane| by_lane.get(&lane).into_iter().flatten().copied();
        for (lane, _) in seeds.iter().filter(|it| it.1.is_some()) {
            self.lanes[*lane].seed = None;
        }
        let held = self.lanes.iter().filter_map(|lane| lane.seed.clone());
        let mut held: BTreeMap<_, _> = held.collect();
        let mut repeated = Vec::new();
        for &(lane, ref seed) in seeds {
            // What the lanes share is noted once.
            let shared = of(None).filter(|_| lane == seeds[0].0);
            let drawn = of(Some(lane))
                .chain(shared)
                .filter(|it| it.has_drawn(false));
            self.lanes[lane].drawn = drawn.map(GeneratorReading::mark).collect();
            let Some(seed) = seed else { continue };
            let own: Vec<_> = of(Some(lane)).chain(of(None)).collect();
            let earlier = self.seeds.get(seed).or(held.get(seed));
            if let Some(marks) = earlier.filter(|marks| !marks.is_empty()) {
                let mut active = own.iter().filter(|it| self.active.contains(&it.place));
                self.ignores_seeds =
                    active.clone().count() > 0 && active.all(|it| !marks.contains(&it.mark()));
            }
            let is_replaying = earlier.is_some() && !self.ignores_seeds;
            repeated.extend(is_replaying.then(|| seed.clone()));
            let marks: Vec<_> = own.iter().map(|it| it.mark()).collect();
            held.insert(seed.clone(), marks.clone());
            self.lanes[lane].seed = Some((seed.clone(), marks));
            self.lanes[lane].is_replaying = is_replaying;
        }
        repeated
    }

    /// An episode has ended in environments that reset themselves, within that step or the next.
    pub fn end_episode(&mut self) {
        self.watches_next = self.begin_episode();
    }

    fn begin_episode(&mut self) -> bool {
        self.draws_left = DRAWS;
        self.steps_left += 1.0 / EPISODES_FOR_A_CALL;
        self.resets_left += 1.0 / EPISODES_FOR_A_CALL;
        spend(&mut self.resets_left, self.lanes.len())
    }

    /// Every lane is about to take a step. Returns whether to read the generators.
    #[inline]
    pub fn begin_step(&mut self) -> bool {
        if std::mem::take(&mut self.was_reset) {
            for lane in &mut self.lanes {
                self.seeds.extend(lane.seed.take());
                for mark in lane.drawn.drain(..).filter(|_| !lane.is_replaying) {
                    self.has_repeated |= !self.used.insert(mark);
                }
            }
        }
        std::mem::take(&mut self.watches_next)
            || self.draws_left > 0
                && self.lanes.iter().any(|lane| !lane.is_replaying)
                && spend(&mut self.steps_left, self.lanes.len())
    }

    /// The generators were read after that step.
    pub fn end_step(&mut self, readings: &[GeneratorReading]) {
        let all_count = self.lanes.iter().all(|lane| !lane.is_replaying);
        let mut has_drawn = false;
        for reading in readings.iter().filter(|it| it.has_drawn(true)) {
            has_drawn = true;
            self.active.insert(reading.place.clone());
            if reading.lane.map_or(all_count, |it| self.is_counting(it)) {
                self.has_repeated |= !self.used.insert(reading.mark());
            }
        }
        self.draws_left = self.draws_left.saturating_sub(has_drawn.into());
    }
}

/// Pays for a reading of so many lanes, if the budget allows it.
fn spend(budget: &mut f64, lanes: usize) -> bool {
    let is_allowed = *budget >= lanes as f64;
    *budget -= if is_allowed { lanes as f64 } else { 0.0 };
    is_allowed
}
