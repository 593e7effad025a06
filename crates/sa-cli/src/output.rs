//! Standard output and standard error.

use std::io::{self, BufWriter, Write};

use sa_answers::present::printable;

/// An option as it is typed.
pub fn flag(key: &str) -> String {
    match key {
        "model" => "a model".into(),
        _ => format!("--{key}"),
    }
}

/// Writes a line to standard error.
pub fn note(message: &str) {
    // There is nowhere left to report a failure to print.
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
