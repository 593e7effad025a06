//! SGD on 10,000 rows of 100 features: the mean-square envelope beside the measured error of the last iterate,
//! and of the mean of the iterates. Run it with `cargo run --release --example sgd`.

use sa_operators::{
    Loss, Operator, Regression,
    ndarray::{Array1, Array2},
    rand::Rng,
    sa_core::{Replicates, stream},
};
use sa_theory::{Bound, Envelope};

const ROWS: usize = 10_000;
const DIM: usize = 100;
const STEPS: u64 = 100_000;
const BURN_IN: u64 = 10_000;
const RUNS: u64 = 16;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut rng = stream(0, 0, 0);
    let mut unit_variance = || 3f64.sqrt() * rng.random_range(-1.0..1.0);
    let features = Array2::from_shape_simple_fn((ROWS, DIM), &mut unit_variance);
    let targets = features
        .dot(&Array1::from_elem(DIM, 0.1))
        .mapv(|y| y + unit_variance());
    let labels = targets.mapv(f64::signum);
    let uneven = &features * &Array1::linspace(1.0, 3.0, DIM);

    println!(
        "{:<34}{:>10}{:>10}{:>8}{:>10}",
        "", "envelope", "error", "ratio", "of mean"
    );
    for (name, features, targets, loss, ridge) in [
        ("least squares", &features, &targets, Loss::Squared, 0.0),
        ("ridge 1", &features, &targets, Loss::Squared, 1.0),
        (
            "least squares, scales from 1 to 3",
            &uneven,
            &targets,
            Loss::Squared,
            0.0,
        ),
        (
            "logistic, ridge 0.1",
            &features,
            &labels,
            Loss::Logistic,
            0.1,
        ),
        (
            "logistic, ridge 0.01",
            &features,
            &labels,
            Loss::Logistic,
            0.01,
        ),
    ] {
        let sgd = Regression::new(features, targets, loss, ridge)?;
        let assumptions = sgd.assumptions(Array1::zeros(DIM).view())?;
        let bound = Envelope::mean_square(&assumptions, &sgd.stepsize(), STEPS)?.error(STEPS);
        let iterates = Replicates::new(sgd.stepsize(), STEPS, RUNS).iterates(&sgd, BURN_IN)?;
        let [last, mean] = [iterates.last, iterates.average]
            .map(|ends| ((ends - sgd.fixed_point()).mapv(|it| it * it).sum() / RUNS as f64).sqrt());
        println!(
            "{name:<34}{bound:>10.4}{last:>10.4}{:>8.2}{mean:>10.4}",
            bound / last
        );
    }
    Ok(())
}
