//! `flakehost track`: one issue that counts the runs that passed on re-run.

use anyhow::Result;
use flakehost_github::api::{RepoName, RunAddress};
use flakehost_github::track::{self, Target};
use flakehost_report::Document;

use super::github::{self, Connection};
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

/// Report a run that passed on re-run in the repository's issue of flaky tests
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost track https://github.com/acme/shop/actions/runs/123
  flakehost track 123 --repo acme/shop --marker 'Browser step:'")]
pub struct Args {
    /// The run's address or id
    run: RunAddress,
    /// The repository of a run given by id [default: the checkout's remote]
    #[arg(long, short = 'R', value_name = "OWNER/REPO")]
    repo: Option<RepoName>,
    /// The label by which the issue is found
    #[arg(long, value_name = "NAME", default_value = "flaky-tests")]
    label: String,
    /// Report in this issue instead
    #[arg(long, value_name = "NUMBER")]
    issue: Option<u64>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let github = args.connection.open(context, github::repository_of(Some(&args.run), args.repo.as_ref())?)?;
    let (run, team) = (github.repo.run(args.run.id, None)?, github.team(context)?);
    // A run is reported only once, so one that may yet fail must wait. Its own last job cannot wait.
    let is_this_job = std::env::var("GITHUB_RUN_ID").is_ok_and(|id| id == run.id.to_string());
    anyhow::ensure!(run.is_completed() || is_this_job, "run {} has not finished; track it when it has", run.id);
    let reader = team.reader(context)?;
    let target = Target { label: args.label, number: args.issue };
    // The run is worth reporting even where the ledger cannot be read.
    let history = context.history().inspect_err(|error| output::warn(format_args!("{error:#}"))).unwrap_or_default();
    let inspector = team.inspector(context, &github.repo, &reader);
    let report = track::track_with(&inspector, &run, &team.rules, &target, &history)?;
    context.emit(&report)?;
    output::job_summary(&report.page());
    Ok(vec![])
}
