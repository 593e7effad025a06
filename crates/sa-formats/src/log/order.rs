//! Sorting a log by time, and whether its episodes are in the order in which they happened.
//!
//! Rows that each continue the one before are in order. But that says nothing about the order of whole episodes,
//! nor about a log that stays in one state.

use foldhash::HashMap;
use rayon::slice::ParallelSliceMut;

use super::{LogFault, columns::LogShape, outcomes::FALSE_ALARM, rows::LogRow};
use crate::{
    error::Failure,
    table::codes::{MISSING, SPELT},
};

/// What sorting showed.
#[derive(Clone, Copy, Default)]
pub(super) struct Sorted {
    /// What the count of each episode's steps starts from, if there is such a count.
    pub first_step: Option<f64>,
    /// Whether the episodes went by ids that need not be in the order of time, as they do not count them.
    pub has_arbitrary_ids: bool,
    /// The line of a row that has the same track and time as another.
    pub tie: Option<usize>,
}

/// Sorts rows by time, or by episode and then time if each episode has its own clock. Ties keep the order of their lines.
pub(super) fn sort(rows: &mut [LogRow], shape: &LogShape) -> Result<Sorted, Failure> {
    let times = rows.iter().map(|row| row.time);
    let earliest = times.clone().fold(f64::INFINITY, f64::min);
    let restarts =
        (earliest == 0.0 || earliest == 1.0) && times.filter(|&t| t == earliest).count() > 1;
    let mut sorted = Sorted {
        first_step: (shape.counts_steps && restarts).then_some(earliest),
        ..Sorted::default()
    };
    let by_time = |a: &LogRow, b: &LogRow| a.time.total_cmp(&b.time);
    if shape.has_episode && restarts {
        let id = |row: &LogRow| (row.episode, row.worker);
        rows.par_sort_unstable_by(|a, b| {
            (id(a).cmp(&id(b))).then_with(|| by_time(a, b).then(a.line.cmp(&b.line)))
        });
        let count = rows.chunk_by(|a, b| a.episode == b.episode).count();
        let (least, greatest) = (rows[0].episode, rows[rows.len() - 1].episode);
        sorted.has_arbitrary_ids = greatest >= SPELT || (greatest - least) as usize >= 2 * count;
    } else {
        let place = |row: &LogRow| (row.track(), row.line);
        rows.par_sort_unstable_by(|a, b| by_time(a, b).then_with(|| place(a).cmp(&place(b))));
    }

    let is_tie = |two: &&[LogRow]| two[0].track() == two[1].track() && two[0].time == two[1].time;
    let is_copy = |two: &[LogRow]| two[0].is_copy_of(&two[1]);
    let mut ties = rows.windows(2).filter(is_tie);
    if let Some([first, second]) = ties.clone().next() {
        // Episodes without chance in them are alike, so without their ids a step is not known by its number.
        let names_steps = shape.has_episode && shape.counts_steps;
        let is_beyond_chance = || ties.clone().count() >= 20 && (!restarts || outcomes_vary(rows));
        if (names_steps || is_beyond_chance()) && ties.all(is_copy) {
            let fault = LogFault::RepeatedStep { first: first.line };
            return Err(Failure::on_line(second.line, fault));
        }
        sorted.tie = Some(second.line);
    }
    Ok(sorted)
}

/// Whether some pair has several outcomes.
fn outcomes_vary(rows: &[LogRow]) -> bool {
    let mut outcomes = HashMap::default();
    let mut rows = rows.iter();
    rows.any(|row| *outcomes.entry(row.pair()).or_insert(row.outcome()) != row.outcome())
}

/// Whether a sequence only rises or only falls, and how unlikely that is by chance.
#[derive(Default)]
pub(super) struct Trend {
    last: Option<f64>,
    pub rises: bool,
    pub falls: bool,
    /// The length of the sequence, and of the stretch of equal values that ends it.
    pub length: u64,
    pub tied: u64,
    /// The logarithm of the number of orders that its values could have had.
    log_orders: f64,
}

impl Trend {
    /// One that has gone both ways can show nothing more.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.rises && self.falls
    }

    #[inline]
    pub fn push(&mut self, value: f64) {
        if self.is_settled() {
            return;
        }
        // Sums differ in their last digits with the order of their terms.
        let last = self.last.replace(value).unwrap_or(value);
        let is_tied = (value - last).abs() <= 1e-13 * value.abs();
        self.rises |= !is_tied && value > last;
        self.falls |= !is_tied && value < last;
        self.length += 1;
        self.tied = if is_tied { self.tied + 1 } else { 1 };
        if self.tied < self.length {
            self.log_orders += (self.length as f64 / self.tied as f64).ln();
        }
    }

    /// Begins another sequence, which may be sorted the same way.
    fn restart(&mut self) {
        (self.last, self.length, self.tied) = (None, 0, 0);
    }

    pub fn only_rises(&self) -> bool {
        self.rises && !self.falls
    }

    /// Whether it is sorted, where a random order would be with a chance below `FALSE_ALARM/10`.
    pub fn is_sorted(&self) -> bool {
        self.rises != self.falls && self.log_orders > (20.0 / FALSE_ALARM).ln()
    }
}

/// Whether a sequence of states ever comes back to one that it has left.
#[derive(Default)]
pub(super) struct Groups {
    /// Each state's place among the different states so far, and the trend of those places.
    places: HashMap<u32, f64>,
    pub trend: Trend,
}

impl Groups {
    #[inline]
    pub fn push(&mut self, state: u32) {
        if self.trend.is_settled() {
            return;
        }
        let new = self.places.len() as f64 + 1.0;
        let place = *self.places.entry(state).or_insert(new);
        if place == new {
            // The groups could have come in any order.
            self.trend.log_orders -= new.ln();
        }
        self.trend.push(place);
    }
}

/// What shows whether whole episodes are in order.
#[derive(Default)]
pub(super) struct EpisodeOrder {
    /// How many have begun, how many of them at the times 0 and 1, and the times at which they did.
    pub episodes: u64,
    begun_at: [u64; 2],
    pub first_times: Trend,
    /// By worker: its latest episode id. Then how often a new id was higher, and how often not.
    latest_ids: HashMap<u32, u32>,
    pub id_rises: u64,
    pub id_falls: u64,
    /// Whether several run side by side, so that the short ones finish first.
    pub is_mixed: bool,
    lengths: Trend,
    returns: Trend,
    last_rewards: Trend,
    last_states: Groups,
    /// Whether a row has gone on to another state. Until then, the rewards, and those of each stretch of rows with one pair.
    pub has_moved: bool,
    last_pair: (u32, u32),
    rewards: Trend,
    rewards_of_pair: Trend,
}

impl EpisodeOrder {
    pub fn new_id(&mut self, row: &LogRow) {
        if let Some(latest) = self.latest_ids.insert(row.worker, row.episode) {
            self.id_rises += u64::from(row.episode > latest);
            self.id_falls += u64::from(row.episode <= latest);
        }
    }

    pub fn begin(&mut self, row: &LogRow) {
        self.episodes += 1;
        self.begun_at[0] += u64::from(row.time == 0.0);
        self.begun_at[1] += u64::from(row.time == 1.0);
        self.first_times.push(row.time);
    }

    pub fn episode(&mut self, last: &LogRow, steps: u64, total: f64) {
        self.lengths.push(steps as f64);
        self.returns.push(total);
        self.last_rewards.push(last.reward);
        let shows_state = last.next != MISSING;
        self.last_states.push(if shows_state {
            last.next
        } else {
            u32::from(last.ended)
        });
    }

    pub fn add_rows<'a>(&mut self, rows: impl Iterator<Item = &'a LogRow>) {
        for row in rows {
            if self.has_moved || self.rewards.is_settled() && self.rewards_of_pair.is_settled() {
                return;
            }
            self.has_moved = row.moves();
            if std::mem::replace(&mut self.last_pair, row.pair()) != row.pair() {
                self.rewards_of_pair.restart();
            }
            self.rewards.push(row.reward);
            self.rewards_of_pair.push(row.reward);
        }
    }

    /// The time at which most episodes begin, if it is 0 or 1, and whether all do. Each then has its own clock.
    pub fn first_step(&self) -> Option<(f64, bool)> {
        let first = usize::from(self.begun_at[0] == 0);
        let count = self.begun_at[first];
        (count > 1 && 2 * count > self.episodes).then_some((first as f64, count == self.episodes))
    }

    /// Whether the episodes are sorted by what they came to.
    pub fn are_sorted(&self) -> bool {
        let trends = [
            &self.lengths,
            &self.returns,
            &self.last_rewards,
            &self.last_states.trend,
        ];
        !self.is_mixed && trends.iter().any(|trend| trend.is_sorted())
    }

    /// Whether no row leaves its state, and the rows, or those of each pair, are sorted by their rewards.
    pub fn rows_are_sorted(&self) -> bool {
        !self.has_moved && (self.rewards.is_sorted() || self.rewards_of_pair.is_sorted())
    }
}
