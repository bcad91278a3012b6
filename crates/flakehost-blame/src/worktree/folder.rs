//! A temporary folder that goes away however flakehost ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;

pub const PREFIX: &str = "flakehost-worktree-";
/// Locked for as long as the folder is in use.
const LOCK: &str = "in-use";

pub struct Folder {
    pub path: PathBuf,
    lock: Option<File>,
    janitor: Option<Child>,
}

impl Folder {
    pub fn create() -> io::Result<Self> {
        let parent = dunce::canonicalize(std::env::temp_dir())?;
        remove_abandoned(&parent);
        let mut builder = tempfile::Builder::new();
        // It gets copies of files that only the user may read.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let path = builder.prefix(PREFIX).tempdir_in(parent)?.keep();
        let mut folder = Self { janitor: janitor(&path), lock: None, path };
        // The lock gets its name only once it is held, or another flakehost could take the folder for abandoned.
        let unnamed = folder.path.join("new");
        folder.lock.insert(File::create(&unnamed)?).lock()?;
        fs::rename(unnamed, folder.path.join(LOCK))?;
        Ok(folder)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.lock = None;
        _ = fs::remove_dir_all(&self.path);
        // Waiting closes its input, so it removes whatever was read-only.
        _ = self.janitor.as_mut().map(Child::wait);
    }
}

/// Removes the folders whose janitor was killed too, as by a loss of power.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours =
            entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.file_type().is_ok_and(|it| it.is_dir());
        let lock = entry.path().join(LOCK);
        if is_ours && lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// A shell that removes the folder when its input closes, which the kernel does however flakehost dies. It goes on
/// while a test that is being ended still writes there.
#[cfg(unix)]
fn janitor(folder: &Path) -> Option<Child> {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    let script =
        r#"read never; for try in 1 2 3 4 5; do [ -d "$1" ] || exit; chmod -R u+w "$1"; rm -rf "$1"; sleep 1; done"#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]).arg(folder).current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

#[cfg(not(unix))]
fn janitor(_folder: &Path) -> Option<Child> {
    None
}
