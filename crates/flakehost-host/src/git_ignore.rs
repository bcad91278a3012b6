//! Adds the state folder to a project's `.gitignore`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::{STATE_DIR, source, write};

/// Adds the line unless it is there, with the file's own line ends.
pub fn ignore_state_dir(dir: &Path) -> Result<()> {
    let path = &dir.join(".gitignore");
    if path.is_symlink() {
        // Git does not follow it either. The state folder has an ignore file of its own.
        return crate::state_dir(dir).map(drop);
    }
    let mut bytes =
        if path.exists() { fs::read(path).with_context(|| format!("cannot read {}", path.display()))? } else { vec![] };
    if source::decode(bytes.clone()).lines().any(|line| line.trim().trim_matches('/') == STATE_DIR) {
        return Ok(());
    }
    let newline = if bytes.contains(&b'\r') { "\r\n" } else { "\n" };
    let open_line = if bytes.last().is_some_and(|&byte| byte != b'\n') { newline } else { "" };
    bytes.extend(format!("{open_line}{STATE_DIR}/{newline}").bytes());
    write::replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
