//! The constants of a problem, as labelled text.

use sa_core::{
    Assumptions, Dependence, Growth, InsteadOfContraction, Noise,
    NoiseAssumption::{self, Additive, AdditiveInMean, Multiplicative, MultiplicativeInMean},
    Norm,
};

use crate::{setup::entry_factor, short, short_up};

/// The assumptions and the constants of a problem, as labelled text.
pub fn facts(assumptions: &Assumptions) -> Vec<(String, String)> {
    let Assumptions { norm, noise, .. } = assumptions;
    let factor = format!(
        "{} (1 − λ = {})",
        (assumptions.contraction_factor * 1e12).round() / 1e12,
        short(assumptions.gap())
    );
    let (factor, instead) = match &noise.refinements.instead_of_contraction {
        None => (Some(factor), None),
        Some(InsteadOfContraction::Coupling(coupling)) => {
            let text = format!(
                "none, but two timescales: the slower forgets at {} times the stepsize, and the \
                 gain ratio must stay below {}",
                short(assumptions.gap()),
                short(coupling.ratio_limit())
            );
            (None, Some(text))
        }
        Some(InsteadOfContraction::Nothing { .. }) => (None, Some("none is known".into())),
    };
    let zetas = format!(
        "{}, {}",
        short(norm.martingale_constant()),
        short(norm.concentration_constant())
    );
    let deviation = noise.profile.map(|profile| growth(profile.deviation));
    let size = noise.profile.map(|profile| growth(profile.size));
    let second_norm = noise.refinements.other_norm.as_ref().map(|other| {
        format!(
            "every policy ends within about {} steps, so the envelopes also use 1 − λ = {}",
            short_up(other.factor),
            short(other.assumptions.gap())
        )
    });
    let facts = [
        ("dimension d", Some(norm.dim().to_string())),
        ("norm of errors", Some(norm_of_errors(norm))),
        ("contraction factor λ", factor),
        ("contraction", instead),
        (
            "strong monotonicity c",
            noise.refinements.pull.map(|it| short(it.strength)),
        ),
        ("second norm", second_norm),
        ("ζ₁, ζ₂", Some(zetas)),
        ("initial error", Some(short_up(assumptions.initial_error))),
        (
            "norm of the fixed point",
            Some(short_up(assumptions.fixed_point_norm)),
        ),
        ("sure range", assumptions.sure_range.map(short_up)),
        ("additive σ", sigma(noise, Additive, AdditiveInMean)),
        (
            "multiplicative σ",
            sigma(noise, Multiplicative, MultiplicativeInMean),
        ),
        ("deviation of a coordinate's noise", deviation),
        ("size of a coordinate's noise", size),
        (
            "sub-Gaussian σ of a coordinate",
            noise.sub_gaussian.map(growth),
        ),
        (
            "Lᵖ size of the noise",
            noise
                .heavy_tail
                .map(|tail| format!("{}, for p = {}", growth(tail.size), tail.order)),
        ),
        ("dependence of the noise", dependence(noise)),
    ];
    facts
        .into_iter()
        .filter_map(|(label, value)| Some((label.to_owned(), value?)))
        .collect()
}

fn dependence(noise: &Noise) -> Option<String> {
    if let Some(covariance) = noise.covariance {
        return Some(format!(
            "a deviation of {}, and a correlation of at most {}/lag^{}",
            short_up(covariance.deviation),
            short_up(covariance.scale),
            short(covariance.decay)
        ));
    }
    // Noise of which nothing is stated is only taken to be Markov.
    let is_stated = noise.stated(MultiplicativeInMean).is_some() || noise.mixing.is_some();
    (noise.dependence == Dependence::Markov && is_stated).then(|| match &noise.mixing {
        Some(mixing) => format!(
            "along one trajectory, whose variances average out within about {} steps",
            short_up(mixing.averaging_time.max(1.0))
        ),
        None => "along one trajectory".into(),
    })
}

fn norm_of_errors(norm: &Norm) -> String {
    match entry_factor(norm).map(short_up) {
        Some(factor) if norm.weights().is_some() => {
            format!("{norm}: an entry can be off by its weight, at most {factor}, times the error")
        }
        Some(factor) => format!("{norm}: an entry can be off by {factor} times the error"),
        None if norm.is_half_span() => {
            format!("{norm}: the max norm, once the best constant is added to every entry")
        }
        None => norm.to_string(),
    }
}

fn growth(growth: Growth) -> String {
    let line = format!(
        "{} + {}·error",
        short_up(growth.at_zero),
        short_up(growth.slope)
    );
    if growth.cap.is_finite() {
        format!("{line}, at most {}", short_up(growth.cap))
    } else {
        line
    }
}

fn sigma(noise: &Noise, sure: NoiseAssumption, in_mean: NoiseAssumption) -> Option<String> {
    let sure = noise.stated(sure);
    let mean = noise.stated(in_mean).filter(|&mean| Some(mean) != sure);
    let sure = sure.map(|sigma| format!("{} surely", short_up(sigma)));
    let mean = mean.map(|sigma| format!("{} in mean square", short_up(sigma)));
    sure.into_iter()
        .chain(mean)
        .reduce(|a, b| format!("{a}, {b}"))
}
