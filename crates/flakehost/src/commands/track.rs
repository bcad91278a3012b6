//! `flakehost track`: an issue for each of the ledger's flakes, or one that counts the runs that passed on re-run.

use anyhow::Result;
use flakehost_gate::quarantine::Lookup;
use flakehost_github::api::{RepoName, RunAddress};
use flakehost_github::track::{self, Target, flakes};
use flakehost_report::Document;
use flakehost_report::analysis::Report;

use super::github::{self, Connection};
use crate::audience::Audience;
use crate::context::{Context, today};
use crate::exit::Exit;
use crate::values::parse_share;
use crate::{output, scoring};

/// Keep an issue for each of the ledger's flaky tests, or report one run that passed on re-run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ledger pull && flakehost track
  flakehost track https://github.com/acme/shop/actions/runs/123
  flakehost track 123 --repo acme/shop --marker 'Browser step:'")]
pub struct Args {
    /// A run's address or id, to count it in the one issue of flaky tests [default: track the ledger]
    #[arg(conflicts_with_all = ["min_flakes", "min_rate", "max_new", "dry_run", "branch", "all_runs"])]
    run: Option<RunAddress>,
    /// The repository [default: the checkout's remote]
    #[arg(long, short = 'R', value_name = "OWNER/REPO")]
    repo: Option<RepoName>,
    /// The label by which the issues are found
    #[arg(long, value_name = "NAME", default_value = "flaky-tests")]
    label: String,
    /// Report the run in this issue instead
    #[arg(long, value_name = "NUMBER", requires = "run")]
    issue: Option<u64>,
    /// Open an issue only for a test that has lately flaked this many times
    #[arg(long, value_name = "N", default_value = "2")]
    min_flakes: u64,
    /// And that has lately failed at least this often, from 0 to 1
    #[arg(long, value_name = "RATE", default_value = "0", value_parser = parse_share)]
    min_rate: f64,
    /// Open at most this many issues, the worst first
    #[arg(long, value_name = "N", default_value = "5")]
    max_new: usize,
    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    audience: Audience,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let Some(address) = &args.run else { return track_ledger(context, args) };
    let github = args.connection.open(context, github::repository_of(Some(address), args.repo.as_ref())?)?;
    let (run, team) = (github.repo.run(address.id, None)?, github.team(context)?);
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

fn track_ledger(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (history, _) = args.audience.history_with_runs(context)?;
    anyhow::ensure!(
        !history.is_empty(),
        "{} has no runs. Bring the team's with `flakehost ledger pull`, or name a run to report",
        context.ledger().path.display()
    );
    let github = args.connection.open(context, args.repo.as_ref())?;
    anyhow::ensure!(
        github.owns_ledger(context),
        "this checkout is of another repository. Name the right ledger with --ledger"
    );
    let (mut rules, analysis) = (github.team(context)?.rules, scoring::analyze(context, &history)?);
    context.follow_moves(&mut rules);
    let lookup = Lookup::new(rules, &context.root, today());
    let report = Report { care: Box::new(|score| lookup.of(&analysis, score)), ..Report::new(&analysis) };

    let mut policy = flakes::Policy::default();
    (policy.label, policy.min_flakes, policy.min_rate) = (args.label, args.min_flakes, args.min_rate);
    (policy.max_new, policy.dry_run) = (args.max_new, args.dry_run);
    let issues = flakes::sync(&github.repo, &report, &history, &policy)?;
    context.emit(&issues)?;
    output::job_summary(&issues.page());
    Ok(vec![])
}
