//! The command line: the list of commands, how the help groups them, and which module runs each.

use std::ffi::OsString;

use anyhow::Result;
use clap::builder::Styles;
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
    help_template = grouped_help(),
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

/// The questions that bring a user here, each with its commands. A summary has to fit a line of 80 columns, so it is
/// shorter than the one in the command's own help.
const QUESTIONS: &[(&str, &[(&str, &str)])] = &[
    (
        "Which tests are flaky?",
        &[
            ("init", "Write a .flake.toml with this project's test command"),
            ("run", "Rerun the tests, and rank the flaky ones"),
            ("analyze", "Rank them from past runs, reports or logs, without running any"),
            ("scan", "Find them in a repository's GitHub Actions history"),
        ],
    ),
    (
        "Is this red build my fault?",
        &[
            ("why", "Say whether each failure of a CI run is real or flaky"),
            ("parse", "Show what failed in one log or report"),
        ],
    ),
    (
        "Why is this test flaky, and is it fixed?",
        &[
            ("diagnose", "Prove what triggers it, by experiment"),
            ("bisect", "Find the commit that made it flaky"),
            ("verify", "Run it often enough to believe a fix"),
        ],
    ),
    (
        "How does CI stay green meanwhile?",
        &[
            ("gate", "Run the tests, retry failures, and fail unless each is excused"),
            ("quarantine", "Excuse a test's known failures until it is fixed"),
            ("track", "Keep a GitHub issue for each flaky test"),
        ],
    ),
    ("Which tests can this change break?", &[("affected", "Run only those, and check that none was missed")]),
    (
        "How do we keep and share the history?",
        &[
            ("ledger", "Share, merge, prune and check the record of past runs"),
            ("ingest", "Add reports and logs to it"),
            ("export", "Write it as tables, in CSV or JSON Lines"),
        ],
    ),
    (
        "How do I extend and set up flakehost?",
        &[
            ("plugin", "List, write, check and install plugins"),
            ("schema", "Print the JSON Schema of .flake.toml, or of a command's JSON"),
            ("completions", "Print a completion script for your shell"),
            ("man", "Print a manual page, or write them all"),
            ("help", "Print this list, or the help of one command"),
        ],
    ),
];

/// The template of `flakehost --help`. clap itself can list commands under only one heading.
fn grouped_help() -> String {
    let styles = Styles::default();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let mut help = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (question, commands) in QUESTIONS {
        help += &format!("\n{heading}{question}{heading:#}\n");
        for (name, summary) in *commands {
            help += &format!("  {literal}{name:12}{literal:#} {summary}\n");
        }
    }
    help + &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}")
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

#[test]
fn the_help_has_every_command_under_one_question() {
    let mut root = Cli::command();
    root.build();
    let mut declared: Vec<&str> = root.get_subcommands().map(clap::Command::get_name).collect();
    let mut grouped: Vec<&str> = QUESTIONS.iter().flat_map(|(_, commands)| *commands).map(|(name, _)| *name).collect();
    declared.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(grouped, declared);
}
