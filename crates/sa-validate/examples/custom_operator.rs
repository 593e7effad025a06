//! Audits and validates an operator of your own: `cargo run --example custom_operator [FOLDER]`.
//! With a folder, it writes the report there.

use sa_core::{Contraction, Noise, Norm, Stepsize, rand::Rng};
use sa_validate::{
    Experiment, audit,
    report::{Report, Section},
};

const NODES: usize = 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Each node of a ring wants its own index plus 0.8 of the mean sine of its two neighbours,
    // but can poll only one of them at a time.
    let exact = Contraction::new(Norm::max(NODES)?, 0.8, |x, mut out| {
        for i in 0..NODES {
            out[i] = i as f64 + 0.4 * (x[(i + 1) % NODES].sin() + x[(i + NODES - 1) % NODES].sin());
        }
    })?;
    let operator = exact.with_sampler(Noise::additive(0.8), |x, rng, mut out| {
        for i in 0..NODES {
            let neighbour = if rng.random() { i + 1 } else { i + NODES - 1 };
            out[i] = i as f64 + 0.8 * x[neighbour % NODES].sin();
        }
    });

    let checks = audit(&operator, &[0.0; NODES], 0)?
        .into_iter()
        .map(|finding| finding.check)
        .collect();
    let case = Experiment::new("ring", &operator, Stepsize::harmonic(10.0, 20.0)?).run()?;
    let section = Section {
        name: "ring".into(),
        cases: vec![case],
        checks,
        ..Section::default()
    };
    let report = Report {
        title: "Polling on a ring".into(),
        command: None,
        sections: vec![section],
    };

    for check in report.checks() {
        println!(
            "{:<28} {} with slack {:.2}",
            check.claim,
            check.verdict,
            check.slack()
        );
    }
    if let Some(folder) = std::env::args_os().nth(1) {
        report.save(folder.as_ref())?;
    }
    if report.passed() {
        Ok(())
    } else {
        Err("a check failed".into())
    }
}
