//! The options that every command takes.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::exit::{self, Codes, Exit};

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
    #[arg(long, global = true, value_name = "FORMAT=FILE", value_parser = parse_target)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    #[value(alias = "markdown")]
    Md,
    Json,
    Html,
    Junit,
    Csv,
    Jsonl,
}

impl Globals {
    /// The exit codes, with `--exit` and `--fail-on-flaky` applied.
    pub fn exit_codes(&self, configured: &Codes) -> Codes {
        let codes = configured.overridden(&self.exit);
        if self.fail_on_flaky { codes.failing_on_flaky() } else { codes }
    }

    /// Whether stdout or a `--write` file is to be a flat table.
    pub fn wants_a_table(&self) -> bool {
        let mut formats = self.write.iter().map(|(format, _)| *format).chain([self.format()]);
        formats.any(|format| matches!(format, Format::Csv | Format::Jsonl))
    }

    /// The form of stdout.
    pub fn format(&self) -> Format {
        match self.format {
            _ if self.json => Format::Json,
            _ if self.markdown => Format::Md,
            format => format.unwrap_or(Format::Text),
        }
    }
}

/// Reads `json=FILE`.
fn parse_target(text: &str) -> Result<(Format, PathBuf), String> {
    let read = text.split_once('=').filter(|(_, file)| !file.is_empty());
    read.and_then(|(format, file)| Some((Format::from_str(format, true).ok()?, file.into())))
        .ok_or_else(|| "write it as FORMAT=FILE, with one of: text, md, json, html, junit".into())
}
