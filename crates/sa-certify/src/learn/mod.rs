//! Learning by counts from a simulator or an environment.

mod answer;
mod counted;
mod fresh;
mod luck;
mod pace;
mod simulator;
mod source;

pub use answer::{FromStart, LearnAnswer, LearnMethod, StateIntervals, Stopped};
pub(crate) use fresh::Watched;
pub use luck::{GeneratorReading, Luck, REPEATED_LUCK};
pub use pace::{Cost, Pace, time_in_words};
pub use simulator::SimulatorRequest;
pub use source::{Randomness, Simulator};
