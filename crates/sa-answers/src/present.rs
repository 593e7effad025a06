//! The forms of an answer: JSON, text and a table. Every front end shows the same ones.

pub use sa_certify::present::*;
pub use sa_report::{Answer, Column, Table, aligned, as_cell, fact_table, printable};

pub use crate::bound::text::{bound_table, plain_table};
