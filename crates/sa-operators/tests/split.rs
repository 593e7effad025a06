//! The envelopes' bounds on `ξ` and `z` for Q-learning, where a refinement gives them.

use sa_operators::{
    AsyncQLearning, Mdp, Operator, QLearning, Transition,
    ndarray::Array1,
    problems,
    sa_core::{Iteration, Quantity, Stepsize, stream},
};
use sa_theory::{Bound, Envelope, FailureProbability};

const STEPS: u64 = 20_000;

/// The largest ratios of `‖ξ‖` and `‖z − x*‖` to their bounds in ten runs, where `ξ` forgets at `rate`. They
/// pass 1 with probability at most 10⁻⁶.
fn peaks(operator: &dyn Operator, stepsize: &Stepsize, rate: f64) -> [f64; 2] {
    let zeros = Array1::zeros(operator.dim());
    let assumptions = operator.assumptions(zeros.view()).unwrap();
    let delta = FailureProbability::new(1e-7).unwrap();
    let envelope = Envelope::all_time(&assumptions, stepsize, delta, STEPS).unwrap();
    assert_eq!(envelope.part(Quantity::AveragedNoise).is_none(), rate < 1.0);
    let mut peaks = [0f64; 2];
    for replicate in 0..10 {
        let mut rng = stream(0, replicate, 0);
        let mut run = Iteration::by_hand(stepsize.clone(), &zeros).unwrap();
        let (mut xi, mut sample, mut mean) = (zeros.clone(), zeros.clone(), zeros.clone());
        for step in 0..STEPS {
            operator.sample(run.ask(), &mut rng, sample.view_mut());
            operator.apply(run.ask(), mean.view_mut());
            run.tell(&sample).unwrap();
            let s = stepsize.at(step);
            xi = xi * (1.0 - s * rate) + (&sample - &mean) * s;
            let split = envelope.split(step + 1).unwrap();
            assert_eq!(split.by_coordinate, rate < 1.0);
            let z = assumptions
                .norm
                .distance(&(&run.ask() - &xi), operator.fixed_point());
            peaks[0] = peaks[0].max(assumptions.norm.of(&xi) / split.averaged_noise);
            peaks[1] = peaks[1].max(z / split.auxiliary);
        }
    }
    peaks
}

#[test]
fn with_one_pair_a_step_each_coordinate_forgets_at_its_own_rate() {
    let operator = AsyncQLearning::new(problems::garnet(3, 2, 2, 0).unwrap(), 0.5, None).unwrap();
    let peaks = peaks(
        &operator,
        &Stepsize::harmonic(24.0, 48.0).unwrap(),
        1.0 / 6.0,
    );
    assert!(
        peaks.iter().all(|peak| (0.1..=1.0 + 1e-9).contains(peak)),
        "{peaks:?}"
    );
}

#[test]
fn a_second_norm_bounds_the_parts_in_the_first() {
    // The first state never ends at once, so the max norm contracts only by the discount.
    let rows = [
        (0, Some(1), 0.0),
        (0, Some(0), 1.0),
        (1, Some(0), 0.5),
        (1, Some(2), -1.0),
        (2, Some(2), 0.0),
        (2, None, 0.0),
    ];
    let rows = rows.map(|(state, next, reward)| Transition {
        state,
        action: 0,
        next,
        probability: 0.5,
        reward,
    });
    let operator = QLearning::new(Mdp::from_transitions(rows).unwrap(), 0.999).unwrap();
    let assumptions = operator.assumptions(Array1::zeros(3).view()).unwrap();
    assert!(assumptions.noise.refinements.other_norm.is_some());
    let peaks = peaks(&operator, &Stepsize::harmonic(50.0, 100.0).unwrap(), 1.0);
    assert!(
        peaks.iter().all(|peak| (0.01..=1.0 + 1e-9).contains(peak)),
        "{peaks:?}"
    );
}
