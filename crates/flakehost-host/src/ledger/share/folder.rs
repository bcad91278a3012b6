//! Packs as the files of a folder. It takes no lock, so that copies of the folder can be synced in any order.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::Store;
use super::pack::{MOST_BYTES, Name, Pack};
use crate::write;

pub struct Folder {
    path: PathBuf,
    /// The files that were read. Any other is not ours to delete.
    read: HashSet<Name>,
}

impl Folder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, read: HashSet::default() }
    }

    fn file(&self, name: &Name) -> PathBuf {
        self.path.join(name.to_string())
    }

    fn names(&self) -> Result<HashSet<Name>> {
        let entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(HashSet::default()),
            entries => entries.with_context(|| format!("cannot read {}", self.path.display()))?,
        };
        let files = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        Ok(files.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
    }
}

impl Store for Folder {
    fn list(&mut self) -> Result<Vec<Name>> {
        self.read.clear();
        // One listing can miss both a file that is deleted during it and the one that replaces it.
        let mut names = self.names()?;
        names.extend(self.names()?);
        Ok(names.into_iter().collect())
    }

    fn read(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut files = Vec::new();
        for name in names {
            let (path, mut bytes) = (self.file(name), Vec::new());
            files.push(match File::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                read => read.map(|_| Some(bytes)).with_context(|| format!("cannot read {}", path.display()))?,
            });
        }
        self.read.extend(names.iter().cloned());
        Ok(files)
    }

    fn write(&mut self, packs: &[Pack], fresh: &[Pack]) -> Result<bool> {
        let is_fresh = |pack: &Pack| fresh.iter().any(|fresh| fresh.name == pack.name);
        for pack in packs.iter().filter(|pack| !self.read.contains(&pack.name) || is_fresh(pack)) {
            let fill = |file: &mut File| file.write_all(&pack.file).and_then(|()| file.sync_all());
            let written =
                fs::create_dir_all(&self.path).and_then(|()| write::replace_with(&self.file(&pack.name), fill));
            written.with_context(|| format!("cannot write in {}", self.path.display()))?;
        }
        let mut replaced: Vec<Name> = packs.iter().flat_map(|pack| pack.header.replaces.clone()).collect();
        // What a replaced file had replaced goes first, or it would count again for a moment.
        let mut at = 0;
        while let Some(name) = replaced.get(at).cloned() {
            let is_there = name.kind != super::Kind::Part && self.read.remove(&name);
            let pack = is_there.then(|| Pack::open(name.clone(), fs::read(self.file(&name)).ok()?)).flatten();
            replaced.extend(pack.into_iter().flat_map(|pack| pack.header.replaces));
            at += 1;
        }
        // Another job may have deleted it first, and one that stays is known to be replaced.
        replaced.iter().rev().for_each(|name| _ = fs::remove_file(self.file(name)));
        Ok(true)
    }
}
