//! The repositories that a checkout's remotes name.

use std::path::Path;

use flakehost_host::git;

use super::RepoName;

/// Each remote's name and repository, likeliest first. A fork's pull requests run in the one that it calls upstream.
pub fn remotes(dir: &Path) -> Vec<(String, RepoName)> {
    let listing = git::run(dir, &["remote", "-v"]).unwrap_or_default();
    let remote = |line: &str| {
        let (name, url) = line.strip_suffix(" (fetch)")?.split_once('\t')?;
        Some((name.to_owned(), url.parse().ok().filter(|_| url.contains(':'))?))
    };
    let mut remotes: Vec<_> = listing.lines().filter_map(remote).collect();
    remotes.sort_by_key(|(name, _)| (name != "upstream", name != "origin"));
    remotes
}
