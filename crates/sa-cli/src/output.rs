//! Standard output and standard error.

use std::{
    borrow::Cow,
    io::{self, BufWriter, Write},
};

use serde::Serialize;

/// Text with its control characters spelt out, so that a name from a file cannot steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let spell = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    if text.contains(char::is_control) {
        text.chars().map(spell).collect::<String>().into()
    } else {
        text.into()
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

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut text = serde_json::to_vec(value)?;
    text.push(b'\n');
    print(|out| out.write_all(&text))
}
