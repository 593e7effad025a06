//! The mean return of live episodes, bounded at every moment. "Claim L1" is in `docs/live.md`.
//!
//! Returns are scaled to `x` in `[0, 1]`. To refute that their mean is as low as `m`, each of a few bettors
//! multiplies its wealth by `(1 + ux)/(1 + um)` in each episode, with a stake `u ≥ 0` that was set before the
//! episode started. The floor is the largest `m` at which their weighted wealth has reached `2/δ`. The ceiling
//! is the same for `1 − x`.

use std::{array, collections::VecDeque, f64::consts::LN_2};

use libm::{exp, log, log1p};

use crate::{
    FailureProbability, Interval,
    tuning::stakes::{Aim, BETTORS, Stakes, Tuner},
};

/// A product is divided by 2 to this power whenever it passes that, which is exact.
const DOUBLINGS: u64 = 512;
const HUGE: f64 = f64::from_bits((1023 + DOUBLINGS) << 52);

/// The most that rounding adds to a log-wealth, for each episode and each unit of its gains.
const ROUNDING: f64 = 1e-13;

/// The search for a floor aims at a log-wealth this far above the level, and takes at most so many steps.
const MARGIN: f64 = 1e-6;
const MOST_STEPS: usize = 50;

/// Among episodes that follow an unfinished one, a floor is sought each time that their number grows by this share.
const SPACING: f64 = 1.0 / 32.0;

/// A confidence sequence for the mean of independent numbers in a known range, of which several may be
/// awaited at once. All its intervals hold together, except with probability `δ`.
///
/// A number takes its place in the sequence when it is [started](Self::start), before anything is known of it.
/// It costs constant time.
///
/// ```
/// use sa_experience::{Aim, FailureProbability, Goal, Interval, LiveMean};
///
/// let aim = Aim::Error(Goal::Absolute(0.05));
/// let mut mean = LiveMean::new(Interval::new(0.0, 1.0), FailureProbability::default(), aim);
/// for toss in 0..800 {
///     let place = mean.start();
///     mean.finish(place, Interval::point(f64::from(toss % 2)));
/// }
/// let proved = mean.look();
/// assert!(proved.contains(0.5) && proved.width() < 0.1);
/// ```
#[derive(Clone, Debug)]
pub struct LiveMean {
    range: Interval,
    /// `ln(2/δ)`.
    level: f64,
    tuner: Tuner,
    /// The stakes on `x` and on `1 − x`, in each stage. They change only between stages.
    stages: Vec<[Stakes; 2]>,
    /// On `x` and on `1 − x`: the bets on all numbers before the first unfinished one.
    settled: [Bets; 2],
    /// That one, and all after it.
    open: VecDeque<Open>,
    /// The highest floors so far on the means of `x` and of `1 − x`.
    floors: [f64; 2],
}

/// A number that is unfinished, or comes after one that is.
#[derive(Clone, Copy, Debug)]
struct Open {
    stage: usize,
    /// Where its `x` may lie.
    possible: Interval,
    is_finished: bool,
}

impl Open {
    /// The least that `x` may be, and the least that `1 − x` may (claim L3).
    fn least(self) -> [f64; 2] {
        [self.possible.low, 1.0 - self.possible.high]
    }
}

impl LiveMean {
    /// For numbers that surely lie in a finite `range`. The `aim` only tunes the stakes.
    pub fn new(range: Interval, delta: FailureProbability, aim: Aim) -> Self {
        let level = LN_2 - log(delta.get());
        Self {
            range,
            level,
            tuner: Tuner::new(aim, range, level),
            stages: Vec::new(),
            settled: [Bets::NONE; 2],
            open: VecDeque::new(),
            floors: [0.0; 2],
        }
    }

    /// Tunes later stakes to a run of at most about so many numbers.
    pub fn expect_at_most(&mut self, count: f64) {
        self.tuner.most = count;
    }

    /// Gives the next number its place, counted from 0, and fixes the stakes on it (claim L1).
    pub fn start(&mut self) -> u64 {
        self.stages.extend(self.tuner.new_stakes());
        self.open.push_back(Open {
            stage: self.stages.len() - 1,
            possible: Interval::new(0.0, 1.0),
            is_finished: false,
        });
        self.settled[0].count + self.open.len() as u64 - 1
    }

    /// Says where an unfinished number surely lies. It is clipped to the range. Any other place is ignored.
    pub fn narrow(&mut self, place: u64, possible: Interval) {
        self.learn(place, possible, false);
    }

    /// As [`narrow`](Self::narrow), for the last time. A number that is known exactly is a [point](Interval::point).
    pub fn finish(&mut self, place: u64, possible: Interval) {
        self.learn(place, possible, true);
        while let Some(first) = self.open.pop_front_if(|first| first.is_finished) {
            self.tuner.observe(first.possible.middle());
            for (side, bets) in self.settled.iter_mut().enumerate() {
                bets.add(
                    first.stage,
                    &self.stages[first.stage][side],
                    first.least()[side],
                );
            }
        }
    }

    fn learn(&mut self, place: u64, possible: Interval, is_finished: bool) {
        let possible = Interval::new(self.scaled(possible.low), self.scaled(possible.high));
        let index = place.checked_sub(self.settled[0].count);
        let open = index.and_then(|index| self.open.get_mut(index as usize));
        if let Some(open) = open.filter(|open| !open.is_finished) {
            // An end that is not a number says nothing.
            open.possible = possible.intersect(Interval::new(0.0, 1.0));
            open.is_finished = is_finished;
        }
    }

    fn scaled(&self, value: f64) -> f64 {
        let width = self.range.width().max(f64::MIN_POSITIVE);
        ((value - self.range.low) / width).clamp(0.0, 1.0)
    }

    /// The mean of the numbers before the first unfinished one. Those after it would favour whatever finishes soon.
    pub fn estimate(&self) -> Option<f64> {
        let mean = self.tuner.mean()?;
        Some(self.range.low + mean * self.range.width())
    }

    /// Their standard deviation, drawn a little towards the largest possible.
    pub fn deviation(&self) -> f64 {
        self.tuner.deviation() * self.range.width()
    }

    /// How many numbers a [`look`](Self::look) goes through: the first unfinished one, and all after it.
    pub fn open(&self) -> usize {
        self.open.len()
    }

    /// Whether the numbers before the first unfinished one refute that the mean is `value`. It is quicker than a look.
    pub fn refutes(&self, value: f64) -> bool {
        let x = self.scaled(value);
        let side = usize::from(self.tuner.mean() < Some(x));
        self.log_wealth(&self.settled[side], side, [x, 1.0 - x][side])
            .0
            >= self.level
    }

    /// Proves all that it can, and gives the [`interval`](Self::interval).
    pub fn look(&mut self) -> Interval {
        for side in 0..2 {
            let mut bets = self.settled[side].clone();
            let mut floor = self.raise(&bets, side, self.floors[side]);
            let mut sought = bets.count as f64;
            for (open, left) in self.open.iter().zip((0..self.open.len()).rev()) {
                bets.add(
                    open.stage,
                    &self.stages[open.stage][side],
                    open.least()[side],
                );
                if left == 0 || bets.count as f64 >= sought * (1.0 + SPACING) {
                    (floor, sought) = (self.raise(&bets, side, floor), bets.count as f64);
                }
            }
            self.floors[side] = floor;
        }
        self.interval()
    }

    /// What the looks so far have proved (claim L2). If its ends have crossed, it is the gap between them.
    pub fn interval(&self) -> Interval {
        let width = self.range.width();
        let floor = self.range.low + self.floors[0] * width;
        let ceiling = self.range.high - self.floors[1] * width;
        let rounding = Interval::around(0.0, 8.0 * f64::EPSILON * self.range.magnitude());
        (Interval::new(floor.min(ceiling), floor.max(ceiling)) + rounding).intersect(self.range)
    }

    /// The highest mean from `floor` up that the bets are found to refute. The log-wealth is convex and falls, so
    /// Newton's steps stay below the best floor. Each is checked all the same.
    fn raise(&self, bets: &Bets, side: usize, mut floor: f64) -> f64 {
        let mut mean = floor;
        for _ in 0..MOST_STEPS {
            let (log_wealth, slope) = self.log_wealth(bets, side, mean);
            let excess = log_wealth - self.level;
            if excess >= 0.0 {
                floor = mean;
            }
            if excess.is_nan() || excess < 2.0 * MARGIN {
                break;
            }
            mean -= (excess - MARGIN) / slope;
        }
        floor
    }

    /// `ln W(m)`, less what rounding may have added, and its slope in `m`.
    fn log_wealth(&self, bets: &Bets, side: usize, mean: f64) -> (f64, f64) {
        let mut logs: [f64; BETTORS] = array::from_fn(|bettor| {
            let gains = log(bets.gains[bettor]) + bets.doublings[bettor] as f64 * LN_2;
            gains - ROUNDING * (gains + bets.count as f64)
        });
        let mut slopes = [0.0; BETTORS];
        for (stakes, &count) in self.stages.iter().zip(&bets.by_stage) {
            for (bettor, &stake) in stakes[side].iter().enumerate() {
                logs[bettor] -= count * log1p(stake * mean);
                slopes[bettor] -= count * stake / (1.0 + stake * mean);
            }
        }
        let largest = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
        let (mut wealth, mut slope) = (0.0, 0.0);
        for (bettor, weight) in self.tuner.weights().into_iter().enumerate() {
            let own = weight * exp(logs[bettor] - largest);
            wealth += own;
            slope += own * slopes[bettor];
        }
        (largest + log(wealth), slope / wealth)
    }
}

/// All that the wealth needs of some numbers, whatever `m` is.
#[derive(Clone, Debug)]
struct Bets {
    count: u64,
    /// How many of them were in each stage.
    by_stage: Vec<f64>,
    /// By bettor: the product of `1 + ux`, over 2 to the power `doublings`.
    gains: [f64; BETTORS],
    doublings: [u64; BETTORS],
}

impl Bets {
    const NONE: Self = Self {
        count: 0,
        by_stage: Vec::new(),
        gains: [1.0; BETTORS],
        doublings: [0; BETTORS],
    };

    fn add(&mut self, stage: usize, stakes: &Stakes, x: f64) {
        self.count += 1;
        self.by_stage.resize(stage + 1, 0.0);
        self.by_stage[stage] += 1.0;
        for (bettor, gain) in self.gains.iter_mut().enumerate() {
            *gain *= 1.0 + stakes[bettor] * x;
            if *gain > HUGE {
                *gain /= HUGE;
                self.doublings[bettor] += DOUBLINGS;
            }
        }
    }
}
