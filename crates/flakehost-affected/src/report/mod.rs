//! Sums up the results folders of many runs: how much selection saved, and what it missed.

pub mod folders;
mod page;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use flakehost_host::source;
use flakehost_report::json::Json;
use flakehost_report::{Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::compat::{artifacts, issues};
use crate::results::{self, CHECK_FILE, Check, FallbackKind, PLAN_FILE, Plan};

/// How many of a commit's changed files are repeated for each of its misses.
const CHANGED_FILES: usize = 50;

/// One results folder of one run.
#[derive(Debug, Default)]
pub struct Results {
    /// The artifact's name.
    pub name: String,
    /// The run's id, or its folder's name.
    pub run: String,
    pub url: Option<String>,
    /// Whether a fork's code wrote it, so that it may say anything.
    pub from_fork: bool,
    /// Whether a later attempt of the run wrote it again. Only its misses still count.
    pub superseded: bool,
    pub plan: Option<Plan>,
    pub check: Option<Check>,
}

/// What a source of results gave.
#[derive(Debug, Default)]
pub struct Gathered {
    /// Oldest first.
    pub results: Vec<Results>,
    pub unreadable: Vec<String>,
    pub undownloaded: Vec<String>,
}

impl Gathered {
    /// Adds a results folder that was downloaded as an archive: each file's path and content. `origin` says whose.
    pub fn add_archive(&mut self, origin: Results, files: Result<Vec<(String, Vec<u8>)>>) {
        let place = format!("run {}, {}", origin.run, origin.name);
        match files {
            Ok(files) => {
                let plan = self.readable(read_topmost(&place, &files, PLAN_FILE));
                let check = self.readable(read_topmost(&place, &files, CHECK_FILE));
                self.results.push(Results { plan, check, ..origin });
            }
            Err(error) => self.undownloaded.push(format!("run {}: {error:#}", origin.run)),
        }
    }

    /// A file's content, or else a note of why it has none.
    fn readable<T>(&mut self, read: Result<Option<T>>) -> Option<T> {
        read.inspect_err(|error| self.unreadable.push(format!("{error:#}"))).ok().flatten()
    }
}

/// The file with this name that lies nearest the top of an archive.
fn read_topmost<T: Json + DeserializeOwned>(place: &str, files: &[(String, Vec<u8>)], name: &str) -> Result<Option<T>> {
    let named = files.iter().filter(|(path, _)| path.rsplit('/').next() == Some(name));
    let text = named.min_by_key(|(path, _)| path.len()).map(|(_, bytes)| source::decode(bytes.clone()));
    text.map(|text| results::parse(&format!("{place}: {name}"), &text)).transpose()
}

/// The results of many runs, summed up.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    /// The period in which the runs completed. Null for a folder.
    pub since: Option<String>,
    pub until: Option<String>,
    /// How many runs had results.
    pub runs: usize,
    /// The selections, in a row for each artifact name.
    pub pull_requests: Vec<Selections>,
    /// The checks against a full run, in a row for each artifact name.
    pub pushes: Vec<Checks>,
    /// Each missed test, once.
    pub misses: Vec<Miss>,
    /// Results that are damaged or of a newer format, and are left out.
    pub unreadable: Vec<String>,
    /// Artifacts that could not be downloaded, and are left out.
    pub undownloaded: Vec<String>,
    /// The address of the comment that holds this report.
    pub comment: Option<String>,
    #[serde(skip)]
    pub next: Page,
}

json_document!(Report, "affected-report");

#[derive(Debug, Serialize, JsonSchema)]
pub struct Selections {
    pub name: String,
    pub runs: usize,
    /// The mean of the runs' shares of tests selected. A run of everything counts as 1.
    pub selected_share: f64,
    /// How many ran everything.
    pub ran_everything: usize,
    /// How many of those had no recording that could be used.
    pub without_recording: usize,
    /// Why they ran everything.
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Checks {
    pub name: String,
    pub runs: usize,
    pub checked: usize,
    /// Why the others were not checked.
    pub reasons: Vec<Reason>,
    pub new_failures: usize,
    pub flaky: usize,
    pub misses: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Reason {
    pub kind: FallbackKind,
    pub runs: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Miss {
    pub test: String,
    /// Oldest first.
    pub seen: Vec<Sighting>,
    /// The address of its issue.
    pub issue: Option<String>,
}

/// One check that found a miss.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Sighting {
    /// The artifact's name.
    pub name: String,
    pub run: String,
    pub url: Option<String>,
    pub from_fork: bool,
    pub commit: Option<String>,
    /// The commit of the recording that the selection came from.
    pub recording: Option<String>,
    /// The first 50 of the files that the selection was made for.
    pub changed: Vec<String>,
    /// Whether the test failed again when it was rerun. Without that, it could be a flake.
    pub rerun: bool,
}

impl Report {
    pub fn of(Gathered { results, unreadable, undownloaded }: Gathered) -> Self {
        let (mut plans, mut checks) = (BTreeMap::<&str, Vec<&Plan>>::new(), BTreeMap::<&str, Vec<&Check>>::new());
        let mut runs = BTreeSet::new();
        for Results { name, run, plan, check, .. } in results.iter().filter(|results| !results.superseded) {
            plan.iter().for_each(|plan| plans.entry(name).or_default().push(plan));
            check.iter().for_each(|check| checks.entry(name).or_default().push(check));
            runs.extend((plan.is_some() || check.is_some()).then_some(run));
        }
        Self {
            runs: runs.len(),
            pull_requests: plans.iter().map(|(name, plans)| Selections::of(name, plans)).collect(),
            pushes: checks.iter().map(|(name, checks)| Checks::of(name, checks)).collect(),
            misses: misses(&results),
            unreadable,
            undownloaded,
            ..Self::default()
        }
    }

    /// Gives each missed test an issue. `post` gets the test, the commit on which it was missed and the text, and
    /// returns the issue's address. Returns how many tests got none from it.
    pub fn post_misses(&mut self, mut post: impl FnMut(&str, &str, &Page) -> Result<Option<String>>) -> Result<usize> {
        let mut left = 0;
        for miss in &mut self.misses {
            // A fork's artifact can name any test.
            let Some(seen) = miss.seen.iter().rfind(|seen| !seen.from_fork) else { continue };
            miss.issue = post(&miss.test, seen.commit.as_ref().unwrap_or(&seen.run), &miss.page(seen))?;
            left += usize::from(miss.issue.is_none());
        }
        Ok(left)
    }

    /// Whether it should be posted. An incomplete one is not, since the next one covers the same runs.
    pub fn is_worth_posting(&self) -> bool {
        self.undownloaded.is_empty() && (self.runs > 0 || !self.unreadable.is_empty())
    }
}

impl Selections {
    fn of(name: &str, plans: &[&Plan]) -> Self {
        let fallback = |plan: &&Plan| plan.fallback.as_ref().map(|_| plan.fallback_kind.unwrap_or(FallbackKind::Other));
        let share = |plan: &&Plan| match plan.fallback {
            Some(_) => 1.0,
            None => (plan.selected.len() as f64 / plan.total.max(1) as f64).min(1.0),
        };
        let kinds: Vec<FallbackKind> = plans.iter().filter_map(fallback).collect();
        Self {
            name: name.into(),
            runs: plans.len(),
            selected_share: plans.iter().map(share).sum::<f64>() / plans.len() as f64,
            ran_everything: kinds.len(),
            without_recording: kinds.iter().filter(|fallback| fallback.lacks_recording()).count(),
            reasons: reasons(kinds),
        }
    }
}

impl Checks {
    fn of(name: &str, checks: &[&Check]) -> Self {
        let total = |tests: fn(&Check) -> &Vec<String>| checks.iter().map(|check| tests(check).len()).sum();
        let unchecked = checks.iter().filter(|check| !check.checked);
        Self {
            name: name.into(),
            runs: checks.len(),
            checked: checks.iter().filter(|check| check.checked).count(),
            reasons: reasons(unchecked.map(|check| check.unchecked_kind.unwrap_or(FallbackKind::Other))),
            new_failures: total(|check| &check.new_failures),
            flaky: total(|check| &check.flaky),
            misses: total(|check| &check.misses),
        }
    }
}

/// The commonest first.
fn reasons(kinds: impl IntoIterator<Item = FallbackKind>) -> Vec<Reason> {
    let mut counts = BTreeMap::<FallbackKind, usize>::new();
    kinds.into_iter().for_each(|fallback| *counts.entry(fallback).or_default() += 1);
    let mut reasons: Vec<Reason> = counts.into_iter().map(|(kind, runs)| Reason { kind, runs }).collect();
    reasons.sort_by_key(|reason| std::cmp::Reverse(reason.runs));
    reasons
}

fn misses(results: &[Results]) -> Vec<Miss> {
    let mut by_test = BTreeMap::<&str, Vec<Sighting>>::new();
    for (found, check) in results.iter().filter_map(|found| Some((found, found.check.as_ref()?))) {
        for test in &check.misses {
            let seen = by_test.entry(test).or_default();
            seen.retain(|earlier| (&earlier.name, &earlier.run) != (&found.name, &found.run));
            seen.push(Sighting {
                name: found.name.clone(),
                run: found.run.clone(),
                url: found.url.clone(),
                from_fork: found.from_fork,
                commit: check.commit.clone(),
                recording: check.recording.clone(),
                changed: check.changed.iter().take(CHANGED_FILES).cloned().collect(),
                rerun: check.rerun,
            });
        }
    }
    by_test.into_iter().map(|(test, seen)| Miss { test: test.into(), seen, issue: None }).collect()
}
