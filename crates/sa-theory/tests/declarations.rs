//! What keeps a certificate true however it is called: fresh draws, refutation, rounding and saving.

use std::{collections::BTreeSet, ops::ControlFlow, sync::Mutex};

use sa_theory::{
    Budget, Certifier, Declared, Ending, FailureProbability, Norm, Simulator, Streams, TheoryError,
    rand::{Rng, RngCore},
    sa_core::{Sampler, stream},
};

fn unit_range() -> Declared {
    Declared::samples_within(Norm::max(1).unwrap(), 0.5, 0.0..=1.0).unwrap()
}

fn certifier(structure: Declared, epsilon: f64) -> Certifier<Declared> {
    Certifier::new(
        structure,
        &[0.0],
        epsilon,
        FailureProbability::new(1e-9).unwrap(),
    )
    .unwrap()
}

/// f(x) = 1/2 everywhere.
fn uniform() -> impl Sampler {
    Simulator::new(1, |_, rng, mut out| out[0] = rng.random())
}

/// Two of a few thousand fresh words are equal with probability below 1e-11.
#[test]
fn no_way_of_calling_a_run_takes_a_draw_twice() {
    let mut used = Streams::new(3);
    used.generator().next_u64();
    let mut other = Streams::new(3);
    let ways: [&mut dyn FnMut(u64) -> Streams; 5] = [
        &mut |_| Streams::new(3),
        &mut |call| Streams::new(call % 3),
        &mut |_| used.clone(),
        &mut |call| {
            if call % 2 == 0 {
                Streams::new(3)
            } else {
                used.clone()
            }
        },
        &mut |_| {
            other.generator().next_u64();
            other.clone()
        },
    ];
    for (way, streams) in ways.into_iter().enumerate() {
        let words = Mutex::new(BTreeSet::new());
        let simulator = Simulator::new(1, |_, rng, mut out| {
            words.lock().unwrap().insert(rng.next_u64());
            out[0] = 0.5;
        });
        let mut run = certifier(unit_range(), 1e-6);
        for call in 0..30 {
            let budget = run.samples() + 100;
            run.run(&simulator, &mut streams(call), Some(budget))
                .unwrap();
        }
        assert_eq!(words.lock().unwrap().len(), 3000, "way {way}");
    }
}

#[test]
fn a_run_does_not_repeat_the_draws_that_it_was_told() {
    let mut rng = stream(3, 0, 0);
    let told: BTreeSet<_> = (0..100).map(|_| rng.next_u64()).collect();
    let mut run = certifier(unit_range(), 1e-6);
    for &word in &told {
        run.tell(&[word as f64 / u64::MAX as f64]).unwrap();
    }
    let simulator = Simulator::new(1, |_, rng, mut out| {
        assert!(!told.contains(&rng.next_u64()));
        out[0] = 0.5;
    });
    run.run(&simulator, &mut Streams::new(3), Some(1000))
        .unwrap();
}

#[test]
fn a_run_in_pieces_with_new_streams_is_the_run_in_one() {
    for structure in [unit_range(), unit_range().affine()] {
        let mut whole = certifier(structure.clone(), 0.05);
        whole.run(&uniform(), &mut Streams::new(3), None).unwrap();
        let mut pieces = certifier(structure.clone(), 0.05);
        while !pieces.is_certified() {
            let budget = pieces.samples() + 1001;
            pieces
                .run(&uniform(), &mut Streams::new(3), Some(budget))
                .unwrap();
            let text = serde_json::to_string(&pieces.save()).unwrap();
            pieces =
                Certifier::resume(structure.clone(), serde_json::from_str(&text).unwrap()).unwrap();
        }
        assert_eq!(pieces.certificate(), whole.certificate());
        assert_eq!(pieces.samples(), whole.samples());
    }
}

#[test]
fn a_saved_run_is_refused_under_another_declaration() {
    let saved = certifier(unit_range(), 0.1).save();
    let declare = |dim, factor, high| {
        Declared::samples_within(Norm::max(dim).unwrap(), factor, 0.0..=high).unwrap()
    };
    for other in [
        declare(2, 0.5, 1.0),
        declare(1, 0.4, 1.0),
        declare(1, 0.5, 2.0),
        unit_range().affine(),
    ] {
        assert_eq!(
            Certifier::resume(other, saved.clone()).unwrap_err(),
            TheoryError::OtherDeclaration
        );
    }
}

#[test]
fn a_sample_outside_the_range_refutes_it_however_near_its_point() {
    for bad in [-0.001, 1.001, -0.9] {
        for structure in [unit_range(), unit_range().affine()] {
            let mut run = certifier(structure, 0.5);
            run.run(&uniform(), &mut Streams::new(0), None).unwrap();
            assert!(run.is_certified() && run.tell(&[bad]).is_err());
            assert!(run.tell(&[0.5]).is_err() && run.aim(1e9).is_ok());
            assert!(run.run(&uniform(), &mut Streams::new(1), Some(0)).is_err());
            assert!(!run.is_certified() && run.certificate().radius == f64::INFINITY);
            assert!(matches!(
                Certifier::resume(unit_range(), run.save()),
                Err(TheoryError::Refuted { .. })
            ));
        }
    }
    // At the start 0, this is within the bound of 1 on its distance.
    assert_eq!(
        certifier(unit_range(), 0.5).tell(&[-0.9]),
        Err(TheoryError::EntryOutOfRange {
            entry: -0.9,
            low: 0.0,
            high: 1.0
        })
    );
    let mut run = certifier(unit_range(), 0.5);
    assert!(run.tell(&[0.0]).is_ok() && run.tell(&[1.0]).is_ok());
}

#[test]
fn an_error_that_rounding_forbids_ends_with_the_radius_reached() {
    let value = 1234567.891234;
    let constant = Simulator::new(1, |_, _, mut out| out[0] = value);
    let structure = Declared::samples_within(Norm::max(1).unwrap(), 0.9, value..=value).unwrap();
    for epsilon in [1e-9, 1e-12] {
        let mut run = certifier(structure.clone().affine(), epsilon);
        let refusal = run.run(&constant, &mut Streams::new(0), None).unwrap_err();
        let radius = run.certificate().radius;
        assert_eq!(
            refusal,
            TheoryError::OutOfReach {
                wanted: epsilon,
                best: radius
            }
        );
        assert!((run.certificate().estimate[0] - value).abs() <= radius && radius < 1e-3);
        let ending = run.run_observed(&constant, &mut Streams::new(0), Budget::Unlimited, |_| {
            ControlFlow::Continue(())
        });
        assert_eq!(ending, Ok(Ending::Rounding));
    }
}
