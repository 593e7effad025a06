//! Bounds as text.

use std::io::{self, Write};

use sa_report::aligned;

use crate::{
    BestFrom, BoundAnswer, BoundCurve, EpsilonIn, OptionKey, Real, Update, short, short_up,
};

/// Writes the least bound at each step, what it rests on, and what follows from it.
pub(super) fn best_table(out: &mut dyn Write, answer: &BoundAnswer) -> io::Result<()> {
    let best = &answer.best;
    if best.sources.iter().all(Option::is_none) {
        return Ok(());
    }
    let what = match best.error_in {
        EpsilonIn::PlainValues => "The most that any value is off".into(),
        EpsilonIn::Norm => format!("The most error in the {} norm", answer.setup.norm),
    };
    let delta = answer.delta;
    writeln!(
        out,
        "{what}, at all steps at once, except with probability {delta}:\n"
    )?;
    // An average starts from the band where it begins, if that is sooner.
    let polyak = answer.setup.run.as_ref().and_then(|run| run.polyak);
    let restart = |end: u64| polyak.map_or(end, |first| first.min(end));
    let grounds = |step: u64, source: Option<BestFrom>| match (source, best.simulation) {
        (Some(BestFrom::MeasuredBand), Some(band)) => {
            format!("measured on {} runs (seed {})", band.runs, band.seed)
        }
        (Some(BestFrom::ModelEnvelope), Some(band)) if step > restart(band.steps) => {
            format!(
                "proved from the model, and the band measured at step {}",
                restart(band.steps)
            )
        }
        (Some(BestFrom::ModelEnvelope), _) => "proved from the model".into(),
        (Some(BestFrom::SureRange), _) => "the range that no run can leave".into(),
        (Some(_), _) => "proved from the constants".into(),
        (None, _) => "there is no bound".into(),
    };
    let rows =
        (answer.at.iter().zip(&best.error).zip(&best.sources)).map(|((&step, error), &source)| {
            let is_vacuous = source.is_some() && answer.vacuous_at.contains(&step);
            let note = if is_vacuous { "; vacuous" } else { "" };
            [
                step.to_string(),
                short_up(error.0),
                grounds(step, source) + note,
            ]
        });
    let header = ["step", "best", ""].map(String::from);
    aligned(out, [header].into_iter().chain(rows))?;
    writeln!(out)?;
    if let (Some(band), Some(effort)) = (best.simulation, best.effort_needed) {
        writeln!(
            out,
            "The band ends at step {}, too soon for a sharp bound at every step. Setting {} \
             to about {} would do.\n",
            band.steps,
            OptionKey("effort"),
            short(effort)
        )?;
    }
    if let Some((deviation, last)) = best.limiting_deviation.zip(answer.at.iter().max()) {
        writeln!(
            out,
            "For comparison, the best possible method has in the limit a deviation of {}/√k in its hardest \
             value, if the best policy is unique. At step {last} that is {}.\n",
            short(deviation),
            short(deviation / (*last as f64).sqrt())
        )?;
    }
    if let Some(steps) = &best.greedy_optimal {
        let place = 10u64.pow(steps.end().max(&10).ilog10() - 1);
        let (from, to) = (steps.start(), short((steps.end() / place * place) as f64));
        writeln!(
            out,
            "The greedy policy is optimal from step {from} on, as far as step {to} at least.\n"
        )?;
    }
    Ok(())
}

/// Writes a row for each step and a column for each bound that applies, after any measured columns;
/// then the reason for each bound that does not.
///
/// # Errors
///
/// If `out` fails.
pub fn bound_table(
    out: &mut dyn Write,
    at: &[u64],
    measured: &[(&str, &[Real])],
    bounds: &[BoundCurve],
) -> io::Result<()> {
    let measured = measured.iter().map(|(name, errors)| {
        let cells = errors.iter().map(|error| short(error.0));
        column(name, "measured", cells)
    });
    let applying = bounds.iter().filter(|bound| bound.applies);
    let columns = measured.chain(applying.map(|bound| bound_column(bound, &bound.error)));
    by_step(out, at, columns.collect())?;
    writeln!(out)?;
    for bound in bounds {
        if let Some(reason) = &bound.reason {
            writeln!(out, "{} does not apply: {reason}", bound.name)?;
        }
        if let Some(hint) = &bound.hint {
            writeln!(out, "{}: {hint}", bound.name)?;
        }
    }
    Ok(())
}

/// Writes the bounds again in plain values, if their norm is not plain.
///
/// # Errors
///
/// If `out` fails.
pub fn plain_table(out: &mut dyn Write, at: &[u64], bounds: &[BoundCurve]) -> io::Result<()> {
    let columns: Vec<_> = bounds
        .iter()
        .filter(|bound| !bound.plain_error.is_empty())
        .map(|bound| bound_column(bound, &bound.plain_error))
        .collect();
    if columns.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "\nIn plain values, the most that any one of them is off:"
    )?;
    by_step(out, at, columns)
}

/// Writes the envelopes' bounds on the two parts of the iterate.
pub(super) fn split_table(
    out: &mut dyn Write,
    at: &[u64],
    bounds: &[BoundCurve],
) -> io::Result<()> {
    let part = |name: &str, kind: &str, errors: &[Real]| {
        column(name, kind, errors.iter().map(|error| short_up(error.0)))
    };
    let (mut columns, mut by_coordinate) = (Vec::new(), false);
    for bound in bounds {
        if let Some(split) = &bound.split {
            columns.push(part(&bound.name, "ξ", &split.averaged_noise));
            columns.push(part("", "z − x*", &split.auxiliary));
            by_coordinate |= split.by_coordinate.contains(&true);
        }
    }
    if columns.is_empty() {
        return Ok(());
    }
    let how = if by_coordinate {
        ", each entry perhaps at its own rate"
    } else {
        ""
    };
    writeln!(
        out,
        "\nThe two parts of x = z + ξ, in the norm, where ξ is the averaged noise{how}:"
    )?;
    by_step(out, at, columns)
}

pub(super) fn exact_table(out: &mut dyn Write, answer: &BoundAnswer) -> io::Result<()> {
    let (at, errors) = (&answer.at, &answer.exact_rms_error);
    if errors.is_empty() {
        return Ok(());
    }
    match answer.setup.units.update {
        Update::EveryState | Update::OneEntry | Update::Whole => {
            writeln!(
                out,
                "\nThe true error of the value that is hardest to learn:"
            )?;
        }
        _ => writeln!(out, "\nThe true error, in the norm:")?,
    }
    let cells = errors
        .iter()
        .map(|error| error.map_or("too far to work out".into(), short));
    by_step(out, at, vec![column("exact", "rms", cells)])
}

fn column(name: &str, kind: &str, cells: impl Iterator<Item = String>) -> Vec<String> {
    [name.into(), kind.into()]
        .into_iter()
        .chain(cells)
        .collect()
}

fn bound_column(bound: &BoundCurve, errors: &[Real]) -> Vec<String> {
    let source = if bound.from_paper {
        "paper"
    } else if bound.is_measured() {
        "measured"
    } else {
        "sharper"
    };
    let in_mean = if bound.is_of_a_moment() {
        "Lᵖ"
    } else {
        "rms"
    };
    let sense = bound.delta.map_or(in_mean, |_| "all steps");
    let cells = errors.iter().map(|error| short_up(error.0));
    column(&bound.name, &format!("{source}, {sense}"), cells)
}

fn by_step(out: &mut dyn Write, at: &[u64], mut columns: Vec<Vec<String>>) -> io::Result<()> {
    columns.insert(0, column("step", "", at.iter().map(u64::to_string)));
    let row = |index: usize| -> Vec<String> {
        let cells = columns.iter().map(|column| column.get(index).cloned());
        cells.map(Option::unwrap_or_default).collect()
    };
    aligned(out, (0..columns[0].len()).map(row))
}
