#![doc = include_str!("../README.md")]

mod arrays;
mod cells;
mod dates;
mod error;
mod input;
mod key;
mod labels;
mod limits;
pub mod log;
mod log_fault;
mod model;
mod npy;
mod number;
mod reader;
mod role;
mod side;
mod source;
pub mod table;
mod text;

pub use cells::tuple_id;
pub use error::{Cause, ReadError};
pub use input::{Column, Input};
pub use limits::{MAX_ARRAY_ENTRIES, MAX_TEXT_BYTES};
pub use model::{Options, model};
pub use reader::{Noted, Reader};
pub use role::{BadColumnChoice, ColumnChoice, Role};
pub use sa_mdp::{self, Layout, Mdp, Model, Objective};
pub use side::{features, policy};
pub use table::partition::log_files;
