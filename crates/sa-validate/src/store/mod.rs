//! Results and shards on disk.

mod export;
mod folder;
mod lock;
mod merge;
mod present;
mod saved;
mod shard;

pub use export::Results;
pub(crate) use folder::{Folder, recorded_study};
pub use merge::merge;
pub use present::check_table;
pub(crate) use saved::Saved;
pub use shard::Shard;

/// The version of the formats of shards and results.
const FORMAT: u64 = 1;
