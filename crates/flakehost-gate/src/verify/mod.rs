//! Checks a fix: how many clean runs it takes, running them, and saying what they showed.

mod afresh;
mod target;
mod trial;
mod verdict;

pub use afresh::{PauseNotMade, Search, Searched};
pub use target::Target;
pub use trial::{Ending, Setting, Trial};
pub use verdict::{Measured, Verdict};
