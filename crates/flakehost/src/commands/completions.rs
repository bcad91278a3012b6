//! `flakehost completions`: a shell's completion script.

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::exit::Exit;
use crate::output;

/// Print a completion script for your shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost completions bash > ~/.local/share/bash-completion/completions/flakehost
  flakehost completions zsh > ~/.zfunc/_flakehost
  flakehost completions fish > ~/.config/fish/completions/flakehost.fish")]
pub struct Args {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args, mut root: Command) -> Result<Vec<Exit>> {
    // The generator panics on a closed pipe, so it does not get stdout.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "flakehost", &mut script);
    output::print_generated(&String::from_utf8(script)?).map(|()| vec![])
}
