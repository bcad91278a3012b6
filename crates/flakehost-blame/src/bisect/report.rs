//! What `bisect` found, for people and for programs.

use std::time::Duration;

use flakehost_core::{Bisection, Commit, stats};
use flakehost_host::process;
use flakehost_report::json::Json;
use flakehost_report::words::{count, duration, percent};
use flakehost_report::{Document, Line, Page, Table, Tone, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use super::driver::{Driver, Ending};
use crate::paired_test::Counts;
use crate::probe::Setting;
use crate::search::State;

/// How many candidates the document has, and how many of them, of the files and of the skipped commits are shown as text.
const CANDIDATES: usize = 20;
const SHOWN: usize = 5;
const FILES_SHOWN: usize = 15;
const LEAST_CHANCE: f64 = 0.001;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    Found,
    /// No commit of the range made a difference.
    Unchanged,
    Inconclusive,
}

/// Which commit made a test flaky.
#[derive(Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    pub test: String,
    pub status: Status,
    /// Null unless it was found, as are its author and subject.
    commit: Option<String>,
    author: Option<String>,
    subject: Option<String>,
    /// How likely the result is. For an inconclusive one, how likely the first candidate is.
    probability: f64,
    /// The likeliest commits, in order.
    candidates: Vec<Candidate>,
    /// How many times the command was started. The runs of an earlier, unfinished search are not among them.
    invocations: u32,
    /// The files that the commit changed.
    files: Vec<String>,
    /// Whether the commit added the test, or the one that pollutes it.
    added_the_test: bool,
    /// The runs without the commit and those with it. Unless one was found, all are in `after`.
    before: Counts,
    after: Counts,
    /// The ends of the range that was searched.
    good: String,
    bad: String,
    /// `suite`, `alone`, or the factor of a confirmed trigger.
    condition: String,
    /// The signatures of the failures that counted. With none, all did.
    signatures: Vec<String>,
    /// The commits at which the test could not be run.
    skipped: Vec<Skipped>,
    /// Why it is inconclusive.
    reason: Option<String>,
    notes: Vec<String>,
    pub interrupted: bool,
    #[serde(skip)]
    spent: Duration,
    #[serde(skip)]
    never_passed: bool,
    /// What the user can do next.
    #[serde(skip)]
    pub next: Page,
}

json_document!(Report, "bisect");

#[derive(Serialize, JsonSchema)]
struct Candidate {
    commit: String,
    probability: f64,
    author: String,
    subject: String,
}

#[derive(Serialize, JsonSchema)]
struct Skipped {
    commit: String,
    reason: String,
}

impl Report {
    pub(super) fn new(driver: &Driver, ending: &Ending, spent: Duration) -> Self {
        let (range, tallies, chances) = (&driver.range, driver.tallies(), driver.posterior().chances);
        let rounded = |at: usize| (chances[at] * 1e4).round() / 1e4;
        let found = if let &Ending::Found(at) = ending { Some(at) } else { None };
        // With no failure to go by, only a commit that stands out is worth naming.
        let least = if tallies.iter().any(|tally| tally.failures > 0) { LEAST_CHANCE } else { 0.2 };
        let mut ranked: Vec<usize> = (1..chances.len()).filter(|&at| chances[at] >= least).collect();
        ranked.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        let candidate = |&at: &usize| {
            let Commit { hash, author, subject } = range.describe(at);
            Candidate { commit: hash, probability: rounded(at), author, subject }
        };
        let [mut before, mut after] = [Counts::default(); 2];
        for (at, tally) in tallies.iter().enumerate() {
            let side = if found.is_none_or(|found| range.graph.has(at, found)) { &mut after } else { &mut before };
            (side.failures, side.runs) = (side.failures + tally.failures, side.runs + tally.runs());
        }
        let (status, likeliest) = match ending {
            Ending::Found(_) => (Status::Found, found),
            Ending::Unchanged => (Status::Unchanged, Some(0)),
            _ => (Status::Inconclusive, ranked.first().copied()),
        };
        let parents = found.map_or(&[][..], |at| range.graph.parents(at));
        let culprit = found.map(|at| range.describe(at));
        let oldest =
            tallies.iter().zip(&range.commits).find(|(tally, _)| tally.runs() > 0 || tally.state == State::Absent);
        let is_skipped = |commit: &String| driver.journal.get(driver.setting_name(), commit).state == State::Skipped;
        let skipped = driver.journal.reasons.clone().into_iter().filter(|(commit, _)| is_skipped(commit));
        let mut notes = driver.notes.clone();
        let never_passed = status == Status::Unchanged
            && after.failures == after.runs
            && !matches!(driver.setting, Setting::Triggered(_));
        if never_passed {
            let how = driver.signatures().first().map(|signature| format!(" with `{signature}`")).unwrap_or_default();
            notes.push(format!(
                "It failed every run{how}. If it can pass in your checkout, the worktree lacks something that is not \
                 committed: have --setup make it."
            ));
        }
        notes.extend((driver.other_failures > 0).then(|| {
            format!(
                "{} with another signature did not count. --any-signature counts them.",
                count(driver.other_failures, "failure")
            )
        }));
        Self {
            test: driver.probe.test.to_string(),
            status,
            commit: culprit.as_ref().map(|commit| commit.hash.clone()),
            author: culprit.as_ref().map(|commit| commit.author.clone()),
            subject: culprit.map(|commit| commit.subject),
            probability: likeliest.map_or(0.0, rounded),
            candidates: ranked.iter().take(CANDIDATES).map(candidate).collect(),
            invocations: driver.probe.starts,
            files: found.map(|at| range.files(at)).unwrap_or_default(),
            added_the_test: !parents.is_empty()
                && driver.without_race.is_empty()
                && parents.iter().all(|&parent| tallies[parent].state == State::Absent),
            before,
            after,
            good: range.good().into(),
            bad: range.bad().into(),
            condition: match driver.setting {
                Setting::Triggered(diagnosis) => diagnosis.factor.clone(),
                _ => driver.setting_name().into(),
            },
            signatures: driver.signatures().iter().map(ToString::to_string).collect(),
            skipped: skipped.map(|(commit, reason)| Skipped { commit, reason }).collect(),
            reason: reason(
                ending,
                range.bad(),
                after.runs,
                oldest.filter(|(tally, _)| tally.failures > 0).map(|(_, commit)| &**commit),
            ),
            notes,
            interrupted: process::interrupted(),
            spent,
            never_passed,
            next: Page::new(),
        }
    }

    /// The record for the ledger, unless it is inconclusive or may show only a fault of the worktree.
    pub fn bisection(&self) -> Option<Bisection> {
        let culprit = self.commit.clone().zip(self.author.clone()).zip(self.subject.clone());
        (self.status != Status::Inconclusive && !self.never_passed).then(|| Bisection {
            test: self.test.as_str().into(),
            at: jiff::Timestamp::now(),
            good: self.good.clone(),
            bad: self.bad.clone(),
            culprit: culprit.map(|((hash, author), subject)| Commit { hash, author, subject }),
            probability: self.probability,
            runs: self.before.runs + self.after.runs,
        })
    }

    /// Whether it ran under a confirmed trigger.
    pub fn is_triggered(&self) -> bool {
        !matches!(&*self.condition, "suite" | "alone")
    }

    fn setting(&self) -> String {
        match &*self.condition {
            "suite" => "In its suite".into(),
            "alone" => "Alone".into(),
            factor => format!("Under its confirmed trigger ({factor})"),
        }
    }

    fn found(&self, commit: &str, page: &mut Page) {
        let verb = if self.added_the_test && !self.is_triggered() {
            " added the flaky test "
        } else {
            " brought the flake of "
        };
        page.heading(Line::new().toned(Tone::Good, "Found").text(": ").then(short(commit)).text(verb).code(&self.test));
        let [author, subject] = [&self.author, &self.subject].map(|text| text.as_deref().unwrap_or_default());
        page.text(
            Line::new()
                .code(subject)
                .text(", by ")
                .code(author)
                .text(format!(". It is {} likely.", percent(self.probability))),
        );
        let before = match self.before {
            _ if self.added_the_test && self.is_triggered() => {
                " Before it, a test that the trigger needs did not exist.".into()
            }
            _ if self.added_the_test => " Before it, the test did not exist.".into(),
            Counts { runs: 0, .. } => String::new(),
            before => format!(" Without it, the test failed {before}."),
        };
        page.text(format!("{}, it failed {} with that commit.{before}", self.setting(), self.after));
        let more = self
            .files
            .len()
            .checked_sub(FILES_SHOWN)
            .filter(|&more| more > 0)
            .map(|more| format!("and {more} more").into());
        page.text(format!("It changed {}:", count(self.files.len(), "file")));
        page.bullets(self.files.iter().take(FILES_SHOWN).map(|file| Line::new().code(file)).chain(more));
    }

    fn candidates(&self, title: &str, from: usize, page: &mut Page) {
        let mut table = Table::new(&["Commit", "Chance", "Author", "Subject"]).numeric(&[1]);
        for Candidate { commit, probability, author, subject } in self.candidates.iter().skip(from).take(SHOWN) {
            table.row([
                short(commit),
                percent(*probability).into(),
                Line::new().code(author),
                Line::new().code(subject),
            ]);
        }
        if self.candidates.len() > from {
            page.text(title).table(table);
        }
    }
}

/// `oldest_flaky` is the oldest commit that was run, if the test failed there.
fn reason(ending: &Ending, bad: &str, runs: u32, oldest_flaky: Option<&str>) -> Option<String> {
    Some(match ending {
        Ending::Found(_) | Ending::Unchanged => return None,
        Ending::Blocked if let Some(oldest) = oldest_flaky => {
            format!(
                "It already fails at {oldest:.8}, and no older commit could be run. If they must be built, give --setup."
            )
        }
        Ending::Blocked => {
            "The commits that would settle it could not be run. If they must be built, give --setup.".into()
        }
        Ending::NeverFailed if runs == 0 => format!("No run at {bad:.8} showed the flake or a pass."),
        Ending::NeverFailed => {
            let ruled_out = percent(stats::ruled_out_above(runs.into()));
            format!("It passed all {runs} runs at {bad:.8}, which rules out rates above {ruled_out} on this machine.")
        }
        Ending::Stopped if process::interrupted() => "It was interrupted. The same command goes on from here.".into(),
        Ending::Stopped => "The budget ran out. The same command goes on from here.".into(),
    })
}

fn short(commit: &str) -> Line {
    Line::new().code(format!("{commit:.8}"))
}

impl Document for Report {
    fn page(&self) -> Page {
        let mut page = Page::new();
        let range = || Line::from("from ").then(short(&self.good)).text(" to ").then(short(&self.bad));
        match (&self.commit, &self.reason) {
            (Some(commit), _) => {
                self.found(commit, &mut page);
                self.candidates("Runners-up:", 1, &mut page);
            }
            (_, None) => {
                let title = Line::new().toned(Tone::Good, "Unchanged").text(": no commit ").then(range());
                page.heading(title.text(" made a difference to ").code(&self.test));
                page.text(format!(
                    "It is {} likely. {}, it failed {} across the range, so the flake is older, or comes from outside the repository.",
                    percent(self.probability),
                    self.setting(),
                    self.after
                ));
            }
            (_, Some(reason)) => {
                page.heading(
                    Line::new().toned(Tone::Warn, "Inconclusive").text(": ").code(&self.test).text(", ").then(range()),
                );
                page.text(reason.as_str());
                self.candidates("The likeliest commits:", 0, &mut page);
            }
        }
        if !self.skipped.is_empty() {
            let lines = self.skipped.iter().take(SHOWN).map(|it| short(&it.commit).text(": ").code(&it.reason));
            page.text(format!("{} could not be run:", count(self.skipped.len(), "commit"))).bullets(lines);
        }
        self.notes.iter().for_each(|note| _ = page.text(note.as_str()));
        page.text(
            Line::new().toned(Tone::Dim, format!("{} in {}.", count(self.invocations, "run"), duration(self.spent))),
        );
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
