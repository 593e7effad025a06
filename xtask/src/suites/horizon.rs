use sa_core::{Distribution, Replicates, Stepsize};
use sa_theory::{Guarantee, Planner};

use super::tools::{BIN_RATIO, Estimate, figure, operator, series};
use sa_validate::{
    CHECK_FALSE_ALARM, ValidateError, report::Section, statistics::refutes_unit_mean,
};

/// The steps until the mean error is below `e⁻²`, and those that the mean-square envelope asks for.
fn steps_needed(
    discount: f64,
    most: u64,
    replicates: u64,
) -> Result<(Estimate, f64), ValidateError> {
    let (hard, start) = operator(&format!("model = 'wainwright'; discount = {discount}"))?;
    let (assumptions, goal) = (hard.assumptions(start.view())?, (-2f64).exp());
    // The errors are surely below this, which lets their mean be bounded from above as well.
    let top = assumptions.sure_range.unwrap_or(f64::INFINITY) * BIN_RATIO;
    let stepsize = Stepsize::harmonic(assumptions.gap().recip(), assumptions.gap().recip())?;
    let checkpoints = (0..150).map(|i| (most as f64 * 0.98f64.powi(i)) as u64);
    let summary = Replicates::new(stepsize.clone(), most, replicates)
        .checkpoints(checkpoints)
        .run(&*hard)?;

    let alpha = CHECK_FALSE_ALARM / 600.0;
    let above =
        |e: &Distribution| refutes_unit_mean(e.histogram().map(|(x, n)| (x / goal, n)), alpha);
    let below = |e: &Distribution| {
        refutes_unit_mean(
            e.histogram()
                .map(|(x, n)| ((top - x * BIN_RATIO) / (top - goal), n)),
            alpha,
        )
    };
    // A bin is 1.1% wide on average, so its values lie 0.55% above its lower edge.
    let mean = |e: &Distribution| {
        1.0055 * e.histogram().map(|(x, n)| x * n as f64).sum::<f64>() / replicates as f64
    };
    let rows = || {
        summary
            .checkpoints()
            .iter()
            .map(|&step| step as f64)
            .zip(summary.errors())
    };
    let first = |test: &dyn Fn(&Distribution) -> bool| {
        rows()
            .find(|(_, errors)| test(errors))
            .map_or(f64::INFINITY, |row| row.0)
    };
    let low = rows()
        .take_while(|(_, errors)| above(errors))
        .last()
        .map_or(0.0, |row| row.0);
    let planned = Planner::new(&assumptions, Guarantee::MeanSquare)
        .with_stepsize(stepsize)
        .for_error(goal)?
        .steps;
    Ok((
        Estimate {
            low,
            value: first(&|errors| mean(errors) < goal),
            high: first(&below),
        },
        planned as f64,
    ))
}

pub fn run(effort: u64) -> Result<Section, ValidateError> {
    let mut rows = Vec::new();
    for (discount, most) in [(0.6, 200), (0.7, 700), (0.8, 4000), (0.9, 50_000)] {
        rows.push((
            1.0 / (1.0 - discount),
            steps_needed(discount, most, 16_384 * effort)?,
        ));
    }
    let ((near, (few, _)), (far, (many, _))) = (rows[0], rows[rows.len() - 1]);
    let slope = many.over(few, |ratio| ratio.ln() / (far / near).ln());
    let curves = vec![
        series(
            "measured",
            true,
            rows.iter().map(|(horizon, row)| (*horizon, row.0.value)),
        ),
        series(
            "mean-square-envelope",
            false,
            rows.iter().map(|(horizon, row)| (*horizon, row.1)),
        ),
        series(
            "slope 4",
            false,
            rows.iter()
                .map(|(horizon, _)| (*horizon, few.value * (horizon / near).powi(4))),
        ),
    ];
    let caption = "The steps of size 1/(1 + (1 − γ)k) until the mean max-norm error is below e⁻².";
    Ok(Section {
        checks: vec![slope.within(
            4.1..=4.5,
            "exponent of 1/(1 − λ) in the steps, near 4.3",
            "wainwright, γ = 0.6 to 0.9",
        )],
        figures: vec![figure(
            "growth-with-horizon",
            caption,
            ["1/(1 − γ)", "steps"],
            curves,
        )],
        ..Section::default()
    })
}
