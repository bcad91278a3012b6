//! `flakehost affected run`: run the tests that a change can reach.

use std::num::NonZero;

use anyhow::Result;
use flakehost_affected::pages::listed;
use flakehost_affected::results::{self, Doubt, JUNIT_FILE, PLAN_FILE, Plan};
use flakehost_affected::select::Selection;
use flakehost_core::{Kind, Run, Verdict};
use flakehost_host::process::Status;
use flakehost_host::read::Reading;
use flakehost_host::session::Session;
use flakehost_host::suite::{Ask, Execution, Suite};
use flakehost_lab::batch::Limits;
use flakehost_plugin::TestId;
use flakehost_report::analysis::Report;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone, json_document, junit};
use schemars::JsonSchema;
use serde::Serialize;

use super::options::{Shared, echo};
use crate::context::Context;
use crate::exit::Exit;
use crate::shake::ShakeArgs;
use crate::{batch, output, scoring};

const SHAKEN_RUNS: u32 = 10;
/// The longest command line that is sure to start.
const COMMAND_BYTES: usize = if cfg!(windows) { 8_000 } else { 100_000 };

/// Run the tests that your changes can reach
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected run --base origin/main --results results
  flakehost affected run -n 5 --shake      also look for a new flake")]
pub struct Args {
    /// Run the selected tests this many times, to catch a new flake [default: 1, or 10 with --shake]
    #[arg(short = 'n', long, value_name = "N")]
    runs: Option<NonZero<u32>>,
    #[command(flatten)]
    shake: ShakeArgs,
    #[command(flatten)]
    shared: Shared,
}

/// What `affected run` selected, and how those tests did.
#[derive(Default, Serialize, JsonSchema)]
struct Ran {
    #[serde(flatten)]
    plan: Plan,
    /// How many tests passed or failed in the first run.
    executed: u64,
    /// The tests that failed in it.
    failed: Vec<String>,
    /// The tests that both failed and passed, with -n or --shake.
    flaky: Vec<String>,
    /// Why it failed with no test to blame.
    crash: Option<String>,
    #[serde(skip)]
    reading: Reading,
    #[serde(skip)]
    reruns: Page,
}

json_document!(Ran, "affected-run");

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (workspace, folder) = (args.shared.open(context, &[])?, args.shared.results(context));
    let (suite, session) = (&workspace.opened.suite, workspace.opened.session(context)?);
    results::clear(&folder)?;
    let mut selection = args.shared.select(&workspace)?;
    let (mut ran, mut exits) = (Ran::default(), Vec::new());

    if selection.targets.as_ref().is_none_or(|targets| !targets.is_empty()) {
        let execution = execute(context, suite, &mut selection)?;
        if execution.status == Status::Interrupted {
            return Ok(vec![Exit::Interrupted]);
        }
        let first = session.describe(&execution, Kind::Plain)?;
        session.store(first.clone(), &execution)?;
        execution.warnings.iter().for_each(output::warn);
        selection.learn(execution.reading.tests().map(|(_, test)| &test.id));
        // A selected package may have nothing to do but build.
        let only_built = execution.empty && execution.status.is_success() && selection.targets.is_some();
        ran.crash = execution.crash.clone().filter(|_| !only_built);
        ran.failed = execution.reading.failed().map(|test| test.id.to_string()).collect();
        ran.executed = execution.reading.executed().count() as u64;
        ran.reading = execution.reading;
        if execution.crash.is_none() {
            exits = repeat(context, &args, suite, &session, (first, selection.targets.clone()), &mut ran)?;
        }
        output::note("");
    }
    ran.plan = selection.plan;
    output::write_file(&folder.join(PLAN_FILE), &ran.plan.to_json())?;
    output::write_file(&folder.join(JUNIT_FILE), &ran.junit().unwrap_or_default())?;
    context.emit(&ran)?;
    output::job_summary(&ran.page());
    exits.extend(ran.crash.is_some().then_some(Exit::Crashed));
    exits.extend(ran.failed.iter().any(|id| !ran.flaky.contains(id)).then_some(Exit::Broken));
    Ok(exits)
}

fn ask(targets: Option<Vec<TestId>>) -> Ask {
    targets.map_or_else(|| Ask { keep_going: true, ..Ask::default() }, Ask::only)
}

/// Runs the selection, or everything if the harness cannot run just that.
fn execute(context: &Context, suite: &Suite, selection: &mut Selection) -> Result<Execution> {
    let mut plan = match suite.plan(&ask(selection.targets.clone()))? {
        Ok(plan) if !plan.subset || plan.launch.argv.concat().len() < COMMAND_BYTES => plan,
        other => {
            let why = other.err().map_or("the selected tests do not fit on a command line".into(), |why| why.reason);
            selection.fall_back((Doubt::CannotSelect, why));
            return execute(context, suite, selection);
        }
    };
    output::note(format_args!("flakehost: {}", selection.plan.headline()));
    plan.launch.echo = echo(context);
    let execution = suite.execute(&plan)?;
    let named: std::collections::HashSet<&TestId> = execution.reading.tests().map(|(_, test)| &test.id).collect();
    // An id that differs from one listing to the next selects nothing.
    match selection.expected.iter().find(|id| !named.contains(id)).filter(|_| execution.is_green() || execution.empty) {
        Some(absent) => {
            selection.fall_back((Doubt::CannotSelect, format!("{absent} was selected, and did not run")));
            execute(context, suite, selection)
        }
        None => Ok(execution),
    }
}

/// Makes the runs after the first that `-n` and `--shake` ask for, and scores them all.
fn repeat(
    context: &Context,
    args: &Args,
    suite: &Suite,
    session: &Session,
    (first, targets): (Run, Option<Vec<TestId>>),
    ran: &mut Ran,
) -> Result<Vec<Exit>> {
    let runs = args.runs.map_or(if args.shake.shake { SHAKEN_RUNS } else { 1 }, NonZero::get);
    if runs == 1 {
        return Ok(vec![]);
    }
    let shake = args.shake.open(context, suite, targets.clone())?;
    let limits = Limits::new(Some(runs - 1), None);
    let mut batch = batch::run(context, suite, session, &ask(targets), shake.as_ref(), limits);
    batch.error.take().map_or(Ok(()), Err)?;
    batch.history.add(first, &ran.reading.sections);
    let mut analysis = scoring::analyze(context, &batch.history)?;
    let diagnose = |test: &TestId| args.shared.suite.suggest(context, &["diagnose", test.as_str()]);
    let shaken =
        shake.map(|shake| shake.conclude(&mut analysis, &batch.history, &context.dir, &diagnose)).transpose()?;
    let next = scoring::next_step(context, &args.shared.suite, &analysis);
    ran.reruns = Report { interrupted: batch.interrupted, shaken, next, ..scoring::report(context, &analysis) }.page();
    ran.flaky = analysis.with_verdict(Verdict::Flaky).map(|score| score.id.to_string()).collect();
    Ok(Exit::of(&analysis).into_iter().chain(batch.interrupted.then_some(Exit::Interrupted)).collect())
}

impl Document for Ran {
    fn page(&self) -> Page {
        let mut page = self.plan.summary();
        page.append(self.plan.reasons());
        if let Some(crash) = &self.crash {
            page.text(Line::new().toned(Tone::Bad, "The run failed: ").text(crash));
        }
        if !self.reruns.blocks.is_empty() {
            page.append(self.reruns.clone());
        } else if !self.failed.is_empty() {
            let title = format!("{} of {} failed:", self.failed.len(), count(self.executed, "test"));
            listed(&mut page, Tone::Bad, &title, &self.failed);
            page.text("Next, fix that, or give -n 5 to tell a flake from a bug.");
        } else if self.crash.is_none() && self.executed > 0 {
            page.text(Line::new().toned(Tone::Good, format!("{} passed.", count(self.executed, "test"))));
        }
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }

    fn junit(&self) -> Option<String> {
        Some(junit::write(self.reading.tests().map(Into::into), self.crash.as_slice()))
    }
}
