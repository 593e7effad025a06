//! What each plot of the report shows.

use sa_report::plot::{Band, Curve, Pen, Plot, Role};

use crate::{BoundResult, Case, Real};

/// The measured error that `bound` is set against, and its name.
pub(super) fn measured<'a>(case: &'a Case, bound: &BoundResult) -> (&'static str, &'a [Real]) {
    match bound.delta {
        Some(_) => ("95% quantile", &case.quantiles.q95),
        None => ("rms error", &case.rms_error),
    }
}

/// The bound over the measured error, at each checkpoint.
pub(super) fn slacks(case: &Case, bound: &BoundResult) -> Vec<Real> {
    let pairs = bound.error.iter().zip(measured(case, bound).1);
    pairs
        .map(|(bound, error)| Real(bound.0 / error.0))
        .collect()
}

/// The measured error and its spread, against each bound that applies.
pub(super) fn error(case: &Case) -> Plot {
    let q = &case.quantiles;
    let band = |label: &str, low: &[Real], high: &[Real], opacity| Band {
        label: label.into(),
        low: points(case, low),
        high: points(case, high),
        opacity,
    };
    let curve = |label, pen, role, values| Curve::new(label, pen, role, points(case, values));
    let mut curves = vec![
        curve("rms error", Pen::MEASURED, Role::Subject, &case.rms_error),
        curve("largest error", Pen::FAINT, Role::Context, &q.max),
    ];
    curves.extend(applying(case).map(|(it, pen)| curve(&it.name, pen, Role::Context, &it.error)));
    let bands = vec![
        band("25% to 75% of runs", &q.q25, &q.q75, 0.4),
        band("5% to 95% of runs", &q.q05, &q.q95, 0.2),
    ];
    let plot = Plot::log_log("step k", "error", curves);
    Plot { bands, ..plot }
}

/// The slack of each bound that applies, if one does.
pub(super) fn slack(case: &Case) -> Option<Plot> {
    let mut curves: Vec<_> = applying(case)
        .map(|(bound, pen)| {
            let label = format!("{} / {}", bound.name, measured(case, bound).0);
            Curve::new(
                &label,
                pen,
                Role::Context,
                points(case, &slacks(case, bound)),
            )
        })
        .collect();
    if curves.is_empty() {
        return None;
    }
    let ones = points(case, &vec![Real(1.0); case.at.len()]);
    curves.push(Curve::new("no slack", Pen::FAINT, Role::Baseline, ones));
    Some(Plot::log_log("step k", "bound / measured", curves))
}

/// The bounds that apply. Those that do not still use up a pen, so a bound looks alike in all cases.
fn applying(case: &Case) -> impl Iterator<Item = (&BoundResult, Pen)> {
    let of = |paper| {
        case.bounds
            .iter()
            .filter(move |b| b.from_paper == paper)
            .enumerate()
    };
    let envelopes = of(false).map(|(i, bound)| (bound, Pen::hollow(i)));
    let theorems = of(true).map(|(i, bound)| (bound, Pen::dashed(i)));
    envelopes.chain(theorems).filter(|(bound, _)| bound.applies)
}

fn points(case: &Case, values: &[Real]) -> Vec<(f64, f64)> {
    super::curves::points(&case.at, values)
}
