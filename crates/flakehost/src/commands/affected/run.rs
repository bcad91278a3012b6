//! `flakehost affected run`: run the tests that a change can reach.

use anyhow::Result;

use super::options::Shared;
use crate::context::Context;
use crate::exit::Exit;

/// Run the tests that your changes can reach
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected run --base origin/main --results results
  flakehost affected run -n 5 --shake      also look for a new flake")]
pub struct Args {
    /// Run the selected tests this many times, to catch a new flake [default: 1]
    #[arg(short = 'n', long, value_name = "N")]
    runs: Option<std::num::NonZero<u32>>,
    /// Rerun the selected tests under changed conditions, as `flakehost run --shake` does
    #[arg(long)]
    shake: bool,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(_context: &Context, _args: Args) -> Result<Vec<Exit>> {
    anyhow::bail!("`affected run` is not built yet")
}
