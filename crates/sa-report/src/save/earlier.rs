//! Recognising an earlier result, and weighing it against a new one.

use std::fs::File;

use crate::{Column, Table};

/// The headings of a table that a later result may replace.
const HEADINGS: [&str; 8] = [
    "state",
    "action",
    "probability",
    "q_value",
    "value",
    "certified",
    "radius",
    "gain",
];

/// How many of them each kind of table has.
const WIDTHS: [usize; 3] = [5, 7, 8];

/// The headings of the columns that hold names. Every other cell is a number, a flag or empty.
const NAMES: [&str; 2] = ["state", "action"];

/// What a result proves. One that does not say is taken to be certified.
pub(super) struct Standing {
    certified: bool,
    radius: f64,
}

impl Standing {
    const UNSTATED: Self = Self {
        certified: true,
        radius: 0.0,
    };

    pub fn of_table(table: &Table) -> Self {
        let mut standing = Self::UNSTATED;
        for (heading, column) in &table.columns {
            match (heading.as_str(), column) {
                ("certified", Column::Flag(flags)) => standing.certified = !flags.contains(&false),
                ("radius", Column::Number(radii)) => {
                    standing.radius = radii.iter().flatten().copied().fold(0.0, f64::max);
                }
                _ => {}
            }
        }
        standing
    }

    /// `None` unless the file is a result with no column, note or formula added.
    pub fn of_file(file: File) -> Option<Self> {
        let mut csv = csv::Reader::from_reader(file);
        let found = csv.headers().ok()?;
        // With a horizon a column of steps comes first, and the rows of later steps have no numbers.
        let skipped = usize::from(found.get(0) == Some("step"));
        let known = WIDTHS.map(|width| &HEADINGS[..width]);
        let is_found = |known: &&[&str]| found.iter().skip(skipped).eq(known.iter().copied());
        let headings = known.into_iter().find(is_found)?;
        let mut standing = Self::UNSTATED;
        let mut row = csv::StringRecord::new();
        while csv.read_record(&mut row).ok()? {
            let is_later = skipped == 1 && row[0].parse::<u32>().ok()? > 0;
            let cells = headings.iter().zip(row.iter().skip(skipped));
            for (&heading, cell) in cells.filter(|(_, cell)| !(is_later && cell.is_empty())) {
                if heading == "certified" {
                    standing.certified &= cell.parse::<bool>().ok()?;
                } else if heading == "radius" {
                    standing.radius = standing.radius.max(cell.parse().ok()?);
                } else if heading == "value" || !(NAMES.contains(&heading) || cell.is_empty()) {
                    cell.parse::<f64>().ok()?;
                }
            }
        }
        Some(standing)
    }

    /// Whether `new` fell short of its own goal, and proves less than this.
    pub fn outranks(&self, new: &Self) -> bool {
        !new.certified && (self.certified || self.radius < new.radius)
    }
}
