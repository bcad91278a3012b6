//! Puts a project's files back as they were, so that each experiment starts alike and the user's tree is unchanged.
//!
//! Nothing says whether a test or a person made a change, so whatever is taken away is kept in the state folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use flakehost_host::{STATE_DIR, git};
use walkdir::WalkDir;

/// A larger tree would take longer to look through than a test takes to run.
const MOST_ENTRIES: usize = 100_000;
/// The smallest files are remembered, up to this much in all.
const REMEMBERED_BYTES: u64 = 128 << 20;
/// The leftovers of so many diagnoses are kept.
const KEPT: usize = 10;

type Stamp = (u64, Option<SystemTime>);

enum Known {
    Folder,
    File {
        stamp: Stamp,
        permissions: fs::Permissions,
        content: Option<Vec<u8>>,
    },
    /// It is not ours to look into or put back.
    Untouched,
}

pub struct Tree {
    root: PathBuf,
    /// Empty when the tree is not watched.
    known: BTreeMap<PathBuf, Known>,
    is_ignored: HashMap<PathBuf, bool>,
    /// New caches, which make later runs quicker and go at the end.
    caches: BTreeSet<PathBuf>,
    leftovers: PathBuf,
    /// The files that were there before, and that a run changed or deleted.
    changed: BTreeSet<PathBuf>,
    lost: BTreeSet<PathBuf>,
}

impl Tree {
    pub fn remember(root: &Path) -> Self {
        let shelf = root.join(STATE_DIR).join("leftovers");
        let mut earlier: Vec<PathBuf> =
            fs::read_dir(&shelf).into_iter().flatten().flatten().map(|e| e.path()).collect();
        earlier.sort();
        earlier.iter().rev().skip(KEPT - 1).for_each(|old| _ = fs::remove_dir_all(old));
        // Other programs write in these all the time.
        let shared = [Some(std::env::temp_dir()), std::env::home_dir()].into_iter().flatten();
        let is_shared = shared.filter_map(|dir| dir.canonicalize().ok()).any(|dir| dir.starts_with(root));
        Self {
            root: root.into(),
            known: if is_shared { None } else { survey(root) }.unwrap_or_default(),
            is_ignored: HashMap::new(),
            caches: BTreeSet::new(),
            leftovers: shelf.join(flakehost_host::unique_id()),
            changed: BTreeSet::new(),
            lost: BTreeSet::new(),
        }
    }

    /// Takes away what is new, and puts back what was changed or deleted.
    pub(crate) fn restore(&mut self) -> Result<()> {
        if self.known.is_empty() {
            return Ok(());
        }
        let mut new = Vec::new();
        let mut entries = WalkDir::new(&self.root).into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let (known, is_dir) = (self.known.get(entry.path()), entry.file_type().is_dir());
            if is_dir && !matches!(known, Some(Known::Folder)) {
                entries.skip_current_dir();
            }
            new.extend(known.is_none().then(|| entry.into_path()));
        }
        for path in new {
            let ask_git = || git::run(&self.root, &["check-ignore", "-q", "--", &path.to_string_lossy()]).is_ok();
            if *self.is_ignored.entry(path.clone()).or_insert_with(ask_git) {
                continue;
            }
            if is_cache(&path) {
                self.caches.insert(path);
            } else {
                let kept = self.shelve(&path).and_then(|kept| fs::rename(&path, kept));
                kept.with_context(|| format!("cannot move {} out of the way", path.display()))?;
            }
        }
        let is_altered = |(path, known): (&PathBuf, &Known)| match known {
            Known::Folder => !path.exists(),
            Known::File { stamp, .. } => fs::metadata(path).map_or(true, |meta| stamp_of(&meta) != *stamp),
            Known::Untouched => false,
        };
        let altered: Vec<PathBuf> = self.known.iter().filter(|&entry| is_altered(entry)).map(|e| e.0.clone()).collect();
        altered
            .iter()
            .try_for_each(|path| self.put_back(path).with_context(|| format!("cannot put back {}", path.display())))
    }

    fn put_back(&mut self, path: &Path) -> io::Result<()> {
        match self.known.get(path) {
            Some(Known::File { content: Some(content), permissions, .. }) => {
                let now = fs::read(path).ok();
                if now.as_ref() != Some(content) {
                    now.map_or(Ok(()), |now| fs::write(self.shelve(path)?, now))?;
                    // The file gets a new time, so that build tools see that it has changed again.
                    fs::write(path, content).and_then(|()| fs::set_permissions(path, permissions.clone()))?;
                    self.changed.insert(path.into());
                }
            }
            Some(Known::File { .. }) => _ = self.lost.insert(path.into()),
            _ => fs::create_dir_all(path)?,
        }
        if let (Some(Known::File { stamp, .. }), Ok(meta)) = (self.known.get_mut(path), fs::metadata(path)) {
            *stamp = stamp_of(&meta);
        }
        Ok(())
    }

    /// Clears the place among the leftovers at which the latest version of this path is kept.
    fn shelve(&self, path: &Path) -> io::Result<PathBuf> {
        let kept = self.leftovers.join(path.strip_prefix(&self.root).map_err(io::Error::other)?);
        _ = fs::remove_dir_all(&kept).or_else(|_| fs::remove_file(&kept));
        kept.parent().map_or(Ok(()), fs::create_dir_all).map(|()| kept)
    }

    /// Deletes the caches that the runs made, and returns what the user should know.
    pub fn finish(self) -> Vec<String> {
        self.caches.iter().for_each(|cache| _ = fs::remove_dir_all(cache));
        let shown = |path: &PathBuf| flakehost_host::files::shown(path, &self.root);
        let list = |paths: &BTreeSet<PathBuf>| {
            let more = if paths.len() > 5 { format!(" and {} more", paths.len() - 5) } else { String::new() };
            paths.iter().take(5).map(shown).collect::<Vec<_>>().join(", ") + &more
        };
        let notes = [
            self.known
                .is_empty()
                .then(|| "The folder is too large, or shared, so what the runs wrote is still there.".into()),
            (!self.changed.is_empty())
                .then(|| format!("Changed during the runs, and put back: {}.", list(&self.changed))),
            (!self.lost.is_empty()).then(|| format!("Changed, and too large to put back: {}.", list(&self.lost))),
            self.leftovers.exists().then(|| format!("What the runs wrote was moved to {}.", shown(&self.leftovers))),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// Everything in the tree, or nothing if there is too much.
fn survey(root: &Path) -> Option<BTreeMap<PathBuf, Known>> {
    let listed = |args: &[&str]| -> BTreeSet<PathBuf> {
        let names = git::run(root, &[&["ls-files", "-z"], args].concat()).unwrap_or_default();
        names.split_terminator('\0').map(|name| root.join(name)).collect()
    };
    let (tracked, ignored) = (listed(&[]), listed(&["--others", "--ignored", "--exclude-standard", "--directory"]));
    let (mut known, mut files) = (BTreeMap::from([(root.to_owned(), Known::Folder)]), Vec::new());
    let mut entries = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let Ok((meta, path)) = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) else { continue };
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        // Our own output may be going to such a file.
        let is_log = !tracked.contains(&path) && (meta.len() == 0 || path.extension().is_some_and(|end| end == "log"));
        let is_watched = !ignored.contains(&path);
        let state = if meta.is_dir() && is_watched && !is_hidden && !is_cache(&path) && !path.join(".git").exists() {
            Known::Folder
        } else if meta.is_file() && is_watched && !is_log {
            files.push((meta.len(), path.clone()));
            Known::File { stamp: stamp_of(&meta), permissions: meta.permissions(), content: None }
        } else {
            if meta.is_dir() {
                entries.skip_current_dir();
            }
            Known::Untouched
        };
        known.insert(path, state);
        (known.len() <= MOST_ENTRIES).then_some(())?;
    }
    files.sort();
    let mut bytes = 0;
    for (size, path) in files {
        bytes += size;
        if let Some(Known::File { content, .. }) = known.get_mut(&path).filter(|_| bytes <= REMEMBERED_BYTES) {
            *content = fs::read(path).ok();
        }
    }
    Some(known)
}

fn stamp_of(meta: &Metadata) -> Stamp {
    (meta.len(), meta.modified().ok())
}

/// Whether a folder bears the standard tag of one whose content can be made again.
fn is_cache(path: &Path) -> bool {
    path.join("CACHEDIR.TAG").is_file()
}
