//! An audit gives a point that really refutes the claim.

use sa_validate::{
    Refutation, audit,
    rand::Rng,
    sa_core::{Contraction, Noise, Norm},
};

/// f(x) = x/2 for x below 50, and steeper above. The noise is ±(1 + |x|/10).
fn refutations(noise: Noise) -> Vec<(String, Refutation)> {
    let map = |x: f64| 0.5 * x + 0.3 * (x - 50.0).max(0.0);
    let exact = Contraction::new(Norm::max(1).unwrap(), 0.5, move |x, mut out| {
        out[0] = map(x[0])
    })
    .unwrap();
    let operator = exact.with_sampler(noise, move |x, rng, mut out| {
        out[0] = map(x[0]) + (1.0 + x[0].abs() / 10.0) * if rng.random() { 1.0 } else { -1.0 };
    });
    audit(&operator, &[0.0], 0)
        .unwrap()
        .into_iter()
        .filter_map(|finding| Some((finding.check.claim, finding.refutation?)))
        .collect()
}

#[test]
fn only_the_false_claims_are_refuted_and_at_true_counterexamples() {
    let found = refutations(Noise::multiplicative(1.01));
    let [
        (
            claim,
            Refutation {
                point,
                other: Some(other),
            },
        ),
    ] = &found[..]
    else {
        panic!("{found:?}")
    };
    assert!(claim == "contraction factor" && point[0].max(other[0]) > 50.0);

    for (noise, claim) in [
        (Noise::additive(2.0), "sure size of the noise"),
        (
            Noise::additive(2.0).only_in_mean(),
            "mean square of the noise",
        ),
    ] {
        assert!(
            refutations(noise)
                .iter()
                .any(|(refuted, at)| refuted == claim && at.point[0].abs() > 10.0)
        );
    }
}
