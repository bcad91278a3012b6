//! Plugins: the built-ins, libraries, tables in .flake.toml, and subcommands.

#[path = "../support/fixtures.rs"]
mod fixtures;

mod built_in;
mod declared;
#[cfg(unix)]
mod libraries;
#[cfg(unix)]
mod subcommands;
