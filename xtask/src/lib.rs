//! The Rust examples of the manual, compiled and run as doctests.

#[cfg(doctest)]
#[doc = include_str!("../../docs/own.md")]
struct Own;

#[cfg(doctest)]
#[doc = include_str!("../../docs/new-algorithm.md")]
struct NewAlgorithm;
