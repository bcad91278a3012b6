//! Writes files at places that flakehost chooses, without following a link there.
//!
//! A checkout or a test can put a link anywhere, and writing through it would change a file that nobody named.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

/// Makes the folder `inside` under `base`, and returns it. It is an error if any part of `inside` is a link or a file.
pub fn folder(base: &Path, inside: impl AsRef<Path>) -> io::Result<PathBuf> {
    let mut path = base.to_owned();
    for part in inside.as_ref().components() {
        if !matches!(part, Component::Normal(_)) {
            return Err(io::Error::other(format!("{} leads out of {}", inside.as_ref().display(), base.display())));
        }
        path.push(part);
        match fs::create_dir(&path) {
            _ if is_folder(&path) => {}
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => return Err(io::Error::other(format!("{} is a link or a file. Move it away", path.display()))),
        }
    }
    Ok(path)
}

/// Writes a file whole or not at all. A link at `path` is itself replaced, and its target is left alone.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    replace_with(path, |file| file.write_all(bytes.as_ref()))
}

/// As [`replace`], with the content written by `fill`.
pub fn replace_with<T>(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    let mut fresh = temporary(path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new(".")))?;
    if let Some(old) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
        fresh.as_file().set_permissions(old.permissions())?;
    }
    let filled = fill(fresh.as_file_mut())?;
    fresh.persist(path)?;
    Ok(filled)
}

/// A temporary file with the permissions that any new file gets.
fn temporary(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".flakehost-").make_in(folder, |path| File::create_new(path))
}

/// Whether there is a real folder at `path`, and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_is_followed() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (inside, outside) = (inside.path(), outside.path());
        fs::write(outside.join("file"), "theirs").unwrap();
        symlink(outside, inside.join("folder")).unwrap();
        symlink(outside.join("file"), inside.join("file")).unwrap();

        assert!(folder(inside, "folder/new").is_err() && folder(inside, "../new").is_err());
        replace(&inside.join("file"), "ours").unwrap();

        assert_eq!(fs::read_to_string(inside.join("file")).unwrap(), "ours");
        assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "theirs");
        assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
    }
}
