//! Asks git about the working tree.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

/// Runs git in `dir`, and returns what it printed.
pub fn run(dir: &Path, args: &[&str]) -> Result<String> {
    let output = command(dir, args).output().context("cannot run git. Install it, or put it on PATH")?;
    if !output.status.success() {
        bail!("`git {}` failed: {}", args.join(" "), String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn command(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    // Looking must not take the index's lock from under the user's own git.
    command.args(args).current_dir(dir).env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null());
    command
}
