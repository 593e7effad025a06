use sa_core::{Assumptions, Distribution, Replicates, Stepsize};
use sa_theory::{
    Bound, BoundName, FailureProbability,
    paper::{Theorem1, Theorem2_5},
};

use super::tools::{Estimate, figure, operator, series};
use sa_validate::{ValidateError, report::Section};

fn witness(
    actions: u64,
    steps: u64,
    replicates: u64,
) -> Result<(Assumptions, Vec<(u64, Distribution)>), ValidateError> {
    let (witness, start) = operator(&format!("model = 'witness:{actions}'"))?;
    let summary =
        Replicates::new(Stepsize::harmonic(20.0, 40.0)?, steps, replicates).run(&*witness)?;
    Ok((
        witness.assumptions(start.view())?,
        summary
            .checkpoints()
            .iter()
            .copied()
            .zip(summary.errors().to_vec())
            .collect(),
    ))
}

/// The exponent `e` with which a squared error grows as `xᵉ`, between two values of `x`.
fn exponent((x0, first): (f64, Estimate), (x1, last): (f64, Estimate)) -> Estimate {
    last.over(first, |ratio| 2.0 * ratio.ln() / (x1 / x0).ln())
}

pub fn run(effort: u64) -> Result<Section, ValidateError> {
    let mut section = Section::default();
    with_steps(&mut section, effort)?;
    with_dimension(&mut section, effort)?;
    Ok(section)
}

fn with_steps(section: &mut Section, effort: u64) -> Result<(), ValidateError> {
    let (assumptions, mut errors) = witness(100, 100_000, 256 * effort)?;
    errors.retain(|(step, _)| *step >= 2000);
    let [first, last] =
        [0, errors.len() - 1].map(|i| (errors[i].0 as f64, Estimate::quantile(&errors[i].1, 0.5)));
    let falls = |(k0, first): (f64, Estimate), (k1, last): (f64, Estimate)| {
        exponent((k0, last), (k1, first))
    };
    section.checks.push(falls(first, last).within(
        0.9..=1.1,
        "exponent of 1/k: median squared error",
        "witness",
    ));
    let mut curves = vec![series(
        "measured",
        true,
        errors
            .iter()
            .map(|(k, e)| (*k as f64, e.root_mean_square().powi(2))),
    )];
    for name in [BoundName::TheoremC16, BoundName::MeanSquareEnvelope] {
        let bound = name.build(
            &assumptions,
            &Stepsize::harmonic(20.0, 40.0)?,
            FailureProbability::default(),
            100_000,
        )?;
        let at = |k: f64| (k, Estimate::exact(bound.error(k as u64)));
        section.checks.push(falls(at(first.0), at(last.0)).within(
            0.9..=1.1,
            &format!("exponent of 1/k: {name}"),
            "witness",
        ));
        curves.push(series(
            &name.to_string(),
            false,
            errors
                .iter()
                .map(|(k, _)| (*k as f64, bound.error(*k).powi(2))),
        ));
    }
    let caption = "The mean-square error and its bounds all fall as 1/k.";
    section.figures.push(figure(
        "rate-in-steps",
        caption,
        ["step k", "mean-square error"],
        curves,
    ));
    Ok(())
}

fn with_dimension(section: &mut Section, effort: u64) -> Result<(), ValidateError> {
    // The theorems need a large h, so they are taken far past it.
    const LATE: u64 = 1_000_000_000_000;
    let (delta, mut rows) = (FailureProbability::default(), Vec::new());
    for actions in [16, 64, 256, 1024, 4096] {
        let (a, errors) = witness(actions, 2000, 256 * effort)?;
        let mean = Theorem1::new(&a, &Theorem1::least_stepsize(&a)?)?
            .bound
            .error(LATE);
        let all_time = Theorem2_5::new(&a, &Theorem2_5::least_stepsize(&a, delta)?, delta)?
            .bound
            .error(LATE);
        let measured = Estimate::quantile(&errors[errors.len() - 1].1, 0.5);
        rows.push((
            actions as f64,
            [measured, Estimate::exact(mean), Estimate::exact(all_time)],
        ));
    }
    let (first, last, mut curves) = (rows[0], rows[rows.len() - 1], Vec::new());
    // Growth as √d would give 2.5 on this range. Theorem 2.5 adds ln d to ln(k/δ), so its exponent is small.
    let claims = [
        ("median squared error", 0.8..=1.5),
        ("theorem-1", 0.8..=1.5),
        ("theorem-2.5", 0.01..=1.5),
    ];
    for (i, (label, range)) in claims.into_iter().enumerate() {
        let growth = exponent((first.0.ln(), first.1[i]), (last.0.ln(), last.1[i]));
        section.checks.push(growth.within(
            range,
            &format!("exponent of ln d: {label}"),
            "witness, d = 16 to 4096",
        ));
        curves.push(series(
            label,
            i == 0,
            rows.iter()
                .map(|(d, row)| (*d, (row[i].value / first.1[i].value).powi(2))),
        ));
    }
    let caption = "A line on these axes is growth as log d. The error is measured at step 2000, and the theorems are taken at step 10¹².";
    let mut figure = figure(
        "growth-with-dimension",
        caption,
        ["dimension d", "squared error, relative to d = 16"],
        curves,
    );
    figure.y.log = false;
    section.figures.push(figure);
    Ok(())
}
