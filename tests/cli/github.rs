//! `scan`, `why` and `track`, and the client under them, against a stand-in for GitHub.

#[path = "../support/github/mod.rs"]
pub mod stand_in;

mod affected_report;
mod client;
mod faults;
mod flakes;
mod scan;
mod track;
mod why;
mod why_acts;

use serde_json::Value;
use stand_in::GitHub;

use crate::support::Project;

/// A stand-in, and a checkout of its repository.
fn checkout() -> (GitHub, Project) {
    let github = GitHub::start();
    let project = github.serve(Project::new());
    project.commit();
    project.sh("git remote add origin git@github.com:acme/shop.git").expect(0);
    (github, project)
}

/// These fields of each item of a JSON array, as one line an item.
fn lines(items: &Value, fields: &[&str]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let line = |item: &Value| fields.iter().map(|field| word(&item[field])).collect::<Vec<_>>().join(" ");
    items.as_array().unwrap().iter().map(line).collect()
}
