#![doc = include_str!("../README.md")]

pub mod certify;
pub mod compare;
mod error;
pub mod evaluate;
mod explain;
mod folder;
pub mod learn;
pub mod options;
pub mod present;
mod watch;

pub use certify::{CertifyAnswer, CertifyRequest, CertifySettings, NamedCounts};
pub use error::{AnswerError, ErrorKind, respell};
pub use explain::Naming;
pub use learn::{FromStart, LearnAnswer, LearnMethod, Simulator, SimulatorRequest, Stopped};
pub use options::Count;
pub use present::StateValues;
pub use sa_mdp::{OptionKey, keyed};
pub use sa_report::Answer;
pub use watch::{Progress, Watch};
pub use {sa_core, sa_experience, sa_formats, sa_mdp, sa_report, sa_theory};
