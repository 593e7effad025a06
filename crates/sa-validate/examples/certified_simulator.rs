//! Certified Q-learning on a simulator with no model: `cargo run --example certified_simulator`.

use sa_operators::{BellmanStructure, OperatorError, rand::Rng, sa_core::stream};
use sa_theory::{Certifier, FailureProbability};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A queue of up to four jobs. Serving fast (action 1) costs more, and so does each job that waits.
    let mut rng = stream(0, 0, 0);
    let mut step = |jobs: usize, action: usize| {
        let (arrives, leaves) = (rng.random_bool(0.5), rng.random_bool([0.3, 0.9][action]));
        let next = (jobs + usize::from(arrives))
            .saturating_sub(usize::from(leaves))
            .min(4);
        Ok::<_, OperatorError>((-(jobs as f64) - 1.5 * action as f64, Some(next)))
    };

    let structure = BellmanStructure::discounted(&[2; 5], 0.8, -5.5..=0.0)?;
    let mut certifier = Certifier::new(
        structure.clone(),
        &structure.zeros(),
        0.1,
        FailureProbability::new(0.01)?,
    )?;
    while !certifier.is_certified() {
        let sample = structure.sample(certifier.ask(), &mut step)?;
        certifier.tell(&sample)?;
    }
    let certificate = certifier.certificate();
    let decision = structure.decide(certificate.estimate.view(), certificate.residual)?;

    println!(
        "values {:.2?}, within {:.3}, after {} samples a pair",
        decision.values,
        certificate.radius,
        certifier.samples()
    );
    println!(
        "greedy pairs {:?}, proved optimal {:?}",
        decision.policy, decision.proved_optimal
    );
    Ok(())
}
