//! Posts a report as a comment, and each missed test as an issue. Doing either twice changes nothing.

use anyhow::Result;
use flakehost_core::digest;
use flakehost_github::api::{BODY_LIMIT, Issue, Posted, Repo};
use flakehost_plugin::TestId;
use flakehost_plugin::text::cut;

use super::{Miss, Report, Sighting};

const TITLE: &str = "Test selection reports";
const INTRODUCTION: &str = "`flakehost affected report` comments here on how many tests were selected for pull \
                            requests, and on whether the full runs found any that selection would have missed.";
const REPORTS_MARKER: &str = "<!-- flakehost:affected-reports -->";
const MISS_MARKER: &str = "<!-- flakehost:miss ";
/// What is left of a body for its text, after its markers.
const TEXT_BYTES: usize = BODY_LIMIT - 200;
/// More misses than this at once have one cause, and GitHub would take that many new issues for abuse.
pub const NEW_ISSUES: usize = 30;

/// Gives each missed test its one issue. A test that has one, open or closed, gets a comment when it is missed anew.
/// Returns how many were left without, for being too many.
pub fn open_misses(repo: &Repo, label: &str, report: &mut Report) -> Result<usize> {
    if report.misses.is_empty() {
        return Ok(0);
    }
    let mut known = repo.own_issues()?;
    // These may be from before the token was changed. Only the team can give an issue a label.
    known.extend(repo.labelled_issues(label)?);
    let (mut opened, mut left) = (0, 0);
    for miss in &mut report.misses {
        // A fork's artifact can name any test.
        let Some(seen) = miss.seen.iter().rfind(|seen| !seen.from_fork) else { continue };
        let (marker, occasion) = (format!("{MISS_MARKER}{} -->", digest([&miss.test])), occasion(seen));
        let text = miss.page(seen).markdown_within(TEXT_BYTES);
        let issue = match known.iter().find(|issue| issue.body.starts_with(&marker)) {
            Some(issue) => {
                if !issue.body.contains(&occasion) && repo.find_comment(issue.number, &occasion)?.is_none() {
                    repo.add_comment(issue.number, &occasion, &text)?;
                }
                issue.clone()
            }
            None if opened == NEW_ISSUES => {
                left += 1;
                continue;
            }
            None => {
                opened += 1;
                repo.create_issue(&title(miss), &format!("{marker}\n{occasion}\n{text}"), &[label])?
            }
        };
        miss.issue = Some(issue.html_url);
    }
    Ok(left)
}

/// The marker of the commit on which a test was missed.
fn occasion(seen: &Sighting) -> String {
    format!("<!-- flakehost:missed-on {} -->", digest([seen.commit.as_ref().unwrap_or(&seen.run)]))
}

fn title(miss: &Miss) -> String {
    format!("Test selection missed {}", cut(TestId::from(&miss.test).as_str(), 200))
}

/// Comments on the open issue with the label, which is opened if there is none. Of the reports with one `identity`,
/// there is one comment. Returns its address.
pub fn comment(repo: &Repo, label: &str, identity: &str, report: &Report) -> Result<String> {
    let is_ours = |issue: &Issue| issue.state == "open" && issue.body.starts_with(REPORTS_MARKER);
    let mut found = repo.labelled_issues(label)?.into_iter().find(|issue| !issue.body.starts_with(MISS_MARKER));
    if found.is_none() {
        found = repo.own_issues()?.into_iter().find(is_ours);
    }
    let create = || repo.create_issue(TITLE, &format!("{REPORTS_MARKER}\n{INTRODUCTION}"), &[label]);
    let marker = format!("<!-- flakehost:affected-report {} -->", digest([identity]));
    let text = report.findings().markdown_within(TEXT_BYTES);
    let (Posted::Created(comment) | Posted::Edited(comment) | Posted::Unchanged(comment)) =
        repo.keep_comment(found.map_or_else(create, Ok)?.number, &marker, &text)?;
    Ok(comment.html_url)
}
