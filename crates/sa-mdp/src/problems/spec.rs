//! From `name:argument,argument` to a model.

use super::{Entry, ProblemError, catalogue, require};
use crate::mdp::Model;

/// Builds a problem of the [`catalogue`] from `name` or `name:argument,argument`.
///
/// Names match whatever their case, hyphens and underscores. An argument that is left out or empty
/// takes its default, and a count may be written as `1e6`. The model holds `discount`, or else the
/// problem's customary one.
///
/// # Errors
///
/// If no problem has that name, or its arguments are too many or out of range.
pub fn by_name(spec: &str, discount: Option<f64>) -> Result<Model, ProblemError> {
    let (name, arguments) = spec.split_once(':').unwrap_or((spec, ""));
    let entry = find(name)?;
    let given: Vec<_> = arguments
        .trim()
        .split_terminator(',')
        .map(str::trim)
        .collect();
    let mut values: Vec<_> = entry
        .parameters
        .split(',')
        .filter_map(|p| p.split_once('='))
        .collect();
    if given.len() > values.len() {
        return Err(ProblemError::TooManyArguments {
            name: entry.name,
            parameters: entry.parameters,
            given: given.len(),
        });
    }
    for ((_, value), text) in values
        .iter_mut()
        .zip(given)
        .filter(|(_, text)| !text.is_empty())
    {
        *value = text;
    }
    let discount = discount.unwrap_or(entry.discount);
    require("discount", discount, 0.0..=1.0, "from 0 to 1")?;
    let model = (entry.build)(&Arguments { values, discount })?;
    Ok(Model {
        discount: Some(discount),
        ..model
    })
}

fn find(name: &str) -> Result<&'static Entry, ProblemError> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let wanted = plain(name);
    let name_of = |entry: &&Entry| plain(entry.name);
    if let Some(entry) = catalogue().iter().find(|it| name_of(it) == wanted) {
        return Ok(entry);
    }
    let score = |entry: &&Entry| strsim::jaro_winkler(&wanted, &name_of(entry));
    let near = catalogue().iter().filter(|entry| score(entry) > 0.8);
    let nearest = near.min_by(|a, b| score(b).total_cmp(&score(a)));
    Err(ProblemError::Unknown {
        name: name.into(),
        suggestion: nearest.map(|entry| entry.name),
    })
}

/// Each parameter's name and text, given or default.
pub(super) struct Arguments<'a> {
    values: Vec<(&'static str, &'a str)>,
    pub discount: f64,
}

impl Arguments<'_> {
    pub fn number(&self, index: usize) -> Result<f64, ProblemError> {
        let number = self.values[index]
            .1
            .parse()
            .ok()
            .filter(|x: &f64| x.is_finite());
        number.ok_or_else(|| self.refuse(index, "a finite number"))
    }

    pub fn whole(&self, index: usize) -> Result<u64, ProblemError> {
        let exact = |x: &f64| x.fract() == 0.0 && (0.0..9e15).contains(x);
        let scientific = || self.number(index).ok().filter(exact).map(|x| x as u64);
        let whole = self.values[index].1.parse().ok().or_else(scientific);
        whole.ok_or_else(|| self.refuse(index, "a whole number, from 0 to 2^64 - 1"))
    }

    pub fn count(&self, index: usize) -> Result<usize, ProblemError> {
        Ok(usize::try_from(self.whole(index)?).unwrap_or(usize::MAX))
    }

    fn refuse(&self, index: usize, expected: &'static str) -> ProblemError {
        let (parameter, value) = self.values[index];
        ProblemError::BadArgument {
            parameter,
            value: value.into(),
            expected,
        }
    }
}
