//! The variables that a suite's command starts with, where they differ from this program's own.

use std::collections::{BTreeMap, BTreeSet};

use flakehost_plugin::drive::{EnvEdit, EnvMode};

/// The default changes nothing.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// Values in place of this program's own.
    inherited: BTreeMap<String, String>,
    /// Made after those of the harness's plugin, and like them also to a variable that the command itself sets.
    pub(super) edits: Vec<EnvEdit>,
}

impl Environment {
    pub fn new(inherited: BTreeMap<String, String>, edits: Vec<EnvEdit>) -> Self {
        Self { inherited, edits }
    }

    /// Every variable that it changes, with its value.
    pub fn variables(&self) -> Vec<(String, String)> {
        self.inherited.clone().into_iter().chain(self.after(&self.edits)).collect()
    }

    /// The variables that some edits name, with the values that they then have.
    pub(super) fn after(&self, edits: &[EnvEdit]) -> Vec<(String, String)> {
        let names: BTreeSet<&String> = edits.iter().map(|edit| &edit.name).collect();
        let before = |name: &String| self.inherited.get(name).cloned().or_else(|| std::env::var(name).ok());
        names.into_iter().filter_map(|name| Some((name.clone(), edited(name, before(name), edits)?))).collect()
    }
}

/// A variable's value after the edits, or none when no edit names it.
pub(super) fn edited(name: &str, value: Option<String>, edits: &[EnvEdit]) -> Option<String> {
    let mut own = edits.iter().filter(|edit| edit.name == name).peekable();
    own.peek()?;
    own.fold(value, |value, edit| match (edit.mode, value.filter(|value| !value.is_empty())) {
        (EnvMode::AppendWords, Some(old)) => Some(format!("{old} {}", edit.value)),
        (EnvMode::PrependPath, Some(old)) => {
            Some(format!("{}{}{old}", edit.value, if cfg!(windows) { ';' } else { ':' }))
        }
        _ => Some(edit.value.clone()),
    })
}
