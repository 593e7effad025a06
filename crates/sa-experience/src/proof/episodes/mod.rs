//! Bounds from whole episodes: those that were logged, and those that a replay makes of the steps. "Claim E3" is
//! in `docs/episodes.md`.

pub(crate) mod frozen;
pub(crate) mod logged;
pub(crate) mod mean;
pub(crate) mod replay;
pub(crate) mod scoring;
pub(crate) mod shares;
mod stacks;
#[cfg(test)]
mod tests;
mod walkers;
