//! Joins the plugin's answer, the recording and the team's rules into a selection. When in doubt, it selects more.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use flakehost_host::suite::Suite;
use flakehost_plugin::TestId;
use flakehost_plugin::reach::{Answer, Change, Group, Stage};

use crate::reach;
use crate::recording::{Fallback, Recording};
use crate::repository::{Edits, Repository};
use crate::results::{FallbackKind, Plan, Selected};
use crate::rules::{self, Rules};

pub struct Selector<'a> {
    pub suite: &'a Suite<'a>,
    pub repository: &'a Repository,
    pub rules: &'a Rules,
    pub sources: &'a [String],
    pub base: Option<&'a str>,
    pub environment: &'a str,
    pub allow_incomplete: bool,
}

#[derive(Debug, Default)]
pub struct Selection {
    pub plan: Plan,
    /// The tests and groups to ask the harness for. None is the whole suite.
    pub targets: Option<Vec<TestId>>,
    /// Those of them that were just listed, and so must show up in the run.
    pub expected: Vec<TestId>,
    /// The selected groups.
    groups: Vec<(Group, String)>,
    /// The tests that the suite is known to have.
    known: BTreeSet<TestId>,
}

impl Selection {
    /// Selects everything instead.
    pub fn fall_back(&mut self, (kind, why): Fallback) {
        let entry = |id: &TestId| Selected { id: id.to_string(), reason: kind.describe().into() };
        self.plan.selected = self.known.iter().map(entry).collect();
        self.plan.total = self.known.len() as u64;
        (self.plan.fallback_kind, self.plan.fallback) = (Some(kind), Some(why));
        (self.targets, self.expected, self.groups, self.plan.selected_prefixes) = Default::default();
    }

    /// Completes the plan with the tests that a run or a listing of the selection named.
    pub fn add_tests<'t>(&mut self, tests: impl Iterator<Item = &'t TestId>) {
        if let Some(fallback) = self.plan.fallback_kind.zip(self.plan.fallback.clone()) {
            let tests: BTreeSet<TestId> = tests.cloned().collect();
            if !tests.is_empty() {
                self.known = tests;
            }
            return self.fall_back(fallback);
        }
        for id in tests {
            let Some((group, _)) = self.groups.iter().find(|(group, _)| id.as_str().starts_with(&group.prefix)) else {
                continue;
            };
            if self.known.insert(id.clone()) {
                self.plan.selected.push(Selected { id: id.to_string(), reason: NEW.into() });
                // The group stood for its tests while none was known.
                if self.known.remove(&group.id) {
                    self.plan.selected.retain(|entry| entry.id != group.id.as_str());
                }
            }
        }
        self.plan.selected.sort_by(|a, b| a.id.cmp(&b.id));
        self.plan.total = self.known.len() as u64;
    }
}

const NEW: &str = "it is new since the recording";

impl Selector<'_> {
    /// # Errors
    /// Besides faults: when the list of tests may be short, and that is not allowed.
    pub fn select(&self, recording: Result<&Recording, &Fallback>) -> Result<Selection> {
        let mut selection = Selection::default();
        let plan = &mut selection.plan;
        (plan.commit, plan.edits) = (Some(self.repository.git.head.clone()), self.repository.tracked_edits()?);
        plan.environment = self.environment.to_owned();
        let outcome = match recording {
            Ok(recording) => {
                plan.recording = Some(recording.commit.clone());
                plan.already_failing = recording.broken().map(TestId::to_string).collect();
                selection.known = recording.tests.keys().cloned().collect();
                self.narrow(recording, &mut selection)?
            }
            Err(fallback) => Err(fallback.clone()),
        };
        outcome.unwrap_or_else(|fallback| selection.fall_back(fallback));
        Ok(selection)
    }

    /// Lists the tests that a plan knows only as "everything" or as a group. A run would name them itself.
    pub fn list_tests(&self, selection: &mut Selection) -> Result<()> {
        let groups: Vec<TestId> = selection.groups.iter().map(|(group, _)| group.id.clone()).collect();
        if groups.is_empty() && selection.plan.fallback.is_none() {
            return Ok(());
        }
        let Ok(reply) = reach::list(self.suite, (!groups.is_empty()).then_some(groups))? else { return Ok(()) };
        if selection.groups.is_empty() {
            self.note_incomplete(reply.problem, &mut selection.plan)?;
        }
        selection.add_tests(reply.tests.iter().map(|test| &test.id));
        Ok(())
    }

    fn note_incomplete(&self, problem: Option<String>, plan: &mut Plan) -> Result<()> {
        if let Some(problem) = problem.as_ref().filter(|_| !self.allow_incomplete) {
            bail!("the list of tests may be short: {problem}\nFix that, or give --allow-incomplete-discovery");
        }
        plan.incomplete = problem;
        Ok(())
    }

    fn changes(&self, recording: &Recording, plan: &mut Plan) -> Result<Result<Vec<Change>, Fallback>> {
        if let Some(base) = self.base {
            plan.base = self.repository.git.fork_point(base, "HEAD");
            if plan.base.is_none() {
                return Ok(Err((FallbackKind::NoBase, format!("git finds no commit that HEAD shares with `{base}`"))));
            }
        }
        if !self.repository.git.has_in_history(&recording.commit) {
            let why = format!("the recording's commit {:.8} is no longer in the history", recording.commit);
            return Ok(Err((FallbackKind::CommitGone, why)));
        }
        let mut changes = self.repository.changes(&recording.commit, &recording.edits)?;
        if let Some(base) = &plan.base {
            let mut more = self.repository.changes(base, &Edits::new())?;
            more.retain(|change| !changes.contains(change));
            changes.extend(more);
        }
        plan.changed = BTreeSet::from_iter(changes.iter().map(|change| change.path.clone())).into_iter().collect();
        Ok(Ok(changes))
    }

    fn narrow(&self, recording: &Recording, selection: &mut Selection) -> Result<Result<(), Fallback>> {
        let mut question = reach::question(Stage::Select, self.repository, self.sources);
        question.trace.clone_from(&recording.trace);
        question.changes = match self.changes(recording, &mut selection.plan)? {
            Ok(changes) => changes,
            Err(fallback) => return Ok(Err(fallback)),
        };
        let is_config = |path: &&String| rules::is_config(path) || self.rules.among(&self.rules.everything, path);
        if let Some(path) = selection.plan.changed.iter().find(is_config) {
            return Ok(Err(config_changed(path)));
        }
        let mut answer = match reach::ask_until_answered(self.suite, question)? {
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err((FallbackKind::CannotSelect, refusal.reason))),
        };
        if let Some(path) = answer.config.first() {
            return Ok(Err(config_changed(path)));
        }
        if let Some(how) = answer.other_environment {
            return Ok(Err((FallbackKind::OtherEnvironment, how)));
        }
        if answer.tests.is_empty() && answer.groups.is_empty() && answer.incomplete.is_none() {
            // Everything runs anyway when no rule covers a file, and then no list is needed.
            if let Err(fallback) = self.apply_rules(&selection.plan.changed, &selection.known, &mut answer.clone()) {
                return Ok(Err(fallback));
            }
            self.list_for(&mut answer)?;
        }
        self.note_incomplete(answer.incomplete.clone(), &mut selection.plan)?;
        let concluded = self.conclude(recording, answer, selection);
        if concluded.is_ok() && selection.plan.selected.is_empty() && self.suite.has_later_steps()? {
            return Ok(Err((
                FallbackKind::CannotSelect,
                "no test is reached, but the command has steps after its tests".into(),
            )));
        }
        Ok(concluded)
    }

    /// Lists the tests for a plugin that did not.
    fn list_for(&self, answer: &mut Answer) -> Result<()> {
        match reach::list(self.suite, None)? {
            Ok(reply) => {
                answer.tests = reply.tests.into_iter().map(|test| test.id).collect();
                answer.incomplete = reply.problem;
            }
            Err(refusal) => answer.incomplete = Some(format!("{refusal}, so a new one would go unseen")),
        }
        Ok(())
    }

    /// Adds the picks of the team's rules, and makes sure that something accounts for each changed file.
    fn apply_rules(&self, changed: &[String], known: &BTreeSet<TestId>, answer: &mut Answer) -> Result<(), Fallback> {
        let mut accounted: BTreeSet<String> = answer.accounted.drain(..).collect();
        for rule in &self.rules.rules {
            let paths: Vec<&String> = changed.iter().filter(|path| self.rules.among(&rule.paths, path)).collect();
            let Some(first) = paths.first() else { continue };
            let before = answer.picks.len();
            for test in known.iter().filter(|test| rule.names(test.as_str())) {
                answer.pick(test.clone(), format!("a rule in .flake.toml ties it to {first}"));
            }
            // A rule whose tests have been renamed must not hide a change.
            if answer.picks.len() > before {
                accounted.extend(paths.into_iter().cloned());
            }
        }
        let is_open = |path: &&String| !accounted.contains(*path) && !self.rules.among(&self.rules.ignore, path);
        let mut open = changed.iter().filter(is_open);
        let Some(first) = open.next() else { return Ok(()) };
        let files = match open.count() {
            0 => first.clone(),
            more => format!("{first} and {more} more"),
        };
        Err(match reach::has_hook(self.suite) {
            true => (FallbackKind::UnaccountedFile, format!("nothing accounts for the change to {files}")),
            false => {
                (FallbackKind::CannotSelect, format!("this harness selects only by rules, and none covers {files}"))
            }
        })
    }

    fn conclude(&self, recording: &Recording, mut answer: Answer, selection: &mut Selection) -> Result<(), Fallback> {
        let is_listed = !answer.tests.is_empty();
        let members = |group: &Group| {
            let from = recording.tests.range(TestId::from(&group.prefix)..).map(|(id, _)| id);
            // An id is trimmed, so the range can start before the first member.
            let near = from.take_while(|id| id.as_str().starts_with(group.prefix.trim_end()));
            near.filter(|id| id.as_str().starts_with(&group.prefix)).cloned().collect::<Vec<_>>()
        };
        let mut grouped: BTreeMap<TestId, Vec<TestId>> =
            answer.groups.iter().map(|group| (group.id.clone(), members(group))).collect();
        grouped.iter_mut().filter(|(_, tests)| tests.is_empty()).for_each(|(id, tests)| tests.push(id.clone()));
        if is_listed || !grouped.is_empty() {
            selection.known = answer.tests.iter().chain(grouped.values().flatten()).cloned().collect();
        } else if reach::has_hook(self.suite) {
            return Err((FallbackKind::IncompleteDiscovery, "no test could be listed".into()));
        }
        self.apply_rules(&selection.plan.changed, &selection.known, &mut answer)?;

        let mut reasons = BTreeMap::<&TestId, &str>::new();
        let unrecorded = selection.known.iter().filter(|id| !recording.tests.contains_key(*id));
        let picked = answer.picks.iter().map(|pick| (&pick.id, pick.reason.as_str()));
        let (of_groups, of_tests): (Vec<_>, Vec<_>) = picked.partition(|(id, _)| grouped.contains_key(*id));
        let failed = recording.failed().map(|id| (id, "it failed in the recording"));
        for (id, reason) in of_groups.into_iter().chain(unrecorded.map(|id| (id, NEW))).chain(of_tests).chain(failed) {
            if selection.known.contains(id) || grouped.contains_key(id) {
                reasons.entry(id).or_insert(reason);
            }
        }
        let chosen = answer.groups.iter().filter_map(|group| Some((group.clone(), (*reasons.get(&group.id)?).into())));
        selection.groups = chosen.collect();
        let mut selected = BTreeMap::<&TestId, &str>::new();
        for (group, reason) in &selection.groups {
            selected.extend(grouped[&group.id].iter().map(|id| (id, reason.as_str())));
        }
        reasons.retain(|id, _| grouped.contains_key(*id) || !selected.contains_key(id));
        selected.extend(reasons.iter().filter(|(id, _)| !grouped.contains_key(**id)));

        let plan = &mut selection.plan;
        plan.total = selection.known.len() as u64;
        plan.selected =
            selected.iter().map(|(id, &reason)| Selected { id: id.to_string(), reason: reason.into() }).collect();
        plan.selected_prefixes = selection.groups.iter().map(|(group, _)| group.prefix.clone()).collect();
        let targets: Vec<TestId> = reasons.into_keys().cloned().collect();
        if is_listed && plan.incomplete.is_none() && selected.len() < selection.known.len() {
            selection.expected = targets.iter().filter(|id| !grouped.contains_key(*id)).cloned().collect();
        }
        selection.targets = (selected.len() < selection.known.len()).then_some(targets);
        Ok(())
    }
}

fn config_changed(path: &str) -> Fallback {
    (FallbackKind::ConfigChanged, format!("{path} changed, and any test can depend on it"))
}
