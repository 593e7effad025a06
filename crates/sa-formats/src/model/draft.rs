//! The rows of a model, before their ids are numbered and checked.

use std::{borrow::Cow, cell::LazyCell, collections::BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use sa_mdp::{
    Mdp, MdpError, Objective,
    build::{END, TransitionColumns, check_size},
};

use super::{
    ids::{Clash, Ids, Numbering},
    typos,
};
use crate::{
    error::{Cause, Failure},
    key::{self, Key},
};

/// Rows that hold codes in place of indices.
#[derive(Default)]
pub(super) struct Draft {
    pub rows: TransitionColumns,
    pub states: Ids,
    pub actions: Ids,
    /// States that belong to the model even if no row names them.
    pub declared: Vec<u32>,
    /// The rows that end the episode, in order. The state that they name still belongs to the model.
    pub terminated: Vec<usize>,
    pub objective: Objective,
    pub exact_names: bool,
    /// Whether the file has no column of actions.
    pub is_chain: bool,
}

impl Draft {
    /// Of the rows from `first` on, keeps only those at the places `kept`, which rise.
    pub fn keep_from(&mut self, first: usize, kept: &[usize]) {
        fn keep<T: Copy>(column: &mut Vec<T>, first: usize, kept: &[usize]) {
            for (to, from) in kept.iter().enumerate() {
                column[first + to] = column[first + from];
            }
            column.truncate(first + kept.len());
        }
        let rows = &mut self.rows;
        for column in [&mut rows.state, &mut rows.action, &mut rows.next] {
            keep(column, first, kept);
        }
        keep(&mut rows.probability, first, kept);
        keep(&mut rows.reward, first, kept);
        let later = self
            .terminated
            .split_off(self.terminated.partition_point(|&row| row < first));
        let moved = later
            .iter()
            .filter_map(|row| kept.binary_search(&(row - first)).ok());
        self.terminated.extend(moved.map(|place| first + place));
    }

    /// Builds the model. `line` gives the line of a row.
    pub fn finish(
        self,
        line: impl Fn(usize) -> usize,
        notes: &mut Vec<String>,
    ) -> Result<Mdp, Failure> {
        let Self {
            mut rows,
            states,
            actions,
            mut declared,
            exact_names,
            ..
        } = self;
        let (states, actions) = rayon::join(
            || {
                states.number(
                    &mut [&mut declared, &mut rows.state, &mut rows.next],
                    exact_names,
                )
            },
            || actions.number(&mut [&mut rows.action], exact_names),
        );
        for row in self.terminated.into_iter().filter(|_| states.is_ok()) {
            rows.next[row] = END;
        }
        let ids_in = |what, columns| IdColumns {
            what,
            columns,
            line: &line,
        };
        let state_columns = ids_in("states", [&rows.state, &rows.next]);
        let action_columns = ids_in("actions", [&rows.action, &[]]);
        let states = states.map_err(|clash| state_columns.similar(clash))?;
        let actions = actions.map_err(|clash| action_columns.similar(clash))?;
        check_size("states", states.count)?;
        check_size("actions", actions.count)?;
        if !exact_names {
            if let Some(names) = spelt_names(&states) {
                state_columns.refuse_markers(names)?;
                notes.extend(check_states(names, &rows, &declared, &state_columns)?);
            }
            if let Some(names) = spelt_names(&actions) {
                action_columns.refuse_markers(names)?;
                check_actions(names, &rows, &line)?;
            }
        }
        rows.state_count = states.count;
        rows.state_names = states.names;
        rows.action_names = actions.names;
        rows.build_available(self.objective).map_err(|fault| {
            let cause = match Cause::from(fault.error).with_rounding_hint() {
                Cause::Mdp(MdpError::BadSum { state, sum, .. }) if self.is_chain => {
                    Cause::NoChain { state, sum }
                }
                cause => cause,
            };
            Failure::on_line(fault.row.map(&line), cause)
        })
    }
}

fn spelt_names(numbering: &Numbering) -> Option<&[String]> {
    numbering.names.given().filter(|_| numbering.any_spelt)
}

/// The columns that hold one kind of id, for messages about them.
struct IdColumns<'a> {
    what: &'static str,
    columns: [&'a [u32]; 2],
    line: &'a dyn Fn(usize) -> usize,
}

impl IdColumns<'_> {
    /// The first line with an id, in the first column that has it.
    fn line_of(&self, id: u32) -> Option<usize> {
        let row = self
            .columns
            .iter()
            .find_map(|column| column.iter().position(|&other| other == id));
        row.map(self.line)
    }

    fn similar(&self, Clash([(code, id), (other_code, other)]): Clash) -> Failure {
        let cause = Cause::SimilarIds {
            what: self.what,
            id,
            other,
            other_line: self.line_of(other_code),
        };
        Failure::on_line(self.line_of(code), cause)
    }

    /// Refuses `NA` and its like. `null` is refused only among numbers, as it is a usual name for an end.
    fn refuse_markers(&self, names: &[String]) -> Result<(), Failure> {
        let ends_in_one_name =
            matches!(names, [.., before, _] if matches!(Key::new(before), Key::Number(_)));
        for (index, id) in names.iter().enumerate() {
            let is_marker = key::is_missing(id) || ends_in_one_name && key::may_be_missing(id);
            let what = self.what;
            if is_marker && let Some(line) = self.line_of(index as u32) {
                let id = id.clone();
                return Err(Failure::on_line(line, Cause::MissingId { what, id }));
            }
            if key::is_rounded(id) {
                let id = id.clone();
                return Err(Cause::RoundedId { what, id }.into());
            }
        }
        Ok(())
    }
}

/// Refuses two states that look like one, and a state that looks misspelt.
///
/// Gives only a note on one that is never reached but has actions of its own, as it may be a start.
fn check_states(
    names: &[String],
    rows: &TransitionColumns,
    declared: &[u32],
    place: &IdColumns<'_>,
) -> Result<Option<String>, Failure> {
    let marked = |states: &[u32]| {
        let mut marks = vec![false; names.len()];
        for &state in states.iter().filter(|&&state| state != END) {
            marks[state as usize] = true;
        }
        marks
    };
    let has_rows = marked(&rows.state);
    let is_reached = marked(&rows.next);
    let is_declared = marked(declared);
    let with_rows: Vec<usize> = (0..names.len()).filter(|&s| has_rows[s]).collect();
    let mut ends: Vec<usize> = is_reached.iter().positions(|&it| it).collect();
    ends.retain(|&state| !has_rows[state]);

    let folded: Vec<_> = names.iter().map(|name| key::fold(name)).collect();
    let mut first_with_rows: HashMap<&str, usize> = HashMap::default();
    for &state in with_rows.iter().chain(&ends) {
        if let Some(&other) = first_with_rows.get(&*folded[state]) {
            return Err(place.similar(Clash([state, other].map(|s| (s as u32, names[s].clone())))));
        }
        if has_rows[state] {
            first_with_rows.insert(&folded[state], state);
        }
    }
    ends.retain(|&state| !is_declared[state]);
    let named = |(state, other): (usize, usize)| {
        let other_line = place.line_of(other as u32);
        (names[state].clone(), names[other].clone(), other_line)
    };
    if let Some(pair) = typos::find(names, &folded, &ends, &with_rows, |_, _| true) {
        let (id, other, other_line) = named(pair);
        let cause = Cause::Typo {
            id,
            other,
            other_line,
        };
        return Err(Failure::on_line(place.line_of(pair.0 as u32), cause));
    }
    if let Some(pair) = split_state(names, &folded, rows, &with_rows) {
        let (id, other, other_line) = named(pair);
        let cause = Cause::SplitState {
            id,
            other,
            other_line,
        };
        return Err(Failure::on_line(place.line_of(pair.0 as u32), cause));
    }
    let (reached, unreached): (Vec<_>, Vec<_>) =
        with_rows.iter().partition(|&&state| is_reached[state]);
    let doubtful = typos::find(names, &folded, &unreached, &reached, |_, _| true);
    Ok(doubtful.map(named).map(|(id, other, _)| {
        format!("no row leads to the state `{id}`: is it a typo for `{other}`?")
    }))
}

/// A state that seems to hold some of another's rows under a misspelt name, and that other.
///
/// No other state leads to it, and the two share no action. They must also begin alike, as words such
/// as `cold` and `old` do not.
fn split_state(
    names: &[String],
    folded: &[Cow<'_, str>],
    rows: &TransitionColumns,
    with_rows: &[usize],
) -> Option<(usize, usize)> {
    let mut is_entered = vec![false; names.len()];
    for (&state, &next) in rows.state.iter().zip(&rows.next) {
        if next != END && next != state {
            is_entered[next as usize] = true;
        }
    }
    let mut suspects = with_rows.to_vec();
    suspects.retain(|&state| !is_entered[state]);
    let actions = LazyCell::new(|| {
        let mut actions = vec![BTreeSet::new(); names.len()];
        for (&state, &action) in rows.state.iter().zip(&rows.action) {
            actions[state as usize].insert(action);
        }
        actions
    });
    typos::find(names, folded, &suspects, with_rows, |state, other| {
        let [a, b] = [state, other].map(|s| folded[s].chars().take(2).collect::<Vec<_>>());
        let begin_alike = a.first() == b.first() || a.iter().eq(b.iter().rev());
        begin_alike && actions[state].is_disjoint(&actions[other])
    })
}

/// Refuses two actions of one state that look like one.
fn check_actions(
    names: &[String],
    rows: &TransitionColumns,
    line: impl Fn(usize) -> usize,
) -> Result<(), Failure> {
    let mut firsts = HashMap::default();
    let first_alike = |(action, name): (usize, &String)| {
        *firsts.entry(key::fold(name).into_owned()).or_insert(action)
    };
    let alike: Vec<usize> = names.iter().enumerate().map(first_alike).collect();
    if firsts.len() == names.len() {
        return Ok(());
    }
    let mut first_rows = HashMap::default();
    for (row, &action) in rows.action.iter().enumerate() {
        let first = *first_rows
            .entry((rows.state[row], alike[action as usize]))
            .or_insert(row);
        if rows.action[first] != action {
            let [id, other] = [row, first].map(|row| names[rows.action[row] as usize].clone());
            let cause = Cause::SimilarIds {
                what: "actions",
                id,
                other,
                other_line: Some(line(first)),
            };
            return Err(Failure::on_line(line(row), cause));
        }
    }
    Ok(())
}
