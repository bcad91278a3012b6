//! What a diagnosis found beyond the factor: where in the code it acts.

use crate::{LeakedState, Race, Report};

/// The part of a search's result that only some factors have.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Details {
    /// The line at which a pause makes the test fail, confirmed or not.
    pub race: Option<Race>,
    /// For `order` and `repeat`: the state that leaks, or why it was not found.
    pub state: Option<Result<LeakedState, String>>,
}

/// The whole result of `diagnose`.
#[non_exhaustive]
pub struct DetailedReport {
    pub report: Report,
    pub details: Details,
}
