//! `.flake/guard/`: the baseline on disk, so that a later command can finish for one that was killed.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::entry::{Baseline, Entry, Identity, Name, Stamp};
use crate::STATE_DIR;

pub const FOLDER: &str = "guard";
/// Held by whoever guards or recovers the project. The system releases it when that process dies.
const LOCK: &str = "lock";
/// One [`Record`] a line. It is last modified when its owner dies.
const JOURNAL: &str = "journal";
const COPIES: &str = "copies";
/// The baseline's paths, and those of them that were missing when the owner died. Each is ended by a NUL.
const PATHS: &str = "paths";
const MISSING: &str = "missing";

/// Waits for the owner to die, then marks the time on the journal and lists what is missing, ending with an empty name.
/// Afterwards nothing could tell what a test deleted from what the user has deleted since.
const WITNESS: &str = r#"read -r _; echo >&2
xargs -0 sh -c 'for p; do [ -e "$p" ] || [ -L "$p" ] || printf "%s\0" "$p"; done' sh <"$1" && printf '\0'"#;
/// The coarsest clock of a file system.
const LONGEST_TICK: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Record {
    /// The journal's own identity, so that one which came with a checkout or a cache is not obeyed.
    Start(Identity),
    Exempt(Name),
    Entry(Name, Entry),
    Forget(Name),
    /// Whether a run has begun whose changes are not yet undone.
    Running(bool),
}

/// The right to guard or recover a project.
pub struct Lock {
    folder: PathBuf,
    file: File,
}

impl Lock {
    /// None while another process holds it.
    pub fn take(root: &Path) -> io::Result<Option<Self>> {
        let folder = super::private_folder(root, FOLDER)?;
        let path = folder.join(LOCK);
        let file = File::create_new(&path).or_else(|_| File::open(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { folder, file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Deletes the journal and its copies.
    pub fn clear(&self) {
        if crate::write::is_folder(&self.folder) {
            [JOURNAL, COPIES, PATHS, MISSING].iter().for_each(|name| _ = fs::remove_file(self.folder.join(name)));
        }
    }

    /// Moves a journal that cannot be used, with its copies, to the leftovers.
    pub fn set_aside(&self, leftovers: &mut super::Leftovers) -> io::Result<()> {
        let inside = Path::new(STATE_DIR).join(FOLDER);
        [COPIES, JOURNAL].iter().try_for_each(|name| leftovers.take(&inside.join(name)).map(drop))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread is starting a process, which shares the file until it has started.
        _ = self.file.unlock();
    }
}

pub fn exists(root: &Path) -> bool {
    root.join(STATE_DIR).join(FOLDER).join(JOURNAL).symlink_metadata().is_ok()
}

pub struct Journal {
    file: File,
    paths: File,
    witness: Option<Child>,
}

impl Journal {
    /// Starts a journal, and returns it with the file for the copies.
    pub fn create(lock: &Lock, root: &Path) -> io::Result<(Self, File)> {
        lock.clear();
        let create = |name| File::options().read(true).append(true).create_new(true).open(lock.folder.join(name));
        let (copies, paths, file) = (create(COPIES)?, create(PATHS)?, create(JOURNAL)?);
        let mut journal = Self { file, paths, witness: None };
        journal.append([Record::Start(journal.stamp()?.identity)])?;
        if cfg!(unix) {
            // The witness inherits this lock, and a recovery waits for it.
            journal.file.lock()?;
            let mut command = Command::new("/bin/sh");
            command.args(["-c", WITNESS, "flakehost-guard"]).arg(lock.folder.join(PATHS)).current_dir(root);
            command.stdin(Stdio::piped()).stdout(create(MISSING)?).stderr(journal.file.try_clone()?);
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            journal.witness = Some(command.spawn()?);
        }
        Ok((journal, copies))
    }

    pub fn append(&mut self, records: impl IntoIterator<Item = Record>) -> io::Result<()> {
        let (mut lines, mut paths) = (Vec::new(), Vec::new());
        for record in records {
            if let Record::Entry(name, _) = &record {
                paths.extend(name.path().as_os_str().as_encoded_bytes().iter().chain(&[0]));
            }
            serde_json::to_writer(&mut lines, &record)?;
            lines.push(b'\n');
        }
        self.paths.write_all(&paths).and_then(|()| self.file.write_all(&lines))
    }

    /// Waits until the file system's clock has moved on, so that any later write gives a file a new stamp.
    pub fn await_tick(&self) -> io::Result<()> {
        let (before, began) = (self.stamp()?.changed, Instant::now());
        loop {
            self.file.set_modified(SystemTime::now())?;
            if self.stamp()?.changed > before || began.elapsed() > LONGEST_TICK {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Ends the witness before it lists anything. For an owner that has put everything back itself.
    pub fn close(mut self) {
        self.witness.iter_mut().for_each(|witness| _ = witness.kill());
    }

    fn stamp(&self) -> io::Result<Stamp> {
        self.file.metadata().map(|meta| Stamp::of(&meta))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // Waiting closes its input, which is all that it sees of a death too.
        self.witness.iter_mut().for_each(|witness| _ = witness.wait());
    }
}

/// What a dead owner left.
pub struct Abandoned {
    pub baseline: Baseline,
    pub exempt: Vec<PathBuf>,
    pub copies: File,
    pub was_running: bool,
    /// When the owner was last known to be alive, by the file system's clock.
    pub died: u64,
    /// The paths that were missing then, if the witness lived to list them.
    missing: Option<HashSet<Vec<u8>>>,
}

impl Abandoned {
    /// None if the journal was not written in this place, or is not one.
    pub fn read(lock: &Lock) -> io::Result<Option<Self>> {
        let path = lock.folder.join(JOURNAL);
        if !path.symlink_metadata()?.is_file() {
            return Ok(None);
        }
        let file = File::open(&path)?;
        file.lock()?;
        let stamp = Stamp::of(&file.metadata()?);
        // The last line may be torn.
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let mut records = lines.map_while(|line| serde_json::from_slice(&line).ok());
        if !matches!(records.next(), Some(Record::Start(identity)) if identity == stamp.identity) {
            return Ok(None);
        }
        let (mut baseline, mut exempt, mut was_running) = (Baseline::default(), Vec::new(), false);
        for record in records {
            match record {
                Record::Entry(name, entry) if is_plain(&name.path()) => baseline.insert(name.path(), entry),
                Record::Forget(name) => baseline.forget(&name.path()),
                Record::Exempt(name) => exempt.push(name.path()),
                Record::Running(running) => was_running = running,
                Record::Start(_) | Record::Entry(..) => return Ok(None),
            }
        }
        let listed = fs::read(lock.folder.join(MISSING)).unwrap_or_default();
        let is_complete = listed == b"\0" || listed.ends_with(b"\0\0");
        let missing = is_complete.then(|| listed.split(|&byte| byte == 0).map(Vec::from).collect());
        let copies = File::open(lock.folder.join(COPIES))?;
        Ok(Some(Self { baseline, exempt, copies, was_running, died: stamp.changed, missing }))
    }

    /// With no list, a missing file is taken for a test's doing, since putting it back loses nothing.
    pub fn take_missing(&mut self) -> impl Fn(&Path) -> bool + use<> {
        let missing = self.missing.take();
        move |path| missing.as_ref().is_none_or(|missing| missing.contains(path.as_os_str().as_encoded_bytes()))
    }
}

fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
}
