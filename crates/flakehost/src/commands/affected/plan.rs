//! `flakehost affected plan`: list the tests that a change can reach.

use anyhow::Result;

use super::options::Shared;
use crate::context::Context;
use crate::exit::Exit;

/// List the tests that your changes can reach, each with its reason
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected plan
  flakehost affected plan --base origin/main --json")]
pub struct Args {
    #[command(flatten)]
    shared: Shared,
}

pub fn run(_context: &Context, _args: Args) -> Result<Vec<Exit>> {
    anyhow::bail!("`affected plan` is not built yet")
}
