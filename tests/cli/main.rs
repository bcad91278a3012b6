//! End-to-end tests that need only Rust, git and a POSIX shell.

#[path = "../support/mod.rs"]
mod support;

mod affected;
mod analyze;
mod bisect;
mod config;
mod diagnose;
mod files;
mod gate;
mod github;
mod html;
mod init;
mod install;
mod launchers;
mod ledger;
mod limits;
mod logs;
mod monorepo;
mod nested;
mod plugins;
mod rejected;
mod reports;
mod run;
mod secrets;
mod snapshots;
mod supervisor;
