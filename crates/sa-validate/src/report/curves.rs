//! Plots that set curves of one kind side by side: the bounds of an answer, or the cases of a study.

use sa_answers::{BoundAnswer, BoundCurve, CurveFiles};
use sa_report::plot::{Curve, Pen, Plot, Role};

use super::{Axis, Figure, Series};
use crate::{Case, Real};

/// As many curves as there are pens to tell apart.
const MOST_CASES: usize = 20;

pub(super) fn points(at: &[u64], values: &[Real]) -> Vec<(f64, f64)> {
    let point = |(&step, value): (&u64, &Real)| (step as f64, value.0);
    at.iter().zip(values).map(point).collect()
}

/// Every bound of an answer that applies, as an SVG file.
pub fn bounds_svg(answer: &BoundAnswer) -> String {
    let curve = |bound: &BoundCurve, suffix: &str, pen| {
        let label = format!("{}{suffix}", bound.name);
        Curve::new(&label, pen, Role::Context, points(&answer.at, &bound.error))
    };
    let of = |from_paper| {
        let applying = answer.bounds.iter().filter(|bound| bound.applies);
        applying.filter(move |bound| bound.from_paper == from_paper)
    };
    let own = of(false).map(|bound| (bound, ""));
    let planned = answer.planned.iter().flat_map(|planned| &planned.bounds);
    let planned = planned.map(|bound| (bound, ", planned stepsize"));
    let envelopes = (own.chain(planned).enumerate())
        .map(|(index, (bound, suffix))| curve(bound, suffix, Pen::hollow(index)));
    let theorems =
        (of(true).enumerate()).map(|(index, bound)| curve(bound, "", Pen::dashed(index)));
    let measure = format!("error in the {} norm", answer.setup.norm);
    let curves = envelopes.chain(theorems).collect();
    Plot::log_log("step k", &measure, curves).file(CurveFiles::PLOT_TITLE)
}

/// The measured error of every case in one plot, if there are several.
pub(crate) fn sweep(cases: &[Case]) -> Option<Figure> {
    let caption = match cases.len() {
        0 | 1 => return None,
        2..=MOST_CASES => "The root-mean-square error of every case.".into(),
        all => format!("The root-mean-square error of the first {MOST_CASES} cases, of {all}."),
    };
    let series = |case: &Case| Series {
        label: case.name.clone(),
        measured: true,
        points: points(&case.at, &case.rms_error),
    };
    Some(Figure {
        name: "sweep".into(),
        caption,
        x: Axis::logarithmic("step k"),
        y: Axis::logarithmic("rms error"),
        series: cases.iter().take(MOST_CASES).map(series).collect(),
    })
}
