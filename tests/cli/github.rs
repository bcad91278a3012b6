//! `scan`, `why` and `track`, and the client under them, against a stand-in for GitHub.

#[path = "../support/github/mod.rs"]
pub mod stand_in;

mod client;
