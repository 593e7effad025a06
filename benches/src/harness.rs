//! Timing, model files, the `sa` process, and the Python peers.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use sa_validate::{
    sa_core::significant,
    sa_operators::{Mdp, problems},
    short,
};
use serde_json::Value;

/// The share of their work that the groups `algorithms` and `bounds` do. A debug build only shows that they run.
pub const SIZE: f64 = if cfg!(debug_assertions) { 0.02 } else { 1.0 };

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

/// The seconds that some work takes, and its result.
pub fn time<T, E: Into<anyhow::Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<(f64, T)> {
    let begun = Instant::now();
    let result = work().map_err(Into::into)?;
    Ok((begun.elapsed().as_secs_f64(), result))
}

/// The least of each time over seven rounds, or over fewer if they take more than four seconds.
/// Contenders take turns within a round, so that a busy spell on the machine slows them all.
pub fn least<const N: usize>(mut round: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    let mut least = round()?;
    let begun = Instant::now();
    let is_repeated = least.iter().sum::<f64>() < 10.0 && !cfg!(debug_assertions);
    for _ in (0..6).take_while(|_| is_repeated && begun.elapsed().as_secs() < 4) {
        least
            .iter_mut()
            .zip(round()?)
            .for_each(|(least, time)| *least = least.min(time));
    }
    Ok(least)
}

pub fn header(columns: &[&str]) {
    println!(
        "| {} |\n|---{}|",
        columns.join(" | "),
        "|--:".repeat(columns.len() - 1)
    );
}

pub fn built_in(name: &str) -> Result<Mdp> {
    Ok(problems::by_name(name, None)?.mdp)
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .output()
        .with_context(|| format!("could not start {command:?}"))?;
    // A validation to which no bound applies exits with 2, but has done its work and printed it.
    ensure!(
        output.status.success() || output.stdout.starts_with(b"{"),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

fn install(python: &Path, packages: &[&str]) -> Result<()> {
    let pip = ["-m", "pip", "install", "--quiet"];
    output(Command::new(python).args(pip).args(packages)).map(drop)
}

pub struct Harness {
    python: PathBuf,
    sa: PathBuf,
    folder: tempfile::TempDir,
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Harness {
    /// Installs the peers in a virtual environment beside the build.
    pub fn new() -> Result<Self> {
        let exe = std::env::current_exe()?;
        let environment = exe.with_file_name("peers-environment");
        let python = environment.join("bin/python");
        if !python.exists() {
            output(
                Command::new("python3")
                    .args(["-m", "venv"])
                    .arg(&environment),
            )?;
        }
        let listed = format!("{PEERS}/requirements.txt");
        install(&python, &["--requirement", &listed])?;
        let mut server = Command::new(&python)
            .arg(format!("{PEERS}/serve.py"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(server.stdout.take().context("the peers have no output")?);
        Ok(Self {
            python,
            sa: exe.with_file_name("sa"),
            folder: tempfile::tempdir()?,
            server,
            answers,
        })
    }

    /// Builds the Python package, and installs it among the peers.
    pub fn install_package(&self) -> Result<()> {
        let package = format!("{}/..[gymnasium]", env!("CARGO_MANIFEST_DIR"));
        install(&self.python, &["polars", &package])
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Writes the model as a CSV table of rewards, and returns its path.
    pub fn export(&self, mdp: &Mdp) -> Result<String> {
        let path = self.path("model.csv");
        let mut file = BufWriter::new(File::create(&path)?);
        writeln!(file, "idstatefrom,idaction,idstateto,probability,reward")?;
        for state in 0..mdp.state_count() {
            for (action, pair) in mdp.pairs(state).enumerate() {
                mdp.outcomes(pair).try_for_each(|o| {
                    writeln!(
                        file,
                        "{state},{action},{},{:?},{:?}",
                        o.next,
                        o.probability,
                        mdp.objective().sign() * o.reward
                    )
                })?;
            }
        }
        file.into_inner()?.sync_all()?;
        Ok(path)
    }

    /// Has `serve.py` time some peers.
    pub fn ask(&mut self, request: &Value) -> Result<Value> {
        let input = self.server.stdin.as_mut();
        writeln!(input.context("the peers have no input")?, "{request}")?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        serde_json::from_str(&line).context("the peers stopped")
    }

    pub fn script(&self, name: &str, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_slice(&output(
            Command::new(&self.python)
                .arg(format!("{PEERS}/{name}"))
                .args(arguments),
        )?)?)
    }

    /// Times the whole `sa` process, and returns what it printed.
    pub fn sa(&self, words: &str) -> Result<(f64, Vec<u8>)> {
        time(|| output(Command::new(&self.sa).args(words.split(' '))))
    }

    /// The peak memory of an `sa` process, in megabytes.
    pub fn sa_memory(&self, words: &str) -> Result<Value> {
        let mut command = vec![self.sa.to_str().context("the path is not Unicode")?];
        command.extend(words.split(' '));
        self.script("memory.py", &command)
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.server.wait();
    }
}

pub fn number(value: &Value) -> Result<f64> {
    value.as_f64().context("the script gave no number")
}

/// Four cells of a table: the fastest peer in an answer, its milliseconds, ours, and the ratio.
pub fn beside_fastest(answer: &Value, ours: f64) -> String {
    let in_ms = |seconds: f64| short(1e3 * seconds);
    match fastest(answer) {
        Ok((peer, theirs)) => {
            let ratio = short(significant(theirs / ours, 2));
            format!("{peer} | {} | {} | **{ratio}**", in_ms(theirs), in_ms(ours))
        }
        Err(_) => format!("none | | {} | no peer finished", in_ms(ours)),
    }
}

/// The name and the time of the fastest peer in an answer.
pub fn fastest(answer: &Value) -> Result<(&str, f64)> {
    let times = answer["seconds"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, time)| Some((name.as_str(), time.as_f64()?)));
    times
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .context("no peer finished")
}
