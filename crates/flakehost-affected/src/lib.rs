//! Runs only the tests that a change can reach, and audits that choice against a full run.
//!
//! When in doubt, it selects more. Only a plugin knows how its ecosystem finds a test's dependencies, and nothing here
//! knows a forge, but for the old paths in `compat`.

pub mod audit;
pub mod check;
mod compat;
pub mod names;
pub mod pages;
mod reach;
pub mod record;
pub mod recording;
pub mod report;
pub mod repository;
pub mod results;
pub mod rules;
pub mod run;
pub mod select;
pub mod workspace;
