//! The returns of the episodes that were logged: as they are, or weighted by propensities for another policy.

use std::collections::BTreeMap;

use foldhash::HashMap;
use sa_mdp::{Origin, Step};
use serde::{Deserialize, Serialize};

use super::{
    mean::{Betting, Prior, Sample},
    scoring::{OutOfRange, Progress, Scoring, margins},
    shares::part_for_start,
};
use crate::{Declaration, ExperienceError, FALSE_ALARM, Interval, Policy, StartFrom};

/// Only beginnings that hold this share of the finished episodes are used. A log that is written as episodes
/// finish has the short ones first, and this leaves that little effect.
const LEAST_SHARE: f64 = 0.0625;

/// A product of ratios is held below this, which can only widen the interval.
const LARGEST_RATIO: f64 = 1e30;

/// The returns of episodes, which are followed step by step. No state need be Markov.
///
/// Its memory follows the episodes that are running, and the logarithm of the others.
///
/// ```
/// use sa_experience::{Declaration, Episodes, Interval, Origin, Step};
///
/// let declared = Declaration::new(0.9, Interval::new(0.0, 1.0))?;
/// let mut episodes = Episodes::new(&declared).expect("returns have a range");
/// for won in [1.0, 0.0].repeat(500) {
///     episodes.add(0, &Step { state: 0, action: 0, reward: won, next: None, origin: Origin::Start }, 1.0);
/// }
/// assert!(episodes.without_states().bound(0.05)?.value.contains(0.5));
/// # Ok::<(), sa_experience::ExperienceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episodes {
    scoring: Scoring,
    #[serde(skip)]
    target: Option<Target>,
    /// By lane.
    running: BTreeMap<u64, Running>,
    /// The first episodes, up to and with the first that began in another state, and then the rest.
    samples: [Sample; 2],
    begun: [u64; 2],
    first_state: Option<u32>,
    starts_vary: bool,
    has_states: bool,
    is_ordered: bool,
    steps: u64,
    fault: Option<OutOfRange>,
}

/// The policy that weighted returns speak for: the probability by step, state and action.
#[derive(Clone, Debug, PartialEq)]
struct Target {
    probabilities: HashMap<(u32, u32, u32), f64>,
    depends_on_step: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Running {
    /// Whether it is in the second sample, and its number in its own.
    place: (bool, u64),
    progress: Progress,
    /// With a target, as in claim E8: `ρ_t`, the margins that are sure by now, and the sums of their weighted rises.
    ratio: f64,
    sure: [f64; 2],
    weighted: [f64; 2],
}

/// What whole episodes prove of the value from the start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EpisodeBounds {
    /// The true value.
    pub value: Interval,
    /// How many episodes it rests on.
    pub episodes: u64,
    /// The part of its width that more of the same steps would not remove.
    pub lasting: f64,
    /// The returns' plain mean and its standard error, if they are the policy's own and all but complete.
    pub estimate: Option<(f64, f64)>,
    /// Whether the early returns differ from the later ones, at the false-alarm rate of the other tests.
    pub drifts: bool,
}

impl EpisodeBounds {
    /// The same, widened to hold the `usual` interval of an estimate and its standard error. A bound from a log's
    /// beginning then does no worse than that, where the order is a little false.
    pub(crate) fn at_least_usual(mut self, usual: Option<(f64, f64)>, range: Interval) -> Self {
        if let Some((estimate, error)) = usual {
            self.value = self
                .value
                .hull(Interval::around(estimate, 2.0 * error).intersect(range));
        }
        self
    }
}

impl Episodes {
    /// No episodes yet, of the behaviour itself. There are none for the average reward, or for rewards that have no range.
    pub fn new(declared: &Declaration) -> Option<Self> {
        Some(Self {
            scoring: Scoring::new(declared)?,
            target: None,
            running: Default::default(),
            samples: Default::default(),
            begun: [0; 2],
            first_state: None,
            starts_vary: false,
            has_states: true,
            is_ordered: true,
            steps: 0,
            fault: None,
        })
    }

    /// The same for another `policy`, which was chosen without the steps. Their propensities must be exact.
    pub fn weighted(declared: &Declaration, policy: &Policy) -> Option<Self> {
        Some(Self {
            target: Some(Target {
                probabilities: policy.entries().collect(),
                depends_on_step: policy.depends_on_step(),
            }),
            ..Self::new(declared)?
        })
    }

    /// Adds the next step of the environment or episode that `lane` names, in the order in which the episodes began.
    /// `propensity` is the probability with which its action was taken, and is used only for another policy.
    ///
    /// Unless the step comes [after](Origin::After) another, the lane's earlier episode was cut off.
    #[inline]
    pub fn add(&mut self, lane: u64, step: &Step, propensity: f64) {
        self.steps += 1;
        match step.origin {
            Origin::After(_) => {
                if let Some(episode) = self.running.get_mut(&lane)
                    && !episode.take(step, propensity, &self.scoring, self.target.as_ref())
                {
                    self.cut_off(lane);
                }
            }
            Origin::Unknown => self.cut_off(lane),
            Origin::Start => {
                // An episode of one step, as a bandit's, is never stored.
                let mut episode = self.next_episode(lane, step.state);
                if episode.take(step, propensity, &self.scoring, self.target.as_ref()) {
                    self.running.insert(lane, episode);
                } else {
                    self.count_return(&episode);
                }
            }
        }
    }

    /// Begins a lane's next episode in a `state`. A step that [starts](Origin::Start) one does that itself, so this is for
    /// a start that was drawn and never played.
    pub fn begin(&mut self, lane: u64, state: u32) {
        let episode = self.next_episode(lane, state);
        self.running.insert(lane, episode);
    }

    #[inline]
    fn next_episode(&mut self, lane: u64, state: u32) -> Running {
        self.cut_off(lane);
        let sample = usize::from(self.starts_vary);
        self.starts_vary |= *self.first_state.get_or_insert(state) != state;
        self.begun[sample] += 1;
        Running {
            place: (sample == 1, self.begun[sample] - 1),
            progress: Progress::START,
            ratio: 1.0,
            sure: [0.0; 2],
            weighted: [0.0; 2],
        }
    }

    /// Says that no more steps of a lane's episode will come.
    pub fn cut_off(&mut self, lane: u64) {
        if let Some(episode) = self.running.remove(&lane) {
            self.count_return(&episode);
        }
    }

    #[inline]
    fn count_return(&mut self, episode: &Running) {
        let (sample, number) = (usize::from(episode.place.0), episode.place.1);
        match self.scoring.possible(&episode.progress) {
            Ok(_) if self.target.is_some() => {
                // Their order is not used, and a block stands best for returns of one size.
                let size = (episode.weighted[0] + episode.weighted[1]) / self.scoring.range.width();
                self.samples[sample].add((4.0 * size) as u64, episode.weighted);
            }
            Ok(possible) => self.samples[sample].add(number, margins(possible, self.scoring.range)),
            Err(fault) => _ = self.fault.get_or_insert(fault),
        }
    }

    /// The same for every lane.
    pub fn cut_off_all(&mut self) {
        while let Some((&lane, _)) = self.running.first_key_value() {
            self.cut_off(lane);
        }
    }

    /// Says that the episodes were not added in the order in which they began.
    pub fn forget_order(&mut self) {
        self.is_ordered = false;
    }

    /// The same episodes, from a log that shows no states, and so gave every step the same one.
    #[must_use]
    pub fn without_states(self) -> Self {
        Self {
            has_states: false,
            ..self
        }
    }

    /// Whether their returns add up, and have their range, as this declares.
    pub fn fits(&self, declared: &Declaration) -> bool {
        Scoring::new(declared).is_some_and(|scoring| scoring == self.scoring)
    }

    /// Adds other episodes that [fit](Self::fits) the same declaration, and number their states alike. The order is
    /// then unknown.
    pub fn merge(&mut self, other: &Self) {
        let mut other = other.clone();
        other.cut_off_all();
        for sample in 0..2 {
            self.samples[sample].merge(&other.samples[sample]);
            self.begun[sample] += other.begun[sample];
        }
        self.first_state = self.first_state.or(other.first_state);
        self.starts_vary |= other.starts_vary
            || other
                .first_state
                .is_some_and(|state| Some(state) != self.first_state);
        self.has_states &= other.has_states;
        self.steps += other.steps;
        self.fault = self.fault.or(other.fault);
        self.is_ordered = false;
    }

    /// Whether they speak for another policy than the behaviour.
    pub fn is_weighted(&self) -> bool {
        self.target.is_some()
    }

    /// Whether their steps had states.
    pub fn has_states(&self) -> bool {
        self.has_states
    }

    /// Gives the first state its number in another numbering.
    pub fn renumber(&mut self, state: impl Fn(u32) -> u32) {
        self.first_state = self.first_state.map(state);
    }

    /// The start that their interval is for.
    pub(crate) fn start_from(&self) -> StartFrom {
        match self
            .first_state
            .filter(|_| self.has_states && !self.starts_vary)
        {
            Some(state) => StartFrom::State(state),
            None => StartFrom::Episodes(self.count()),
        }
    }

    /// How many steps have been added.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// How many episodes have begun.
    pub fn count(&self) -> u64 {
        self.begun.iter().sum()
    }

    /// The range of a return.
    pub fn range(&self) -> Interval {
        self.scoring.range
    }

    /// Claims E1, E4 and E8. An interval that fails with probability at most `risk`, however often it is asked for.
    ///
    /// # Errors
    ///
    /// If a return is outside the declared range.
    pub fn bound(&self, risk: f64) -> Result<EpisodeBounds, ExperienceError> {
        let range = self.scoring.range;
        let mut whole = self.clone();
        whole.cut_off_all();
        if let Some(OutOfRange(value)) = whole.fault {
            return Err(ExperienceError::EpisodeOutOfRange { value, range });
        }
        let [mut all, later] = whole.samples;
        all.merge(&later);
        let sample = if self.is_ordered && self.starts_vary {
            &later
        } else {
            &all
        };
        let part = match (self.has_states, self.is_ordered) {
            (false, _) => 1.0,
            (true, false) => 0.5,
            (true, true) => part_for_start(
                self.begun[0].saturating_sub(self.starts_vary.into()),
                self.starts_vary,
            ),
        };
        let interval = |fewest, risk| {
            let betting = Betting {
                prior: Prior::LOGGED,
                fewest,
                knows_only_totals: false,
            };
            sample.interval(range, betting, risk).0
        };

        let is_own = self.target.is_none();
        let mean = all.mean(range);
        let finished = sample.count() - self.running.len() as f64;
        let fewest = if is_own && self.is_ordered {
            LEAST_SHARE * finished
        } else {
            f64::INFINITY
        };
        let mut value = interval(fewest, part * risk);
        let mut drifts = false;
        // Episodes that are sorted in a way that nobody noticed show in a beginning that the whole contradicts.
        if is_own && (value.high < mean.low || value.low > mean.high) {
            drifts = interval(fewest, FALSE_ALARM).width() < 0.0;
            value = interval(f64::INFINITY, part * risk);
        }
        if value.width() < 0.0 {
            return Err(ExperienceError::FalsePropensities);
        }
        let is_complete = is_own && all.count() > 1.0 && mean.width() <= 0.1 * value.width();
        let error = (all.moments(0).1 / (all.count() - 1.0)).sqrt();
        let bounds = EpisodeBounds {
            value,
            episodes: self.count(),
            lasting: mean.width().clamp(0.0, value.width().max(0.0)),
            estimate: is_complete.then(|| (value.nearest(mean.middle()), error)),
            drifts,
        };
        Ok(bounds.at_least_usual(bounds.estimate, range))
    }
}

impl Running {
    /// Takes in a step, and says whether a later one can still count.
    #[inline]
    fn take(
        &mut self,
        step: &Step,
        propensity: f64,
        scoring: &Scoring,
        target: Option<&Target>,
    ) -> bool {
        let taken = self.progress.steps;
        scoring.advance(&mut self.progress, step.reward, step.next);
        if let Some(target) = target {
            let time = if target.depends_on_step { taken } else { 0 };
            let chance = target.probabilities.get(&(time, step.state, step.action));
            self.weigh(chance.unwrap_or(&0.0) / propensity, scoring);
        }
        self.progress.weight != 0.0 && !self.progress.is_cut_off
    }

    /// Claim E8. Takes in the latest step, whose action the target takes `ratio` times as often as the behaviour.
    fn weigh(&mut self, ratio: f64, scoring: &Scoring) {
        self.ratio = (self.ratio * ratio).min(LARGEST_RATIO);
        // A return that is out of range is found when the episode stops.
        let possible = scoring.possible(&self.progress).unwrap_or(scoring.range);
        for (side, margin) in margins(possible, scoring.range).into_iter().enumerate() {
            self.weighted[side] += self.ratio * (margin - self.sure[side]).max(0.0);
            self.sure[side] = self.sure[side].max(margin);
        }
    }
}
