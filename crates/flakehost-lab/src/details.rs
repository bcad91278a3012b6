//! What a diagnosis found beyond the factor: where in the code it acts.

use crate::Report;

/// The part of a search's result that only some factors have.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Details {}

/// The whole result of `diagnose`.
#[non_exhaustive]
pub struct DetailedReport {
    pub report: Report,
    pub details: Details,
}
