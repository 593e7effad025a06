//! Which problems are built in?

use std::io::{self, Write};

use sa_mdp::problems::{Entry, catalogue};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{Answer, Column, Table, present::aligned};

/// The list of built-in problems.
#[derive(Clone, Copy, Debug, Default)]
pub struct Catalogue;

impl Serialize for Catalogue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({ "problems": catalogue() }).serialize(serializer)
    }
}

impl Answer for Catalogue {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = ["name", "discount", "parameters (name:a,b)", "description"].map(String::from);
        let rows = catalogue().iter().map(|problem| {
            [
                problem.name.into(),
                problem.discount.to_string(),
                problem.parameters.into(),
                problem.description.into(),
            ]
        });
        aligned(out, [header].into_iter().chain(rows))
    }

    fn table(&self) -> Table {
        let texts = |of: fn(&Entry) -> &str| Column::texts(catalogue().iter().map(of));
        let discounts = catalogue().iter().map(|p| Some(p.discount)).collect();
        Table::default()
            .with("name", texts(|problem| problem.name))
            .with("discount", Column::Number(discounts))
            .with("parameters", texts(|problem| problem.parameters))
            .with("description", texts(|problem| problem.description))
    }
}
