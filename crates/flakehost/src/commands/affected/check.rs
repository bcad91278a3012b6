//! `flakehost affected check`: hold a selection against a full run.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use flakehost_affected::check;
use flakehost_affected::results::{self, CHECK_FILE, Check, JUNIT_FILE, PLAN_FILE, Plan};
use flakehost_host::files::shown;
use flakehost_report::json::Json;
use flakehost_report::{Document, Page};

use super::options::{Shared, Stderr};
use crate::context::Context;
use crate::exit::Exit;
use crate::{files, output};
use flakehost_host::read::Reader;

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
    let (folder, reader) =
        (args.shared.results(context)?, Reader::with_parser(&context.registry, context.globals.parser.as_deref())?);
    let read = |paths: &[PathBuf]| check::read_run(&reader, paths, &context.dir, &Stderr);
    let mut inputs = files::expand(context, &args.full)?;
    let full = read(&inputs)?;
    ensure!(full.tests().next().is_some(), "--full: {}", files::NO_RESULTS);
    full.errors().for_each(|error| output::warn(format_args!("the full run failed outside its tests: {error}")));
    let mut others = Vec::new();
    for (name, pattern) in &args.other {
        let paths = files::expand(context, std::slice::from_ref(pattern))?;
        others.push((name.clone(), read(&paths)?));
        inputs.extend(paths);
    }
    // A job that only compares reports has no command, and perhaps no checkout.
    let opened = args.shared.suite.open_with_own_ids(context);
    let workspace = (opened.as_ref().map_err(|error| anyhow!("{error}")))
        .and_then(|opened| Ok((opened, args.shared.open(context, opened, &inputs)?)));

    let stored: Option<Plan> = results::read(&folder, PLAN_FILE)?;
    let ran = Some(folder.join(JUNIT_FILE)).filter(|path| stored.is_some() && path.exists());
    let ran = ran.map(|path| read(&[path])).transpose()?;
    let plan = match (stored, &workspace) {
        (Some(plan), _) => Some(plan),
        (None, Ok((_, workspace))) if args.shared.results.is_none() => Some(workspace.select()?.plan),
        (None, _) if !others.is_empty() => None,
        (None, _) => bail!(
            "{} has no {PLAN_FILE}. Give --results the folder that `flakehost affected run` wrote",
            shown(&folder, &context.dir)
        ),
    };

    let here = workspace.as_ref().ok().map(|(_, workspace)| workspace);
    let (mut check, full) = check::compare(full, plan.as_ref(), ran.as_ref(), others, here, &Stderr);
    if check.has_suspects() && !args.no_rerun {
        match workspace.and_then(|open| open.1.can_rerun(plan.as_ref()).map(|()| open)) {
            Ok((opened, workspace)) => workspace.confirm(&opened.session(context)?, &full, &mut check, &Stderr)?,
            Err(error) => output::warn(format_args!("the suspected misses cannot be run again: {error}")),
        }
    }

    results::write(&folder, CHECK_FILE, &check.to_json())?;
    let checked = Checked(check);
    context.emit(&checked)?;
    output::job_summary(&checked.page());
    Ok(outcomes(&checked.0, args.fail_on_miss))
}

pub fn outcomes(check: &Check, fail_on_miss: bool) -> Vec<Exit> {
    let found = [(fail_on_miss && check.has_misses(), Exit::Broken), (!check.flaky.is_empty(), Exit::Retried)];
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
