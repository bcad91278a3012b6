//! The plugin registry, ingestion, process runner and ledger of flakehost.

pub mod declared;
pub mod loader;
pub mod log;
pub mod redact;
pub mod source;
