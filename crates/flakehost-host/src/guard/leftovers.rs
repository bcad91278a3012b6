//! `.flake/leftovers/`: where everything that flakehost takes out of the user's way is kept. It is never pruned.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::copies::Digest;
use crate::{STATE_DIR, write};

const FOLDER: &str = "leftovers";

/// The folders `ID-1`, `ID-2` and so on. Each mirrors the project, and nothing in one is ever overwritten.
pub struct Leftovers {
    root: PathBuf,
    id: String,
    number: u32,
    /// Where each distinct version of a path is kept.
    versions: HashMap<(PathBuf, u128), PathBuf>,
}

impl Leftovers {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), id: crate::unique_id(), number: 1, versions: HashMap::new() }
    }

    /// A glob of the folders, if there are any.
    pub fn shown(&self) -> Option<String> {
        (1..=self.number)
            .any(|number| self.folder(number).exists())
            .then(|| format!("{STATE_DIR}/{FOLDER}/{}-*", self.id))
    }

    fn folder(&self, number: u32) -> PathBuf {
        self.root.join(STATE_DIR).join(FOLDER).join(format!("{}-{number}", self.id))
    }

    /// Has what is kept next go in a folder of its own.
    pub fn start_folder(&mut self) {
        self.number += u32::from(self.folder(self.number).exists());
    }

    /// A free place for a version of `path`.
    pub fn place(&mut self, path: &Path) -> io::Result<PathBuf> {
        let all = super::private_folder(&self.root, FOLDER)?;
        let free = |number: u32| {
            let inside = Path::new(&format!("{}-{number}", self.id)).join(path);
            write::folder(&all, inside.parent().unwrap_or(&inside))?;
            let place = all.join(inside);
            if place.symlink_metadata().is_ok() { Err(io::ErrorKind::AlreadyExists.into()) } else { Ok(place) }
        };
        free(self.number).or_else(|_| free(self.number + 1).inspect(|_| self.number += 1))
    }

    /// Moves whatever is at `path` here, and returns where. A link is moved, not followed.
    pub fn take(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let from = self.root.join(path);
        if from.symlink_metadata().is_err() {
            return Ok(None);
        }
        let place = self.place(path)?;
        rename(&from, &place).map(|()| Some(place))
    }

    /// Keeps these bytes as a version of `path`.
    pub fn keep(&mut self, path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let place = self.place(path)?;
        File::create_new(&place)?.write_all(bytes).map(|()| place)
    }

    /// Deletes the version at `place` if the same one is kept already, and returns where it is kept.
    pub fn deduplicate(&mut self, path: &Path, place: PathBuf) -> PathBuf {
        let Ok(hash) = digest(&place) else { return place };
        match self.versions.get(&(path.into(), hash)) {
            Some(earlier) if *earlier != place && digest(earlier).ok() == Some(hash) => {
                _ = remove(&place);
                let is_own = |folder: &&Path| !folder.ends_with(FOLDER) && fs::remove_dir(folder).is_ok();
                place.ancestors().skip(1).take_while(is_own).for_each(drop);
                earlier.clone()
            }
            _ => {
                self.versions.insert((path.into(), hash), place.clone());
                place
            }
        }
    }
}

/// Everything at and under `path`, with no link followed.
pub fn walk(path: &Path) -> WalkDir {
    WalkDir::new(path).follow_root_links(false)
}

fn digest(path: &Path) -> io::Result<u128> {
    let mut digest = Digest::default();
    for entry in walk(path).sort_by_file_name() {
        let entry = entry?;
        let (kind, target) = (entry.file_type(), fs::read_link(entry.path()).ok());
        let size = if kind.is_file() { Some(entry.metadata()?.len()) } else { None };
        write!(digest, "{:?}", (entry.path().strip_prefix(path), kind.is_dir(), size, target))?;
        if kind.is_file() {
            digest.add_file(entry.path())?;
        }
    }
    Ok(digest.finish())
}

fn remove(path: &Path) -> io::Result<()> {
    if write::is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

/// Moves a file, link or folder. Between file systems, nothing is deleted until all of it has been copied.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        moved => return moved,
    }
    for entry in walk(from) {
        let entry = entry?;
        let inside = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let copy = if entry.depth() == 0 { to.to_owned() } else { to.join(inside) };
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(copy),
            kind if kind.is_file() => fs::copy(entry.path(), copy).map(drop),
            _ => link(&fs::read_link(entry.path())?, &copy),
        }?;
    }
    remove(from)
}

pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, path);
    #[cfg(windows)]
    if path.with_file_name(target).is_dir() {
        std::os::windows::fs::symlink_dir(target, path)
    } else {
        std::os::windows::fs::symlink_file(target, path)
    }
}
