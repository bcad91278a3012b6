//! `flakehost plugin`: list, write, check and install plugins.

mod check;
mod list;
mod new;

use std::path::PathBuf;

use anyhow::Result;
use flakehost_host::install;

use crate::context::Context;
use crate::exit::Exit;
use crate::globals::Globals;
use crate::output;

/// List, write, check and install plugins
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost plugin new rig --sdk ~/src/flakehost
  flakehost plugin check target/release/libflakehost_plugin_rig.so fixtures/*
  flakehost plugin install target/release/libflakehost_plugin_rig.so")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each plugin's name, version, hooks and origin
    #[command(after_help = "Example:\n  flakehost plugin list --json")]
    List,
    /// Write a crate with a small working plugin, in a new folder
    #[command(after_help = "Example:\n  flakehost plugin new rig --sdk ~/src/flakehost")]
    New(new::Args),
    /// Test a library against the promises that every plugin makes; exit 1 if it breaks one
    #[command(after_help = "Example:\n  flakehost plugin check target/debug/libflakehost_plugin_rig.so fixtures")]
    Check {
        /// The plugin's library
        library: PathBuf,
        /// Samples of the output that it reads, or folders of them
        fixtures: Vec<PathBuf>,
    },
    /// Copy a library to your plugin folder, so that every command loads it
    #[command(after_help = "Example:\n  flakehost plugin install target/release/libflakehost_plugin_rig.so")]
    Install {
        /// The plugin's library
        library: PathBuf,
    },
    /// Delete a library from your plugin folder
    #[command(after_help = "Example:\n  flakehost plugin remove rig")]
    Remove {
        /// The plugin's name
        name: String,
    },
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    run_unloaded(&context.globals, &args)
        .unwrap_or_else(|| context.emit(&list::List::of(&context.registry)).map(|()| vec![]))
}

/// Runs an action that needs no config and no plugins. These are the cure when one is missing or will not load, so
/// they must work then.
pub fn run_unloaded(globals: &Globals, args: &Args) -> Option<Result<Vec<Exit>>> {
    let done = match &args.action {
        Action::List => return None,
        Action::Check { library, fixtures } => return Some(check::run(globals, library, fixtures)),
        Action::New(args) => new::run(args),
        Action::Install { library } => install::install(library).map(|(info, path)| {
            output::note(format_args!("Installed {} {} as {}", info.name, info.version, path.display()))
        }),
        Action::Remove { name } => {
            install::remove(name).map(|path| output::note(format_args!("Removed {}", path.display())))
        }
    };
    Some(done.map(|()| vec![]))
}
