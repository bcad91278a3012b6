//! What sharing needs to know of a ledger line. The common questions are answered without parsing it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128_with_seed as hash;

use crate::ledger::lines::is_plain_roster;
use crate::ledger::wire::{Line, VERSION};

/// How every line that is shared begins, so that no later part of it can claim another format.
pub const START: &[u8] = br#"{"v":1,"#;
/// How every line that was pulled ends, but for a roster's.
const PULLED: &[u8] = br#","pulled":true}"#;

/// The same for lines that say the same: a run's or a roster's id, or else the whole text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Run(u128),
    Roster(u128),
    Other(u128),
}

impl Key {
    pub fn of(line: &[u8]) -> Self {
        let id_after = |start: &[u8]| {
            let rest = line.strip_prefix(start)?;
            memchr::memchr2(b'"', b'\\', rest).filter(|&end| rest[end] == b'"').map(|end| hash(&rest[..end], 0))
        };
        let parsed = || match serde_json::from_slice::<Line>(line).ok()? {
            Line { run: Some(run), .. } => Some(Self::Run(hash(run.id.as_bytes(), 0))),
            Line { roster, .. } => Some(Self::Roster(hash(roster?.id.as_bytes(), 0))),
        };
        let text = line.strip_suffix(PULLED).or(line.strip_suffix(b"}")).unwrap_or(line);
        (id_after(br#"{"v":1,"run":{"id":""#).map(Self::Run))
            .or_else(|| id_after(br#"{"v":1,"roster":{"id":""#).map(Self::Roster))
            .or_else(parsed)
            .unwrap_or_else(|| Self::Other(hash(text, 0)))
    }
}

/// What a sound line is.
pub enum Record {
    Run {
        at: Option<Timestamp>,
        rosters: Vec<String>,
    },
    /// One that says nothing but which tests are in it.
    Roster {
        base: Option<String>,
    },
    /// A note, or a kind of record from a later release.
    Other,
}

impl Record {
    pub fn of(text: &[u8]) -> Option<Self> {
        let line = serde_json::from_slice::<Line>(text).ok().filter(|line| line.v == VERSION)?;
        match (line.run, line.roster) {
            (Some(run), _) if run.id.is_empty() => None,
            (Some(run), _) => {
                Some(Self::Run { at: run.at, rosters: run.roster.into_iter().chain(run.skipped).collect() })
            }
            (None, Some(roster)) if is_plain_roster(text) => Some(Self::Roster { base: roster.base }),
            (None, _) => Some(Self::Other),
        }
    }
}

/// When a run began or a note was made.
pub fn time(line: &[u8]) -> Option<Timestamp> {
    const FIELD: &[u8] = br#""at":""#;
    let rest = &line[memchr::memmem::find(line, FIELD)? + FIELD.len()..];
    str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()?.parse().ok()
}

pub fn is_pulled(line: &[u8]) -> bool {
    line.ends_with(PULLED)
}

/// The line with the mark of a pulled one. A line that has a mark of its own then has two, and is no record.
pub fn as_pulled(line: &[u8]) -> Option<Vec<u8>> {
    Some([line.strip_suffix(b"}")?, PULLED].concat())
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii()).filter(|line| !line.is_empty())
}

pub fn add_line(out: &mut Vec<u8>, line: &[u8]) {
    out.extend_from_slice(line);
    out.push(b'\n');
}

/// Goes through a ledger without holding it in memory. A missing file has no lines.
pub fn each_line(path: &Path, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let cannot = || format!("cannot read {}", path.display());
    let mut input = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => BufReader::with_capacity(1 << 18, opened.with_context(cannot)?),
    };
    let mut buffer = Vec::new();
    while input.read_until(b'\n', &mut buffer).with_context(cannot)? > 0 {
        let line = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
        if !line.starts_with(START) {
            crate::ledger::decode::refuse_newer(path, line)?;
        }
        if !line.is_empty() {
            take(line)?;
        }
        buffer.clear();
    }
    Ok(())
}
