//! Asks the plugins how a project's tests are run.

use std::cmp::Reverse;
use std::path::Path;

use flakehost_plugin::{Confidence, Hook};
use walkdir::WalkDir;

use crate::registry::{Fault, Registry};
use crate::{files, suite};

const DEPTH: usize = 4;
const FILES: usize = 20_000;
/// Other people's code, and what builds leave.
const SKIPPED: [&str; 6] = ["node_modules", "target", "vendor", "venv", "build", "dist"];

/// Each likely test command with its plugin's name, the likeliest first.
pub fn commands(registry: &Registry, dir: &Path) -> Result<Vec<(String, String)>, Fault> {
    let is_skipped = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0
            && entry.file_type().is_dir()
            && (SKIPPED.contains(&&*name) || (name.starts_with('.') && name != ".config"))
    };
    let entries = WalkDir::new(dir)
        .max_depth(DEPTH)
        .sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned()));
    let entries = entries
        .into_iter()
        .filter_entry(|entry| !is_skipped(entry))
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let names: Vec<String> = entries.take(FILES).map(|entry| files::shown(entry.path(), dir)).collect();

    let mut found = Vec::new();
    for entry in registry.with_hook(Hook::Suggest) {
        let mut project = suite::project(entry, dir);
        project.files = names.clone();
        found.extend(
            entry.call(|plugin| plugin.suggest(&project))?.map(|suggestion| (entry.info.name.clone(), suggestion)),
        );
    }
    found.sort_by_key(|(_, suggestion)| Reverse(suggestion.confidence));
    let mut commands: Vec<(String, String)> = Vec::new();
    for (name, suggestion) in found {
        let is_new = commands.iter().all(|(_, command)| *command != suggestion.command);
        if commands.is_empty() || (is_new && suggestion.confidence == Confidence::Sure) {
            commands.push((name, suggestion.command));
        }
    }
    Ok(commands)
}
