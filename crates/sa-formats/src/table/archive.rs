//! A log that is kept as one array for each column, in an archive or in memory.
//!
//! An array's first axis runs over the steps, and its further axes over the parts of an id. A buffer
//! of several environments has one more axis, which becomes the column `worker`.

use super::{
    Cells,
    headings::{is_known_as, normalise},
};
use crate::{
    Column, Role,
    arrays::Arrays,
    error::{Cause, Failure, list},
};

/// The roles of the arrays that make up a step. Such an array is refused if it cannot be a column.
const OF_A_STEP: [Role; 8] = [
    Role::State,
    Role::Action,
    Role::Reward,
    Role::NextState,
    Role::FinalState,
    Role::Terminated,
    Role::Truncated,
    Role::Done,
];

/// An array of a log.
#[derive(Clone, Debug)]
pub struct LogArray {
    /// Its name, with dots between the names of nested parts.
    pub key: String,
    /// The lengths of its axes.
    pub shape: Vec<usize>,
    /// Its entries, with the last axis changing fastest.
    pub cells: Cells,
}

/// The columns of a log that is an archive.
pub(crate) struct ArchiveColumns(Vec<(String, Cells)>);

impl ArchiveColumns {
    pub fn read(mut arrays: Arrays<'_>, notes: &mut Vec<String>) -> Result<Self, Failure> {
        /// An array with more entries in a row, such as one of pictures, is read only for a role.
        const WIDEST_UNKNOWN: usize = 1024;
        let mut read = vec![];
        let mut unread = vec![];
        for key in arrays.keys.clone() {
            let is_needed = is_of_a_step(&key);
            let shape = arrays.shape(&key)?;
            if !is_needed && shape.iter().skip(2).product::<usize>() > WIDEST_UNKNOWN {
                unread.push(key);
                continue;
            }
            match arrays.cells(&key) {
                Ok(cells) => read.push(LogArray { key, shape, cells }),
                Err(Cause::Pickled { .. } | Cause::ArrayType { .. }) if !is_needed => {
                    unread.push(key)
                }
                Err(cause) => return Err(cause.into()),
            }
        }
        if !unread.is_empty() {
            notes.push(format!("arrays that are not read: {}", list(&unread)));
        }
        Ok(Self(log_columns(read, notes)?))
    }

    pub fn columns(&self) -> Vec<(String, Column<'_>)> {
        let columns = self.0.iter();
        columns
            .map(|(heading, cells)| (heading.clone(), cells.view()))
            .collect()
    }
}

/// The arrays of a log as columns, with a row for each step of each environment, oldest first.
///
/// Arrays that have no row for each step are named in a note.
///
/// # Errors
/// If the arrays that make up a step do not fit one another, or it is unclear which axis is time.
pub fn log_columns(
    mut arrays: Vec<LogArray>,
    notes: &mut Vec<String>,
) -> Result<Vec<(String, Cells)>, Cause> {
    let is_whole =
        |array: &LogArray| array.cells.view().len() == array.shape.iter().product::<usize>();
    if let Some(array) = arrays.iter().find(|array| !is_whole(array)) {
        return Err(array.bad_shape("as many entries as its shape has"));
    }
    let buffer = Buffer::of(&mut arrays)?;
    let mut columns = vec![];
    let mut ignored = vec![];
    for array in arrays {
        let fits = match &buffer {
            Some(buffer) => array.shape.starts_with(&buffer.axes),
            None => !array.shape.is_empty(),
        };
        if fits && !array.shape[1..].contains(&0) {
            let (key, cells) = array.by_row(buffer.as_ref().map_or(1, |it| it.axes.len()));
            columns.push(match &buffer {
                Some(buffer) => (key, cells.pick(buffer.places())),
                None => (key, cells),
            });
        } else if is_of_a_step(&array.key) {
            return Err(array.bad_shape("the leading axes that the rewards have"));
        } else {
            ignored.push(array.key);
        }
    }
    let has_workers = columns.iter().any(|(key, _)| has_role(key, Role::Worker));
    if let Some(buffer) = buffer.filter(|buffer| buffer.environments > 1 && !has_workers) {
        let workers = buffer.steps.iter().flat_map(|_| 0..buffer.environments);
        let workers = Cells::Integers(workers.map(|worker| worker as i64).collect());
        columns.push(("worker".into(), workers));
    }
    if !ignored.is_empty() {
        notes.push(format!(
            "ignored, as they have no row for each step: {}",
            list(&ignored)
        ));
    }
    Ok(columns)
}

/// Whether a key has a role, by itself, as a part such as `obs.x`, or under TorchRL's `next`.
fn has_role(key: &str, role: Role) -> bool {
    let name = key.strip_prefix("next.").unwrap_or(key);
    let whole = name.split('.').next().unwrap_or(name);
    is_known_as(role, &normalise(key)) || is_known_as(role, &normalise(whole))
}

fn is_of_a_step(key: &str) -> bool {
    OF_A_STEP.iter().any(|&role| has_role(key, role))
}

impl LogArray {
    /// A cell for each entry of the leading axes. The other axes make it a tuple.
    fn by_row(self, leading_axes: usize) -> (String, Cells) {
        match self.shape[leading_axes..].iter().product() {
            1 => (self.key, self.cells),
            width => (self.key, self.cells.into_tuples(width)),
        }
    }

    fn bad_shape(&self, expected: &'static str) -> Cause {
        Cause::bad_shape(&self.key, &self.shape, expected)
    }

    /// Its value, if it is one whole number under this key.
    fn scalar(&self, key: &str) -> Option<usize> {
        match &self.cells {
            _ if self.key != key || !self.shape.is_empty() => None,
            Cells::Integers(cells) => cells[0].try_into().ok(),
            Cells::Booleans(cells) => Some(cells[0].into()),
            Cells::Floats(cells) => (cells[0] >= 0.0).then_some(cells[0] as usize),
            _ => None,
        }
    }
}

/// Arrays that hold several environments side by side, or that are written in a ring.
struct Buffer {
    /// The leading axes of every array: steps and environments, in either order, or steps alone.
    axes: Vec<usize>,
    environments: usize,
    /// TorchRL has the environments first.
    has_steps_first: bool,
    /// The places of the steps that were written, oldest first.
    steps: Vec<usize>,
}

impl Buffer {
    /// Reads it from the shape of the rewards, and takes Stable-Baselines3's `pos` and `full` away.
    fn of(arrays: &mut Vec<LogArray>) -> Result<Option<Self>, Cause> {
        let with_role = |role| arrays.iter().find(|array| has_role(&array.key, role));
        let Some(rewards) = with_role(Role::Reward).filter(|array| !array.shape.is_empty()) else {
            return Ok(None);
        };
        if with_role(Role::State).is_none() {
            return Ok(None);
        }
        let has_next = with_role(Role::NextState).is_some();
        let has_steps_first = !rewards.key.starts_with("next.");
        let (axes, length, environments) = match rewards.shape[..] {
            [length, environments @ (2..), ..] if has_steps_first => {
                (vec![length, environments], length, environments)
            }
            [environments, length @ (2..), ..] => {
                (vec![environments, length], length, environments)
            }
            _ => (vec![rewards.shape[0]], rewards.shape[0], 1),
        };
        let scalar = |key| arrays.iter().find_map(|array| array.scalar(key));
        let ring = scalar("pos").zip(scalar("full"));

        // Episodes by steps look the same, and only next states would show the mistake.
        let is_stable_baselines = ring.is_some()
            || arrays.iter().any(|array| array.key == "episode_starts")
            || arrays.iter().any(|array| array.key == "timeouts")
                && with_role(Role::Action).is_some_and(|actions| actions.shape.len() == 3);
        if axes.len() > 1 && !has_next && !is_stable_baselines {
            return Err(rewards.bad_shape(
                "one number for each step. Without next states it is unclear which axis is time: \
                 flatten the arrays, and add a column `episode` or `worker`",
            ));
        }

        let steps = match ring {
            None if axes.len() == 1 => return Ok(None),
            None => (0..length).collect(),
            Some((next, _)) if next > length => {
                return Err(rewards.bad_shape("at least as many steps as `pos`"));
            }
            Some((next, 0)) => (0..next).collect(),
            // Without next states, the latest one has been written over the oldest state.
            Some((next, _)) => (next + usize::from(!has_next)..length)
                .chain(0..next)
                .collect(),
        };
        if ring.is_some() {
            arrays.retain(|array| array.scalar("pos").or(array.scalar("full")).is_none());
        }
        Ok(Some(Self {
            axes,
            environments,
            has_steps_first,
            steps,
        }))
    }

    /// Where each row of the log is among the entries of the leading axes.
    fn places(&self) -> impl Iterator<Item = usize> {
        let (by_step, by_environment) = match self.axes[..] {
            [_, length] if !self.has_steps_first => (1, length),
            _ => (self.environments, 1),
        };
        self.steps.iter().flat_map(move |step| {
            (0..self.environments).map(move |worker| step * by_step + worker * by_environment)
        })
    }
}
