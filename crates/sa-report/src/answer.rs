//! The forms of an answer: JSON, text and a table. Every front end shows the same ones.

use std::io::{self, Write};

use serde::Serialize;

use crate::Table;

/// What every answer can do. Its serialised form is the JSON of its command.
pub trait Answer: Serialize {
    /// Writes it for a person to read.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;

    /// Its numbers, for a CSV file or a data frame.
    fn table(&self) -> Table;

    /// Writes it as one JSON object.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }

    /// What [`write_text`](Self::write_text) writes.
    fn to_text(&self) -> String {
        let mut text = Vec::new();
        // Writing to memory cannot fail.
        let _ = self.write_text(&mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}
