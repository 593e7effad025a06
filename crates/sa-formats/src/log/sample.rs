//! Some consecutive rows of a log with their ignored columns, and what explains the breaks among them.

use foldhash::{HashMap, HashSet};

use super::{LogFault, columns::LogShape, outcomes::FALSE_ALARM, rows::LogRow};
use crate::{
    Role, dates,
    table::{Batch, Field},
};

/// Fewer rows may look alike by chance.
pub(super) const SEVERAL: usize = 5;

/// The most workers that may take turns.
const MOST_TURNS: usize = 1024;

/// A column that has no role.
pub(super) struct Ignored {
    pub heading: String,
    field: Field,
    /// By row: the place of its cell among the different `values`.
    pub cells: Vec<usize>,
    pub values: Vec<String>,
    places: HashMap<String, usize>,
}

impl Ignored {
    pub fn new(heading: String, field: Field) -> Self {
        Self {
            heading,
            field,
            cells: vec![],
            values: vec![],
            places: HashMap::default(),
        }
    }

    pub fn push(&mut self, batch: &Batch, row: usize) {
        let text = batch.id(self.field, row).unwrap_or_default();
        let place = self.places.get(&*text).copied().unwrap_or_else(|| {
            self.places.insert(text.to_string(), self.values.len());
            self.values.push(text.into_owned());
            self.values.len() - 1
        });
        self.cells.push(place);
    }

    /// Each of its values, if it has just two, as a flag has.
    pub fn two_values(&self) -> impl Iterator<Item = usize> {
        0..if self.values.len() == 2 { 2 } else { 0 }
    }

    /// By row, for each way of reading every cell as a number or a time. A date may begin with its day or its month.
    pub fn numbers(&self) -> impl Iterator<Item = Vec<f64>> {
        let readings = |text: &String| {
            let plain = text.parse().or(dates::instant(text.as_bytes())).ok();
            plain
                .map(|it| [it, f64::NAN])
                .or_else(|| dates::readings(text.as_bytes()))
        };
        let values: Option<Vec<_>> = self.values.iter().map(readings).collect();
        (0..2).filter_map(move |way| {
            let values = values.as_ref()?;
            let is_whole = values.iter().all(|value| !value[way].is_nan());
            is_whole.then(|| self.cells.iter().map(|&cell| values[cell][way]).collect())
        })
    }
}

/// How well each row of a sample continues the one before it.
#[derive(Default)]
struct Links {
    /// The places of the two rows at each break.
    breaks: Vec<(usize, usize)>,
    /// How many rows go on to another state and have a row after them, and how many of those rows are in that state.
    moves: usize,
    moves_continued: usize,
    /// How many rows follow a flag under the same episode id.
    reuses: usize,
}

impl Links {
    fn are_whole(&self) -> bool {
        self.breaks.is_empty() && self.moves_continued >= 2 * SEVERAL
    }
}

/// How the rows of a sample lie, if no column explains their breaks.
pub(super) enum Arrangement {
    /// They all continue one another.
    Whole,
    /// They do once so many workers are taken to give rows in turn.
    Turns(u32),
    /// They do once every episode is taken to stop at this step.
    Limited(u64),
    /// Nine in ten do.
    Broken,
    Shuffled,
}

pub(super) struct Sample {
    pub shape: LogShape,
    pub rows: Vec<LogRow>,
    pub ignored: Vec<Ignored>,
}

impl Sample {
    /// The links within each track, once the tracks are split by `part`. A row without one is left out.
    fn links(&self, part: impl Fn(usize) -> Option<usize>) -> Links {
        let mut latest = HashMap::default();
        let mut links = Links::default();
        for (place, row) in self.rows.iter().enumerate() {
            let Some(before) = part(place).and_then(|it| latest.insert((row.track(), it), place))
            else {
                continue;
            };
            let last = &self.rows[before];
            if last.is_flagged() {
                links.reuses += usize::from(self.shape.has_episode);
            } else if !self.shape.restarts(last.time, row.time) || last.leads_to(row) {
                links.moves += usize::from(last.moves());
                links.moves_continued += usize::from(last.moves() && last.leads_to(row));
                links
                    .breaks
                    .extend((!last.leads_to(row)).then_some((before, place)));
            }
        }
        links
    }

    /// How the rows lie, or the question that their breaks raise. `may_hide_endings` if nothing marks an ending.
    pub fn arrangement(&self, may_hide_endings: bool) -> Result<Arrangement, LogFault> {
        let links = self.links(|_| Some(0));
        if links.breaks.is_empty() {
            return Ok(Arrangement::Whole);
        }
        self.refuse_foreign_next_states(&links)?;
        for column in &self.ignored {
            if let Some(role) = self.role_that_explains(column, &links) {
                let heading = column.heading.clone();
                return Err(LogFault::ExplainedBreak { heading, role });
            }
        }
        self.refuse_other_rows(Links::are_whole)?;
        if let Some(workers) = self.turns() {
            return Ok(Arrangement::Turns(workers as u32));
        }
        let is_nearly_whole = links.moves > 0 && 10 * links.moves_continued >= 9 * links.moves;
        let is_in_order = is_nearly_whole || self.continues_beyond_chance(&links);
        if self.shape.has_episode {
            self.refuse_repeated_endings()?;
        } else {
            if let Some(limit) = self.time_limit(&links) {
                return Ok(Arrangement::Limited(limit as u64));
            }
            let states: HashSet<_> = self.rows.iter().map(|row| row.state).collect();
            let mut stops = links.breaks.iter().map(|&(last, _)| self.rows[last].next);
            let could_end = links.breaks.len() > 2 && stops.any(|next| states.contains(&next));
            if may_hide_endings && is_in_order && could_end {
                return Err(LogFault::UnflaggedStops);
            }
        }
        Ok(match is_nearly_whole {
            true => Arrangement::Broken,
            false => Arrangement::Shuffled,
        })
    }

    /// Refuses next states that the rows after them are not in, where the ids or the steps say that they should be.
    fn refuse_foreign_next_states(&self, links: &Links) -> Result<(), LogFault> {
        let states: HashSet<_> = self.rows.iter().map(|row| row.state).collect();
        let is_never_a_state = !self.rows.iter().any(|row| states.contains(&row.next));
        let is_consecutive = |&&(last, row): &&(usize, usize)| {
            self.shape.counts_steps && self.rows[row].time - self.rows[last].time == 1.0
        };
        let consecutive = links.breaks.iter().filter(is_consecutive).count();
        let are_most = self.shape.has_episode && 10 * consecutive > 9 * links.breaks.len();
        let is_contradicted = are_most && 2 * links.moves_continued < links.moves;
        let has_episodes = self.shape.has_episode || self.rows.iter().any(LogRow::is_flagged);
        if links.breaks.len() >= SEVERAL && (is_contradicted || is_never_a_state && has_episodes) {
            let heading = self.shape.next_heading.clone();
            return Err(LogFault::NextIsNoState { heading });
        }
        Ok(())
    }

    /// Refuses episode ids that end several times, always in the very same row.
    fn refuse_repeated_endings(&self) -> Result<(), LogFault> {
        let mut endings = HashMap::default();
        let mut copied = vec![];
        for row in self.rows.iter().filter(|row| row.is_flagged()) {
            match endings.insert(row.track(), row) {
                Some(first) if row.is_copy_of(first) => copied.push(first.line),
                Some(_) => return Ok(()),
                None => {}
            }
        }
        match copied.get(2 * SEVERAL) {
            Some(_) => Err(LogFault::RepeatedStep { first: copied[0] }),
            None => Ok(()),
        }
    }

    /// The role in which a column would leave no break.
    fn role_that_explains(&self, column: &Ignored, links: &Links) -> Option<Role> {
        for value in column.two_values() {
            let is_marked = |place: usize| column.cells[place] == value;
            let marked = (0..self.rows.len())
                .filter(|&place| is_marked(place))
                .count();
            let share = marked as f64 / self.rows.len() as f64;
            let chance = share.powf(links.breaks.len() as f64) * 4.0 * self.ignored.len() as f64;
            if chance >= FALSE_ALARM || self.is_fixed_by_pair(column) {
                continue;
            }
            if links.breaks.iter().all(|&(last, _)| is_marked(last)) {
                return Some(Role::Terminated);
            }
            if links.breaks.iter().all(|&(_, row)| is_marked(row)) {
                return Some(Role::First);
            }
        }
        let has_groups = (2..=self.rows.len() / 2).contains(&column.values.len());
        let role = match self.shape.has_episode {
            true => Role::Worker,
            false => Role::Episode,
        };
        (has_groups && self.links(|place| Some(column.cells[place])).are_whole()).then_some(role)
    }

    /// Whether a column only describes the state or the action.
    pub fn is_fixed_by_pair(&self, column: &Ignored) -> bool {
        let mut by_pair = HashMap::default();
        let mut cells = self.rows.iter().zip(&column.cells);
        cells.all(|(row, cell)| *by_pair.entry(row.pair()).or_insert(cell) == cell)
    }

    /// Refuses a column that marks some rows of each episode, if those alone are a log that `is_sound`.
    fn refuse_other_rows(&self, is_sound: fn(&Links) -> bool) -> Result<(), LogFault> {
        let tracks = |keeps: &dyn Fn(usize) -> bool| {
            let kept = (0..self.rows.len()).filter(|&place| keeps(place));
            let tracks: HashSet<_> = kept.map(|place| self.rows[place].track()).collect();
            tracks.len()
        };
        let all = tracks(&|_| true);
        for column in self.ignored.iter().filter(|_| all >= SEVERAL) {
            let is_one =
                |&value: &usize| ["1", "true"].contains(&&*column.values[value].to_lowercase());
            let mut values: Vec<_> = column.two_values().collect();
            values.sort_by_key(|value| !is_one(value));
            for value in values {
                let is_kept = |place: usize| column.cells[place] == value;
                let links = self.links(|place| is_kept(place).then_some(0));
                if links.reuses == 0 && is_sound(&links) && 2 * tracks(&is_kept) > all {
                    let (heading, value) = (column.heading.clone(), column.values[value].clone());
                    return Err(LogFault::NoDraws { heading, value });
                }
            }
        }
        Ok(())
    }

    /// Refuses a column that explains why episode ids go on after their endings.
    pub fn refuse_rows_after_endings(&self) -> Result<(), LogFault> {
        self.refuse_other_rows(|links| links.breaks.is_empty())
    }

    /// The least number of workers for which each row is continued so many rows later, in the sample's first half.
    fn turns(&self) -> Option<usize> {
        let rows = &self.rows[..self.rows.len().div_ceil(2)];
        let fits = |&workers: &usize| {
            let mut linked = rows.iter().zip(&self.rows[workers..]);
            let moves = rows.iter().filter(|row| row.moves()).take(4 * SEVERAL);
            linked.all(|(last, row)| last.is_flagged() || last.leads_to(row))
                && moves.count() == 4 * SEVERAL
        };
        let has_ids = self.shape.has_episode || self.shape.has_worker;
        (2..=MOST_TURNS.min(rows.len() / 2))
            .find(fits)
            .filter(|_| !has_ids)
    }

    /// Whether more rows are continued than in a shuffle, by five standard deviations.
    fn continues_beyond_chance(&self, links: &Links) -> bool {
        let mut shares: HashMap<u32, f64> = HashMap::default();
        for row in &self.rows {
            *shares.entry(row.state).or_default() += 1.0 / self.rows.len() as f64;
        }
        let moves = self.rows.iter().filter(|row| row.moves());
        let chances = moves.map(|row| shares.get(&row.next).copied().unwrap_or(0.0));
        let (mean, variance) =
            chances.fold((0.0, 1.0), |sum, p| (sum.0 + p, sum.1 + p * (1.0 - p)));
        links.moves_continued as f64 > mean + 5.0 * f64::sqrt(variance)
    }

    /// The length at which episodes were cut short, if the breaks all fall there. A reset to the very state that
    /// an episode had reached leaves no break, and so makes it seem twice as long.
    fn time_limit(&self, links: &Links) -> Option<usize> {
        let breaks: HashSet<_> = links.breaks.iter().map(|&(last, _)| last).collect();
        let mut lengths = vec![];
        // By worker: the rows of its episode so far, once the start of one has been seen.
        let mut steps: HashMap<u32, usize> = HashMap::default();
        for (place, row) in self.rows.iter().enumerate() {
            steps.entry(row.worker).and_modify(|steps| *steps += 1);
            if breaks.contains(&place) {
                lengths.extend(steps.insert(row.worker, 0));
            } else if row.is_flagged() {
                steps.insert(row.worker, 0);
            }
        }
        let shortest = *lengths.iter().min()?;
        let are_alike = shortest > 1 && lengths.iter().all(|length| length % shortest == 0);
        let at_limit = lengths.iter().filter(|&&length| length == shortest).count();
        let are_enough = at_limit > 1 && links.moves_continued >= 2 * SEVERAL;
        // Many endings at even lengths are no limit of two steps.
        let is_plain = shortest >= SEVERAL || 10 * at_limit >= 9 * lengths.len();
        let is_unmarked = !self.rows.iter().any(|row| row.cut);
        (are_alike && are_enough && is_plain && is_unmarked).then_some(shortest)
    }
}
