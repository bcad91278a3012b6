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
use crate::{STATE_DIR, files, git, guard, source, write};

/// Deep enough for `module/build/test-results/test/TEST-a.xml`.
const DEPTH: usize = 6;
const FILE_BYTES: u64 = 256 << 20;
/// The clock that stamps files lags the precise one by up to this.
const LAG: Duration = Duration::from_millis(20);

/// Some files, as they were.
#[derive(Default)]
pub struct SavedReports {
    /// The project's root, whose leftovers get whatever a restore replaces.
    root: PathBuf,
    /// By their real paths.
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Suite<'_> {
    /// Of the files written since then: those that the command or its `reports` name, and any test report nearby.
    pub fn keep_reports(&self, since: Timestamp) -> SavedReports {
        let since = SystemTime::UNIX_EPOCH + since.as_duration().unsigned_abs().saturating_sub(LAG);
        let is_fresh = |path: &PathBuf| {
            let meta = path.metadata().ok().filter(|meta| meta.is_file() && meta.len() < FILE_BYTES);
            meta.and_then(|meta| meta.modified().ok()).is_some_and(|time| time >= since)
        };
        let read = |path: PathBuf| dunce::canonicalize(&path).ok().zip(fs::read(&path).ok());

        let mut named: Vec<PathBuf> =
            self.spec.reports.iter().flat_map(|glob| files::find(&self.spec.dir, glob)).flatten().collect();
        for site in self.sites() {
            let values = site.command.argv.iter().skip(1).filter_map(|word| word.rsplit('=').next());
            // A command names its sources too, and the user may be editing those.
            named.extend(values.map(|value| site.dir.join(value)).filter(|path| is_fresh(path) && !is_tracked(path)));
        }
        let found =
            documents(&self.spec.dir).filter(is_fresh).filter_map(read).filter(|(_, bytes)| self.is_report(bytes));
        let root = self.spec.dir.ancestors().find(|dir| dir.join(STATE_DIR).is_dir()).unwrap_or(&self.spec.dir);
        SavedReports {
            root: root.into(),
            files: named.into_iter().filter(is_fresh).filter_map(read).chain(found).collect(),
        }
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

fn is_tracked(file: &Path) -> bool {
    let args = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--", &file.to_string_lossy()];
    file.parent().is_some_and(|folder| git::run(folder, &args).is_ok())
}

impl SavedReports {
    /// Puts back each file that has changed. What it replaces is kept in the leftovers, and no link is followed.
    pub fn restore(self) -> Result<()> {
        let mut changed = self.files.iter().filter(|(path, old)| !fs::read(path).is_ok_and(|now| now == *old));
        changed.try_for_each(|(path, old)| {
            let restored = restore_file(&self.root, path, old);
            restored.with_context(|| format!("cannot put back {}, which a retry replaced", path.display()))
        })
    }
}

fn restore_file(root: &Path, path: &Path, old: &[u8]) -> Result<()> {
    // The path had no link in it when it was read, so any link in it now is new.
    let top = path.ancestors().last().unwrap_or(path);
    write::folder(top, path.parent().unwrap_or(top).strip_prefix(top)?)?;
    if path.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
        guard::keep_copy(root, path)?;
    }
    Ok(write::replace(path, old)?)
}
