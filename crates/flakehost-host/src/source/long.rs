//! A long log on disk, read a part at a time. Much of it is stamps and colour, which then never take up memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flakehost_plugin::Format;
use xxhash_rust::xxh3::Xxh3;

use super::{Archive, FILE_LIMIT, is_binary, is_blank};

/// How much of each end is kept: more than any question about a log's style looks at.
const END: u64 = 300 << 10;
/// A shorter file is read whole.
const LEAST: u64 = 2 << 20;

pub(crate) struct LongLog {
    /// Its start, and then its end.
    pub ends: String,
    pub size: usize,
    lines: BufReader<io::Take<File>>,
    hash: Xxh3,
}

impl LongLog {
    /// None for anything but a long file of UTF-8 lines. [`open`](super::open) reads those, or says what is wrong.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let size = path.metadata().map_or(0, |file| file.len());
        if !(LEAST..=FILE_LIMIT).contains(&size) {
            return Ok(None);
        }
        let (mut file, mut ends) = (File::open(path)?, Vec::new());
        (&mut file).take(END).read_to_end(&mut ends)?;
        let has_lines = ends.trim_ascii_end().contains(&b'\n');
        file.seek(SeekFrom::Start(size - END))?;
        (&mut file).take(END).read_to_end(&mut ends)?;
        let (text, encoding, _) = encoding_rs::UTF_8.decode(&ends);
        let is_text = encoding == encoding_rs::UTF_8 && Archive::of(&ends).is_none() && !is_binary(&text);
        if !has_lines || !is_text || is_blank(&text) || Format::of(&text) != Format::Log {
            return Ok(None);
        }
        let mark = encoding_rs::Encoding::for_bom(&ends).map_or(0, |(_, len)| len as u64);
        file.seek(SeekFrom::Start(mark))?;
        let lines = BufReader::new(file.take(size - mark));
        Ok(Some(Self { ends: text.into_owned(), size: size as usize, lines, hash: Xxh3::new() }))
    }

    /// The next whole lines: at least so many bytes, and then each line that `goes_on` takes. Empty at the end.
    pub fn part(&mut self, least: usize, goes_on: impl Fn(usize, &[u8]) -> bool) -> io::Result<String> {
        let mut part = Vec::with_capacity(least + (16 << 10));
        (&mut self.lines).take(least as u64).read_to_end(&mut part)?;
        while self.lines.read_until(b'\n', &mut part)? > 0 && goes_on(part.len(), self.lines.fill_buf()?) {}
        let part = encoding_rs::UTF_8.decode_without_bom_handling(&part).0.into_owned();
        self.hash.update(part.as_bytes());
        Ok(part)
    }

    /// The hash of the text so far, which at the end is that of the whole.
    pub fn hash(&self) -> u128 {
        self.hash.digest128()
    }
}
