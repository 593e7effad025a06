//! Which column has which role.

use super::{
    Expected,
    headings::{self, is_unnamed, normalise},
};
use crate::{
    ColumnChoice, Role,
    error::{Cause, Failure, list},
};

/// What a header is recognised by.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub choices: &'a [ColumnChoice],
    pub expected: Expected<'a>,
}

impl Search<'_> {
    /// How many of the usual roles a row would name, if it were the header.
    pub fn score(&self, row: &[String]) -> usize {
        let names: Vec<_> = row.iter().map(|heading| normalise(heading)).collect();
        let is_named = |&&role: &&Role| {
            let is_for_role = |c: &&ColumnChoice| {
                c.role == role
                    || role == Role::Reward && matches!(c.role, Role::Cost | Role::Return)
            };
            let is_id = matches!(role, Role::State | Role::NextState);
            !headings::matches(role, &names).is_empty()
                || role == Role::Reward && !headings::matches(Role::Return, &names).is_empty()
                || self
                    .choices
                    .iter()
                    .filter(is_for_role)
                    .any(|c| place(row, &c.headings[0]).is_some())
                || is_id
                    && row
                        .iter()
                        .filter_map(|heading| headings::part(role, heading))
                        .count()
                        > 1
        };
        self.expected.usual.iter().filter(is_named).count()
    }
}

/// The column with a heading, in any letter case if none has it exactly.
fn place(headings: &[String], wanted: &str) -> Option<usize> {
    let is_alike = |h: &String| h.trim().to_lowercase() == wanted.to_lowercase();
    let exact = headings.iter().position(|heading| heading == wanted);
    exact.or_else(|| headings.iter().position(is_alike))
}

/// A table's headings, and which of them are spoken for.
#[derive(Debug)]
pub(crate) struct Header {
    pub headings: Vec<String>,
    /// The normalised headings. That of a column that is taken is empty.
    names: Vec<String>,
    taken: Vec<bool>,
    /// The user's own choices.
    chosen: Vec<(Role, Vec<usize>)>,
    line: Option<usize>,
}

impl Header {
    pub(super) fn new(
        headings: Vec<String>,
        line: Option<usize>,
        search: Search<'_>,
    ) -> Result<Self, Failure> {
        let mut header = Self {
            names: headings.iter().map(|heading| normalise(heading)).collect(),
            taken: vec![false; headings.len()],
            headings,
            chosen: vec![],
            line,
        };
        let Expected {
            usual,
            other,
            lenient,
        } = search.expected;
        for ColumnChoice { role, headings } in search.choices {
            let places: Vec<_> = headings
                .iter()
                .map(|h| place(&header.headings, h))
                .collect();
            let absent = places.iter().position(Option::is_none);
            if *role != Role::Ignore {
                if !usual.contains(role) && !other.contains(role) || lenient && absent.is_some() {
                    continue;
                }
                if let Some(absent) = absent {
                    let heading = headings[absent].clone();
                    let found = header.headings.clone();
                    return Err(header.fail(Cause::NoSuchColumn { heading, found }));
                }
                if header.chosen.iter().any(|(earlier, _)| earlier == role) {
                    return Err(Cause::RepeatedChoice { role: *role }.into());
                }
            }
            let places: Vec<_> = places.into_iter().flatten().collect();
            for &column in &places {
                header.take(column);
            }
            header.chosen.push((*role, places));
        }
        Ok(header)
    }

    /// Marks a column as spoken for, and gives its heading.
    pub fn take(&mut self, column: usize) -> String {
        self.taken[column] = true;
        self.names[column].clear();
        self.headings[column].clone()
    }

    /// The free column with a heading, once normalised.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name)
    }

    /// Gives a role to a column, as the user might have, unless the user gave it to another.
    pub fn choose(&mut self, role: Role, column: usize) {
        if !self.has_chosen(role) {
            self.take(column);
            self.chosen.push((role, vec![column]));
        }
    }

    pub fn has_chosen(&self, role: Role) -> bool {
        self.chosen(role).is_some()
    }

    /// The columns that the user gave a role.
    pub fn chosen(&self, role: Role) -> Option<Vec<usize>> {
        let choice = self.chosen.iter().find(|(chosen, _)| *chosen == role);
        choice.map(|(_, columns)| columns.clone())
    }

    /// The columns that have a role: those that the user chose, or else the one with a usual heading.
    pub fn find(&self, role: Role) -> Result<Option<Vec<usize>>, Failure> {
        if let Some(columns) = self.chosen(role) {
            return Ok(Some(columns));
        }
        match headings::matches(role, &self.names)[..] {
            [] => Ok(None),
            [column] => Ok(Some(vec![column])),
            [first, second, ..] => Err(self.fail(Cause::RepeatedColumn {
                column: role.name(),
                first: self.headings[first].clone(),
                second: self.headings[second].clone(),
            })),
        }
    }

    /// Whether some column could have a role.
    pub fn has(&self, role: Role) -> bool {
        !matches!(self.find(role), Ok(None))
    }

    /// The free columns that hold parts of an id, such as `s_x` and `s_y`, each after its part's name.
    pub fn parts(&self, role: Role) -> Vec<(String, usize)> {
        let part = |column: usize| Some((headings::part(role, &self.headings[column])?, column));
        self.free().filter_map(part).collect()
    }

    /// The columns that are not spoken for.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.headings.len()).filter(|&column| !self.taken[column])
    }

    /// Refuses a free column whose heading is nearly that of one of `roles`.
    pub fn refuse_near(&self, roles: &[Role]) -> Result<(), Failure> {
        for column in self.free() {
            let heading = &self.headings[column];
            if let Some(&role) = roles.iter().find(|&&role| headings::negates(role, heading)) {
                let heading = heading.clone();
                return Err(self.fail(Cause::NegatedFlag { heading, role }));
            }
            if let Some(&role) = roles.iter().find(|&&role| headings::is_near(role, heading)) {
                let heading = heading.clone();
                return Err(self.fail(Cause::NearColumn { heading, role }));
            }
        }
        Ok(())
    }

    /// A note that names the free columns, apart from row numbers and those in `expected`.
    pub fn note_ignored(&self, expected: &[&str]) -> Option<String> {
        let ignored: Vec<_> = self
            .free()
            .filter(|&c| !is_unnamed(&self.headings[c]) && !expected.contains(&&*self.names[c]))
            .map(|column| self.headings[column].clone())
            .collect();
        match ignored.len() {
            0 => None,
            1 => Some(format!("the column {} is ignored", list(&ignored))),
            _ => Some(format!("the columns {} are ignored", list(&ignored))),
        }
    }

    pub fn missing(&self, role: Role) -> Failure {
        self.fail(Cause::MissingColumn {
            column: role.name(),
            found: self.headings.clone(),
        })
    }

    /// A failure on the header's line.
    pub fn fail(&self, cause: impl Into<Cause>) -> Failure {
        Failure::on_line(self.line, cause)
    }
}
