//! Finds the owner and the standing rule of each test in a report.

use std::cell::OnceCell;
use std::path::Path;

use flakehost_core::rules::{Index, Rules};
use flakehost_core::{Analysis, Score, package};
use flakehost_host::owners::Owners;
use flakehost_report::analysis::OwnerAndRules;
use jiff::civil::Date;

pub struct Lookup<'a> {
    index: Index,
    root: &'a Path,
    owners: OnceCell<Owners>,
    today: Date,
}

impl<'a> Lookup<'a> {
    /// For the project at `root`.
    pub fn new(rules: Rules, root: &'a Path, today: Date) -> Self {
        Self { index: Index::new(rules), root, owners: OnceCell::new(), today }
    }

    /// What holds for a test in the suite and folder in which it last failed.
    pub fn of(&self, analysis: &Analysis, score: &Score) -> OwnerAndRules {
        let id = score.id.as_str();
        let failed_in = score.failed_runs.last().map(|&at| &analysis.runs[at]).or(analysis.runs.last());
        let (suite, dir) = failed_in
            .map(|entry| &entry.run.environment)
            .map_or((None, None), |place| (place.suite.as_deref(), place.dir.as_deref()));
        let quarantine = self.index.entries_for(id, suite).min_by_key(|entry| entry.is_expired(self.today)).cloned();
        let by_file = || {
            let owners = self.owners.get_or_init(|| Owners::load(self.root));
            owners
                .of(&self.root.join(package::split(id).0.or(dir).unwrap_or("")), id, score.file.as_deref())
                .map(str::to_owned)
        };
        OwnerAndRules {
            owner: quarantine.as_ref().and_then(|entry| entry.owner.clone()).or_else(by_file),
            expired: quarantine.as_ref().is_some_and(|entry| entry.is_expired(self.today)),
            never_flaky: self.index.rules().is_never_flaky(id),
            quarantine,
        }
    }
}
