//! Finds report files, and reads them as runs.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use flakehost_core::{History, Run, digest};
use globset::GlobBuilder;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::read::{Reader, Reading, Text};

/// The files that a path, a folder or a glob names, from `dir`, in natural order (`run2` before `run10`).
///
/// Ignore files are not honoured, since reports are usually ignored.
pub fn find(dir: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let pattern = if cfg!(windows) { pattern.replace('\\', "/") } else { pattern.to_owned() };
    let first_wildcard = pattern.find(['*', '?', '[', '{']).filter(|_| !dir.join(&pattern).exists());
    let (base, rest) = match first_wildcard {
        Some(at) => pattern.split_at(pattern[..at].rfind('/').map_or(0, |slash| slash + 1)),
        None if dir.join(&pattern).is_dir() => (pattern.as_str(), "**"),
        None => return Ok(Some(dir.join(&pattern)).into_iter().filter(|path| path.exists()).collect()),
    };
    let glob = GlobBuilder::new(rest)
        .literal_separator(true)
        .build()
        .with_context(|| format!("`{pattern}` is not a valid glob"))?;
    let (glob, base) = (glob.compile_matcher(), dir.join(base));
    let depth = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };
    let is_ours = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && [".git", crate::STATE_DIR]
                .iter()
                .any(|name| entry.file_name() == *name && !rest.contains(&format!("{name}/")))
    };
    let entries = WalkDir::new(&base).max_depth(depth).into_iter().filter_entry(|entry| !is_ours(entry)).flatten();
    let mut files: Vec<PathBuf> = (entries.map(walkdir::DirEntry::into_path))
        .filter(|path| path.strip_prefix(&base).is_ok_and(|inside| glob.is_match(inside)) && path.is_file())
        .collect();
    sort(&mut files);
    Ok(files)
}

/// The files that some patterns name, each once and in natural order, with a warning for each pattern that names none.
/// It is an error when none names any.
pub fn find_all(dir: &Path, patterns: &[String]) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let (mut found, mut unmatched) = (Vec::new(), Vec::new());
    for pattern in patterns {
        let matched = find(dir, pattern)?;
        unmatched.extend(matched.is_empty().then(|| format!("no file matches `{pattern}`")));
        found.extend(matched.into_iter().map(|path| dunce::canonicalize(&path).unwrap_or(path)));
    }
    if found.is_empty() {
        bail!("{}. Check the path; quote a glob to use `**`", unmatched.join(", and "));
    }
    let mut seen = foldhash::HashSet::default();
    found.retain(|path| seen.insert(path.clone()));
    sort(&mut found);
    Ok((found, unmatched))
}

/// The project's own files, down to this depth. A folder's files come before its folders.
pub(crate) fn own(dir: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    /// Other people's code, and what builds leave.
    const SKIPPED: [&str; 6] = ["node_modules", "target", "vendor", "venv", "build", "dist"];
    let is_skipped = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0
            && entry.file_type().is_dir()
            && (SKIPPED.contains(&&*name) || (name.starts_with('.') && name != ".config"))
    };
    let entries = WalkDir::new(dir)
        .max_depth(depth)
        .sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned()));
    let entries = entries.into_iter().filter_entry(move |entry| !is_skipped(entry)).flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}

pub fn sort(files: &mut [PathBuf]) {
    files.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b)));
}

/// A path as it is shown: from `root` when it lies inside, and with `/`.
pub fn shown(path: &Path, root: &Path) -> String {
    flakehost_plugin::text::relative(&path.to_string_lossy(), root.to_str())
}

/// Which files make one run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    File,
    Dir,
}

/// Files to read as runs.
pub struct Batch<'a> {
    pub files: &'a [PathBuf],
    pub grouping: Grouping,
    /// The project's root. A run's id is made from its files' paths from here, and their content.
    pub root: &'a Path,
    /// The revision and environment of every run.
    pub template: Run,
}

impl Batch<'_> {
    /// Reads the runs on all cores, and hands each to `keep`, in no particular order. Returns the warnings.
    pub fn read(&self, reader: &Reader, keep: impl Fn(Run, Reading) -> Result<()> + Sync) -> Result<Vec<String>> {
        let mut groups: Vec<Vec<&Path>> = Vec::new();
        let mut folders = foldhash::HashMap::default();
        for file in self.files {
            let shared =
                (self.grouping == Grouping::Dir).then(|| *folders.entry(file.parent()).or_insert(groups.len()));
            match shared.and_then(|at| groups.get_mut(at)) {
                Some(group) => group.push(file),
                None => groups.push(vec![file]),
            }
        }
        let warnings = groups.par_iter().enumerate().map(|(at, files)| {
            let mut warnings = Vec::new();
            if let Some((mut run, reading)) = self.read_run(reader, files, &mut warnings)? {
                run.sequence = at as u32;
                keep(run, reading)?;
            }
            Ok(warnings)
        });
        Ok(warnings.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Reads the runs into a history of their own.
    pub fn history(&self, reader: &Reader) -> Result<(History, Vec<String>)> {
        let history = Mutex::new(History::default());
        let warnings = self.read(reader, |run, reading| {
            history.lock().unwrap_or_else(PoisonError::into_inner).add(run, &reading.sections);
            Ok(())
        })?;
        let mut history = history.into_inner().unwrap_or_else(PoisonError::into_inner);
        if history.ordered().iter().any(|entry| entry.run.started.is_none()) {
            history.retain(|run| {
                run.started = None;
                true
            });
        }
        Ok((history, warnings))
    }

    fn read_run(&self, reader: &Reader, files: &[&Path], warnings: &mut Vec<String>) -> Result<Option<(Run, Reading)>> {
        let mut origin = vec![
            format!("{:?}", self.template.revision.as_ref().map(|r| &r.commit)),
            self.template.environment.to_string(),
        ];
        let (mut parts, mut unreadable) = (Vec::new(), None);
        for &file in files {
            let name = shown(file, self.root);
            let texts = Text::open(file).unwrap_or_else(|error| {
                warnings.push(shown_in(&format!("{error:#}"), file, &name));
                unreadable = Some(format!("{name} could not be read"));
                Vec::new()
            });
            for text in texts {
                origin.extend([name.clone(), format!("{:032x}", text.hash())]);
                let mut part = reader.read_text(text).with_context(|| name.clone())?;
                reader.qualify_by_place(&mut part, file);
                warnings.extend(part.warnings().map(|warning| format!("{name}: {warning}")));
                let failed_job = part.log.take().is_some_and(|log| log.succeeded == Some(false));
                if !part.has_results() && part.errors().next().is_none() {
                    warnings.push(format!("{name} holds no test results, so it is left out"));
                    continue;
                }
                if failed_job && part.failed().next().is_none() {
                    unreadable = Some(format!("the job in {name} failed, and no test did"));
                }
                parts.push(part);
            }
        }
        if parts.is_empty() {
            return Ok(None);
        }
        let (reading, mut run) = (Reading::all(parts), self.template.clone());
        let place = if self.grouping == Grouping::Dir { files[0].parent().unwrap_or(files[0]) } else { files[0] };
        (run.id, run.started, run.output) = (digest(origin), reading.started, Some(shown(place, self.root)));
        run.environment.dir = reader.packages.as_ref().and_then(|packages| packages.module_of_report(files[0]));
        run.crash = reading.crash().or(unreadable);
        if let Some(crash) = run.crash.as_ref().filter(|_| reading.warnings().next().is_none()) {
            warnings.push(format!("{} is a crashed run: {crash}", shown(place, self.root)));
        }
        Ok(Some((run, reading)))
    }
}

fn shown_in(message: &str, file: &Path, name: &str) -> String {
    message.replace(&*file.to_string_lossy(), name)
}
