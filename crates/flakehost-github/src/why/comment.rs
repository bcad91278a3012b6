//! The one comment that a pull request has for each workflow.

use anyhow::Result;
use flakehost_report::Document;

use super::{Recommendation, Report};
use crate::api::{BODY_LIMIT, Posted, Repo, WorkflowRun};

/// Puts a report on each open pull request whose head the run tested, and returns what became of each comment.
pub fn comment(repo: &Repo, run: &WorkflowRun, report: &Report) -> Result<Vec<Posted>> {
    let marker = format!("<!-- flakehost:why workflow={} -->", run.workflow_id);
    let text = report.page().markdown_within(BODY_LIMIT - marker.len() - 1);
    let mut posted = Vec::new();
    for number in repo.pull_requests(run)? {
        // When nothing failed, an earlier comment is updated, but no new one is added.
        if report.recommendation != Recommendation::NothingFailed || repo.find_comment(number, &marker)?.is_some() {
            posted.push(repo.keep_comment(number, &marker, &text)?);
        }
    }
    Ok(posted)
}
