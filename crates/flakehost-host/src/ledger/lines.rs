//! A ledger as its raw lines, for the changes that must keep what this version cannot read.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flakehost_core::History;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Ledger;
use super::decode::{Decoder, refuse_newer};
use super::wire::{Line, Text, VERSION};

/// What a line is. The order is the one in which a rewritten ledger has them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Run {
        at: Option<Timestamp>,
        seq: u32,
        id: String,
        rosters: [Option<String>; 2],
    },
    /// It is `plain` when it says nothing but which tests are in it, so that it can be written again.
    Roster {
        id: String,
        plain: bool,
    },
    Note,
    /// A kind of record from a later release.
    Unknown,
    Damaged,
}

pub struct Record<'a> {
    pub shape: Shape,
    /// The line without its end.
    pub text: &'a [u8],
    /// Its number in its file, from 1.
    pub number: usize,
}

/// The lines of one or more ledgers.
#[derive(Default)]
pub struct Lines<'a> {
    pub records: Vec<Record<'a>>,
    /// The tests that rosters add, by harness.
    tests: BTreeMap<String, Vec<Text<'a>>>,
}

impl<'a> Lines<'a> {
    /// Takes in a file. A newer format is an error, and so is a file of some other kind.
    pub fn read(&mut self, path: &Path, bytes: &'a [u8]) -> Result<()> {
        let first = self.records.len();
        for (line, number) in bytes.split(|&byte| byte == b'\n').zip(1..) {
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
            if text.is_empty() {
                continue;
            }
            let shape = self.shape(text);
            if shape == Shape::Damaged {
                refuse_newer(path, text)?;
            }
            self.records.push(Record { shape, text, number });
        }
        // A job that was killed in its first write leaves only the start of a line.
        let is_ours = |record: &Record| record.shape != Shape::Damaged || record.text.starts_with(br#"{"v":"#);
        ensure!(
            self.records.len() == first || self.records[first..].iter().any(is_ours),
            "{} is not a ledger: none of its lines is a record in UTF-8. `flakehost ingest` reads reports and logs",
            path.display()
        );
        Ok(())
    }

    fn shape(&mut self, text: &'a [u8]) -> Shape {
        let Some(mut line) = serde_json::from_slice::<Line>(text).ok().filter(|line| line.v == VERSION) else {
            return Shape::Damaged;
        };
        match (line.run.take(), line.roster.take()) {
            (Some(run), _) if run.id.is_empty() => Shape::Damaged,
            (Some(run), _) => Shape::Run { at: run.at, seq: run.seq, id: run.id, rosters: [run.roster, run.skipped] },
            (None, Some(roster)) => {
                roster.add.into_iter().for_each(|(harness, ids)| self.tests.entry(harness).or_default().extend(ids));
                Shape::Roster { id: roster.id, plain: is_plain_roster(text) }
            }
            (None, None) if line.take_note().is_some() => Shape::Note,
            (None, None) => Shape::Unknown,
        }
    }

    /// Puts the lines in an order that depends on nothing but their text, and drops repeats. Of two lines for one
    /// run, the earlier or else the longer comes first, and so is the one that is read.
    pub fn sort_and_dedup(&mut self) {
        self.records
            .sort_by(|a, b| (&a.shape, Reverse(a.text.len()), a.text).cmp(&(&b.shape, Reverse(b.text.len()), b.text)));
        self.records.dedup_by_key(|record| record.text);
    }

    /// Decodes the lines. A test that is listed under two harnesses gets the same one whatever the order of the lines.
    pub fn decode(&self, path: &Path) -> Result<Decoder> {
        let mut history = History::default();
        for (harness, ids) in &self.tests {
            ids.iter().for_each(|id| _ = history.intern(&id.0, harness));
        }
        let mut decoder = Decoder::default();
        decoder.history = history;
        let mut text = Vec::new();
        self.records.iter().filter(|record| record.shape != Shape::Damaged).for_each(|record| record.write(&mut text));
        decoder.read(path, text.as_slice(), |_| true)?;
        Ok(decoder)
    }
}

impl Record<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.text);
        out.push(b'\n');
    }
}

/// Whether a line says nothing but which tests are in a roster.
pub fn is_plain_roster(text: &[u8]) -> bool {
    serde_json::from_slice::<PlainRosterLine>(text).is_ok()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only the names of the fields matter")]
struct PlainRosterLine {
    v: IgnoredAny,
    roster: PlainRoster,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PlainRoster {
    id: IgnoredAny,
    base: IgnoredAny,
    add: IgnoredAny,
    remove: IgnoredAny,
}

impl Ledger {
    /// The file between two writes, so that no line is caught half written. It creates no file, so it works in a
    /// read-only folder.
    pub(super) fn read_between_writes(&self) -> Result<Vec<u8>> {
        let sidecar = File::open(self.sidecar("lock"));
        // If the lock cannot be taken, no writer can be holding it.
        let _held = sidecar.and_then(|sidecar| sidecar.lock_shared().map(|()| sidecar));
        fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// The file. The caller holds the lock. A missing file is empty.
    pub(super) fn bytes(&self) -> Result<Vec<u8>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.with_context(|| format!("cannot read {}", self.path.display())),
        }
    }
}

/// The ids of the runs on some lines.
pub fn run_ids<'a>(records: &'a [Record]) -> impl Iterator<Item = &'a str> {
    records.iter().filter_map(|record| match &record.shape {
        Shape::Run { id, .. } => Some(id.as_str()),
        _ => None,
    })
}
