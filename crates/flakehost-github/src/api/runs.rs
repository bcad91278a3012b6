//! Listing workflow runs past the API's cap of 1,000 results, and re-running one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::address::escape;
use super::model::WorkflowRun;
use super::refusal::unless;
use super::repo::Repo;

/// GitHub silently cuts a filtered listing off at this many results.
const CAP: usize = 1000;
/// Windows are this long (24 days), or a half of one, and start at multiples of their length. So the same addresses
/// are asked for from one day to the next, and their ETags stay useful.
const WINDOW_SECONDS: i64 = 1 << 21;

#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    /// From [`Repo::workflow`].
    pub workflow: Option<u64>,
    pub branch: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    /// A number, or for a large count perhaps text such as "2,500+".
    #[serde(default)]
    total_count: Value,
    workflow_runs: Vec<WorkflowRun>,
}

impl Repo {
    /// Every run created since a time, newest first, each at its latest attempt. Some may be unfinished. A run can be
    /// re-run for 30 days after it was created, and the API cannot filter by that.
    pub fn runs(&self, filter: &RunFilter, since: Timestamp) -> Result<Vec<WorkflowRun>> {
        let mut found = HashMap::new();
        for window in windows(since) {
            self.list_window(filter, window, since, &mut found)?;
        }
        let mut runs: Vec<_> = found.into_values().filter(|run| run.created_at >= since).collect();
        runs.sort_by_key(|run| Reverse((run.created_at, run.id)));
        Ok(runs)
    }

    /// The newest run created since a time that `wanted` accepts. It reads no more pages than it must.
    pub fn latest_run(
        &self,
        filter: &RunFilter,
        since: Timestamp,
        wanted: impl Fn(&WorkflowRun) -> bool,
    ) -> Result<Option<WorkflowRun>> {
        let mut found = None;
        for window in windows(since) {
            self.client.pages(&self.window_url(filter, &window)?, |page: Listing| {
                let accepted = page.workflow_runs.into_iter().filter(|run| run.created_at >= since && wanted(run));
                found = accepted.max_by_key(|run| (run.created_at, run.id));
                if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            if found.is_some() {
                break;
            }
        }
        Ok(found)
    }

    fn window_url(&self, filter: &RunFilter, window: &Range<i64>) -> Result<String> {
        let workflow = filter.workflow.map(|id| format!("/workflows/{id}")).unwrap_or_default();
        let branch = filter.branch.as_ref().map(|branch| format!("&branch={}", escape(branch))).unwrap_or_default();
        let created = format!("{}..{}", Timestamp::from_second(window.start)?, Timestamp::from_second(window.end - 1)?);
        Ok(self.url(&format!("/actions{workflow}/runs?created={}{branch}", escape(&created))))
    }

    fn list_window(
        &self,
        filter: &RunFilter,
        window: Range<i64>,
        since: Timestamp,
        found: &mut HashMap<u64, WorkflowRun>,
    ) -> Result<()> {
        if window.end <= since.as_second() {
            return Ok(());
        }
        let divisible = window.end - window.start > 1;
        let (mut listed, mut capped) = (0, false);
        self.client.pages(&self.window_url(filter, &window)?, |page: Listing| {
            listed += page.workflow_runs.len();
            // The count has been known to be too low, so what arrives is counted too.
            capped = listed >= CAP || page.total_count.as_u64().is_none_or(|count| count >= CAP as u64);
            let passed_the_start = page.workflow_runs.iter().all(|run| run.created_at < since);
            found.extend(page.workflow_runs.into_iter().map(|run| (run.id, run)));
            if (capped && divisible) || passed_the_start { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if capped && listed > 0 && divisible {
            let middle = window.start.midpoint(window.end);
            self.list_window(filter, middle..window.end, since, found)?;
            self.list_window(filter, window.start..middle, since, found)?;
        } else if listed >= CAP {
            self.client.warn("over 1,000 runs were created in one second, and GitHub lists only the first 1,000");
        }
        Ok(())
    }

    /// A run at one of its attempts, or else at its latest.
    pub fn run(&self, id: u64, attempt: Option<u32>) -> Result<WorkflowRun> {
        let attempt = attempt.map(|attempt| format!("/attempts/{attempt}")).unwrap_or_default();
        let run = unless(&[404], self.client.get(&self.url(&format!("/actions/runs/{id}{attempt}"))))?;
        let name = &self.info.full_name;
        run.with_context(|| {
            format!("{name} has no run {id}{attempt}; check the id (GitHub deletes runs after 90 days)")
        })
    }

    /// Starts a new attempt at the failed jobs of a completed run, and at those that depend on them.
    pub fn rerun_failed_jobs(&self, run: &WorkflowRun) -> Result<()> {
        let started = || Ok((self.run(run.id, None)?.attempt() > run.attempt()).then_some(Value::Null));
        self.client.post(&self.url(&format!("/actions/runs/{}/rerun-failed-jobs", run.id)), &json!({}), started)?;
        Ok(())
    }
}

/// The windows from now back to a time. The first ends in the future, because our clock may be behind GitHub's.
fn windows(since: Timestamp) -> impl Iterator<Item = Range<i64>> {
    let (first, last) = (since.as_second().max(0), Timestamp::now().as_second() + 3600);
    (first / WINDOW_SECONDS..=last / WINDOW_SECONDS).rev().map(|n| n * WINDOW_SECONDS..(n + 1) * WINDOW_SECONDS)
}
