//! The largest inputs that are read.

/// The longest CSV or JSON file that is read, once unpacked: 8 GiB.
pub const MAX_TEXT_BYTES: u64 = 8 << 30;

/// The most entries that an array in an archive, or a table of features, may have: 4 GB of `f64`.
pub const MAX_ARRAY_ENTRIES: usize = 500_000_000;
