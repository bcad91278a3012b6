//! Puts a commit's files in a folder, without a change to the repository that has them.
//!
//! `git worktree` would register the folder in the user's repository, run its hooks, and let a test or a setup change
//! its config and branches. Here the folder is a repository of its own that borrows the objects. The user's git still
//! writes the files, with its filters and its way to fetch a missing blob.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};

/// Settings under which git would run a program, leave files out, or write beside the user's index.
const PLAIN: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.bare=false",
    "submodule.recurse=false",
];
/// A git hook has these set to its own repository's.
pub const GIT_PLACES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
const LINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";

/// A repository or submodule of the user's, and the folder that stands for it.
pub struct Export<'a> {
    pub source: &'a Path,
    pub folder: &'a Path,
}

/// Every version of a file that has been replaced: its path, size and time in whole seconds.
pub type Replaced = HashSet<(PathBuf, u64, u64)>;

impl Export<'_> {
    /// Makes the folder hold this commit, and no untracked file but the ignored ones and `kept`. Returns its links.
    pub fn check_out(&self, commit: &str, kept: &[String], replaced: &mut Replaced) -> Result<Vec<PathBuf>> {
        let own = self.folder.join(".git");
        let asked = ["rev-parse", "--absolute-git-dir", "--git-path", "objects", "--git-path", "shallow"];
        let paths: Vec<PathBuf> =
            run(&mut git(self.source, &asked))?.lines().map(|path| self.source.join(path)).collect();
        let [git_dir, objects, shallow] = &paths[..] else {
            bail!("git cannot say where {} keeps its objects", self.source.display())
        };
        let changed =
            if own.exists() { self.changed_files(git_dir, commit) } else { self.init(objects).map(|()| Vec::new())? };
        replaced.extend(changed.iter().filter_map(|path| version(path)));
        _ = fs::copy(shallow, own.join("shallow"));
        let excluded: String = kept.iter().map(|path| format!("/{}\n", literal(path))).collect();
        fs::write(own.join("info/exclude"), excluded)?;

        run(&mut self.through(git_dir, &["read-tree", "--reset", "-u", commit]))?;
        fs::write(own.join("HEAD"), format!("{commit}\n"))?;
        run(&mut git(self.folder, &["clean", "-ffdq"]))?;
        make_distinct(&changed, replaced)?;

        let mut links = Vec::new();
        for record in run(&mut git(self.folder, &["ls-files", "--stage", "-z"]))?.split_terminator('\0') {
            let Some((fields, path)) = record.split_once('\t') else { continue };
            let (source, folder) = (&self.source.join(path), &self.folder.join(path));
            match fields.split(' ').collect::<Vec<_>>()[..] {
                [LINK_MODE, ..] => links.push(folder.clone()),
                // A submodule that the user has not checked out stays empty.
                [SUBMODULE_MODE, commit, _] if source.join(".git").exists() => {
                    let cure =
                        || format!("cannot check out the submodule {path} at {commit:.8}. Run `git fetch` in it");
                    links.extend(Export { source, folder }.check_out(commit, &[], replaced).with_context(cure)?);
                }
                _ => {}
            }
        }
        Ok(links)
    }

    fn init(&self, objects: &Path) -> Result<()> {
        let format = run(&mut git(self.source, &["rev-parse", "--show-object-format"]))?;
        let mut init =
            git(self.folder, &["init", "--quiet", "--template=", &format!("--object-format={}", format.trim())]);
        run(init.env("GIT_DEFAULT_REF_FORMAT", "files"))?;
        let own = self.folder.join(".git");
        fs::create_dir_all(own.join("info"))?;
        fs::write(own.join("objects/info/alternates"), format!("{}\n", objects.display()))?;
        // Builds often take their version from the latest tag.
        let tags = run(&mut git(self.source, &["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]))?;
        Ok(fs::write(own.join("packed-refs"), tags)?)
    }

    /// The files that checking out this commit will write or remove.
    fn changed_files(&self, git_dir: &Path, commit: &str) -> Vec<PathBuf> {
        let names =
            run(&mut self.through(git_dir, &["diff-index", "--name-only", "-z", "--ignore-submodules", commit]));
        names.unwrap_or_default().split_terminator('\0').map(|name| self.folder.join(name)).collect()
    }

    /// The user's git, on the folder and its index.
    fn through(&self, git_dir: &Path, args: &[&str]) -> Command {
        let mut command = git(self.folder, args);
        command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", self.folder);
        command.env("GIT_INDEX_FILE", self.folder.join(".git/index"));
        command
    }
}

/// Some caches, Python's bytecode among them, know a file by its size and its time in whole seconds. So a new version
/// that has both in common with an old one waits for the next second.
fn make_distinct(changed: &[PathBuf], replaced: &Replaced) -> Result<()> {
    let is_alike = |path: &&PathBuf| version(path).is_some_and(|version| replaced.contains(&version));
    let alike: Vec<&PathBuf> = changed.iter().filter(is_alike).collect();
    if !alike.is_empty() {
        let into_second = SystemTime::UNIX_EPOCH.elapsed()?.subsec_nanos();
        std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_second.into()));
    }
    alike
        .into_iter()
        .try_for_each(|path| Ok(File::options().append(true).open(path)?.set_modified(SystemTime::now())?))
}

fn version(path: &Path) -> Option<(PathBuf, u64, u64)> {
    let meta = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    Some((path.into(), meta.len(), meta.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs()))
}

/// A path as an ignore pattern that matches only it.
fn literal(path: &str) -> String {
    path.chars().flat_map(|c| "*?[\\ ".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn git(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(PLAIN.iter().flat_map(|setting| ["-c", setting])).args(args).current_dir(dir).stdin(Stdio::null());
    GIT_PLACES.iter().for_each(|name| _ = command.env_remove(name));
    command
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run git. Install it, or put it on PATH")?;
    ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
