//! Replicates with the error checked at every step, against Numba, JAX and NumPy.

use anyhow::{Context, Result, ensure};
use sa_validate::{
    Experiment,
    ndarray::Array2,
    rand::Rng,
    sa_core::{Family, InstructionSet, Operator, Stepsize, stream},
    sa_operators::{AsyncQLearning, AverageQLearning, LinearTd, Mdp, QLearning, Transition},
};
use serde_json::{Value, json};

use crate::harness::{Harness, built_in, fastest, header, least, time};

pub struct Work<'a> {
    pub name: &'a str,
    pub operator: &'a dyn Operator,
    /// The samples that one step of one replicate draws.
    pub samples_per_step: u64,
    /// For the peers, and for the `sa` process.
    pub request: Value,
    pub options: String,
}

/// The peer's time over ours.
pub struct Ratios {
    library: f64,
    process: f64,
}

/// AVX2, if the processor has something better.
fn second_avx2() -> Option<InstructionSet> {
    InstructionSet::available()
        .into_iter()
        .skip(1)
        .find(|set| set.to_string() == "avx2")
}

pub fn columns() {
    header(&COLUMNS[..if second_avx2().is_some() { 9 } else { 7 }]);
}

const COLUMNS: [&str; 9] = [
    "Model",
    "Replicates",
    "Peer",
    "Peer, M/s",
    "Library, M/s",
    "Ratio",
    "`sa` ratio",
    "AVX2, M/s",
    "AVX2 ratio",
];

impl Work<'_> {
    /// The stepsize, the steps and the peers' request, for a run of so many samples in all.
    pub fn run(&self, replicates: u64, samples: f64) -> Result<(Stepsize, u64, Value)> {
        let steps = (samples as u64 / self.samples_per_step / replicates).max(10);
        let zeros = vec![0.0; self.operator.dim()];
        let gap = self.operator.assumptions((&zeros).into())?.gap();
        let beta = self.request["beta"].as_f64().unwrap_or(2.0 / gap);
        let h = beta * self.request["delay"].as_f64().unwrap_or(2.0);
        let stepsize = Stepsize::harmonic(beta, h)?;
        let mut request = self.request.clone();
        (request["steps"], request["replicates"], request["beta"]) =
            (json!(steps), json!(replicates), json!(beta));
        Ok((stepsize, steps, request))
    }

    /// Prints one row.
    pub fn compare(&self, harness: &mut Harness, replicates: u64, samples: f64) -> Result<Ratios> {
        let (stepsize, steps, mut request) = self.run(replicates, samples)?;
        let Family { beta, h, .. } = stepsize.family().context("the stepsize is built in")?;
        let answer = harness.ask(&request)?;
        let (peer, first_time) = fastest(&answer)?;
        request["only"] = json!(peer);

        let experiment = || {
            Experiment::new(self.name, self.operator, stepsize.clone())
                .without_audit()
                .steps(steps)
                .replicates(replicates)
        };
        let words = format!(
            "validate {} --beta {beta} --h {h} --steps {steps} --replicates {replicates} --json",
            self.options
        );
        let avx2 = second_avx2();
        let (mut ours, mut first_time) = (f64::NAN, Some(first_time));
        let [peer_time, library, process, avx2] = least(|| {
            let peer = first_time
                .take()
                .map_or_else(|| anyhow::Ok(fastest(&harness.ask(&request)?)?.1), Ok)?;
            let (library, case) = time(|| experiment().run())?;
            ours = case.rms_error[case.at.len() - 1].0;
            let avx2 = avx2
                .map(|set| time(|| experiment().instructions(set).run()))
                .transpose()?
                .map_or(f64::NAN, |timed| timed.0);
            Ok([peer, library, harness.sa(&words)?.0, avx2])
        })?;

        // Both are estimates from different draws, so they agree only to their sampling error.
        for theirs in answer["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_f64)
        {
            ensure!(
                (ours / theirs).ln().abs() < 0.01 + 3.0 / (replicates as f64).sqrt(),
                "{}: our error is {ours}, and a peer's {theirs}",
                self.name
            );
        }
        let rate =
            |seconds: f64| (self.samples_per_step * steps * replicates) as f64 / seconds / 1e6;
        print!(
            "| {} | {replicates} | {peer} | {:.0} | {:.0} | **{:.1}** | {:.1} |",
            self.name,
            rate(peer_time),
            rate(library),
            peer_time / library,
            peer_time / process,
        );
        if avx2.is_finite() {
            print!(" {:.0} | {:.1} |", rate(avx2), peer_time / avx2);
        }
        println!();
        Ok(Ratios {
            library: peer_time / library,
            process: peer_time / process,
        })
    }
}

/// Prints a row for each count of replicates, and returns the ratios of those from 64 up.
fn synchronous(
    harness: &mut Harness,
    name: &str,
    mdp: Mdp,
    discount: f64,
    peers: &[&str],
    counts: &[u64],
) -> Result<Vec<Ratios>> {
    let path = harness.export(&mdp)?;
    let (operator, samples_per_step) = (
        QLearning::new(mdp.clone(), discount)?,
        mdp.pair_count() as u64,
    );
    let request = json!({ "peers": peers, "model": path, "discount": discount });
    let work = Work {
        name,
        operator: &operator,
        samples_per_step,
        request,
        options: format!("{path} --discount {discount}"),
    };
    let effort = (mdp.outcome_count() as f64 / samples_per_step as f64 / 3.0)
        .max(1.0)
        .sqrt();
    let samples = |replicates| match replicates {
        _ if !peers.contains(&"numba") => 3e7,
        ..64 => 4e7 * (replicates as f64).sqrt() / effort,
        _ => 6e8 / effort,
    };
    let mut ratios = Vec::new();
    for &replicates in counts {
        let found = work.compare(harness, replicates, samples(replicates))?;
        if replicates >= 64 {
            ratios.push(found);
        }
    }
    Ok(ratios)
}

pub fn rvi(harness: &mut Harness) -> Result<()> {
    columns();
    for name in ["garnet:50,4,3", "garnet:21,11,15", "garnet:1000,4,5"] {
        let mdp = built_in(name)?;
        let path = harness.export(&mdp)?;
        let request = json!({
            "peers": ["numba-lanes"], "model": path, "discount": 1, "relative": true, "beta": 20
        });
        let work = Work {
            name,
            samples_per_step: mdp.pair_count() as u64,
            operator: &AverageQLearning::rvi(mdp)?,
            request,
            options: format!("{path} --average"),
        };
        work.compare(harness, 256, 4e8)?;
    }
    Ok(())
}

const NUMBA: &[&str] = &["numba", "numba-lanes"];

pub fn q_learning(harness: &mut Harness) -> Result<()> {
    columns();
    let models: [(&str, &[u64]); 9] = [
        ("garnet:5,2,2", &[1, 7, 256, 100_000]),
        ("frozen-lake-8x8", &[1, 7, 64, 256]),
        ("garnet:50,4,3", &[1, 7, 256]),
        ("garnet:500,4,1", &[1, 7, 256]),
        ("garnet:21,11,15", &[1, 7, 256]),
        ("garnet:200,4,100", &[1, 7, 256]),
        ("garnet:1000,2,1000", &[1, 7, 256]),
        ("garnet:5000,4,3", &[1, 7, 256]),
        ("garnet:250000,4,3", &[1, 7, 256]),
    ];
    let mut ratios = Vec::new();
    for (name, counts) in models {
        ratios.extend(synchronous(
            harness,
            name,
            built_in(name)?,
            0.9,
            NUMBA,
            counts,
        )?);
    }
    let mean = |of: fn(&Ratios) -> f64| {
        (ratios.iter().map(|row| of(row).ln()).sum::<f64>() / ratios.len() as f64).exp()
    };
    println!(
        "\nFrom 64 replicates up, the geometric mean is {:.1} for the library, and {:.1} for `sa`.",
        mean(|row| row.library),
        mean(|row| row.process)
    );
    Ok(())
}

pub fn baselines(harness: &mut Harness) -> Result<()> {
    columns();
    for name in ["frozen-lake-8x8", "garnet:5000,4,3"] {
        for peer in ["jax", "numpy"] {
            synchronous(harness, name, built_in(name)?, 0.9, &[peer], &[256])?;
        }
    }
    Ok(())
}

/// The same model, but each pair ends with a probability from 0.05 to 0.25.
fn ending(mdp: &Mdp) -> Result<Mdp> {
    let mut rows = Vec::new();
    for pair in 0..mdp.pair_count() {
        let (state, end) = (mdp.state_of(pair), 0.05 * (1 + pair % 5) as f64);
        let row = |next, probability, reward| Transition {
            state,
            action: pair - mdp.pairs(state).start,
            next,
            probability,
            reward,
        };
        rows.extend(
            mdp.outcomes(pair)
                .map(|o| row(Some(o.next), o.probability * (1.0 - end), o.reward))
                .chain([row(None, end, 0.0)]),
        );
    }
    Ok(Mdp::from_transitions(rows)?)
}

/// Writes a table with a row for each state. `headings` are those of its columns, between commas.
fn write_by_state(path: &str, headings: &str, table: &Array2<f64>) -> Result<()> {
    let mut text = format!("state,{headings}\n");
    for (state, row) in table.rows().into_iter().enumerate() {
        let cells: Vec<_> = row.iter().map(f64::to_string).collect();
        text += &format!("{state},{}\n", cells.join(","));
    }
    Ok(std::fs::write(path, text)?)
}

/// Features from −1 to 1, and the path of a file that holds them.
pub fn random_features(
    harness: &Harness,
    states: usize,
    count: usize,
) -> Result<(Array2<f64>, String)> {
    let mut rng = stream(0, 0, 0);
    let features = Array2::from_shape_simple_fn((states, count), || rng.random_range(-1.0..1.0));
    let headings: Vec<_> = (0..count).map(|index| format!("f{index}")).collect();
    let path = harness.path("features.csv");
    write_by_state(&path, &headings.join(","), &features)?;
    Ok((features, path))
}

pub fn operators(harness: &mut Harness) -> Result<()> {
    columns();
    for name in ["garnet:50,4,3", "garnet:5000,4,3"] {
        let mdp = built_in(name)?;
        synchronous(
            harness,
            &format!("shortest path, {name}"),
            ending(&mdp)?,
            1.0,
            NUMBA,
            &[256],
        )?;
        synchronous(
            harness,
            &format!("tabular TD(0), {name}"),
            mdp.under_policy(&mdp.uniform_policy())?,
            0.9,
            NUMBA,
            &[256],
        )?;
        let path = harness.export(&mdp)?;
        let request = json!({ "peers": ["numba-one-pair"], "model": path, "discount": 0.9 });
        let (operator, options) = (
            AsyncQLearning::new(mdp, 0.9, None)?,
            format!("{path} --discount 0.9 --algorithm async-q-learning"),
        );
        Work {
            name: &format!("one pair a step, {name}"),
            operator: &operator,
            samples_per_step: 1,
            request,
            options,
        }
        .compare(harness, 256, 4e7)?;
    }
    for (states, count) in [(100, 4), (100, 8), (2000, 64)] {
        let chain = built_in(&format!("garnet:{states},1,5"))?;
        let path = harness.export(&chain)?;
        let (features, features_path) = random_features(harness, states, count)?;
        let sampling_path = harness.path("sampling.csv");
        let uniform = Array2::from_elem((states, 1), 1.0 / states as f64);
        write_by_state(&sampling_path, "probability", &uniform)?;
        let operator = LinearTd::new(
            &chain,
            0.9,
            features.view(),
            Some(&vec![1.0 / states as f64; states]),
        )?;
        let request = json!({ "peers": ["numba-td"], "model": path, "discount": 0.9, "features": features_path, "alpha": operator.scale(), "delay": 16 * count });
        let options =
            format!("{path} --discount 0.9 --features {features_path} --sampling {sampling_path}");
        let name = &format!("linear TD(0), {states} states, {count} features");
        Work {
            name,
            operator: &operator,
            samples_per_step: 1,
            request,
            options,
        }
        .compare(harness, 256, 2e8 / count.max(4) as f64)?;
    }
    Ok(())
}
