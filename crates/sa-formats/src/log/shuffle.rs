//! Noticing a shuffle in a log that has neither next states nor times.
//!
//! Each next state is then read from the next row, so a shuffle would give the steps of another
//! problem. No row can contradict the one before it, and all the evidence is indirect.

use foldhash::HashMap;

use super::{LogFault, evidence::Evidence, shuffle_signs::ENOUGH};
use crate::table::codes::MISSING;

/// Refuses a log that shows any of the signs.
pub(super) fn check(evidence: &Evidence) -> Result<(), LogFault> {
    let Evidence { scatter, order, .. } = evidence;
    let flags_come_last = 4 * scatter.after_flag < scatter.flags;
    let is_uneven = scatter.later_rows >= ENOUGH && 3 * scatter.uneven > scatter.later_rows;
    let signs = [
        (
            is_uneven && 4 * order.id_falls > order.id_rises && !flags_come_last,
            "the rows of each episode are scattered through the log",
        ),
        (
            order.id_falls >= ENOUGH / 4 && order.id_rises == 0 && !flags_come_last,
            "the episodes run backwards",
        ),
        (
            evidence.blocks.are_sorted(),
            "they are sorted by state or by reward",
        ),
        (
            are_independent(evidence),
            "each row's state seems independent of the row before",
        ),
    ];
    match signs.into_iter().find(|&(is_shown, _)| is_shown) {
        Some((_, sign)) => Err(LogFault::Shuffled { sign }),
        None => Ok(()),
    }
}

/// Whether Pearson's test finds no dependence of the next state on the pair, though it had the steps to. Episode
/// ids show a shuffle by where they lie, and so spare a process whose states truly are independent.
fn are_independent(evidence: &Evidence) -> bool {
    /// With fewer steps, or fewer outside the commonest state, a true dependence is easily missed.
    const FEWEST: f64 = 500.0;
    const FEWEST_ELSEWHERE: f64 = 100.0;
    let mut counts: HashMap<_, f64> = HashMap::default();
    for (it, count) in evidence.outcomes.iter() {
        if !it.is_flagged() && it.next != MISSING {
            *counts.entry((Some(it.pair()), it.next)).or_default() += count;
        }
    }
    let steps: f64 = counts.values().sum();
    let starts = evidence.later_starts.iter();
    counts.extend(starts.map(|(&state, &count)| ((None, state), count)));

    let mut by_pair: HashMap<_, f64> = HashMap::default();
    let mut by_state: HashMap<_, f64> = HashMap::default();
    for (&(pair, state), count) in &counts {
        *by_pair.entry(pair).or_default() += count;
        *by_state.entry(state).or_default() += count;
    }
    let total: f64 = counts.values().sum();
    let commonest = by_state.values().copied().fold(0.0, f64::max);
    let has_ids = evidence.order.id_rises + evidence.order.id_falls > 0;
    if has_ids || steps < FEWEST || total - commonest < FEWEST_ELSEWHERE {
        return false;
    }
    let shares = counts
        .iter()
        .map(|((pair, state), count)| count * count / (by_pair[pair] * by_state[state]));
    let statistic = total * (shares.sum::<f64>() - 1.0);
    let freedom = (by_pair.len() - 1) as f64 * (by_state.len() - 1) as f64;
    let deviation = (2.0 * freedom).sqrt();
    total >= 20.0 * deviation && statistic < freedom + 5.0 * deviation
}
