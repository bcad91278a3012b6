//! `flakehost scan`.

use crate::context::Context;
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_context: &Context, _args: Args) -> anyhow::Result<Vec<Exit>> {
    anyhow::bail!("`scan` is not built yet")
}
