//! Keeps one issue for each flaky test of the ledger: opens it, closes it when the fix is verified, and reopens it.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use flakehost_core::{Activity, History, Note, Score, Verdict, digest};
use flakehost_host::command::quote;
use flakehost_host::suite::COMMAND_HARNESS;
use flakehost_plugin::text::cut;
use flakehost_report::analysis::Report;
use flakehost_report::json::Json;
use flakehost_report::words::{count, moment};
use flakehost_report::{Document, Line, Page, Table};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::table::without_comments;
use crate::api::{BODY_LIMIT, Issue, IssueIsFull, Repo};

/// Starts the body, and is followed by a digest of the test's id.
pub(super) const MARKER: &str = "<!-- flakehost:flake ";
/// Says, while we keep an issue closed, after which time a flake reopens it.
const SETTLED: &str = "<!-- flakehost:settled ";
/// People may write below this.
const END: &str = "<!-- flakehost:end; write below this line -->";
/// Breaking up HTML comments makes a text half as long again at worst, and people need room too.
const TEXT_BYTES: usize = BODY_LIMIT / 4;

/// Which flakes get an issue.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    pub label: String,
    /// The fewest recent flakes, and the lowest recent rate.
    pub min_flakes: u64,
    pub min_rate: f64,
    /// The most issues that one call opens.
    pub max_new: usize,
    pub dry_run: bool,
}

/// What `track` did with the ledger's flakes.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Issues {
    /// The tests that have an issue, or are due one.
    pub tests: Vec<Tracking>,
    /// Whether nothing was really written.
    pub dry_run: bool,
}

flakehost_report::json_document!(Issues, "track-ledger");

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tracking {
    pub id: String,
    pub action: Action,
    /// The issue's address.
    pub issue: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    Opened,
    Reopened,
    Closed,
    Updated,
    Unchanged,
    /// It is due an issue, and the cap on new ones was reached.
    Waiting,
}

/// Brings the issues up to date with a report on `history`.
pub fn sync(repo: &Repo, report: &Report, history: &History, policy: &Policy) -> Result<Issues> {
    ensure!(!policy.label.trim().is_empty() && !policy.label.contains(','), "--label must be one label's name");
    let (keeper, mut issues) = (Keeper { repo, report, history, policy }, known_issues(repo, history, &policy.label)?);
    let (mut done, mut room) = (Issues { dry_run: policy.dry_run, ..Issues::default() }, policy.max_new);
    for score in report.tests().filter(|score| *score.harness != *COMMAND_HARNESS) {
        let id = score.id.as_str();
        let (action, issue) = match issues.remove(id) {
            Some(issue) => (keeper.revise(&issue, id, Some(score))?, Some(issue)),
            None if !keeper.is_due(score) => continue,
            None if room == 0 => (Action::Waiting, None),
            None => {
                room -= 1;
                let body = keeper.body(score, "");
                let create = || repo.create_issue(&title(id), &body, &[&policy.label]);
                (Action::Opened, (!policy.dry_run).then(create).transpose()?)
            }
        };
        done.tests.push(Tracking { id: id.into(), action, issue: issue.map(|issue| issue.html_url) });
    }
    // The ledger no longer has a failure of these.
    let mut rest: Vec<_> = issues.into_iter().filter(|(_, issue)| issue.state == "open").collect();
    rest.sort_by_key(|(_, issue)| issue.number);
    for (id, issue) in rest {
        done.tests.push(Tracking {
            id: id.into(),
            action: keeper.revise(&issue, id, None)?,
            issue: Some(issue.html_url),
        });
    }
    Ok(done)
}

/// Each test's issue, by its present id: the oldest open one, or else the latest.
fn known_issues<'a>(repo: &Repo, history: &'a History, label: &str) -> Result<HashMap<&'a str, Issue>> {
    let mut issues = repo.own_issues()?;
    // These may be from before the token was changed. Only the team can give an issue a label.
    issues.extend(repo.labelled_issues(label)?);
    issues.retain(|issue| issue.body.starts_with(MARKER));
    issues.sort_by_key(
        |issue| if issue.state == "open" { (true, u64::MAX - issue.number) } else { (false, issue.number) },
    );
    let ids = history.tests().map(|(id, _)| id).chain(history.notes().iter().map(Note::test));
    let by_digest: HashMap<String, &str> =
        ids.map(|id| (digest([id.as_str()]), history.current_id(id.as_str()))).collect();
    Ok(issues.into_iter().filter_map(|issue| Some((*by_digest.get(value_of(&issue.body, MARKER)?)?, issue))).collect())
}

/// The word after one of our markers, which come first in a body.
fn value_of<'a>(body: &'a str, marker: &str) -> Option<&'a str> {
    body.lines().take(2).find_map(|line| line.strip_prefix(marker))?.split(' ').next()
}

fn title(id: &str) -> String {
    format!("Flaky test: {}", cut(id, 200))
}

struct Keeper<'a> {
    repo: &'a Repo,
    report: &'a Report<'a>,
    history: &'a History,
    policy: &'a Policy,
}

impl Keeper<'_> {
    fn is_due(&self, score: &Score) -> bool {
        let flakes = score.recent.failures.min(score.flaky_signatures().map(|group| group.flaky_failures).sum());
        (score.verdict, score.activity) == (Verdict::Flaky, Activity::Active)
            && flakes >= self.policy.min_flakes
            && score.recent_rate().unwrap_or(0.0) >= self.policy.min_rate
    }

    fn last_flake(&self, score: Option<&Score>) -> Option<Timestamp> {
        self.report.analysis.runs[*score?.flaked_runs.last()?].run.started
    }

    /// Since when there has been nothing to fix, and why.
    fn settled(&self, id: &str, score: Option<&Score>) -> Option<(Timestamp, String)> {
        let verified = self.history.verification(id).filter(|fix| Some(fix.at) > self.last_flake(score));
        match verified.filter(|_| score.is_none_or(|score| score.verdict != Verdict::Broken)) {
            Some(fix) => {
                let runs = count(fix.clean_runs, "clean run");
                Some((fix.at, format!("A fix was verified on {} UTC, with {runs}.", moment(fix.at))))
            }
            None if score?.activity == Activity::Gone => {
                Some((self.last_flake(score)?, "The suite no longer has this test.".into()))
            }
            None => None,
        }
    }

    fn revise(&self, issue: &Issue, id: &str, score: Option<&Score>) -> Result<Action> {
        let (was_settled, settled) =
            (value_of(&issue.body, SETTLED).and_then(|time| time.parse().ok()), self.settled(id, score));
        let theirs = issue.body.split_once(END).map_or("", |(_, theirs)| theirs);
        let mut body = score.map_or_else(|| issue.body.clone(), |score| self.body(score, theirs));
        // Somebody deleted the line that sets our part off, so all of the text is theirs now.
        if !issue.body.contains(END) {
            body.clone_from(&issue.body);
        }
        let body = with_settled(&body, settled.as_ref().map(|(at, _)| *at));
        let (action, occasion) = match settled {
            // Whoever reopened it knows of that fix.
            Some((at, why)) if issue.state == "open" && was_settled != Some(at) => {
                (Action::Closed, Some((at, format!("{why} This reopens if it flakes again."))))
            }
            _ if issue.state == "open" && body.replace('\r', "").trim() == issue.body.replace('\r', "").trim() => {
                (Action::Unchanged, None)
            }
            _ if issue.state == "open" => (Action::Updated, None),
            None if !issue.is_dismissed() && self.last_flake(score) > was_settled.or(issue.closed_at) => (
                Action::Reopened,
                self.last_flake(score).map(|at| (at, format!("It flaked again on {} UTC.", moment(at)))),
            ),
            _ => (Action::Unchanged, None),
        };
        if self.policy.dry_run || action == Action::Unchanged {
            return Ok(action);
        }
        if let Some((at, words)) = occasion {
            let marker = format!("<!-- flakehost:{action:?} {at} -->").to_lowercase();
            IssueIsFull::tolerated(self.repo.keep_comment(issue.number, &marker, &words))?;
        }
        let has_moved = value_of(&body, MARKER) != value_of(&issue.body, MARKER);
        self.repo.revise_issue(
            issue.number,
            has_moved.then(|| title(id)).as_deref(),
            &body,
            action != Action::Closed,
        )?;
        Ok(action)
    }

    /// Our part of a body, and then `theirs`.
    fn body(&self, score: &Score, theirs: &str) -> String {
        let (id, mut page) = (score.id.as_str(), Page::new());
        page.append(self.report.story(score)).heading("Next");
        let is_diagnosed = self.history.diagnosis(id).is_some();
        let steps = ["diagnose", "verify --share"].into_iter().skip(usize::from(is_diagnosed));
        let suite =
            score.failed_runs.last().and_then(|&at| self.report.analysis.runs[at].run.environment.suite.as_deref());
        let suite = suite.map(|name| format!(" --suite={}", quote(name))).unwrap_or_default();
        // An id that begins with a dash would be taken for an option.
        let steps = steps.map(|step| format!("flakehost {step} {}{suite}", quote(id.trim_start_matches('-'))));
        page.text("Find the trigger, fix it, and confirm the fix. That closes this issue.");
        page.command(&["flakehost ledger pull".into()].into_iter().chain(steps).collect::<Vec<_>>().join("\n"));
        let owner = (self.report.care)(score).owner.unwrap_or_default();
        let mentions: Vec<&str> = owner.split_whitespace().filter(|name| is_account(name)).collect();
        let mentions = if mentions.is_empty() { String::new() } else { format!("For {}.\n\n", mentions.join(" ")) };
        let text = without_comments(&page.markdown_within(TEXT_BYTES));
        format!("{MARKER}{} -->\n{mentions}{text}\n{END}{theirs}", digest([id]))
    }
}

/// `@name` or `@organisation/team`. An owner comes from the team's own files, and is the one thing that is mentioned.
fn is_account(name: &str) -> bool {
    let is_plain =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.".contains(c));
    name.strip_prefix('@').is_some_and(is_plain)
}

/// The body with its second line saying since when the test is settled, if it is.
fn with_settled(body: &str, since: Option<Timestamp>) -> String {
    let (first, rest) = body.split_once('\n').unwrap_or((body, ""));
    let rest = if rest.starts_with(SETTLED) { rest.split_once('\n').map_or("", |(_, rest)| rest) } else { rest };
    format!("{first}\n{}{rest}", since.map(|at| format!("{SETTLED}{at} -->\n")).unwrap_or_default())
}

impl Document for Issues {
    fn page(&self) -> Page {
        let with = |action| self.tests.iter().filter(move |test| test.action == action);
        let words = [
            (Action::Opened, "opened"),
            (Action::Reopened, "reopened"),
            (Action::Closed, "closed"),
            (Action::Updated, "updated"),
        ];
        let counts = words.map(|(action, word)| format!("{} {word}", with(action).count())).join(", ");
        let (mut page, mut table) = (Page::new(), Table::new(&["Issue", "Test", "Address"]));
        page.text(format!("Issues{}: {counts}.", if self.dry_run { ", if this were no dry run" } else { "" }));
        for (word, test) in words.into_iter().flat_map(|(action, word)| with(action).map(move |test| (word, test))) {
            let link = test.issue.iter().fold(Line::new(), |line, url| line.link(url, url));
            table.row([word.into(), Line::new().code(&test.id), link]);
        }
        page.table(table);
        if let waiting @ 1.. = with(Action::Waiting).count() {
            page.text(format!("Waiting for a later call, or a higher --max-new: {}.", count(waiting, "flaky test")));
        }
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
