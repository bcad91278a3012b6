//! `flakehost man`: manual pages, made from the help.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use flakehost_report::words::count;

use crate::exit::Exit;
use crate::output;

/// Print a manual page, or write them all
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost man ledger merge > flakehost-ledger-merge.1
  flakehost man --out ~/.local/share/man/man1")]
pub struct Args {
    /// The command whose page is wanted [default: flakehost's own]
    command: Vec<String>,
    /// Write that page, and those of the commands under it, to this folder
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args, root: Command) -> Result<Vec<Exit>> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let command = args.command.iter().try_fold(&root, |command, name| command.find_subcommand(name));
    let command = command
        .with_context(|| format!("there is no command `{}`. `flakehost --help` lists them", args.command.join(" ")))?;
    match &args.out {
        None => output::print_generated(&page(command)?)?,
        Some(folder) => {
            let pages = count(write_all(command, folder)?, "page");
            output::note(format_args!(
                "Wrote {pages} to {}. If it is on your MANPATH: man flakehost",
                folder.display()
            ));
        }
    }
    Ok(vec![])
}

fn write_all(command: &Command, folder: &Path) -> Result<usize> {
    output::write_file(&folder.join(Man::new(command.clone()).get_filename()), &page(command)?)?;
    command.get_subcommands().try_fold(1, |pages, below| Ok(pages + write_all(below, folder)?))
}

fn page(command: &Command) -> Result<String> {
    let mut text = Vec::new();
    let without_examples = command.clone().after_help(None);
    Man::new(without_examples).source(concat!("flakehost ", env!("CARGO_PKG_VERSION"))).render(&mut text)?;
    // The generator would fill the examples into one paragraph.
    let mut examples = Roff::new();
    examples.control("SH", ["USAGE"]).control("nf", []);
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines() {
        examples.text([roman(line)]);
    }
    Ok(String::from_utf8(text)? + &examples.control("fi", []).to_roff())
}
