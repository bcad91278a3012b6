//! `affected check`: compares a selection with the report of a full run, and reruns what it seems to have missed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flakehost_core::{Kind, Run, digest};
use flakehost_host::files::shown;
use flakehost_host::ledger::Ledger;
use flakehost_host::process::Status;
use flakehost_host::read::{Hints, Reader, Reading};
use flakehost_host::session::Session;
use flakehost_host::source;
use flakehost_host::suite::RunRequest;

use crate::audit::flaky_between;
use crate::names::Names;
use crate::results::{Check, FallbackKind, Plan};
use crate::workspace::{Observer, Workspace};

/// Reads files as the parts of one run that was made in `dir`.
pub fn read_run(reader: &Reader, paths: &[PathBuf], dir: &Path, observer: &dyn Observer) -> Result<Reading> {
    let hints = Hints { dir: Some(dir.to_string_lossy().into_owned()), ..Hints::default() };
    let mut parts = Vec::new();
    for path in paths {
        for source in source::open(path)? {
            let (is_xml, name) = (source.text.contains("<testsuite"), shown(path, dir));
            let reading = reader.read(source.text, &hints)?;
            ensure!(is_xml || !reading.sections.is_empty(), "{name} is not a test report. Give JUnit XML, or a log");
            reading.warnings().for_each(|warning| observer.warn(&format!("{name}: {warning}")));
            parts.push(reading);
        }
    }
    Ok(Reading::all(parts))
}

/// Finds the failures of a full run that a plan, its run `ran`, and other selectors' runs missed. Also returns the full
/// run, with its tests under the ids that the plan knows them by.
pub fn compare(
    full: Reading,
    plan: Option<&Plan>,
    ran: Option<&Reading>,
    others: Vec<(String, Reading)>,
    workspace: Option<&Workspace>,
    observer: &dyn Observer,
) -> (Check, Reading) {
    let known = plan.map(|plan| known_ids(plan, ran, workspace)).unwrap_or_default();
    let names = Names::new(known.iter().map(String::as_str));
    let full = names.complete(full);
    let mut check = Check::of(&full, plan.map_or(&[], |plan| &plan.already_failing));
    match plan {
        Some(plan) => {
            let selected: HashSet<&str> = plan.selected.iter().map(|entry| entry.id.as_str()).collect();
            if !selected.is_empty() && !full.tests().any(|(_, test)| selected.contains(test.id.as_str())) {
                observer.warn("--full has none of the selected tests. Is it of the same suite, with the same ids?");
            }
            check.audit(plan, ran);
            check.commit.clone_from(&plan.commit);
        }
        None => (check.unchecked, check.unchecked_kind) = (Some("there is no plan".into()), Some(FallbackKind::Other)),
    }
    others.into_iter().for_each(|(name, run)| check.audit_other(&name, &names.complete(run)));
    (check, full)
}

/// The ids that a report's shorter ones may stand for. Without the recording, an unselected test could have the same
/// ending, so only the failures that the selection caught are safe to match.
fn known_ids(plan: &Plan, ran: Option<&Reading>, workspace: Option<&Workspace>) -> Vec<String> {
    let mut recordings = workspace.into_iter().flat_map(|it| it.recordings.usable(&it.setup)).flatten();
    match recordings.find(|recording| plan.recording.as_ref() == Some(&recording.commit)) {
        Some(recording) => {
            let selected = plan.selected.iter().map(|entry| entry.id.clone());
            selected.chain(recording.tests.into_keys().map(String::from)).collect()
        }
        None => ran.into_iter().flat_map(Reading::failed).map(|test| test.id.to_string()).collect(),
    }
}

impl Workspace<'_> {
    /// Fails unless this is the code and environment of the plan. A pass anywhere else proves no flake.
    pub fn can_rerun(&self, plan: Option<&Plan>) -> Result<()> {
        let Some(plan) = plan else { return Ok(()) };
        let Self { repository, setup, .. } = self;
        let is_same = plan.commit.as_ref() == Some(&repository.git.head) && plan.edits == repository.tracked_edits()?;
        ensure!(is_same, "the plan was made for another revision than the one that is checked out");
        ensure!(plan.environment == setup.environment, "the plan was made on {}", plan.environment);
        Ok(())
    }

    /// Runs the suspects again. If that shows a flake, the ledger gets the full run's failure as well as the pass.
    pub fn confirm(&self, session: &Session, full: &Reading, check: &mut Check, observer: &dyn Observer) -> Result<()> {
        let again = self.rerun(session, full, check, observer)?;
        if check.flaky.is_empty() {
            return Ok(());
        }
        let (revision, failed) = (session.revision(), full.failed().map(|test| test.id.as_str()));
        let origin = [revision.commit.as_str(), revision.edits.as_deref().unwrap_or("")].into_iter().chain(failed);
        let started = full.started.map(|time| time.to_string()).unwrap_or_default();
        let mut run = Run::new(digest(origin.chain([started.as_str()])), Kind::Plain);
        // The two runs are compared only if they share all of this. Without its branch, the flake would count as known.
        (run.started, run.revision, run.environment) = (full.started, again.revision, again.environment);
        (run.command, run.command_key) = (again.command, again.command_key);
        (run.branch, run.in_ci) = (again.branch, again.in_ci);
        Ledger::at(&self.options.ledger).writer()?.append(run, &full.sections).context("cannot store the full run")
    }

    /// Runs the whole suite again: alone, a suspect would also pass if the change had made another test harm it.
    pub(crate) fn rerun(
        &self,
        session: &Session,
        full: &Reading,
        check: &mut Check,
        observer: &dyn Observer,
    ) -> Result<Run> {
        observer.starting("\nflakehost: running the suite again, to tell a miss from a flake");
        let execution =
            self.suite.execute(&self.suite.plan(&RunRequest { keep_going: true, ..RunRequest::default() })??)?;
        ensure!(execution.status != Status::Interrupted, "interrupted");
        let run = session.describe(&execution, Kind::Plain)?;
        session.store(run.clone(), &execution)?;
        match &self.crash(&execution)? {
            Some(crash) => observer.rerun_crashed(crash, &execution),
            None => check.clear_flakes(&flaky_between(&full.sections, &execution.reading.sections)),
        }
        Ok(run)
    }
}
