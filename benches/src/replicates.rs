//! Replicates with the error checked at every step, against Numba, JAX and NumPy.

use anyhow::{Context, Result, ensure};
use sa_validate::{
    Experiment, Problem, Settings,
    ndarray::Array2,
    rand::Rng,
    sa_core::{Family, InstructionSet, Operator, Stepsize, stream},
    sa_operators::{Mdp, Transition},
};
use serde_json::{Value, json};

use crate::harness::{Harness, built_in, fastest, header, least, time};

pub const DISCOUNT: f64 = 0.9;

/// One algorithm on one model, as the library, the `sa` process and the peers each take it.
pub struct Work {
    pub name: String,
    pub operator: Box<dyn Operator>,
    request: Value,
    command: String,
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

impl Work {
    /// `keys` are the options of `sa`, other than the model and the stepsize. The peers get them and `request`.
    pub fn new(
        harness: &Harness,
        name: &str,
        mdp: &Mdp,
        mut keys: Value,
        mut request: Value,
    ) -> Result<Self> {
        keys["model"] = json!(harness.export(mdp)?);
        if keys["discount"].is_null() && keys["average"].is_null() {
            keys["discount"] = json!(DISCOUNT);
        }
        let settings = Settings::from_keys(&keys)?;
        let (operator, _) = Problem::load(&settings)?.operator()?;
        for (key, value) in settings.keys() {
            request[key] = value;
        }
        request["alpha"] = json!(operator.learning_rate_scale());
        Ok(Self {
            name: name.into(),
            operator,
            request,
            command: settings.command().replacen("sa ", "", 1),
        })
    }

    /// The stepsize, the steps and the peers' request, for a run of so many samples in all.
    pub fn run(&self, replicates: u64, samples: f64) -> Result<(Stepsize, u64, Value)> {
        let steps = (samples as u64 / self.operator.samples(1) / replicates).max(10);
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
            Experiment::new(&self.name, &*self.operator, stepsize.clone())
                .without_audit()
                .steps(steps)
                .replicates(replicates)
        };
        let words = format!(
            "{} --beta {beta} --h {h} --steps {steps} --replicates {replicates} --json",
            self.command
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
            |seconds: f64| (self.operator.samples(steps) * replicates) as f64 / seconds / 1e6;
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

/// A model with more than three outcomes a pair is timed on this many times fewer samples.
fn effort(mdp: &Mdp) -> f64 {
    let outcomes = mdp.outcome_count() as f64 / mdp.pair_count() as f64;
    (outcomes / 3.0).max(1.0).sqrt()
}

/// Prints a row for each count of replicates, and returns the ratios of those from 64 up.
fn synchronous(
    harness: &mut Harness,
    name: &str,
    peers: &[&str],
    counts: &[u64],
) -> Result<Vec<Ratios>> {
    let mdp = built_in(name)?;
    let work = Work::new(harness, name, &mdp, json!({}), json!({ "peers": peers }))?;
    let samples = |replicates| match replicates {
        _ if !peers.contains(&"numba") => 3e7,
        ..64 => 4e7 * (replicates as f64).sqrt() / effort(&mdp),
        _ => 6e8 / effort(&mdp),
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
        let keys = json!({ "average": true });
        let request =
            json!({ "peers": ["numba-lanes"], "discount": 1, "relative": true, "beta": 20 });
        Work::new(harness, name, &built_in(name)?, keys, request)?.compare(harness, 256, 4e8)?;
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
        ratios.extend(synchronous(harness, name, NUMBA, counts)?);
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
            synchronous(harness, name, &[peer], &[256])?;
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

/// The path of a file of features from −1 to 1.
pub fn random_features(harness: &Harness, states: usize, count: usize) -> Result<String> {
    let mut rng = stream(0, 0, 0);
    let features = Array2::from_shape_simple_fn((states, count), || rng.random_range(-1.0..1.0));
    let headings: Vec<_> = (0..count).map(|index| format!("f{index}")).collect();
    let path = harness.path("features.csv");
    write_by_state(&path, &headings.join(","), &features)?;
    Ok(path)
}

pub fn operators(harness: &mut Harness) -> Result<()> {
    columns();
    for name in ["garnet:50,4,3", "garnet:5000,4,3"] {
        let mdp = built_in(name)?;
        let mut row = |kind: &str, mdp: &Mdp, keys, peers: &[&str], samples: f64| {
            let (name, request) = (format!("{kind}, {name}"), json!({ "peers": peers }));
            Work::new(harness, &name, mdp, keys, request)?.compare(harness, 256, samples)
        };
        let (path, chain) = (ending(&mdp)?, under_uniform_actions(&mdp)?);
        row(
            "shortest path",
            &path,
            json!({ "discount": 1 }),
            NUMBA,
            6e8 / effort(&path),
        )?;
        row(
            "tabular TD(0)",
            &chain,
            json!({}),
            NUMBA,
            6e8 / effort(&chain),
        )?;
        let keys = json!({ "algorithm": "async-q-learning" });
        row("one pair a step", &mdp, keys, &["numba-one-pair"], 4e7)?;
    }
    for (states, count) in [(100, 4), (100, 8), (2000, 64)] {
        let chain = built_in(&format!("garnet:{states},1,5"))?;
        let sampling = harness.path("sampling.csv");
        let uniform = Array2::from_elem((states, 1), 1.0 / states as f64);
        write_by_state(&sampling, "probability", &uniform)?;
        let features = random_features(harness, states, count)?;
        let keys = json!({ "features": features, "sampling": sampling });
        let request = json!({ "peers": ["numba-td"], "delay": 16 * count });
        let name = format!("linear TD(0), {states} states, {count} features");
        let samples = 2e8 / count as f64;
        Work::new(harness, &name, &chain, keys, request)?.compare(harness, 256, samples)?;
    }
    Ok(())
}

pub fn under_uniform_actions(mdp: &Mdp) -> Result<Mdp> {
    Ok(mdp.under_policy(&mdp.uniform_policy())?)
}
