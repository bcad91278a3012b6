//! Builds the registry from the built-ins, the user's libraries and the config.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use flakehost_host::registry::{Origin, Registry};
use flakehost_host::{declared, loader, nearest};
use flakehost_plugin::Settings;

use crate::config::Config;
use crate::globals::Globals;

pub fn load(globals: &Globals, config: &Config, _root: &Path) -> Result<Registry> {
    let mut registry = Registry::built_in()?;
    add_libraries(&mut registry, &globals.plugins)?;
    add_declared(&mut registry, config)?;
    check_names(&registry, config)?;

    let tables = config.plugins.settings.iter();
    let mut settings: BTreeMap<String, Settings> =
        tables.map(|(name, table)| (name.get_ref().to_ascii_lowercase(), table.clone())).collect();
    // The marker goes to whichever parser stands in when no harness names a test.
    if let Some(marker) = globals.marker.as_ref().or(config.run.marker.as_ref()) {
        settings.entry("step-marker".into()).or_default().insert("marker".into(), marker.as_str().into());
    }
    for (name, table) in settings.iter().filter(|(_, table)| !table.is_empty()) {
        registry.configure(name, table)?;
    }
    let disabled: HashSet<String> =
        config.plugins.disable.iter().map(|name| name.get_ref().0.to_ascii_lowercase()).collect();
    disabled.iter().try_for_each(|name| registry.disable(name))?;
    Ok(registry)
}

fn add_libraries(registry: &mut Registry, named: &[PathBuf]) -> Result<()> {
    let listed = loader::on_path(&std::env::var_os(loader::PATH_VARIABLE).unwrap_or_default())?;
    let mut seen = HashSet::new();
    let mut add = |path: &PathBuf| {
        // One file that is reached in two ways is one plugin.
        let is_new = seen.insert(dunce::canonicalize(path).unwrap_or_else(|_| path.clone()));
        if is_new { registry.add(loader::load(path)?, Origin::Library(path.clone())) } else { Ok(()) }
    };
    named.iter().chain(&listed).try_for_each(&mut add)?;
    // Under `docker --user` or `sudo -u`, HOME is often somebody else's, and closed. Nothing is installed there for us.
    let installed = loader::user_folder()?.filter(|folder| folder.is_dir());
    for path in installed.map_or(Ok(Vec::new()), |folder| loader::in_folder(&folder))? {
        let name = path.file_stem().unwrap_or_default().display();
        add(&path).map_err(|error| anyhow!("{error:#}\nTo uninstall it: flakehost plugin remove {name}"))?;
    }
    Ok(())
}

fn add_declared(registry: &mut Registry, config: &Config) -> Result<()> {
    for table in &config.parser {
        let error = |problem: &str| config.error_at(table.name.span(), problem);
        let parser = table.plugin().ok_or_else(|| error("this [[parser]] needs a pattern for `passed` or `failed`"))?;
        registry.add(Box::new(parser), Origin::Config).map_err(|problem| error(&problem.to_string()))?;
    }
    if !config.cause.is_empty() {
        let rules = config.cause.iter().map(|cause| cause.rule()).collect();
        registry.add(Box::new(declared::Causes(rules)), Origin::Config)?;
    }
    Ok(())
}

/// Every plugin that `[plugins]` names must be there.
fn check_names(registry: &Registry, config: &Config) -> Result<()> {
    let (plugins, loaded) = (&config.plugins, || registry.entries().iter().map(|entry| entry.info.name.as_str()));
    let required = plugins.require.iter().map(|name| ("requires", &name.get_ref().0, name.span()));
    let disabled = plugins.disable.iter().map(|name| ("disables", &name.get_ref().0, name.span()));
    let configured = plugins.settings.keys().map(|name| ("configures", name.get_ref(), name.span()));
    for (verb, name, span) in required.clone().chain(disabled.clone()).chain(configured) {
        if registry.named(name).is_err() {
            let hint = nearest(name, loaded()).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
            let cure = "To load a library, pass --plugin PATH or run `flakehost plugin install PATH`";
            return Err(
                config.error_at(span, &format!("this {verb} the plugin `{name}`, which is not loaded.{hint} {cure}"))
            );
        }
    }
    for (_, name, span) in disabled {
        if required.clone().any(|(_, other, _)| other.eq_ignore_ascii_case(name)) {
            return Err(config.error_at(span, &format!("this file both requires and disables `{name}`. Remove one")));
        }
    }
    Ok(())
}
