//! A race as one table of text, and as one figure.

use std::io::{self, Write};

use itertools::Itertools;
use sa_answers::present::{aligned, printable};
use sa_report::plot::{Curve, Pen, Plot, Role};

use super::curves::points;
use crate::{Case, Check, Entrant, Race, Real, Verdict, VerdictCounts, check_table, short};

impl Entrant {
    /// The last of `values`, one for each checkpoint, that it reached within `samples`.
    fn value_within(&self, samples: u64, values: &[Real]) -> String {
        let reached = self.samples.partition_point(|&drawn| drawn <= samples);
        let value = values.iter().take(reached).next_back();
        value.map_or_else(String::new, |value| short(value.0))
    }
}

impl Race {
    pub(crate) const CAPTION: &str =
        "The root-mean-square error of each algorithm, on equal numbers of samples.";

    /// What an entrant's errors are measured from, with the norm unless all have the same.
    fn origin(&self, entrant: &Entrant) -> String {
        match self.common_norm() {
            Some(_) => entrant.error_from.clone(),
            None => format!("{}, in the {} norm", entrant.error_from, entrant.norm),
        }
    }

    fn measure(&self) -> String {
        let all_average = self.entrants.iter().all(|it| it.averaged_after.is_some());
        let of = if all_average { " of the average" } else { "" };
        match self.common_norm() {
            Some(norm) => format!("rms error{of} in the {norm} norm"),
            None => format!("rms error{of}"),
        }
    }

    /// Writes a row for each algorithm, with its errors over the last two decades of samples. Of the checks of
    /// their bounds, it lists only those that failed or were inconclusive.
    pub(crate) fn write_text(
        &self,
        out: &mut dyn Write,
        title: &str,
        cases: &[Case],
    ) -> io::Result<()> {
        let (title, measure) = (printable(title), self.measure());
        writeln!(out, "{title}: {measure}, on equal numbers of samples\n")?;
        let decades = self.samples.iter().rev().step_by(3).take(3);
        let shown: Vec<_> = decades.rev().copied().collect();
        let mut header = vec!["algorithm".to_owned()];
        header.extend(shown.iter().map(|samples| format!("at {samples}")));
        let others = ["5% to 95%", "runs", "steps", "stepsize", "error from"];
        header.extend(others.map(String::from));
        let row = |(entrant, case): (&Entrant, &Case)| {
            let last = |values| entrant.value_within(u64::MAX, values);
            let error = |&samples: &u64| entrant.value_within(samples, &case.rms_error);
            let stepsize = case.facts.iter().find(|(label, _)| label == "stepsize");
            let mut stepsize = stepsize.map(|fact| fact.1.clone()).unwrap_or_default();
            if let Some(step) = entrant.averaged_after {
                stepsize += &format!(", averaged after step {step}");
            }
            let (low, high) = (&case.quantiles.q05, &case.quantiles.q95);
            let mut row = vec![entrant.name.clone()];
            row.extend(shown.iter().map(error));
            row.extend([
                format!("{} to {}", last(low), last(high)),
                case.replicates.to_string(),
                case.at.last().map(u64::to_string).unwrap_or_default(),
                stepsize,
                self.origin(entrant),
            ]);
            row
        };
        let rows = self.entrants.iter().zip(cases).map(row);
        aligned(out, [header].into_iter().chain(rows))?;
        let checks = cases.iter().flat_map(|case| &case.checks);
        let is_in_doubt = |it: &&Check| matches!(it.verdict, Verdict::Fail | Verdict::Inconclusive);
        if checks.clone().any(|check| is_in_doubt(&check)) {
            writeln!(out)?;
            check_table(out, checks.clone().filter(is_in_doubt))?;
        }
        if checks.clone().next().is_some() {
            writeln!(out, "\nproved bounds: {}", VerdictCounts::of(checks))?;
        }
        Ok(())
    }

    /// Every algorithm's error against the samples that it has drawn. What they all have in common is said once.
    pub(crate) fn plot(&self, cases: &[Case]) -> Plot {
        let origins = self.entrants.iter().map(|entrant| self.origin(entrant));
        let common = origins.dedup().exactly_one().ok();
        let spread = match &common {
            Some(origin) => format!("5% to 95% of runs; errors are from {origin}"),
            None => "5% to 95% of runs".into(),
        };
        let curve = |(index, (entrant, case)): (usize, (&Entrant, &Case))| {
            let label = match common {
                Some(_) => entrant.name.clone(),
                None => format!("{}: error from {}", entrant.name, self.origin(entrant)),
            };
            let [rms, low, high] = [&case.rms_error, &case.quantiles.q05, &case.quantiles.q95]
                .map(|errors| points(&entrant.samples, errors));
            Curve::new(&label, Pen::contrasting(index), Role::Subject, rms)
                .with_spread(&spread, low, high)
        };
        let curves = self.entrants.iter().zip(cases).enumerate().map(curve);
        Plot::log_log("samples", &self.measure(), curves.collect())
    }
}
