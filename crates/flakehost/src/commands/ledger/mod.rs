//! `flakehost ledger`: share, join, shorten and check ledgers.

mod check;
mod merge;
mod prune;
mod rename;
mod share;

use anyhow::{Result, ensure};
use flakehost_host::files::shown;
use flakehost_host::ledger::Ledger;

pub use self::share::Sharing;
use crate::context::Context;
use crate::exit::Exit;

/// Share, merge, prune and check the ledger
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ledger pull
  flakehost ledger merge ledgers/
  flakehost ledger prune --keep-days 90
  flakehost ledger check")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Push(share::PushArgs),
    Pull(share::PullArgs),
    Rename(rename::Args),
    Merge(merge::Args),
    Prune(prune::Args),
    Check(check::Args),
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    match args.action {
        Action::Push(args) => share::push(context, &args),
        Action::Pull(args) => share::pull(context, &args),
        Action::Rename(args) => rename::run(context, &args),
        Action::Merge(args) => merge::run(context, &args),
        Action::Prune(args) => prune::run(context, &args),
        Action::Check(args) => check::run(context, &args),
    }
}

/// The ledger, which must be there: a mistyped path is not a sound, empty ledger.
pub fn existing(context: &Context) -> Result<Ledger> {
    let ledger = context.ledger();
    ensure!(
        ledger.path.exists(),
        "there is no ledger at {}. Name one with --ledger, or start one with `flakehost run` or `flakehost ingest`",
        shown(&ledger.path, &context.dir)
    );
    Ok(ledger)
}
