//! Runs only the tests that a change can reach, and audits that choice against a full run.
//!
//! Every doubt selects more. How an ecosystem finds a test's dependencies is its plugin's business.

pub mod audit;
mod consult;
pub mod names;
pub mod pages;
pub mod recording;
pub mod report;
pub mod repository;
pub mod results;
pub mod rules;
pub mod select;
