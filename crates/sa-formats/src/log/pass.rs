//! One pass over a log, under one reading.

use sa_mdp::Objective;

use super::{
    Autoreset, Ends, Log, LogError, LogFault, LogOptions, LogTraits, Sink, TimeLimit, Vocabulary,
    columns::{EndFlag, LogShape},
    evidence::Evidence,
    findings::Findings,
    layout::RowKind,
    lengths::JointEndings,
    order::{self, Sorted},
    pairing::Pairing,
    reading::{Reading, RowOrder},
    revise::{Trial, Verdict},
    rows::{LogRow, Place},
    sink::{BATCH_STEPS, Outlet},
    source::{OpenLog, Source, with_table},
    states::StateSet,
    steps::RowCounts,
    walk::{Halt, Walk},
};
use crate::{Noted, ReadError, Reader, error::Failure, table::codes::MISSING};

/// What is known of a log whose reading stands.
pub(super) struct Report {
    pub traits: LogTraits,
    pub counted: RowCounts,
    pub objective: Objective,
    pub joint: JointEndings,
    pub samples: super::RowSamples,
    pub notes: Vec<String>,
}

/// What comes of a pass.
pub(super) enum Tried {
    Stands(Box<Report>),
    Try(Reading),
}

/// What every pass needs.
pub(super) struct Pass<'a> {
    pub reader: &'a Reader,
    pub options: &'a LogOptions,
    pub vocabulary: &'a mut Vocabulary,
    pub ends: StateSet,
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
        let reading = Reading::default();
        for log in logs {
            let read = self.open(log, &reading, |pass, open, _| {
                let shape = open.shape().clone();
                let mut pairing = Pairing::new(&shape, &reading);
                let mut take = |rows: &[LogRow]| {
                    for row in rows.iter().filter(|row| row.place != Place::Final) {
                        acted.insert(row.state);
                        reached.insert(if row.cut { MISSING } else { row.next });
                    }
                };
                open.stream(pass.vocabulary, |rows, _| {
                    take(pairing.steps(rows));
                    outlet.advance(rows.len())
                })?;
                take(pairing.finish());
                Ok(())
            });
            outlet.check_cancelled()?;
            read?;
        }
        let unseen = reached.iter().filter(|&state| !acted.contains(state));
        Ok(unseen.collect())
    }

    /// Reads a log, and sends its steps. They are right only if the reading stands.
    pub fn run<S: Sink>(
        &mut self,
        log: &Log<'_>,
        reading: &Reading,
        outlet: &mut Outlet<'_, S>,
    ) -> Result<Tried, LogError<S::Error>> {
        outlet.begin(log.index);
        let read = self.open(log, reading, |pass, open, notes| {
            notes.extend(open.table.header.note_ignored(&[]));
            let found = pass.follow(open, reading, outlet)?;
            let (reader, options) = (pass.reader, pass.options);
            let trial = Trial {
                options,
                reading,
                found: &found,
            };
            let verdict = trial.verdict(&mut Source {
                reader,
                log,
                options,
                reading,
                vocabulary: pass.vocabulary,
                advance: &mut |rows| outlet.advance(rows),
            });
            Ok(match verdict? {
                Verdict::Try(revised) => Tried::Try(revised),
                Verdict::Stands(traits, more_notes) => {
                    notes.extend(more_notes);
                    let is_one_episode = found.evidence.order.episodes == 1 && found.shape.has_next;
                    let has_lone_flag =
                        traits.has_flags && !found.shape.has_cut && trial.knows_steps();
                    let joint = if is_one_episode && trial.may_hide_endings() {
                        JointEndings::unflagged(found.counted.steps)
                    } else if has_lone_flag && reading.time_limit(options) == TimeLimit::Unknown {
                        let Evidence {
                            lengths, outcomes, ..
                        } = found.evidence;
                        JointEndings::with_lone_flag(found.shape.end_heading, lengths, outcomes)
                    } else {
                        JointEndings::default()
                    };
                    Tried::Stands(Box::new(Report {
                        traits,
                        counted: found.counted,
                        objective: options.objective.or_costs(found.shape.names_costs),
                        joint,
                        samples: found.samples,
                        notes: vec![],
                    }))
                }
            })
        });
        outlet.check_cancelled()?;
        let Noted { mut value, notes } = read?;
        if let Tried::Stands(report) = &mut value {
            outlet.flush();
            report.notes = notes;
        }
        Ok(value)
    }

    /// Opens a log and runs `read` on it, which may add notes.
    fn open<T>(
        &mut self,
        log: &Log<'_>,
        reading: &Reading,
        read: impl FnOnce(&mut Self, OpenLog<'_>, &mut Vec<String>) -> Result<T, Failure>,
    ) -> Result<Noted<T>, ReadError> {
        let opened = with_table(self.reader, log, |table| {
            table.reading(|table, notes| {
                let open = OpenLog::new(table, self.options, reading)?;
                read(self, open, notes)
            })
        });
        opened.map_err(|failure| log.error(failure))?
    }

    /// Follows the episodes, through the rows as they are written or once they are sorted.
    fn follow<S: Sink>(
        &mut self,
        open: OpenLog<'_>,
        reading: &Reading,
        outlet: &mut Outlet<'_, S>,
    ) -> Result<Findings, Failure> {
        let shape = open.shape().clone();
        check_autoreset(&shape, self.options)?;
        let mut pairing = Pairing::new(&shape, reading);
        let mut walk = Walk::new(&shape, reading, self.options, &self.ends, outlet);
        let mut halt = None;
        let mut take = |walk: &mut Walk<'_, '_, S>, rows: &[LogRow]| {
            halt = walk.push_all(pairing.steps(rows)).err();
            walk.maker.outlet.advance(rows.len()) && halt.is_none()
        };
        let mut sorted = Sorted::default();
        let decoder = if matches!(reading.order, RowOrder::Sorted | RowOrder::ByClock) {
            let mut all = vec![];
            let decoder = open.stream(self.vocabulary, |rows, _| {
                all.extend_from_slice(rows);
                walk.maker.outlet.advance(rows.len())
            })?;
            decoder.episodes.number(&mut all);
            sorted = order::sort(&mut all, &shape)?;
            // Tied rows keep the order of their lines, which is in doubt unless they continued one another.
            let is_unchecked = !shape.has_next || shape.counts_steps;
            match sorted
                .tie
                .filter(|_| reading.order == RowOrder::Sorted && is_unchecked)
            {
                Some(line) => halt = Some(Halt::Break(line)),
                None => _ = all.chunks(BATCH_STEPS).all(|rows| take(&mut walk, rows)),
            }
            decoder
        } else {
            open.stream(self.vocabulary, |rows, _| take(&mut walk, rows))?
        };
        let halt = halt.or_else(|| walk.push_all(pairing.finish()).err());
        walk.finish();
        Ok(Findings {
            halt,
            sorted,
            names_fall: decoder.episodes.names_fall,
            are_ties_common: decoder.ties.are_common(),
            pairing: pairing.found,
            evidence: walk.evidence,
            endings: walk.maker.endings,
            counted: walk.maker.counted,
            continued: walk.maker.continued,
            shape: decoder.shape,
            samples: decoder.sampler.unwrap_or_default().finish(),
        })
    }
}

/// Refuses an `autoreset` that could not be obeyed, as nothing marks the rows that it is about.
fn check_autoreset(shape: &LogShape, options: &LogOptions) -> Result<(), LogFault> {
    let needs_flags = match options.autoreset {
        Some(Autoreset::SameStep) => shape.has_next,
        Some(Autoreset::NextStep) => options.ends == Ends::Flagged && shape.rows == RowKind::Steps,
        Some(Autoreset::None) | None => false,
    };
    let has_limit = matches!(options.time_limit, TimeLimit::Steps(_));
    match needs_flags && shape.end_flag == EndFlag::Absent && !shape.has_cut && !has_limit {
        true => Err(LogFault::UnflaggedResets),
        false => Ok(()),
    }
}
