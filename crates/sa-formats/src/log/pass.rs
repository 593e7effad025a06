//! One pass over a log, and the plan that its evidence calls for.

use std::ops::ControlFlow;

use sa_mdp::{Objective, Origin};

use super::{
    Autoreset, Ends, Log, LogError, LogFault, LogOptions, Sink, Vocabulary, autoreset,
    order::{self, SortedBy},
    plan::{LogPlan, RowOrder},
    rows::{self, Decoder, EndFlag, LogRow},
    sink::{BATCH_STEPS, Outlet},
    states::StateSet,
    steps::{Position, RowCounts, StepMaker},
    walk::{EpisodeWalk, OutOfOrder},
};
use crate::{
    Input, Noted, ReadError, Reader, Role,
    error::{Cause, Failure},
    source::Opened,
    table::{Table, archive::ArchiveColumns, codes::MISSING},
};

/// What a pass found.
#[derive(Default)]
pub(super) struct PassReport {
    pub counted: RowCounts,
    pub in_time_order: bool,
    pub order_is_assumed: bool,
    pub starts_known: bool,
    pub has_flags: bool,
    pub has_actions: bool,
    pub objective: Objective,
    pub notes: Vec<String>,
}

/// What every pass needs.
pub(super) struct Pass<'a> {
    pub reader: &'a Reader,
    pub options: &'a LogOptions,
    pub vocabulary: &'a mut Vocabulary,
    pub ends: StateSet,
}

/// A log's table, with its columns chosen.
struct OpenLog<'t, 'v> {
    table: Table<'t>,
    decoder: Decoder,
    vocabulary: &'v mut Vocabulary,
}

impl OpenLog<'_, '_> {
    /// Hands the rows to `take`, some at a time, until it returns false.
    fn stream(
        mut self,
        mut take: impl FnMut(&[LogRow]) -> bool + Send,
    ) -> Result<Decoder, Failure> {
        let mut rows = vec![];
        let mut is_whole = true;
        self.table.scan(|batch| {
            self.decoder.decode(batch, self.vocabulary, &mut rows)?;
            is_whole = take(&rows);
            Ok(if is_whole {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        if is_whole {
            self.decoder.check_whole()?;
        }
        Ok(self.decoder)
    }
}

impl Pass<'_> {
    /// The states that episodes go on to, and in which no log shows an action.
    pub fn unseen_states<S: Sink>(
        &mut self,
        logs: &[Log<'_>],
        outlet: &mut Outlet<'_, S>,
    ) -> Result<StateSet, LogError<S::Error>> {
        let mut acted: StateSet = self.options.acted_in.iter().copied().collect();
        let mut reached = StateSet::default();
        for log in logs {
            let mut was_cut = false;
            let read = open(self.reader, log, self.vocabulary, |open, _| {
                open.stream(|rows| {
                    for row in rows {
                        if row.action != MISSING {
                            acted.insert(row.state);
                            reached.insert(if row.cut { MISSING } else { row.next });
                        } else if !was_cut && !row.cut {
                            reached.insert(row.state);
                        }
                        was_cut = row.cut;
                    }
                    outlet.advance(rows.len())
                })
            });
            outlet.check_cancelled()?;
            read?;
        }
        Ok(reached
            .iter()
            .filter(|&state| !acted.contains(state))
            .collect())
    }

    /// Reads a log under a plan. The steps are right if the plan that comes back is the same.
    pub fn run<S: Sink>(
        &mut self,
        log: &Log<'_>,
        plan: &LogPlan,
        outlet: &mut Outlet<'_, S>,
    ) -> Result<(PassReport, LogPlan), LogError<S::Error>> {
        outlet.begin(log.index);
        let options = self.options;
        let read = open(self.reader, log, self.vocabulary, |open, notes| {
            let shape = open.decoder.shape.clone();
            autoreset::check_given(&shape, options)?;
            let maker = StepMaker::new(&shape, plan, &self.ends, options.time_limit, outlet);
            let (mut report, revised) = match plan.order {
                RowOrder::Unknown { first_step } => {
                    row_by_row(open, maker, first_step, options, notes)?
                }
                _ => in_order(open, maker, options, notes)?,
            };
            report.order_is_assumed = shape.assumes_order();
            report.has_actions = shape.has_actions;
            report.has_flags = shape.end_flag != EndFlag::Absent;
            report.objective = if shape.names_costs {
                Objective::Costs
            } else {
                options.objective
            };
            notes.extend(notes_on_rows(&report.counted));
            Ok((report, revised))
        });
        outlet.check_cancelled()?;
        let Noted {
            value: (report, revised),
            notes,
        } = read?;
        if revised == *plan {
            outlet.flush();
        }
        Ok((PassReport { notes, ..report }, revised))
    }
}

fn notes_on_rows(counted: &RowCounts) -> impl Iterator<Item = String> {
    let reasons = [
        (
            counted.false_rows,
            "rows that only hold the state in which an episode stopped",
        ),
        (
            counted.without_outcome,
            "rows left out because the log does not show what came of such a step",
        ),
    ];
    reasons
        .into_iter()
        .filter(|&(rows, _)| rows > 0)
        .map(|(rows, reason)| format!("{reason}: {rows}"))
}

/// Opens a log and runs `read` on it.
fn open<T>(
    reader: &Reader,
    log: &Log<'_>,
    vocabulary: &mut Vocabulary,
    read: impl FnOnce(OpenLog<'_, '_>, &mut Vec<String>) -> Result<T, Failure>,
) -> Result<Noted<T>, ReadError> {
    let run = |table: Result<Table<'_>, Failure>| {
        table
            .map_err(|failure| log.error(failure))?
            .reading(|mut table, notes| {
                // There may be one more observation than actions.
                table.may_be_ragged = true;
                let decoder = Decoder::select(&mut table, notes)?;
                read(
                    OpenLog {
                        table,
                        decoder,
                        vocabulary,
                    },
                    notes,
                )
            })
    };
    let name = log.input.name();
    let source = match &log.copy {
        Some(copy) => Opened::open(Input::Path(copy.path())),
        None => Opened::open(log.input),
    };
    match source.map_err(|failure| log.error(failure))? {
        Opened::Json(_) => Err(log.error(LogFault::Json)),
        Opened::Arrays(arrays) => {
            let mut notes = vec![];
            let archive =
                ArchiveColumns::read(arrays, &mut notes).map_err(|failure| log.error(failure))?;
            let columns = archive.columns();
            let table = Table::new(name, Opened::Columns(&columns), reader, rows::EXPECTED);
            let is_model = table
                .as_ref()
                .is_ok_and(|table| table.state_parts().is_none() && !table.header.has(Role::State));
            if is_model {
                Err(log.error(LogFault::Model))
            } else {
                run(table.map(|table| table.with_notes(notes)))
            }
        }
        source => run(Table::new(name, source, reader, rows::EXPECTED)),
    }
}

/// A pass that follows the episodes, through the rows as they stand or once they are sorted.
fn in_order<S: Sink>(
    open: OpenLog<'_, '_>,
    maker: StepMaker<'_, '_, S>,
    options: &LogOptions,
    notes: &mut Vec<String>,
) -> Result<(PassReport, LogPlan), Failure> {
    let (shape, plan) = (maker.shape, maker.plan);
    let mut walk = EpisodeWalk::new(maker);
    let mut walked = Ok(());
    let mut first_step = None;
    let mut take = |walk: &mut EpisodeWalk<'_, '_, S>, rows: &[LogRow]| {
        walked = walk.push_all(rows);
        walk.maker.advance(rows.len()) && walked.is_ok()
    };
    if plan.order == RowOrder::Sorted {
        let mut all = vec![];
        let decoder = open.stream(|rows| {
            all.extend_from_slice(rows);
            walk.maker.advance(rows.len())
        })?;
        decoder.episodes.rank(&mut all);
        first_step = order::sort(&mut all, shape)?;
        all.chunks(BATCH_STEPS).all(|rows| take(&mut walk, rows));
        notes.push("the rows are taken in the order of their episodes and times".into());
    } else {
        open.stream(|rows| take(&mut walk, rows))?;
    }

    let disorder = match walked {
        Err(OutOfOrder(line)) => Some((SortedBy::Rows, Some(line))),
        Ok(()) => walk.sortedness.verdict(shape).map(|by| (by, None)),
    };
    if let Some(heading) = shape
        .unit_heading
        .clone()
        .filter(|_| !walk.has_restarted || disorder.is_some())
    {
        return Err(Cause::NearColumn {
            heading,
            role: Role::Episode,
        }
        .into());
    }
    let mut is_trusted = true;
    if let Some((by, line)) = disorder {
        let can_sort = shape.has_time && by == SortedBy::Rows
            || by == SortedBy::Episodes
                && (shape.has_episode || shape.has_time && !shape.counts_steps);
        let reordered = |order| {
            Ok((
                PassReport::default(),
                LogPlan {
                    order,
                    ..LogPlan::default()
                },
            ))
        };
        match by {
            _ if can_sort && plan.order == RowOrder::AsTheyStand => {
                return reordered(RowOrder::Sorted);
            }
            // Each episode is whole, so its steps can still be counted.
            SortedBy::Episodes => is_trusted = false,
            SortedBy::Rows if shape.has_next => return reordered(RowOrder::Unknown { first_step }),
            SortedBy::Rows => {
                return Err(line.map_or(LogFault::Unordered.into(), |line| {
                    Failure::on_line(line, LogFault::Unordered)
                }));
            }
        }
        notes.push("the episodes seem to be sorted by their states or outcomes, so their order is not used".into());
    }

    walk.scatter.check()?;
    walk.successions.check()?;
    walk.finish();
    let revised = revise(&walk, options)?;
    if shape.assumes_order() {
        notes.push(
            "each next state is taken from the next row, so the rows must be in time order".into(),
        );
    }
    // A row that ends its episode is sent at once, and any other only when its next row comes.
    is_trusted &= shape.has_next || !walk.is_interleaved() || shape.end_flag == EndFlag::Absent;
    let StepMaker {
        endings, counted, ..
    } = walk.maker;
    if shape.end_flag == EndFlag::Done && !shape.has_cut && endings.ends_in_ordinary_states() {
        notes.push(format!(
            "`{}` is taken as an ending, though other episodes go on from the same states",
            shape.end_heading
        ));
    }
    Ok((
        PassReport {
            counted,
            in_time_order: is_trusted,
            starts_known: true,
            ..PassReport::default()
        },
        revised,
    ))
}

/// The plan that a walk's evidence calls for.
fn revise<S: Sink>(
    walk: &EpisodeWalk<'_, '_, S>,
    options: &LogOptions,
) -> Result<LogPlan, Failure> {
    let StepMaker {
        shape,
        plan,
        ref endings,
        ..
    } = walk.maker;
    let mut revised = plan.clone();
    if plan.false_rows.is_none() && !plan.is_blind {
        let autoreset = match options.autoreset {
            Some(given) => given,
            None => walk.boundaries.judge(shape, &endings.continued)?,
        };
        match autoreset {
            Autoreset::NextStep => revised.false_rows = Some(walk.boundaries.seat()),
            Autoreset::SameStep => revised.is_blind = shape.has_next && !shape.has_final,
            Autoreset::None => {}
        }
    }
    if revised == *plan {
        revised.is_blind |= walk.maker.is_cut_blindly;
        revised.has_gaps |= walk.jumps > 0 && walk.unit_steps > walk.jumps;
    }
    if revised == *plan {
        if let Some((line, step)) = walk.past_limit {
            return Err(Failure::on_line(line, LogFault::PastTimeLimit { step }));
        }
        if plan.false_rows.is_none()
            && walk
                .boundaries
                .hides_resets(options.autoreset, &endings.acted)
        {
            return Err(match walk.maker.limit {
                // Episodes that were only split by the limit given go on where they stopped.
                Some(step) if shape.has_lone_flag() && !plan.is_blind => {
                    LogFault::PastTimeLimit { step }
                }
                _ => LogFault::UnflaggedResets,
            }
            .into());
        }
        revised.endings =
            endings.judge(shape, options.time_limit, options.ends != Ends::Flagged)?;
    }
    Ok(revised)
}

/// A pass that takes each row by itself.
fn row_by_row<S: Sink>(
    open: OpenLog<'_, '_>,
    mut maker: StepMaker<'_, '_, S>,
    first_step: Option<f64>,
    options: &LogOptions,
    notes: &mut Vec<String>,
) -> Result<(PassReport, LogPlan), Failure> {
    let (shape, plan) = (maker.shape, maker.plan);
    let mut ended_in = StateSet::default();
    let mut brisk = StateSet::default();
    open.stream(|rows| {
        for row in rows {
            let step = first_step.map_or(0, |first| ((row.time - first) as u64).saturating_add(1));
            let origin = if step == 1 {
                Origin::Start
            } else {
                Origin::Unknown
            };
            if maker.ends.contains(row.state) {
                maker.counted.false_rows += 1;
                continue;
            }
            if row.ended && !row.cut {
                ended_in.insert(row.next);
            }
            if !row.is_idle() {
                brisk.insert(row.state);
            }
            maker.make(
                row,
                row.next,
                Position {
                    step,
                    origin,
                    is_first_episode: false,
                },
            );
        }
        maker.advance(rows.len())
    })?;

    // States that only endings lead to, but that all have rows, and idle ones.
    let endings = &maker.endings;
    let mut finals = ended_in
        .iter()
        .filter(|&state| !endings.continued.contains(state))
        .peekable();
    let has_false_rows =
        finals.peek().is_some() && finals.all(|s| endings.acted.contains(s) && !brisk.contains(s));
    // Unless episodes were cut short, no step leads to a false row, and so it does no harm.
    let may_be_cut = shape.has_cut || shape.end_flag == EndFlag::Done;
    if options
        .autoreset
        .map_or(has_false_rows && may_be_cut, |given| {
            given == Autoreset::NextStep
        })
    {
        return Err(LogFault::FalseStepsUnknown.into());
    }
    let mut revised = plan.clone();
    revised.is_blind |=
        maker.is_cut_blindly || options.autoreset == Some(Autoreset::SameStep) && !shape.has_final;
    if revised == *plan {
        if maker.limit.is_some_and(|limit| endings.longest > limit) {
            return Err(LogFault::PastTimeLimit {
                step: endings.longest,
            }
            .into());
        }
        revised.endings =
            endings.judge(shape, options.time_limit, options.ends != Ends::Flagged)?;
    }
    notes.push(
        "the rows are not in time order, so only what needs no order is used. \
         If they were drawn from a replay buffer, some repeat, and the bounds are false"
            .into(),
    );
    Ok((
        PassReport {
            counted: maker.counted,
            starts_known: first_step.is_some(),
            ..PassReport::default()
        },
        revised,
    ))
}
