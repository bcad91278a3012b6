//! All of flakehost's dealings with plugins, files and processes: the registry, ingestion, the runner and the ledger.
//!
//! Nothing here knows a harness. That knowledge lives in plugins.

pub mod declared;
pub mod loader;
pub mod log;
pub mod read;
pub mod redact;
pub mod registry;
pub mod source;

/// The known word that a mistyped one most likely stands for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known.into_iter().map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored.filter(|&(likeness, _)| likeness > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
