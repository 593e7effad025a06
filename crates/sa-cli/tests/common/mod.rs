use std::{
    fs,
    process::{Command, Output},
};

use serde_json::Value;

/// A folder to run `sa` in.
pub struct Desk(pub tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sa"));
        command
            .args(shlex::split(words).unwrap())
            .current_dir(self.0.path());
        command
    }

    pub fn run(&self, words: &str) -> Ran {
        self.command(words).output().unwrap().into()
    }

    /// The JSON of a command that must succeed.
    pub fn json(&self, words: &str) -> Value {
        let Ran { code, out, err } = self.run(&format!("{words} --json"));
        assert_eq!(code, 0, "{words}: {err}");
        serde_json::from_str(&out).unwrap()
    }

    /// Asserts exit code 2, with a message that holds every one of `parts`.
    pub fn refuses(&self, words: &str, parts: &[&str]) {
        self.exits(2, words, parts);
    }

    /// The same for any exit code.
    pub fn exits(&self, expected: i32, words: &str, parts: &[&str]) {
        let Ran { code, err, .. } = self.run(words);
        assert!(
            code == expected && parts.iter().all(|part| err.contains(part)),
            "{words}: exit {code}: {err}"
        );
    }
}

pub fn near(value: &Value, expected: f64, tolerance: f64) -> bool {
    value
        .as_f64()
        .is_some_and(|x| (x - expected).abs() <= tolerance)
}
