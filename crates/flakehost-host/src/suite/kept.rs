//! Saves the reports that a whole run wrote from being replaced by those of a run of a few tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use flakehost_plugin::Format;
use jiff::Timestamp;
use walkdir::{DirEntry, WalkDir};

use super::Suite;
use crate::read::Hints;
use crate::{files, source};

/// Deep enough for `module/build/test-results/test/TEST-a.xml`.
const DEPTH: usize = 6;
const FILE_BYTES: u64 = 256 << 20;
/// The clock that stamps files lags the precise one by up to this.
const LAG: Duration = Duration::from_millis(20);

/// Some files, as they were.
#[derive(Default)]
pub struct Kept(Vec<(PathBuf, Vec<u8>)>);

impl Suite<'_> {
    /// Of the files written since then: those that the command or its `reports` name, and any test report nearby.
    pub fn keep_reports(&self, since: Timestamp) -> Kept {
        let since = SystemTime::UNIX_EPOCH + since.as_duration().unsigned_abs().saturating_sub(LAG);
        let is_fresh = |path: &PathBuf| {
            let meta = path.metadata().ok().filter(|meta| meta.is_file() && meta.len() < FILE_BYTES);
            meta.and_then(|meta| meta.modified().ok()).is_some_and(|time| time >= since)
        };
        let read = |path: PathBuf| fs::read(&path).ok().map(|bytes| (path, bytes));

        let mut named: Vec<PathBuf> =
            self.spec.reports.iter().flat_map(|glob| files::find(&self.spec.dir, glob)).flatten().collect();
        for site in self.sites() {
            let values = site.command.argv.iter().skip(1).filter_map(|word| word.rsplit('=').next());
            named.extend(values.map(|value| site.dir.join(value)));
        }
        let found =
            documents(&self.spec.dir).filter(is_fresh).filter_map(read).filter(|(_, bytes)| self.is_report(bytes));
        Kept(named.into_iter().filter(is_fresh).filter_map(read).chain(found).collect())
    }

    fn is_report(&self, bytes: &[u8]) -> bool {
        let text = source::decode(bytes.to_vec());
        Format::of(&text) != Format::Log
            && self.reader.read(text, &Hints::default()).is_ok_and(|reading| reading.has_results())
    }
}

fn documents(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_foreign = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || name == "node_modules")
    };
    let entries = WalkDir::new(dir).max_depth(DEPTH).into_iter().filter_entry(move |entry| !is_foreign(entry));
    let paths = entries.flatten().map(DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|end| ["xml", "json", "trx"].iter().any(|known| end == *known)))
}

impl Kept {
    /// Puts back each file that has changed.
    pub fn restore(self) -> Result<()> {
        self.0.into_iter().filter(|(path, old)| !fs::read(path).is_ok_and(|now| now == *old)).try_for_each(
            |(path, old)| {
                let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, old));
                written.with_context(|| format!("cannot put back {}, which a retry replaced", path.display()))
            },
        )
    }
}
