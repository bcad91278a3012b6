//! A test's file as GitHub wants it named: from the repository's root, wherever the runner was started.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use flakehost_host::git;
use flakehost_host::suite::Suite;

pub(crate) struct Sources {
    root: PathBuf,
    /// The folders that the runners start in.
    harness_dirs: Vec<PathBuf>,
    dir: PathBuf,
    tracked: OnceCell<String>,
}

impl Sources {
    pub fn of(suite: &Suite) -> Self {
        let dir = suite.spec.dir.clone();
        // Without git, `actions/checkout` unpacks an archive into the workspace.
        let root = git::run(&dir, &["rev-parse", "--show-toplevel"]).ok().map(|top| top.trim_end().into());
        let root = root.or_else(|| std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from));
        let root = root.and_then(|root| root.canonicalize().ok()).or(dir.canonicalize().ok()).unwrap_or_default();
        Self { root, harness_dirs: suite.harness_dirs().map(Into::into).collect(), dir, tracked: OnceCell::new() }
    }

    /// None when the file is outside the repository, or could be any of several: no file is better than a wrong one.
    pub fn locate(&self, file: &str) -> Option<String> {
        let mut found: Vec<String> = self.harness_dirs.iter().filter_map(|dir| self.existing(dir, file)).collect();
        if found.is_empty() {
            // A runner may count from its config file's folder, above the one that it starts in.
            found.extend(self.dir.ancestors().find_map(|dir| self.existing(dir, file)));
        }
        if found.is_empty() {
            // Or from a package or a source root below it.
            let own = self.existing(&self.dir, ".").filter(|own| !own.is_empty()).map(|own| own + "/");
            let tracked = self.tracked.get_or_init(|| git::run(&self.root, &["ls-files", "-z"]).unwrap_or_default());
            let (start, end) = (own.unwrap_or_default(), format!("/{file}"));
            found.extend(
                tracked.split('\0').filter(|path| path.starts_with(&start) && path.ends_with(&end)).map(Into::into),
            );
        }
        found.dedup();
        found.pop().filter(|_| found.is_empty())
    }

    pub fn existing(&self, dir: &Path, file: &str) -> Option<String> {
        let path = dir.join(file).canonicalize().ok()?;
        let parts = path.strip_prefix(&self.root).ok()?.iter().map(|part| part.to_str());
        Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
    }
}
