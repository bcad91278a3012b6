//! Tells the reports that a run wrote from those that an earlier one left.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::files;

/// File times advance in ticks of up to this, so a rewrite within one would not show.
const TICK: Duration = Duration::from_millis(20);

/// The files that some globs match, each with the time of its last change.
pub struct Stamps(BTreeMap<PathBuf, Option<SystemTime>>);

impl Stamps {
    /// Looks before a run.
    pub fn before(dir: &Path, globs: &[String]) -> Result<Self> {
        let stamps = Self::now(dir, globs)?;
        let newest = stamps.0.values().flatten().max();
        std::thread::sleep(
            newest.map_or(Duration::ZERO, |time| TICK.saturating_sub(time.elapsed().unwrap_or_default())),
        );
        Ok(stamps)
    }

    fn now(dir: &Path, globs: &[String]) -> Result<Self> {
        let found = globs.iter().map(|glob| files::find(dir, glob)).collect::<Result<Vec<_>>>()?;
        Ok(Self(
            found.into_iter().flatten().map(|path| (changed(&path), path)).map(|(time, path)| (path, time)).collect(),
        ))
    }

    /// The files written since, and how many were not.
    pub fn fresh(&self, dir: &Path, globs: &[String]) -> Result<(Vec<PathBuf>, usize)> {
        let all = Self::now(dir, globs)?.0;
        let fresh: Vec<PathBuf> =
            all.iter().filter(|&(path, time)| self.0.get(path) != Some(time)).map(|(p, _)| p.clone()).collect();
        let stale = all.len() - fresh.len();
        Ok((fresh, stale))
    }
}

/// The status time where there is one, since a copy can keep its source's modification time.
fn changed(path: &Path) -> Option<SystemTime> {
    let meta = path.metadata().ok()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        Some(SystemTime::UNIX_EPOCH + Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?))
    }
    #[cfg(not(unix))]
    meta.modified().ok()
}
