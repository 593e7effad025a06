//! Every bound at some steps, and how they are shown.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{Best, BoundCurve, PlannedBounds, by_name, text};
use crate::{
    Answer, Column, Real, Setup, Table, Watch,
    present::{bound_table, fact_table, plain_table},
};

/// Every bound at the steps that were asked for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BoundAnswer {
    /// The stepsize and the norm.
    #[serde(flatten)]
    pub setup: Setup,
    /// The steps.
    pub at: Vec<u64>,
    /// The least bound that holds at all steps.
    #[serde(flatten)]
    pub best: Best,
    /// Every bound, whether or not it applies. In JSON they are keyed by name.
    #[serde(serialize_with = "by_name")]
    pub bounds: Vec<BoundCurve>,
    /// For TD(0) with independent draws: the exact root-mean-square error, at each step that is not too far to
    /// work out. With features it is in the norm, and on a table it is the largest of any one value.
    pub exact_rms_error: Vec<Option<f64>>,
    /// The failure probability of the all-time bounds.
    pub delta: f64,
    /// The assumptions and constants used, as labelled text.
    #[serde(serialize_with = "by_label")]
    pub facts: Vec<(String, String)>,
    /// The steps at which there is no bound 1% below the initial error or, from the fixed point, the
    /// sure range. All-time bounds are judged, unless the noise allows only those in mean square.
    pub vacuous_at: Vec<u64>,
    /// The same as a sentence.
    pub advice: Option<String>,
    /// What the planned stepsize gives, if the last step is among those.
    pub planned: Option<PlannedBounds>,
    /// Whether there is a model, and the text leads with the least bound.
    #[serde(skip)]
    pub(super) has_model: bool,
}

fn by_label<S: Serializer>(facts: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(facts.iter().map(|(label, text)| (label, text)))
}

impl BoundAnswer {
    pub(super) fn noting_a_stall(self, watch: &Watch) -> Self {
        if let Some(stall) = self.setup.stall {
            watch.progress.note(&stall.to_string());
        }
        self
    }
}

impl Answer for BoundAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.has_model {
            text::best_table(out, self)?;
        }
        fact_table(out, &self.facts)?;
        writeln!(out)?;
        bound_table(out, &self.at, &[], &self.bounds)?;
        plain_table(out, &self.at, &self.bounds)?;
        text::split_table(out, &self.at, &self.bounds)?;
        text::exact_table(out, self)?;
        if let Some(advice) = &self.advice {
            writeln!(out, "\n{advice}")?;
        }
        match &self.planned {
            Some(planned) => planned.write_text(out, &self.at, &self.setup.units),
            None => Ok(()),
        }
    }

    /// A row for each step, and a column for each bound that applies. The envelopes' parts come last.
    fn table(&self) -> Table {
        let mut table = Table::default().with("step", Column::Count(self.at.clone()));
        let numbers = |errors: &[Real]| Column::Number(errors.iter().map(|x| Some(x.0)).collect());
        if self.has_model {
            table = table.with("best", numbers(&self.best.error));
        }
        let own = self.bounds.iter().map(|bound| ("", bound));
        let planned = self.planned.iter().flat_map(|planned| &planned.bounds);
        let all = own.chain(planned.map(|bound| ("planned ", bound)));
        for (prefix, bound) in all.filter(|(_, bound)| bound.applies) {
            let name = format!("{prefix}{}", bound.name);
            table = table.with(&name, numbers(&bound.error));
            if !bound.plain_error.is_empty() {
                table = table.with(&format!("{name} plain"), numbers(&bound.plain_error));
            }
        }
        for bound in &self.bounds {
            if let Some(split) = &bound.split {
                let name = &bound.name;
                table = table.with(
                    &format!("{name} averaged noise"),
                    numbers(&split.averaged_noise),
                );
                table = table.with(&format!("{name} auxiliary"), numbers(&split.auxiliary));
            }
        }
        table
    }
}
