//! Values, policies and intervals as JSON, text and tables.

mod by_state;
mod digits;
mod gain;
mod outward;

pub(crate) use by_state::Object;
pub use by_state::{Accuracy, Choices, StateValues};
pub use gain::{Gain, GainById};
pub use outward::{Outward, span};
