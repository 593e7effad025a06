#![doc = include_str!("../README.md")]

mod answer;
mod drawing;
mod figure;
pub mod html;
mod number;
mod page;
pub mod plot;
mod save;
mod table;
mod text;

pub use answer::Answer;
pub use drawing::draw_intervals;
pub use figure::{Figure, Series};
pub use number::{in_full, short, short_up};
pub use page::{Bar, Block, Heading, Interval, Page};
pub use plot::Axis;
pub use save::{
    Destination, SaveError, StableHash, check_output, is_same_file, is_stream, write_atomically,
};
pub use table::{Column, Table, as_cell};
pub use text::{aligned, fact_table, printable};
