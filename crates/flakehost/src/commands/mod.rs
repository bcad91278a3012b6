//! One thin module for each command.

pub mod affected;
pub mod analyze;
pub mod bisect;
pub mod completions;
pub mod diagnose;
pub mod export;
pub mod external;
pub mod gate;
pub mod github;
pub mod ingest;
pub mod init;
pub mod ledger;
pub mod man;
pub mod parse;
pub mod plugin;
pub mod quarantine;
pub mod run;
pub mod scan;
pub mod schema;
pub mod track;
pub mod verify;
pub mod why;
