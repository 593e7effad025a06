//! One certified run, against a Numba loop with the same bookkeeping.

use anyhow::{Result, ensure};
use sa_validate::{
    sa_core::{Sampler, Streams},
    sa_operators::ModelSampler,
    sa_theory::{Certifier, FailureProbability},
};
use serde_json::json;

use crate::harness::{Harness, built_in, fastest, header, least, time};

pub fn run(harness: &mut Harness) -> Result<()> {
    header(&[
        "Model",
        "Samples a pair",
        "Numba, M/s",
        "Library, M/s",
        "Ratio",
        "`sa` ratio",
    ]);
    for (name, epsilon) in [
        ("frozen-lake-8x8", 0.015),
        ("garnet:50,4,3", 0.02),
        ("garnet:21,11,15", 0.01),
        ("garnet:5000,4,3", 0.15),
    ] {
        let mdp = built_in(name)?;
        let (path, sampler) = (harness.export(&mdp)?, ModelSampler::new(mdp, 0.9)?);
        let certify = || {
            let structure = sampler.structure();
            let mut certifier = Certifier::new(
                structure.clone(),
                &structure.zeros(),
                epsilon,
                FailureProbability::default(),
            )?;
            let radius = certifier.run(&sampler, &mut Streams::new(0), None)?.radius;
            anyhow::Ok((certifier.samples(), radius))
        };
        let ((samples, radius), mut theirs) = (certify()?, f64::NAN);
        let [peer, library, process] = least(|| {
            let answer = harness.ask(&json!({ "peers": ["numba-certified"], "model": path, "discount": 0.9, "steps": samples, "replicates": 1 }))?;
            theirs = answer["errors"][0].as_f64().unwrap_or(f64::NAN);
            Ok([
                fastest(&answer)?.1,
                time(certify)?.0,
                harness
                    .sa(&format!(
                        "learn {path} --discount 0.9 --epsilon {epsilon} --residual --json"
                    ))?
                    .0,
            ])
        })?;
        ensure!(
            (radius / theirs).ln().abs() < 0.3,
            "{name}: our radius is {radius}, and the peer's {theirs}"
        );
        let rate = |seconds: f64| samples as f64 * sampler.dim() as f64 / seconds / 1e6;
        println!(
            "| {name} | {samples} | {:.0} | {:.0} | **{:.1}** | {:.1} |",
            rate(peer),
            rate(library),
            peer / library,
            peer / process
        );
    }
    Ok(())
}
