//! `flakehost affected`: run only the tests that a change can reach, and audit that choice.

mod check;
mod options;
mod plan;
mod record;
mod report;
mod run;

use anyhow::Result;

use crate::context::Context;
use crate::exit::Exit;

/// Run only the tests that a change can break, and check that none was missed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected record --check             on the default branch
  flakehost affected run --base origin/main     on a pull request")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Record(record::Args),
    Plan(plan::Args),
    Run(run::Args),
    Check(check::Args),
    Report(report::Args),
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    match args.action {
        Action::Record(args) => record::run(context, args),
        Action::Plan(args) => plan::run(context, args),
        Action::Run(args) => run::run(context, args),
        Action::Check(args) => check::run(context, args),
        Action::Report(args) => report::run(context, args),
    }
}
