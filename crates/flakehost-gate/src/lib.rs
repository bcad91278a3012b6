//! The rules by which flakehost excuses a failure, reviews a quarantine, and accepts a fix.
//!
//! Every doubt here fails the build: a false red costs a re-run, and a false green ships a bug.

mod account;
mod base;
mod decision;
mod gate;
mod ledger;
pub mod quarantine;
mod retry;
pub mod review;
mod sources;
pub mod verify;

pub use account::Account;
pub use base::BaseOptions;
pub use decision::{Decision, Finding, Options, RetryMode};
pub use gate::{Event, Gate};
