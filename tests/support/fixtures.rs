//! The built-in plugins' folders and fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use flakehost_host::source;

use crate::support::repository;

pub struct Fixture {
    /// The plugin in whose folder it lies.
    pub owner: String,
    /// `OWNER/FILE`.
    pub label: String,
    /// Its text, as it was saved.
    pub raw: String,
    #[allow(dead_code, reason = "only one of the test binaries reads it")]
    pub path: PathBuf,
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

/// The names of the folders in plugins/.
pub fn folders() -> Vec<String> {
    children(&repository().join("plugins")).iter().filter(|path| path.is_dir()).map(|path| name(path)).collect()
}

pub fn all() -> Vec<Fixture> {
    let of = |owner: String| {
        let files = children(&repository().join("plugins").join(&owner).join("fixtures"));
        files.into_iter().filter(|path| path.is_file()).map(move |path| Fixture {
            label: format!("{owner}/{}", name(&path)),
            owner: owner.clone(),
            raw: source::decode(fs::read(&path).unwrap()),
            path,
        })
    };
    folders().into_iter().flat_map(of).collect()
}
