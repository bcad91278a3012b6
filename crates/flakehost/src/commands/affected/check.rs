//! `flakehost affected check`: hold a selection against a full run.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use flakehost_affected::names::Names;
use flakehost_affected::results::{self, CHECK_FILE, Check, Doubt, JUNIT_FILE, PLAN_FILE, Plan};
use flakehost_core::{Kind, Run};
use flakehost_host::files::shown;
use flakehost_host::process::Status;
use flakehost_host::read::{Hints, Reading};
use flakehost_host::session::Session;
use flakehost_host::source;
use flakehost_host::suite::Ask;
use flakehost_report::json::Json;
use flakehost_report::{Document, Page};

use super::options::{Shared, Workspace};
use crate::context::Context;
use crate::exit::Exit;
use crate::suite::Opened;
use crate::{files, output};

/// Compare a selection with a full run, and name the failures that it missed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected check --full full.xml --results results --fail-on-miss
  flakehost affected check --full full.xml --other theirs=selected.xml")]
pub struct Args {
    /// The report of the full run, or a glob of its parts; repeatable
    #[arg(long, required = true, value_name = "JUNIT")]
    full: Vec<String>,
    /// Also audit the report of another selector; repeatable
    #[arg(long, value_name = "NAME=JUNIT", value_parser = crate::values::parse_label)]
    other: Vec<(String, String)>,
    /// Fail when there is a miss
    #[arg(long)]
    fail_on_miss: bool,
    /// Do not run a suspected miss again
    #[arg(long)]
    no_rerun: bool,
    #[command(flatten)]
    shared: Shared,
}

struct Checked(Check);

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (folder, full_files) = (args.shared.results(context), files::expand(context, &args.full)?);
    let full = read(context, &full_files)?;
    ensure!(full.tests().next().is_some(), "--full: {}", files::NO_RESULTS);
    full.errors().for_each(|error| output::warn(format_args!("the full run failed outside its tests: {error}")));
    let mut others = Vec::new();
    for (name, pattern) in &args.other {
        others.push((name, files::expand(context, std::slice::from_ref(pattern))?));
    }
    let inputs: Vec<PathBuf> = others.iter().flat_map(|(_, files)| files).chain(&full_files).cloned().collect();
    // A job that only compares reports has no command, and perhaps no checkout.
    let workspace = args.shared.open(context, &inputs);

    let stored: Option<Plan> = results::read(&folder, PLAN_FILE)?;
    let ran = Some(folder.join(JUNIT_FILE)).filter(|path| stored.is_some() && path.exists());
    let ran = ran.map(|path| read(context, &[path])).transpose()?;
    let plan = match (stored, &workspace) {
        (Some(plan), _) => Some(plan),
        (None, Ok(workspace)) if args.shared.results.is_none() => Some(args.shared.select(workspace)?.plan),
        (None, _) if !others.is_empty() => None,
        (None, _) => bail!(
            "{} has no {PLAN_FILE}. Give --results the folder that `flakehost affected run` wrote",
            shown(&folder, &context.dir)
        ),
    };

    let known = known_ids(plan.as_ref(), ran.as_ref(), workspace.as_ref().ok());
    let names = Names::new(known.iter().map(String::as_str));
    let full = names.complete(full);

    let mut check = Check::of(&full, plan.as_ref().map_or(&[], |plan| &plan.already_failing));
    match &plan {
        Some(plan) => {
            let selected: HashSet<&str> = plan.selected.iter().map(|entry| entry.id.as_str()).collect();
            if !selected.is_empty() && !full.tests().any(|(_, test)| selected.contains(test.id.as_str())) {
                output::warn("--full has none of the selected tests. Is it of the same suite, with the same ids?");
            }
            check.audit(plan, ran.as_ref());
            check.commit.clone_from(&plan.commit);
        }
        None => (check.unchecked, check.unchecked_kind) = (Some("there is no plan".into()), Some(Doubt::Other)),
    }
    for (name, files) in &others {
        check.audit_other(name, &names.complete(read(context, files)?));
    }
    if check.has_suspects() && !args.no_rerun {
        match workspace.and_then(|workspace| same_revision(workspace, plan.as_ref())) {
            Ok(workspace) => confirm(context, &workspace.opened, &full, &mut check)?,
            Err(error) => output::warn(format_args!("the suspected misses cannot be run again: {error}")),
        }
    }

    if args.shared.results.is_none() {
        flakehost_host::state_dir(&context.root)?;
    }
    output::write_file(&folder.join(CHECK_FILE), &check.to_json())?;
    let checked = Checked(check);
    context.emit(&checked)?;
    output::job_summary(&checked.page());
    Ok(outcomes(&checked.0, args.fail_on_miss))
}

/// Reads files as the parts of one run.
fn read(context: &Context, paths: &[PathBuf]) -> Result<Reading> {
    let (reader, mut parts) = (context.reader()?, Vec::new());
    let hints = Hints { dir: Some(context.dir.to_string_lossy().into_owned()), ..Hints::default() };
    for path in paths {
        for source in source::open(path)? {
            let (is_xml, name) = (source.text.contains("<testsuite"), shown(path, &context.dir));
            let reading = reader.read(source.text, &hints)?;
            ensure!(is_xml || !reading.sections.is_empty(), "{name} is not a test report. Give JUnit XML, or a log");
            reading.warnings().for_each(|warning| output::warn(format_args!("{name}: {warning}")));
            parts.push(reading);
        }
    }
    Ok(Reading::all(parts))
}

/// The ids that a shorter one may stand for. Without the recording, an unselected test could have the same end, so only
/// a failure that the selection did catch will do.
fn known_ids(plan: Option<&Plan>, ran: Option<&Reading>, workspace: Option<&Workspace>) -> Vec<String> {
    let Some(plan) = plan else { return Vec::new() };
    let mut recordings = workspace.into_iter().flat_map(|it| it.shelf.usable(&it.surroundings)).flatten();
    match recordings.find(|recording| plan.recording.as_ref() == Some(&recording.commit)) {
        Some(recording) => {
            let selected = plan.selected.iter().map(|entry| entry.id.clone());
            selected.chain(recording.tests.into_keys().map(String::from)).collect()
        }
        None => ran.into_iter().flat_map(Reading::failed).map(|test| test.id.to_string()).collect(),
    }
}

/// A pass proves a flake only on the code, and in the environment, that failed.
fn same_revision<'a>(workspace: Workspace<'a>, plan: Option<&Plan>) -> Result<Workspace<'a>> {
    let Some(plan) = plan else { return Ok(workspace) };
    let Workspace { repository, surroundings, .. } = &workspace;
    let is_same = plan.commit.as_ref() == Some(&repository.head) && plan.edits == repository.tracked_edits()?;
    ensure!(is_same, "the plan was made for another revision than the one that is checked out");
    ensure!(plan.environment == surroundings.environment, "the plan was made on {}", plan.environment);
    Ok(workspace)
}

/// Runs the suspects again. If that shows a flake, the ledger gets the failure as well as the pass.
fn confirm(context: &Context, opened: &Opened, full: &Reading, check: &mut Check) -> Result<()> {
    let session = opened.session(context)?;
    rerun(opened, &session, check)?;
    if !check.flaky.is_empty() {
        let (revision, failed) = (session.revision().clone(), full.failed().map(|test| test.id.as_str()));
        let origin = [revision.commit.as_str(), revision.edits.as_deref().unwrap_or("")].into_iter().chain(failed);
        let started = full.started.map(|time| time.to_string()).unwrap_or_default();
        let mut run = Run::new(flakehost_core::digest(origin.chain([started.as_str()])), Kind::Plain);
        (run.started, run.environment) = (full.started, session.environment().clone());
        run.revision = Some(revision);
        context.writable_ledger()?.writer()?.append(run, &full.sections).context("cannot store the full run")?;
    }
    Ok(())
}

/// Runs the whole suite again: alone, a suspect would also pass if the change had made another test harm it.
pub fn rerun(opened: &Opened, session: &Session, check: &mut Check) -> Result<()> {
    output::note("\nflakehost: running the suite again, to tell a miss from a flake");
    let execution = opened.suite.execute(&opened.suite.plan(&Ask { keep_going: true, ..Ask::default() })??)?;
    ensure!(execution.status != Status::Interrupted, "interrupted");
    session.store(session.describe(&execution, Kind::Plain)?, &execution)?;
    match &execution.crash {
        Some(crash) => crate::batch::show_crash("the second run", crash, &execution),
        None => check.acquit(&execution.reading),
    }
    Ok(())
}

pub fn outcomes(check: &Check, fail_on_miss: bool) -> Vec<Exit> {
    // With no selection of our own, the other selectors' misses are the result.
    let missed = if check.unchecked.is_some() { check.has_suspects() } else { !check.misses.is_empty() };
    let found = [(fail_on_miss && missed, Exit::Broken), (!check.flaky.is_empty(), Exit::Retried)];
    found.into_iter().filter_map(|(occurred, exit)| occurred.then_some(exit)).collect()
}

impl Document for Checked {
    fn page(&self) -> Page {
        self.0.summary()
    }

    fn json(&self) -> String {
        self.0.to_json()
    }
}
