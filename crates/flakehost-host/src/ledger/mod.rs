//! The ledger: an append-only file of JSON lines that many processes can write at once.

mod check;
mod decode;
mod encode;
mod ingest;
mod lines;
mod merge;
mod prune;
mod rewrite;
mod rosters;
mod share;
mod wire;

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flakehost_core::{History, Note, Run, Section};

pub use check::Health;
use decode::Decoder;
pub use decode::Loaded;
pub use ingest::Ingested;
pub use merge::Merged;
pub use prune::Pruned;
pub use share::{Pulled, Pushed, Remote};

use crate::shared_file;

/// How much of the file's end a writer remembers, to notice that the file was replaced under it.
const TAIL: u64 = 128;

/// A ledger file, which need not exist yet.
#[derive(Debug, Clone)]
pub struct Ledger {
    pub path: PathBuf,
}

impl Ledger {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Reads everything. A missing file is an empty history, a bad line a warning, and a newer format an error.
    pub fn load(&self) -> Result<Loaded> {
        self.load_lines(|_| true)
    }

    /// Reads only the notes, which is much quicker.
    pub fn notes(&self) -> Result<Vec<Note>> {
        Ok(self.load_lines(|line| !is_run(line) && !line.starts_with(br#"{"v":1,"roster":"#))?.history.notes().to_vec())
    }

    /// Reads the notes and the ids of the tests.
    pub(crate) fn without_runs(&self) -> Result<History> {
        Ok(self.load_lines(|line| !is_run(line))?.history)
    }

    /// Opens the file to be loaded later, if at all, whatever becomes of its name meanwhile.
    pub fn hold(&self) -> Result<Held> {
        let file = File::open(&self.path).with_context(|| format!("cannot open {}", self.path.display()))?;
        Ok(Held { path: self.path.clone(), file })
    }

    fn load_lines(&self, wanted: fn(&[u8]) -> bool) -> Result<Loaded> {
        let mut decoder = Decoder::default();
        match File::open(&self.path) {
            Ok(file) => decoder.read(&self.path, BufReader::with_capacity(1 << 18, file), wanted)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error).with_context(|| format!("cannot open {}", self.path.display())),
        }
        Ok(decoder.finish())
    }

    /// Opens the ledger for appending, so that a file that cannot be written is refused before any test runs.
    pub fn writer(&self) -> Result<Writer> {
        let mut writer = Writer { ledger: self.clone(), known: Decoder::default(), seen: 0, tail: Vec::new() };
        writer.write(|_, _| {})?;
        Ok(writer)
    }

    /// Keeps other writers out until the returned file is dropped. The lock is on a sidecar, which a rewrite of the
    /// ledger does not replace.
    fn lock(&self) -> io::Result<File> {
        let sidecar = self.sidecar("lock");
        sidecar.parent().map_or(Ok(()), fs::create_dir_all)?;
        shared_file::lock(&sidecar)
    }

    /// A path beside the ledger's real file, and so the same through every link to it.
    pub(crate) fn sidecar(&self, extension: &str) -> PathBuf {
        shared_file::real_path(&self.path).with_added_extension(extension)
    }

    pub(crate) fn cannot_write(&self) -> String {
        format!("cannot write the ledger {}. Name another with --ledger", self.path.display())
    }
}

/// A ledger that is open, and not yet read.
pub struct Held {
    path: PathBuf,
    file: File,
}

impl Held {
    /// As [`Ledger::load`].
    pub fn load(self) -> Result<Loaded> {
        let mut decoder = Decoder::default();
        decoder.read(&self.path, BufReader::with_capacity(1 << 18, self.file), |_| true)?;
        Ok(decoder.finish())
    }
}

/// Whether a line, as this program writes them, is a run's.
fn is_run(line: &[u8]) -> bool {
    line.starts_with(br#"{"v":1,"run":"#)
}

/// Appends to a ledger. It remembers the file's rosters, so that a run's line lists only what was not a pass.
pub struct Writer {
    ledger: Ledger,
    known: Decoder,
    /// How much of the file has been read, and its last bytes up to there.
    seen: u64,
    tail: Vec<u8>,
}

impl Writer {
    /// Stores a run. A run that is there already is stored again, and read as one.
    pub fn append(&mut self, run: Run, sections: &[Section]) -> Result<()> {
        self.write(|Decoder { history, rosters, .. }, out| {
            let entry = history.entry(run, sections);
            encode::entry(&entry, history, rosters, out);
        })
    }

    pub fn note(&mut self, note: Note) -> Result<()> {
        self.write(|_, out| wire::Line::of_note(note).write_to(out))
    }

    fn write(&mut self, lines: impl FnOnce(&mut Decoder, &mut Vec<u8>)) -> Result<()> {
        let ledger = self.ledger.clone();
        let (path, cannot) = (&ledger.path, || ledger.cannot_write());
        let _lock = ledger.lock().with_context(cannot)?;
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(path).with_context(cannot)?;
        self.catch_up(&mut file, path)?;

        // A writer that was killed can leave half a line, which must not swallow the next.
        let mut out = if self.tail.last().is_some_and(|&byte| byte != b'\n') { vec![b'\n'] } else { Vec::new() };
        let before = out.len();
        lines(&mut self.known, &mut out);
        if out.len() > before {
            // Until the write has succeeded, the rosters just made are not in the file.
            self.tail.clear();
            file.write_all(&out).with_context(cannot)?;
            self.mark(&mut file).with_context(cannot)?;
        }
        Ok(())
    }

    /// Learns the rosters that others have written since the last look.
    fn catch_up(&mut self, file: &mut File, path: &Path) -> Result<()> {
        if self.seen == 0 || tail_at(file, self.seen)? != self.tail {
            (self.known, self.seen) = (Decoder::default(), 0);
        }
        file.seek(SeekFrom::Start(self.seen))?;
        self.known.read(path, BufReader::with_capacity(1 << 18, &*file), |line| !is_run(line))?;
        Ok(self.mark(file)?)
    }

    fn mark(&mut self, file: &mut File) -> io::Result<()> {
        self.seen = file.metadata()?.len();
        self.tail = tail_at(file, self.seen)?;
        Ok(())
    }
}

fn tail_at(file: &mut File, end: u64) -> io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(end.saturating_sub(TAIL)))?;
    file.take(end.min(TAIL)).read_to_end(&mut tail)?;
    Ok(tail)
}
