#![doc = include_str!("../README.md")]

mod arrays;
mod error;
mod input;
mod key;
pub mod log;
mod model;
mod npy;
mod number;
mod reader;
mod role;
mod side;
mod source;
pub mod table;

pub use error::{Cause, ReadError};
pub use input::{Column, Input};
pub use model::{Options, model};
pub use npy::MAX_ARRAY_ENTRIES;
pub use reader::{Noted, Reader};
pub use role::{BadColumnChoice, ColumnChoice, Role};
pub use sa_mdp::{self, Layout, Mdp, Model, Objective};
pub use side::{features, pair_distribution, policy, state_distribution};
pub use source::MAX_TEXT_BYTES;
pub use table::partition::log_files;
