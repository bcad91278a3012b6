//! Posts a report as a comment, and each missed test as an issue. Doing either twice changes nothing.

use anyhow::Result;
use flakehost_core::digest;
use flakehost_plugin::TestId;
use flakehost_plugin::text::cut;
use flakehost_report::Page;

use crate::api::{BODY_LIMIT, Continues, Issue, IssueIsFull, Posted, Repo};

const TITLE: &str = "Test selection reports";
const INTRODUCTION: &str = "`flakehost affected report` comments here on how many tests were selected for pull \
                            requests, and on whether the full runs found any that selection would have missed.";
const REPORTS_MARKER: &str = "<!-- flakehost:affected-reports -->";
const MISS_MARKER: &str = "<!-- flakehost:miss ";
/// What is left of a body for its text, after its markers.
const TEXT_BYTES: usize = BODY_LIMIT - 200;
/// More misses than this at once have one cause, and GitHub would take that many new issues for abuse.
pub const NEW_ISSUES: usize = 30;

/// The issues of missed tests: one for each, open or closed.
pub struct MissIssues<'a> {
    repo: &'a Repo,
    label: &'a str,
    known: Vec<Issue>,
    opened: usize,
}

impl<'a> MissIssues<'a> {
    pub fn load(repo: &'a Repo, label: &'a str) -> Result<Self> {
        let mut known = repo.own_issues()?;
        // These may be from before the token was changed. Only the team can give an issue a label.
        known.extend(repo.labelled_issues(label)?);
        Ok(Self { repo, label, known, opened: 0 })
    }

    /// Opens the test's issue, or comments on it when the test is missed on a new commit. Returns the issue's address,
    /// or none when [`NEW_ISSUES`] have been opened already.
    pub fn post(&mut self, test: &str, commit: &str, page: &Page) -> Result<Option<String>> {
        let marker = format!("{MISS_MARKER}{} -->", digest([test]));
        let occasion = format!("<!-- flakehost:missed-on {} -->", digest([commit]));
        let text = page.markdown_within(TEXT_BYTES);
        match self.known.iter().find(|issue| issue.body.starts_with(&marker)) {
            Some(issue) => {
                if !issue.body.contains(&occasion) && self.repo.find_comment(issue.number, &occasion)?.is_none() {
                    IssueIsFull::tolerated(self.repo.add_comment(issue.number, &occasion, &text))?;
                }
                Ok(Some(issue.html_url.clone()))
            }
            None if self.opened == NEW_ISSUES => Ok(None),
            None => {
                self.opened += 1;
                let title = format!("Test selection missed {}", cut(TestId::from(test).as_str(), 200));
                let body = format!("{marker}\n{occasion}\n{text}");
                Ok(Some(self.repo.create_issue(&title, &body, &[self.label])?.html_url))
            }
        }
    }
}

/// Comments on the open issue with the label, which is opened if there is none. Of the reports with one `identity`,
/// there is one comment. Returns its address.
pub fn comment(repo: &Repo, label: &str, identity: &str, report: &Page) -> Result<String> {
    let is_ours = |issue: &Issue| issue.state == "open" && issue.body.starts_with(REPORTS_MARKER);
    let mut labelled = repo.labelled_issues(label)?;
    labelled.retain(|issue| !issue.body.starts_with(MISS_MARKER));
    let mut found = labelled.iter().rfind(|issue| Continues::of(issue).is_some()).or(labelled.first()).cloned();
    if found.is_none() {
        found = repo.own_issues()?.into_iter().find(is_ours);
    }
    let body = format!("{REPORTS_MARKER}\n{INTRODUCTION}");
    let mut issue = found.map_or_else(|| repo.create_issue(TITLE, &body, &[label]), Ok)?;
    let marker = format!("<!-- flakehost:affected-report {} -->", digest([identity]));
    let text = report.markdown_within(TEXT_BYTES);
    let mut posted = repo.keep_comment(issue.number, &marker, &text);
    if posted.as_ref().is_err_and(|error| error.is::<IssueIsFull>()) {
        issue = repo.continuation(&issue, label, |words| Ok(format!("{body}\n\n{words}")))?;
        posted = repo.keep_comment(issue.number, &marker, &text);
    }
    let (Posted::Created(comment) | Posted::Edited(comment) | Posted::Unchanged(comment)) = posted?;
    Ok(comment.html_url)
}
