//! `flakehost affected record`: run the full suite, and store what each test depends on.

use anyhow::Result;
use flakehost_affected::results::{self, CHECK_FILE};
use flakehost_affected::workspace::Workspace;
use flakehost_host::files::shown;
use flakehost_report::Document;
use flakehost_report::json::Json;

use super::check;
use super::options::{Shared, Stderr, echo};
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

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (opened, folder) = (args.shared.suite.open_with_own_ids(context)?, args.shared.results(context)?);
    let workspace = Workspace::open(&opened.suite, &opened.environment, args.shared.options(context)?)?;
    let session = opened.session(context)?;
    if args.check {
        results::clear(&folder)?;
    }
    let baseline = args.check.then(|| workspace.baseline()).transpose()?;
    let Some(mut recorded) = workspace.record(&session, baseline, echo(context), &Stderr)? else {
        return Ok(vec![Exit::Interrupted]);
    };
    if !recorded.recognized {
        output::warn(batch::unrecognized(&opened.suite));
    }
    if let Some(check) = &recorded.check {
        results::write(&folder, CHECK_FILE, &check.to_json())?;
    }
    recorded.saved = recorded.saved.map(|path| shown(path.as_ref(), &context.dir));
    recorded.next = args.shared.suggest(context, "plan");
    output::note("");
    context.emit(&recorded)?;
    output::job_summary(&recorded.page());
    let mut exits = recorded.check.as_ref().map(|check| check::outcomes(check, args.fail_on_miss)).unwrap_or_default();
    exits.extend(recorded.problem.is_some().then_some(Exit::Crashed));
    exits.extend((args.fail_on_test_failure && !recorded.failed.is_empty()).then_some(Exit::Broken));
    Ok(exits)
}
