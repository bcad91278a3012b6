//! A cache of replies, as compressed files. Anything here may be lost: a missing or damaged entry is fetched again.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const KEPT_FOR: Duration = Duration::from_secs(120 * 24 * 60 * 60);

/// A folder of entries, or nothing at all (the default).
#[derive(Debug, Clone, Default)]
pub struct Cache {
    dir: Option<PathBuf>,
}

impl Cache {
    /// The cache under `FLAKEHOST_CACHE`, which may be `off`, or else under the user's cache folder.
    pub fn of_user() -> io::Result<Self> {
        match env::var_os("FLAKEHOST_CACHE").filter(|dir| !dir.is_empty()) {
            Some(dir) if dir == "off" => Ok(Self::default()),
            Some(dir) => Self::open(Path::new(&dir)),
            None => dirs::cache_dir().map_or(Ok(Self::default()), |dir| Self::open(&dir.join("flakehost"))),
        }
    }

    /// Opens the cache under a folder, and deletes the entries written more than 120 days ago.
    pub fn open(parent: &Path) -> io::Result<Self> {
        let dir = parent.join("github-v1");
        let mut builder = fs::DirBuilder::new();
        // It holds the logs of private repositories.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&dir)?;
        for entry in walkdir::WalkDir::new(&dir).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let written = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
            if written.and_then(|written| SystemTime::now().duration_since(written).ok()) > Some(KEPT_FOR) {
                fs::remove_file(entry.path()).ok();
            }
        }
        Ok(Self { dir: Some(dir) })
    }

    fn path(&self, kind: &str, key: &str) -> Option<PathBuf> {
        let name: String = Sha256::digest(key).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Some(self.dir.as_ref()?.join(kind).join(name + ".gz"))
    }

    pub(crate) fn bytes(&self, kind: &str, key: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        GzDecoder::new(fs::File::open(self.path(kind, key)?).ok()?).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// Writes by rename, so that an interrupted scan leaves whole entries. A full disk only costs requests later.
    pub(crate) fn keep_bytes(&self, kind: &str, key: &str, bytes: &[u8]) {
        let write = |path: PathBuf| -> io::Result<()> {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            let mut encoder = GzEncoder::new(tempfile::NamedTempFile::new_in(folder)?, Compression::fast());
            encoder.write_all(bytes)?;
            encoder.finish()?.persist(&path)?;
            Ok(())
        };
        self.path(kind, key).map(write);
    }

    pub(crate) fn value<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Option<T> {
        serde_json::from_slice(&self.bytes(kind, key)?).ok()
    }

    pub(crate) fn keep(&self, kind: &str, key: &str, value: &impl Serialize) {
        if let Ok(bytes) = serde_json::to_vec(value) {
            self.keep_bytes(kind, key, &bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_entries_are_pruned_and_damaged_ones_are_misses() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::open(dir.path()).unwrap();
        for key in ["old", "damaged", "fresh"] {
            cache.keep("logs", key, &key);
        }
        let old = fs::File::options().write(true).open(cache.path("logs", "old").unwrap()).unwrap();
        old.set_modified(SystemTime::now() - KEPT_FOR - Duration::from_secs(60)).unwrap();
        fs::write(cache.path("logs", "damaged").unwrap(), b"\x1f\x8b").unwrap();

        let cache = Cache::open(dir.path()).unwrap();
        let found = ["old", "damaged", "fresh"].map(|key| cache.value::<String>("logs", key));
        assert_eq!(found, [None, None, Some("fresh".into())]);
    }
}
