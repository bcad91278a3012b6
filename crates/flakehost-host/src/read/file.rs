//! The texts of a file on their way to the parsers. A long log is cleaned as it is read, and never held whole.

use std::path::Path;

use anyhow::{Context, Result};
use flakehost_plugin::drive::Command;

use super::{Hints, Reader, Reading};
use crate::log::{self, Log};
use crate::registry::Fault;
use crate::source::{self, LongLog, Source};

/// One log or report.
pub struct Text {
    /// As [`Source::name`].
    pub name: String,
    body: Body,
}

enum Body {
    Raw(String),
    Cleaned { log: Box<Log>, raw_hash: u128 },
}

impl Text {
    /// The texts that [`source::open`] finds in a file.
    pub fn open(path: &Path) -> Result<Vec<Self>> {
        let name = path.display().to_string();
        let clean =
            |mut long: LongLog| Ok(Body::Cleaned { log: log::clean_long(&mut long)?.into(), raw_hash: long.hash() });
        let cleaned = LongLog::open(path).and_then(|long| long.map(clean).transpose());
        match cleaned.with_context(|| format!("cannot read {name}"))? {
            Some(body) => Ok(vec![Self { name, body }]),
            None => Ok(source::open(path)?.into_iter().map(Self::from).collect()),
        }
    }

    /// The hash of the text as it was in the file. The id of an ingested run is made from it.
    pub(crate) fn hash(&self) -> u128 {
        match &self.body {
            Body::Raw(text) => xxhash_rust::xxh3::xxh3_128(text.as_bytes()),
            Body::Cleaned { raw_hash, .. } => *raw_hash,
        }
    }
}

impl From<Source> for Text {
    fn from(Source { name, text }: Source) -> Self {
        Self { name, body: Body::Raw(text) }
    }
}

impl Reader<'_> {
    /// Reads a text of which nothing else is known.
    pub fn read_text(&self, text: Text) -> Result<Reading, Fault> {
        match text.body {
            Body::Raw(raw) => self.read(raw, &Hints::default()),
            Body::Cleaned { log, .. } => self.read_cleaned(*log, &Hints::default(), &Command::default()),
        }
    }
}
