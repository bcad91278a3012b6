//! Compares a project's files with their baseline, and puts them back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::copies::Copies;
use super::entry::{Baseline, Content, Entry, GitStatus, Name, Source, Stamp};
use super::leftovers::{Leftovers, link, walk};
use super::repository::{self, Listing};
use super::summary::Summary;
use crate::{STATE_DIR, write};

/// Files that git does not hold are copied, smallest first, up to this much in all.
pub const COPIED_BYTES: u64 = 512 << 20;

/// All paths but `root` are from the root.
pub struct Tree {
    pub root: PathBuf,
    pub exempt: Vec<PathBuf>,
    pub baseline: Baseline,
    pub copies: Copies,
    pub leftovers: Leftovers,
    pub summary: Summary,
    /// New folders that are tagged as caches. They stay until the end, since they make later runs quicker.
    pub caches: BTreeSet<PathBuf>,
    /// Whether git ignores each new path that has been seen.
    is_ignored: HashMap<PathBuf, bool>,
}

/// Paths that were put back, each with the place of what was found there.
pub type Displaced = Vec<(PathBuf, Option<PathBuf>)>;

impl Tree {
    pub fn new(root: &Path, exempt: Vec<PathBuf>, baseline: Baseline, copies: File) -> Self {
        Self {
            root: root.into(),
            exempt,
            baseline,
            copies: Copies::new(root, copies),
            leftovers: Leftovers::new(root),
            summary: Summary::default(),
            caches: BTreeSet::new(),
            is_ignored: HashMap::new(),
        }
    }

    /// Calls `visit` on `start` and what is inside it. It looks into a folder when `visit` returns true.
    fn visit(&self, start: &Path, mut visit: impl FnMut(&Path, &Metadata) -> bool) {
        let is_root = start.as_os_str().is_empty();
        let mut entries = walk(&if is_root { self.root.clone() } else { self.root.join(start) })
            .follow_root_links(is_root)
            .min_depth(usize::from(is_root))
            .into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let Ok(path) = entry.path().strip_prefix(&self.root) else { continue };
            let is_exempt = [".git", STATE_DIR].iter().any(|name| entry.file_name() == *name)
                || self.exempt.iter().any(|exempt| exempt.as_os_str() == path.as_os_str());
            let enters = !is_exempt && entry.metadata().is_ok_and(|meta| visit(path, &meta));
            if entry.file_type().is_dir() && !enters {
                entries.skip_current_dir();
            }
        }
    }

    /// Makes what is now at and under `start` the baseline.
    pub fn record(&mut self, start: &Path, listing: &Listing) {
        let (mut entries, mut to_copy) = (Vec::new(), Vec::new());
        self.visit(start, |path, meta| {
            let (git, stamp) = (listing.status(path), Stamp::of(meta));
            let content = if meta.is_dir() && self.is_watched(path, git) {
                Content::Folder
            } else if meta.is_symlink() {
                fs::read_link(self.root.join(path)).map_or(Content::Unprotected, |to| Content::Link(Name::of(&to)))
            } else if let Some(id) = listing.blob(path, meta.len()).filter(|_| meta.is_file()) {
                Content::File(Source::Blob(id.into()))
            } else {
                to_copy.extend(meta.is_file().then_some((meta.len(), entries.len())));
                Content::Unprotected
            };
            let enters = content == Content::Folder;
            entries.push((path.to_owned(), Entry { content, stamp, git }));
            enters
        });
        to_copy.sort_unstable();
        let mut bytes = self.copies.bytes();
        for (size, at) in to_copy {
            bytes = bytes.saturating_add(size);
            let (path, entry) = &mut entries[at];
            if bytes <= COPIED_BYTES {
                entry.content = self.copies.add(&self.root.join(path)).map_or(Content::Unprotected, Content::File);
            }
        }
        self.baseline.forget(start);
        entries.into_iter().for_each(|(path, entry)| self.baseline.insert(path, entry));
    }

    /// Folders of dependencies, build output and tools' state are too large, and too busy, to put back.
    fn is_watched(&self, folder: &Path, git: GitStatus) -> bool {
        let is_hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let full = self.root.join(folder);
        let is_wanted = git == GitStatus::Tracked || (git == GitStatus::Untracked && !is_hidden && !is_cache(&full));
        is_wanted && !full.join(".git").exists() && fs::read_dir(full).is_ok()
    }

    /// The paths inside `folder` that differ from the baseline. A folder that differs stands for all that is in it.
    pub fn changes(&mut self, folder: &Path) -> Vec<PathBuf> {
        let (mut changed, mut present, mut entered) = (Vec::new(), HashSet::new(), HashSet::from([folder.to_owned()]));
        self.visit(folder, |path, meta| {
            if path.as_os_str() == folder.as_os_str() {
                return true;
            }
            let (entry, now) = (self.baseline.get(path), Stamp::of(meta));
            let is_same = entry.is_some_and(|Entry { content, stamp, .. }| match content {
                Content::Folder => meta.is_dir() && now.mode == stamp.mode,
                Content::Unprotected if !meta.is_file() => now.identity == stamp.identity,
                Content::Unprotected => Stamp { changed: stamp.changed, ..now } == *stamp,
                Content::File(_) | Content::Link(_) => now == *stamp,
            });
            let enters = is_same && entry.is_some_and(|entry| entry.content == Content::Folder);
            present.insert(path.as_os_str().to_owned());
            changed.extend((!is_same).then(|| path.to_owned()));
            entered.extend(enters.then(|| path.to_owned()));
            enters
        });
        let missing = self.baseline.inside(folder).map(|(path, _)| path).filter(|path| {
            !present.contains(path.as_os_str()) && path.parent().is_some_and(|parent| entered.contains(parent))
        });
        changed.extend(missing.map(Path::to_owned));
        changed.sort();

        let is_unknown = |path: &&PathBuf| self.baseline.get(path).is_none() && !self.is_ignored.contains_key(*path);
        let unknown: Vec<&PathBuf> = changed.iter().filter(is_unknown).collect();
        let ignored = repository::ignored(&self.root, unknown.iter().map(|path| path.as_path()));
        self.is_ignored.extend(unknown.into_iter().map(|path| (path.clone(), ignored.contains(path))));
        let mut open_files = None;
        changed.retain(|path| self.matters(path) && !self.is_in_use(path, &mut open_files));
        changed
    }

    /// The files that have appeared, and stay because git ignores them.
    pub fn new_ignored_files(&self) -> BTreeSet<PathBuf> {
        let is_left = |path: &&PathBuf| self.baseline.get(path).is_none() && self.root.join(path).is_file();
        self.is_ignored.iter().filter_map(|(path, ignored)| ignored.then_some(path)).filter(is_left).cloned().collect()
    }

    fn matters(&mut self, path: &Path) -> bool {
        let full = self.root.join(path);
        let Some(Entry { content, stamp, git }) = self.baseline.get(path) else {
            if self.is_ignored.get(path) == Some(&true) {
                return false;
            }
            let is_cache = write::is_folder(&full) && is_cache(&full);
            self.caches.extend(is_cache.then(|| path.to_owned()));
            return !is_cache;
        };
        let Ok(meta) = full.symlink_metadata() else { return true };
        let now = Stamp::of(&meta);
        // Our own output may be going to such a file.
        let is_log =
            *git != GitStatus::Tracked && (stamp.size == 0 || path.extension().is_some_and(|end| end == "log"));
        let is_same = match content {
            Content::File(_) if is_log && now.identity == stamp.identity && now.size > stamp.size => return false,
            Content::File(source) => {
                meta.is_file() && (now.size, now.mode) == (stamp.size, stamp.mode) && self.copies.matches(source, &full)
            }
            Content::Link(target) => fs::read_link(&full).is_ok_and(|now| now == target.path()),
            Content::Folder | Content::Unprotected => false,
        };
        if is_same {
            self.baseline.set_stamp(path, now);
        }
        !is_same
    }

    /// Replacing a file under a program that is writing to it, such as a database, would damage it.
    fn is_in_use(&mut self, path: &Path, open_files: &mut Option<HashSet<PathBuf>>) -> bool {
        let is_tracked = self.baseline.get(path).is_some_and(|entry| entry.git == GitStatus::Tracked);
        let is_open = !is_tracked && open_files.get_or_insert_with(open_for_writing).contains(&self.root.join(path));
        self.summary.in_use.extend(is_open.then(|| path.to_owned()));
        is_open
    }

    /// Puts these changes back. What was there instead goes to the leftovers, and a failure to the summary.
    pub fn put_back(&mut self, changes: &[PathBuf]) -> Displaced {
        self.leftovers.start_folder();
        let (mut displaced, mut unprotected) = (Vec::new(), Vec::new());
        let mut todo: Vec<PathBuf> = changes.iter().rev().cloned().collect();
        while let Some(path) = todo.pop() {
            let content = self.baseline.get(&path).map(|entry| entry.content.clone());
            if content == Some(Content::Unprotected) {
                unprotected.push(path);
                continue;
            }
            let is_intact = content == Some(Content::Folder) && write::is_folder(&self.root.join(&path));
            match self.put_back_one(&path) {
                Ok(place) => {
                    if content == Some(Content::Folder) {
                        todo.extend(self.changes(&path).into_iter().rev());
                    }
                    displaced.extend((!is_intact).then_some((path, place)));
                }
                Err(error) => self.give_up(&path, &error),
            }
        }
        self.move_back(unprotected, &mut displaced);
        let keep = |(path, place): (PathBuf, Option<PathBuf>)| {
            let place = place.map(|place| self.leftovers.deduplicate(&path, place));
            (path, place)
        };
        displaced.into_iter().map(keep).collect()
    }

    fn put_back_one(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let parent = write::folder(&self.root, path.parent().unwrap_or(path))?;
        let full = self.root.join(path);
        let Some(Entry { content, stamp, git }) = self.baseline.get(path).cloned() else {
            return self.leftovers.take(path);
        };
        let place = match content {
            Content::File(source) => {
                // The copy is made whole first, so that a failure leaves the path as it is.
                let mut fresh = tempfile::Builder::new().prefix(".flakehost-").tempfile_in(parent)?;
                self.copies.write_to(&source, fresh.as_file_mut())?;
                // A source gets a new time, so that it is built again. Build output must not look newer than it is.
                if git == GitStatus::Ignored {
                    fresh.as_file().set_modified(UNIX_EPOCH + Duration::from_nanos(stamp.modified))?;
                }
                stamp.apply_mode(fresh.path())?;
                let place = self.leftovers.take(path)?;
                fresh.persist_noclobber(&full)?;
                place
            }
            Content::Link(target) => {
                self.leftovers.take(path).and_then(|place| link(&target.path(), &full).map(|()| place))?
            }
            Content::Folder | Content::Unprotected => {
                let place = if write::is_folder(&full) { None } else { self.leftovers.take(path)? };
                stamp.apply_mode(&write::folder(&self.root, path)?)?;
                place
            }
        };
        self.baseline.set_stamp(path, Stamp::at(&full)?);
        Ok(place)
    }

    /// What has no copy can still be had back if it was only moved, and so is now among the leftovers.
    fn move_back(&mut self, unprotected: Vec<PathBuf>, displaced: &mut Displaced) {
        if unprotected.is_empty() {
            return;
        }
        let taken = displaced.iter().filter_map(|(_, place)| place.as_deref()).flat_map(walk).flatten();
        let identified = taken.filter_map(|entry| Some((Stamp::at(entry.path()).ok()?.identity, entry.into_path())));
        let places: HashMap<_, _> = identified.filter(|(identity, _)| identity.born > 0).collect();
        for path in unprotected {
            let Some(Entry { stamp, git, .. }) = self.baseline.get(&path).cloned() else { continue };
            let full = self.root.join(&path);
            if let Some(place) = places.get(&stamp.identity) {
                match self.swap(&path, Some(place)) {
                    Ok(_) => _ = self.summary.put_back.insert(path.clone()),
                    Err(error) => {
                        self.summary.failed.push((path.clone(), format!("{error}; it is at {}", place.display())))
                    }
                }
                displaced.retain(|(_, taken)| taken.as_ref().is_none_or(|taken| !place.starts_with(taken)));
            } else if !(git == GitStatus::Ignored && write::is_folder(&full)) {
                self.summary.without_copy.insert(path.clone());
            }
            match Stamp::at(&full) {
                Ok(now) => self.baseline.set_stamp(&path, now),
                Err(_) => self.baseline.forget(&path),
            }
        }
    }

    /// Moves what is at `path` to the leftovers, and what is at `place`, if anything, to `path`.
    pub fn swap(&mut self, path: &Path, place: Option<&PathBuf>) -> io::Result<Option<PathBuf>> {
        write::folder(&self.root, path.parent().unwrap_or(path))?;
        place.map(|place| place.symlink_metadata()).transpose()?;
        let taken = self.leftovers.take(path)?;
        place.map_or(Ok(()), |place| super::leftovers::rename(place, &self.root.join(path))).map(|()| taken)
    }

    /// Writes the baseline's version of `path` to the leftovers, before the baseline drops it.
    pub fn keep_baseline(&mut self, path: &Path) -> io::Result<()> {
        let was_folder = self.baseline.get(path).is_some_and(|entry| entry.content == Content::Folder);
        if was_folder && write::is_folder(&self.root.join(path)) {
            return self.changes(path).iter().try_for_each(|inside| self.keep_baseline(inside));
        }
        let entries = self.baseline.get(path).map(|entry| (path, entry)).into_iter();
        for (path, entry) in entries.chain(self.baseline.inside(path)) {
            match &entry.content {
                Content::File(source) => {
                    let place = self.leftovers.place(path)?;
                    self.copies.write_to(source, &mut File::create_new(&place)?)?;
                    entry.stamp.apply_mode(&place)?;
                }
                Content::Link(target) => link(&target.path(), &self.leftovers.place(path)?)?,
                Content::Folder | Content::Unprotected => {}
            }
        }
        Ok(())
    }

    /// Notes a path that cannot be put back, and keeps its earlier version where the user can find it.
    fn give_up(&mut self, path: &Path, error: &io::Error) {
        if !self.summary.failed.iter().any(|(known, _)| known == path) {
            self.summary.failed.push((path.into(), error.to_string()));
            self.summary.needs_copies |= self.keep_baseline(path).is_err();
        }
    }
}

/// Whether a folder has the standard tag of one whose content can be made again.
pub fn is_cache(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").is_file()
}

/// The files that other programs have open for writing. Only Linux tells.
fn open_for_writing() -> HashSet<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors = entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
    let writing = descriptors.filter(|link| link.metadata().is_ok_and(|meta| !meta.permissions().readonly()));
    writing.filter_map(|link| fs::read_link(link.path()).ok()).collect()
}
