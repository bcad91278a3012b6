//! Asks git about the working tree.

use std::io::{Seek, Write};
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

/// Runs git on some input, and returns what it printed. It fetches nothing that a partial clone lacks.
pub(crate) fn filter(dir: &Path, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input).and_then(|()| file.rewind())?;
    let output = command(dir, args).env("GIT_NO_LAZY_FETCH", "1").stdin(file).output();
    let output = output.context("cannot run git. Install it, or put it on PATH")?;
    if !output.status.success() {
        bail!("`git {}` failed: {}", args[0], String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}

pub(crate) fn command(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    // Looking must not take the index's lock from under the user's own git.
    command.args(args).current_dir(dir).env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null());
    command
}
