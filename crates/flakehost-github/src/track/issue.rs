//! The issue of flaky tests. Each run's comment carries its rows, and the body says up to which comment it has
//! counted. So a job that dies between the two writes, or loses a race with another, is corrected by the next.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flakehost_report::Page;

use super::table::{self, Row, Table, without_comments};
use crate::api::{BODY_LIMIT, Comment, Continues, Issue, IssueIsFull, Repo, WorkflowRun};

const TITLE: &str = "Flaky tests";
const INTRODUCTION: &str = "Each of these failed in CI and then passed on a re-run of the same commit. \
                            flakehost keeps the table, and adds a comment for each run.";
const RUN_MARKER: &str = "<!-- flakehost:track run=";
const ROWS_MARKER: &str = "<!-- flakehost:rows ";
/// In an issue that continues a full one, it is followed by the id of the latest run that was counted there.
const EARLIER_RUNS: &str = "<!-- flakehost:earlier-runs ";
/// The most that one comment's rows may take, which leaves a third of it for people.
const ROWS_BYTES: usize = 32_000;

/// Which issue to report in.
#[derive(Debug, Clone)]
pub struct Target {
    pub label: String,
    /// In place of the open issue with the label.
    pub number: Option<u64>,
}

/// Comments on a run and counts it. Returns the issue, and whether anything was written.
pub(super) fn report(
    repo: &Repo,
    target: &Target,
    run: &WorkflowRun,
    page: &Page,
    rows: &[(&str, Row)],
) -> Result<(Issue, bool)> {
    let mut issue = find_or_create(repo, target)?;
    let marker = format!("{RUN_MARKER}{} -->", run.id);
    let comment = |issue: &Issue| -> Result<Option<Comment>> {
        for number in [issue.number].into_iter().chain(earlier_issue(issue, run.id)) {
            if repo.find_comment(number, &marker)?.is_some() {
                return Ok(None);
            }
        }
        repo.add_comment(issue.number, &marker, &comment_text(page, rows, marker.len())).map(Some)
    };
    let mut added = comment(&issue);
    if added.as_ref().is_err_and(|error| error.is::<IssueIsFull>()) {
        let (full, _) = count(repo, issue.number, None, &mut |_| {})?;
        let table = Table::read(&full.body);
        let body =
            |words: &str| table.write(&format!("{INTRODUCTION}\n\n{words}\n{EARLIER_RUNS}{} -->", table.last_run()));
        issue = repo.continuation(&full, &target.label, body)?;
        added = comment(&issue);
    }
    let added = added?;
    let wrote_comment = added.is_some();
    let mut known_jobs = HashMap::new();
    let mut jobs_of = |id| known_jobs.entry(id).or_insert_with(|| jobs_of_sibling(repo, run, id)).clone();
    let mut join = |table: &mut Table| rows.iter().for_each(|(job, row)| table.join(row, job, &run.name, &mut jobs_of));
    let (issue, edited) = count(repo, issue.number, added, &mut join)?;
    Ok((issue, wrote_comment || edited))
}

fn comment_text(page: &Page, rows: &[(&str, Row)], marker_bytes: usize) -> String {
    let mut lines = String::new();
    for line in rows.iter().map(|(_, row)| row.line()) {
        if lines.len() + line.len() <= ROWS_BYTES {
            lines += &line;
        }
    }
    let hidden = format!("{ROWS_MARKER}{} -->\n\n", STANDARD.encode(lines));
    // Breaking up HTML comments makes a text half as long again, at worst.
    let text = without_comments(&page.markdown_within((BODY_LIMIT - marker_bytes - hidden.len() - 1) * 2 / 3));
    hidden + &text
}

/// The full issue that this one continues, if the run is old enough to have been reported there.
fn earlier_issue(issue: &Issue, run: u64) -> Option<u64> {
    let last: u64 = issue.body.split_once(EARLIER_RUNS)?.1.split(' ').next()?.parse().ok()?;
    Continues::of(issue).filter(|_| run <= last).map(|earlier| earlier.previous)
}

/// The names of the jobs of the run with this id, if its workflow is that of `run`. None if it cannot be read.
fn jobs_of_sibling(repo: &Repo, run: &WorkflowRun, id: u64) -> Option<Vec<String>> {
    let other = repo.run(id, None).ok()?;
    let jobs = if other.workflow_file() == run.workflow_file() { repo.jobs(&other).ok()? } else { Vec::new() };
    Some(jobs.into_iter().map(|job| job.name).collect())
}

/// Brings the table up to date with the comments. Both are read afresh, since people and other jobs write there too.
fn count(repo: &Repo, number: u64, added: Option<Comment>, tidy: &mut dyn FnMut(&mut Table)) -> Result<(Issue, bool)> {
    let mut comments = repo.own_comments(number)?;
    let added_id = added.as_ref().map(|comment| comment.id);
    comments.extend(added.filter(|added| comments.iter().all(|comment| comment.id != added.id)));
    let issue = repo.issue(number)?;
    let mut table = Table::read(&issue.body);
    // If somebody deleted the line that says how far the rows count, only the comment just made is surely new.
    let counted = table.counted.or((!table.is_empty()).then(|| added_id.map_or(u64::MAX, |id| id.saturating_sub(1))));
    let (mut runs, mut changed) = (HashSet::new(), false);
    for comment in &comments {
        // Two jobs that tracked one run at the same moment both commented.
        let first = comment.body.lines().next().is_some_and(|line| line.starts_with(RUN_MARKER) && runs.insert(line));
        if let Some(rows) = rows_of(comment).filter(|_| first && Some(comment.id) > counted) {
            table.add(comment.id, rows);
            changed = true;
        }
    }
    if !changed {
        return Ok((issue, false));
    }
    tidy(&mut table);
    Ok((repo.edit_issue(number, &table.write(&issue.body)?)?, true))
}

fn rows_of(comment: &Comment) -> Option<Vec<Row>> {
    let encoded = comment.body.lines().nth(1)?.strip_prefix(ROWS_MARKER)?.strip_suffix(" -->")?;
    Some(String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?.lines().filter_map(Row::parse).collect())
}

fn find_or_create(repo: &Repo, target: &Target) -> Result<Issue> {
    if let Some(number) = target.number {
        return repo.issue(number).with_context(|| format!("cannot open issue {number}"));
    }
    ensure!(!target.label.trim().is_empty() && !target.label.contains(','), "--label must be one label's name");
    let has_table = |issue: &Issue| issue.state == "open" && table::is_in(&issue.body);
    let find = || -> Result<Option<Issue>> {
        let mut labelled = repo.labelled_issues(&target.label)?;
        labelled.retain(|issue| !issue.body.starts_with(super::flakes::MARKER));
        let continuation = labelled.iter().rfind(|issue| has_table(issue) && Continues::of(issue).is_some());
        if let Some(issue) = continuation.or_else(|| labelled.iter().find(|issue| has_table(issue))) {
            return Ok(Some(issue.clone()));
        }
        let is_titled = |issue: &Issue| issue.state == "open" && issue.title.trim().eq_ignore_ascii_case(TITLE);
        let own = repo.own_issues()?.into_iter().find(|issue| has_table(issue) || is_titled(issue));
        // With several, the team uses the label for single tests, and none of those issues is ours to write in.
        let only = labelled.first().filter(|_| labelled.len() == 1);
        Ok(own.or_else(|| labelled.iter().find(|issue| is_titled(issue)).or(only).cloned()))
    };
    if let Some(issue) = find()? {
        return Ok(issue);
    }
    let created = repo.create_issue(TITLE, &Table::default().write(INTRODUCTION)?, &[&target.label])?;
    // If another job opened one at the same moment, both use the older.
    Ok(find()?.unwrap_or(created))
}
