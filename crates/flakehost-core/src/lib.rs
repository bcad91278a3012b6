//! Runs, history, verdicts and statistics. Nothing here touches files, the clock or the network.
//!
//! Add runs to a [`History`], and [`analyze`] it. Verdicts are never stored: they are a view over attempts.

mod analysis;
mod audience;
mod bits;
pub mod comparison;
mod compat;
mod cost;
pub mod evidence;
mod explain;
mod history;
mod inference;
pub mod judge;
pub mod known;
mod listing;
mod notes;
mod onset;
pub mod package;
mod queries;
mod recency;
pub mod redact;
pub mod renames;
pub mod rules;
mod run;
mod signature;
pub mod stats;
mod timeline;
mod verdict;
mod window;

pub use analysis::{Analysis, EnvironmentScore, Policy, Score, Summary, analyze};
pub use audience::LeftOut;
pub use bits::Bits;
#[allow(deprecated)]
pub use compat::{Known, Toll};
pub use cost::{RunCost, TotalCost};
pub use explain::{Classifier, LikelyCause, SignatureGroup};
pub use history::{Entry, History, TestInfo, TestKey, TestResult};
pub use listing::Listing;
pub use notes::{Bisection, Commit, Diagnosis, Note, Rename, Verification};
pub use onset::Onset;
pub use queries::{CrashGroup, FailedRunResult};
pub use recency::{Activity, Recent};
pub use run::{CiJob, Counts, Environment, Kind, Provenance, Revision, Run, Section};
pub use signature::Signature;
pub use verdict::Verdict;
pub use window::Window;

/// A short name for some content: 96 bits of the SHA-256 of its parts, in hexadecimal.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    use sha2::Digest;
    let mut hasher = sha2::Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
