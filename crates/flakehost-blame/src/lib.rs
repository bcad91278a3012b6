//! Which change made a test flaky: [`bisect`] searches a range of commits, and [`compare`] sets a change against its base.
//!
//! Both run the test in a temporary worktree, and leave the user's checkout and repository as they are. Their
//! statistics, in [`search`] and [`paired_test`], run no test, so that their error rates can be measured by simulation.

pub mod bisect;
pub mod compare;
pub mod paired_test;
mod probe;
mod run_result;
pub mod search;
mod test_file;
mod worktree;

use std::path::Path;

use anyhow::{Context, Result};
use flakehost_host::repository::Repository;

fn open_repository(dir: &Path) -> Result<Repository> {
    Repository::open(dir).context("other revisions come from git. Run this in a repository that has a commit")
}

/// The commit that the user named with `flag`.
fn find_commit(repository: &Repository, flag: &str, name: &str) -> Result<String> {
    repository.find(name.trim()).with_context(|| {
        format!("{flag} `{name}` names no commit here, and none could be fetched. Give a hash, a branch or a tag")
    })
}
