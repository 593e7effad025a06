//! What each pair led to, by which some rows are seen to be unlike the rest.

use std::hash::Hash;

use foldhash::HashMap;

use super::rows::LogRow;

/// Evidence counts once chance alone would give it less often than this.
pub(super) const FALSE_ALARM: f64 = 1e-3;

/// A row, without its place and with only as much of its reward as tells a false step from a true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Outcome {
    pub state: u32,
    pub action: u32,
    pub next: u32,
    pub pays: bool,
    pub ended: bool,
    pub cut: bool,
}

impl Outcome {
    #[inline]
    fn of(row: &LogRow) -> Self {
        Self {
            state: row.state,
            action: row.action,
            next: row.next,
            pays: row.reward != 0.0,
            ended: row.ended,
            cut: row.cut,
        }
    }

    pub fn pair(self) -> (u32, u32) {
        (self.state, self.action)
    }

    pub fn is_flagged(&self) -> bool {
        self.ended || self.cut
    }
}

/// How often each outcome came up in the first rows of a log.
#[derive(Default)]
pub(super) struct Outcomes {
    counts: HashMap<Outcome, u64>,
    pub rows: u64,
}

impl Outcomes {
    pub fn add<'a>(&mut self, rows: impl Iterator<Item = &'a LogRow>) {
        for row in rows {
            self.rows += 1;
            *self.counts.entry(Outcome::of(row)).or_default() += 1;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Outcome, f64)> {
        self.counts.iter().map(|(&it, &count)| (it, count as f64))
    }

    /// Whether `rows` lead somewhere else than the other rows of their pairs, as resets do. Outcomes are compared
    /// by what `seen` makes of them, and left aside if that is nothing.
    ///
    /// It bets on each row that its outcome is one that the earlier ones had, among those that its pair has shown.
    /// The odds are the pair's own frequencies. If the rows are like the rest, the bets are fair, and by Ville's
    /// inequality they multiply the stake by `1/FALSE_ALARM` with at most that chance.
    pub fn are_unlike<T: Copy + Eq + Hash>(
        &self,
        rows: &[LogRow],
        seen: impl Fn(Outcome) -> Option<T>,
    ) -> bool {
        let mut by_pair: HashMap<_, HashMap<T, f64>> = HashMap::default();
        by_pair.extend(rows.iter().map(|row| (row.pair(), HashMap::default())));
        for (it, count) in self.iter() {
            if let Some((outcomes, own)) = by_pair.get_mut(&it.pair()).zip(seen(it)) {
                *outcomes.entry(own).or_default() += count;
            }
        }
        let mut earlier: HashMap<_, f64> = HashMap::default();
        let mut log_wealth = 0.0;
        rows.iter().any(|row| {
            let Some(own) = seen(Outcome::of(row)) else {
                return false;
            };
            let outcomes = &by_pair[&row.pair()];
            if let Some(count) = outcomes.get(&own) {
                let weight = |outcome| 0.5 + earlier.get(outcome).unwrap_or(&0.0);
                let bet = weight(&own) / outcomes.keys().map(weight).sum::<f64>();
                log_wealth += (bet * outcomes.values().sum::<f64>() / count).ln();
            }
            *earlier.entry(own).or_default() += 1.0;
            log_wealth > -FALSE_ALARM.ln()
        })
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        for (&outcome, count) in &other.counts {
            *self.counts.entry(outcome).or_default() += count;
        }
    }

    /// The chance that a row is flagged as ended, if that depends only on its `cause`.
    pub fn hazards<T: Eq + Hash>(&self, cause: impl Fn(Outcome) -> T) -> impl Fn(&LogRow) -> f64 {
        let mut tallies: HashMap<T, (f64, f64)> = HashMap::default();
        for (it, count) in self.iter() {
            let (ended, all) = tallies.entry(cause(it)).or_default();
            *ended += if it.ended { count } else { 0.0 };
            *all += count;
        }
        move |row| {
            let tally = tallies.get(&cause(Outcome::of(row)));
            tally.map_or(1.0, |(ended, all)| ended.max(1.0) / all)
        }
    }

    /// The chance that all of `rows` are. The least likely is taken as given, as the longest episode has to end somehow.
    pub fn chance_of_endings<T: Eq + Hash>(
        &self,
        rows: &[LogRow],
        cause: impl Fn(Outcome) -> T,
    ) -> f64 {
        let chance = self.hazards(cause);
        let mut chances: Vec<_> = rows.iter().map(chance).collect();
        chances.sort_by(f64::total_cmp);
        chances.iter().skip(1).product()
    }
}
