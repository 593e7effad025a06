//! The picture of noise averaging in `docs/idea.md`.

use sa_core::{Contraction, Decomposition, Noise, Norm, Operator, Stepsize, rand::Rng};
use sa_report::plot::{Axis, Band, Curve, Pen, Plot, Role};
use sa_theory::{Bound, Envelope, FailureProbability};

const STEPS: u64 = 400;
const START: f64 = 7.0;
const FIXED_POINT: f64 = 4.0;

/// One run as SVG, with the all-time bounds on its two parts.
pub fn picture() -> anyhow::Result<String> {
    let map = |x: f64| (x + FIXED_POINT) / 2.0;
    let exact = Contraction::new(Norm::max(1)?, 0.5, move |x, mut out| out[0] = map(x[0]))?;
    let operator = exact.with_sampler(Noise::additive(1.0), move |x, rng, mut out| {
        out[0] = map(x[0]) + if rng.random() { 1.0 } else { -1.0 };
    });
    let stepsize = Stepsize::harmonic(8.0, 40.0)?;
    let assumptions = operator.assumptions((&[START]).into())?;
    let envelope = Envelope::all_time(
        &assumptions,
        &stepsize,
        FailureProbability::default(),
        STEPS,
    )?;

    let mut run = Decomposition::new(&operator, stepsize, &[START], 0)?;
    let (mut x, mut z, mut xi) = (Vec::new(), Vec::new(), Vec::new());
    for step in 0..=STEPS {
        x.push((step as f64, run.iteration().iterate()[0]));
        z.push((step as f64, run.auxiliary()[0]));
        xi.push((step as f64, run.averaged_noise()[0]));
        run.step()?;
    }
    let band = |label: &str, centre: f64, opacity, radius: fn(sa_theory::Split) -> f64| {
        let edge = |sign: f64| {
            let point = |step| Some((step as f64, centre + sign * radius(envelope.split(step)?)));
            (0..=STEPS).filter_map(point).collect()
        };
        Band {
            label: label.into(),
            low: edge(-1.0),
            high: edge(1.0),
            opacity,
        }
    };
    let plot = Plot {
        x: Axis::linear("step k"),
        y: Axis::linear("value"),
        bands: vec![
            band("the bound on z, about x* = 4", FIXED_POINT, 0.12, |it| {
                it.auxiliary
            }),
            band("the bound on ξ", 0.0, 0.25, |it| it.averaged_noise),
        ],
        curves: vec![
            Curve::new("the iterate x = z + ξ", Pen::solid(0), Role::Subject, x),
            Curve::new("the auxiliary iterate z", Pen::dashed(0), Role::Subject, z),
            Curve::new("the averaged noise ξ", Pen::solid(1), Role::Subject, xi),
        ],
    };
    Ok(plot.file("One run of a noisy contraction, split into z and ξ."))
}
