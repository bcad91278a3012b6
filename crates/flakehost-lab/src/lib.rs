//! The experiments by which flakehost proves what triggers a flaky test.
//!
//! [`find_trigger`] decides which [`Condition`]s to try and what their results prove. It runs them only through an
//! [`Executor`], so its error rates can be measured by simulation. An [`ExperimentRunner`] runs a real suite under a
//! condition, and [`diagnose`] puts the two together.

mod arrival;
pub mod batch;
mod compat;
mod condition;
mod details;
mod diagnose;
mod executor;
mod factor;
mod leaks;
mod machine;
mod pauses;
mod preload;
mod race;
mod recheck;
mod report;
mod runner;
mod search;
mod sequential;
pub mod shake;
mod suite_executor;
mod witnesses;

pub use arrival::Arrival;
pub use compat::*;
pub use condition::{Condition, FileOrder, LatePoint, Load, Order, Twice};
pub use details::{DetailedReport, Details};
pub use diagnose::{diagnose, diagnose_in_detail};
pub use executor::{Executor, Halt, Observation, TestResult};
pub use factor::Factor;
pub use leaks::LeakedState;
pub use race::Race;
pub use recheck::{Recheck, recheck_race};
pub use report::{Report, Repro};
pub use runner::ExperimentRunner;
pub use search::{
    Confirmation, FactorResult, Findings, Row, SearchOptions, Tally, find_trigger, find_trigger_in_detail,
};
pub use suite_executor::Watcher;
pub use witnesses::Witnesses;
