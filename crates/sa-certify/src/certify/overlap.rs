//! Whether two inputs hold the same draws, or only steps that are alike by chance.
//!
//! Evidence is in bits: fresh draws would agree so well with a probability of about 2 to the minus that.

use std::collections::{BTreeMap, BTreeSet};

use sa_formats::log::KeyedRows;

use super::fingerprint::{CountedLog, MANY_LOGS, SHORTEST_BEGINNING};

/// So many bits show a copy of the steps in their order, or of rows with their keys.
const SURE: f64 = 20.0;

/// So many show a copy of the totals. Their bits leave out that the pairs were tried equally often too.
const LIKELY: f64 = 7.0;

/// Logs of so many steps are copies if there is no other log beside them.
const SHORTEST_COPY: u64 = 10;

/// Two cuts of one log may differ in so many keys, at their edges. Each counts against the evidence.
const MOST_DIFFERENCES: usize = 2;
const BITS_OF_A_DIFFERENCE: f64 = 10.0;

/// The logs of some inputs, each with the number of its input. Those of one input are not compared.
pub(super) struct Logs<'a>(pub Vec<(usize, &'a CountedLog)>);

impl Logs<'_> {
    /// Two inputs that share draws, and which in words.
    pub fn overlap(&self) -> Option<(usize, usize, String)> {
        let found = self.shared_mark().or_else(|| self.copy());
        let (one, other, what) = found.or_else(|| self.shared_rows())?;
        Some((self.0[one].0, self.0[other].0, what))
    }

    /// For each thing that several logs have: their places.
    fn groups<'s, K: Ord, I: IntoIterator<Item = K>>(
        &'s self,
        things: impl Fn(&'s CountedLog) -> I,
    ) -> impl Iterator<Item = (K, Vec<usize>)> {
        let mut groups: BTreeMap<K, Vec<usize>> = BTreeMap::new();
        let has_rivals = self.0.iter().any(|it| it.0 != self.0[0].0);
        for (place, &(_, log)) in self.0.iter().enumerate().filter(|_| has_rivals) {
            for thing in things(log) {
                groups.entry(thing).or_default().push(place);
            }
        }
        groups.into_iter().filter(|(_, group)| group.len() > 1)
    }

    /// The neighbours in a group that are of different inputs.
    fn rivals(&self, group: &[usize]) -> impl Iterator<Item = (usize, usize)> {
        let neighbours = group.windows(2).map(|two| (two[0], two[1]));
        neighbours.filter(|&(one, other)| self.0[one].0 != self.0[other].0)
    }

    /// The evidence that so many of the logs are copies, if each agrees with the first by so many bits. It allows
    /// for the number of ways to choose them.
    fn evidence(&self, equal: usize, bits: f64) -> f64 {
        let ways = (0..equal).map(|taken| (self.0.len() - taken) as f64 / (equal - taken) as f64);
        (equal - 1) as f64 * bits - ways.map(libm::log2).sum::<f64>()
    }

    fn shared_mark(&self) -> Option<(usize, usize, String)> {
        self.groups(|log| &log.identity).find_map(|(mark, group)| {
            let (one, other) = self.rivals(&group).next()?;
            let what = match mark.strip_prefix("seed ") {
                Some(seed) => format!("random numbers of the seed {seed}"),
                None => {
                    "the same random numbers, as a monitor and its copy or checkpoint do".into()
                }
            };
            Some((one, other, what))
        })
    }

    /// Logs that are equal, in order or as totals. Live runs with marks of their own need more evidence than others.
    fn copy(&self) -> Option<(usize, usize, String)> {
        let are_marked =
            |group: &[usize]| group.iter().all(|&it| !self.0[it].1.identity.is_empty());
        let in_order = self.groups(|log| [(log.steps, &log.fingerprint)]);
        let in_order = in_order.filter(|((steps, _), group)| {
            let is_all = group.len() == self.0.len() && *steps >= SHORTEST_COPY;
            let is_long = *steps >= SHORTEST_BEGINNING && self.0.len() < MANY_LOGS;
            let surprises = self.0[group[0]].1.surprises as f64;
            (is_long || is_all) && !are_marked(group)
                || self.evidence(group.len(), surprises) >= SURE
        });
        let as_totals = self.groups(|log| log.totals.as_ref().map(|it| it.hash));
        let as_totals = as_totals.filter(|(_, group)| {
            let totals = group.iter().filter_map(|&it| self.0[it].1.totals);
            let bits = totals.map(|it| it.bits).fold(0.0, f64::max);
            self.evidence(group.len(), bits) >= if are_marked(group) { SURE } else { LIKELY }
        });
        let groups = in_order.map(|it| it.1).chain(as_totals.map(|it| it.1));
        let mut groups = groups.chain(self.given_again());
        let (one, other) = groups.find_map(|group| self.rivals(&group).next())?;
        let log = self.0[one].1;
        Some((
            one,
            other,
            format!("the {} steps of {}", log.steps, log.name),
        ))
    }

    /// Short logs are known again by their names, if that holds of all the logs in some saved counts.
    fn given_again(&self) -> Vec<Vec<usize>> {
        let groups = self.groups(|log| [(&log.name, log.steps, &log.fingerprint)]);
        let groups: Vec<_> = groups.map(|(_, group)| group).collect();
        let shared = groups.iter().filter(|it| self.rivals(it).next().is_some());
        let shared: BTreeSet<_> = shared.flatten().collect();
        let mut is_whole = BTreeMap::new();
        for (place, (input, log)) in self.0.iter().enumerate() {
            let is_known = shared.contains(&place) && log.is_saved && log.identity.is_empty();
            *is_whole.entry(input).or_insert(true) &= is_known;
        }
        let has_whole = |group: &Vec<usize>| group.iter().any(|&it| is_whole[&self.0[it].0]);
        groups.into_iter().filter(has_whole).collect()
    }

    /// Logs that have equal rows wherever they have the same key.
    fn shared_rows(&self) -> Option<(usize, usize, String)> {
        let enough = SURE - self.evidence(2.min(self.0.len()).max(1), 0.0);
        for kind in 0..3 {
            let sample = |place: usize| &self.0[place].1.rows[kind][..];
            let mut suspects = BTreeSet::new();
            let equal = self.groups(|log| log.rows[kind].iter().map(|it| (it.key, it.content)));
            for (_, group) in equal {
                suspects.extend(self.rivals(&group));
            }
            let mut suspects = suspects.into_iter();
            let is_copy = |&(one, other): &_| agreement(sample(one), sample(other)) >= enough;
            if let Some((one, other)) = suspects.find(is_copy) {
                let what = "equal rows under the same row numbers, or episodes and times";
                return Some((one, other, what.into()));
            }
        }
        None
    }
}

/// The bits by which two samples agree on the keys that both have.
fn agreement(one: &[KeyedRows], other: &[KeyedRows]) -> f64 {
    let (mut bits, mut differences) = (0.0, 0);
    for mine in one {
        let Ok(place) = other.binary_search_by_key(&mine.key, |it| it.key) else {
            continue;
        };
        if mine.content == other[place].content {
            bits += f64::from(mine.bits.max(other[place].bits));
        } else if differences == MOST_DIFFERENCES {
            return 0.0;
        } else {
            (bits, differences) = (bits - BITS_OF_A_DIFFERENCE, differences + 1);
        }
    }
    bits
}
