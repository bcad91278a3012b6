//! `flakehost export`: the ledger as flat tables.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::ValueEnum;
use flakehost_report::export::{Encoding, Export, Table};
use flakehost_report::words::count;
use jiff::Timestamp;

use super::ledger;
use crate::context::Context;
use crate::exit::Exit;
use crate::globals::Format;
use crate::output;
use crate::scoring;
use crate::values::parse_since;

/// Write the ledger as flat tables, in CSV or JSON Lines
#[derive(clap::Args)]
#[command(after_help = "\
The tables are CSV, or JSON Lines with --format jsonl.

Examples:
  flakehost export failures > failures.csv
  flakehost export --out tables/shop --format jsonl")]
pub struct Args {
    /// The table to write [default with --out: all]
    #[arg(value_enum, ignore_case = true)]
    table: Option<Name>,
    /// Write each table to a file in this folder, instead of to stdout
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the `repository` column says [default: the git remote's OWNER/REPO, or the folder's name]
    #[arg(long, alias = "repo", value_name = "NAME")]
    repository: Option<String>,
    /// Only the runs within this age or since this date, such as 14d or 2027-02-01
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// A row for each run
    Runs,
    /// A row for each failed attempt
    Failures,
    /// A row for each test on each day
    Daily,
}

impl Name {
    fn table(self) -> (&'static str, Table) {
        match self {
            Self::Runs => ("runs", Table::Runs),
            Self::Failures => ("failures", Table::Failures),
            Self::Daily => ("daily", Table::Daily),
        }
    }
}

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    if args.table.is_none() && args.out.is_none() {
        bail!(
            "name a table (runs, failures or daily), or a folder for all three, as in `flakehost export --out tables`"
        );
    }
    let (extension, encoding) = encoding_of(context.globals.format())?;
    let mut files = Vec::new();
    for (format, path) in &context.globals.write {
        let name = args.table.context("--write takes one table. Name it, as in `flakehost export runs`")?;
        files.push((name.table().1, encoding_of(*format)?.1, path.clone()));
    }
    if let Some(folder) = &args.out {
        let names = if args.table.is_some() { args.table.as_slice() } else { Name::value_variants() };
        let tables = names.iter().map(|name| name.table());
        files.extend(tables.map(|(name, table)| (table, encoding, folder.join(name).with_extension(extension))));
    }

    ledger::existing(context)?;
    let history = context.whole_history()?;
    let export = Export {
        history: &history,
        analysis: &scoring::analyze(context, &history)?,
        repository: &args.repository.unwrap_or_else(|| repository(context)),
        since: args.since,
    };
    for (table, encoding, path) in files {
        let is_ledger = fs::canonicalize(&path).ok() == fs::canonicalize(context.ledger().path).ok();
        anyhow::ensure!(!is_ledger, "{} is the ledger itself. Export to another place", path.display());
        let is_named = context.globals.write.iter().any(|(_, named)| *named == path);
        let rows = write_file(&path, is_named, |file| export.write(table, encoding, file))?;
        output::note(format_args!("Wrote {} to {}", count(rows, "row"), path.display()));
    }
    if let (Some(name), None) = (args.table, &args.out) {
        output::print_table(&export, name.table().1, encoding)?;
    }
    Ok(vec![])
}

fn encoding_of(format: Format) -> Result<(&'static str, Encoding)> {
    match format {
        Format::Text | Format::Csv => Ok(("csv", Encoding::Csv)),
        Format::Json | Format::Jsonl => Ok(("jsonl", Encoding::JsonLines)),
        _ => bail!("`export` writes csv or jsonl. For a page, use `flakehost analyze`"),
    }
}

/// Only a path that the user named is written through, which may be a link or a device.
fn write_file(path: &Path, is_named: bool, write: impl FnOnce(&mut dyn Write) -> io::Result<u64>) -> Result<u64> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
        if is_named {
            write(&mut File::create(path)?)
        } else {
            flakehost_host::write::replace_with(path, |file| write(file))
        }
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn repository(context: &Context) -> String {
    let remote = flakehost_github::api::remotes(&context.dir).first().map(|(_, name)| name.to_string());
    let of_job = || std::env::var("GITHUB_REPOSITORY").ok().filter(|name| !name.is_empty());
    remote.or_else(of_job).unwrap_or_else(|| context.root.file_name().unwrap_or_default().to_string_lossy().into())
}
