//! `cargo xtask sharpness`: the tables of `docs/sharpness.md`, from built-in problems alone.

mod envelopes;
mod learning;
mod logs;

use std::fs;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sa_cli::Status;
use sa_core::{norms::largest, significant};
use sa_validate::{Problem, write_atomically};

use crate::{root, suites::tools::settings};

const DISCOUNTS: [f64; 3] = [0.9, 0.99, 0.999];

type MakeTable = fn() -> Result<String>;

/// The page's tables, in its order. The text between them is written by hand.
const TABLES: [(&str, MakeTable); 8] = [
    ("learning by counts", learning::by_counts),
    ("learning along episodes", learning::along_episodes),
    ("logs", logs::widths),
    ("logs with few samples", logs::sparse_widths),
    ("plans", envelopes::plans),
    ("refinements", envelopes::refinements),
    ("the witness", envelopes::witness),
    ("the residual certificate", learning::over_the_ideal),
];

pub fn task(wanted: &[String]) -> Result<Status> {
    let path = root().join("docs/sharpness.md");
    let page = fs::read_to_string(&path)?;
    let mut paragraphs: Vec<_> = page.trim_end().split("\n\n").map(String::from).collect();
    let tables: Vec<_> = (paragraphs.iter_mut())
        .filter(|text| text.starts_with('|'))
        .collect();
    ensure!(
        tables.len() == TABLES.len(),
        "docs/sharpness.md should have {} tables",
        TABLES.len()
    );
    for (table, (name, make)) in tables.into_iter().zip(TABLES) {
        if !(wanted.is_empty() || wanted.iter().any(|word| name.contains(word))) {
            continue;
        }
        eprintln!("{name}");
        *table = make()?;
        println!("{table}\n");
    }
    write_atomically(&path, paragraphs.join("\n\n") + "\n")?;
    Ok(Status::Success)
}

/// A built-in problem at one discount.
#[derive(Clone, Copy)]
struct Subject {
    model: &'static str,
    one_pair: bool,
    /// `ε`, as a share of the largest value.
    share: f64,
    discount: f64,
}

impl Subject {
    const fn new(model: &'static str, share: f64) -> Self {
        Self {
            model,
            one_pair: false,
            share,
            discount: DISCOUNTS[0],
        }
    }

    const fn by_one_pair(self) -> Self {
        Self {
            one_pair: true,
            ..self
        }
    }

    fn keys(self) -> String {
        let keys = format!("model = '{}'; discount = {}", self.model, self.discount);
        if self.one_pair {
            keys + "; algorithm = 'async-q-learning'"
        } else {
            keys
        }
    }

    fn problem(self) -> Result<Problem> {
        Ok(Problem::load(&settings(&self.keys())?)?)
    }

    fn epsilon(self) -> Result<f64> {
        let values = self.problem()?.solve()?.solution.values;
        Ok(significant(self.share * largest(values), 2))
    }

    /// The cells that name it.
    fn cells(self) -> Vec<String> {
        let how = if self.one_pair { ", one pair" } else { "" };
        vec![format!("`{}`{how}", self.model), self.discount.to_string()]
    }
}

/// A row for each subject at each discount, which `cells` fills after the two that name it.
fn by_discount(
    subjects: &[Subject],
    headings: &[&str],
    cells: impl Fn(Subject) -> Result<Vec<String>> + Sync,
) -> Result<String> {
    let at_each = |&subject: &Subject| {
        DISCOUNTS.map(|discount| Subject {
            discount,
            ..subject
        })
    };
    let subjects: Vec<_> = subjects.iter().flat_map(at_each).collect();
    let row = |subject: Subject| Ok([subject.cells(), cells(subject)?].concat());
    let rows = subjects.into_par_iter().map(row).collect::<Result<_>>()?;
    Ok(table(&[&["Problem", "Discount"], headings].concat(), rows))
}

/// A table whose first column is text, and the others numbers.
fn table(headings: &[&str], rows: Vec<Vec<String>>) -> String {
    let mut lines = vec![
        format!("| {} |", headings.join(" | ")),
        format!("|---|{}", "--:|".repeat(headings.len() - 1)),
    ];
    lines.extend(rows.iter().map(|row| format!("| {} |", row.join(" | "))));
    lines.join("\n")
}

/// A count or a ratio, to two digits.
fn rough(number: f64) -> String {
    sa_validate::short(significant(number, 2))
}

/// The same, for a run that may have been stopped at its cap.
fn capped(number: f64, has_finished: bool) -> String {
    let prefix = if has_finished { "" } else { "over " };
    format!("{prefix}{}", rough(number))
}
