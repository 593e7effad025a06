//! One certified run, on one thread and on all, against a Numba loop with the same bookkeeping.

use anyhow::{Context, Result, ensure};
use sa_validate::{
    sa_core::{Sampler, Streams},
    sa_operators::ModelSampler,
    sa_theory::{Certificate, Certifier, FailureProbability},
};
use serde_json::json;

use crate::harness::{Harness, built_in, fastest, header, least, time};

/// Each with its `ε`.
const MODELS: [(&str, f64); 6] = [
    ("frozen-lake-8x8", 0.015),
    ("garnet:50,4,3", 0.02),
    ("garnet:50,4,3", 0.008),
    ("garnet:21,11,15", 0.01),
    ("garnet:5000,4,3", 0.15),
    ("garnet:100000,4,3", 1.5),
];

/// The samples that a run takes, and its certificate.
fn certify(sampler: &ModelSampler, epsilon: f64) -> Result<(u64, Certificate)> {
    let structure = sampler.structure();
    let delta = FailureProbability::default();
    let mut certifier = Certifier::new(structure.clone(), &structure.zeros(), epsilon, delta)?;
    let certificate = certifier.run(sampler, &mut Streams::new(0), None)?.clone();
    Ok((certifier.samples(), certificate))
}

pub fn run(harness: &mut Harness) -> Result<()> {
    header(&[
        "Model",
        "Samples a pair",
        "One thread: Numba, M/s",
        "Library, M/s",
        "Ratio",
        "All threads: Numba, M/s",
        "Library, M/s",
        "Ratio",
        "`sa` ratio",
    ]);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    for (name, epsilon) in MODELS {
        let mdp = built_in(name)?;
        let path = harness.export(&mdp)?;
        let sampler = ModelSampler::new(mdp, 0.9)?;
        let on_all = || certify(&sampler, epsilon);
        let on_one = || one_thread.install(on_all);
        let (samples, certificate) = on_one()?;
        ensure!(
            on_all()?.1 == certificate,
            "{name}: the certificate depends on the threads"
        );
        let request = json!({
            "peers": ["numba-certified"], "model": path, "discount": 0.9, "steps": samples, "replicates": 1
        });
        let command = format!("learn {path} --discount 0.9 --epsilon {epsilon} --residual --json");
        let [peer_one, peer_all, one, all, process] = least(|| {
            let answer = harness.ask(&request)?;
            for theirs in answer["errors"].as_array().context("no radius")? {
                let ours = certificate.radius;
                ensure!(
                    (ours / theirs.as_f64().unwrap_or(f64::NAN)).ln().abs() < 0.3,
                    "{name}: our radius is {ours}, and the peer's {theirs}"
                );
            }
            Ok([
                answer["seconds"]["numba"].as_f64().context("no time")?,
                // It need not use the threads that it may.
                fastest(&answer)?.1,
                time(on_one)?.0,
                time(on_all)?.0,
                harness.sa(&command)?.0,
            ])
        })?;
        let rate = |seconds: f64| samples as f64 * sampler.dim() as f64 / seconds / 1e6;
        println!(
            "| {name} | {samples} | {:.0} | {:.0} | **{:.1}** | {:.0} | {:.0} | **{:.1}** | {:.1} |",
            rate(peer_one),
            rate(one),
            peer_one / one,
            rate(peer_all),
            rate(all),
            peer_all / all,
            peer_all / process
        );
    }
    Ok(())
}
