//! Which column of a log is which.

use super::{
    Autoreset, Detail, Follow, LogFault, LogOptions,
    layout::{Layout, RowKind},
};
use crate::{
    Role,
    error::{Cause, Failure},
    table::{
        Expected, Field, Kind, Table,
        headings::{self, is_unnamed, normalise},
    },
};

pub(super) const EXPECTED: Expected<'_> = Expected {
    usual: &[Role::State, Role::Action, Role::Reward, Role::NextState],
    other: &[
        Role::NextState,
        Role::Cost,
        Role::Terminated,
        Role::Truncated,
        Role::Done,
        Role::Discount,
        Role::First,
        Role::Episode,
        Role::Worker,
        Role::Step,
        Role::Time,
        Role::FinalState,
        Role::PreviousAction,
        Role::Propensity,
        Role::Return,
    ],
    lenient: false,
};

/// With fewer usual roles, a header need name only one.
pub(super) const EXPECTED_WITHOUT_STATES: Expected<'_> = Expected {
    usual: &[Role::State, Role::Action, Role::Reward],
    ..EXPECTED
};

/// Headings, once normalised, of a column that says how often its row occurred.
const COUNTS: [&str; 5] = ["count", "counts", "freq", "frequency", "occurrences"];
/// Of one that is 1 while an episode goes on.
const MASKS: [&str; 4] = ["mask", "masks", "continue", "continues"];
/// Of flags that belong to the next state.
const LATER_FLAGS: [&str; 3] = ["nextdone", "nextterminated", "nexttruncated"];
/// Of row numbers, which may also have no heading.
const ROW_NUMBERS: [&str; 4] = ["index", "idx", "row", "rowid"];

/// What says that an episode ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum EndFlag {
    #[default]
    Absent,
    /// A column that is meant to mark true endings only.
    Terminated,
    /// One that may mark time limits too.
    Done,
}

/// What the columns of a log can tell.
#[derive(Clone, Debug, Default)]
pub(super) struct LogShape {
    pub layout: &'static Layout,
    pub rows: RowKind,
    pub detail: Detail,
    /// Whether the sink is told which episode each step belongs to.
    pub is_followed: bool,
    /// Whether it has no states to show a reset by, is laid out as a log with resets may be, and one would change a return.
    pub may_hide_resets: bool,
    pub has_actions: bool,
    /// Whether the user said which state a row's action belongs to.
    pub is_action_chosen: bool,
    pub has_previous_action: bool,
    pub has_next: bool,
    pub next_heading: String,
    pub has_final: bool,
    pub has_cut: bool,
    pub has_episode: bool,
    pub has_worker: bool,
    pub has_first: bool,
    pub has_time: bool,
    /// Whether the time is a count of steps, and whether a clock beside that count is left unread.
    pub counts_steps: bool,
    pub has_spare_clock: bool,
    pub end_flag: EndFlag,
    pub end_heading: String,
    /// Whether a time limit is marked as Stable-Baselines3 does: only where the episode did not end.
    pub marks_timeouts: bool,
    pub names_costs: bool,
    /// Whether some column has no role.
    pub has_ignored: bool,
}

impl LogShape {
    /// Whether each next state is read from the next row, and no time confirms their order.
    pub fn assumes_order(&self) -> bool {
        !self.has_next && !self.has_time
    }

    /// Whether a row whose count of steps is `now` starts that count again.
    #[inline]
    pub fn restarts(&self, before: f64, now: f64) -> bool {
        self.counts_steps && !self.has_episode && now <= before && now <= 1.0
    }
}

/// The columns that are read.
#[derive(Default)]
pub(super) struct Columns {
    pub state: Option<Field>,
    pub action: Option<Field>,
    pub next: Option<Field>,
    pub final_state: Option<Field>,
    pub reward: Field,
    pub propensity: Option<Field>,
    /// `terminated`, or else `done`.
    pub ended: Option<Field>,
    pub cut: Option<Field>,
    /// `done` beside `terminated`: where they differ, the episode was cut short.
    pub done: Option<Field>,
    pub discount: Option<Field>,
    pub first: Option<Field>,
    /// What marks the row of a final state: a flag, or dm_env's type of step.
    pub last: Option<Field>,
    pub step_type: Option<Field>,
    pub episode: Option<Field>,
    pub worker: Option<Field>,
    pub time: Option<Field>,
    pub row_number: Option<Field>,
}

impl Columns {
    /// Asks a table for a log's columns. With `uses_clock`, a time is preferred to a count of steps.
    pub fn select(
        table: &mut Table<'_>,
        options: &LogOptions,
        uses_clock: bool,
    ) -> Result<(Self, LogShape), Failure> {
        let layout = Layout::of(table.headings());
        layout.assign(&mut table.header);
        let detail = detail_of(table, options);
        if detail == Detail::Returns {
            return Self::select_returns(table, layout);
        }
        let (state, next) = match detail {
            Detail::States => select_states(table).map(|(state, next)| (Some(state), next))?,
            Detail::Rewards | Detail::Returns => (None, None),
        };
        let rows = match layout.rows {
            _ if next.is_some() => RowKind::Steps,
            RowKind::States if options.autoreset == Some(Autoreset::None) => RowKind::Steps,
            rows => rows,
        };
        let mut named = |name, kind| {
            let column = table.header.named(name).filter(|_| rows != RowKind::Steps);
            column.map(|column| table.field(vec![column], kind))
        };
        let (last, step_type) = (named("islast", Kind::Flag), named("steptype", Kind::Id));

        let previous_action = match rows {
            RowKind::Arrivals => table.optional(Role::PreviousAction, Kind::Id)?,
            _ if table.header.has(Role::PreviousAction) => {
                return Err(table.header.fail(LogFault::PreviousAction));
            }
            _ => None,
        };
        let is_action_chosen = table.header.has_chosen(Role::Action) || previous_action.is_some();
        let action = match previous_action {
            None if state.is_some() => select_action(table)?,
            given => given,
        };
        refuse_other_tables(table)?;
        let (reward, names_costs) = table.rewards(Kind::Optional)?;

        let terminated = table.optional(Role::Terminated, Kind::Flag)?;
        let cut = table.optional(Role::Truncated, Kind::Flag)?;
        let done = table.optional(Role::Done, Kind::Flag)?;
        let discount = table.optional(Role::Discount, Kind::Optional)?;
        let end_flag = match (terminated.or(discount), done.or(last).or(step_type)) {
            (Some(_), _) => EndFlag::Terminated,
            (None, Some(_)) => EndFlag::Done,
            (None, None) => EndFlag::Absent,
        };
        let episode = table.optional(Role::Episode, Kind::Id)?;
        let is_first_needed = rows != RowKind::Steps
            || table.header.has_chosen(Role::First)
            || episode.is_none() && cut.or(done).is_none();
        let first = match is_first_needed {
            true => table.optional(Role::First, Kind::Flag)?,
            false => None,
        };
        let (time, counts_steps) = select_time(table, uses_clock)?;
        let columns = Self {
            state,
            action,
            next,
            final_state: match state {
                Some(_) => table.optional(Role::FinalState, Kind::Id)?,
                None => None,
            },
            reward,
            propensity: match options.reads_propensities {
                true => Some(table.required(Role::Propensity, Kind::Optional)?),
                false => None,
            },
            ended: terminated.or(done),
            cut,
            done: done.filter(|_| terminated.is_some()),
            discount,
            first,
            last,
            step_type,
            episode,
            worker: table.optional(Role::Worker, Kind::Id)?,
            time,
            row_number: select_row_numbers(table),
        };
        columns.refuse_near(table, end_flag)?;

        let heading =
            |field: Option<Field>| field.map_or("", |field| table.heading(field)).to_string();
        let may_be_vector = episode.is_none() || columns.worker.is_some();
        let tells_cuts = rows != RowKind::Steps && end_flag == EndFlag::Terminated;
        let shape = LogShape {
            layout,
            rows,
            detail,
            is_followed: match options.follow {
                Follow::Never => false,
                Follow::WithoutActions => action.is_none(),
                Follow::Always | Follow::EvenWithoutStates => true,
            },
            may_hide_resets: state.is_none()
                && (options.horizon.is_some() || options.is_discounted && may_be_vector),
            has_actions: action.is_some(),
            is_action_chosen,
            has_previous_action: previous_action.is_some(),
            has_next: next.is_some(),
            next_heading: heading(next),
            has_final: columns.final_state.is_some(),
            has_cut: cut.or(columns.done).is_some() || tells_cuts,
            has_episode: episode.is_some(),
            has_worker: columns.worker.is_some(),
            has_time: time.is_some(),
            counts_steps,
            has_spare_clock: counts_steps && matches!(table.header.find(Role::Time), Ok(Some(_))),
            end_flag,
            end_heading: heading(columns.ended.or(discount).or(last).or(step_type)),
            marks_timeouts: normalise(&heading(cut)).starts_with("time"),
            names_costs,
            has_first: first.or(step_type).is_some(),
            has_ignored: table.header.free().next().is_some(),
        };
        Ok((columns, shape))
    }

    /// The columns of a log with one row for each episode, which is read as a step that ends.
    fn select_returns(
        table: &mut Table<'_>,
        layout: &'static Layout,
    ) -> Result<(Self, LogShape), Failure> {
        refuse_other_tables(table)?;
        let columns = Self {
            reward: table.required(Role::Return, Kind::Optional)?,
            episode: table.optional(Role::Episode, Kind::Id)?,
            worker: table.optional(Role::Worker, Kind::Id)?,
            row_number: select_row_numbers(table),
            ..Self::default()
        };
        let shape = LogShape {
            layout,
            detail: Detail::Returns,
            is_followed: true,
            has_next: true,
            has_cut: true,
            end_flag: EndFlag::Terminated,
            has_episode: columns.episode.is_some(),
            has_worker: columns.worker.is_some(),
            ..LogShape::default()
        };
        Ok((columns, shape))
    }

    /// Refuses an ignored column whose heading says that it would change the steps.
    fn refuse_near(&self, table: &Table<'_>, end_flag: EndFlag) -> Result<(), Failure> {
        let header = &table.header;
        let has_endings = end_flag != EndFlag::Absent;
        // With next states, a row that is put in the wrong episode only makes the order unknown.
        let has_episodes = self.episode.or(self.next).or(self.first).is_some();
        for (is_there, roles) in [
            (
                self.action.is_some() || self.state.is_none(),
                &[Role::Action][..],
            ),
            (
                self.next.is_some() || self.state.is_none(),
                &[Role::NextState],
            ),
            (has_endings, &[Role::Terminated, Role::Done]),
            (self.cut.is_some(), &[Role::Truncated]),
            (has_episodes, &[Role::Episode]),
        ] {
            if !is_there {
                header.refuse_near(roles)?;
            }
        }
        let find = |names: &[&str]| {
            let column = names.iter().find_map(|name| header.named(name))?;
            Some(header.headings[column].clone())
        };
        let role = Role::Done;
        if let Some(heading) = find(&LATER_FLAGS) {
            return Err(header.fail(Cause::NearColumn { heading, role }));
        }
        match find(&MASKS).filter(|_| !has_endings) {
            Some(heading) => Err(header.fail(Cause::NegatedFlag { heading, role })),
            None => Ok(()),
        }
    }
}

/// A log needs states, unless only its returns are wanted.
fn detail_of(table: &Table<'_>, options: &LogOptions) -> Detail {
    let header = &table.header;
    let has_rewards = header.has(Role::Reward) || header.has(Role::Cost);
    if options.follow != Follow::EvenWithoutStates {
        Detail::States
    } else if header.has_chosen(Role::Return) || header.has(Role::Return) && !has_rewards {
        Detail::Returns
    } else if header.has(Role::State) || table.state_parts().is_some() {
        Detail::States
    } else {
        Detail::Rewards
    }
}

/// The action, in one column or in parts such as `action.x` and `action.y`.
fn select_action(table: &mut Table<'_>) -> Result<Option<Field>, Failure> {
    if let Some(field) = table.optional(Role::Action, Kind::Id)? {
        return Ok(Some(field));
    }
    let parts = table.header.parts(Role::Action).into_iter();
    let is_named = |&column: &usize| normalise(&table.headings()[column]).starts_with("action");
    let parts: Vec<_> = parts.map(|(_, column)| column).filter(is_named).collect();
    let is_nested = |&column: &usize| table.headings()[column].contains(['.', '[']);
    let are_parts = parts.len() > 1 || parts.iter().any(is_nested);
    Ok(are_parts.then(|| table.field(parts, Kind::Id)))
}

/// The column that orders the rows, and whether it counts steps.
fn select_time(table: &mut Table<'_>, uses_clock: bool) -> Result<(Option<Field>, bool), Failure> {
    let header = &table.header;
    let prefers_clock =
        uses_clock || header.has_chosen(Role::Time) && !header.has_chosen(Role::Step);
    if !prefers_clock && let Some(count) = table.optional(Role::Step, Kind::Time)? {
        return Ok((Some(count), true));
    }
    let time = table.optional(Role::Time, Kind::Time)?;
    let counts_steps = time.is_some_and(|time| headings::counts_steps(table.heading(time)));
    Ok((time, counts_steps))
}

/// A column of row numbers, as pandas and R write. Of an index with several levels, it is the innermost.
fn select_row_numbers(table: &mut Table<'_>) -> Option<Field> {
    let may_number = |&column: &usize| {
        let heading = &table.headings()[column];
        is_unnamed(heading) || ROW_NUMBERS.contains(&&*normalise(heading))
    };
    let levels: Vec<_> = table.header.free().filter(may_number).collect();
    let column = *levels.chunk_by(|a, b| a + 1 == *b).next()?.last()?;
    Some(table.field(vec![column], Kind::Id))
}

/// The state and the next state, each in one column or in parts such as `s_x` and `s_y`.
fn select_states(table: &mut Table<'_>) -> Result<(Field, Option<Field>), Failure> {
    let Some(parts) = table.state_parts() else {
        let state = table.required(Role::State, Kind::Id)?;
        return Ok((state, table.optional(Role::NextState, Kind::Id)?));
    };
    let header = &table.header;
    let next_parts = header.parts(Role::NextState);
    let partner = |(part, _): &(String, usize)| {
        next_parts
            .iter()
            .find(|(other, _)| other == part)
            .map(|&(_, c)| c)
    };
    let next = match parts.iter().map(partner).collect::<Option<Vec<_>>>() {
        _ if header.chosen(Role::NextState).is_some() => header.chosen(Role::NextState),
        None if next_parts.is_empty() => None,
        Some(columns) if columns.len() == next_parts.len() => Some(columns),
        _ => return Err(header.missing(Role::NextState)),
    };
    let state = table.field_of_parts(parts);
    match next {
        Some(columns) => Ok((state, Some(table.field(columns, Kind::Id)))),
        None if table.header.has(Role::NextState) => Err(table.header.missing(Role::NextState)),
        None => Ok((state, None)),
    }
}

/// Refuses a model, and a table of counts. Their rows are not one draw each.
fn refuse_other_tables(table: &Table<'_>) -> Result<(), Failure> {
    for column in table.header.free() {
        let heading = table.headings()[column].clone();
        let name = normalise(&heading);
        if headings::is_known_as(Role::Probability, &name) {
            return Err(table.header.fail(LogFault::Probabilities { heading }));
        }
        if COUNTS.contains(&&*name) {
            return Err(table.header.fail(LogFault::Counts { heading }));
        }
    }
    Ok(())
}
