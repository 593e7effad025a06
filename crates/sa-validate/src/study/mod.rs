//! Studies: settings, the files that hold them, and running them.

mod file;
mod run;
mod settings;
mod values;

pub use file::Study;
pub use run::{Progress, StudyRun};
pub use settings::Settings;
pub use values::{Algorithm, Count, NoiseKind, Start, StepsizeRule};
