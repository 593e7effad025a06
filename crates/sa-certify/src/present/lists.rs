//! Sentences under a heading, in the terminal and on a page.

use std::io::{self, Write};

use sa_report::{Block, Heading, printable};

/// Writes nothing if there are no items.
pub(crate) fn write_list(out: &mut dyn Write, heading: &str, items: &[String]) -> io::Result<()> {
    if !items.is_empty() {
        writeln!(out, "\n{heading}")?;
    }
    for item in items {
        writeln!(out, "- {}", printable(item))?;
    }
    Ok(())
}

pub(crate) fn list_block(heading: &str, items: &[String]) -> Block {
    Block::Table {
        columns: vec![Heading::Text(heading.into())],
        rows: items.iter().map(|item| vec![item.clone()]).collect(),
    }
}
