//! Where a ledger is shared: a git remote, by name or address, or a folder.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Store;
use super::folder::Folder;
use super::git::Git;
use crate::git;

const DEFAULT: &str = "origin";
const GIT_SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Debug, Clone)]
pub struct Remote {
    /// As the user gave it.
    name: String,
    place: Place,
    /// The project's root.
    root: PathBuf,
    /// Empty for a project at the top of its repository. Two projects of one can hold different tests with one id.
    folder: String,
    timeout: Duration,
}

#[derive(Debug, Clone)]
enum Place {
    Git(String),
    Folder(PathBuf),
}

impl Remote {
    /// The place that a person in the folder `from` names, or else `origin`, for the project at `root`. Each call to a
    /// git remote is ended after `timeout`.
    pub fn find(named: Option<&str>, root: &Path, from: &Path, timeout: Duration) -> Result<Self> {
        let name = named.map(str::trim).filter(|name| !name.is_empty()).unwrap_or(DEFAULT);
        let prefix = git::run(root, &["rev-parse", "--show-prefix"]).unwrap_or_default();
        let folder = match prefix.trim_end() {
            "" => String::new(),
            prefix => format!("project-{}/", flakehost_core::digest([prefix])),
        };
        Ok(Self { place: Place::of(name, root, from)?, name: name.into(), root: root.into(), folder, timeout })
    }

    pub(super) fn open(&self) -> Result<Box<dyn Store>> {
        Ok(match &self.place {
            Place::Git(remote) => Box::new(Git::open(&self.root, remote, &self.folder, self.timeout)?),
            Place::Folder(path) => Box::new(Folder::at(path.join(&self.folder))),
        })
    }
}

impl Place {
    fn of(name: &str, root: &Path, from: &Path) -> Result<Self> {
        let remotes = git::run(root, &["remote"]).unwrap_or_default();
        let (path, scheme) = (from.join(name), name.split_once("://").map(|(scheme, _)| scheme.to_lowercase()));
        // `git@host:path`, but not `C:\path`.
        let is_ssh = name.split_once(':').is_some_and(|(host, _)| host.len() > 1 && !host.contains(['/', '\\']));
        let is_repository = |path: &Path| path.join("HEAD").is_file() && path.join("objects").is_dir();
        if let Some(scheme) = &scheme {
            ensure!(
                GIT_SCHEMES.contains(&scheme.as_str()),
                "flakehost cannot reach a {scheme}:// address. Name a folder, and sync that with the service's own tool"
            );
        }
        Ok(match name {
            _ if remotes.lines().any(|remote| remote == name) || scheme.is_some() || is_ssh => Self::Git(name.into()),
            _ if is_repository(&path) => Self::Git(path.to_string_lossy().into()),
            // A mistyped repository is not to become a folder.
            _ if name.ends_with(".git") && !path.is_dir() => Self::Git(path.to_string_lossy().into()),
            _ if name.contains(['/', '\\']) || (path.is_dir() && name != DEFAULT) => Self::Folder(path),
            _ => bail!(
                "there is no git remote `{name}` to share the ledger through. Name another remote, or a folder such as ./shared"
            ),
        })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&flakehost_core::redact::secrets(&self.name))
    }
}
