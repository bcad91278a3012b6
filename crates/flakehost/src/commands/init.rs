//! `flakehost init`: write a config that works for this repository.

use anyhow::{Context as _, Result, bail, ensure};
use flakehost_host::command::CommandLine;
use flakehost_host::shared_file::LockedFile;
use flakehost_host::suggest::Proposal;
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
    /// The command under `[run]`, or that of the first suite when `[run]` has none.
    command: String,
    /// The names of further suites that were found.
    suites: Vec<String>,
    /// The CI file that the command was taken from.
    source: Option<String>,
    /// What keeps a command from starting here.
    missing: Vec<Missing>,
    #[serde(skip)]
    has_main: bool,
}

#[derive(Serialize, JsonSchema)]
struct Missing {
    command: String,
    what: String,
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
    let (registry, dir) = (&context.registry, &context.dir);
    let found = match args.command.as_slice() {
        [] => suggest::suites(registry, dir)?,
        [script] => vec![Proposal::of(registry, dir, script)?],
        words => vec![Proposal::of(registry, dir, CommandLine::words(words).as_str())?],
    };
    if found.is_empty() {
        bail!("found no tests in {}. Give their command, as in `flakehost init -- make test`", dir.display());
    }
    // No package of several is the main one, so `flakehost run` runs them all.
    let has_main = found.len() == 1 || found[0].dir.is_none();
    let (main, named) = found.split_at(has_main.into());
    // A link is replaced, so the file that it leads to needs no lock.
    let _lock = (!path.is_symlink()).then(|| LockedFile::open(&path)).transpose()?;
    may_write()?;
    if path.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
        let kept = guard::keep_copy(&context.dir, &path)?;
        output::note(format_args!("The old {FILE_NAME} is kept as {}", files::shown(&kept, &context.dir)));
    }
    write::replace(&path, config(main.first(), named)).with_context(|| format!("cannot write {}", path.display()))?;
    git_ignore::ignore_state_dir(&context.dir)?;
    let missing = found.iter().flat_map(|suite| suite.missing.iter().map(|what| (suite.command.clone(), what.clone())));
    context.emit(&Written {
        command: found[0].command.clone(),
        suites: named.iter().map(|suite| suite.name.clone()).collect(),
        source: found[0].source.clone(),
        missing: missing.map(|(command, what)| Missing { command, what }).collect(),
        has_main,
    })?;
    Ok(vec![])
}

fn config(main: Option<&Proposal>, named: &[Proposal]) -> String {
    let string = |text: &str| toml::Value::from(text).to_string();
    let keys = |Proposal { command, dir, .. }: &Proposal| {
        let dir = dir.as_ref().map(|dir| format!("dir = {}\n", string(dir))).unwrap_or_default();
        format!("command = {}\n{dir}", string(command))
    };
    let suite = |suite: &Proposal| format!("\n# flakehost run --suite {0}\n[suite.{0}]\n{1}", suite.name, keys(suite));
    format!(
        "\
# How flakehost runs this project's tests. `flakehost schema config` lists every key.

[run]
{}runs = 10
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
        main.map(keys).unwrap_or_default(),
        named.iter().map(suite).collect::<String>()
    )
}

impl Document for Written {
    fn page(&self) -> Page {
        let mut page = Page::new();
        let wrote = Line::from("Wrote ").code(FILE_NAME);
        let wrote = match (&self.source, self.has_main) {
            (_, false) => wrote.text(format!(" with the suites {}", self.suites.join(", "))),
            (Some(file), _) => wrote.text(" with the command ").code(&self.command).text(" from ").code(file),
            (None, _) => wrote.text(" with the command ").code(&self.command),
        };
        page.text(wrote.text(", and git-ignored ").code(".flake/"));
        if self.has_main && !self.suites.is_empty() {
            page.text(format!("Further suites, for --suite or --all-suites: {}.", self.suites.join(", ")));
        }
        for Missing { command, what } in &self.missing {
            page.text(Line::new().code(command).text(format!(" cannot start yet: {what}.")));
        }
        let first = if self.missing.is_empty() { "Next" } else { "Install what is missing. Then" };
        page.text(format!("{first}, look for flaky tests:")).command("flakehost run");
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
