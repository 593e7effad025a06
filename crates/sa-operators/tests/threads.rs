//! A certified run has the same bits on any number of threads.

use sa_operators::{
    ClippedRewards, ModelSampler, Objective, problems,
    sa_core::{Norm, Pareto, Sampler, Streams, Tally, Totals},
};
use sa_theory::{Certifier, FailureProbability};

fn sampler(name: &str, objective: Objective) -> ModelSampler {
    let mdp = problems::by_name(name, None).unwrap().mdp;
    ModelSampler::new(mdp.with_objective(objective), 0.9).unwrap()
}

fn on<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

fn point(dim: usize) -> Vec<f64> {
    (0..dim).map(|i| (i % 11) as f64 / 3.0 - 1.0).collect()
}

fn round(sampler: &impl Sampler, count: u64) -> (Totals, Streams) {
    let norm = Norm::max(sampler.dim()).unwrap();
    let mut tally = Tally::new(&norm, &point(sampler.dim())).unwrap();
    let mut streams = Streams::new(5);
    sampler.sample_many(count, &mut streams, &mut tally);
    (tally.totals().clone(), streams)
}

/// These have sure pairs, every form of row, several chunks, and fewer pairs than threads. No count is a whole
/// number of vectors.
#[test]
fn a_round_does_not_depend_on_the_threads() {
    for (name, count) in [
        ("coin", 1_000_003),
        ("garnet:5,2,2", 1_000_003),
        ("frozen-lake-8x8", 50_001),
        ("garnet:40,3,7", 20_001),
        ("garnet:21,11,15", 5001),
        ("inventory", 515),
        ("access-control", 20_001),
        ("garnet:3001,3,3", 333),
    ] {
        for objective in [Objective::Rewards, Objective::Costs] {
            let model = sampler(name, objective);
            let alone = on(1, || round(&model, count));
            for threads in [2, 3, 16] {
                let shared = on(threads, || round(&model, count));
                assert!(shared == alone, "{name} on {threads} threads");
            }
        }
    }
}

/// Each outcome is missed with probability under 1e-100.
#[test]
fn a_shared_round_sees_the_extremes_of_every_pair() {
    for objective in [Objective::Rewards, Objective::Costs] {
        let model = sampler("frozen-lake-8x8", objective);
        let (mdp, q) = (model.mdp(), point(model.dim()));
        let mut values = model.structure().decide((&q).into(), 0.0).unwrap().values;
        values.push(0.0);
        let mut expected = [f64::INFINITY, f64::NEG_INFINITY, 0.0];
        for (pair, q) in q.iter().enumerate() {
            for outcome in mdp.outcomes(pair) {
                let entry = outcome.reward + 0.9 * values[outcome.next];
                let [low, high, far] = expected;
                expected = [low.min(entry), high.max(entry), far.max((entry - q).abs())];
            }
        }
        let (totals, _) = on(4, || round(&model, 20_000));
        let found = [totals.lowest_entry, totals.highest_entry, totals.largest];
        for (found, expected) in found.into_iter().zip(expected) {
            assert!((found - expected).abs() < 1e-14, "{found} and {expected}");
        }
    }
}

#[test]
fn clipped_noise_does_not_depend_on_the_threads() {
    let model = sampler("garnet:50,3,3", Objective::Rewards);
    let noise = Some((Pareto::new(1.5).unwrap(), 2.0));
    let clipped = ClippedRewards::new(&model, noise, -3.0..=4.0);
    let alone = on(1, || round(&clipped, 100));
    assert!(on(5, || round(&clipped, 100)) == alone);
}

/// The one state pays 0 or 1, and is worth −1 at the point.
#[test]
fn rewards_are_clipped_with_noise_or_without() {
    let model = sampler("coin", Objective::Rewards);
    for noise in [None, Some((Pareto::new(2.0).unwrap(), 5.0))] {
        let (totals, _) = round(&ClippedRewards::new(&model, noise, 0.25..=0.5), 1000);
        assert!((totals.lowest_entry - (0.25 - 0.9)).abs() < 1e-15);
        assert!((totals.highest_entry - (0.5 - 0.9)).abs() < 1e-15);
    }
}

/// The second model is large enough for the work between rounds to be shared too.
#[test]
fn a_run_may_be_saved_on_some_threads_and_resumed_on_others() {
    for (name, budget) in [("garnet:1500,4,3", 3000), ("garnet:90000,3,2", 128)] {
        let model = sampler(name, Objective::Rewards);
        let structure = model.structure();
        let delta = FailureProbability::default();
        let new = || Certifier::new(structure, &structure.zeros(), 1e-3, delta).unwrap();
        let go = |run: &mut Certifier<_>, threads, budget| {
            let run = || run.run(&model, &mut Streams::new(1), Some(budget)).cloned();
            on(threads, run).unwrap()
        };
        let alone = go(&mut new(), 1, budget);
        let mut first = new();
        go(&mut first, 3, 64);
        let mut second = Certifier::resume(structure, first.save()).unwrap();
        assert!(alone.radius.is_finite());
        assert!(go(&mut second, 2, budget) == alone, "{name}");
    }
}
