//! What a run carries and returns, and which summaries it may go on from.

use sa_core::{
    Assumptions, Contraction, CoreError, Dependence, Generator, Iteration, Noise, NoiseModel, Norm,
    Operator, Quantity, Replicates, Sampler, Stepsize, Summary,
    ndarray::{ArrayView1, ArrayViewMut1, array},
    rand::Rng,
};

fn halving(offset: f64) -> Contraction {
    Contraction::new(Norm::max(1).unwrap(), 0.5, move |x, mut out| {
        out[0] = x[0] / 2.0 + offset
    })
    .unwrap()
}

fn noisy(offset: f64, sigma: f64) -> impl Operator {
    halving(offset).with_noise(NoiseModel::bounded(sigma).unwrap())
}

fn with_stepsize(stepsize: Stepsize) -> Replicates<'static> {
    Replicates::new(stepsize, 300, 10).limit(&|_| 1.0)
}

fn engine() -> Replicates<'static> {
    with_stepsize(Stepsize::harmonic(4.0, 8.0).unwrap())
}

#[test]
fn the_summary_of_another_run_is_refused() {
    let operator = noisy(1.0, 1.0);
    let part = engine().only(0..4).run(&operator).unwrap();
    let refusal = |part| Err(CoreError::OtherRun { part });
    let other_limit = Replicates::new(Stepsize::harmonic(4.0, 8.0).unwrap(), 300, 10)
        .limit(&|step| if step == 177 { 0.5 } else { 1.0 });
    for (run, name) in [
        (engine().seed(1), "seed"),
        (
            with_stepsize(Stepsize::harmonic(4.0, 9.0).unwrap()),
            "stepsize",
        ),
        (engine().start(&[0.1]), "start"),
        (
            engine().measure(Quantity::AveragedNoise),
            "measured quantity",
        ),
        (other_limit, "limit"),
    ] {
        let other = run.clone().only(4..10).run(&operator).unwrap();
        assert_eq!(part.clone().merge(&other), refusal(name));
        assert_eq!(
            run.resume(part.clone()).run(&operator).map(drop),
            refusal(name)
        );
    }
    // The last has the same constants and fixed point, and differs only in the law of its noise.
    let noise = operator.assumptions(operator.fixed_point()).unwrap().noise;
    let uniform = halving(1.0).with_sampler(noise, |x, rng, mut out| {
        out[0] = x[0] / 2.0 + 2.0 * rng.random::<f64>()
    });
    let others: [Box<dyn Operator>; 3] = [
        Box::new(noisy(1.1, 1.0)),
        Box::new(noisy(1.0, 0.9)),
        Box::new(uniform),
    ];
    for other in others {
        assert_eq!(
            engine().resume(part.clone()).run(&other).map(drop),
            refusal("operator")
        );
    }
    let custom = |at| {
        with_stepsize(Stepsize::custom(
            move |step| if step == at { 0.2 } else { 0.1 },
        ))
    };
    let part = custom(201).only(0..4).run(&operator).unwrap();
    assert!(custom(201).resume(part.clone()).run(&operator).is_ok());
    assert_eq!(
        custom(202).resume(part).run(&operator).map(drop),
        refusal("stepsize")
    );
}

#[test]
fn a_summary_that_was_saved_without_its_run_still_resumes() {
    let operator = noisy(1.0, 1.0);
    let mut saved = serde_json::to_value(engine().only(0..4).run(&operator).unwrap()).unwrap();
    saved.as_object_mut().unwrap().remove("run").unwrap();
    let part: Summary = serde_json::from_value(saved).unwrap();
    assert_eq!(
        engine().resume(part).run(&operator),
        engine().run(&operator)
    );
}

/// Its samples are 1, 2, 3, …, counted by the run's own state.
struct Counting;

impl Sampler for Counting {
    fn dim(&self) -> usize {
        1
    }

    fn sample(&self, _: ArrayView1<f64>, _: &mut Generator, mut out: ArrayViewMut1<f64>) {
        out[0] = 1.0;
    }

    fn state_len(&self) -> usize {
        1
    }

    fn sample_next(
        &self,
        state: &mut [f64],
        _: ArrayView1<f64>,
        _: &mut Generator,
        mut out: ArrayViewMut1<f64>,
    ) {
        state[0] += 1.0;
        out[0] = state[0];
    }
}

#[test]
fn each_replicate_carries_its_own_state_and_gives_its_average() {
    // At the stepsize 1/(k + 1), x_k is the mean of 1, …, k. Over k = 301, …, 400 that averages 175.75.
    let stepsize = Stepsize::harmonic(1.0, 1.0).unwrap();
    let iterates = Replicates::new(stepsize.clone(), 400, 11)
        .iterates(&Counting, 300)
        .unwrap();
    assert_eq!(iterates.last.dim(), (11, 1));
    assert!(iterates.last.iter().all(|x| (x - 200.5).abs() < 1e-10));
    assert!(iterates.average.iter().all(|x| (x - 175.75).abs() < 1e-10));
    assert!(
        Replicates::new(stepsize.clone(), 400, 11)
            .iterates(&Counting, 400)
            .is_err()
    );
    assert!(
        Replicates::new(stepsize.clone(), 400, u64::MAX)
            .iterates(&Counting, 0)
            .is_err()
    );

    let mut run = Iteration::new(&Counting, stepsize, &[0.0], 0).unwrap();
    run.run(400).unwrap();
    assert_eq!(run.iterate(), iterates.last.row(0));
    assert_eq!(Box::new(Counting).dependence(), Dependence::Markov);
}

#[test]
fn a_sample_that_is_refused_leaves_the_run_as_it_was() {
    let mut run = Iteration::by_hand(Stepsize::constant(0.5).unwrap(), &[0.0, 0.0]).unwrap();
    assert!(run.tell(&[1.0]).is_err() && run.tell(&[1.0, f64::NAN]).is_err());
    run.tell(&[2.0, 4.0]).unwrap();
    assert_eq!((run.steps(), run.ask()), (1, array![1.0, 2.0].view()));
}

#[test]
fn a_closure_states_its_range_only_for_starts_inside_it() {
    assert!((halving(1.0).fixed_point()[0] - 2.0).abs() <= halving(1.0).fixed_point_error());
    let operator = halving(1.0)
        .with_noise(NoiseModel::bounded(1.0).unwrap())
        .with_sure_range(2.0)
        .unwrap();
    let range = |start| {
        operator
            .assumptions(array![start].view())
            .unwrap()
            .sure_range
    };
    assert_eq!((range(1.0), range(-0.1)), (Some(2.0), None));
    assert!(range(0.0).is_some());
}

#[test]
fn assumptions_survive_json_in_every_built_in_norm() {
    let quadratic = Norm::quadratic(array![[2.0, 1.0], [1.0, 2.0]].view()).unwrap();
    // The diagonal of the inverse form is 2/3.
    assert!((quadratic.entry_factor() - (2f64 / 3.0).sqrt()).abs() < 1e-11);
    let weighted = Norm::max(2).unwrap().weighted(&[1.0, 7.0]).unwrap();
    assert_eq!(weighted.entry_factor(), 7.0);
    for norm in [quadratic, weighted, Norm::lp(3.0, 2).unwrap()] {
        let noise: Noise = NoiseModel::bounded(1.0).unwrap().assumptions(&norm, 0.0);
        let assumptions = Assumptions {
            norm,
            contraction_factor: 0.9,
            initial_error: 1.0,
            fixed_point_norm: 0.0,
            noise,
            sure_range: None,
        };
        let text = serde_json::to_string(&assumptions).unwrap();
        assert_eq!(
            serde_json::from_str::<Assumptions>(&text).unwrap(),
            assumptions
        );
    }
}
