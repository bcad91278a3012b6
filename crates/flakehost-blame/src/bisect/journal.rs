//! The runs of a bisection that has not ended, kept so that it can go on after an interruption.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flakehost_host::write;
use serde::{Deserialize, Serialize};

use crate::search::Tally;

const FOLDER: &str = "bisect";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    #[serde(skip)]
    path: PathBuf,
    /// The signature of the first failure, when the ledger knew none.
    pub signature: Option<String>,
    /// Why each commit was skipped, in any setting.
    pub reasons: BTreeMap<String, String>,
    /// By the way in which the test was run, and then by commit.
    tallies: BTreeMap<String, BTreeMap<String, Tally>>,
}

impl Journal {
    /// `key` must differ for bisections whose runs cannot be compared. A file that cannot be read is an empty journal.
    pub fn open(state_dir: &Path, key: &str) -> Result<Self> {
        let folder =
            write::folder(state_dir, FOLDER).with_context(|| format!("cannot write in {}", state_dir.display()))?;
        let path = folder.join(format!("{key}.json"));
        let journal: Self =
            fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(Self { path, ..journal })
    }

    pub fn get(&self, setting: &str, commit: &str) -> Tally {
        self.tallies.get(setting).and_then(|tallies| tallies.get(commit)).copied().unwrap_or_default()
    }

    pub fn runs(&self, setting: &str) -> u32 {
        self.tallies.get(setting).into_iter().flat_map(BTreeMap::values).map(Tally::runs).sum()
    }

    pub fn all_runs(&self) -> u32 {
        self.tallies.keys().map(|setting| self.runs(setting)).sum()
    }

    pub fn update(&mut self, setting: &str, commit: &str, change: impl FnOnce(&mut Tally)) -> Result<()> {
        change(self.tallies.entry(setting.into()).or_default().entry(commit.into()).or_default());
        write::replace(&self.path, serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Forgets every run.
    pub fn clear(&mut self) {
        _ = fs::remove_file(&self.path);
        (self.signature, self.reasons, self.tallies) = Default::default();
    }
}
