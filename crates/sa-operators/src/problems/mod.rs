//! Built-in problems.
