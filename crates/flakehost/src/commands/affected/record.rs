//! `flakehost affected record`: run the full suite, and store what each test depends on.

use anyhow::Result;
use flakehost_affected::pages::listed;
use flakehost_affected::recording::{Doubted, Recording, Take};
use flakehost_affected::repository::Edits;
use flakehost_affected::results::{self, CHECK_FILE, Check, Doubt, Plan};
use flakehost_core::Kind;
use flakehost_host::files::shown;
use flakehost_host::process::Status;
use flakehost_host::read::Reading;
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone, json_document, junit};
use schemars::JsonSchema;
use serde::Serialize;

use super::check;
use super::options::{Shared, Workspace, echo};
use crate::context::Context;
use crate::exit::Exit;
use crate::{batch, output};

/// Run the full suite, and store what each test depends on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected record --env DATABASE_URL
  flakehost affected record --check --fail-on-miss --fail-on-test-failure")]
pub struct Args {
    /// Also check that the newest recording would have selected each new failure
    #[arg(long)]
    check: bool,
    /// Fail when the check finds a miss
    #[arg(long, requires = "check")]
    fail_on_miss: bool,
    /// Fail, after saving, when a test failed
    #[arg(long)]
    fail_on_test_failure: bool,
    #[command(flatten)]
    shared: Shared,
}

/// What `affected record` saved.
#[derive(Serialize, JsonSchema)]
struct Recorded {
    commit: String,
    environment: String,
    /// The recording's file. Null when the run was not of the whole suite.
    saved: Option<String>,
    /// Why nothing was saved.
    problem: Option<String>,
    tests: u64,
    failed: Vec<String>,
    /// With --check.
    check: Option<Check>,
    #[serde(skip)]
    reading: Reading,
    #[serde(skip)]
    next: String,
}

json_document!(Recorded, "affected-record");

/// What a run is to be checked against. It is worked out first, as the tests may change the tree.
enum Baseline {
    /// A recording of this very revision, with its verdict.
    Verdict(Box<Recording>),
    Plan(Box<Plan>),
    Nothing(Doubted),
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (workspace, folder) = (args.shared.open(context, &[])?, args.shared.results(context));
    let Workspace { opened, repository, surroundings, .. } = &workspace;
    let (edits, session) = (repository.edits()?, opened.session(context)?);
    if args.check {
        results::clear(&folder)?;
    }
    let baseline = args.check.then(|| baseline(&args.shared, &workspace, &edits)).transpose()?;

    let mut take = Take::new(&opened.suite, repository, &workspace.sources)?;
    take.plan.launch.echo = echo(context);
    let execution = opened.suite.execute(&take.plan)?;
    if execution.status == Status::Interrupted {
        return Ok(vec![Exit::Interrupted]);
    }
    session.store(session.describe(&execution, Kind::Plain)?, &execution)?;
    let unknown = (!execution.recognized).then(|| batch::unrecognized(&opened.suite));
    execution.warnings.iter().chain(&unknown).for_each(output::warn);

    let recording = take.finish(&execution, &repository.head, edits, surroundings.clone());
    let (full, problem) = (&execution.reading, recording.as_ref().err().cloned());
    let mut verdict = baseline.map(|baseline| match (baseline, &problem) {
        (_, Some(problem)) => Check::without_selection(full, (Doubt::IncompleteDiscovery, problem.clone())),
        (Baseline::Nothing(doubt), _) => Check::without_selection(full, doubt),
        (Baseline::Verdict(earlier), _) => Check::repeated(&earlier, full).unwrap_or_default(),
        (Baseline::Plan(plan), _) => {
            let mut check = Check::of(full, &plan.already_failing);
            check.audit(&plan, None);
            check
        }
    });
    if let Some(verdict) = &mut verdict {
        verdict.commit = Some(repository.head.clone());
        if verdict.has_suspects() && !verdict.rerun {
            check::rerun(opened, &session, verdict)?;
        }
        output::write_file(&folder.join(CHECK_FILE), &verdict.to_json())?;
    }
    let mut saved = None;
    if let Ok(mut recording) = recording {
        if take.lacks_trace(&recording) {
            output::warn("the run could not be traced, so every change will select every test");
        }
        recording.verdict.clone_from(&verdict);
        saved = Some(shown(&workspace.shelf.save(&recording)?, &context.dir));
    }

    let recorded = Recorded {
        commit: repository.head.clone(),
        environment: surroundings.environment.clone(),
        tests: full.tests().count() as u64,
        failed: full.failed().map(|test| test.id.to_string()).collect(),
        check: verdict,
        next: args.shared.suggest(context, "plan"),
        reading: execution.reading,
        saved,
        problem,
    };
    output::note("");
    context.emit(&recorded)?;
    output::job_summary(&recorded.page());
    let mut exits =
        recorded.check.as_ref().map(|verdict| check::outcomes(verdict, args.fail_on_miss)).unwrap_or_default();
    exits.extend(recorded.problem.is_some().then_some(Exit::Crashed));
    exits.extend((args.fail_on_test_failure && !recorded.failed.is_empty()).then_some(Exit::Broken));
    Ok(exits)
}

fn baseline(shared: &Shared, workspace: &Workspace, edits: &Edits) -> Result<Baseline> {
    let Workspace { repository, surroundings, shelf, .. } = workspace;
    let is_this = |recording: &Recording| recording.is_of(&repository.head, edits);
    let has_verdict = |recording: &Recording| recording.verdict.as_ref().is_some_and(|verdict| verdict.checked);
    if let Some(earlier) = shelf.usable(surroundings).flatten().find(is_this).filter(has_verdict) {
        return Ok(Baseline::Verdict(Box::new(earlier)));
    }
    let recording = shelf.best(surroundings, repository, |recording| !is_this(recording));
    let named = shared.base();
    let plan = workspace.selector(Some(named.as_deref().unwrap_or("HEAD^")), true).select(recording.as_ref())?.plan;
    Ok(match plan.fallback_kind.zip(plan.fallback.clone()) {
        Some((Doubt::NoBase, _)) if named.is_none() => {
            Baseline::Nothing((Doubt::NoBase, "this commit has no parent commit".into()))
        }
        Some((kind, why)) if kind.lacks_recording() || kind == Doubt::NoBase => Baseline::Nothing((kind, why)),
        _ => Baseline::Plan(Box::new(plan)),
    })
}

impl Document for Recorded {
    fn page(&self) -> Page {
        let mut page = Page::new();
        if let Some(problem) = &self.problem {
            page.text(Line::new().toned(Tone::Bad, "Nothing was recorded: ").text(problem));
            page.text("Any earlier recording stays. Next, fix the suite, and record again.");
            return page;
        }
        let what = format!("Recorded {} at {:.8} on {}", count(self.tests, "test"), self.commit, self.environment);
        page.text(Line::new().toned(Tone::Strong, what).text("."));
        listed(&mut page, Tone::Bad, "These failed, and are selected until a recording has them pass:", &self.failed);
        match &self.check {
            Some(check) => page.append(check.summary()),
            None => page.text("Next, after a change, see what it reaches:").command(&self.next),
        };
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }

    fn junit(&self) -> Option<String> {
        Some(junit::write(self.reading.tests().map(Into::into), self.problem.as_slice()))
    }
}
