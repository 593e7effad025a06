//! Studies: the files that hold them, and running them.

mod file;
mod forecast;
mod identity;
mod inputs;
mod recorder;
mod run;

pub use file::Study;
pub use run::StudyRun;
