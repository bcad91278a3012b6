//! `flakehost ingest`: store reports and logs in the ledger.

use anyhow::{Result, bail};
use flakehost_core::{Environment, Run};
use flakehost_host::files::{Batch, shown};
use flakehost_host::ledger::Ingested;
use flakehost_host::{ci, revision};
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, json_document};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::exit::Exit;
use crate::files::{self, GroupBy};
use crate::values::parse_label;

/// Store reports and logs in the ledger, without running anything
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost ingest report.xml --commit HEAD --label os=linux
  flakehost ingest 'runs/*/*.xml' --group-by dir")]
pub struct Args {
    /// Reports and logs, or globs of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// The commit that was tested. Runs that name none are taken as one revision
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// Say where they ran, such as os=windows or py=3.12; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    label: Vec<(String, String)>,
    /// The named suite that they belong to
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Which files make one run
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    group_by: GroupBy,
}

/// What `ingest` stored.
#[derive(Serialize, JsonSchema)]
struct Stored {
    /// Runs that were new.
    stored: u64,
    /// Runs that the ledger had already.
    known: u64,
    ledger: String,
}

json_document!(Stored, "ingest");

pub fn run(context: &Context, args: Args) -> Result<Vec<Exit>> {
    let files = files::expand(context, &args.files)?;
    let mut template = Run::default();
    template.revision =
        args.commit.as_deref().map(|commit| revision::of_commit(&context.dir, commit.trim())).transpose()?;
    template.environment = Environment::default().labelled(args.label);
    template.environment.suite = args.suite;
    ci::describe(&mut template, &context.root);

    let batch = Batch { files: &files, grouping: args.group_by.into(), root: &context.root, template };
    let ledger = context.writable_ledger()?;
    let Ingested { stored, known, warnings, .. } = ledger.ingest(&batch, &context.reader()?)?;
    files::warn(&warnings);
    if stored + known == 0 {
        bail!(files::NO_RESULTS);
    }
    context.emit(&Stored { stored, known, ledger: shown(&ledger.path, &context.dir) })?;
    Ok(vec![])
}

impl Document for Stored {
    fn page(&self) -> Page {
        let known = if self.known > 0 { format!("; it had {} already", self.known) } else { String::new() };
        let mut page = Page::new();
        page.text(
            Line::from(format!("Stored {} in ", count(self.stored, "run"))).code(&self.ledger).text(known).text("."),
        );
        page.text("Next, score them:").command("flakehost analyze");
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
