//! GitHub Actions as a source of evidence.
//!
//! [`api`] talks to GitHub. An [`Inspector`] says what each failed job was. On those two, [`scan`] finds what flakes,
//! [`why`] judges one run's failures, and [`track`] keeps the issue of flaky tests.

pub mod api;
mod attempts;
mod inspect;
mod role;
pub mod scan;
pub mod selection;
pub mod track;
pub mod why;

pub use inspect::Inspector;

/// The date in UTC, by which quarantine entries expire.
fn today() -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}
