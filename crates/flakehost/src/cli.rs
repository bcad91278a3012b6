//! The command line: the options that every command takes, and the list of commands.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::commands::*;
use crate::context::Context;
use crate::exit::{self, Exit};
use crate::output::{self, Format};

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

#[derive(Args, Default)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// Work as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Use this file instead of the nearest .flake.toml
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use this ledger instead of .flake/runs.jsonl
    #[arg(long, global = true, value_name = "FILE")]
    pub ledger: Option<PathBuf>,
    /// The form of the result on stdout [default: text]
    #[arg(long, global = true, ignore_case = true, overrides_with_all = ["json", "markdown"])]
    pub format: Option<Format>,
    /// Short for --format json
    #[arg(long, global = true, overrides_with_all = ["format", "markdown"])]
    pub json: bool,
    /// Short for --format md
    #[arg(long, global = true, overrides_with_all = ["format", "json"])]
    pub markdown: bool,
    /// Also write the result to a file, as text, md, json, html or junit; repeatable
    #[arg(long, global = true, value_name = "FORMAT=FILE", value_parser = output::parse_target)]
    pub write: Vec<(Format, PathBuf)>,
    /// Print no colour, as NO_COLOR does
    #[arg(long, global = true)]
    pub no_color: bool,
    /// Set an outcome's exit code, such as flaky=0; repeatable
    #[arg(long, global = true, value_name = "OUTCOME=CODE", value_parser = exit::parse_override)]
    pub exit: Vec<(Exit, u8)>,
    /// Fail on flaky, retried and broken tests, whatever the config says
    #[arg(long, global = true)]
    pub fail_on_flaky: bool,
    /// Read output with this plugin instead of detecting the harness
    #[arg(long, global = true, value_name = "NAME")]
    pub parser: Option<String>,
    /// The text that a script prints as each of its steps starts
    #[arg(long, global = true, value_name = "TEXT")]
    pub marker: Option<String>,
    /// Load a plugin library; repeatable
    #[arg(long = "plugin", global = true, value_name = "PATH")]
    pub plugins: Vec<PathBuf>,
    /// Say which plugins were used, and which commands were run
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Own(Box<Own>),
    #[command(external_subcommand)]
    External(Vec<OsString>),
}

/// Declares each command's name and module once. Its help is the doc comment of the module's `Args`.
macro_rules! commands {
    ($($variant:ident => $module:ident),* $(,)?) => {
        #[derive(Subcommand)]
        pub enum Own {
            $($variant($module::Args)),*
        }

        impl Own {
            pub fn run(self, context: &Context) -> Result<Vec<Exit>> {
                match self {
                    $(Self::$variant(args) => $module::run(context, args)),*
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
    Gate => gate,
    Quarantine => quarantine,
    Track => track,
    Verify => verify,
    Affected => affected,
    Plugin => plugin,
    Ledger => ledger,
    Export => export,
    Schema => schema,
    Completions => completions,
    Man => man,
}

impl Own {
    /// Runs a command that needs no config and no plugins, and so works when those are at fault.
    pub fn run_unloaded(&self, globals: &Globals) -> Option<Result<Vec<Exit>>> {
        match self {
            Self::Plugin(args) => plugin::run_unloaded(globals, args),
            Self::Schema(args) => Some(schema::print(args)),
            Self::Completions(args) => Some(completions::print(args)),
            Self::Man(args) => Some(man::print(args)),
            _ => None,
        }
    }
}

/// Reads `key=value`.
pub fn parse_label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
        _ => Err("write it as KEY=VALUE, such as py=3.12".into()),
    }
}

/// Reads a share, as `0.3` or `30%`.
pub fn parse_share(text: &str) -> Result<f64, String> {
    let (number, scale) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share =
        number.trim().parse::<f64>().ok().map(|number| number / scale).filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "write a number from 0 to 1, such as 0.3, or a percentage, such as 30%".into())
}

/// Reads a length of time. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    let spelled = if text.trim().parse::<f64>().is_ok() {
        format!("{}s", text.trim())
    } else {
        text.replace("S", "s").replace("H", "h")
    };
    match humantime::parse_duration(&spelled) {
        Ok(duration) if !duration.is_zero() && duration.as_secs() < u32::MAX.into() => Ok(duration),
        _ => Err(format!("`{text}` is not a length of time. Write one such as 90s, 10m or 1h 30m")),
    }
}
