//! The answer as a table, which also serves as a policy.

use std::collections::BTreeMap;

use sa_experience::{PairBounds, StateBounds, Subject};
use sa_report::{Column, Table};

use super::{CertifyAnswer, ProvedBounds};
use crate::{Naming, present::with_later_steps};

struct Row<'a> {
    state: u32,
    bounds: &'a StateBounds,
    /// The action, with its probability under the policy.
    choice: Option<(u32, f64)>,
    pair: Option<&'a PairBounds>,
}

/// A row for each pair that was tried or that the policy takes, and for each state that has neither.
fn rows<'a>(answer: &CertifyAnswer, certificate: &'a ProvedBounds) -> Vec<Row<'a>> {
    let tried = certificate.proved.pairs.iter().map(|pair| {
        let visits = certificate.proved.states[pair.state as usize].samples;
        let share = match answer.subject {
            Subject::Logged => pair.samples as f64 / visits as f64,
            _ => 0.0,
        };
        ((pair.state, pair.action), share)
    });
    let mut shares: BTreeMap<_, _> = tried.collect();
    match &answer.subject {
        Subject::Logged => {}
        Subject::Policy(policy) | Subject::FixedPolicy(policy) => {
            let rows = policy.rows();
            shares.extend(rows.map(|(state, action, share)| ((state, action), share)));
        }
        Subject::Best | Subject::Table(_) => {
            for (state, bounds) in (0..).zip(&certificate.proved.states) {
                shares.extend(bounds.action.map(|action| ((state, action), 1.0)));
            }
        }
    }

    let mut rows = Vec::new();
    for (state, bounds) in (0..).zip(&certificate.proved.states) {
        let before = rows.len();
        let row = |choice, pair| Row {
            state,
            bounds,
            choice,
            pair,
        };
        if answer.counted.has_actions {
            let tried = certificate.pairs_of(state);
            for (&(_, action), &share) in shares.range((state, 0)..=(state, u32::MAX)) {
                let place = tried.binary_search_by_key(&action, |pair| pair.action);
                rows.push(row(Some((action, share)), place.ok().map(|at| &tried[at])));
            }
        }
        if rows.len() == before {
            rows.push(row(None, None));
        }
    }
    rows
}

/// A withdrawn certificate has the headings, and no rows. A policy that depends on the step has rows for each.
pub(super) fn of(answer: &CertifyAnswer) -> Table {
    let (first, names) = (first_step(answer), &answer.counted.names);
    match (&answer.subject, answer.schedule()) {
        (Subject::Best, Some(schedule)) => schedule.added_to(first),
        (Subject::Policy(it) | Subject::FixedPolicy(it), Some(_)) if it.depends_on_step() => {
            let later = it.rows_by_step().filter(|&(step, ..)| step > 0);
            let later = later.map(|(step, state, action, share)| {
                (
                    step,
                    names.states.name(state),
                    names.actions.name(action),
                    share,
                )
            });
            with_later_steps(first, &later.collect::<Vec<_>>())
        }
        _ => first,
    }
}

fn first_step(answer: &CertifyAnswer) -> Table {
    let certificate = answer.certificate();
    let rows = certificate.map(|it| rows(answer, it)).unwrap_or_default();
    let untried = certificate.map(|it| it.proved.untried);
    let names = &answer.counted.names;
    let text = |cell: &dyn Fn(&Row) -> _| Column::Text(rows.iter().map(cell).collect());
    let number = |cell: &dyn Fn(&Row) -> _| Column::Number(rows.iter().map(cell).collect());
    let action = |row: &Row| Some(names.action(row.state, row.choice?.0));
    let value = |row: &Row| row.bounds.estimate;
    let q = |row: &Row| row.choice.and(row.pair.map(|pair| pair.value).or(untried));
    let samples = rows.iter().map(|row| match row.choice {
        Some(_) => row.pair.map_or(0, |pair| pair.samples),
        None => row.bounds.samples,
    });
    let proved = |row: &Row| row.pair.is_some_and(|pair| pair.proved_optimal);
    let proved = Column::Flag(rows.iter().map(proved).collect());
    Table::default()
        .with("state", text(&|row| Some(names.state(row.state))))
        .with("action", text(&action))
        .with("probability", number(&|row| Some(row.choice?.1)))
        .with("q_value", number(&|row| row.pair?.estimate))
        .with("q_lower", number(&|row| Some(q(row)?.low)))
        .with("q_upper", number(&|row| Some(q(row)?.high)))
        .with("value", number(&value))
        .with("lower", number(&|row| Some(row.bounds.value.low)))
        .with("upper", number(&|row| Some(row.bounds.value.high)))
        .with("proved_optimal", proved)
        .with("samples", Column::Count(samples.collect()))
}
