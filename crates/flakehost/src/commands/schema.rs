//! `flakehost schema`: the JSON Schemas of the config and of each JSON document.

use anyhow::{Context as _, Result};
use flakehost_host::nearest;
use flakehost_report::json::kinds;
use serde_json::Value;

use crate::config::Config;
use crate::exit::Exit;
use crate::output;

const CONFIG: &str = "config";

/// Print the JSON Schema of .flake.toml, or of a command's JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  flakehost schema                 list the names
  flakehost schema config > flake.schema.json
  flakehost schema report          what run --json and analyze --json print")]
pub struct Args {
    /// `config`, or the KIND of a document's "flakehost/KIND/v1"
    name: Option<String>,
}

pub fn run(args: &Args) -> Result<Vec<Exit>> {
    let names: Vec<&str> = [CONFIG].into_iter().chain(kinds().iter().map(|kind| kind.name)).collect();
    let text = match args.name.as_deref().map(str::to_lowercase) {
        None => names.join("\n"),
        Some(name) => {
            let name = name.trim().trim_start_matches("flakehost/").trim_end_matches("/v1");
            let schema = schema(name).with_context(|| {
                let hint = nearest(name, names.iter().copied()).map(|name| format!(" Did you mean `{name}`?"));
                format!("there is no schema `{name}`.{} There are: {}", hint.unwrap_or_default(), names.join(", "))
            })?;
            serde_json::to_string_pretty(&schema)?
        }
    };
    output::print_generated(&(text + "\n")).map(|()| vec![])
}

fn schema(name: &str) -> Option<Value> {
    match name {
        CONFIG => {
            let mut schema = schemars::schema_for!(Config).to_value();
            schema["title"] = crate::config::FILE_NAME.into();
            Some(schema)
        }
        // These two commands print one kind of document.
        "run" | "analyze" => schema("report"),
        _ => kinds().iter().find(|kind| kind.name == name).map(|kind| (kind.schema)()),
    }
}
