//! Builds the registry from the built-ins, the user's libraries and the config.

use std::path::Path;

use anyhow::Result;
use flakehost_host::registry::Registry;
use flakehost_plugin::Settings;

use crate::cli::Globals;
use crate::config::Config;

pub fn load(globals: &Globals, config: &Config, _root: &Path) -> Result<Registry> {
    let mut registry = Registry::built_in()?;
    // The marker goes to whichever parser stands in when no harness names a test.
    if let Some(marker) = globals.marker.as_ref().or(config.run.marker.as_ref()) {
        registry.configure("step-marker", &Settings::from_iter([("marker".into(), marker.as_str().into())]))?;
    }
    Ok(registry)
}
