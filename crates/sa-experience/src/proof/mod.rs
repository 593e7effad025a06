//! All that a guarantee rests on. "Claim B7" is in `docs/bracket.md`, "claim P4" in `docs/pooled.md`, "claim E3" in
//! `docs/episodes.md`, and "claim H2" in `docs/unrolled.md`.
//!
//! What this takes from [`tuning`](crate::tuning) is either checked here, or may be anything: a guess, a policy,
//! or weights that were chosen from the past.

pub(crate) mod assumptions;
pub(crate) mod average;
pub(crate) mod best;
pub(crate) mod bracket;
pub(crate) mod budget;
pub(crate) mod clipping;
pub(crate) mod contradictions;
pub(crate) mod counted;
pub(crate) mod episodes;
pub(crate) mod events;
pub(crate) mod fixed;
pub(crate) mod levels;
pub(crate) mod live;
pub(crate) mod policies;
pub(crate) mod pooled;
pub(crate) mod start;
#[cfg(test)]
mod tests;
pub(crate) mod values;
