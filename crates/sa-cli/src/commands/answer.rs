//! Values and a policy, exact or learnt: as a table, as JSON and as CSV.

use std::{
    fs,
    io::{self, Read, Write},
};

use rayon::prelude::*;
use sa_validate::{Real, as_cell, sa_operators::Mdp, write_atomically};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{CliError, arguments::Save, tables::table};

/// With these columns the file also serves as a `--policy`.
const HEADER: [&str; 5] = ["state", "action", "probability", "q_value", "value"];

pub struct Answer<'a> {
    pub mdp: &'a Mdp,
    pub values: &'a [f64],
    /// Q-values and the chosen pairs, unless a policy was given.
    pub choices: Option<(&'a [f64], &'a [Option<usize>])>,
    pub proved_optimal: Option<&'a [bool]>,
    /// A bound on the error of the values, which decides how many digits are shown.
    pub error: f64,
    /// More keys for the JSON object.
    pub summary: Value,
}

/// A JSON object that is written straight from an iterator.
struct Object<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

impl Answer<'_> {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mdp = self.mdp;
        out.write_all(b"{")?;
        for (key, value) in self.summary.as_object().into_iter().flatten() {
            write!(out, "{}:{value},", Value::from(key.as_str()))?;
        }
        self.write_by_state(out, "\"values\"", |state| Real(self.values[state]))?;
        self.write_by_state(out, ",\"policy\"", |state| {
            self.chosen(state).map(|pair| mdp.action_name(pair))
        })?;
        if let Some((q, _)) = self.choices {
            self.write_by_state(out, ",\"q_values\"", |state| {
                Object(
                    mdp.pairs(state)
                        .map(|pair| (mdp.action_name(pair), Real(q[pair]))),
                )
            })?;
        }
        if let Some(proved) = self.proved_optimal {
            self.write_by_state(out, ",\"proved_optimal\"", |state| proved[state])?;
        }
        out.write_all(b"}\n")
    }

    /// Writes `key` and an object with an entry for each state. Threads share the work of many states.
    fn write_by_state<V: Serialize>(
        &self,
        out: &mut dyn Write,
        key: &str,
        value: impl Fn(usize) -> V + Sync,
    ) -> io::Result<()> {
        const PART: usize = 512;
        let part = |first: usize| {
            let states = first..self.mdp.state_count().min(first + PART);
            let mut text = Vec::with_capacity(64 * states.len());
            serde_json::to_writer(
                &mut text,
                &Object(states.map(|state| (self.mdp.state_name(state), value(state)))),
            )
            .map(|()| text)
        };
        write!(out, "{key}:")?;
        let firsts: Vec<_> = (0..self.mdp.state_count()).step_by(PART).collect();
        let mut before = &b"{"[..];
        for firsts in firsts.chunks(32) {
            for object in firsts
                .par_iter()
                .map(|&first| part(first))
                .collect::<Vec<_>>()
            {
                let object = object?;
                out.write_all(std::mem::replace(&mut before, b","))?;
                out.write_all(&object[1..object.len() - 1])?;
            }
        }
        out.write_all(b"}")
    }

    fn chosen(&self, state: usize) -> Option<usize> {
        self.choices.and_then(|(_, policy)| policy[state])
    }

    pub fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        // Enough decimals that rounding adds little to the error, but no more than ten significant digits.
        let size = self
            .values
            .iter()
            .filter(|value| value.is_finite())
            .fold(0f64, |size, value| size.max(value.abs()));
        let decimals =
            (1.0 - self.error.min(size).max(size * 1e-8).log10().floor()).clamp(0.0, 13.0) as usize;
        let number = move |x: f64| {
            if x != 0.0 && !(1e-5..1e15).contains(&size) {
                format!("{x:.9e}")
            } else {
                format!("{x:.decimals$}")
            }
        };
        let header = [
            Some("state"),
            Some("value"),
            self.choices.map(|_| "action"),
            self.proved_optimal.map(|_| "proved optimal"),
            self.choices.map(|_| "Q-values"),
        ];
        let row =
            |state: usize| {
                let (mdp, chosen) = (self.mdp, self.chosen(state));
                let mut row = vec![
                    mdp.state_name(state).into_owned(),
                    number(self.values[state]),
                ];
                row.extend(self.choices.map(|_| {
                    chosen.map_or("(end)".into(), |pair| mdp.action_name(pair).into_owned())
                }));
                row.extend(self.proved_optimal.map(|proved| {
                    chosen
                        .map_or("", |_| if proved[state] { "yes" } else { "no" })
                        .into()
                }));
                let listed = |q: &[f64]| {
                    mdp.pairs(state)
                        .map(|pair| format!("{}: {}", mdp.action_name(pair), number(q[pair])))
                        .collect::<Vec<_>>()
                        .join("  ")
                };
                row.extend(self.choices.map(|(q, _)| {
                    if mdp.pairs(state).len() <= 6 {
                        listed(q)
                    } else {
                        "(see --json or --out)".into()
                    }
                }));
                row
            };
        table(
            out,
            [header.into_iter().flatten().map(String::from).collect()]
                .into_iter()
                .chain((0..self.values.len()).map(row)),
        )
    }

    fn to_csv(&self) -> Result<Vec<u8>, csv::Error> {
        let (mdp, mut csv) = (self.mdp, csv::Writer::from_writer(Vec::new()));
        csv.write_record(HEADER)?;
        for (state, value) in self.values.iter().enumerate() {
            let name = mdp.state_name(state);
            match self.choices.zip(self.chosen(state)) {
                None => csv.serialize((as_cell(&name), "", "", "", value))?,
                Some(((q, _), chosen)) => mdp.pairs(state).try_for_each(|pair| {
                    csv.serialize((
                        as_cell(&name),
                        as_cell(&mdp.action_name(pair)),
                        u8::from(pair == chosen),
                        q[pair],
                        value,
                    ))
                })?,
            }
        }
        csv.into_inner().map_err(|error| error.into_error().into())
    }

    pub fn save(&self, save: &Save) -> Result<(), CliError> {
        let Some(path) = &save.out else { return Ok(()) };
        Ok(write_atomically(
            path,
            self.to_csv().map_err(io::Error::from)?,
        )?)
    }
}

/// Refuses, before any work is done, to replace a file that is not an earlier answer.
pub fn check_destination(save: &Save) -> Result<(), CliError> {
    let Some(path) = save
        .out
        .as_ref()
        .filter(|path| path.is_dir() || path.is_file() && !save.force)
    else {
        return Ok(());
    };
    let (header, mut start) = (HEADER.join(","), Vec::new());
    fs::File::open(path)
        .and_then(|file| file.take(header.len() as u64).read_to_end(&mut start))
        .map_err(sa_validate::ValidateError::io(path))?;
    if start.is_empty() || start == header.as_bytes() {
        Ok(())
    } else {
        Err(CliError::Occupied(path.clone()))
    }
}
