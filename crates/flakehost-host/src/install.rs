//! Installs plugin libraries in the user's folder, and removes them. An installed library's file is named for its plugin.

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use flakehost_plugin::Info;

use crate::loader;
use crate::registry::{Origin, Registry};

fn folder() -> Result<PathBuf> {
    loader::user_folder()?.with_context(|| format!("you have no home folder. Set {}", loader::FOLDER_VARIABLE))
}

/// Returns what the plugin says of itself, and where it is now.
pub fn install(library: &Path) -> Result<(Info, PathBuf)> {
    let plugin = loader::load(library)?;
    let info = plugin.info();
    // A library that the registry would refuse would stop every later command.
    Registry::built_in()?.add(plugin, Origin::Library(library.to_owned()))?;
    let folder = folder()?;
    let installed = folder.join(format!("{}.{DLL_EXTENSION}", info.name));
    let copy = || -> Result<()> {
        fs::create_dir_all(&folder)?;
        // Writing over a library would crash a flakehost that has it loaded; a rename leaves it the old file.
        let fresh = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
        fs::copy(library, &fresh)?;
        Ok(fresh.persist(&installed)?)
    };
    copy().with_context(|| format!("cannot write {}", installed.display()))?;
    Ok((info, installed))
}

/// Returns the file that was deleted.
pub fn remove(name: &str) -> Result<PathBuf> {
    let folder = folder()?;
    let installed = loader::in_folder(&folder)?;
    let stem = |path: &PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let Some(library) = installed.iter().find(|path| stem(path) == name) else {
        let names: Vec<String> = installed.iter().map(stem).collect();
        let holds = if names.is_empty() { "no plugin".to_owned() } else { names.join(", ") };
        bail!(
            "`{name}` is not installed: {} holds {holds}. To leave out a built-in, disable it in .flake.toml",
            folder.display()
        );
    };
    fs::remove_file(library).with_context(|| format!("cannot delete {}", library.display()))?;
    Ok(library.clone())
}
