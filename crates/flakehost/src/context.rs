//! What every command starts with: the project's root, its config and its plugins.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use flakehost_host::read::Reader;
use flakehost_host::registry::Registry;
use flakehost_report::Document;

use crate::cli::Globals;
use crate::config::{self, Config};
use crate::{output, plugins};

pub struct Context {
    pub globals: Globals,
    /// The working directory, after `-C`.
    pub dir: PathBuf,
    /// The folder of `.flake.toml`; else the repository's; else the working directory. `.flake/` is here.
    pub root: PathBuf,
    /// Where the config is, or would be.
    pub config_path: PathBuf,
    pub config: Config,
    pub registry: Registry,
}

impl Context {
    pub fn load(globals: Globals) -> Result<Self> {
        let dir = std::env::current_dir().and_then(dunce::canonicalize).context("cannot find the working directory")?;
        let config_path = match &globals.config {
            Some(path) => {
                dunce::canonicalize(path).with_context(|| format!("cannot open {} (--config)", path.display()))?
            }
            None => find_root(&dir).join(config::FILE_NAME),
        };
        let root = config_path.parent().unwrap_or(&dir).to_owned();
        let config = if config_path.exists() { Config::load(&config_path)? } else { Config::default() };
        let registry = plugins::load(&globals, &config, &root)?;
        Ok(Self { globals, dir, root, config_path, config, registry })
    }

    /// A reader that honours `--parser`.
    pub fn reader(&self) -> Result<Reader<'_>> {
        Reader::with_parser(&self.registry, self.globals.parser.as_deref())
    }

    /// Prints a command's result, and writes it to each `--write` file.
    pub fn emit(&self, document: &dyn Document) -> Result<()> {
        output::emit(&self.globals, document)
    }
}

/// The search for a config ends at the repository's root: one outside belongs to something else.
fn find_root(dir: &Path) -> &Path {
    let is_root = |folder: &&Path| folder.join(config::FILE_NAME).is_file() || folder.join(".git").exists();
    dir.ancestors().find(is_root).unwrap_or(dir)
}
