//! `flakehost affected check`: hold a selection against a full run.

use anyhow::Result;

use super::options::Shared;
use crate::context::Context;
use crate::exit::Exit;

/// Compare a selection with a full run, and name the failures that it missed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected check --full full.xml --results results --fail-on-miss
  flakehost affected check --full full.xml --other theirs=selected.xml")]
pub struct Args {
    /// The report of the full run, or a glob of its parts; repeatable
    #[arg(long, required = true, value_name = "JUNIT")]
    full: Vec<String>,
    /// Also audit the report of another selector; repeatable
    #[arg(long, value_name = "NAME=JUNIT", value_parser = crate::cli::parse_label)]
    other: Vec<(String, String)>,
    /// Fail when there is a miss
    #[arg(long)]
    fail_on_miss: bool,
    /// Do not run a suspected miss again
    #[arg(long)]
    no_rerun: bool,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(_context: &Context, _args: Args) -> Result<Vec<Exit>> {
    anyhow::bail!("`affected check` is not built yet")
}
