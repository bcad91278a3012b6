//! Locks and replaces files that several processes change, by whatever name each of them knows the file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Where a path leads when its links are followed, even if no file is there yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

/// Waits for the lock on a sidecar file, and holds it until the returned file is dropped.
pub(crate) fn lock(sidecar: &Path) -> io::Result<File> {
    let file = match File::options().write(true).create(true).truncate(false).open(sidecar) {
        // Another user made it. Locking needs no right to write.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => File::open(sidecar).map_err(|_| error)?,
        opened => opened?,
    };
    file.lock().map(|()| file)
}

/// Writes `scratch` and renames it to `path`, so that a reader or a crash sees all of the old or all of the new.
pub(crate) fn replace(path: &Path, scratch: &Path, bytes: &[u8]) -> io::Result<()> {
    // Whatever a killed process left there may be a link, which must not be written through.
    _ = fs::remove_file(scratch);
    let write = || -> io::Result<()> {
        let mut file = File::create_new(scratch)?;
        fs::metadata(path).map_or(Ok(()), |before| file.set_permissions(before.permissions()))?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    write().and_then(|()| fs::rename(scratch, path)).inspect_err(|_| _ = fs::remove_file(scratch))
}

/// One of the user's files, such as the config, which no other flakehost changes until this is dropped.
pub struct LockedFile {
    path: PathBuf,
    _lock: File,
}

impl LockedFile {
    /// Waits for the lock. The file need not exist.
    pub fn open(path: &Path) -> Result<Self> {
        let real = real_path(path);
        // A repository can hold a link to anywhere, and must not make flakehost create a file there.
        ensure!(real == path || real.exists(), "{} is a link to a file that does not exist. Remove it", path.display());
        // The sidecar is in the state folder, where git does not see it.
        let locked = crate::state_dir(real.parent().unwrap_or(&real)).and_then(|state| {
            Ok(lock(&state.join(real.file_name().unwrap_or_default()).with_added_extension("lock"))?)
        });
        Ok(Self { _lock: locked.with_context(|| format!("cannot change {}", path.display()))?, path: real })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's bytes, or none if it does not exist.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).with_context(|| format!("cannot read {}", self.path.display())),
        }
    }

    /// Replaces the file in one step. A link to it stays a link.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        crate::write::replace_with(&self.path, |file| file.write_all(bytes).and_then(|()| file.sync_all()))
            .with_context(|| format!("cannot change {}", self.path.display()))
    }
}
