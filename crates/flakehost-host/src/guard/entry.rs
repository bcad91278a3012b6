//! What the guard records of one path.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub content: Content,
    pub stamp: Stamp,
    pub git: GitStatus,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Folder,
    File(Source),
    Link(Name),
    /// No copy is held: a folder that is not looked into, or a file that is too large or cannot be read.
    Unprotected,
}

/// Where a file's bytes can be had again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Blob(String),
    Copied { offset: u64, length: u64 },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum GitStatus {
    Tracked,
    Untracked,
    Ignored,
}

/// The metadata that changes when a file does. Times are nanoseconds since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub mode: u32,
    pub modified: u64,
    /// The status time where there is one, which a program cannot set back.
    pub changed: u64,
    pub identity: Identity,
}

/// Stays the same when a file is moved. Inodes are reused at once, so the time of birth is part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    pub born: u64,
}

impl Stamp {
    pub fn of(meta: &Metadata) -> Self {
        let nanoseconds = |time: io::Result<SystemTime>| {
            time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()).unwrap_or(0)
        };
        let modified = nanoseconds(meta.modified());
        #[cfg(unix)]
        let (inode, mode, changed) = {
            use std::os::unix::fs::MetadataExt;
            let changed = meta.ctime().saturating_mul(1_000_000_000).saturating_add(meta.ctime_nsec());
            (meta.ino(), meta.mode(), changed.try_into().unwrap_or(0))
        };
        #[cfg(not(unix))]
        let (inode, mode, changed) = (0, u32::from(meta.permissions().readonly()), modified);
        Self {
            size: meta.len(),
            mode,
            modified,
            changed,
            identity: Identity { inode, born: nanoseconds(meta.created()) },
        }
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        path.symlink_metadata().map(|meta| Self::of(&meta))
    }

    /// Gives a file or folder, which must not be a link, this stamp's permissions.
    pub fn apply_mode(&self, path: &Path) -> io::Result<()> {
        let mut permissions = path.metadata()?.permissions();
        #[cfg(unix)]
        std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, self.mode);
        #[cfg(not(unix))]
        permissions.set_readonly(self.mode != 0);
        fs::set_permissions(path, permissions)
    }
}

/// A path in JSON, which need not be Unicode.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Raw(OsString),
}

impl Name {
    pub fn of(path: &Path) -> Self {
        path.to_str().map_or_else(|| Self::Raw(path.into()), |text| Self::Text(text.into()))
    }

    pub fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Raw(raw) => raw.into(),
        }
    }
}

/// The tree that each run starts from, by path from the root. The root itself has no entry.
#[derive(Default)]
pub struct Baseline(BTreeMap<OsString, Entry>);

impl Baseline {
    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.0.get(path.as_os_str())
    }

    pub fn insert(&mut self, path: PathBuf, entry: Entry) {
        self.0.insert(path.into(), entry);
    }

    pub fn set_stamp(&mut self, path: &Path, stamp: Stamp) {
        self.0.get_mut(path.as_os_str()).into_iter().for_each(|entry| entry.stamp = stamp);
    }

    /// Everything inside a folder, each folder before its content.
    pub fn inside(&self, folder: &Path) -> impl Iterator<Item = (&Path, &Entry)> + use<'_> {
        let mut prefix = folder.as_os_str().to_owned();
        if !prefix.is_empty() {
            prefix.push(MAIN_SEPARATOR_STR);
        }
        (self.0.range(prefix.clone()..))
            .take_while(move |(path, _)| path.as_encoded_bytes().starts_with(prefix.as_encoded_bytes()))
            .map(|(path, entry)| (Path::new(path), entry))
    }

    /// Drops a path and everything inside it.
    pub fn forget(&mut self, path: &Path) {
        let inside: Vec<OsString> = self.inside(path).map(|(path, _)| path.into()).collect();
        inside.iter().for_each(|path| _ = self.0.remove(path));
        self.0.remove(path.as_os_str());
    }
}
