//! Results and shards on disk.

mod export;
mod folder;
mod merge;
mod saved;

pub use export::{Results, as_cell};
pub(crate) use folder::Folder;
pub use folder::write_atomically;
pub use merge::merge;
pub(crate) use saved::Saved;
pub use saved::Shard;

/// The version of the formats of shards and results.
const FORMAT: u64 = 1;
