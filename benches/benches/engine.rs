//! Criterion benchmarks of the engine, the envelope and the planner.

use criterion::{Criterion, Throughput};
use sa_validate::{
    sa_core::{Operator, Replicates, Sampler, Stepsize},
    sa_operators::{QLearning, problems},
    sa_theory::{Envelope, FailureProbability, Guarantee, Planner},
};

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let (stepsize, delta) = (
        Stepsize::harmonic(20.0, 40.0)?,
        FailureProbability::default(),
    );
    for (name, steps) in [("frozen-lake-8x8", 4000), ("garnet:5000,4,3", 50)] {
        let operator = QLearning::new(problems::by_name(name, None)?.mdp, 0.9)?;
        let assumptions = operator.assumptions((&vec![0.0; operator.dim()]).into())?;
        let mut group = criterion.benchmark_group(name);
        group.bench_function("envelope to 1e18", |b| {
            b.iter(|| Envelope::all_time(&assumptions, &stepsize, delta, 10u64.pow(18)))
        });
        group.bench_function("plan", |b| {
            b.iter(|| Planner::new(&assumptions, Guarantee::AllTime(delta)).for_error(0.05))
        });
        group.throughput(Throughput::Elements(operator.dim() as u64 * steps * 256));
        group.bench_function("256 replicates", |b| {
            b.iter(|| Replicates::new(stepsize.clone(), steps, 256).run(&operator))
        });
    }
    criterion.final_summary();
    Ok(())
}
