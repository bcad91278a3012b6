//! `flakehost why`: whose failure is it?

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result};
use flakehost_github::api::{Posted, Repo, RepoName, RunAddress, RunFilter, WorkflowRun};
use flakehost_github::scan::{Depth, Scope};
use flakehost_github::why::{self, Failures, Recommendation, Report};
use flakehost_host::git;
use flakehost_host::source::{self, Source};
use flakehost_report::Document;
use indicatif::ProgressBar;

use super::github::{self, Connection, GitHub, days_ago, team};
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

/// Say whether each failure of a CI run is flaky, infrastructure, already failing or real
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost why
  flakehost why https://github.com/acme/shop/actions/runs/123 --comment --rerun
  flakehost why --log job.log

Exit codes: 0 re-run or nothing failed, 1 investigate, 2 error, 3 unclear.")]
pub struct Args {
    /// The run's address or id [default: this branch's latest run that failed or gave no result]
    run: Option<RunAddress>,
    /// The repository of a run given by id [default: the checkout's remote]
    #[arg(long, short = 'R', value_name = "OWNER/REPO")]
    repo: Option<RepoName>,
    /// Judge a saved log from any CI against the ledger, without asking GitHub
    #[arg(long, value_name = "FILE", conflicts_with_all = ["run", "repo", "comment", "rerun", "workflow"])]
    log: Option<PathBuf>,
    /// How many days of history to search for earlier flakes
    #[arg(long, value_name = "N", default_value = "30", value_parser = clap::value_parser!(u32).range(1..=3650))]
    days: u32,
    /// Search only this workflow, by file name, name or id
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Keep one comment for this workflow on the run's pull request
    #[arg(long)]
    comment: bool,
    /// Re-run the failed jobs, if that is the recommendation and the run has not been re-run
    #[arg(long)]
    rerun: bool,
    /// The named suite that failed, so that only its own flakes and quarantine entries count
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Print nothing but errors: the exit code is the answer
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (report, acted) = match &args.log {
        Some(path) => (judge_log(context, path, args.suite.as_deref())?, Ok(())),
        None => judge_run(context, &args)?,
    };
    if args.quiet {
        output::write_files(&context.globals, &report)?
    } else {
        context.emit(&report)?
    }
    output::job_summary(&report.page());
    set_step_output(report.recommendation)?;
    acted?;
    Ok(match report.recommendation {
        Recommendation::Rerun | Recommendation::NothingFailed => vec![],
        Recommendation::Investigate => vec![Exit::Broken],
        Recommendation::Unclear => vec![Exit::Unclear],
    })
}

fn judge_log(context: &Context, path: &Path, suite: Option<&str>) -> Result<Report> {
    // An empty log is an answer here, not a mistake: it is all that a lost runner leaves.
    let is_empty = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() == 0);
    let logs = if is_empty {
        vec![Source { name: path.display().to_string(), text: String::new() }]
    } else {
        source::open(path)?
    };
    let failures = Failures::of_logs(&context.reader()?, logs)?;
    Ok(failures.judge_in_suite(&context.history()?, &team::offline_rules(context)?, suite))
}

/// The report, and how commenting and re-running went: their failure must not cost the user the answer.
fn judge_run(context: &Context, args: &Args) -> Result<(Report, Result<()>)> {
    let warn: fn(&str) = if args.quiet { |_| {} } else { |message| output::warn(message) };
    let github =
        args.connection.open_with(context, github::repository_of(args.run.as_ref(), args.repo.as_ref())?, warn)?;
    let repo = &github.repo;
    let workflow = args.workflow.as_deref().map(|name| repo.workflow(name)).transpose()?.map(|workflow| workflow.id);
    let run = match &args.run {
        Some(address) => Some(repo.run(address.id, address.attempt)?),
        None => latest_failed_run(context, &github, workflow, args.days)?,
    };
    let team = github.team(context)?;
    let Some(run) = run else {
        warn(&format!("this branch has no failed run in the last {} days", args.days));
        return Ok((Failures::default().judge(&Default::default(), &team.rules), Ok(())));
    };
    if let Some(refusal) = &team.refusal {
        warn(&format!("the default branch's quarantine and never_flaky are not applied: {refusal}"));
    }
    let reader = team.reader(context)?;
    let inspector = team.inspector(context, repo, &reader);
    let (failures, mut history) = (Failures::of_run(&inspector, &run)?, github.history(context)?);
    if failures.needs_history() {
        let filter = RunFilter { workflow, branch: None };
        let scope = Scope { since: days_ago(args.days)?, filter, depth: Depth::Reruns, artifacts: None };
        let bar = if args.quiet { ProgressBar::hidden() } else { crate::progress::counter() };
        github::collect(&inspector, &scope, bar)?.merge_into(&mut history);
    }
    let mut report = failures.judge_in_suite(&history, &team.rules, args.suite.as_deref());
    let wants_rerun = args.rerun && report.recommendation == Recommendation::Rerun;
    let reran = if wants_rerun { why::rerun(repo, &run, warn) } else { Ok(false) };
    report.rerun_started = matches!(reran, Ok(true));
    let commented = if args.comment { comment(repo, &run, &report, args) } else { Ok(()) };
    Ok((report, reran.and(commented)))
}

fn latest_failed_run(
    context: &Context,
    github: &GitHub,
    workflow: Option<u64>,
    days: u32,
) -> Result<Option<WorkflowRun>> {
    let branch = git::run(&context.dir, &["symbolic-ref", "--short", "HEAD"]).ok();
    let branch = branch.context("no branch is checked out here, so name the run: `flakehost why RUN_URL`")?;
    // Somebody else's fork can have a branch of the same name.
    let is_ours = |run: &WorkflowRun| {
        let known = |name: &str| github.is(name) || github.remote_names().any(|remote| remote.is(name));
        run.head_repository.as_ref().is_none_or(|head| known(&head.full_name))
    };
    let filter = RunFilter { workflow, branch: Some(branch.trim_end().to_owned()) };
    why::latest_unsuccessful_run(&github.repo, &filter, days_ago(days)?, is_ours)
}

fn comment(repo: &Repo, run: &WorkflowRun, report: &Report, args: &Args) -> Result<()> {
    let posted = why::comment(repo, run, report).context("cannot comment on the pull request")?;
    if args.quiet {
        return Ok(());
    }
    if posted.is_empty() && report.recommendation != Recommendation::NothingFailed {
        output::note("No comment: no open pull request has this run's commit as its head.");
    }
    for Posted::Created(comment) | Posted::Edited(comment) | Posted::Unchanged(comment) in posted {
        output::note(format_args!("Comment: {}", comment.html_url));
    }
    Ok(())
}

/// Gives later steps of an Actions job the output `recommendation`.
fn set_step_output(recommendation: Recommendation) -> Result<()> {
    let Some(path) = env::var_os("GITHUB_OUTPUT").filter(|path| !path.is_empty()) else { return Ok(()) };
    let file = fs::File::options().create(true).append(true).open(&path);
    let written = file.and_then(|mut file| writeln!(file, "recommendation={}", recommendation.as_str()));
    written.with_context(|| format!("cannot write {} (GITHUB_OUTPUT)", path.display()))
}
