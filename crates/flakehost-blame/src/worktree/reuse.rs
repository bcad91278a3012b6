//! Gives the worktree the checkout's dependencies and caches. They are copied, so that no install or build there can
//! change the user's own.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use flakehost_host::process;
use flakehost_plugin::relocate::Reuse;
use walkdir::WalkDir;

use super::folder::PREFIX;
use super::paths::Places;

/// A larger cache takes longer to copy than it is likely to save.
const CACHE_BYTES: u64 = 2 << 30;
const MOST_NEIGHBOURS: usize = 1000;

impl Places {
    /// `may_change` says whether a setup could install into the copy.
    pub fn reuse(&self, reuse: &Reuse, may_change: bool) -> io::Result<()> {
        let (named, to) = (self.checkout.join(&reuse.from), self.worktree.join(&reuse.to));
        let Ok(from) = dunce::canonicalize(&named) else { return Ok(()) };
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        // A folder that is shared between projects may be large, and nothing will write to it.
        if named.is_symlink() && from.is_dir() && !from.starts_with(&self.checkout) && !may_change && !reuse.is_cache {
            return self.link_entries(&from, &to);
        }
        let is_wanted =
            |entry: &walkdir::DirEntry| !reuse.without.iter().any(|name| entry.file_name() == name.as_str());
        let entries = || WalkDir::new(&from).into_iter().filter_entry(is_wanted);
        let sizes = entries().flatten().filter_map(|entry| Some(entry.metadata().ok()?.len()));
        if reuse.is_cache
            && sizes.scan(0, |sum, size| Some(*sum + size).inspect(|&new| *sum = new)).any(|sum| sum > CACHE_BYTES)
        {
            return Ok(());
        }
        let copied = entries().take_while(|_| !process::interrupted()).try_for_each(|entry| {
            let entry = entry?;
            let inside = entry.path().strip_prefix(&from).map_err(io::Error::other)?;
            self.copy(&entry, &to.components().chain(inside.components()).collect::<std::path::PathBuf>())
        });
        match copied {
            // A build may be changing it. Half a cache is worse than none.
            Err(_) if reuse.is_cache => fs::remove_dir_all(to),
            copied => copied,
        }
    }

    fn copy(&self, entry: &walkdir::DirEntry, to: &Path) -> io::Result<()> {
        let kind = entry.file_type();
        if kind.is_dir() {
            fs::create_dir_all(to)
        } else if kind.is_symlink() {
            self.link_like(entry.path(), to)
        } else if kind.is_file() {
            fs::copy(entry.path(), to)?;
            // Build tools compare the times of their outputs with each other.
            File::options().read(true).write(cfg!(windows)).open(to)?.set_modified(entry.metadata()?.modified()?)
        } else {
            Ok(())
        }
    }

    /// Makes a folder of links to the entries of another. An entry that holds a link into the checkout becomes such a
    /// folder itself.
    fn link_entries(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let (path, link) = (entry.path(), to.join(entry.file_name()));
            let leads_back = |inner: fs::DirEntry| {
                inner.file_type().is_ok_and(|kind| kind.is_symlink())
                    && dunce::canonicalize(inner.path()).is_ok_and(|real| real.starts_with(&self.checkout))
            };
            if entry.file_type()?.is_dir() && fs::read_dir(&path)?.flatten().any(leads_back) {
                self.link_entries(&path, &link)?;
            } else {
                self.link_like(&path, &link)?;
            }
        }
        Ok(())
    }

    /// Links to where a path leads in the end, or to the worktree's counterpart of that.
    fn link_like(&self, path: &Path, link: &Path) -> io::Result<()> {
        let target = dunce::canonicalize(path).or_else(|_| fs::read_link(path))?;
        symlink(&self.counterpart(&target).unwrap_or(target), link, path.is_dir())
    }

    /// Makes a tracked link that leads into the checkout lead into the worktree.
    pub fn turn_link(&self, link: &Path) -> io::Result<()> {
        let Some(target) = dunce::canonicalize(link).ok().and_then(|real| self.counterpart(&real)) else {
            return Ok(());
        };
        let is_folder = link.is_dir();
        fs::remove_file(link).and_then(|()| symlink(&target, link, is_folder))
    }

    /// Gives the worktree the checkout's neighbours, for a dependency at a path such as `../shared`.
    pub fn link_neighbours(&self) {
        let Some((theirs, ours)) = self.checkout.parent().zip(self.worktree.parent()) else { return };
        let entries = fs::read_dir(theirs).into_iter().flatten().flatten();
        let others = entries
            .filter(|entry| entry.file_name() != ".git" && !entry.file_name().to_string_lossy().starts_with(PREFIX));
        // The link with the checkout's own name cannot be made, since the worktree has that name.
        others.take(MOST_NEIGHBOURS).for_each(|entry| _ = self.link_like(&entry.path(), &ours.join(entry.file_name())));
    }
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path, _is_folder: bool) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn symlink(target: &Path, link: &Path, is_folder: bool) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if is_folder { symlink_dir(target, link) } else { symlink_file(target, link) }
}
