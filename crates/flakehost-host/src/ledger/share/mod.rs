//! Shares a ledger through a git remote or a folder. Either holds a set of packs, which are files that never change.
//!
//! Nothing is remembered between two calls: what is new is found by comparing the ledger with the packs.

mod folder;
mod git;
mod pack;
mod pull;
mod push;
mod record;
mod remote;
#[cfg(test)]
mod tests;
mod upkeep;

use anyhow::Result;
use foldhash::HashSet;
use jiff::Timestamp;

use pack::{Kind, Name, Pack};
pub use pull::Pulled;
pub use push::Pushed;
pub use remote::Remote;

/// A place that holds packs.
trait Store {
    fn list(&mut self) -> Result<Vec<Name>>;

    /// The bytes of each file, or none for one that has gone since it was listed.
    fn read(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Leaves the store with just `packs`, in place of those that were listed, and whatever others have added since.
    /// If another writer is in the way, it may add only `fresh`, and return false.
    fn write(&mut self, packs: &[Pack], fresh: &[Pack]) -> Result<bool>;
}

/// How often the files are listed again, when another job has merged some in the meantime.
const LISTINGS: usize = 10;

/// What a store holds.
struct Shared {
    /// Oldest first.
    packs: Vec<Pack>,
    warnings: Vec<String>,
}

impl Shared {
    fn open(store: &mut dyn Store) -> Result<Self> {
        for _ in 0..LISTINGS {
            if let Some(shared) = Self::try_open(store)? {
                return Ok(shared);
            }
        }
        anyhow::bail!("its files keep changing. Try again")
    }

    fn try_open(store: &mut dyn Store) -> Result<Option<Self>> {
        let mut shared = Self { packs: Vec::new(), warnings: Vec::new() };
        let (mut parts, merged): (Vec<Name>, Vec<Name>) =
            store.list()?.into_iter().partition(|name| name.kind == Kind::Part);
        if !shared.read(store, merged)? {
            return Ok(None);
        }
        // A tool that syncs a folder may bring back files that were merged into others.
        let replaced: HashSet<Name> = shared.packs.iter().flat_map(|pack| pack.header.replaces.clone()).collect();
        shared.packs.retain(|pack| !replaced.contains(&pack.name));
        parts.retain(|name| !replaced.contains(name));
        let is_whole = shared.read(store, parts)?;
        shared.packs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(is_whole.then_some(shared))
    }

    /// Returns false if a file has gone.
    fn read(&mut self, store: &mut dyn Store, names: Vec<Name>) -> Result<bool> {
        for (bytes, name) in store.read(&names)?.into_iter().zip(names) {
            let Some(bytes) = bytes else { return Ok(false) };
            match Pack::open(name.clone(), bytes) {
                Some(pack) => self.packs.push(pack),
                None => {
                    self.warnings.push(format!("the shared file {name} is damaged or half copied, so it is skipped"))
                }
            }
        }
        Ok(true)
    }

    /// The time before which the store has dropped its runs.
    fn horizon(&self) -> Option<Timestamp> {
        upkeep::horizon(&self.packs)
    }
}
