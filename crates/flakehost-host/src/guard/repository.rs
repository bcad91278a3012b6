//! What git knows of the guarded files. Nothing here writes to the repository.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use super::entry::GitStatus;
use crate::git;

/// Empty outside a repository, where every file is copied.
#[derive(Default)]
pub struct Listing {
    /// Tracked files, and the folders that hold them.
    tracked: HashSet<PathBuf>,
    ignored: HashSet<PathBuf>,
    /// The id and size of the blob of each file that is as the index has it.
    blobs: HashMap<PathBuf, (String, u64)>,
}

impl Listing {
    pub fn read(root: &Path) -> Self {
        let list = |args: &[&str]| records(root, args, "", '\0');
        let mut listing = Self::default();
        for path in list(&["ls-files", "-z"]) {
            let new = Path::new(&path).ancestors().take_while(|path| listing.tracked.insert(path.into()));
            new.for_each(drop);
        }
        let ignored = list(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        listing.ignored = ignored.into_iter().map(PathBuf::from).collect();

        let Ok(edited) = git::run(root, &["diff-files", "-z", "--name-only", "--relative", "--ignore-submodules"])
        else {
            return listing;
        };
        let edited: HashSet<&str> = edited.split('\0').collect();
        // A filter makes the blob differ from the file. Any tag but `H` means that git does not check the file.
        let staged = list(&["ls-files", "-z", "--stage", "-v", "--", ":(attr:!filter)"]);
        let clean: Vec<(&str, &str)> = (staged.iter())
            .filter_map(|record| {
                let (fields, path) = record.split_once('\t')?;
                let id = fields.strip_prefix("H 100")?.strip_suffix(" 0")?.split(' ').nth(1)?;
                (!edited.contains(path)).then_some((path, id))
            })
            .collect();
        let ids: String = clean.iter().flat_map(|&(_, id)| [id, "\n"]).collect();
        let sizes = records(root, &["cat-file", "--buffer", "--batch-check=%(objectsize)"], &ids, '\n');
        let sized = clean.into_iter().zip(sizes);
        listing.blobs =
            sized.filter_map(|((path, id), size)| Some((path.into(), (id.into(), size.parse().ok()?)))).collect();
        listing
    }

    pub fn status(&self, path: &Path) -> GitStatus {
        match (self.tracked.contains(path), self.ignored.contains(path)) {
            (true, _) => GitStatus::Tracked,
            (_, true) => GitStatus::Ignored,
            _ => GitStatus::Untracked,
        }
    }

    /// The blob that holds this file's exact bytes. Converted line ends show as another size.
    pub fn blob(&self, path: &Path, size: u64) -> Option<&str> {
        self.blobs.get(path).filter(|blob| blob.1 == size).map(|blob| blob.0.as_str())
    }
}

/// The commit that is checked out.
pub fn head(root: &Path) -> Option<String> {
    records(root, &["rev-parse", "--verify", "--quiet", "HEAD"], "", '\n').pop()
}

/// The files that differ between two commits, or between one and the working tree.
pub fn differing(root: &Path, commits: &[&str]) -> Vec<PathBuf> {
    let diff = [&["diff", "--name-only", "--relative", "--no-renames", "-z"], commits, &["--"]].concat();
    records(root, &diff, "", '\0').into_iter().map(PathBuf::from).collect()
}

/// Whether the repository has files outside the guarded folder.
pub fn is_subfolder(root: &Path) -> bool {
    records(root, &["rev-parse", "--show-prefix"], "", '\n').iter().any(|prefix| !prefix.is_empty())
}

/// Those of these paths that git ignores.
pub fn ignored<'a>(root: &Path, paths: impl Iterator<Item = &'a Path>) -> HashSet<PathBuf> {
    // The `./` keeps a name that starts with a colon from being read as a pattern.
    let input: String = paths.filter_map(Path::to_str).map(|path| format!("./{path}\0")).collect();
    if input.is_empty() {
        return HashSet::new();
    }
    let found = records(root, &["check-ignore", "-z", "--stdin"], &input, '\0');
    found.iter().map(|path| path.trim_start_matches("./").into()).collect()
}

/// What git printed, split at `end`; nothing if it failed.
fn records(root: &Path, args: &[&str], input: &str, end: char) -> Vec<String> {
    let run = || -> io::Result<Vec<u8>> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let output = git::command(root, args).stdin(stdin).output()?;
        Ok(if output.status.success() { output.stdout } else { Vec::new() })
    };
    String::from_utf8_lossy(&run().unwrap_or_default()).split_terminator(end).map(String::from).collect()
}

/// One git process that reads any number of blobs.
pub struct Blobs(Child);

impl Blobs {
    pub fn open(root: &Path) -> io::Result<Self> {
        let mut command = git::command(root, &["cat-file", "--batch"]);
        // Ctrl-C goes to the terminal's whole group, and is just when files must be put back.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn copy(&mut self, id: &str, out: &mut dyn Write) -> io::Result<()> {
        let (stdin, stdout) = self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(format!("{id}\n").as_bytes())?;
        let (mut reply, mut header) = (BufReader::new(stdout), String::new());
        reply.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git no longer has the blob {id}")))?;
        io::copy(&mut reply.by_ref().take(size), out)?;
        reply.read_exact(&mut [0])
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
