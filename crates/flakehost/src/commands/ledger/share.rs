//! `flakehost ledger push` and `pull`, and the same round the commands that take `--share`.

use std::num::NonZero;
use std::time::Duration;

use anyhow::Result;
use flakehost_host::files::shown;
use flakehost_host::ledger::Remote;
use flakehost_host::{ci, moves};
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, json_document};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::commands::github::days_ago;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::values::parse_duration;

const REMOTE_VARIABLE: &str = "FLAKEHOST_REMOTE";
/// A build does not wait as long as a person would.
const TIMEOUT_IN_A_BUILD: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Place {
    /// A git remote's name or address, or a folder [default: $FLAKEHOST_REMOTE, or else origin]
    remote: Option<String>,
    /// Give up on a git remote that takes longer than this
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
}

/// Send this ledger's new runs and notes to the team's
#[derive(clap::Args)]
#[command(after_help = "\
They go to the ref refs/flakehost/ledger, which is no branch. The oldest runs there are dropped above 64 MiB.

Examples:
  flakehost ledger push
  flakehost ledger push ../shared --keep-days 90")]
pub struct PushArgs {
    #[command(flatten)]
    place: Place,
    /// Also drop the team's runs that are older than this many days
    #[arg(long, value_name = "DAYS")]
    keep_days: Option<NonZero<u32>>,
}

/// Add the runs and notes that the team has pushed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ledger pull
  flakehost ledger pull upstream")]
pub struct PullArgs {
    #[command(flatten)]
    place: Place,
}

/// What `ledger push` did.
#[derive(Default, Serialize, JsonSchema)]
struct Pushed {
    remote: String,
    /// Runs that were new there.
    runs: usize,
    /// Diagnoses, verifications and other notes that were new there.
    notes: usize,
    /// Runs that were not sent, since none so old is kept there.
    too_old: usize,
    /// Old runs that were dropped there.
    dropped: usize,
    /// Whether nothing was sent because this job tests a fork's pull request.
    fork: bool,
}

json_document!(Pushed, "ledger-push");

/// What `ledger pull` did.
#[derive(Serialize, JsonSchema)]
struct Pulled {
    remote: String,
    ledger: String,
    /// Runs that were new here.
    runs: usize,
    /// Diagnoses, verifications and other notes that were new here.
    notes: usize,
    /// Whether nobody has pushed there yet.
    empty: bool,
    #[serde(skip)]
    next: Page,
}

json_document!(Pulled, "ledger-pull");

pub fn push(context: &Context, PushArgs { place, keep_days }: &PushArgs) -> Result<Vec<Exit>> {
    if keep_days.is_none() {
        super::existing(context)?;
    }
    let keep_since = keep_days.map(|days| days_ago(days.get())).transpose()?;
    context.emit(&send(context, &find(context, place.remote.as_deref(), place.timeout)?, keep_since)?).map(|()| vec![])
}

pub fn pull(context: &Context, PullArgs { place }: &PullArgs) -> Result<Vec<Exit>> {
    let mut pulled = fetch(context, &find(context, place.remote.as_deref(), place.timeout)?)?;
    if !pulled.empty {
        pulled.next.text("Next, score them:").command(&context.suggest(&["analyze"]));
    }
    context.emit(&pulled).map(|()| vec![])
}

/// The option by which a command pulls before its work and pushes after. Neither can change its result by failing.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Sharing {
    /// Pull the team's ledger first, and push to it afterwards; from a git remote or a folder [default: origin]
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    share: Option<String>,
}

impl Sharing {
    pub fn is_on(&self) -> bool {
        self.share.is_some()
    }

    pub fn pull(&self, context: &Context) {
        self.tell(context, |remote| Ok(fetch(context, remote)?.line()), "Only this machine's ledger is used");
    }

    pub fn push(&self, context: &Context) {
        self.tell(context, |remote| Ok(send(context, remote, None)?.line()), "The new runs stay on this machine");
    }

    fn tell(&self, context: &Context, act: impl FnOnce(&Remote) -> Result<Line>, otherwise: &str) {
        let Some(name) = self.share.as_deref().filter(|_| !flakehost_host::process::interrupted()) else { return };
        match find(context, Some(name), TIMEOUT_IN_A_BUILD).and_then(|remote| act(&remote)) {
            Ok(line) => output::note(format_args!("flakehost: {}", line.plain())),
            Err(error) => output::warn(format_args!("{}. {otherwise}", format!("{error:#}").trim_end_matches('.'))),
        }
    }
}

fn find(context: &Context, named: Option<&str>, timeout: Duration) -> Result<Remote> {
    let named = named.filter(|name| !name.is_empty()).map(String::from).or_else(|| std::env::var(REMOTE_VARIABLE).ok());
    Remote::find(named.as_deref(), &context.root, &context.dir, timeout)
}

fn fetch(context: &Context, remote: &Remote) -> Result<Pulled> {
    let ledger = context.writable_ledger()?;
    let pulled = ledger.pull(remote)?;
    pulled.warnings.iter().for_each(output::warn);
    let (remote, ledger) = (remote.to_string(), shown(&ledger.path, &context.dir));
    Ok(Pulled { remote, ledger, runs: pulled.runs, notes: pulled.notes, empty: pulled.is_empty, next: Page::new() })
}

fn send(context: &Context, remote: &Remote, keep_since: Option<Timestamp>) -> Result<Pushed> {
    let (ledger, nothing) = (context.ledger(), Pushed { remote: remote.to_string(), ..Pushed::default() });
    if ci::is_fork() {
        return Ok(Pushed { fork: true, ..nothing });
    }
    moves::record(&ledger, &context.root).unwrap_or_else(|error| output::warn(format_args!("{error:#}")));
    let pushed = ledger.push(remote, keep_since)?;
    pushed.warnings.iter().for_each(output::warn);
    Ok(Pushed { runs: pushed.runs, notes: pushed.notes, too_old: pushed.too_old, dropped: pushed.dropped, ..nothing })
}

fn records(runs: usize, notes: usize) -> String {
    count(runs, "new run") + &if notes > 0 { format!(" and {}", count(notes, "note")) } else { String::new() }
}

impl Pushed {
    fn line(&self) -> Line {
        if self.fork {
            return "Pushed nothing: a fork's pull request only reads the shared ledger.".into();
        }
        let mut line =
            Line::from(format!("Pushed {} to ", records(self.runs, self.notes))).code(&self.remote).text(".");
        if self.dropped > 0 {
            line = line.text(format!(" Dropped {} there.", count(self.dropped, "old run")));
        }
        if self.too_old > 0 {
            line = line.text(format!(" Left out {} older than any that it keeps.", count(self.too_old, "run")));
        }
        line
    }
}

impl Pulled {
    fn line(&self) -> Line {
        match self.empty {
            true => Line::from("Nobody has pushed a ledger to ").code(&self.remote).text(" yet."),
            false => {
                Line::from(format!("Pulled {} from ", records(self.runs, self.notes))).code(&self.remote).text(".")
            }
        }
    }
}

impl Document for Pushed {
    fn page(&self) -> Page {
        Page::new().text(self.line()).clone()
    }

    fn json(&self) -> String {
        self.to_json()
    }
}

impl Document for Pulled {
    fn page(&self) -> Page {
        Page::new().text(self.line()).append(self.next.clone()).clone()
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
