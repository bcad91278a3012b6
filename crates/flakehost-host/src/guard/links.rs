//! Refuses a state folder whose links came with the repository.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use crate::{STATE_DIR, git};

/// The user may link `.flake` or the ledger to another place. A link that git tracks could be anyone's, so it must stay
/// among the repository's own files.
pub fn refuse_foreign_links(root: &Path) -> Result<()> {
    let state = root.join(STATE_DIR);
    let inside = fs::read_dir(&state).into_iter().flatten().flatten().map(|entry| entry.path());
    for link in [state.clone()].into_iter().chain(inside).filter(|path| path.is_symlink()) {
        let name = link.strip_prefix(root)?.to_string_lossy();
        if git::run(root, &["--literal-pathspecs", "ls-files", "--error-unmatch", "--", &name]).is_err() {
            continue;
        }
        let top = dunce::canonicalize(git::run(root, &["rev-parse", "--show-toplevel"])?.trim_end())?;
        if !dunce::canonicalize(&link).is_ok_and(|real| real.starts_with(&top) && !real.starts_with(top.join(".git"))) {
            bail!(
                "{} is a link that git tracks, and it leads out of the repository's files. Remove it from git",
                link.display()
            );
        }
    }
    Ok(())
}
