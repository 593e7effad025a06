//! Learning by counts from a simulator or an environment.

mod answer;
mod counted;
mod pace;
mod simulator;

pub use answer::{FromStart, LearnAnswer, LearnMethod, StateIntervals, Stopped};
pub use pace::{Cost, Pace};
pub use simulator::{Simulator, SimulatorRequest};
