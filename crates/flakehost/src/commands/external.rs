//! `flakehost foo` runs `flakehost-foo`.

use std::ffi::OsString;
use std::process::ExitCode;

pub fn run(words: &[OsString]) -> anyhow::Result<ExitCode> {
    anyhow::bail!("no such command: {words:?}")
}
