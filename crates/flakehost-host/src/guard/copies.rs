//! The bytes of the guarded files: in git where it has them, else in one file beside the journal.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use super::entry::Source;
use super::repository::Blobs;

/// The file stays open, so the copies outlast a test that deletes the state folder.
pub struct Copies {
    root: PathBuf,
    file: File,
    blobs: Option<Blobs>,
}

impl Copies {
    pub fn new(root: &Path, file: File) -> Self {
        Self { root: root.into(), file, blobs: None }
    }

    pub fn bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |meta| meta.len())
    }

    pub fn add(&mut self, path: &Path) -> io::Result<Source> {
        let offset = self.file.seek(SeekFrom::End(0))?;
        let length = io::copy(&mut File::open(path)?, &mut self.file)?;
        Ok(Source::Copied { offset, length })
    }

    pub fn write_to(&mut self, source: &Source, out: &mut dyn Write) -> io::Result<()> {
        match *source {
            Source::Copied { offset, length } => {
                self.file.seek(SeekFrom::Start(offset))?;
                let is_whole = io::copy(&mut (&self.file).take(length), out)? == length;
                is_whole.then_some(()).ok_or_else(|| io::Error::other("its copy is cut short"))
            }
            Source::Blob(ref id) => {
                // After an error the process may be in the middle of a blob, so it is not used again.
                let mut blobs = self.blobs.take().map_or_else(|| Blobs::open(&self.root), Ok)?;
                blobs.copy(id, out)?;
                self.blobs = Some(blobs);
                Ok(())
            }
        }
    }

    /// Whether the file at `path` has just these bytes.
    pub fn matches(&mut self, source: &Source, path: &Path) -> bool {
        let (mut held, mut found) = (Digest::default(), Digest::default());
        self.write_to(source, &mut held).is_ok() && found.add_file(path).is_ok() && held.finish() == found.finish()
    }
}

/// A hash of what is written to it.
#[derive(Default)]
pub struct Digest(Xxh3);

impl Digest {
    pub fn add_file(&mut self, path: &Path) -> io::Result<()> {
        io::copy(&mut File::open(path)?, self).map(drop)
    }

    pub fn finish(&self) -> u128 {
        self.0.digest128()
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
