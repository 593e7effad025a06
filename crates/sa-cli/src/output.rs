//! Standard output and standard error.

use std::io::{self, BufWriter, Write};

use sa_answers::{present::printable, respell};

/// Writes a line to standard error.
pub fn note(message: &str) {
    note_naming(message, &[]);
}

/// The same, for a message that may name these settings. Each is spelt as its option.
pub fn note_naming(message: &str, settings: &[String]) {
    let option = |key: &str, value: Option<&str>| match (key, value) {
        ("model", _) => "a model".into(),
        (_, Some(value)) => format!("--{key} {value}"),
        (_, None) => format!("--{key}"),
    };
    let message = respell(message, settings, option);
    // There is nowhere left to report a failure to print.
    let _ = writeln!(io::stderr(), "{}", printable(&message));
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
