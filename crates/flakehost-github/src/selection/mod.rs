//! GitHub's side of `affected report`: the artifacts that hold each run's results, and the issues that it writes.

mod artifacts;
mod issues;

pub use artifacts::{Download, download, own_run, period};
pub use issues::{MissIssues, NEW_ISSUES, comment};
