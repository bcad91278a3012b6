//! `flakehost init`: write a config that works for this repository.

use anyhow::{Context as _, Result, bail, ensure};
use flakehost_host::command::CommandLine;
use flakehost_host::shared_file::LockedFile;
use flakehost_host::{files, git_ignore, guard, suggest, write};
use flakehost_report::json::Json;
use flakehost_report::{Document, Line, Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::FILE_NAME;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

/// Write a .flake.toml for this repository, and git-ignore .flake/
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost init
  flakehost init -- make check")]
pub struct Args {
    /// Replace an existing .flake.toml
    #[arg(long)]
    force: bool,
    /// The test command [default: worked out from the repository]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

/// What `init` wrote.
#[derive(Serialize, JsonSchema)]
struct Written {
    /// The command under `[run]`.
    command: String,
    /// The names of further suites that were found.
    suites: Vec<String>,
}

json_document!(Written, "init");

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let path = context.dir.join(FILE_NAME);
    let may_write = || {
        let is_free = args.force || path.symlink_metadata().is_err();
        ensure!(is_free, "{} exists already. Edit it, or replace it with --force", path.display());
        Ok(())
    };
    may_write()?;
    let mut found = match args.command.as_slice() {
        [] => suggest::commands(&context.registry, &context.dir)?,
        [script] => vec![(String::new(), script.clone())],
        words => vec![(String::new(), CommandLine::words(words).to_string())],
    };
    if found.is_empty() {
        bail!("found no tests in {}. Give their command, as in `flakehost init -- make test`", context.dir.display());
    }
    let (_, command) = found.remove(0);
    // A link is replaced, so the file that it leads to needs no lock.
    let _lock = (!path.is_symlink()).then(|| LockedFile::open(&path)).transpose()?;
    may_write()?;
    if path.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
        let kept = guard::keep_copy(&context.dir, &path)?;
        output::note(format_args!("The old {FILE_NAME} is kept as {}", files::shown(&kept, &context.dir)));
    }
    write::replace(&path, config(&command, &found)).with_context(|| format!("cannot write {}", path.display()))?;
    git_ignore::ignore_state_dir(&context.dir)?;
    context.emit(&Written { command, suites: found.into_iter().map(|(name, _)| name).collect() })?;
    Ok(vec![])
}

fn config(command: &str, suites: &[(String, String)]) -> String {
    let string = |text: &str| toml::Value::from(text).to_string();
    let suite = |(name, command): &(String, String)| {
        format!("\n# flakehost run --suite {name}\n[suite.{name}]\ncommand = {}\n", string(command))
    };
    format!(
        "\
# How flakehost runs this project's tests. `flakehost schema config` lists every key.

[run]
command = {}
runs = 10
# A run that takes longer is ended, and counts as crashed.
timeout = \"30m\"
{}
# Uncomment to report flaky tests without failing the build.
# [exit]
# flaky = 0

# Tests that a retry or a quarantine must never excuse; only * is special.
# [[never_flaky]]
# test = \"*billing*\"
",
        string(command),
        suites.iter().map(suite).collect::<String>()
    )
}

impl Document for Written {
    fn page(&self) -> Page {
        let mut page = Page::new();
        page.text(
            Line::from("Wrote ")
                .code(FILE_NAME)
                .text(" with the command ")
                .code(&self.command)
                .text(", and git-ignored ")
                .code(".flake/"),
        );
        if !self.suites.is_empty() {
            page.text(format!("Further suites, for --suite: {}.", self.suites.join(", ")));
        }
        page.text("Next, look for flaky tests:").command("flakehost run");
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
