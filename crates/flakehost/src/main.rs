//! The `flakehost` program: arguments, config and exit codes round the library crates.

mod audience;
mod batch;
mod cli;
mod commands;
mod config;
mod context;
mod exit;
mod files;
mod globals;
mod output;
mod plugins;
mod progress;
mod scoring;
mod shake;
mod suite;
#[cfg(unix)]
mod uvx;
mod values;

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser};
// The library holds the list of built-in plugins, and is linked only if it is named.
use flakehost as _;

use crate::cli::{Cli, Command};
use crate::context::Context;
use crate::exit::{Codes, Exit};

/// Reading reports is mostly small allocations, and the system's allocator would take a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(unix)]
    uvx::leave_its_environment();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return refuse_usage(&error),
    };
    output::choose_colour(&cli.globals);
    let mut codes = cli.globals.exit_codes(&Codes::default());
    run(cli, &mut codes).unwrap_or_else(|error| {
        output::error(format_args!("{error:#}"));
        codes.decide(&[Exit::Error])
    })
}

/// Prints help, or an error in the arguments. An error quotes what was typed, which may hold a secret.
fn refuse_usage(error: &clap::Error) -> ExitCode {
    let text = error.to_string();
    let Some(message) = text.strip_prefix("error: ") else { error.exit() };
    output::error(message.trim_end());
    Codes::default().decide(&[Exit::Error])
}

fn run(Cli { globals, command }: Cli, codes: &mut Codes) -> Result<ExitCode> {
    if let Some(dir) = &globals.directory {
        std::env::set_current_dir(dir).with_context(|| format!("cannot enter {} (-C)", dir.display()))?;
    }
    let command = match command {
        Command::External(words) => return commands::external::run(&words, &Cli::command()),
        Command::Own(command) => command,
    };
    anyhow::ensure!(!globals.wants_a_table() || matches!(*command, cli::Own::Export(_)), output::ONLY_EXPORT);
    if let Some(outcomes) = command.run_unloaded(&globals) {
        return Ok(codes.decide(&outcomes?));
    }
    let context = Context::load(globals)?;
    *codes = context.globals.exit_codes(&context.config.exit);
    Ok(codes.decide(&command.run(&context)?))
}
