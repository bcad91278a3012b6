//! A pack: some ledger lines in one gzip file, whose name says enough to plan by without opening it.

use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::str::FromStr;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A file that is, or claims to hold, more than this is not read.
pub const MOST_BYTES: u64 = 256 << 20;
const EXTENSION: &str = ".jsonl.gz";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// What one push added.
    Part,
    Merged,
    /// What outlives the runs that were dropped: the notes, and the rosters that later runs need.
    Base,
}

const KINDS: [(Kind, &str); 3] = [(Kind::Part, "part"), (Kind::Merged, "merged"), (Kind::Base, "base")];

/// `1798761600-part-612-0123456789abcdef01234567.jsonl.gz`
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Name {
    /// The time of its newest record, in seconds since 1970.
    pub newest: u64,
    pub kind: Kind,
    /// Its size without compression.
    pub bytes: u64,
    digest: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = KINDS.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, word)| word);
        write!(f, "{:010}-{kind}-{}-{}{EXTENSION}", self.newest, self.bytes, self.digest)
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let [newest, kind, bytes, digest] = text.strip_suffix(EXTENSION)?.split('-').collect::<Vec<_>>()[..] else {
                return None;
            };
            let &(kind, _) = KINDS.iter().find(|(_, word)| *word == kind)?;
            let name = Self { newest: newest.parse().ok()?, kind, bytes: bytes.parse().ok()?, digest: digest.into() };
            (digest.bytes().all(|byte| byte.is_ascii_hexdigit()) && name.to_string() == text).then_some(name)
        };
        read().ok_or("not the name of a pack")
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.to_string()
    }
}

/// A pack's first line.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// The packs that this one was made from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<Name>,
    /// The time before which runs have been dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizon: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct HeaderLine {
    v: u32,
    pack: Header,
}

#[derive(Clone)]
pub struct Pack {
    pub name: Name,
    pub header: Header,
    pub file: Arc<[u8]>,
}

impl Pack {
    pub fn new(kind: Kind, newest: u64, header: Header, lines: &[u8]) -> Self {
        let first = serde_json::to_string(&HeaderLine { v: 1, pack: header.clone() }).expect("it has only string keys");
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let written = writeln!(encoder, "{first}").and_then(|()| encoder.write_all(lines));
        let file = written.and_then(|()| encoder.finish()).expect("it writes to memory");
        let bytes = (first.len() + 1 + lines.len()) as u64;
        Self { name: Name { newest, kind, bytes, digest: flakehost_core::digest([&file]) }, header, file: file.into() }
    }

    /// None unless the file is the one that the name was made from.
    pub fn open(name: Name, file: Vec<u8>) -> Option<Self> {
        (name.bytes <= MOST_BYTES && flakehost_core::digest([&file]) == name.digest).then_some(())?;
        let mut first = Vec::new();
        BufReader::new(GzDecoder::new(&file[..]).take(name.bytes)).read_until(b'\n', &mut first).ok()?;
        let header = serde_json::from_slice::<HeaderLine>(&first).ok()?.pack;
        Some(Self { name, header, file: file.into() })
    }

    /// The lines after the header. A file that holds more than its name says is cut there.
    pub fn text(&self) -> Vec<u8> {
        let mut reader = BufReader::with_capacity(1 << 16, GzDecoder::new(&self.file[..]).take(self.name.bytes));
        let mut text = Vec::new();
        // The digest was checked, so a fault here was made on purpose, and what precedes it is as good as any line.
        _ = reader.skip_until(b'\n').and_then(|_| reader.read_to_end(&mut text));
        text
    }
}

/// A time as names have it.
pub fn seconds(time: Timestamp) -> u64 {
    time.as_second().max(0).unsigned_abs()
}
