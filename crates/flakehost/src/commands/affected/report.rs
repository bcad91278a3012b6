//! `flakehost affected report`: sum up the selections and checks of many runs.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use flakehost_affected::report::{Gathered, Report, Results, folders};
use flakehost_github::api::{Repo, RepoName};
use flakehost_github::selection::{self, Download, MissIssues, NEW_ISSUES};
use flakehost_report::Document;
use jiff::SignedDuration;

use crate::commands::github::Connection;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

/// What the actions' artifacts start with.
const DEFAULT_PREFIX: &str = "affected-";

/// Sum up how many tests were selected, and which were missed
#[derive(clap::Args)]
#[command(after_help = "\
In a GitHub Actions job, it covers the runs that completed since its workflow's last successful run started.

Examples:
  flakehost affected report --dir runs
  flakehost affected report --workflow ci.yml --hours 168
  flakehost affected report --report-label test-selection --miss-label missed-test")]
pub struct Args {
    /// Read this folder, which has a folder for each run, instead of GitHub's artifacts
    #[arg(long, value_name = "DIR", conflicts_with_all = ["workflow", "hours"])]
    dir: Option<PathBuf>,
    /// Read the artifacts whose names start with this [default on GitHub: affected-]
    #[arg(long, value_name = "TEXT")]
    artifact_prefix: Option<String>,
    /// Read only this workflow's runs, by file name or name; repeatable
    #[arg(long, value_name = "NAME")]
    workflow: Vec<String>,
    /// How far back the first report looks, and any outside a workflow
    #[arg(long, value_name = "N", default_value = "24")]
    hours: NonZero<u16>,
    /// Comment on the open issue with this label; none or an empty one skips that
    #[arg(long, value_name = "NAME")]
    report_label: Option<String>,
    /// Open an issue with this label for each missed test; none or an empty one skips that
    #[arg(long, value_name = "NAME")]
    miss_label: Option<String>,
    /// The repository [default: this job's, or the checkout's remote]
    #[arg(long, short = 'R', value_name = "OWNER/REPO")]
    repo: Option<RepoName>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let (report_label, miss_label) = (label(&args.report_label)?, label(&args.miss_label)?);
    let open = || args.connection.open(context, args.repo.as_ref());
    let (mut report, github) = match &args.dir {
        Some(dir) => {
            let report = Report::of(folders::gather(dir, args.artifact_prefix.as_deref().unwrap_or_default())?);
            (report, report_label.or(miss_label).map(|_| open()).transpose()?)
        }
        None => {
            let github = open()?;
            (of_artifacts(&github.repo, &args)?, Some(github))
        }
    };
    // The result is shown even when it cannot be posted.
    let posted = github.map_or(Ok(()), |github| post(&github.repo, &args, &mut report));
    advise(&args, &mut report);
    context.emit(&report)?;
    output::job_summary(&report.page());
    posted?;

    ensure!(
        report.undownloaded.is_empty(),
        "not every artifact could be downloaded; the next report covers these runs"
    );
    // A damaged artifact stays damaged, and failing on it would hold up every later report.
    ensure!(args.dir.is_none() || report.unreadable.is_empty(), "some results could not be read, and are left out");
    Ok(vec![])
}

fn label(given: &Option<String>) -> Result<Option<&str>> {
    let label = given.as_deref().map(str::trim).filter(|label| !label.is_empty());
    ensure!(label.is_none_or(|label| !label.contains(',')), "--report-label and --miss-label each take one label");
    Ok(label)
}

fn of_artifacts(repo: &Repo, args: &Args) -> Result<Report> {
    let workflows = args.workflow.iter().map(|name| Ok(repo.workflow(name)?.id)).collect::<Result<Vec<_>>>()?;
    let first = SignedDuration::from_hours(args.hours.get().into());
    let period = selection::period(repo, selection::own_run(repo)?.as_ref(), first)?;
    let mut gathered = Gathered::default();
    selection::download(repo, &workflows, prefix(args), &period, |download| {
        let Download { name, run, url, from_fork, superseded, files, .. } = download;
        let origin =
            Results { name, run: run.to_string(), url: Some(url), from_fork, superseded, ..Results::default() };
        gathered.add_archive(origin, files);
    })?;
    let [since, until] = [period.start, period.end].map(|time| Some(format!("{time:.0}")));
    Ok(Report { since, until, ..Report::of(gathered) })
}

fn prefix(args: &Args) -> &str {
    args.artifact_prefix.as_deref().unwrap_or(DEFAULT_PREFIX)
}

fn post(repo: &Repo, args: &Args, report: &mut Report) -> Result<()> {
    if let Some(label) = label(&args.miss_label)?.filter(|_| !report.misses.is_empty()) {
        let mut issues = MissIssues::load(repo, label)?;
        let left = report.post_misses(|test, commit, page| issues.post(test, commit, page))?;
        if left > 0 {
            output::warn(format_args!("opened {NEW_ISSUES} issues; {left} more misses are only listed"));
        }
    }
    if let Some(label) = label(&args.report_label)?.filter(|_| report.is_worth_posting()) {
        // A report that is made again replaces its comment. A folder has no period, so it is known by what it holds.
        let identity = match &report.since {
            Some(since) => format!("{since} {} {}", prefix(args), args.workflow.join(" ")),
            None => report.json(),
        };
        report.comment = Some(selection::comment(repo, label, &identity, &report.findings())?);
    }
    Ok(())
}

fn advise(args: &Args, report: &mut Report) {
    if report.runs == 0 && report.undownloaded.is_empty() && args.dir.is_none() {
        let prefix = flakehost_report::Line::from("No artifact's name starts with ").code(prefix(args));
        report.next.text(prefix.text(" and holds results. Check --artifact-prefix, --workflow and --hours."));
    } else if !report.misses.is_empty() {
        report.next.text("Name what each missed test depends on in .flake.toml, and see that the change selects it:");
        report.next.command("flakehost affected plan");
    } else if report.pushes.is_empty() && report.runs > 0 {
        report.next.text("To audit the selection, run this on each push to the default branch:");
        report.next.command("flakehost affected record --check");
    }
}
