//! `flakehost affected record`: run the full suite, and store what each test depends on.

use anyhow::Result;

use super::options::Shared;
use crate::context::Context;
use crate::exit::Exit;

/// Run the full suite, and store what each test depends on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost affected record --env DATABASE_URL
  flakehost affected record --check --fail-on-miss --fail-on-test-failure")]
pub struct Args {
    /// Also check that the newest recording would have selected each new failure
    #[arg(long)]
    check: bool,
    /// Fail when the check finds a miss
    #[arg(long, requires = "check")]
    fail_on_miss: bool,
    /// Fail, after saving, when a test failed
    #[arg(long)]
    fail_on_test_failure: bool,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(_context: &Context, _args: Args) -> Result<Vec<Exit>> {
    anyhow::bail!("`affected record` is not built yet")
}
