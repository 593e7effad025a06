//! Episodes of a fixed policy, made from the steps of any behaviour.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use sa_theory::sa_core::Cancel;
use serde::{Deserialize, Serialize};

use super::{
    logged::EpisodeBounds,
    mean::{Betting, Prior, Sample},
    scoring::{OutOfRange, Scoring},
    shares::part_for_start,
    stacks, walkers,
};
use crate::{Counts, Declaration, ExperienceError, Interval, Policy, Question, counts::NO_STATE};

/// The first starts must have the mean value of all, within this many standard errors.
const START_DRIFT: f64 = 4.5;

/// Why a log was not replayed, though it was in time order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NotReplayed {
    /// Its steps make an episode with this return, so the declared range is not a sure one.
    ReturnOutOfRange(f64),
    /// Its early episodes began in better or worse states than the rest.
    StartsDrift,
    /// The early steps, which a replay leans on, prove what the whole log speaks against.
    EarlyStepsDiffer,
}

/// A state and an action, numbered as they were first taken. This stands for one that never was.
pub(super) const NEVER_TAKEN: u32 = u32::MAX;

/// A step of the log.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub pair: u32,
    pub reward: f64,
    next: u32,
}

impl Move {
    #[inline]
    pub fn next(self) -> Option<u32> {
        Some(self.next).filter(|&next| next != NO_STATE)
    }
}

/// Where walkers begin.
pub(super) enum Starts {
    /// Wherever they are wanted, by these running totals of weights on states.
    Known(Vec<(f64, u32)>),
    /// Where the log's episodes did: each state, after the place of its step.
    Logged(Vec<(usize, u32)>),
}

/// The steps of a log, ready to be replayed.
pub(crate) struct Replay<'a> {
    counts: &'a Counts,
    pub(super) scoring: Scoring,
    pub(super) starts: Starts,
    /// Claim E4: the part of its `δ` that this kind of start has.
    part: f64,
    pairs: HashMap<(u32, u32), u32>,
    /// By outcome: its first step.
    firsts: Vec<Move>,
    pub(super) cancel: &'a Cancel,
}

/// What the walkers came to.
pub(super) type Walked = Result<Sample, OutOfRange>;

impl<'a> Replay<'a> {
    /// There is none without steps in time order, a start, and a range of returns.
    pub fn new(counts: &'a Counts, declared: &Declaration, question: &'a Question) -> Option<Self> {
        let scoring = Scoring::new(declared).filter(|_| counts.taped_steps() > 0)?;
        let (starts, part) = match &question.start {
            Some(weights) => (
                Starts::Known(running_totals(weights.iter().copied().zip(0..))),
                1.0,
            ),
            None => logged_starts(counts)?,
        };
        let mut pairs = HashMap::default();
        let firsts = counts.outcomes.iter().map(|outcome| {
            let new = pairs.len() as u32;
            Move {
                pair: *pairs.entry((outcome.state, outcome.action)).or_insert(new),
                reward: outcome.rewards.base,
                next: outcome.next,
            }
        });
        Some(Self {
            firsts: firsts.collect(),
            pairs,
            counts,
            scoring,
            starts,
            part,
            cancel: &question.cancel,
        })
    }

    /// The range of a return.
    pub fn range(&self) -> Interval {
        self.scoring.range
    }

    pub(super) fn pair_count(&self) -> usize {
        self.pairs.len()
    }

    /// By state: the first pair that was taken there.
    pub(super) fn first_pairs(&self) -> Vec<u32> {
        let mut firsts = vec![NEVER_TAKEN; self.counts.state_count()];
        for (&(state, _), &pair) in &self.pairs {
            firsts[state as usize] = firsts[state as usize].min(pair);
        }
        firsts
    }

    /// The steps from the `first` on.
    pub(super) fn moves(&self, first: usize) -> impl Iterator<Item = Move> + '_ {
        self.counts.taped(first).map(|(outcome, reward)| {
            let usual = self.firsts[outcome as usize];
            Move {
                reward: reward.unwrap_or(usual.reward),
                ..usual
            }
        })
    }

    /// The logged starts from the `first` step on, if walkers begin there.
    pub(super) fn starts_from(&self, first: usize) -> &[(usize, u32)] {
        match &self.starts {
            Starts::Logged(starts) => &starts[starts.partition_point(|it| it.0 < first)..],
            Starts::Known(_) => &[],
        }
    }

    /// Claims E5 and E6. The episodes of a policy that was fixed before the `first` step, and how to bet on them.
    fn walk(&self, policy: &Policy, first: usize) -> Result<(Walked, Betting), ExperienceError> {
        let chooser = Chooser::new(policy, &self.pairs);
        let in_any_order = self.scoring.is_win_or_lose();
        let walked = match in_any_order {
            true => stacks::walk(self, &chooser, first)?,
            false => walkers::walk(self, [&chooser], first)?,
        };
        Ok((walked, betting(in_any_order)))
    }

    /// An interval for the value of a policy that was chosen without the steps.
    pub fn value(
        &self,
        policy: &Policy,
        risk: f64,
    ) -> Result<Result<EpisodeBounds, NotReplayed>, ExperienceError> {
        let (walked, betting) = self.walk(policy, 0)?;
        Ok(self.bounds(walked, self.scoring.range, betting, risk))
    }

    /// Claim E7. An interval for the value of one such policy, less that of another.
    pub fn difference(
        &self,
        policies: [&Policy; 2],
        risk: f64,
    ) -> Result<Result<EpisodeBounds, NotReplayed>, ExperienceError> {
        let one = Chooser::new(policies[0], &self.pairs);
        let other = Chooser::twin(policies[1], policies[0], &self.pairs);
        let walked = walkers::walk(self, [&one, &other], 0)?;
        let range = Interval::around(0.0, self.range().width());
        Ok(self.bounds(walked, range, betting(false), risk))
    }

    /// Claim E10. The floor under `sign` times the value of a policy that was frozen before the `first` step.
    pub fn floor(
        &self,
        policy: &Policy,
        first: usize,
        sign: f64,
        risk: f64,
    ) -> Result<f64, ExperienceError> {
        let range = self.scoring.range * sign;
        let (Ok(sample), betting) = self.walk(policy, first)? else {
            return Ok(range.low);
        };
        let side = usize::from(sign < 0.0);
        let (margin, _) = sample.floor(side, range.width(), betting, self.part * risk);
        Ok(range.low + margin - 1e-9 * range.magnitude())
    }

    fn bounds(
        &self,
        walked: Walked,
        range: Interval,
        betting: Betting,
        risk: f64,
    ) -> Result<EpisodeBounds, NotReplayed> {
        let sample = walked.map_err(|OutOfRange(value)| NotReplayed::ReturnOutOfRange(value))?;
        let (value, used) = sample.interval(range, betting, self.part * risk);
        if value.width() < 0.0 {
            return Err(NotReplayed::EarlyStepsDiffer);
        }
        Ok(EpisodeBounds {
            value,
            episodes: used as u64,
            lasting: 0.0,
            estimate: None,
            drifts: false,
        })
    }

    /// Whether the first starts differ from the rest in their `value`, as in a log that was sorted by group. The
    /// walkers that get through begin early, so their starts would not stand for all.
    pub fn starts_drift(&self, value: impl Fn(usize) -> f64) -> bool {
        let starts = (0..).zip(&self.counts.starts);
        let mean_of = |of: &dyn Fn(f64) -> f64| {
            let terms = starts.clone().filter(|it| *it.1 > 0.0);
            terms
                .map(|(state, count)| count * of(value(state)))
                .sum::<f64>()
                / self.counts.episodes() as f64
        };
        let mean = mean_of(&|value| value);
        let variance = mean_of(&|value| (value - mean).powi(2));
        let range = self.scoring.range.width();
        let (mut total, mut count) = (0.0, 0.0);
        self.starts_from(0).iter().any(|&(_, state)| {
            (total, count) = (total + value(state as usize) - mean, count + 1.0);
            // The second term allows for a rare start whose value is far out.
            total.abs() > START_DRIFT * (count * variance).sqrt() + 2.0 * range
        })
    }
}

fn betting(knows_only_totals: bool) -> Betting {
    Betting {
        prior: Prior::REPLAYED,
        fewest: 0.0,
        knows_only_totals,
    }
}

/// Claim E4. The one state in which every episode began, or else the starts after the first in another state.
fn logged_starts(counts: &Counts) -> Option<(Starts, f64)> {
    let mut begun = counts.taped_starts();
    let (_, first) = begun.next()?;
    if counts.starts[first as usize] as u64 == counts.episodes() {
        let part = part_for_start(counts.episodes(), false);
        return Some((Starts::Known(vec![(1.0, first)]), part));
    }
    let alike = 1 + begun.position(|(_, state)| state != first)? as u64;
    Some((Starts::Logged(begun.collect()), part_for_start(alike, true)))
}

/// Each item that has a weight, after the share of all the weight that it and those before it have.
fn running_totals(weighted: impl Iterator<Item = (f64, u32)>) -> Vec<(f64, u32)> {
    let mut total = 0.0;
    let items = weighted.filter(|item| item.0 > 0.0).map(|(weight, item)| {
        total += weight;
        (total, item)
    });
    let items: Vec<_> = items.collect();
    items
        .into_iter()
        .map(|(sum, item)| (sum / total, item))
        .collect()
}

/// The item on which a `draw` from `[0, 1)` falls.
#[inline]
pub(super) fn pick(totals: &[(f64, u32)], draw: impl FnOnce() -> f64) -> Option<u32> {
    if let [] | [_] = totals {
        return totals.first().map(|only| only.1);
    }
    let draw = draw();
    totals
        .get(totals.partition_point(|item| item.0 <= draw))
        .map(|item| item.1)
}

/// The random number with these two keys, from `[0, 1)`. It is SplitMix64's, and has nothing to do with the log.
#[inline]
pub(super) fn draw(first: u32, second: u32) -> f64 {
    let key = u64::from(first) << 32 | u64::from(second);
    let mut bits = key.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ bits >> 31) >> 11) as f64 / (1u64 << 53) as f64
}

/// A policy's probabilities, as running totals over pairs.
///
/// A state's pairs are in the order in which they were first taken, so that more steps never change which of the
/// earlier pairs a draw falls on.
pub(super) struct Chooser {
    /// By step and state: its only pair, or where its several are among the `totals`.
    choices: HashMap<(u32, u32), Choice>,
    totals: Vec<(f64, u32)>,
    /// For a second twin: the steps and states in which the first has other probabilities.
    unlike_twin: HashSet<(u32, u32)>,
    depends_on_step: bool,
}

enum Choice {
    Only(u32),
    Among(Range<u32>),
}

impl Chooser {
    fn new(policy: &Policy, pairs: &HashMap<(u32, u32), u32>) -> Self {
        let row = |(step, state, action, probability)| {
            let pair = pairs.get(&(state, action)).unwrap_or(&NEVER_TAKEN);
            ((step, state), *pair, probability)
        };
        let mut rows: Vec<_> = policy.rows_by_step().map(row).collect();
        rows.sort_by_key(|&(key, pair, _)| (key, pair));
        let mut totals = Vec::new();
        let choices = rows.chunk_by(|a, b| a.0 == b.0).map(|rows| match *rows {
            [(key, pair, _)] => (key, Choice::Only(pair)),
            _ => {
                let first = totals.len() as u32;
                totals.extend(running_totals(rows.iter().map(|row| (row.2, row.1))));
                (rows[0].0, Choice::Among(first..totals.len() as u32))
            }
        });
        Self {
            choices: choices.collect(),
            totals,
            unlike_twin: HashSet::default(),
            depends_on_step: policy.depends_on_step(),
        }
    }

    /// The chooser of a `policy` that is the twin of an `other`. If only one depends on the step, they share no draw.
    fn twin(policy: &Policy, other: &Policy, pairs: &HashMap<(u32, u32), u32>) -> Self {
        let theirs: HashMap<_, f64> = other.entries().collect();
        let are_alike = policy.depends_on_step() == other.depends_on_step();
        let rows = policy.entries();
        let unlike = rows.filter(|(pair, own)| !are_alike || theirs.get(pair) != Some(own));
        Self {
            unlike_twin: unlike.map(|((step, state, _), _)| (step, state)).collect(),
            ..Self::new(policy, pairs)
        }
    }

    /// Whether it draws from a random number of its own there, and not from its twin's.
    pub fn draws_alone(&self, steps: u32, state: u32) -> bool {
        self.unlike_twin.contains(&self.key(steps, state))
    }

    #[inline]
    fn key(&self, steps: u32, state: u32) -> (u32, u32) {
        (if self.depends_on_step { steps } else { 0 }, state)
    }

    /// The pair that it takes in a state after so many steps. Where it is silent, that is [`NEVER_TAKEN`].
    #[inline]
    pub fn pair(&self, steps: u32, state: u32, draw: impl FnOnce() -> f64) -> u32 {
        match self.choices.get(&self.key(steps, state)) {
            Some(&Choice::Only(pair)) => Some(pair),
            Some(Choice::Among(among)) => {
                pick(&self.totals[among.start as usize..among.end as usize], draw)
            }
            None => None,
        }
        .unwrap_or(NEVER_TAKEN)
    }
}
