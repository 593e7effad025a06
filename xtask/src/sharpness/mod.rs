//! The tables of `docs/sharpness.md`, from built-in problems alone, and the README's headlines from those tables.
//!
//! The whole check of the project makes them all again, so keep each to a few seconds.

mod bounds;
mod differences;
mod headlines;
mod learning;
mod live;
mod logs;
mod plans;

use std::{fs, time::Instant};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sa_core::{norms::largest, significant};
use sa_validate::Problem;

use crate::{docs::File, root, suites::tools::settings};

const PAGE: &str = "docs/sharpness.md";

type MakeTable = fn() -> Result<String>;

/// The page's tables, in its order. The text between them is written by hand.
const TABLES: [(&str, MakeTable); 8] = [
    ("logs", logs::table),
    ("differences", differences::table),
    ("live", live::table),
    ("learning", learning::table),
    ("residual", learning::over_the_ideal),
    ("bounds", bounds::table),
    ("plans", plans::table),
    ("refinements", plans::refinements),
];

pub fn names() -> [&'static str; TABLES.len()] {
    TABLES.map(|(name, _)| name)
}

/// The page with the `wanted` tables made afresh, or all if none is named, and the README that goes with it.
pub fn files(wanted: &[String]) -> Result<Vec<File>> {
    let page = fs::read_to_string(root().join(PAGE))?;
    let mut paragraphs: Vec<_> = page.trim_end().split("\n\n").map(String::from).collect();
    let tables: Vec<_> = (paragraphs.iter_mut())
        .filter(|text| text.starts_with('|'))
        .collect();
    ensure!(
        tables.len() == TABLES.len(),
        "{PAGE} should have {} tables",
        TABLES.len()
    );
    for (table, (name, make)) in tables.into_iter().zip(TABLES) {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            let begun = Instant::now();
            *table = make()?;
            eprintln!("sharpness of {name}, in {:.1?}", begun.elapsed());
        }
    }
    let page = paragraphs.join("\n\n") + "\n";
    let readme = headlines::update(&fs::read_to_string(root().join("README.md"))?, &page)?;
    Ok(vec![(PAGE.into(), page), ("README.md".into(), readme)])
}

/// A built-in problem at one discount.
#[derive(Clone, Copy)]
struct Subject {
    model: &'static str,
    discount: f64,
    /// Unless it is the problem's own.
    algorithm: Option<&'static str>,
}

impl Subject {
    const fn new(model: &'static str) -> Self {
        Self {
            model,
            discount: 0.99,
            algorithm: None,
        }
    }

    const fn at(self, discount: f64) -> Self {
        Self { discount, ..self }
    }

    const fn by(self, algorithm: &'static str) -> Self {
        Self {
            algorithm: Some(algorithm),
            ..self
        }
    }

    fn keys(self) -> String {
        let keys = format!("model = '{}'; discount = {}", self.model, self.discount);
        match self.algorithm {
            Some(algorithm) => format!("{keys}; algorithm = '{algorithm}'"),
            None => keys,
        }
    }

    fn problem(self) -> Result<Problem> {
        Ok(Problem::load(&settings(&self.keys())?)?)
    }

    /// A share of the largest value.
    fn epsilon(self, share: f64) -> Result<f64> {
        let values = self.problem()?.solve()?.solution.values;
        Ok(significant(share * largest(values), 2))
    }
}

/// A table with a row for each subject, which `cells` fills after its name, its states and its discount.
fn by_subject<T: Copy + Sync>(
    subjects: &[(Subject, T)],
    headings: &[&str],
    cells: impl Fn(Subject, T) -> Result<Vec<String>> + Sync,
) -> Result<String> {
    let row = |&(subject, more): &(Subject, T)| {
        let states = subject.problem()?.solve()?.mdp.state_count();
        let cells = cells(subject, more)?.join(" | ");
        let Subject {
            model, discount, ..
        } = subject;
        Ok(format!("\n| `{model}` | {states} | {discount} | {cells} |"))
    };
    Ok(format!(
        "| Problem | States | Discount | {} |\n|---|--:|--:|{}{}",
        headings.join(" | "),
        "--:|".repeat(headings.len()),
        subjects.par_iter().map(row).collect::<Result<String>>()?
    ))
}

/// A count or a ratio, to two digits.
fn rough(number: f64) -> String {
    sa_validate::short(significant(number, 2))
}
