//! Algorithms that the library does not know, written as a user would.

use sa_theory::{
    Bound, BoundName, Certifier, Declared, FailureProbability, Noise, Norm, Simulator, Stepsize,
    Streams,
    ndarray::ArrayView1,
    rand::Rng,
    sa_core::{Contraction, Growth, Operator, Profile, Replicates},
};

fn sure() -> FailureProbability {
    FailureProbability::new(1e-9).unwrap()
}

/// One state, two actions that pay 0 or 1 with the means 0.2 and 0.7, and the discount 1/2.
#[test]
fn soft_q_learning_gets_its_bounds_from_a_profile() {
    const MEANS: [f64; 2] = [0.2, 0.7];
    let soft = |q: ArrayView1<f64>| (q[0].exp() + q[1].exp()).ln();
    let exact = Contraction::new(Norm::max(2).unwrap(), 0.5, move |q, mut out| {
        for (out, mean) in out.iter_mut().zip(MEANS) {
            *out = mean + soft(q) / 2.0;
        }
    })
    .unwrap();
    // V = soft(means) + V/2.
    assert!((exact.fixed_point()[0] - 0.2 - soft((&MEANS).into())).abs() < 1e-12);

    let profile = Profile {
        deviation: Growth::linear(0.5, 0.0),
        size: Growth::linear(0.8, 0.0),
        noisy_coordinates: 2,
    };
    let noise = Noise {
        profile: Some(profile),
        ..Noise::default()
    };
    let operator: Box<dyn Operator> =
        Box::new(exact.with_sampler(noise, move |q, rng, mut out| {
            for (out, mean) in out.iter_mut().zip(MEANS) {
                *out = f64::from(rng.random_bool(mean)) + soft(q) / 2.0;
            }
        }));
    let assumptions = operator.assumptions((&[0.0; 2]).into()).unwrap();
    let stepsize = Stepsize::harmonic(4.0, 8.0).unwrap();
    let summary = Replicates::new(stepsize.clone(), 5000, 16)
        .run(&operator)
        .unwrap();
    let error = summary.errors().last().unwrap().root_mean_square();
    for name in [
        BoundName::TheoremC16,
        BoundName::TheoremC18,
        BoundName::AllTimeEnvelope,
    ] {
        let bound = name.build(&assumptions, &stepsize, sure(), 5000).unwrap();
        assert!(
            error < Bound::error(&bound, 5000)
                && bound.error(5000) < assumptions.initial_error * 2.0
        );
    }
}

/// Page 0 links to both pages, and page 1 to page 0. At the damping 1/2, page 0 has the rank 3/5.
#[test]
fn pagerank_is_certified_in_the_sum_norm_on_another_thread() {
    let surfer = Simulator::new(2, |x, rng, mut out| {
        out.fill(0.25);
        out[0] += x[1] / 2.0;
        out[usize::from(rng.random_bool(0.5))] += x[0] / 2.0;
    });
    let norm = Norm::lp(1.0, 2).unwrap();
    let declared = Declared::new(norm.clone(), 0.5, |x| 0.25 + x[0].abs() + x[1].abs())
        .unwrap()
        .affine();
    let mut run = Certifier::new(declared, &[0.5; 2], 0.02, sure()).unwrap();
    let worker = std::thread::spawn(move || run.run(&surfer, &mut Streams::new(0), None).cloned());
    let certificate = worker.join().unwrap().unwrap();
    assert!(
        norm.distance(&certificate.estimate, &[0.6, 0.4]) <= certificate.radius
            && certificate.radius <= 0.02
    );
}
