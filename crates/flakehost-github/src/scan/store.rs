//! Joins what a scan found with what the ledger holds.

use std::collections::HashSet;

use anyhow::Result;
use flakehost_core::{History, Run};
use flakehost_host::ledger::Ledger;
use jiff::Timestamp;

use super::Evidence;
use crate::api::Workflow;

impl Evidence {
    /// Appends what is new, and drops older CI runs. The file is rewritten only when something in it must change or go.
    pub fn store(&self, ledger: &Ledger, keep_since: Timestamp) -> Result<()> {
        let is_kept = |run: &Run| run.ci.is_none() || run.started.is_none_or(|started| started >= keep_since);
        let mut history = ledger.load()?.history;
        let merged = self.merge_into(&mut history);
        if merged.revised || !history.ordered().iter().all(|entry| is_kept(&entry.run)) {
            return ledger.rewrite(|history: &mut History| {
                self.merge_into(history);
                history.retain(|run| is_kept(run));
            });
        }
        let mut writer = ledger.writer()?;
        merged.added.iter().try_for_each(|record| writer.append(record.run.clone(), &record.sections))
    }

    /// Leaves a history with these records, and its own CI runs of the same period, branch and workflow.
    pub fn narrow(&self, history: &mut History, since: Timestamp, branch: Option<&str>, workflow: Option<&Workflow>) {
        // A failure from before the period counts when its re-run lies within it.
        let found: HashSet<_> = self.records.iter().map(|record| &record.run.id).collect();
        history.retain(|run| {
            let Some(job) = &run.ci else { return false };
            let file = run.environment.labels.get("workflow");
            (run.started >= Some(since) || found.contains(&run.id))
                && branch.is_none_or(|branch| job.branch.as_deref() == Some(branch))
                && workflow.is_none_or(|wanted| wanted.path.rsplit('/').next() == file.map(String::as_str))
        });
        self.merge_into(history);
    }
}
