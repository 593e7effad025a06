//! Tests of what every bound assumes: that an outcome depends on its state and action alone.
//!
//! Each pair's samples are split in two, by time or by the state that came before. The two parts must
//! agree on the probability of each next state, and on the mean reward. A step that was cut off is taken to
//! have gone wherever makes them agree the most.

use libm::log;
use rayon::slice::ParallelSliceMut;
use sa_theory::mean::{excess, fixed_level, regret};
use serde::{Deserialize, Serialize};

use super::{
    counted::{Counted, without_actions},
    levels::divisor,
};
use crate::{
    Counts, Declaration, ExperienceError, Interval, Subject,
    counts::{NO_STATE, Sums},
};

/// If the assumptions hold, the tests ever report a violation with at most this probability.
pub const FALSE_ALARM: f64 = 1e-6;

/// How a pair's samples were split.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    /// Those among so many first steps, against the later ones.
    FirstSteps(u64),
    /// Those that followed a step in this state, against the others.
    After(u32),
    /// Those that began an episode, against the others.
    AtStart,
}

/// What two parts of a pair's samples disagree on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disagreement {
    /// The probability of this next state, or of the end.
    Next(Option<u32>),
    /// The mean reward.
    Reward,
}

/// Proof that a pair's outcomes are not fresh draws from one distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// The state.
    pub state: u32,
    /// The action, or `None` if it is the behaviour in this state that is not one fixed policy.
    pub action: Option<u32>,
    /// How its samples were split.
    pub split: Split,
    /// What the two parts disagree on.
    pub on: Disagreement,
    /// Its value in the part that the split names.
    pub inside: f64,
    /// Its value in the other samples.
    pub outside: f64,
}

/// Looks for a pair whose outcomes drift, or depend on the previous state. It finds none if the order of
/// the steps is not known.
///
/// For [`Subject::Logged`] it also tests that the behaviour was one fixed policy. However often it is
/// called as the counts grow, its false-alarm rate is at most [`FALSE_ALARM`].
///
/// # Errors
///
/// If the declaration is malformed, or the counts contradict it.
pub fn test_assumptions(
    counts: &Counts,
    declared: &Declaration,
    subject: &Subject,
) -> Result<Option<Violation>, ExperienceError> {
    let found = clearest(counts, &Counted::new(counts, declared, 0)?);
    if found.is_some() || *subject != Subject::Logged {
        return Ok(found);
    }
    let (merged, as_one) = without_actions(counts, declared);
    let found = clearest(&merged, &Counted::new(&merged, &as_one, 0)?);
    Ok(found.map(|violation| Violation {
        action: None,
        ..violation
    }))
}

/// Claim B15. The violation with the strongest evidence.
fn clearest(counts: &Counts, model: &Counted) -> Option<Violation> {
    let mut totals = vec![Sums::default(); model.edges.len()];
    for (index, outcome) in counts.outcomes.iter().enumerate() {
        let (edge, sums) = model.place(index as u32, outcome.rewards.sums);
        totals[edge] = sums;
    }
    // It is halved for the behaviour, for the two kinds of split, and for the two things compared.
    let share = FALSE_ALARM / 8.0 / model.clips() / divisor(None, model.pairs.len());
    let mut pair_of = Vec::with_capacity(model.edges.len());
    for pair in 0..model.pairs.len() {
        pair_of.resize(model.edge_range(pair).end, pair as u32);
    }
    let tests = || Tests {
        model,
        totals: &totals,
        pair_of: &pair_of,
        clearest: None,
    };
    let found = rayon::join(
        || tests().by_time(counts, share),
        || tests().by_previous_state(counts, share),
    );
    match found {
        (Some(one), Some(other)) if other.0 > one.0 => Some(other.1),
        (one, other) => one.or(other).map(|(_, violation)| violation),
    }
}

/// A violation after its evidence, as a multiple of what was needed.
type Finding = (f64, Violation);

struct Tests<'a> {
    model: &'a Counted,
    /// By edge: the sums of all its samples, and its pair.
    totals: &'a [Sums],
    pair_of: &'a [u32],
    clearest: Option<Finding>,
}

impl Tests<'_> {
    /// Compares the samples up to the end of each epoch with the later ones.
    fn by_time(mut self, counts: &Counts, share: f64) -> Option<Finding> {
        let model = self.model;
        let mut before = vec![Sums::default(); model.edges.len()];
        let mut has_grown = vec![false; model.pairs.len()];
        let mut steps = 0.0;
        for (epoch, place) in counts.epochs().iter().zip(1..) {
            for &(outcome, sums) in &epoch.outcomes {
                let (edge, sums) = model.place(outcome, sums);
                before[edge].add(sums, 1.0);
                has_grown[self.pair_of[edge] as usize] = true;
                steps += sums.count;
            }
            let split = Split::FirstSteps(steps as u64);
            let share = share / divisor(None, place);
            for (pair, has_grown) in has_grown.iter_mut().enumerate() {
                // The same split again, with a smaller share, could only be less clear.
                if std::mem::take(has_grown) && model.pairs[pair].samples >= FEWEST_SAMPLES {
                    self.compare(pair, &before[model.edge_range(pair)], split, share);
                }
            }
        }
        self.clearest
    }

    /// Compares the samples that followed each state with the others.
    fn by_previous_state(mut self, counts: &Counts, share: f64) -> Option<Finding> {
        struct Context {
            pair: u32,
            previous: u32,
            edge: usize,
            sums: Sums,
        }
        let entries = counts.history.iter().flat_map(|history| &history.contexts);
        let placed = entries.map(|(&(outcome, previous), &sums)| {
            let (edge, sums) = self.model.place(outcome, sums);
            let pair = self.pair_of[edge];
            Context {
                pair,
                previous,
                edge,
                sums,
            }
        });
        let is_tested = |it: &Context| self.model.pairs[it.pair as usize].samples >= FEWEST_SAMPLES;
        let mut contexts: Vec<_> = placed.filter(is_tested).collect();
        contexts.par_sort_unstable_by_key(|it| u64::from(it.pair) << 32 | u64::from(it.previous));

        let mut inside = Vec::new();
        for of_pair in contexts.chunk_by(|a, b| a.pair == b.pair) {
            let pair = of_pair[0].pair as usize;
            let edges = self.model.edge_range(pair);
            let groups = of_pair.chunk_by(|a, b| a.previous == b.previous);
            let share = share / divisor(None, groups.clone().count());
            // Leaving a test out is safe. This keeps the work in proportion to the steps.
            let is_ample = |group: &&[Context]| {
                group.iter().map(|it| it.sums.count).sum::<f64>() >= edges.len() as f64 / 16.0
            };
            for group in groups.filter(is_ample) {
                inside.clear();
                inside.resize(edges.len(), Sums::default());
                for context in group {
                    inside[context.edge - edges.start] = context.sums;
                }
                let split = match group[0].previous {
                    NO_STATE => Split::AtStart,
                    previous => Split::After(previous),
                };
                self.compare(pair, &inside, split, share);
            }
        }
        self.clearest
    }

    /// Claim B15. Compares some of a pair's samples, given by edge, with the rest. Each of the two comparisons gives
    /// a false alarm with probability at most `share`.
    fn compare(&mut self, pair: usize, inside: &[Sums], split: Split, share: f64) {
        let model = self.model;
        let totals = &self.totals[model.edge_range(pair)];
        let all = model.pairs[pair].samples;
        let part: f64 = inside.iter().map(|sums| sums.count).sum();
        let rest = all - part;
        if part == 0.0 || rest == 0.0 {
            return;
        }
        let mut report = |strength: f64, on, inside, outside| {
            if strength > self.clearest.map_or(1.0, |(strongest, _)| strongest) {
                let (state, action) = (model.pairs[pair].state, Some(model.pairs[pair].action));
                self.clearest = Some((
                    strength,
                    Violation {
                        state,
                        action,
                        split,
                        on,
                        inside,
                        outside,
                    },
                ));
            }
        };

        let edges = model.edges_of(pair);
        let mut rewards = [Sums::default(); 2];
        let mut seen = Interval::EMPTY;
        let cut_offs = edges
            .iter()
            .position(|edge| edge.is_cut_off)
            .map_or([0.0; 2], |place| {
                [
                    inside[place].count,
                    totals[place].count - inside[place].count,
                ]
            });
        for ((edge, &inside), &total) in edges.iter().zip(inside).zip(totals) {
            let outside = total.less(inside);
            rewards[0].add(inside.shifted(edge.base - edges[0].base), 1.0);
            rewards[1].add(outside.shifted(edge.base - edges[0].base), 1.0);
            seen = seen.hull(edge.seen);
            let next = Some(edge.next).filter(|&next| next as usize != model.end());
            let may_be_hidden = next.is_some() || model.known.cut_offs_may_end;
            let hidden = if may_be_hidden { cut_offs } else { [0.0; 2] };
            let nearest = nearest_counts([inside.count, outside.count], hidden, [part, rest]);
            let Some([within, without]) = nearest.filter(|_| !edge.is_cut_off) else {
                continue;
            };
            let (first, second) = (within / part, without / rest);
            let both = (within + without) / all;
            // Pearson's statistic is at least the log-likelihood ratio, and needs no logarithm.
            let pearson = (first - second).powi(2) * part * rest / (all * both * (1.0 - both));
            if pearson > LEAST_LEVEL {
                let needed = regret(2.0, part) + regret(2.0, rest) - log(share);
                let ratio = fit(within, part) + fit(without, rest) - fit(within + without, all);
                let evidence = ratio + fit(total.count, all) - fit(total.count - 1.0, all - 1.0);
                report(evidence / needed, Disagreement::Next(next), first, second);
            }
        }

        let [first, second] = rewards;
        let apart = first.mean() - second.mean();
        if apart * apart <= LEAST_LEVEL * (first.variance() / part + second.variance() / rest) {
            return;
        }
        // How far a part's true mean can lie from its own, towards the other's.
        let room = |sums: Sums, sign: f64| {
            (model.pairs[pair].rewards * sign).high - sign * (edges[0].base + sums.mean())
        };
        // That is at least so far, as some of its outcomes may never have been drawn.
        let least = |sums: Sums, sign| room(sums, sign) * LEAST_LEVEL / (sums.count + LEAST_LEVEL);
        if apart.abs() <= least(first, -apart.signum()) + least(second, apart.signum()) {
            return;
        }
        let reach = |sums: Sums, sign: f64| {
            let mean = sign * (edges[0].base + sums.mean());
            let rounding =
                4.0 * model.pairs[pair].rounding * all / sums.count + 1e-12 * seen.magnitude();
            let variance = sums.variance() + 4.0 * rounding * seen.width();
            excess(
                variance,
                (seen * sign).high - mean,
                room(sums, sign),
                fixed_level(sums.count, share / 2.0) / sums.count,
            ) + rounding
                + model.pairs[pair].bias
        };
        let needed = reach(first, -apart.signum()) + reach(second, apart.signum());
        let shown = |sums: Sums| model.known.sign * (edges[0].base + sums.mean());
        report(
            apart.abs() / needed,
            Disagreement::Reward,
            shown(first),
            shown(second),
        );
    }
}

/// Every test needs more evidence than this: the logarithm of one over the false-alarm rate.
const LEAST_LEVEL: f64 = 13.8;

/// No split of fewer samples can give that much.
const FEWEST_SAMPLES: f64 = LEAST_LEVEL;

/// Claim B15 with cut-offs. The counts of a next state in two parts whose shares are nearest, if each may have so
/// many more `hidden`. There are none if the shares can be equal.
fn nearest_counts(shown: [f64; 2], hidden: [f64; 2], samples: [f64; 2]) -> Option<[f64; 2]> {
    let most = [shown[0] + hidden[0], shown[1] + hidden[1]];
    if shown[0] / samples[0] > most[1] / samples[1] {
        Some([shown[0], most[1]])
    } else {
        (shown[1] / samples[1] > most[0] / samples[0]).then_some([most[0], shown[1]])
    }
}

/// `f(k, n)` of claim B15. The largest log-likelihood of so many successes in so many trials.
fn fit(successes: f64, trials: f64) -> f64 {
    let term = |count: f64| {
        if count > 0.0 {
            count * log(count / trials)
        } else {
            0.0
        }
    };
    term(successes) + term(trials - successes)
}
