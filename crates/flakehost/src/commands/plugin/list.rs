//! `flakehost plugin list`.

use flakehost_host::registry::{Entry, Registry};
use flakehost_plugin::Hook;
use flakehost_report::json::Json;
use flakehost_report::{Document, Line, Page, Table};
use schemars::JsonSchema;
use serde::Serialize;

/// The plugins in use, in the order in which they are asked.
#[derive(Serialize, JsonSchema)]
pub struct List {
    plugins: Vec<Listed>,
}

flakehost_report::json_document!(List, "plugin-list");

#[derive(Serialize, JsonSchema)]
struct Listed {
    name: String,
    version: String,
    about: String,
    hooks: Vec<String>,
    priority: i32,
    /// `built in`, `.flake.toml`, or a library's path.
    origin: String,
}

impl List {
    pub fn of(registry: &Registry) -> Self {
        let word = |hook: &Hook| Some(serde_json::to_value(hook).ok()?.as_str()?.to_owned());
        let listed = |Entry { info, origin, .. }: &Entry| Listed {
            name: info.name.clone(),
            version: info.version.clone(),
            about: info.about.clone(),
            hooks: info.hooks.iter().filter(|&&hook| hook != Hook::Unknown).filter_map(word).collect(),
            priority: info.priority,
            origin: origin.to_string(),
        };
        Self { plugins: registry.entries().iter().map(listed).collect() }
    }
}

impl Document for List {
    fn page(&self) -> Page {
        let mut by_name: Vec<&Listed> = self.plugins.iter().collect();
        by_name.sort_by_key(|plugin| &plugin.name);
        let mut table = Table::new(&["Name", "Version", "Hooks", "Origin"]);
        for plugin in by_name {
            let cells = [&plugin.name, &plugin.version, &plugin.hooks.join(", "), &plugin.origin];
            table.row(cells.map(|cell| Line::new().text(cell)));
        }
        let mut page = Page::new();
        page.table(table);
        page
    }

    fn json(&self) -> String {
        self.to_json()
    }
}
