//! The results of a study, as text and as a tidy table.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    ops::Range,
};

use sa_answers::{
    Answer, BoundCurve, Column, Table,
    present::{aligned, bound_table, fact_table, plain_table, printable},
    require_a_bound,
};
use serde_json::{Map, Value};

use super::Results;
use crate::{
    BoundResult, Case, Check, Entrant, Real, ValidateError, VerdictCounts, short, short_up,
};

/// Writes each check's claim, problem, bound, measurement, slack and verdict.
///
/// # Errors
///
/// If `out` fails.
pub fn check_table<'a>(
    out: &mut dyn Write,
    checks: impl Iterator<Item = &'a Check> + Clone,
) -> io::Result<()> {
    let header = ["claim", "problem", "bound", "measured", "slack", "verdict"].map(String::from);
    let row = |check: &Check| {
        [
            check.claim.clone(),
            check.problem.clone(),
            short_up(check.bound.0),
            short(check.measured.0),
            short(check.slack()),
            check.verdict.to_string(),
        ]
    };
    aligned(out, [header].into_iter().chain(checks.map(row)))
}

fn curves(case: &Case) -> Vec<BoundCurve> {
    case.bounds.iter().map(BoundResult::curve).collect()
}

/// Each measured series and each bound, by name.
fn series(case: &Case) -> impl Iterator<Item = (&str, &Vec<Real>)> {
    let quantiles = &case.quantiles;
    let measured = [
        ("rms", &case.rms_error),
        ("q05", &quantiles.q05),
        ("q25", &quantiles.q25),
        ("q50", &quantiles.q50),
        ("q75", &quantiles.q75),
        ("q95", &quantiles.q95),
        ("max", &quantiles.max),
    ];
    let bounds = case.bounds.iter().map(|bound| (&*bound.name, &bound.error));
    measured.into_iter().chain(bounds)
}

impl Results {
    /// What the user should know, beside the results themselves.
    pub fn notes(&self) -> Vec<String> {
        let diverged = |case: &Case| {
            let lost = case.divergence?;
            Some(format!(
                "{}: {} of {} replicates diverged, the first at step {}",
                case.name, lost.count, case.replicates, lost.step
            ))
        };
        let stalled = |(index, case): (usize, &Case)| {
            Some(format!("{}: {}", case.name, self.setup(index)?.stall?))
        };
        let stalls = self.cases.iter().enumerate().filter_map(stalled);
        self.cases
            .iter()
            .filter_map(diverged)
            .chain(stalls)
            .collect()
    }

    /// Checks that something was tested.
    ///
    /// # Errors
    ///
    /// If no bound applies to any case, unless they are a race, or each is a run that can only be measured.
    pub fn require_a_check(&self) -> Result<(), ValidateError> {
        if self.race.is_none() && self.cases.iter().all(|case| case.checks.is_empty()) {
            for case in &self.cases {
                let mut reasons = case.bounds.iter().filter_map(|bound| bound.reason.as_ref());
                if !reasons.any(|reason| reason.ends_with(sa_answers::sa_operators::MEASURED_ONLY))
                {
                    require_a_bound(&curves(case))?;
                }
            }
        }
        Ok(())
    }

    /// The [table](Answer::table) as CSV.
    ///
    /// # Errors
    ///
    /// If the CSV writer fails.
    pub fn to_csv(&self) -> io::Result<Vec<u8>> {
        // One case at a time, as a table takes far more memory than its text.
        let layout = Layout::of(self);
        let mut csv = layout.table(0..0).to_csv()?;
        let header = csv.len();
        for case in 0..self.cases.len() {
            csv.extend(&layout.table(case..case + 1).to_csv()?[header..]);
        }
        Ok(csv)
    }

    fn write_case(&self, out: &mut dyn Write, index: usize) -> io::Result<()> {
        let case = &self.cases[index];
        writeln!(
            out,
            "{}: {} replicates\n",
            printable(&case.name),
            case.replicates
        )?;
        fact_table(out, &case.facts)?;
        writeln!(out)?;
        let mut curves = curves(case);
        let measured = [("rms", &*case.rms_error), ("largest", &case.quantiles.max)];
        bound_table(out, &case.at, &measured, &curves)?;
        for bound in &case.bounds {
            if let Some(why) = &bound.vacuous {
                writeln!(out, "{} is vacuous: {why}", bound.name)?;
            }
            if let Some(seen) = bound.coverage {
                writeln!(
                    out,
                    "{} was crossed by {} of {} runs",
                    bound.name, seen.crossed, seen.runs
                )?;
            }
        }
        if let Some(factor) = self.setup(index).and_then(|it| it.units.plain_factor()) {
            for curve in &mut curves {
                curve.add_plain_error(factor);
            }
            plain_table(out, &case.at, &curves)?;
        }
        writeln!(out)
    }
}

impl Answer for Results {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(race) = &self.race {
            return race.write_text(out, &self.title, &self.cases);
        }
        for index in 0..self.cases.len() {
            self.write_case(out, index)?;
        }
        let checks = self.cases.iter().flat_map(|case| &case.checks);
        check_table(out, checks.clone())?;
        writeln!(out, "\n{}", VerdictCounts::of(checks))
    }

    /// One row for each case, checkpoint and series, with a column for each setting. If a learning
    /// rate is not its stepsize there is a `scale`, and if an error is not plain a `plain_factor`. A race
    /// adds `error_from`, `error_norm` and `samples`.
    fn table(&self) -> Table {
        Layout::of(self).table(0..self.cases.len())
    }

    /// Writes [`to_json`](Self::to_json).
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        Ok(serde_json::to_writer(out, &self.to_json())?)
    }
}

/// The columns that a study's table needs.
struct Layout<'a> {
    results: &'a Results,
    keys: BTreeSet<&'a String>,
    has_scale: bool,
    has_plain_factor: bool,
}

impl<'a> Layout<'a> {
    fn of(results: &'a Results) -> Self {
        let mut units = results.setups.iter().flatten().map(|setup| setup.units);
        Self {
            results,
            keys: results.study.iter().flat_map(Map::keys).collect(),
            has_scale: units.clone().any(|units| units.value_factor.is_some()),
            has_plain_factor: units.any(|units| units.plain_factor().is_some()),
        }
    }

    fn table(&self, cases: Range<usize>) -> Table {
        let results = self.results;
        let mut of_case = Vec::new();
        let mut steps = Vec::new();
        let mut checkpoints = Vec::new();
        let mut names = Vec::new();
        let mut errors = Vec::new();
        for index in cases {
            let case = &results.cases[index];
            for (name, values) in series(case) {
                for (checkpoint, (&step, value)) in case.at.iter().zip(values).enumerate() {
                    checkpoints.push(checkpoint);
                    of_case.push(index);
                    steps.push(step);
                    names.push(Some(name.into()));
                    errors.push(Some(value.0));
                }
            }
        }
        let texts = |of: &dyn Fn(usize) -> Option<String>| {
            Column::Text(of_case.iter().map(|&case| of(case)).collect())
        };
        let mut table = Table::default()
            .with("format", Column::Count(vec![results.format; steps.len()]))
            .with("study", texts(&|_| Some(results.title.clone())))
            .with(
                "case",
                texts(&|case| Some(results.cases[case].name.clone())),
            );
        for key in &self.keys {
            let setting = |case: usize| match results.study.get(case)?.get(*key)? {
                Value::String(text) => Some(text.clone()),
                other => Some(other.to_string()),
            };
            table = table.with(key, texts(&setting));
        }
        let units = of_case
            .iter()
            .map(|&case| results.setup(case).map(|it| it.units));
        if self.has_scale {
            let scales = units.clone().map(|units| Some(units?.scale));
            table = table.with("scale", Column::Number(scales.collect()));
        }
        if self.has_plain_factor {
            let factors = units.map(|units| units?.to_plain_values());
            table = table.with("plain_factor", Column::Number(factors.collect()));
        }
        if let Some(race) = &results.race {
            let entrant = |case: usize| race.entrants.get(case);
            let text = |of: fn(&Entrant) -> &String| texts(&|case| entrant(case).map(of).cloned());
            let drawn = |(&case, &at): (&usize, &usize)| entrant(case)?.samples.get(at).copied();
            let samples = of_case.iter().zip(&checkpoints).map(drawn);
            table = table
                .with("error_from", text(|it| &it.error_from))
                .with("error_norm", text(|it| &it.norm))
                .with(
                    "samples",
                    Column::Count(samples.map(Option::unwrap_or_default).collect()),
                );
        }
        table
            .with("step", Column::Count(steps))
            .with("series", Column::Text(names))
            .with("value", Column::Number(errors))
    }
}
