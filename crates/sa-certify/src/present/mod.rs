//! Values, policies and intervals as JSON, text and tables.

mod by_state;
mod digits;
mod estimated;
mod gain;
mod lists;
mod measure;
mod outward;
mod schedule;

pub(crate) use by_state::Object;
pub use by_state::{Accuracy, Choices, StateValues};
pub(crate) use estimated::is_vacuous;
pub use estimated::{Estimated, MoreData};
pub use gain::{Gain, GainById};
pub(crate) use lists::{list_block, write_list};
pub(crate) use measure::measure;
pub use outward::{Outward, span};
pub(crate) use schedule::with_later_steps;
pub use schedule::{Horizon, Schedule};
