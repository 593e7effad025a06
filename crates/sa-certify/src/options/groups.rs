//! The groups that commands share. Each is a heading of the help.

/// A model, its algorithm and its side files.
pub const MODEL: &str = "Model";
/// A run along one trajectory.
pub const TRAJECTORY: &str = "Trajectories";
/// Noise with only a low moment.
pub const HEAVY_TAILS: &str = "Heavy tails";
/// What stands in place of a model.
pub const CONSTANTS: &str = "Constants, in place of a model";
/// The stepsize.
pub const STEPSIZE: &str =
    "Stepsize, B/(k + H)^P (with features, the learning rate is this times the scale shown)";
/// The mean of the iterates.
pub const AVERAGING: &str = "Averaging";
/// What every run has.
pub const RUN: &str = "Run";
/// Which bounds to give.
pub const BOUNDS: &str = "Bounds";
/// The size of a validation.
pub const SIMULATION: &str = "Simulation";
/// What is declared of a log.
pub const KNOWN: &str = "What you know beforehand";
/// What a certificate is about.
pub const SUBJECT: &str = "What to bound (by default the best values, and the safest policy)";
/// How a log is read.
pub const READING: &str = "Reading a log";
/// What a policy is compared with.
pub const BASELINE: &str = "What to beat";
