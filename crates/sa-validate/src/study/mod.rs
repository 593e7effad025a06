//! Studies: the files that hold them, and running them.

mod file;
mod forecast;
mod identity;
mod inputs;
mod line_up;
mod recorder;
mod run;

pub use file::Study;
pub(crate) use run::MOST_STEPS;
pub use run::StudyRun;
