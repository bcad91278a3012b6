//! `flakehost scan`: the flakes in a repository's Actions history.

use anyhow::Result;
use flakehost_github::api::{RepoName, RunFilter};
use flakehost_github::scan::{self, Depth, Scope};
use flakehost_report::Document;
use globset::Glob;
use jiff::Timestamp;

use super::github::{self, Connection, days_ago};
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

const DAYS: u32 = 30;

/// Find flaky tests and jobs in a repository's GitHub Actions history
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost scan
  flakehost scan acme/shop --days 14 --workflow ci.yml
  flakehost scan --artifacts 'junit-*' --ledger .github/flakes.jsonl")]
pub struct Args {
    /// The repository [default: the checkout's remote]
    #[arg(value_name = "OWNER/REPO")]
    repository: Option<RepoName>,
    /// The same, as an option
    #[arg(long, short = 'R', hide = true, conflicts_with = "repository")]
    repo: Option<RepoName>,
    /// How many days to read [default: 30; with --ledger, all that it holds is shown too]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=3650))]
    days: Option<u32>,
    /// Only this workflow, by file name, name or id
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only this branch's runs
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Also read the reports in artifacts with such a name, for rates and for retries inside green jobs
    #[arg(long, value_name = "GLOB")]
    artifacts: Option<Glob>,
    /// Drop CI evidence older than this from the file that --ledger names
    #[arg(long, value_name = "N", default_value = "365", value_parser = clap::value_parser!(u32).range(1..=36500))]
    keep_days: u32,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let github = args.connection.open(context, args.repository.as_ref().or(args.repo.as_ref()))?;
    let (repo, team, mut history) = (&github.repo, github.team(context)?, github.history(context)?);
    let workflow = args.workflow.as_deref().map(|name| repo.workflow(name)).transpose()?;
    let (days, is_kept) = (args.days.unwrap_or(DAYS), context.globals.ledger.is_some());
    let scope = Scope {
        since: days_ago(days)?,
        filter: RunFilter { workflow: workflow.as_ref().map(|workflow| workflow.id), branch: args.branch.clone() },
        depth: if is_kept { Depth::Incremental } else { Depth::Failures },
        artifacts: args.artifacts.map(|glob| glob.compile_matcher()),
    };
    let reader = team.reader(context)?;
    let evidence = github::collect(&team.inspector(context, repo, &reader), &scope, crate::progress::counter())?;

    let keep_since = if is_kept { days_ago(args.keep_days)? } else { Timestamp::MIN };
    if github.owns_ledger(context) {
        evidence.store(&context.writable_ledger()?, keep_since)?;
    } else {
        output::note("Not stored, because this checkout is another repository's. --ledger FILE stores it.");
    }

    let shown_since = if is_kept && args.days.is_none() { keep_since } else { scope.since };
    evidence.narrow(&mut history, shown_since, args.branch.as_deref(), workflow.as_ref());
    let report = scan::report(&history, &team.rules, &repo.info.full_name, days, evidence.summary);
    context.emit(&report)?;
    output::job_summary(&report.page());
    Ok(Vec::from_iter((!report.tests.is_empty()).then_some(Exit::Flaky)))
}
