//! The command line: the list of commands, and which module runs each.

use std::ffi::OsString;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::context::Context;
use crate::exit::Exit;
use crate::globals::Globals;

/// Find flaky tests, prove what triggers them, and keep CI green without hiding real bugs.
#[derive(Parser)]
#[command(
    name = "flakehost",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  flakehost init                          write a .flake.toml for this repository
  flakehost run -n 20 -- make test        rerun a suite, and rank its flaky tests
  flakehost analyze 'reports/**/*.xml'    score reports that you already have

Exit codes: 0 clean, 1 broken or crashed, 2 error, 3 flaky or unclear, 130 interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Own(Box<Own>),
    #[command(external_subcommand)]
    External(Vec<OsString>),
}

/// Declares each command's name and module once. Its help is the doc comment of the module's `Args`. Those after
/// the semicolon never need a project.
macro_rules! commands {
    ($($variant:ident => $module:ident,)* ; $($standalone:ident => $standalone_module:ident,)*) => {
        #[derive(Subcommand)]
        pub enum Own {
            $($variant($module::Args),)*
            $($standalone($standalone_module::Args),)*
        }

        impl Own {
            pub fn run(self, context: &Context) -> Result<Vec<Exit>> {
                match self {
                    $(Self::$variant(args) => $module::run(context, args),)*
                    $(Self::$standalone(_))|* => unreachable!("`run_unloaded` has run it"),
                }
            }
        }
    };
}

commands! {
    Init => init,
    Run => run,
    Analyze => analyze,
    Ingest => ingest,
    Parse => parse,
    Scan => scan,
    Why => why,
    Diagnose => diagnose,
    Bisect => bisect,
    Gate => gate,
    Quarantine => quarantine,
    Track => track,
    Verify => verify,
    Affected => affected,
    Plugin => plugin,
    Ledger => ledger,
    Export => export,
    ;
    Schema => schema,
    Completions => completions,
    Man => man,
}

impl Own {
    /// Runs a command that needs no config and no plugins, and so works when those are at fault.
    pub fn run_unloaded(&self, globals: &Globals) -> Option<Result<Vec<Exit>>> {
        match self {
            Self::Plugin(args) => plugin::run_unloaded(globals, args),
            Self::Schema(args) => Some(schema::run(args)),
            Self::Completions(args) => Some(completions::run(args, Cli::command())),
            Self::Man(args) => Some(man::run(args, Cli::command())),
            _ => None,
        }
    }
}
