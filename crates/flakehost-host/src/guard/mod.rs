//! Guards a project's files while tests run again and again, so that each run starts alike and the user loses nothing.
//!
//! - No bytes are deleted or overwritten unless a copy is held. What is in the way is moved to `.flake/leftovers/`.
//! - No link is followed when writing.
//! - The user's edits are left in place where they can be told from the tests' changes, and kept where they cannot.
//! - A journal lets [`recover`] finish for a process that was killed.
//!
//! Git supplies the tracked files, whatever their size. Its index, objects and branches are only read.

mod authorship;
mod copies;
mod entry;
mod journal;
mod leftovers;
mod links;
mod midway;
mod recovery;
mod repository;
mod summary;
#[cfg(all(test, unix))]
mod tests;
mod tree;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

pub(crate) use leftovers::Leftovers;
pub use links::refuse_foreign_links;
pub use midway::ChangedPath;
pub use recovery::recover;

use self::authorship::{Authorship, Change};
use self::entry::{Baseline, Content, Name};
use self::journal::{Journal, Lock, Record};
use self::repository::Listing;
use self::tree::{COPIED_BYTES, Tree, is_cache};
use crate::{files, write};

/// Call [`before_run`](Self::before_run) and [`after_run`](Self::after_run) round each run, and then
/// [`finish`](Self::finish). Runs may overlap: files are put back when the last of them ends.
pub struct Guard {
    /// None when the project cannot be guarded, and once the guard has finished.
    state: Mutex<Option<State>>,
    warnings: Vec<String>,
}

struct State {
    tree: Tree,
    journal: Journal,
    lock: Lock,
    authorship: Authorship,
    /// For each path that was put back, where its latest other version is kept. None stands for a deletion.
    displaced: HashMap<PathBuf, Option<PathBuf>>,
    /// The commit that was checked out when last looked at.
    head: Option<String>,
    running: u32,
    overlapped: bool,
}

impl Guard {
    /// Records the files under `root`, but for those in `exempt`, which the caller itself writes to.
    pub fn open(root: &Path, exempt: &[PathBuf]) -> Self {
        let mut warnings = Vec::new();
        let state = State::open(root, exempt, &mut warnings);
        warnings.extend(
            state.as_ref().err().map(|reason| format!("What the tests change will not be put back: {reason}.")),
        );
        Self { state: Mutex::new(state.ok()), warnings }
    }

    /// A guard that protects nothing.
    pub fn none() -> Self {
        Self { state: Mutex::new(None), warnings: Vec::new() }
    }

    /// What cannot be protected. Show it before the first run.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Takes whatever has changed since the last run for the user's, and as the state to return to.
    pub fn before_run(&self) -> Result<()> {
        self.state().as_mut().map_or(Ok(()), State::before_run).context(CANNOT_JOURNAL)
    }

    /// Puts back what the run changed. Runs of one `kind` are expected to change the same files, which is how the
    /// user's edits are told apart. Give none for a run that was cut short.
    pub fn after_run(&self, kind: Option<&str>) -> Result<()> {
        self.state().as_mut().map_or(Ok(()), |state| state.after_run(kind)).context(CANNOT_JOURNAL)
    }

    /// Ends the guard, and returns what the user should know.
    pub fn finish(&self) -> Vec<String> {
        self.state().take().map(State::finish).unwrap_or_default()
    }

    fn state(&self) -> MutexGuard<'_, Option<State>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const CANNOT_JOURNAL: &str = "cannot write the journal in .flake/guard. Check that the disk has room";

impl Drop for Guard {
    fn drop(&mut self) {
        self.finish();
    }
}

impl State {
    fn open(root: &Path, exempt: &[PathBuf], warnings: &mut Vec<String>) -> io::Result<Self> {
        let root = dunce::canonicalize(root)?;
        let shared = [Some(std::env::temp_dir()), std::env::home_dir()].into_iter().flatten();
        if shared.filter_map(|dir| dunce::canonicalize(dir).ok()).any(|dir| dir == root) || root.parent().is_none() {
            return Err(io::Error::other("other programs write in this folder too"));
        }
        let lock = Lock::take(&root)?.ok_or_else(|| io::Error::other("another flakehost is guarding this folder"))?;
        warnings.extend(recovery::recover_locked(&root, &lock)?);
        let (mut journal, copies) = Journal::create(&lock, &root)?;

        let own = exempt.iter().cloned().chain([std::env::temp_dir()]).chain(std::env::home_dir());
        let exempt: Vec<PathBuf> = own.filter_map(|path| outermost_new(&root, &path)).collect();
        journal.append(exempt.iter().map(|path| Record::Exempt(Name::of(path))))?;
        let tree = Tree::new(&root, exempt, Baseline::default(), copies);
        let (authorship, displaced) = Default::default();
        let head = repository::head(&root);
        let mut state = Self { tree, journal, lock, authorship, displaced, head, running: 0, overlapped: false };
        state.record(&[PathBuf::new()])?;
        warnings.extend(state.tree.unprotected());
        Ok(state)
    }

    /// Makes the present state of these paths the baseline.
    fn record(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let listing = Listing::read(&self.tree.root);
        for path in paths {
            self.tree.record(path, &listing);
            let baseline = &self.tree.baseline;
            let entries =
                baseline.get(path).map(|entry| (path.as_path(), entry)).into_iter().chain(baseline.inside(path));
            let records = entries.map(|(path, entry)| Record::Entry(Name::of(path), entry.clone()));
            self.journal.append([Record::Forget(Name::of(path))].into_iter().chain(records))?;
        }
        Ok(())
    }

    /// Leaves the user's edits in place. They may be a test's after all, so the earlier versions are kept.
    fn accept(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        self.tree.leftovers.start_folder();
        for path in paths {
            self.tree.summary.needs_copies |= self.tree.keep_baseline(path).is_err();
            self.tree.summary.edited.insert(path.clone());
        }
        self.record(paths)
    }

    fn before_run(&mut self) -> io::Result<()> {
        self.overlapped = self.running > 0;
        if !self.overlapped {
            let edits = self.tree.changes(Path::new(""));
            self.accept(&edits)?;
            edits.into_iter().for_each(|path| self.authorship.edited(path));
            self.journal.append([Record::Running(true)])?;
            self.journal.await_tick()?;
        }
        self.running += 1;
        Ok(())
    }

    fn after_run(&mut self, kind: Option<&str>) -> io::Result<()> {
        self.running = self.running.saturating_sub(1);
        if self.running > 0 {
            return Ok(());
        }
        let mut changes = self.tree.changes(Path::new(""));
        let committed = self.take_committed(&mut changes);
        self.accept(&committed)?;
        let changes =
            changes.into_iter().map(|path| Change { is_new: self.tree.baseline.get(&path).is_none(), path }).collect();
        let mut verdict = self.authorship.judge(kind.filter(|_| !self.overlapped), changes);
        // The user's edits go in the journal first, so that a recovery leaves them too.
        self.accept(&verdict.leave)?;
        for (path, place) in self.tree.put_back(&verdict.put_back) {
            self.displaced.insert(path, place);
        }
        verdict.give_back.retain(|path| self.give_back(path));
        self.record(&verdict.give_back)?;
        self.journal.append([Record::Running(false)])?;
        self.journal.await_tick()
    }

    /// Takes out the changes that a commit or a switch of branch accounts for. Those are the user's in any run.
    fn take_committed(&mut self, changes: &mut Vec<PathBuf>) -> Vec<PathBuf> {
        let root = &self.tree.root;
        let Some(now) = (!changes.is_empty()).then(|| repository::head(root)).flatten() else { return Vec::new() };
        let Some(before) = self.head.replace(now.clone()).filter(|before| *before != now) else { return Vec::new() };
        let with_folders = |commits: &[&str]| -> HashSet<PathBuf> {
            repository::differing(root, commits).iter().flat_map(|file| file.ancestors()).map(Path::to_owned).collect()
        };
        let (moved, edited) = (with_folders(&[&before, &now]), with_folders(&[&now]));
        changes.extract_if(.., |path| moved.contains(path) && !edited.contains(path)).collect()
    }

    fn give_back(&mut self, path: &Path) -> bool {
        self.tree.leftovers.start_folder();
        let is_given = self.displaced.get(path).is_some_and(|place| self.tree.swap(path, place.as_ref()).is_ok());
        if is_given {
            self.displaced.retain(|displaced, _| !displaced.starts_with(path));
            self.tree.summary.edited.insert(path.into());
        }
        is_given
    }

    fn finish(mut self) -> Vec<String> {
        if self.running > 0 {
            self.running = 1;
            // The files are put back before the journal is written to, and it is about to be deleted.
            _ = self.after_run(None);
        }
        let Self { mut tree, journal, lock, authorship, displaced, .. } = self;
        for (path, place) in displaced {
            if let Some(place) = place.filter(|_| authorship.is_doubtful(&path)) {
                tree.summary.doubtful.insert(path.clone(), place);
            }
            tree.note_put_back(path);
        }
        journal.close();
        tree.conclude(&lock)
    }
}

impl Tree {
    /// Sentences that name what has no copy. Caches are left out, since they can be made again.
    fn unprotected(&self) -> impl Iterator<Item = String> {
        let (mut folders, mut others) = (Vec::new(), Vec::new());
        for (path, _) in self.baseline.inside(Path::new("")).filter(|(_, entry)| entry.content == Content::Unprotected)
        {
            let (full, shown) = (self.root.join(path), files::shown(path, &self.root));
            if full.is_file() {
                others.push(shown);
            } else if full.is_dir() && !is_cache(&full) {
                folders.push(shown + "/");
            }
        }
        let too_large = format!("Not protected, being unreadable or beyond {} MB of copies", COPIED_BYTES >> 20);
        let skipped = "Not protected, being ignored, hidden or another repository";
        let outside = summary::sentence("Not protected, being outside the project", self.outside());
        summary::sentence(skipped, folders).into_iter().chain(summary::sentence(&too_large, others)).chain(outside)
    }

    /// What the tests can reach from the project: the rest of its repository, and the targets of its links.
    fn outside(&self) -> Vec<String> {
        let links = self.baseline.inside(Path::new("")).filter(|(_, entry)| matches!(entry.content, Content::Link(_)));
        let leaves =
            |link: &&Path| dunce::canonicalize(self.root.join(link)).is_ok_and(|to| !to.starts_with(&self.root));
        let targets = links.map(|(path, _)| path).filter(leaves);
        let targets = targets.map(|link| format!("the target of {}", files::shown(link, &self.root)));
        let rest = repository::is_subfolder(&self.root).then(|| "the rest of the repository".to_owned());
        rest.into_iter().chain(targets).collect()
    }

    fn note_put_back(&mut self, path: PathBuf) {
        if self.baseline.get(&path).is_some_and(|entry| entry.content != Content::Folder) {
            self.summary.put_back.insert(path);
        }
    }

    /// Clears away the new caches and the journal, and returns what the user should know.
    fn conclude(mut self, lock: &Lock) -> Vec<String> {
        let mut caches = std::mem::take(&mut self.caches);
        caches.retain(|path| self.baseline.get(path).is_none() && is_cache(&self.root.join(path)));
        self.put_back(&Vec::from_iter(caches));
        self.summary.ignored = self.new_ignored_files();
        if !self.summary.needs_copies || lock.set_aside(&mut self.leftovers).is_ok() {
            lock.clear();
        }
        self.summary.notes(&self.root, self.leftovers.shown())
    }
}

/// Copies a file that is about to be replaced to the leftovers of the project at `root`, and returns where.
pub fn keep_copy(root: &Path, file: &Path) -> Result<PathBuf> {
    let name = file.strip_prefix(root).ok().or(file.file_name().map(Path::new)).unwrap_or(file);
    let kept = std::fs::read(file).and_then(|bytes| Leftovers::new(root).keep(name, &bytes));
    kept.with_context(|| format!("cannot keep a copy of {}", file.display()))
}

/// A path from the root, or the outermost of its folders that does not exist yet. None if it is outside the root.
fn outermost_new(root: &Path, path: &Path) -> Option<PathBuf> {
    let outermost = path.ancestors().take_while(|path| !path.exists()).last().unwrap_or(path);
    let real = dunce::canonicalize(outermost.parent()?).ok()?.join(outermost.file_name()?);
    real.strip_prefix(root).ok().map(Path::to_owned)
}

/// A folder in the state folder for copies of the user's files. They may be secret, so git and other users get none.
fn private_folder(root: &Path, name: &str) -> io::Result<PathBuf> {
    let folder = write::folder(&crate::state_dir(root).map_err(|error| io::Error::other(format!("{error:#}")))?, name)?;
    let ignore = folder.join(".gitignore");
    if ignore.symlink_metadata().is_err() {
        #[cfg(unix)]
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        write::replace(&ignore, "*\n")?;
    }
    Ok(folder)
}
