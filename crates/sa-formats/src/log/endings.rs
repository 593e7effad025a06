//! Telling an ending from a time limit.

use foldhash::{HashMap, HashSet};

use super::{
    LogFault, TimeLimit,
    rows::{EndFlag, LogRow, LogShape},
    states::StateSet,
};
use crate::error::Failure;

/// Where a row led: its next state or, if that is not known, its own state and action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Landing {
    State(u32),
    Pair(u32, u32),
}

/// Which flagged rows are endings, where their flags do not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct EndingRules {
    /// The landings that show a row at the time limit to be an ending all the same.
    pub true_ends: HashSet<Landing>,
    /// Whether `done` is an ending even beside `truncated`.
    pub done_is_ending: bool,
    /// Whether the log's first episode met the time limit, having begun before the log did.
    pub first_is_cut: bool,
    /// Whether `terminated` may mark time limits, at steps that are not known.
    pub doubts_flag: bool,
    /// A step at which every row is left out, as only some outcomes are known there. To count only
    /// those would favour them.
    pub skipped_step: Option<u64>,
}

/// The steps at which episodes ended in one landing.
#[derive(Clone, Copy)]
struct StepSpan {
    earliest: u64,
    latest: u64,
    line: usize,
}

/// What the rows show about how episodes stop. A step of 0 is one that is not known.
#[derive(Default)]
pub(super) struct Endings {
    pub longest: u64,
    /// The states, and if need be the pairs, that an episode has gone on from.
    pub continued: StateSet,
    pub continued_pairs: HashSet<Landing>,
    pub acted: StateSet,
    /// How many episodes were flagged as ended at each step.
    ended_at: HashMap<u64, u64>,
    spans: HashMap<Landing, StepSpan>,
    /// The end of the log's first episode, whose steps may not all be in the log.
    first: Option<(Landing, StepSpan)>,
    with_both_flags: HashSet<Landing>,
    is_cut_without_end: bool,
    /// The last step at which an episode stopped with its next state unknown.
    pub latest_loss: u64,
    /// The last step at which a row had no flag.
    pub latest_unflagged: u64,
}

impl Endings {
    /// Notes a row that has a flag.
    pub fn flagged(&mut self, row: &LogRow, landing: Landing, step: u64, is_first_episode: bool) {
        self.is_cut_without_end |= !row.ended;
        if row.ended && row.cut {
            self.with_both_flags.insert(landing);
        } else if row.ended {
            *self.ended_at.entry(step).or_default() += 1;
            let span = StepSpan {
                earliest: step,
                latest: step,
                line: row.line,
            };
            if is_first_episode {
                self.first = Some((landing, span));
            } else {
                widen(&mut self.spans, landing, span);
            }
        }
    }

    fn goes_on(&self, landing: Landing) -> bool {
        match landing {
            Landing::State(state) => self.continued.contains(state) || self.acted.contains(state),
            pair => self.continued_pairs.contains(&pair),
        }
    }

    fn ended_at(&self, step: u64) -> u64 {
        self.ended_at.get(&step).copied().unwrap_or(0)
    }

    /// The rules for this log, or the question that it raises.
    pub fn judge(
        &self,
        shape: &LogShape,
        limit: TimeLimit,
        has_ends: bool,
    ) -> Result<EndingRules, Failure> {
        let mut rules = EndingRules::default();
        let mut spans = self.spans.clone();
        let is_doubtful = |&(landing, span): &(Landing, StepSpan)| {
            self.goes_on(landing) && span.latest < self.longest
        };
        if let Some((landing, span)) = self.first.filter(|first| !is_doubtful(first)) {
            widen(&mut spans, landing, span);
        }
        if self.latest_loss == self.longest && self.longest > 0 && self.ended_at(self.longest) > 0 {
            rules.skipped_step = Some(self.longest);
        }
        let steps_unknown = || LogFault::StepsUnknown {
            heading: shape.end_heading.clone(),
        };
        // Where every episode has one step, there is no limit to hide.
        let stops_anywhere =
            !self.continued.is_empty() && spans.keys().any(|&landing| self.goes_on(landing));
        // A lone `terminated` means what it says, unless a limit is declared or the longest episodes stop all
        // over the place. One such state is no evidence: the next state of an ending is often a mere filler.
        let ordinary_stops = spans
            .iter()
            .filter(|&(&landing, span)| span.latest == self.longest && self.goes_on(landing));
        let has_limit = matches!(limit, TimeLimit::Steps(_));
        let could_hide_one =
            self.latest_unflagged < self.longest || self.longest == 0 && stops_anywhere;
        let is_suspect = could_hide_one && (has_limit || ordinary_stops.count() > 1);
        let end_flag = match shape.end_flag {
            EndFlag::Terminated if shape.has_cut => EndFlag::Terminated,
            EndFlag::Terminated if is_suspect => {
                rules.doubts_flag = self.longest == 0;
                EndFlag::Done
            }
            other => other,
        };
        match (end_flag, shape.has_cut, limit) {
            (EndFlag::Done, true, _) if self.with_both_flags.is_empty() => {}
            (EndFlag::Done, true, _) if self.is_cut_without_end => rules.done_is_ending = true,
            (EndFlag::Done, true, _) if !shape.marks_timeouts => {
                let is_true_end =
                    |landing: &&Landing| spans.contains_key(landing) && !self.goes_on(**landing);
                rules.true_ends = self
                    .with_both_flags
                    .iter()
                    .filter(is_true_end)
                    .copied()
                    .collect();
            }
            (EndFlag::Done, false, TimeLimit::Unknown) if self.longest > 0 => {
                self.refuse_hidden_limit(&spans, shape)?
            }
            (EndFlag::Done, false, TimeLimit::Unknown) if stops_anywhere => {
                return Err(steps_unknown().into());
            }
            // A limit that no episode reaches may be the wrong one.
            (EndFlag::Done, false, TimeLimit::Steps(limit))
                if (1..limit).contains(&self.longest) =>
            {
                self.refuse_hidden_limit(&spans, shape)?
            }
            (EndFlag::Done, false, TimeLimit::Steps(_)) if self.longest == 0 && !has_ends => {
                return Err(steps_unknown().into());
            }
            (EndFlag::Done | EndFlag::Terminated, false, TimeLimit::Steps(limit)) => {
                let mut ends_anywhere = false;
                for (&landing, span) in &spans {
                    let has_ended_earlier = span.earliest < limit;
                    let is_unclear = matches!(landing, Landing::Pair(..))
                        || has_ended_earlier && self.goes_on(landing);
                    ends_anywhere |= has_ended_earlier && self.goes_on(landing);
                    if span.latest == limit && is_unclear {
                        rules.skipped_step = Some(limit);
                    } else if span.latest == limit && has_ended_earlier {
                        rules.true_ends.insert(landing);
                    }
                }
                let is_a_state = |(landing, _): &(Landing, StepSpan)| {
                    matches!(landing, Landing::State(_)) || !spans.contains_key(landing)
                };
                rules.first_is_cut = end_flag == EndFlag::Done
                    && self
                        .first
                        .filter(is_doubtful)
                        .is_some_and(|first| is_a_state(&first))
                    && self.ended_at(limit) > 0
                    && !ends_anywhere;
            }
            _ => {}
        }
        Ok(rules)
    }

    /// A time limit shows as episodes that stop at the greatest length, in states that end no others.
    fn refuse_hidden_limit(
        &self,
        spans: &HashMap<Landing, StepSpan>,
        shape: &LogShape,
    ) -> Result<(), Failure> {
        /// A task whose episodes all take fewer steps is more likely just short.
        const USUAL_LIMIT: u64 = 10;
        /// So many episodes of the greatest length, and twice those just shorter, are no accident.
        const PILE: u64 = 5;
        let step = self.longest;
        let episodes = self.ended_at(step);
        let longest: Vec<_> = spans
            .iter()
            .filter(|(_, span)| span.latest == step)
            .collect();
        let only_then: Vec<_> = longest
            .iter()
            .filter(|(_, span)| span.earliest == step)
            .collect();
        // One pair may end an episode by chance where it did not before.
        let is_telling = |landing: Landing| {
            self.goes_on(landing) && (episodes > 1 || matches!(landing, Landing::State(_)))
        };
        let just_shorter = self
            .ended_at(step - 1)
            .max(self.ended_at(step.saturating_sub(2)));
        let piles_up = episodes >= PILE && episodes > 2 * just_shorter;
        let is_hidden = only_then.iter().any(|(landing, _)| is_telling(**landing))
            || only_then.len() > 1 && step >= USUAL_LIMIT
            || piles_up && longest.iter().any(|(landing, _)| self.goes_on(**landing));
        match longest.iter().map(|(_, span)| span.line).min() {
            Some(line) if is_hidden && step > 1 => Err(Failure::on_line(
                line,
                LogFault::HiddenTimeLimit {
                    heading: shape.end_heading.clone(),
                    step,
                    episodes,
                },
            )),
            _ => Ok(()),
        }
    }

    /// Whether episodes were taken to end, before any time limit, in states that others go on from.
    pub fn ends_in_ordinary_states(&self) -> bool {
        let is_ordinary = |landing: Landing| matches!(landing, Landing::State(state) if self.continued.contains(state));
        self.spans
            .iter()
            .any(|(&landing, span)| span.earliest < self.longest && is_ordinary(landing))
    }
}

fn widen(spans: &mut HashMap<Landing, StepSpan>, landing: Landing, new: StepSpan) {
    let span = spans.entry(landing).or_insert(new);
    span.earliest = span.earliest.min(new.earliest);
    if new.latest > span.latest {
        span.latest = new.latest;
        span.line = new.line;
    }
}
